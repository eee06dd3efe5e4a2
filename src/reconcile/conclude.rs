//! What is learnt from carrying a group's plan out, and when the group is next due.

use itertools::Itertools;

use super::{
    execute::{Attempt, Outcome},
    memory::{BUSY_INTERVAL, FOLLOW_UP, Memory},
    standing::EarlierWrites,
};
use crate::{
    model::{
        Catalog, CloudWrite, Fault, FaultKind, Group, GroupName, History, News, Notice, Observed, Operation, Reason,
        SignedDuration, Stored, Survey, TAG, Timestamp, Wait, later, seconds,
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
    let failures = outcome.attempts.iter().filter_map(|attempt| attempt.result.as_ref().err());
    for fault in outcome.unrecorded.iter().chain(failures) {
        note_fault(memory, name, &mut plan.waits, fault);
    }
    note_history(memory, &plan, &outcome, planned_at, now);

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
    if has_left_split_ahead(&outcome.attempts, &done) {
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

/// A split was written for a standby or a termination that AWS then refused. AWS acts on it until it has gone back.
/// `done` are the plan's writes that have been made: refusing a repeat of one takes nothing back.
fn has_left_split_ahead(attempts: &[Attempt], done: &[Operation]) -> bool {
    attempts.iter().tuple_windows().any(|(first, second)| {
        matches!(first.operation.cloud(), Some(CloudWrite::Update(update)) if update.launch.is_some())
            && matches!(second.operation.cloud(), Some(CloudWrite::EnterStandby { .. } | CloudWrite::Terminate(_)))
            && first.result.is_ok()
            && second.result.as_ref().is_err_and(|fault| fault.kind.is_lasting())
            && !done.contains(&second.operation)
    })
}

fn has_reason(waits: &[Wait], is_it: impl Fn(&Reason) -> bool) -> bool {
    waits.iter().filter_map(|wait| wait.why.core()).any(is_it)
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

fn note_history(memory: &mut Memory, plan: &GroupDecision, outcome: &Outcome, planned_at: Timestamp, now: Timestamp) {
    let snapshot = &mut memory.snapshot;
    let writes =
        || outcome.attempts.iter().filter_map(|Attempt { operation, result }| Some((operation.cloud()?, result)));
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
    note_exit(&mut memory.survey, plan, outcome, earlier);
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

/// Whether the plan's `ExitStandby` is known not to have happened. `done` are the writes that earlier passes have made.
fn note_exit(survey: &mut Survey, plan: &GroupDecision, outcome: &Outcome, done: &[Operation]) {
    let is_exit = |operation: &&Operation| matches!(operation.cloud(), Some(CloudWrite::ExitStandby(_)));
    let Some(exit) = plan.operations().find(is_exit) else { return };
    let is_refused = |attempt: &Attempt| attempt.result.as_ref().is_err_and(|fault| fault.kind.is_lasting());
    if done.contains(exit) || outcome.attempts.iter().any(|it| it.operation == *exit && !is_refused(it)) {
        survey.refused_exits.remove(&plan.name);
    } else if outcome.attempts.iter().any(is_refused) {
        survey.refused_exits.insert(plan.name.clone());
    }
}

/// Forgets the times of the writes that a read from `now` on would show.
pub(super) fn forget_old_writes(memory: &mut Memory, now: Timestamp) {
    memory.survey.sent.retain(|_, times| {
        times.retain(|_, sent| now.duration_since(*sent) < READ_LAG);
        !times.is_empty()
    });
    memory.survey.refused_terminations.retain(|instance| memory.snapshot.machines.contains_key(instance));
    memory.survey.refused_exits.retain(|name| memory.snapshot.records.contains_key(name));
    for since in [&mut memory.survey.surplus_since, &mut memory.survey.uneven_since] {
        since.retain(|name, _| memory.snapshot.groups.contains_key(name));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{LaunchChange, Update},
        plan::fixture::mixed,
    };

    #[test]
    fn only_a_first_standby_that_is_refused_leaves_its_split_ahead() {
        let launch = Some(LaunchChange { from: mixed(2, 0), to: mixed(1, 0) });
        let split = Operation::from(CloudWrite::Update(Box::new(Update { launch, ..Update::default() })));
        let standby = Operation::from(CloudWrite::EnterStandby { instance: "a".into(), decrement: false });
        for (kind, was_made, is_ahead) in
            [(FaultKind::Refused, false, true), (FaultKind::Refused, true, false), (FaultKind::Transient, false, false)]
        {
            let attempts = [
                Attempt { operation: split.clone(), result: Ok(()) },
                Attempt { operation: standby.clone(), result: Err(Fault::new(kind, "no")) },
            ];
            let done = Vec::from_iter(was_made.then(|| standby.clone()));
            assert_eq!(has_left_split_ahead(&attempts, &done), is_ahead);
        }
    }
}
