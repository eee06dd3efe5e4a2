//! What is remembered of a group from one pass to the next, and when it is next due.

use super::{
    BUSY_INTERVAL, FOLLOW_UP, State,
    execute::{Outcome, Refusal},
};
use crate::{
    model::{
        Action, Catalog, CloudWrite, FaultKind, History, Notice, Observed, Reason, Recommendation, Stored, TAG,
        Timestamp, later,
    },
    plan::{GroupPlan, READ_LAG, RecordChange},
};

#[derive(Default)]
pub struct Standing {
    pub reasons: Vec<Reason>,
    /// None while the next full pass is soon enough.
    pub due: Option<Timestamp>,
    pub control_plane: bool,
    pub recommendation: Option<Recommendation>,
    pub refusals: Vec<Refusal>,
    /// The last pass could not store its record.
    pub unrecorded: bool,
    /// When the queue last said that something had happened to it.
    pub announced: Option<Timestamp>,
}

pub fn conclude(state: &mut State, plan: GroupPlan, outcome: Outcome, planned_at: Timestamp, now: Timestamp) {
    let GroupPlan { name, record, mut notices, mut reasons, busy, wake, control_plane, aim, recommendation, .. } = plan;
    let snapshot = &mut state.snapshot;
    let unrecorded = outcome.record.is_err();
    let mut faults = Vec::new();
    match (record, outcome.record) {
        (RecordChange::Save(record), Ok(Some(revision))) => {
            drop(snapshot.records.insert(name.clone(), Stored { revision, record: Ok(*record) }))
        }
        (RecordChange::Delete, Ok(_)) => drop(snapshot.records.remove(&name)),
        (_, Ok(_)) => {}
        (_, Err(fault)) => {
            notices.clear();
            faults.push(fault);
        }
    }

    let mut observed = snapshot.groups.get_mut(&name);
    let (mut progressed, mut standby_refused) = (false, None);
    for (action, result) in outcome.attempts {
        progressed |= result.is_ok();
        if let Action::Cloud(write) = action {
            forget_what_it_outdates(&mut snapshot.catalog, &write, result.is_ok());
            if let (CloudWrite::EnterStandby { instance, .. }, Err(fault)) = (&write, &result)
                && fault.kind.is_lasting()
            {
                standby_refused = Some(instance.clone());
            }
            observed.iter_mut().for_each(|observed| note_attempt(&mut observed.history, &write, now));
            if result.is_ok() {
                observed.iter_mut().for_each(|observed| note_hook_write(&mut observed.history, &write, now));
                notices.extend((!matches!(write, CloudWrite::Heartbeat(_))).then_some(Notice::Changed(write)));
            }
        }
        faults.extend(result.err());
    }
    for fault in faults {
        tracing::debug!(group = %name, "{fault}");
        if fault.kind == FaultKind::Denied {
            state.report.denied.push((name.clone(), fault.clone()));
        }
        let reason = Reason::WriteFailed(fault.text);
        if !matches!(fault.kind, FaultKind::Outdated | FaultKind::NotLeader) && !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }

    let unread = reasons.iter().any(|reason| matches!(reason, Reason::ReadFailed(_)));
    let mut is_done_with = false;
    if let Some(observed) = observed {
        let looked_into = !unrecorded && !matches!(snapshot.details.launch_failures.get(&name), Some(Err(_)));
        note_size(observed, looked_into, planned_at);
        observed.history.first_pass.get_or_insert(planned_at);
        if now.duration_since(planned_at) > FOLLOW_UP {
            observed.history.late_write = Some(now);
        }
        observed.history.standby_refused = standby_refused;
        observed.history.aim = aim.or(observed.history.aim);
        if reasons.iter().any(|reason| matches!(reason, Reason::LaunchFailing(_))) {
            // Somebody may have deleted what it launches from.
            snapshot.catalog.blueprints.forget(&observed.group.launch.source());
        }
        is_done_with =
            !(observed.group.tags.contains_key(TAG) || busy || unread || snapshot.records.contains_key(&name));
    }

    let standing = state.standings.entry(name.clone()).or_default();
    notices.extend(reasons.iter().filter(|reason| is_news(reason, &standing.reasons)).cloned().map(Notice::Waiting));
    state.report.notices.extend(notices.into_iter().map(|notice| (name.clone(), notice)));
    // What the queue has announced may not have shown in this read yet.
    let announced = standing.announced.filter(|at| planned_at.duration_since(*at) < READ_LAG);
    let busy = busy || announced.is_some();
    let soon = later(now, if progressed { FOLLOW_UP } else { BUSY_INTERVAL });
    let wake = wake.map(|wake| if wake > now { wake } else { soon });
    let due = [(busy || unrecorded).then_some(soon), wake].into_iter().flatten().min();
    *standing =
        Standing { reasons, due, control_plane, recommendation, refusals: outcome.refusals, unrecorded, announced };
    if is_done_with {
        state.standings.remove(&name);
        snapshot.groups.remove(&name);
    }
}

fn is_news(reason: &Reason, before: &[Reason]) -> bool {
    match reason {
        // Its figure moves with every price.
        Reason::SpotTooDear(_) => !before.iter().any(|old| old.label() == reason.label()),
        // A notice of its own has told of it.
        Reason::Draining(_) | Reason::AwaitingNewcomer(_) | Reason::Undoing(_) => false,
        _ => !before.contains(reason),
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

fn note_size(Observed { group, history, .. }: &mut Observed, looked_into: bool, read_at: Timestamp) {
    if group.capacity() < group.desired {
        history.short_since.get_or_insert(read_at);
    } else if looked_into || history.short_since.is_none() {
        (history.last_full, history.short_since) = (Some(read_at), None);
    }
}
