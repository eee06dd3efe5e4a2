//! The first half of a replacement, as far as the methods share it: giving AWS a reason to launch, and waiting.

use super::{next::Next, undo};
use crate::{
    model::{Market, Reason, Setback},
    plan::{
        admission::{Gate, clear_for_change},
        effects::{Effects, Write},
        situation::Situation,
        state::{Job, Stage},
        view::Instance,
    },
};

/// Sends the job's first write, unless this is not the moment for it.
pub type Send = fn(Situation<'_>, Job, Instance<'_>) -> (Job, Effects);

/// The first write does not show: it is sent again, or the job ends.
pub fn pursue(gate: &Gate<'_>, job: Job, old: Instance<'_>, send: Send) -> Next {
    let view = gate.at.view;
    // A split written before a crash may have drawn the new node already, so a new process tries before it gives up.
    let is_overdue = view.has_had_a_try() && view.now >= job.deadline(view.settings);
    let cancelled = is_too_late(gate, old).then_some(Setback::Cancelled);
    // A write that was sent may yet show, and the split that went with it must stay until then.
    let may_yet_show = !view.is_past_read_lag(job.last_sent());
    let unseen = (may_yet_show && view.has_split()).then_some(Write::DesiredUnseen);
    match cancelled.or_else(|| cause_to_abandon(gate, &job)).or(is_overdue.then_some(Setback::JoinTimeout)) {
        Some(_) if may_yet_show => Next::in_progress(view, job).with(unseen),
        Some(setback) => undo::abandon(gate, &job, setback),
        // We may have crashed after storing the record and before adding the drain hook, so check for it again.
        None => match if old.warned { Ok(Effects::none()) } else { clear_for_change(view) } {
            Ok(hook) => {
                let (job, write) = send(gate.at, job, old);
                Next::in_progress(view, job).with(hook).with(write)
            }
            Err(refusal) => Next::in_progress(view, job).with(refusal.explain(old)).with(unseen),
        },
    }
}

/// Whether a job that is recorded, and has changed nothing yet, may no longer begin.
pub fn is_too_late(gate: &Gate<'_>, old: Instance<'_>) -> bool {
    let is_voluntary = !old.warned && !gate.at.view.is_requested(old.id());
    gate.mode.goal().is_none_or(|goal| goal.closed_window.is_some() && is_voluntary)
}

/// The new node's time runs from the write, however late we have come to see that.
pub fn has_shown(job: Job, awaiting: Stage) -> Next {
    let sent = job.last_sent();
    Next::Go(job.enter(awaiting, sent), Effects::none())
}

/// The old node cannot be spared yet.
pub fn await_new_node(gate: &Gate<'_>, job: Job) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    let may_have_come = || at.unassigned().any(|instance| instance.machine.is_none());
    match cause_to_abandon(gate, &job) {
        Some(setback) if at.capacity.lacks_a_launch(&job) && !may_have_come() => undo::give_up(gate, job, setback),
        _ if view.now >= job.deadline(view.settings) => undo::give_up(gate, job, Setback::JoinTimeout),
        _ => {
            let reason = Reason::AwaitingNewcomer(job.subject());
            Next::wait(view, job, reason)
        }
    }
}

/// A node that AWS is reclaiming needs its successor whatever the operator says.
pub fn is_stopped(gate: &Gate<'_>, job: &Job) -> bool {
    gate.mode.stops(gate.at.view, job) && !gate.at.state.warned.contains_key(&job.old)
}

/// Why no new node should be launched for it any more.
fn cause_to_abandon(gate: &Gate<'_>, job: &Job) -> Option<Setback> {
    let state = gate.at.state;
    if is_stopped(gate, job) {
        return Some(Setback::Stopped);
    } else if job.market == Market::Spot && state.spot.hold.is_some() {
        return Some(Setback::NoSpot);
    }
    let goal = gate.mode.goal()?;
    let stands_still = goal.standstill.is_some() && !state.warned.contains_key(&job.old);
    let settings_have_failed = state.notes.retreats.current.is_some_and(|retreat| job.started < retreat.since);
    (goal.aim != job.aim || stands_still || settings_have_failed).then_some(Setback::Cancelled)
}

#[cfg(test)]
mod tests {
    use crate::plan::{
        fixture::{NOW, Scene, at, job, writes},
        state::{Stage, Standby},
    };

    #[test]
    fn a_job_that_is_no_longer_wanted_ends_only_once_its_first_write_would_show() {
        for (tag, sent_ago, stays, is_sent_again) in
            [("use-spot", 15, true, true), ("no-spot", 3, true, false), ("no-spot", 15, false, false)]
        {
            let entering = job("a", Stage::Standby(Standby::Entering { sent: at(NOW - sent_ago) }));
            let scene = Scene::new(2, "a b").on_our_spot_copy().with_job(entering).tagged("", tag);
            let is_sent = writes(&scene.decide()).contains(&"put a in standby".into());
            assert_eq!((!scene.next_state().jobs.is_empty(), is_sent), (stays, is_sent_again), "{tag} {sent_ago}");
        }
    }
}
