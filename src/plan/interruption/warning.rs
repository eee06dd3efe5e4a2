//! Spot warnings, from their arrival until the instance has gone.

use super::{evacuation::Evacuation, hook};
use crate::{
    model::{Action, Cause, CloudWrite, Lifecycle, Market, Notice, Purpose, Reason, SignedDuration, Why, later},
    plan::{
        desired::{Mode, mode::has_our_nodes},
        drain,
        effects::{Effect, Effects, Write},
        forced::CRITICAL_PODS_WAIT,
        replacement::start,
        room,
        situation::Situation,
        state::{Memo, Stage, Standby},
        timing::{SURE_TO_LAST, WARNING_LIFETIME},
        view::{Instance, View},
    },
};

pub fn note_warnings(at: Situation<'_>, mode: &Mode) -> Effects {
    let (view, warned) = (at.view, &at.state.warned);
    let is_there = |instance: &Instance<'_>| !instance.is(Lifecycle::Leaving);
    let gone = warned.keys().filter(|id| !view.fleet.get(id).as_ref().is_some_and(is_there));
    // An undo counts on a warned instance's going, so it must not forget the warning when the tag has gone.
    let is_undoing = !at.state.jobs.is_empty() || !at.state.protected.is_empty();
    let is_ours = (!mode.is_untagged() || is_undoing) && has_our_nodes(view);
    let new = view.fleet.iter().filter(|it| it.warned && is_there(it) && !warned.contains_key(it.id()));
    let new = new.filter(|instance| is_ours || instance.is_marked_as_interrupted());
    let noted = new.map(|instance| {
        // A mark that the record does not know of may be old.
        let age = if instance.is_marked_as_interrupted() { SURE_TO_LAST } else { SignedDuration::ZERO };
        Effects::of(Memo::Warned(instance.id().clone(), later(view.now, -age)))
            .and(Notice::SpotWarning(instance.id().clone()))
    });
    gone.map(|id| Memo::NoLongerWarned(id.clone()).into()).chain(noted).collect()
}

/// Whatever is due for one instance because AWS is taking it.
pub fn serve(at: Situation<'_>, mode: &Mode, instance: Instance<'_>) -> Effects {
    let (view, id) = (at.view, instance.id());
    hook::serve(view, instance).unwrap_or_else(|| match at.state.warned.get(id) {
        Some(since) if view.has_passed(WARNING_LIFETIME, *since) && !instance.is_dead() => reprieve(at, instance),
        Some(since) => {
            let evacuation = Evacuation::of(view, instance, !view.has_passed(CRITICAL_PODS_WAIT, *since));
            let successor = (!at.state.jobs.is_old(id)).then(|| replace(at, mode, instance, evacuation.is_over()));
            evacuation.effects.and(Write::Urgent(evacuation.steps)).and(successor)
        }
        None if instance.is(Lifecycle::Standby) && !at.state.jobs.is_old(id) => {
            Why::on_node(Reason::UnexplainedStandby(id.clone()), instance.node).into()
        }
        None => Effects::none(),
    })
}

/// Draining needs no record: the mark on a warned node remembers the warning.
pub fn serve_without_record(view: &View<'_>) -> Effects {
    let serve = |instance: Instance<'_>| {
        let is_warned = (instance.warned && has_our_nodes(view)) || instance.is_marked_as_interrupted();
        hook::serve(view, instance).or_else(|| {
            let evacuation = is_warned.then(|| Evacuation::of(view, instance, false))?;
            Some(evacuation.effects.and(Write::Urgent(evacuation.steps)).and(Effect::Busy))
        })
    };
    view.fleet.iter().filter(|instance| !instance.is(Lifecycle::Leaving)).map(serve).collect()
}

fn replace(at: Situation<'_>, mode: &Mode, warned: Instance<'_>, is_empty: bool) -> Effects {
    let (view, id, traits) = (at.view, warned.id(), at.view.group.traits);
    let can_stay = !view.is_entering_standby(id);
    match (warned.member.lifecycle, mode.goal()) {
        // Standby has no health checks, so the group would list it for ever.
        (Lifecycle::Standby, _) if warned.is_dead() => Write::alone(CloudWrite::Terminate(id.clone())).into(),
        (Lifecycle::Standby, _) if is_empty && view.fleet.serving >= view.group.desired => {
            Write::Alone(drain::termination(id)).into()
        }
        // With CapacityRebalance AWS has launched already, and a control plane must never have two instances.
        _ if traits.capacity_rebalance || view.purpose == Purpose::ControlPlane => Why::Replacing(warned.name()).into(),
        (Lifecycle::InService, Some(goal)) if traits.load_balanced && can_stay && !keeps_a_target(at) => {
            start::for_last_target(at, goal, warned)
        }
        (Lifecycle::InService, Some(_)) if view.history.standby_refused.is_some() => {
            room::expect_overshoot(at).and(Write::StandbyWarnedAgain(id.clone()))
        }
        (Lifecycle::InService, Some(_)) => room::expect_overshoot(at).and(Write::StandbyWarned(id.clone())),
        _ => Effects::none(),
    }
}

/// Whether another node stays behind the load balancer: one that serves, or the old node of a surge.
fn keeps_a_target(at: Situation<'_>) -> bool {
    let (fleet, surges) = (&at.view.fleet, at.state.jobs.iter().filter(|job| job.is_surge()));
    let old_nodes = surges.filter_map(|job| fleet.get(&job.old)).filter(|old| old.is(Lifecycle::InService));
    fleet.iter().filter(Instance::is_serving).chain(old_nodes).any(|other| at.stays_a_target(other))
}

/// The reclaim has not come. The mark goes first, since it would pass for a new warning. A node that we put in standby
/// is then replaced like any other.
fn reprieve(at: Situation<'_>, instance: Instance<'_>) -> Effects {
    if instance.is_marked_as_interrupted() {
        return Write::alone(Action::Mark(instance.name(), None)).into();
    }
    let adoption = (instance.is(Lifecycle::Standby) && !at.state.jobs.is_old(instance.id())).then(|| {
        let aim = at.state.aim.or(instance.market()).unwrap_or(Market::Spot);
        at.adopt(at.new_job(instance, Stage::Standby(Standby::AwaitingNew), Cause::Interrupted, aim, aim))
    });
    Effects::of(Memo::NoLongerWarned(instance.id().clone())).and(adoption)
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Fault, FaultKind},
        plan::{
            fixture::{NOW, Scene, at, awaiting, job, labels, writes},
            state::{Stage, Surge},
        },
    };

    fn evicts(scene: &Scene) -> bool {
        scene.decide().urgent.iter().flatten().any(|operation| operation.to_string().starts_with("evict"))
    }

    #[test]
    fn a_weighted_group_is_protected_before_a_refused_standby_is_tried_again() {
        let mut scene = Scene::new(3, "a:spot:warned b*2:spot").on_our_spot_copy();
        scene.history().standby_refused = Some("a".into());
        let writes = writes(&scene.decide());
        let place = |start: &str| writes.iter().position(|write| write.starts_with(start)).unwrap();
        assert!(place("protect") < place("put a in standby"), "{writes:?}");
        assert_eq!(scene.next_state().overshoot, Some(3));
    }

    #[test]
    fn a_warning_or_its_mark_drains_a_node_whatever_else_is_wrong() {
        for members in ["a:spot:busy:warned b", "a:spot:busy:taken b"] {
            let scene = || Scene::new(2, members).on_our_spot_copy();
            let unreadable = Fault::new(FaultKind::Transient, "throttled");
            assert!(evicts(&scene()) && evicts(&scene().tagged("", "use-sopt")));
            assert!(evicts(&scene().without_record().with_unreadable_hooks(unreadable)));
        }
    }

    #[test]
    fn without_the_tag_a_warning_is_remembered_only_during_an_undo() {
        let untagged = |members| {
            let mut scene = Scene::new(2, members).on_our_spot_copy();
            scene.group().tags = Default::default();
            scene
        };
        let undoing = untagged("a:standby b c:spot:warned").with_job(awaiting("a", &["c"], 2));
        assert_eq!([undoing, untagged("b c:spot:warned")].map(|scene| scene.next_state().warned.len()), [1, 0]);
    }

    #[test]
    fn a_warned_node_leaves_its_load_balancer_only_beside_a_target_that_lasts() {
        for (ago, leaves) in [(10, true), (90, false)] {
            let scene = Scene::new(2, "a:spot:warned b:spot:warned").on_our_spot_copy();
            let scene = scene.remembering(|state| state.warned = [("a".into(), at(NOW - ago))].into());
            let mut scene = scene.with_job(job("a", Stage::Surge(Surge::AwaitingNew)));
            scene.group().traits.load_balanced = true;
            assert_eq!(writes(&scene.decide()).contains(&"put b in standby".into()), leaves, "{ago}");
        }
    }

    #[test]
    fn a_warned_nodes_heavier_successor_displaces_nobody_even_under_not_terminate() {
        let scene = Scene::new(3, "a:spot:warned b*2:spot").on_our_spot_copy().tagged("/not-terminate", "true");
        assert!(scene.next_state().protected.contains_key(&"b".into()));
        assert_eq!(scene.next_state().overshoot, Some(3));
    }

    #[test]
    fn a_node_whose_standby_is_on_its_way_is_not_the_target_that_stays() {
        let mut scene = Scene::new(2, "a:spot:warned b:spot:warned").on_our_spot_copy();
        scene.group().traits.load_balanced = true;
        assert!(!writes(&scene.with_standby_on_its_way("a", true).decide()).contains(&"put b in standby".into()));
    }

    #[test]
    fn a_warned_node_does_not_count_on_a_serving_one_that_may_have_entered_standby() {
        let scene = || {
            let mut scene = Scene::new(2, "a:spot b:spot:warned").on_our_spot_copy();
            scene.group().traits.load_balanced = true;
            scene
        };
        let leaves = |scene: Scene| writes(&scene.decide()).contains(&"put b in standby".into());
        assert!(leaves(scene()));
        for was_accepted in [true, false] {
            assert!(!leaves(scene().with_standby_on_its_way("a", was_accepted)), "{was_accepted}");
        }
    }

    #[test]
    fn a_mark_that_the_record_does_not_know_of_is_taken_to_be_old() {
        let noted = |members| Scene::new(2, members).on_our_spot_copy().next_state().warned.into_values().next();
        assert_eq!(["a:spot:warned b", "a:spot:taken b"].map(noted), [Some(at(NOW)), Some(at(NOW - 50))]);
    }

    #[test]
    fn a_drained_node_that_only_waits_for_its_reclaim_gives_a_reason() {
        let mut scene = Scene::new(1, "a:spot:taken").tagged("", "no-spot");
        scene.group().traits.capacity_rebalance = true;
        assert!(labels(&scene.decide()).contains(&"replacing"));
    }

    #[test]
    fn somebody_elses_standby_is_told_with_its_node() {
        for (members, names_it) in [("a:standby b", true), ("a:standby:nodeless b", false)] {
            let waits = Scene::new(1, members).tagged("", "no-spot").decide().waits;
            let why = &waits.iter().find(|wait| wait.why.label() == "unexplained_standby").unwrap().why;
            assert_eq!((why.to_string().ends_with("that is the node a"), why.is_warning()), (names_it, true));
        }
    }

    #[test]
    fn a_node_that_outlives_its_warning_is_unmarked_and_then_forgotten() {
        for (members, is_forgotten) in [("a:spot:busy:taken b", false), ("a:spot:busy b", true)] {
            let scene = Scene::new(2, members).remembering(|state| _ = state.warned.insert("a".into(), at(0)));
            assert_eq!((evicts(&scene), scene.next_state().warned.is_empty()), (false, is_forgotten));
        }
    }
}
