//! Every transition of a job.

use super::{discard, next::Next, removal, standby, surge, undo};
use crate::{
    model::{Lifecycle, Notice, Setback, Why},
    plan::{
        admission::Gate,
        situation::Situation,
        state::{Discard, Job, Memo, Removal, Stage, Standby, Surge, Undo},
        view::Instance,
    },
};

pub fn next(gate: &Gate<'_>, job: &Job) -> Next {
    let view = gate.at.view;
    // Another group may take a stuck job's slot, so it must ask for one again before it drains.
    let slot_unasked = job.slot_unasked || job.is_stuck(view.settings, view.now);
    match step(gate, Job { slot_unasked, ..job.clone() }) {
        Next::Wait(job, wait, effects) if job.is_stuck(view.settings, view.now) && view.has_had_a_try() => {
            let stuck = Why::UndoOverdue(job.subject());
            Next::Wait(job, wait, effects.and(stuck))
        }
        next => next,
    }
}

fn step(gate: &Gate<'_>, mut job: Job) -> Next {
    let at = gate.at;
    let Some(old) = at.view.fleet.staying(&job.old) else { return without_old_node(gate, job) };
    job.node = old.node.map(|node| node.name.clone()).or(job.node);
    if is_overtaken(at, &job, old) {
        // Out of service, it is now cleared away like any instance that AWS takes.
        let handover = (!old.is_counted()).then(|| Memo::Warned(job.old.clone(), at.view.now));
        return undo::abandon(gate, &job, Setback::Overtaken).with(handover);
    }
    match job.stage {
        Stage::Standby(Standby::Entering { .. }) => standby::entering(gate, job, old),
        Stage::Standby(Standby::AwaitingNew) => standby::awaiting_new(gate, job, old),
        Stage::Surge(Surge::RaisingDesired { sent }) => surge::raising_desired(gate, job, old, sent),
        Stage::Surge(Surge::AwaitingNew) => surge::awaiting_new(gate, job, old),
        Stage::Surge(Surge::LeavingBalancer { sent, lowering_from }) => {
            surge::leaving_balancer(gate, job, old, sent, lowering_from)
        }
        Stage::Discard(Discard::Entering { sent }) => discard::entering(at, job, old, sent),
        Stage::Standby(Standby::Deferred(retry)) | Stage::Discard(Discard::Deferred(retry)) => {
            removal::deferred(gate, job, old, retry)
        }
        Stage::Standby(Standby::Removing(removal))
        | Stage::Discard(Discard::Removing(removal))
        | Stage::TerminateFirst(removal) => removal::removing(gate, job, old, removal),
        Stage::Standby(Standby::Undoing(undo)) | Stage::Discard(Discard::Undoing(undo)) => match undo {
            Undo::Preparing => undo::exiting_standby(gate, job, old, None),
            Undo::ExitingStandby { desired_before, .. } => undo::exiting_standby(gate, job, old, Some(desired_before)),
            Undo::LoweringDesired(lower) => undo::lowering_desired(at, job, lower),
        },
        Stage::Surge(Surge::LoweringDesired(lower)) => undo::lowering_desired(at, job, lower),
    }
}

fn without_old_node(gate: &Gate<'_>, job: Job) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    match (job.stage, job.stage.undo(), job.stage.removal()) {
        (_, Some(Undo::LoweringDesired(lower)), _) => undo::lowering_desired(at, job, lower),
        (_, Some(Undo::ExitingStandby { desired_before, .. }), _) => undo::after_loss(view, job, desired_before),
        (_, Some(Undo::Preparing), _) | (Stage::Discard(_), _, Some(Removal::Terminating(_))) => Next::done(),
        (_, _, Some(Removal::Terminating(_))) => Next::done().with(Notice::Replaced(job.subject())),
        // Our increase of desired outlives the old node, and may not show yet.
        (Stage::Surge(Surge::RaisingDesired { .. }), ..) if at.capacity.shows_increase(&job) => {
            Next::go(view, job, Stage::Surge(Surge::AwaitingNew))
        }
        (Stage::Surge(Surge::RaisingDesired { sent }), ..) if !view.is_past_read_lag(sent) => {
            Next::in_progress(view, job)
        }
        (Stage::Surge(Surge::LeavingBalancer { sent, lowering_from: Some(from) }), ..) => {
            surge::after_loss(gate, job, sent, from)
        }
        (Stage::Surge(Surge::AwaitingNew | Surge::LeavingBalancer { .. }), ..) => {
            undo::give_up(gate, job, Setback::Overtaken)
        }
        _ => undo::abandon(gate, &job, Setback::Overtaken),
    }
}

/// AWS is reclaiming the old node, it has died in standby, or somebody else has put it back in service. A job that has
/// desired to account for goes on all the same.
fn is_overtaken(at: Situation<'_>, job: &Job, old: Instance<'_>) -> bool {
    let is_taken = at.state.warned.contains_key(old.id()) || (old.is(Lifecycle::Standby) && old.is_dead());
    match (job.stage.undo(), job.stage.removal()) {
        _ if job.is_surge() => false,
        (Some(Undo::LoweringDesired(_)), _) | (_, Some(Removal::Terminating(_))) => false,
        (Some(Undo::ExitingStandby { sent, .. }), _) => is_taken && !old.is_counted() && at.view.is_past_read_lag(sent),
        _ if job.terminates_first() || job.is_starting() || job.is_being_undone() => is_taken,
        _ => is_taken || old.is_counted(),
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Fault, FaultKind, Phase, later, minutes},
        plan::{
            fixture::{NOW, Scene, at, awaiting, labels, mixed, writes},
            state::{Job, Removal, Retry, Sent, Stage, Standby, Surge, Undo},
        },
    };

    const DRAINING: Stage = Stage::Standby(Standby::Removing(Removal::Draining));
    const ENTERING: Stage = Stage::Standby(Standby::Entering { sent: at(NOW - 15) });

    /// A job that replaces `a` by `c` in a group of two, and entered its stage this long ago.
    fn scene(stage: Stage, seconds: i64, members: &str) -> Scene {
        let (entered, new) = (at(NOW - seconds), &["c"][..usize::from(members.contains('c'))]);
        let job = Job { stage, entered, started: entered, ..awaiting("a", new, 2) };
        Scene::new(if job.is_surge() { 3 } else { 2 }, members).on_our_spot_copy().with_job(job)
    }

    fn phase(scene: &Scene) -> Option<&'static str> {
        let jobs = scene.next_state().jobs;
        jobs.iter().find(|job| job.old.as_str() == "a").map(|job| Phase::from(job.stage).into())
    }

    #[test]
    fn each_stage_moves_on_when_its_write_shows_or_its_deadline_passes() {
        let (awaiting, surging) = (Stage::Standby(Standby::AwaitingNew), Stage::Surge(Surge::AwaitingNew));
        let leaving = Stage::Surge(Surge::LeavingBalancer { sent: at(NOW - 15), lowering_from: None });
        let terminating =
            |seconds| DRAINING.removing(Removal::Terminating(Sent { first: at(NOW - seconds), last: at(NOW - 15) }));
        for (stage, seconds, members, next) in [
            (ENTERING, 15, "a b:spot", Some("starting")),
            (ENTERING, 15, "a:standby b:spot", Some("awaiting")),
            (ENTERING, 600, "a b:spot", None),
            (awaiting, 599, "a:standby b c:spot:booting", Some("awaiting")),
            (awaiting, 600, "a:standby b c:spot:booting", Some("returning")),
            (awaiting, 600, "a:standby:busy b c:spot", Some("draining")),
            (awaiting, 15, "a:standby:warned b c:spot", None),
            (surging, 15, "a b c:spot", Some("stepping-aside")),
            (surging, 600, "a b c:spot:booting", Some("withdrawing")),
            (leaving, 599, "a b c:spot", Some("stepping-aside")),
            (leaving, 600, "a b c:spot", Some("withdrawing")),
            (DRAINING, 899, "a:standby:draining:busy b c:spot", Some("draining")),
            (DRAINING, 900, "a:standby:draining:busy b c:spot", Some("parked")),
            (DRAINING, 15, "a:standby:draining b c:spot", Some("terminating")),
            (terminating(119), 200, "a:standby:draining b c:spot", Some("terminating")),
            (terminating(120), 200, "a:standby:draining b c:spot", Some("parked")),
            (terminating(15), 200, "b:spot c:spot", None),
        ] {
            let scene = scene(stage, seconds, members);
            assert_eq!(phase(&scene), next, "{stage:?} after {seconds} s with {members}");
            assert!(next.is_none() || !scene.decide().waits.is_empty(), "{stage:?} waits without a reason");
        }
    }

    #[test]
    fn a_node_whose_termination_never_shows_gives_up_its_slot() {
        let stage = DRAINING.removing(Removal::Terminating(Sent { first: at(NOW - 200), last: at(NOW - 15) }));
        let state = scene(stage, 200, "a:standby:draining b c:spot").next_state();
        let retry = Retry { at: later(at(NOW), minutes(1)), has_slot: false };
        assert_eq!(state.jobs.iter().map(|job| job.stage.retry()).collect::<Vec<_>>(), [Some(retry)]);
    }

    #[test]
    fn an_overdue_undo_warns_and_keeps_trying() {
        let undoing = Stage::Standby(Standby::Undoing(Undo::ExitingStandby { desired_before: 2, sent: at(NOW - 5) }));
        for (seconds, warns) in [(599, false), (600, true)] {
            let decision = scene(undoing, seconds, "a:standby b").decide();
            assert_eq!(labels(&decision).contains(&"undo_overdue"), warns);
            assert!(writes(&decision).contains(&"return a to service".into()));
        }
    }

    #[test]
    fn nothing_is_evicted_under_somebody_elses_cordon() {
        for (cordon, evicts) in [("draining", true), ("cordoned", false)] {
            let decision = scene(DRAINING, 5, &format!("a:standby:busy:{cordon} b c:spot")).decide();
            assert_eq!(decision.operations().any(|it| it.to_string().starts_with("evict")), evicts, "{cordon}");
        }
    }

    #[test]
    fn a_split_stays_while_its_standby_may_yet_show_and_cannot_be_sent_again() {
        for (seconds, goes_back) in [(3, false), (15, true)] {
            let job =
                Job { stage: Stage::Standby(Standby::Entering { sent: at(NOW - seconds) }), ..awaiting("a", &[], 2) };
            let scene = Scene::new(2, "a b").launching(mixed(0, 100), mixed(1, 0)).with_job(job);
            let scene = scene.with_unreadable_hooks(Fault::new(FaultKind::Transient, "throttled"));
            assert_eq!(writes(&scene.decide()).iter().any(|write| write.starts_with("set on-demand base")), goes_back);
        }
    }

    #[test]
    fn behind_a_load_balancer_desired_and_the_base_go_down_together_before_the_standby() {
        let job = Job { stage: Stage::Surge(Surge::AwaitingNew), ..awaiting("a", &["c"], 2) };
        let scene = Scene::new(3, "a b c:spot").launching(mixed(0, 100), mixed(2, 0)).with_job(job);
        let order = [
            "protect 3 of its instances from scale-in",
            "set on-demand base 1 and 0% above it, set desired to 2",
            "put a in standby",
        ];
        assert_eq!(writes(&scene.decide()), order);
    }

    #[test]
    fn a_job_that_was_stuck_must_ask_for_a_slot_again() {
        for (waited, must_ask) in [(100, false), (1300, true)] {
            let (stage, entered) = (Stage::Surge(Surge::AwaitingNew), at(NOW - waited));
            let mut scene = Scene::new(3, "a b c:spot").on_our_spot_copy();
            scene.group().traits.load_balanced = true;
            let jobs = scene.with_job(Job { stage, entered, ..awaiting("a", &["c"], 2) }).next_state().jobs;
            assert_eq!(jobs.iter().map(|job| job.slot_unasked).collect::<Vec<_>>(), [must_ask]);
        }
    }
}
