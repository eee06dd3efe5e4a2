//! Retiring a node that is one too many. It enters standby first, so that its termination launches nothing.

use super::next::Next;
use crate::{
    model::{Lifecycle, Reason, Timestamp},
    plan::{
        effects::{Effects, Write},
        situation::Situation,
        state::{Discard, Job, Memo, Retry, Stage},
        view::Instance,
    },
};

pub fn entering(at: Situation<'_>, job: Job, spare: Instance<'_>, sent: Timestamp) -> Next {
    let (view, fleet) = (at.view, &at.view.fleet);
    if !spare.is_counted() {
        return Next::go(view, job, Stage::Discard(Discard::Deferred(Retry { at: view.now, has_slot: true })));
    } else if spare.weight() > fleet.surplus() {
        // It is needed after all, but a standby that was sent may yet show.
        return if view.is_past_read_lag(sent) { Next::done() } else { Next::in_progress(view, job) };
    } else if is_last_target(at, spare) {
        // As an overshoot, the surplus stays protected until one of the others can go.
        let hand_over = Next::done().with(Memo::Overshoot(Some(at.capacity.owners_desired)));
        return if view.is_past_read_lag(sent) { hand_over } else { Next::in_progress(view, job) };
    } else if spare.weight() > fleet.lasting_surplus() {
        // Whether it is spare shows only once the warned instances have gone.
        return Next::wait(view, job, Reason::Resizing);
    } else if !spare.is(Lifecycle::InService) || at.pending.shift.is_some() || view.split_is_unknown() {
        return Next::in_progress(view, job);
    }
    let writes = Effects::of(Write::NeedsProtection).and(Write::Standby(job.old.clone()));
    let stage = Stage::Discard(Discard::Entering { sent: view.now });
    Next::in_progress(view, Job { stage, desired: at.capacity.owners_desired, ..job }).with(writes)
}

/// Whether the group's load balancer has no other Ready node. A node that is joining may be Ready before a write lands.
pub fn is_last_target(at: Situation<'_>, spare: Instance<'_>) -> bool {
    let view = at.view;
    let has_another = || view.fleet.iter().any(|other| other.id() != spare.id() && at.stays_a_target(other));
    let is_target = spare.is_counted() && (spare.is_ready() || view.is_joining(spare));
    view.group.traits.load_balanced && view.group.desired > 0 && is_target && !has_another()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{NOW, Scene, at, job, labels, writes};

    fn spare(stage: Discard, desired: u32, members: &str) -> Scene {
        let job = Job { desired, ..job("b", Stage::Discard(stage)) };
        Scene::new(desired, members).on_our_spot_copy().with_job(job)
    }

    #[test]
    fn a_load_balancers_last_target_is_not_the_spare() {
        for (members, set_aside) in [("a:spot b:spot", "b"), ("a:spot:nodeless:age=30 b:spot", "a")] {
            let mut scene = spare(Discard::Entering { sent: at(0) }, 1, members);
            scene.group().traits.load_balanced = true;
            assert_eq!(scene.next_state().jobs.iter().map(|job| job.old.as_str()).collect::<String>(), set_aside);
        }
    }

    #[test]
    fn two_spares_do_not_count_on_each_other_to_stay_behind_the_load_balancer() {
        let stage = Stage::Discard(Discard::Entering { sent: at(0) });
        let scene = spare(Discard::Entering { sent: at(0) }, 1, "a:spot:nodeless b:spot c:spot");
        let mut scene = scene.with_job(Job { desired: 1, ..job("c", stage) });
        scene.group().traits.load_balanced = true;
        assert_eq!(writes(&scene.decide()).iter().filter(|write| write.ends_with("in standby")).count(), 1);
    }

    #[test]
    fn a_spare_does_not_count_on_a_target_whose_standby_is_on_its_way() {
        for (is_on_its_way, goes) in [(false, true), (true, false)] {
            let mut scene = spare(Discard::Entering { sent: at(NOW) }, 1, "a:spot b:spot");
            scene.group().traits.load_balanced = true;
            let scene = if is_on_its_way { scene.with_standby_on_its_way("a", true) } else { scene };
            assert_eq!(writes(&scene.decide()).contains(&"put b in standby".into()), goes);
        }
    }

    #[test]
    fn a_joining_spare_stays_while_the_load_balancer_has_no_ready_node() {
        for (balanced, goes) in [(false, true), (true, false)] {
            let mut scene =
                spare(Discard::Entering { sent: at(0) }, 1, "a:spot:nodeless:age=30 b:spot:nodeless:age=30");
            scene.group().traits.load_balanced = balanced;
            assert_eq!(writes(&scene.decide()).iter().any(|write| write.ends_with("in standby")), goes);
        }
    }

    #[test]
    fn a_warned_nodes_successor_is_not_spare_though_it_has_yet_to_join() {
        for (old, is_spare) in [("a:spot", true), ("a:spot:warned", false)] {
            let scene = spare(Discard::Entering { sent: at(0) }, 1, &format!("{old} b:spot:nodeless:age=30"));
            assert_eq!(writes(&scene.decide()).contains(&"put b in standby".into()), is_spare);
        }
    }

    #[test]
    fn the_pass_that_finds_a_spare_gives_a_reason() {
        let scene = Scene::new(2, "a b*2:spot").on_our_spot_copy().remembering(|state| state.overshoot = Some(2));
        assert!(labels(&scene.decide()).contains(&"replacing"));
    }

    #[test]
    fn a_spare_that_is_about_to_join_is_not_terminated_while_pods_wait_for_a_node() {
        for (age, pending, goes) in [(30, 0, true), (30, 1, false), (600, 1, true)] {
            let members = format!("a:spot b:spot:standby:nodeless:age={age}");
            let scene = spare(Discard::Deferred(Retry { at: at(0), has_slot: true }), 1, &members);
            assert_eq!(writes(&scene.with_pending_pods(pending).decide()).contains(&"terminate b".into()), goes);
        }
    }
}
