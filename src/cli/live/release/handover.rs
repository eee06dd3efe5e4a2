//! What giving one group back would take.

use serde::Serialize;

use crate::{
    cli::output::{BAD, GOOD, NOTABLE, PLAIN, Page, STRONG},
    model::{CopyName, GroupName, Launch, MixedPolicy, NodeName, Record, Source, TAG, some_of},
    plan::{
        GroupDecision,
        release::{self, Prospect, Refusal},
    },
    reconcile::Memory,
};

#[derive(Serialize)]
pub struct Handover {
    pub name: GroupName,
    /// None if the group itself has been deleted.
    launches: Option<String>,
    /// None if that is what it launches.
    owners_settings: Option<String>,
    /// The owner's split, where `--keep-split` leaves another.
    split_not_restored: Option<String>,
    copies: Vec<String>,
    hook: bool,
    record: bool,
    marked_nodes: Vec<NodeName>,
    replacements: Vec<NodeName>,
    /// By how much desired ends higher, since new nodes that run already are kept.
    grows_by: u32,
    tagged: bool,
    pub refusal: Option<Refusal>,
    #[serde(skip)]
    pub is_done: bool,
    #[serde(skip)]
    pub is_in_motion: bool,
}

impl Handover {
    pub fn new(memory: &Memory, plan: &GroupDecision, all_copies: &[Source], daemon_leads: bool) -> Self {
        let snapshot = &memory.snapshot;
        let Prospect { kept, planned, to_restore, refusal, is_done } = release::assess(snapshot, plan, daemon_leads);
        let name = &plan.name;
        let group = snapshot.groups.get(name).map(|observed| &observed.group);
        let launch = group.map(|group| &group.launch);
        let (to_restore, owners_split) = match (to_restore, launch) {
            (Some(Launch::Mixed(owners)), Some(Launch::Mixed(current))) if memory.survey.keep_split => {
                let restored = MixedPolicy { split: current.split, ..owners.clone() };
                let owners_split = (owners.split != current.split).then_some(owners.split);
                ((restored != *current).then_some(Launch::Mixed(restored)), owners_split)
            }
            _ => (to_restore.cloned(), None),
        };
        let claimed =
            snapshot.nodes.values().filter(|node| node.marks.claim.as_ref().is_some_and(|it| it.group == *name));
        Self {
            name: name.clone(),
            launches: launch.map(describe),
            owners_settings: to_restore.as_ref().map(describe),
            split_not_restored: owners_split.map(|split| split.to_string()),
            copies: copies_of(name, &snapshot.cluster, all_copies),
            hook: snapshot.details.hooks.value(name).map_or(planned.is_some_and(|it| it.hook), |hooks| hooks.ours),
            record: snapshot.records.contains_key(name),
            marked_nodes: claimed.map(|node| node.name.clone()).collect(),
            replacements: kept.iter().flat_map(|record| &record.replacements).map(|it| it.subject()).collect(),
            grows_by: kept.or(planned).map_or(0, Record::growth_if_stopped),
            tagged: group.is_some_and(|group| group.tags.contains_key(TAG)),
            is_in_motion: kept.into_iter().chain(planned).any(Record::has_work),
            is_done,
            refusal,
        }
    }

    pub fn write(&self, page: &mut Page) {
        page.line(STRONG, &self.name);
        let mut say =
            |style, label: &str, text: String| _ = page.part(style, format_args!("  {label:<10}")).line(PLAIN, text);
        say(PLAIN, "launches", self.launches.clone().unwrap_or("nothing: the group has been deleted".into()));
        self.replacements.iter().for_each(|node| say(GOOD, "undo", format!("the replacement of {node}")));
        if self.grows_by > 0 {
            let text = "and max with it if need be: nothing is terminated, and new nodes run already";
            say(NOTABLE, "grow", format!("desired by {}, {text}", self.grows_by));
        }
        self.owners_settings.iter().for_each(|original| say(GOOD, "restore", original.clone()));
        if let Some(owners) = &self.split_not_restored {
            let risk = "may make AWS replace nodes without a drain";
            say(NOTABLE, "keep", format!("its on-demand share; the original, {owners}, {risk}"));
        }
        self.copies.iter().for_each(|copy| say(GOOD, "delete", format!("the copy {copy}")));
        self.marked_nodes
            .iter()
            .for_each(|node| say(GOOD, "remove", format!("what the daemon set on {node}, unless it is terminating")));
        if self.hook {
            say(GOOD, "remove", "the drain hook".into());
        }
        if self.record {
            say(GOOD, "delete", "its record".into());
        }
        if self.is_done {
            say(GOOD, "done", "it is as its owner defined it, and has nothing left of the daemon's".into());
        }
        match &self.refusal {
            Some(refusal) => say(BAD, "refused", refusal.to_string()),
            None if self.tagged => {
                say(NOTABLE, "warning", format!("a daemon will manage it again until the tag {TAG} is removed"))
            }
            None => {}
        }
    }
}

fn copies_of(group: &GroupName, cluster: &str, all: &[Source]) -> Vec<String> {
    let digest = group.digest(cluster);
    let all = all.iter().map(Source::name);
    all.filter(|name| CopyName::parse(name).is_some_and(|copy| copy.group == digest.as_str()))
        .map(ToString::to_string)
        .collect()
}

fn describe(launch: &Launch) -> String {
    let Some(policy) = launch.mixed() else { return launch.source().to_string() };
    let types: Vec<_> = policy.overrides.iter().filter_map(|entry| entry.instance_type.as_ref()).collect();
    let types = (!types.is_empty()).then(|| format!(" of {}", some_of(&types)));
    let cap = policy.max_price.map(|cap| format!(", capped at ${cap}"));
    format!(
        "a mixed policy{} on {}, {}{}",
        types.unwrap_or_default(),
        launch.source(),
        policy.split,
        cap.unwrap_or_default()
    )
}
