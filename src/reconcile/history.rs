//! What later plans must know of a group's writes and reads, and AWS does not show.

use super::{
    execute::{Attempt, Outcome},
    memory::Memory,
};
use crate::{
    model::{Catalog, CloudWrite, Group, History, Observed, Operation, Reason, SentStandby, Survey, Timestamp, Wait},
    plan::{GroupDecision, READ_LAG},
};

pub(super) fn note(
    memory: &mut Memory,
    plan: &GroupDecision,
    outcome: &Outcome,
    planned_at: Timestamp,
    now: Timestamp,
) {
    let snapshot = &mut memory.snapshot;
    let writes =
        || outcome.attempts.iter().filter_map(|Attempt { operation, result, .. }| Some((operation.cloud()?, result)));
    writes().for_each(|(write, result)| forget_what_it_outdates(&mut snapshot.catalog, write, result.is_ok()));
    let Some(observed) = snapshot.groups.get_mut(&plan.name) else { return };
    let history = &mut observed.history;
    let earlier = memory.standings.get(&plan.name).map_or(&[][..], |standing| &standing.earlier.done);
    let was_done = |write| earlier.iter().any(|done| done.cloud() == Some(write));
    history.standby_refused = None;
    let refused_terminations = &mut memory.survey.refused_terminations;
    refused_terminations.retain(|instance| observed.group.member(instance).is_none());
    for (write, result) in writes() {
        note_attempt(history, write, now);
        match (write, result) {
            (_, Ok(())) => note_hook_write(history, write, now),
            // A repeat that is refused does not take the first one back.
            (CloudWrite::EnterStandby { instance, .. }, Err(fault)) if fault.kind.is_lasting() && !was_done(write) => {
                history.standby_refused = Some(instance.clone());
            }
            (CloudWrite::Terminate(instance), Err(fault)) if fault.kind.is_lasting() => {
                refused_terminations.insert(instance.clone());
            }
            _ => {}
        }
    }
    note_standby(&mut memory.survey, &outcome.attempts, now);
    note_exit(&mut memory.survey, plan, outcome, earlier);
    note_desired(&mut memory.survey, plan, outcome, planned_at);
    if let Some(sent) = outcome.sent.filter(|sent| *sent > planned_at) {
        memory.survey.sent.entry(plan.name.clone()).or_default().insert(planned_at, sent);
    }
    history.first_pass.get_or_insert(planned_at);
    history.aim = plan.aim.or(history.aim);
    let failures_unread = matches!(snapshot.details.launch_failures.get(&plan.name), Some(Err(_)));
    note_size(observed, outcome.unrecorded.is_none() && !failures_unread, planned_at);
    let (group, Survey { surplus_since, uneven_since, .. }) = (&observed.group, &mut memory.survey);
    let is_uneven = group.launch.mixed().is_some() && group.has_uneven_zones();
    for (since, holds) in [(surplus_since, can_scale_in(group)), (uneven_since, is_uneven)] {
        if holds {
            since.entry(plan.name.clone()).or_insert(planned_at);
        } else {
            since.remove(&plan.name);
        }
    }
    if has_reason(&plan.waits, |reason| matches!(reason, Reason::LaunchFailing(_))) {
        // Somebody may have deleted what it launches from.
        snapshot.catalog.blueprints.forget(&observed.group.launch.source());
    }
}

fn note_standby(survey: &mut Survey, attempts: &[Attempt], now: Timestamp) {
    for attempt in attempts.iter().filter(|it| it.may_have_happened()) {
        if let Some(CloudWrite::EnterStandby { instance, .. }) = attempt.operation.cloud() {
            let was_accepted =
                attempt.result.is_ok() || survey.unseen_standby.get(instance).is_some_and(|it| it.was_accepted);
            survey.unseen_standby.insert(instance.clone(), SentStandby { at: now, was_accepted });
        }
    }
}

/// Whether the plan's `ExitStandby` is known not to have happened. `done` are the writes that earlier passes have made.
fn note_exit(survey: &mut Survey, plan: &GroupDecision, outcome: &Outcome, done: &[Operation]) {
    let is_exit = |operation: &&Operation| matches!(operation.cloud(), Some(CloudWrite::ExitStandby(_)));
    let Some(exit) = plan.operations().find(is_exit) else { return };
    if done.contains(exit) || outcome.may_have_done(exit) {
        survey.refused_exits.remove(&plan.name);
    } else if outcome.attempts.iter().any(Attempt::is_refused) {
        survey.refused_exits.insert(plan.name.clone());
    }
}

/// A write of desired has not happened if AWS refused it, or if it was never sent.
fn note_desired(survey: &mut Survey, plan: &GroupDecision, outcome: &Outcome, planned_at: Timestamp) {
    let sets_desired = |it: &&Operation| it.cloud().and_then(CloudWrite::desired).is_some();
    let Some(write) = plan.operations().find(sets_desired) else { return };
    if outcome.may_have_done(write) {
        survey.desired_unwritten.remove(&plan.name);
    } else {
        survey.desired_unwritten.insert(plan.name.clone(), planned_at);
    }
}

/// Forgets the times of the writes that a read from `now` on would show.
pub(super) fn forget_old_writes(memory: &mut Memory, now: Timestamp) {
    memory.survey.sent.retain(|_, times| {
        times.retain(|_, sent| now.duration_since(*sent) < READ_LAG);
        !times.is_empty()
    });
    memory.survey.unseen_standby.retain(|_, sent| now.duration_since(sent.at) < READ_LAG);
    memory.survey.refused_terminations.retain(|instance| memory.snapshot.machines.contains_key(instance));
    memory.survey.refused_exits.retain(|name| memory.snapshot.records.contains_key(name));
    let Survey { surplus_since, uneven_since, desired_unwritten, .. } = &mut memory.survey;
    for times in [surplus_since, uneven_since, desired_unwritten] {
        times.retain(|name, _| memory.snapshot.groups.contains_key(name));
    }
}

fn forget_what_it_outdates(catalog: &mut Catalog, write: &CloudWrite, succeeded: bool) {
    match write {
        CloudWrite::EnsureCopy(spec) => {
            catalog.copies.forget(&());
            catalog.blueprints.forget(if succeeded { &spec.copy } else { &spec.origin });
        }
        CloudWrite::DeleteCopy(copy) => {
            catalog.copies.forget(&());
            catalog.blueprints.forget(copy);
        }
        CloudWrite::Update(update) if !succeeded => {
            update.launch.iter().for_each(|change| catalog.blueprints.forget(&change.to.source()));
        }
        _ => {}
    }
}

fn note_attempt(history: &mut History, write: &CloudWrite, now: Timestamp) {
    match write {
        CloudWrite::Update(update) if update.launch.is_some() => history.switched = Some(now),
        CloudWrite::Unprotect(_) => history.unprotected = Some(now),
        _ => {}
    }
}

/// A group does not show which of its hooks still hold an instance.
fn note_hook_write(history: &mut History, write: &CloudWrite, now: Timestamp) {
    if let CloudWrite::Heartbeat(instance) | CloudWrite::CompleteHook(instance) = write
        && let Some(held) = history.held.get_mut(instance)
    {
        held.heartbeat = Some(now);
        held.completed = matches!(write, CloudWrite::CompleteHook(_));
    }
}

fn can_scale_in(group: &Group) -> bool {
    let surplus = group.capacity().saturating_sub(group.desired);
    group.members.iter().any(|member| member.lifecycle.is_counted() && !member.protected && member.weight <= surplus)
}

fn note_size(Observed { group, history, .. }: &mut Observed, looked_into: bool, read_at: Timestamp) {
    if group.capacity() < group.desired {
        history.short_since.get_or_insert(read_at);
    } else if looked_into || history.short_since.is_none() {
        (history.last_full, history.short_since) = (Some(read_at), None);
    }
}

pub(super) fn has_reason(waits: &[Wait], is_it: impl Fn(&Reason) -> bool) -> bool {
    waits.iter().filter_map(|wait| wait.why.core()).any(is_it)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Fault, FaultKind},
        plan::fixture::at,
    };

    #[test]
    fn a_standby_is_noted_unless_it_is_known_not_to_have_happened() {
        let attempt = |fault: Option<FaultKind>, was_sent| Attempt {
            operation: CloudWrite::EnterStandby { instance: "a".into(), decrement: false }.into(),
            result: fault.map_or(Ok(()), |kind| Err(Fault::new(kind, "no"))),
            was_sent,
        };
        for (attempts, was_accepted) in [
            (vec![attempt(None, true)], Some(true)),
            (vec![attempt(Some(FaultKind::Transient), true)], Some(false)),
            (vec![attempt(None, true), attempt(Some(FaultKind::Transient), true)], Some(true)),
            (vec![attempt(Some(FaultKind::Refused), true)], None),
            (vec![attempt(Some(FaultKind::Outdated), false)], None),
        ] {
            let mut survey = Survey::default();
            note_standby(&mut survey, &attempts, at(0));
            assert_eq!(survey.unseen_standby.get(&"a".into()).map(|it| it.was_accepted), was_accepted);
        }
    }
}
