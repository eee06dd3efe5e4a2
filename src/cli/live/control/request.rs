//! `pause`, `resume` and `retry`: requests that are kept in Kubernetes, for the leader to take.

use anyhow::{bail, ensure};
use clap::Args;
use serde::Serialize;

use super::{
    bulletin::Bulletin,
    home::Home,
    leader::{self, read_bulletin},
    view::PauseOf,
};
use crate::{
    cli::{
        live::{
            names,
            target::{self, Access},
        },
        output::{GOOD, NOTABLE, Output, PLAIN, Page, Report},
    },
    k8s::Kube,
    model::{
        self, Expected, FaultKind, GroupName, PauseReason, Requests, Revision, SignedDuration, Timestamp,
        UnreadableRequests, parse_duration, some_of,
    },
    reconcile::Store,
};

/// Other operators may be writing too.
const MOST_CONFLICTS: usize = 5;

const PAUSE_EXAMPLES: &str = "\
Examples:
  minion-manager pause --reason 'incident 4711'     The whole cluster, until `resume`
  minion-manager pause nodes.prod --for 2h

Once it returns, only nodes that AWS is terminating are drained. Fallback to on-demand still works.
It needs only a kubeconfig.";

const RESUME_EXAMPLES: &str = "\
Examples:
  minion-manager resume                End the cluster's pause
  minion-manager resume nodes.prod

A group that was paused by name stays paused until it is resumed by name.
It needs only a kubeconfig.";

const RETRY_EXAMPLES: &str = "\
Examples:
  minion-manager retry nodes.prod
  minion-manager retry                 Every group

It ends the waits after a failed replacement, spot launch or instance type, and for evicted pods.
It needs only a kubeconfig.";

/// Stop replacing nodes now; nodes that were being drained are uncordoned
#[derive(Args)]
#[command(after_help = PAUSE_EXAMPLES)]
pub struct Pause {
    /// End the pause by itself after this long
    #[arg(long = "for", env = "MINION_MANAGER_FOR", value_name = "DURATION", value_parser = parse_length)]
    length: Option<SignedDuration>,

    /// Why, for `status` and the Events
    #[arg(long, env = "MINION_MANAGER_REASON", value_name = "TEXT")]
    #[arg(value_parser = |text: &str| PauseReason::try_from(text.to_owned()))]
    reason: Option<PauseReason>,

    #[command(flatten)]
    request: Request,
}

/// End a pause: work goes on where it stopped
#[derive(Args)]
#[command(after_help = RESUME_EXAMPLES)]
pub struct Resume {
    #[command(flatten)]
    request: Request,
}

/// Try again now, instead of waiting out a back-off
#[derive(Args)]
#[command(after_help = RETRY_EXAMPLES)]
pub struct Retry {
    #[command(flatten)]
    request: Request,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
struct Request {
    /// The Auto Scaling groups [default: the whole cluster]
    #[arg(value_name = "GROUP", value_parser = target::parse_group)]
    groups: Vec<GroupName>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    home: Home,
}

#[derive(Serialize)]
struct Receipt {
    request: &'static str,
    /// Empty for the whole cluster.
    groups: Vec<GroupName>,
    /// None if no daemon leads.
    taken_by: Option<String>,
    /// All that hold now.
    pauses: Vec<PauseOf>,
    notes: Vec<String>,
}

fn parse_length(text: &str) -> Result<SignedDuration, Expected> {
    Some(parse_duration(text)?).filter(SignedDuration::is_positive).ok_or("expected a duration above zero, such as 2h")
}

impl Pause {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { length, reason, request } = self;
        request.make("pause", |requests, group| requests.pause(group, Timestamp::now(), length, reason.clone())).await
    }
}

impl Resume {
    pub async fn run(self) -> anyhow::Result<()> {
        self.request.make("resume", Requests::resume).await
    }
}

impl Retry {
    pub async fn run(self) -> anyhow::Result<()> {
        self.request.make("retry", |requests, group| requests.retry(group, Timestamp::now())).await
    }
}

impl Request {
    async fn make(self, name: &'static str, ask: impl Fn(&mut Requests, Option<&GroupName>)) -> anyhow::Result<()> {
        let kube = self.home.visit(Access::Write).await?;
        let before = kube.requests().await?.requests;
        // Any other request would end the pauses that a damaged ConfigMap may hold.
        let may_start_afresh = name == "pause" && self.groups.is_empty();
        let (requests, revision) = amend(&kube, may_start_afresh, |requests| match &self.groups[..] {
            [] => ask(requests, None),
            groups => groups.iter().for_each(|group| ask(requests, Some(group))),
        })
        .await?;
        // A later revision holds this request too.
        let is_taken = async |bulletin: &Bulletin| match &bulletin.requests_taken {
            Some(taken) => Ok(*taken == revision || kube.requests().await?.revision.as_ref() == Some(taken)),
            None => Ok(false),
        };
        let taken = leader::await_taking(&kube, self.home.timeout, is_taken).await?;

        let mut notes = Vec::from_iter(before.as_ref().err().map(|damage| {
            format!("The ConfigMap of requests {damage}, so it is written anew: pause again any group that was paused.")
        }));
        // A group may be deleted while it is paused.
        let was_paused = |group: &GroupName| {
            before.iter().flat_map(|it| it.pauses(Timestamp::now())).any(|(of, _)| of == Some(group))
        };
        let named: Vec<_> = self.groups.iter().filter(|group| !was_paused(group)).collect();
        if let Some(bulletin) = taken.as_ref().filter(|bulletin| bulletin.trouble.is_none()) {
            let (unknown, mistakes): (Vec<_>, Vec<_>) = unknown_groups(&named, bulletin).unzip();
            if !unknown.is_empty() {
                amend(&kube, false, |requests| unknown.iter().for_each(|group| requests.forget(group))).await?;
                let others =
                    if unknown.len() < self.groups.len() { " (the request applies to the others)" } else { "" };
                bail!("{}{others}", mistakes.join("; "));
            }
        } else if let Some(earlier) = read_bulletin(&kube).await? {
            notes.extend(unknown_groups(&named, &earlier).map(|(_, mistake)| format!("As last published, {mistake}")));
        }
        notes.extend(taken.is_none().then(|| leader::nobody_leads(&kube)));
        let (taken_by, pauses) = (taken.map(|bulletin| bulletin.leader), PauseOf::all(&requests));
        self.output.show(&Receipt { request: name, groups: self.groups.clone(), taken_by, pauses, notes })
    }
}

async fn amend(
    kube: &Kube,
    may_start_afresh: bool,
    change: impl Fn(&mut Requests),
) -> anyhow::Result<(Requests, Revision)> {
    let mut conflicts = 0;
    loop {
        let stored = kube.requests().await?;
        let mut requests = match stored.requests {
            Ok(requests) => requests,
            Err(UnreadableRequests::Damaged(_)) if may_start_afresh => Requests::default(),
            Err(unreadable) => bail!("{}", model::Why::UnreadableRequests(unreadable)),
        };
        change(&mut requests);
        match kube.save_requests(&requests, stored.revision.as_ref()).await {
            Err(fault) if fault.kind == FaultKind::Outdated => {
                conflicts += 1;
                ensure!(conflicts < MOST_CONFLICTS, "others keep changing the requests, so try again: {fault}");
            }
            saved => return Ok((requests, saved?)),
        }
    }
}

/// Each with a sentence that says so.
fn unknown_groups<'a>(
    named: &'a [&GroupName],
    bulletin: &'a Bulletin,
) -> impl Iterator<Item = (&'a GroupName, String)> {
    named.iter().filter_map(|&group| {
        let known = bulletin.groups.as_ref().filter(|known| !known.contains_key(group))?;
        let hint = match names::nearest(group.as_str(), known.keys().map(GroupName::as_str)) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "`minion-manager status` lists those that it does".into(),
        };
        Some((group, format!("the daemon manages no group {group}; {hint}")))
    })
}

impl Report for Receipt {
    fn write(&self, page: &mut Page) {
        let whom = if self.groups.is_empty() { "the whole cluster".into() } else { some_of(&self.groups) };
        if let Some(leader) = &self.taken_by {
            page.line(GOOD, format_args!("{leader} has taken the {} of {whom}.", self.request));
        }
        self.notes.iter().for_each(|note| _ = page.paragraph(NOTABLE, "", note));
        self.pauses.iter().for_each(|pause| pause.write(page));
        match (self.request, self.pauses.is_empty()) {
            ("pause", _) if self.taken_by.is_none() => {
                page.line(NOTABLE, "Until a daemon leads, no group falls back to on-demand and no node is drained.")
            }
            ("pause", _) => page.line(
                PLAIN,
                "In paused groups, only nodes that AWS is terminating are drained. Fallback to on-demand still works.",
            ),
            ("resume", true) => page.line(PLAIN, "Nothing is paused."),
            (_, false) => page.line(PLAIN, "`resume` ends the cluster's pause, and `resume GROUP` a group's."),
            (_, true) => page,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_promises_fallback_only_while_a_daemon_leads() {
        for taken_by in [Some("a".to_owned()), None] {
            let leads = taken_by.is_some();
            let receipt = Receipt { request: "pause", groups: vec![], taken_by, pauses: vec![], notes: vec![] };
            assert_eq!(Page::of(|page| receipt.write(page)).contains("still works"), leads);
        }
    }
}
