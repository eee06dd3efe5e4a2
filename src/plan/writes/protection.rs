//! Our scale-in protection: set while a write may give AWS a reason to pick a node, and lifted once it has none.

use std::collections::BTreeMap;

use crate::{
    model::{CloudWrite, InstanceId, Lifecycle, Timestamp},
    plan::{
        effects::{Effects, Write},
        launch,
        situation::Situation,
        state::Memo,
        view::Instance,
    },
};

type Ours = BTreeMap<InstanceId, Timestamp>;

pub fn update(at: Situation<'_>) -> Effects {
    let (view, mut ours) = (at.view, at.state.protected.clone());
    if ours.is_empty() && !at.pending.needs_protection {
        return Effects::none();
    }
    ours.retain(|id, set| view.fleet.staying(id).is_some_and(|it| it.member.protected || !view.is_past_read_lag(*set)));
    if at.pending.needs_protection {
        protect(at, ours)
    } else {
        Effects::of(may_lift(at, &ours).then(|| lift(at, &ours))).and(Memo::Protected(ours))
    }
}

/// An unassigned instance that is not a node yet has no pods, and stays unprotected: if a launch slips in, AWS takes
/// that one back.
fn protect<'a>(at: Situation<'a>, mut ours: Ours) -> Effects {
    let (now, pending) = (at.view.now, at.pending);
    // An undo's split counts on its own spare going, and not on AWS taking an older instance that never joined.
    let is_undoing = at.state.jobs.any_is_being_undone();
    // The launch that a short group awaits may be too heavy, and a lighter instance have pods by the time AWS takes it.
    let all_are_needed = at.state.overshoot.is_some() && at.view.fleet.short() > 0 && !pending.moves_desired();
    let must_stay =
        |id| all_are_needed || at.state.jobs.names(id) || (is_undoing && at.state.earlier_members.contains(id));
    let is_exposed = |it: &Instance<'a>| {
        it.is(Lifecycle::InService) && !at.is_protected(*it) && (it.node.is_some() || must_stay(it.id()))
    };
    let exposed: Vec<_> = at.view.fleet.iter().filter(is_exposed).map(|instance| instance.id().clone()).collect();
    ours.extend(exposed.iter().map(|id| (id.clone(), now)));
    if pending.moves_desired() || pending.max.is_some() || pending.launch.is_some() || !pending.standby.is_empty() {
        ours.values_mut().for_each(|set| *set = now);
    }
    Effects::of(Write::Protect(exposed)).and(Memo::Protected(ours))
}

fn may_lift(at: Situation<'_>, ours: &Ours) -> bool {
    let (view, fleet) = (at.view, &at.view.fleet);
    let Some(last_set) = ours.values().copied().max() else { return false };
    let is_in_motion = at.state.jobs.iter().any(|job| job.is_surge() || job.is_being_undone() || job.is_starting());
    if is_in_motion || at.state.overshoot.is_some() || !view.is_past_read_lag(last_set) {
        return false;
    }
    // A surplus of protected instances alone is the owner's scale-in, which we must not hold up.
    let has_slipped_in =
        fleet.counted().any(|it| (!it.member.protected || it.warned) && it.weight() <= fleet.surplus());
    let is_at_rest = !has_slipped_in && at.pending.launch.is_none() && launch::describes_fleet(at);
    is_at_rest || view.has_passed(view.settings.join_timeout, last_set)
}

fn lift(at: Situation<'_>, ours: &Ours) -> Effects {
    let fleet = &at.view.fleet;
    let shown = ours.keys().filter_map(|id| fleet.get(id)).filter(|instance| instance.member.protected);
    let mut shown: Vec<_> = shown.filter(|it| it.is(Lifecycle::InService) || it.is(Lifecycle::Standby)).collect();
    // If AWS is going to take one, it is offered those without pods first.
    let is_idle = |it: &Instance<'_>| {
        it.node.is_none() && it.is_counted() && it.weight() <= fleet.surplus() && !at.state.jobs.is_new(it.id())
    };
    if shown.iter().any(is_idle) {
        shown.retain(is_idle);
    }
    // Apart, since AWS may refuse a whole call that names an instance in standby.
    let lift_from = |lifecycle| {
        let ids: Vec<_> = shown.iter().filter(|it| it.is(lifecycle)).map(|instance| instance.id().clone()).collect();
        (!ids.is_empty()).then(|| Write::alone(CloudWrite::Unprotect(ids)))
    };
    Effects::of(lift_from(Lifecycle::InService))
        .and(lift_from(Lifecycle::Standby))
        .and((!shown.is_empty()).then_some(Memo::ProtectionLifted(at.view.now)))
}

#[cfg(test)]
mod tests {
    use crate::plan::{
        fixture::{NOW, Scene, at, job, mixed, writes},
        state::{Stage, Standby},
    };

    fn protected(set: i64) -> Scene {
        let scene = Scene::new(2, "a:protected b:protected").launching(mixed(0, 100), mixed(2, 0));
        scene.remembering(|state| state.protected = [("a".into(), at(set)), ("b".into(), at(set))].into())
    }

    #[test]
    fn protection_is_lifted_once_its_own_write_is_past_the_read_lag_however_late_others_are() {
        for (planned, sent, is_lifted) in [(NOW - 30, NOW - 9, false), (NOW - 30, NOW - 10, true)] {
            let mut scene = protected(planned).tagged("/not-terminate", "true");
            scene.survey.sent.insert("nodes".into(), [(at(planned), at(sent)), (at(NOW - 3), at(NOW - 1))].into());
            assert_eq!(
                writes(&scene.decide()).iter().any(|write| write.starts_with("remove the temporary")),
                is_lifted
            );
        }
    }

    #[test]
    fn a_joining_instance_is_protected_while_a_heavier_one_may_come() {
        let scene = Scene::new(2, "a:spot:nodeless:age=20").on_our_spot_copy();
        let scene = scene.remembering(|state| state.overshoot = Some(2));
        assert!(scene.next_state().protected.contains_key(&"a".into()));
    }

    #[test]
    fn protection_that_may_just_have_been_lifted_is_set_again() {
        for (lifted, is_set_again) in [(Some(NOW - 5), true), (Some(NOW - 500), false), (None, false)] {
            let mut scene = protected(0).with_job(job("a", Stage::Standby(Standby::Entering { sent: at(NOW - 1) })));
            scene = scene.remembering(|state| state.notes.protection_lifted = lifted.map(at));
            scene.history().unprotected = Some(at(NOW));
            assert_eq!(writes(&scene.decide()).iter().any(|write| write.starts_with("protect")), is_set_again);
        }
    }
}
