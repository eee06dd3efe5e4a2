//! The second half of a replacement: draining the old node and terminating it. A drain that fails ends in an uncordon.

use super::{next::Next, opening, undo};
use crate::{
    model::{
        Blocker, Lifecycle, Notice, Purpose, Reason, Setback, SignedDuration, Timestamp, Wait, Why, doubling, later,
        seconds, some_of,
    },
    plan::{
        admission::{Ask, Gate, Permit, Refusal},
        drain,
        effects::{Effect, Effects, Write},
        room,
        safeguards::{self, Drainage},
        situation::Situation,
        state::{Job, Memo, Removal, Retry, Sent, Stage, Standby},
        timing::LONGEST_BACKOFF,
        view::{Instance, View},
    },
};

/// After this many failed drains a node gives up its slot.
const DRAINS_PER_SLOT: u32 = 3;

pub fn begin(at: Situation<'_>, job: Job, permit: Permit) -> Next {
    let (notice, stage) = (Notice::DrainStarted(job.subject()), job.stage.removing(Removal::Draining));
    let notes = safeguards::begin_drain(at, &job);
    Next::go(at.view, Job { slot_unasked: false, ..job }, stage).with(permit.redeem()).with(notice).with(notes)
}

pub fn removing(gate: &Gate<'_>, job: Job, old: Instance<'_>, removal: Removal) -> Next {
    let drainage = Drainage::of(gate.at, &job, old);
    remove(gate, job, old, removal, &drainage).with(drainage.notes())
}

fn remove(gate: &Gate<'_>, job: Job, old: Instance<'_>, removal: Removal, drainage: &Drainage<'_>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    let is_ready = gate.mode.may_remove(view, &job)
        && takes_no_pods(old)
        && drainage.is_empty()
        && (job.is_discard() || can_spare(at, &job, old))
        && drainage.volumes_are_detached();
    let Removal::Terminating(sent) = removal else {
        return match is_ready.then(|| drainage.traffic_ends()).flatten() {
            Some(None) => terminate(at, job, view.now),
            // This wait has an end of its own, so the drain's deadline does not cut it short.
            Some(Some(end)) => {
                let wait = Wait::until(end, Reason::Draining(job.subject()));
                Next::Wait(job, Box::new(wait), Effect::Wake(end).into())
            }
            None => draining(gate, job, old, drainage),
        };
    };
    let is_overdue = view.has_had_a_try() && view.now >= job.deadline(view.settings);
    // A split that has moved ahead of the termination must go back at once.
    let is_refused = job.terminates_first() && view.survey.refused_terminations.contains(&job.old);
    if is_ready && !is_overdue && !is_refused {
        terminate(at, job, sent.first)
    } else if !is_refused && !view.is_past_read_lag(sent.last) {
        // A termination that was sent may yet show. Meanwhile no pod must come to the node, and no split follow it.
        let unseen = job.terminates_first().then_some(Write::DesiredUnseen);
        wait(view, job).with(unseen)
    } else if is_ready {
        fail_to_terminate(at, job)
    } else {
        // The drain's deadline still runs from its beginning.
        Next::Go(Job { stage: job.stage.removing(Removal::Draining), ..job }, Effects::none())
    }
}

fn draining(gate: &Gate<'_>, job: Job, old: Instance<'_>, drainage: &Drainage<'_>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    let pods = gate.mode.goal().and_then(|goal| safeguards::binding_pods(view, goal, old));
    if gate.mode.stops(view, &job) {
        return undo::give_up(gate, job, Setback::Stopped);
    } else if !gate.mode.may_remove(view, &job) {
        return defer(view, job, Retry { at: view.now, has_slot: has_our_cordon(old) });
    } else if !at.capacity.has_new_node(&job) {
        return Next::go(view, job, Stage::Standby(Standby::AwaitingNew));
    } else if job.terminates_first() && view.purpose != Purpose::ControlPlane && old.node.is_some() {
        // It has joined after all.
        return undo::abandon(gate, &job, Setback::Cancelled);
    } else if job.terminates_first() && !takes_no_pods(old) && opening::is_too_late(gate, old) {
        return undo::abandon(gate, &job, Setback::Cancelled);
    } else if !drainage.is_empty() && old.node.is_some_and(|node| node.marks.foreign().cordoned) {
        // It came just before ours, and whoever set it may take it off between two evictions.
        return fail(at, job, Blocker::Cordoned.to_string());
    } else if let Some(blocker) = pods.as_deref().and_then(drain::lasting_blocker) {
        return fail(at, job, blocker.to_string());
    } else if let Some((obstacle, notes)) = drainage.obstacle() {
        return fail(at, job, obstacle.to_string()).with(notes);
    }
    let can_spare = can_spare(at, &job, old);
    if view.now >= job.deadline(view.settings) {
        return fail(at, job, cause_of_timeout(old, drainage, can_spare));
    }
    // The pods were read after the cordon was seen, so none can have come since.
    let may_evict = takes_no_pods(old) && can_spare && pods.is_some();
    let evictions = may_evict.then(|| drainage.step(&job, &gate.others.moves));
    wait(view, job).with(evictions)
}

fn wait(view: &View<'_>, job: Job) -> Next {
    let reason = Reason::Draining(job.subject());
    Next::wait(view, job, reason)
}

fn takes_no_pods(old: Instance<'_>) -> bool {
    old.node.is_none() || old.is_cordoned()
}

fn has_our_cordon(old: Instance<'_>) -> bool {
    old.node.is_some_and(|node| node.marks.has_our_cordon())
}

fn can_spare(at: Situation<'_>, job: &Job, old: Instance<'_>) -> bool {
    match (job.terminates_first(), at.view.purpose) {
        (true, Purpose::ControlPlane) => at.view.cluster.control_plane.can_spare(old),
        (true, _) => old.node.is_none(),
        (false, _) => at.capacity.can_spare(job),
    }
}

fn cause_of_timeout(old: Instance<'_>, drainage: &Drainage<'_>, can_spare: bool) -> String {
    match drainage.pods {
        None => "its pods could not be read".into(),
        Some(_) if !can_spare && !drainage.is_empty() => "the group has too little usable capacity for its pods".into(),
        Some(_) if !drainage.is_empty() => {
            let staying = some_of(drainage.remaining().into_iter().map(|pod| &pod.id));
            format!("--drain-timeout has run out, and it still runs {staying}")
        }
        Some(_) if !takes_no_pods(old) => "it could not be cordoned".into(),
        Some(_) if !can_spare => "the group has too little usable capacity to do without it".into(),
        Some(_) => "--drain-timeout has run out, and its volumes are still attached".into(),
    }
}

fn terminate(at: Situation<'_>, job: Job, first: Timestamp) -> Next {
    let view = at.view;
    let writes = if job.terminates_first() {
        room::expect_overshoot(at)
            .and(view.group.launch.mixed().map(|_| Write::NeedsProtection))
            .and(Write::TerminateFirst(job.old.clone()))
    } else {
        Write::Alone(drain::termination(&job.old)).into()
    };
    let stage = job.stage.removing(Removal::Terminating(Sent { first, last: view.now }));
    Next::in_progress(view, Job { stage, ..job }).with(writes)
}

fn fail(at: Situation<'_>, job: Job, cause: String) -> Next {
    let has_slot = job.failed_drains.saturating_add(1) < DRAINS_PER_SLOT;
    let back_off = job.terminates_first().then(|| undo::back_off(at, &job));
    // Some wait is always due, so that the uncordon is written before the next cordon.
    retry_later(at.view, job, cause, seconds(1), has_slot).with(back_off)
}

/// The group's next node would fare no better, so the group backs off. The slot stays free for at least one pass over
/// all groups, in which another can take it.
fn fail_to_terminate(at: Situation<'_>, job: Job) -> Next {
    let (back_off, least) = (undo::back_off(at, &job), at.view.settings.refresh_interval().saturating_mul(2));
    retry_later(at.view, job, "it is empty, but AWS has not terminated it".into(), least, false).with(back_off)
}

fn retry_later(view: &View<'_>, job: Job, cause: String, least: SignedDuration, has_slot: bool) -> Next {
    let noted = Memo::FailedDrain(job.old.clone(), cause.clone());
    let (notice, failed_drains) =
        (Notice::DrainFailed { node: job.subject(), cause }, job.failed_drains.saturating_add(1));
    let wait = doubling(view.settings.retry_after, failed_drains, LONGEST_BACKOFF).max(least);
    defer(view, Job { failed_drains, ..job }, Retry { at: later(view.now, wait), has_slot }).with(notice).with(noted)
}

/// The old node stays in standby: the new one may hold pods by now, so leaving standby would grow the group for good.
fn defer(view: &View<'_>, job: Job, retry: Retry) -> Next {
    job.stage.deferred(retry).map_or_else(Next::done, |stage| Next::go(view, job, stage))
}

pub fn deferred(gate: &Gate<'_>, job: Job, old: Instance<'_>, retry: Retry) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    if gate.mode.stops(view, &job) {
        return undo::give_up(gate, job, Setback::Stopped);
    } else if !at.capacity.has_new_node(&job) || at.capacity.new_nodes(&job).any(|new| new.node.is_none()) {
        // What AWS launches for a new node that was lost gets --join-timeout, like the first.
        return Next::go(view, Job { slot_unasked: !retry.has_slot, ..job }, Stage::Standby(Standby::AwaitingNew));
    }
    // After a crash the last drain's cordon may still be on. It comes off first, or it would outlast every deadline.
    let is_due = view.now >= retry.at && old.is(Lifecycle::Standby) && !has_our_cordon(old);
    let is_overdue = view.has_passed(view.settings.join_timeout, job.entered);
    let refusal = match gate.admit(Ask::Drain { job: &job, old }) {
        Ok(permit) if is_due && (job.is_discard() || at.capacity.can_spare(&job)) => return begin(at, job, permit),
        Err(Refusal::Workloads(obstruction)) if !job.is_discard() && undo::is_due(at, &obstruction, is_overdue) => {
            return undo::give_up_on_workloads(gate, job, *obstruction);
        }
        verdict => verdict.err(),
    };
    // A slot is kept only through a wait that has an end.
    let is_blocked = matches!(refusal, Some(Refusal::Node(_) | Refusal::NoHome(_) | Refusal::Workloads(_)))
        || gate.mode.active_goal().is_none();
    // A cordoned node is still out of use, so it counts until its uncordon has worked.
    let needs_slot = (has_our_cordon(old) && !is_overdue) || !(is_blocked || is_due);
    let has_slot = retry.has_slot && needs_slot && !view.has_passed(view.settings.join_timeout, retry.at);
    let stage = job.stage.deferred(Retry { has_slot, ..retry }).unwrap_or(job.stage);
    let reason =
        Why::with_cause(Reason::ServingFromStandby(job.subject()), at.state.notes.control.failed_drains.get(&job.old));
    Next::wait(view, Job { stage, ..job }, reason).with(refusal.map(|refusal| refusal.explain(old)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, at, awaiting};

    #[test]
    fn the_next_drain_waits_until_the_last_ones_cordon_is_off() {
        for (old, drains) in [("a:standby:busy", true), ("a:standby:busy:draining", false)] {
            let stage = Stage::Standby(Standby::Deferred(Retry { at: at(0), has_slot: true }));
            let scene = Scene::new(2, &format!("{old} b c:spot")).on_our_spot_copy();
            let scene = scene.with_job(Job { stage, ..awaiting("a", &["c"], 2) });
            assert_eq!(scene.next_state().jobs.iter().any(Job::is_draining), drains, "{old}");
        }
    }
}
