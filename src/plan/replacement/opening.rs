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
    let has_had_its_time = view.has_had_a_try() && view.now >= job.deadline(view.settings);
    // Another group may have taken a stuck job's slot.
    let is_overdue = has_had_its_time || job.is_stuck(view.settings, view.now);
    let cancelled = (is_too_late(gate, old) || is_beyond_max_surge(gate, old)).then_some(Setback::Cancelled);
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

/// `max-surge` may have been lowered since the job was recorded.
fn is_beyond_max_surge(gate: &Gate<'_>, old: Instance<'_>) -> bool {
    let (view, state) = (gate.at.view, gate.at.state);
    let was_admitted = |job: &&Job| job.has_slot() && !job.slot_unasked && !state.warned.contains_key(&job.old);
    let others: u32 = state.jobs.iter().filter(|job| job.old != *old.id()).filter(was_admitted).map(|_| 1).sum();
    // A percentage must not shrink because the others have entered standby.
    let members = view.fleet.iter().map(|_| 1).sum();
    let limit = gate.mode.goal().map(|goal| goal.policy().max_surge.unwrap_or(view.settings.max_surge).of(members));
    !old.warned && others > 0 && limit.is_some_and(|limit| others >= limit)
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
        fixture::{NOW, Scene, at, awaiting, job, writes},
        state::{Job, Stage, Standby, Surge},
    };

    #[test]
    fn a_job_that_has_yet_to_begin_follows_a_lowered_max_surge() {
        for (max_surge, begun) in [("2", 2), ("1", 1)] {
            let entering = |old| job(old, Stage::Standby(Standby::Entering { sent: at(NOW - 15) }));
            let scene = Scene::new(3, "a b c").on_our_spot_copy().with_job(entering("a")).with_job(entering("b"));
            let writes = writes(&scene.tagged("/max-surge", max_surge).decide());
            assert_eq!(writes.iter().filter(|write| write.ends_with("in standby")).count(), begun);
        }
    }

    #[test]
    fn a_node_in_standby_does_not_lower_a_percentage() {
        let entering = job("b", Stage::Standby(Standby::Entering { sent: at(NOW - 15) }));
        let scene = Scene::new(5, "a:standby b c d e").on_our_spot_copy().tagged("/max-surge", "25%");
        let scene = scene.with_job(awaiting("a", &[], 5)).with_job(entering);
        assert!(writes(&scene.decide()).contains(&"put b in standby".into()));
    }

    #[test]
    fn a_new_process_does_not_begin_a_job_whose_slot_has_been_freed() {
        for (ago, is_sent) in [(700, true), (1300, false)] {
            let raising = job("a", Stage::Surge(Surge::RaisingDesired { sent: at(NOW - ago) }));
            let mut scene = Scene::new(2, "a b").on_our_spot_copy();
            scene.group().traits.load_balanced = true;
            scene.history().first_pass = None;
            let scene = scene.with_job(Job { started: at(NOW - ago), desired: 2, ..raising });
            assert_eq!(writes(&scene.decide()).contains(&"set desired to 3".into()), is_sent, "{ago}");
        }
    }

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
