//! The usual method: the old node enters standby, where it serves on, and AWS fills the shortfall.

use super::{assign, next::Next, opening, removal, undo};
use crate::{
    model::{Lifecycle, Setback},
    plan::{
        admission::{Ask, Gate, Refusal},
        desired::trial,
        effects::{Effects, Write},
        room,
        situation::Situation,
        state::{Discard, Job, Retry, Stage, Standby},
        view::Instance,
    },
};

pub fn entering(gate: &Gate<'_>, job: Job, old: Instance<'_>) -> Next {
    let view = gate.at.view;
    if !old.is_counted() {
        opening::has_shown(job, Stage::Standby(Standby::AwaitingNew))
    } else if view.history.standby_refused.as_ref() == Some(old.id()) {
        // At once, since a mixed group's split has moved ahead of the standby and must go back.
        undo::abandon(gate, &job, Setback::Refused)
    } else {
        opening::pursue(gate, job, old, send)
    }
}

pub fn send(at: Situation<'_>, job: Job, old: Instance<'_>) -> (Job, Effects) {
    let (view, has_split) = (at.view, at.view.has_split());
    // The split goes ahead of the standby, and cannot be worked out while a market is unknown or desired is in motion.
    let split_is_unknown = view.split_is_unknown() || (has_split && at.another_is_resizing(Some(&job)));
    if !old.is(Lifecycle::InService) || at.pending.shift.is_some() || split_is_unknown {
        return (job, Effects::none());
    }
    let effects = room::expect_overshoot(at)
        .and((has_split || at.state.overshoot.is_some()).then_some(Write::NeedsProtection))
        .and(Write::Standby(job.old.clone()));
    let stage = Stage::Standby(Standby::Entering { sent: view.now });
    (Job { stage, desired: at.capacity.owners_desired, ..job }, effects)
}

pub fn awaiting_new(gate: &Gate<'_>, job: Job, old: Instance<'_>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    if opening::is_stopped(gate, &job) {
        return undo::give_up(gate, job, Setback::Stopped);
    }
    // cluster-autoscaler never lowers max, so this is the owner shrinking the group, and the old node's place is gone.
    if view.group.max < job.desired && !at.capacity.has_new_node(&job) && view.fleet.short() == 0 {
        return Next::go(view, job, Stage::Discard(Discard::Deferred(Retry { at: view.now, has_slot: true })));
    }
    // Success is tested before the deadline, so that a restart does not undo a replacement that is ready.
    if at.capacity.can_spare(&job) && old.is(Lifecycle::Standby) {
        ready_to_drain(gate, job, old)
    } else {
        opening::await_new_node(gate, job)
    }
}

fn ready_to_drain(gate: &Gate<'_>, job: Job, old: Instance<'_>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    let is_overdue = view.now >= job.deadline(view.settings);
    let verdict = match gate.admit(Ask::Drain { job: &job, old }) {
        // Only another try can bring a node to that zone, unless another job is about to.
        Err(Refusal::NoHome(blocker)) if is_overdue || job.slot_unasked || at.state.jobs.len() == 1 => {
            return undo::give_up_on_blocker(gate, job, old, *blocker);
        }
        Err(Refusal::Workloads(obstruction)) if undo::is_due(at, &obstruction, is_overdue) => {
            return undo::give_up_on_workloads(gate, job, *obstruction);
        }
        // A slot that came unasked goes back at once, or two such jobs would each wait for the other's.
        Err(refusal) if !is_overdue && !job.slot_unasked => {
            return Next::in_progress(view, job).with(refusal.explain(old));
        }
        verdict => verdict,
    };
    let job = assign::accept_other_market(at, job);
    let judgement = gate.mode.active_goal().map(|goal| trial::judge(at, goal, &job));
    match verdict {
        Ok(permit) => removal::begin(at, job, permit),
        Err(_) => Next::go(view, job, Stage::Standby(Standby::Deferred(Retry { at: view.now, has_slot: false }))),
    }
    .with(judgement)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{NOW, Scene, at, awaiting, job};

    #[test]
    fn a_refused_standby_ends_its_job_at_once() {
        for (refused, stays) in [(None, true), (Some("a"), false)] {
            let entering = job("a", Stage::Standby(Standby::Entering { sent: at(NOW - 1) }));
            let mut scene = Scene::new(2, "a b:spot").on_our_spot_copy().with_job(entering);
            scene.history().standby_refused = refused.map(Into::into);
            assert_eq!(!scene.next_state().jobs.is_empty(), stays);
        }
    }

    #[test]
    fn the_old_node_needs_no_successor_once_the_owner_has_lowered_max() {
        for (max, is_spare) in [(10, false), (1, true)] {
            let mut scene = Scene::new(1, "a:standby:busy b").on_our_spot_copy().with_job(awaiting("a", &[], 2));
            scene.group().max = max;
            assert_eq!(scene.next_state().jobs.iter().any(Job::is_discard), is_spare);
        }
    }
}
