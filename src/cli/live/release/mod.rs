//! `release`: gives groups back as their owners defined them.

mod handover;
mod job;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{anyhow, bail};
use clap::{ArgGroup, Args};
use itertools::Itertools;
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use self::{handover::Handover, job::Job};
use super::{
    names,
    target::{self, Access, Target},
};
use crate::{
    cli::output::{FAINT, GOOD, NOTABLE, Output, PLAIN, Page, Report, counted},
    model::{GroupName, Notice, Settings, SignedDuration, parse_duration, parse_switch},
    plan::release::Refusal,
    reconcile::{Clock, Cloud, Cluster, Selection, Store},
};

const PAUSE: Duration = Duration::from_secs(1);
/// A daemon with the default flags sees within seconds that a tag has gone, and needs a few passes for the undo.
const DAEMON_PATIENCE: Duration = Duration::from_secs(30);
/// Nothing that a release does depends on a price.
const SETTINGS: Settings = Settings { ignore_prices: true, ..Settings::DEFAULT };

const EXAMPLES: &str = "\
Examples:
  minion-manager release nodes.prod --cluster-name prod          Preview
  minion-manager release nodes.prod --cluster-name prod --yes
  minion-manager release --all --cluster-name prod --yes         Before uninstalling

Remove the group's k8s-minion-manager tag first. Running nodes stay as they are.
If any group is refused, nothing is written and it exits with 1.";

/// Restore groups' original launch settings, and remove what the daemon added
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("which").required(true).args(["groups", "all"]))]
pub struct Release {
    /// The Auto Scaling groups to restore
    #[arg(value_name = "GROUP", value_parser = target::parse_group)]
    groups: Vec<GroupName>,

    // --all and --yes are never read from the environment, where they could be left behind.
    /// Every group of the cluster that has the tag k8s-minion-manager, or a ConfigMap of the daemon's
    #[arg(long)]
    all: bool,

    /// Do it; without this, it is a preview
    #[arg(long, short)]
    yes: bool,

    /// Keep the present on-demand share, where restoring the original would make AWS replace running nodes
    #[arg(long, env = "MINION_MANAGER_KEEP_SPLIT", value_parser = parse_switch)]
    keep_split: bool,

    /// How long to keep trying
    #[arg(long, env = "MINION_MANAGER_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "5m", value_parser = parse_duration)]
    timeout: SignedDuration,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
struct Outcome {
    /// As they were before any write.
    groups: Vec<Handover>,
    changes: Vec<Change>,
    released: bool,
}

#[derive(Serialize)]
struct Change {
    group: GroupName,
    change: String,
}

impl Release {
    pub async fn run(self) -> anyhow::Result<()> {
        let (aws, kube) = self.target.visit(if self.yes { Access::Write } else { Access::Read }).await?;
        let groups = choose(&aws, &kube, &self.target.cluster_name, &self.groups).await?;
        if groups.is_empty() {
            names::require_cluster(&self.target.cluster_name, aws.region(), &aws.cluster_names().await?)?;
        }
        let mut reconciler = self.target.reconciler(&aws, &kube, SETTINGS);
        reconciler.memory.survey.keep_split = self.keep_split;
        let mut job = Job::new(reconciler, groups);
        let patience = Instant::now() + if self.yes { DAEMON_PATIENCE } else { Duration::ZERO };
        let mut groups = loop {
            let groups = job.survey(&aws.copies().await?, kube.leader().await?.is_some()).await?;
            let mut refusals = groups.iter().filter_map(|group| group.refusal.as_ref());
            if refusals.all_equal_value() != Ok(&Refusal::Busy) || Instant::now() >= patience {
                break groups;
            }
            sleep(PAUSE).await;
        };
        groups.retain(|group| !(self.all && group.is_done));
        let mut outcome = Outcome { groups, changes: Vec::new(), released: false };
        self.output.tell(|page| outcome.groups.iter().for_each(|group| group.write(page)))?;
        let result = match outcome.groups.iter().find_map(|group| Some((&group.name, group.refusal.as_ref()?))) {
            Some((group, refusal)) => Err(anyhow!("nothing was written, as {group} is refused: {refusal}")),
            None if self.yes => self.carry_out(&mut job, &mut outcome.changes).await,
            None => Ok(()),
        };
        outcome.released = self.yes && result.is_ok();
        if result.is_ok() || self.output.is_for_a_program() {
            self.output.show(&outcome)?;
        }
        result
    }

    async fn carry_out(
        &self,
        job: &mut Job<impl Cloud, impl Cluster + Store, impl Clock>,
        changes: &mut Vec<Change>,
    ) -> anyhow::Result<()> {
        let passes = async {
            while let Some(notices) = job.step().await? {
                for (group, notice) in notices {
                    let style = if notice.is_warning() { NOTABLE } else { PLAIN };
                    self.output.tell(|page| _ = page.part(FAINT, format_args!("{group}: ")).line(style, &notice))?;
                    if let Notice::Changed(write) = notice {
                        changes.push(Change { group, change: write.to_string() });
                    }
                }
                sleep(PAUSE).await;
            }
            Ok(())
        };
        match timeout(self.timeout.unsigned_abs(), passes).await {
            Ok(result) => result,
            Err(_) => bail!("not finished within {:#} ({}); run it again to go on", self.timeout, job.hindrances()),
        }
    }
}

impl Report for Outcome {
    /// The groups and the changes have been told as they came.
    fn write(&self, page: &mut Page) {
        match (self.groups.len(), self.released) {
            (0, _) => page.line(PLAIN, "No group of this cluster has anything to release."),
            (count, true) => page.blank().line(GOOD, format_args!("Released {}.", counted(count, "group"))),
            (_, false) => page.blank().line(FAINT, "This is a preview: nothing was written. Add --yes to release."),
        };
    }
}

/// The groups that were named, or with none named, all that may have something of ours.
async fn choose(
    cloud: &impl Cloud,
    store: &impl Store,
    cluster: &str,
    named: &[GroupName],
) -> anyhow::Result<BTreeSet<GroupName>> {
    let mut ours: BTreeSet<_> = store.records(Selection::All).await?.into_iter().map(|(group, _)| group).collect();
    if named.is_empty() {
        let tagged = names::tagged_groups(cloud, cluster).await?;
        ours.extend(tagged.into_iter().map(|group| group.name));
        return Ok(ours);
    }
    // A group with a record may have been deleted, or have lost the cluster's tag.
    for name in named.iter().filter(|name| !ours.contains(name)) {
        names::require_group(cloud, cluster, name, &ours).await?;
    }
    Ok(named.iter().cloned().collect())
}
