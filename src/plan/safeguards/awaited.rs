//! The wait for the successors of evicted pods, and forgetting what no longer matters.

use std::{cell::LazyCell, collections::BTreeSet};

use itertools::Itertools;

use crate::{
    model::{
        NodeName, Wait, Why, later, some_of,
        workloads::{Awaited, Note, WorkloadNotes},
    },
    plan::{
        desired::Mode,
        effects::{Effect, Effects},
        situation::Situation,
        state::Memo,
        workloads::successors,
    },
};

fn is_being_drained(at: Situation<'_>, node: &NodeName) -> bool {
    at.state.jobs.iter().any(|job| job.is_draining() && job.node.as_ref() == Some(node))
}

/// What the drains that have ended are still waiting for. Those under way may overlap. None while unknown.
fn unrecovered<'a>(at: Situation<'a>) -> Option<Vec<&'a Awaited>> {
    let ended = at.state.notes.workloads.awaited.iter().filter(|awaited| !is_being_drained(at, &awaited.node));
    at.view.known(successors::unrecovered(at.view.workloads(), ended))
}

/// Why the group's next drain must wait, if it must. None while unknown.
pub fn awaiting(at: Situation<'_>) -> Option<Option<Wait>> {
    let unrecovered = unrecovered(at)?;
    let wait = unrecovered.iter().map(|awaited| awaited.since).min().map(|since| {
        let workloads = some_of(unrecovered.iter().map(|awaited| &awaited.workload).sorted().dedup());
        let overdue = at.view.now >= later(since, at.view.workloads().flags.workload_timeout);
        Why::AwaitingWorkloads { workloads, overdue }.into()
    });
    Some(wait)
}

/// Tells of the wait also when no node is left to replace, and drops the notes on workloads and nodes that are done with.
pub fn follow(at: Situation<'_>, mode: &Mode) -> Effects {
    if at.state.notes.workloads.is_empty() {
        return Effects::none();
    }
    let mut notes = at.state.notes.workloads.clone();
    let members = LazyCell::new(|| at.view.fleet.iter().map(|instance| instance.name()).collect::<BTreeSet<_>>());
    let taken = at.view.fleet.iter().filter(|it| it.warned || it.member.lifecycle.is_ending()).map(|it| it.name());
    let leaving: BTreeSet<_> = taken.chain(at.state.jobs.iter().filter_map(|job| job.node.clone())).collect();
    notes.drains.retain(|node, _| leaving.contains(node));
    notes.jobs_since.retain(|node, _| members.contains(node));
    notes.returners.retain(|node, _| members.contains(node));
    if mode.is_untagged() {
        return Memo::Workloads(Note::All(Box::new(WorkloadNotes { drains: notes.drains, ..Default::default() })))
            .into();
    }
    if let Some(unrecovered) = unrecovered(at) {
        notes.awaited.retain(|awaited| is_being_drained(at, &awaited.node) || unrecovered.contains(&awaited));
    }
    let wait = awaiting(at).flatten();
    let ends_soon = wait.as_ref().is_some_and(|wait| !wait.why.is_warning());
    Effects::of(wait).and(ends_soon.then_some(Effect::Busy)).and(Memo::Workloads(Note::All(Box::new(notes))))
}

/// No node is due any more, so what kept them says nothing of the next time.
pub fn forget_blocks(at: Situation<'_>) -> Effects {
    let WorkloadNotes { awaited, drains, .. } = at.state.notes.workloads.clone();
    Memo::Workloads(Note::All(Box::new(WorkloadNotes { awaited, drains, ..Default::default() }))).into()
}
