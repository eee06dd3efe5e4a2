//! What is told once a group's plan has been carried out, and when the group is next due.

use itertools::Itertools;

use super::{
    execute::{Attempt, Outcome},
    history::{self, has_reason},
    memory::{BUSY_INTERVAL, FOLLOW_UP, Memory},
    standing::EarlierWrites,
};
use crate::{
    model::{
        CloudWrite, Fault, FaultKind, GroupName, News, Notice, Operation, Reason, SignedDuration, Stored, TAG,
        Timestamp, Wait, later, seconds,
    },
    plan::{GroupDecision, READ_LAG, StoreChange},
};

/// Writes that take longer have run into a timeout.
const SLOW: SignedDuration = seconds(10);

pub(super) fn conclude(
    memory: &mut Memory,
    mut plan: GroupDecision,
    mut outcome: Outcome,
    planned_at: Timestamp,
    now: Timestamp,
) {
    let name = &plan.name.clone();
    let unrecorded = outcome.unrecorded.is_some();
    match (std::mem::replace(&mut plan.store, StoreChange::Keep), outcome.saved.take()) {
        (StoreChange::Save(record, _), Some((revision, annex))) => {
            memory.keep_record(name.clone(), Stored { revision, record: Ok(*record) }, annex);
        }
        (StoreChange::Delete, _) if !unrecorded => memory.forget_record(name),
        _ => {}
    }
    let is_split_unsent = unrecorded && plan.operations().any(moves_split);
    let failures = outcome.attempts.iter().filter_map(|attempt| attempt.result.as_ref().err());
    for fault in outcome.unrecorded.iter().chain(failures) {
        note_fault(memory, name, &mut plan.waits, fault);
    }
    history::note(memory, &plan, &outcome, planned_at, now);

    let standing = memory.standings.entry(name.clone()).or_default();
    // The pass that gives a refused standby up follows at once, and must not hide the cause.
    let is_standby = |operation: &Operation| matches!(operation.cloud(), Some(CloudWrite::EnterStandby { .. }));
    let given_up =
        standing.earlier.refused.iter().find(|it| is_standby(&it.operation) && !plan.operations().any(is_standby));
    plan.waits.extend(given_up.map(|refusal| Reason::WriteFailed(refusal.fault.text.clone()).into()));
    // While a write fails, the plan stays the same, and neither its news nor the steps before that write are new.
    let mut news = Vec::new();
    if !unrecorded {
        news.extend(plan.news.iter().filter(|news| !standing.told.contains(news)).cloned());
        standing.told = std::mem::take(&mut plan.news);
    }
    let mut done = std::mem::take(&mut standing.earlier.done);
    done.retain(|earlier| plan.operations().any(|operation| operation == earlier));
    let succeeded = || outcome.attempts.iter().filter(|attempt| attempt.result.is_ok()).map(|it| &it.operation);
    for write in succeeded().filter_map(Operation::cloud).filter(|write| !matches!(write, CloudWrite::Heartbeat(_))) {
        if !done.iter().any(|earlier| earlier.cloud() == Some(write)) {
            done.push(write.clone().into());
            news.push(Notice::Changed(write.clone()).into());
        }
    }
    let unread = has_reason(&plan.waits, |reason| matches!(reason, Reason::ReadFailed(_)));
    news.extend(standing.set_waits(plan.waits, now).into_iter().map(News::Waiting));
    memory.report.news.extend(news.into_iter().map(|news| (name.clone(), news.naming_nodes(&memory.snapshot.nodes))));

    // What the queue has announced may not have shown in this read yet.
    standing.announced.take_if(|at| planned_at.duration_since(*at) >= READ_LAG);
    let mut soon = later(now, if succeeded().next().is_some() { FOLLOW_UP } else { BUSY_INTERVAL });
    // AWS acts on a split that no longer fits, so one that a failed save has held back is tried again at once, but only once.
    let is_split_held_back = is_split_unsent && !standing.unrecorded;
    if is_split_held_back || has_left_split_ahead(&outcome.attempts, &done) {
        soon = now;
        memory.inbox.make_urgent();
    }
    let wake = plan.wake.map(|wake| if wake > now { wake } else { soon });
    let busy = plan.busy || unrecorded || standing.announced.is_some();
    standing.due = [busy.then_some(soon), wake].into_iter().flatten().min();
    standing.earlier = EarlierWrites { done, refused: outcome.refused };
    (standing.control_plane, standing.drains_interrupted) = (plan.control_plane, plan.drains_interrupted);
    (standing.unrecorded, standing.in_doubt, standing.slow) = (unrecorded, false, outcome.took >= SLOW);
    standing.recommendation = plan.recommendation;

    let snapshot = &mut memory.snapshot;
    let is_untagged = snapshot.groups.get(name).is_some_and(|observed| !observed.group.tags.contains_key(TAG));
    if is_untagged && !(plan.busy || unread || snapshot.records.contains_key(name)) {
        memory.standings.remove(name);
        snapshot.groups.remove(name);
    }
}

fn moves_split(operation: &Operation) -> bool {
    let Some(CloudWrite::Update(update)) = operation.cloud() else { return false };
    let policies = update.launch.as_ref().and_then(|change| change.from.mixed().zip(change.to.mixed()));
    policies.is_some_and(|(from, to)| from.split != to.split && from.template == to.template)
}

/// A split was written for a standby or a termination that AWS then refused. AWS acts on it until it has gone back.
/// `done` are the plan's writes that have been made: refusing a repeat of a standby takes nothing back.
fn has_left_split_ahead(attempts: &[Attempt], done: &[Operation]) -> bool {
    attempts.iter().tuple_windows().any(|(first, second)| {
        let was_counted_on = match second.operation.cloud() {
            Some(CloudWrite::EnterStandby { .. }) => !done.contains(&second.operation),
            write => matches!(write, Some(CloudWrite::Terminate(_))),
        };
        matches!(first.operation.cloud(), Some(CloudWrite::Update(update)) if update.launch.is_some())
            && was_counted_on
            && first.result.is_ok()
            && second.is_refused()
    })
}

fn note_fault(memory: &mut Memory, name: &GroupName, waits: &mut Vec<Wait>, fault: &Fault) {
    tracing::debug!(group = %name, "{fault}");
    if fault.kind == FaultKind::Denied {
        memory.report.denied.push((name.clone(), fault.clone()));
    }
    let wait = Reason::WriteFailed(fault.text.clone()).into();
    if !matches!(fault.kind, FaultKind::Outdated | FaultKind::NotLeader) && !waits.contains(&wait) {
        waits.push(wait);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{LaunchChange, Settings, Update},
        plan::fixture::mixed,
    };

    #[test]
    fn a_split_that_could_not_be_recorded_is_tried_again_at_once_but_only_once() {
        let launch = Some(LaunchChange { from: mixed(1, 0), to: mixed(2, 0) });
        let split = Operation::from(CloudWrite::Update(Box::new(Update { launch, ..Update::default() })));
        let (mut memory, now) = (Memory::new("c", Settings::DEFAULT), Timestamp::UNIX_EPOCH);
        for due in [now, later(now, BUSY_INTERVAL)] {
            let plan = GroupDecision { sequences: vec![vec![split.clone()]], ..GroupDecision::new("nodes".into()) };
            let outcome = Outcome { unrecorded: Some(Fault::new(FaultKind::Transient, "no")), ..Outcome::default() };
            conclude(&mut memory, plan, outcome, now, now);
            assert_eq!(memory.standings[&GroupName::from("nodes")].due, Some(due));
        }
    }

    #[test]
    fn a_refusal_leaves_the_split_ahead_unless_the_standby_was_made_before() {
        let launch = Some(LaunchChange { from: mixed(2, 0), to: mixed(1, 0) });
        let split = Operation::from(CloudWrite::Update(Box::new(Update { launch, ..Update::default() })));
        let standby = Operation::from(CloudWrite::EnterStandby { instance: "a".into(), decrement: false });
        let termination = Operation::from(CloudWrite::Terminate("a".into()));
        for (write, kind, was_made, is_ahead) in [
            (&standby, FaultKind::Refused, false, true),
            (&standby, FaultKind::Refused, true, false),
            (&standby, FaultKind::Transient, false, false),
            (&termination, FaultKind::Refused, true, true),
        ] {
            let attempts = [
                Attempt { operation: split.clone(), result: Ok(()), was_sent: true },
                Attempt { operation: write.clone(), result: Err(Fault::new(kind, "no")), was_sent: true },
            ];
            let done = Vec::from_iter(was_made.then(|| write.clone()));
            assert_eq!(has_left_split_ahead(&attempts, &done), is_ahead);
        }
    }
}
