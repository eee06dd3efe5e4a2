//! With weights, a new node can be heavier than the old one, and leave the group a whole node above desired. AWS would
//! scale one in undrained, so our protection stays on until we have retired one ourselves.

use std::collections::BTreeMap;

use super::{discard, growth};
use crate::{
    model::{Cause, Lifecycle, Reason},
    plan::{
        desired::{
            Goal, Mode,
            due::{self, Balance},
        },
        effects::{Effects, Write},
        safeguards::{self, Successor},
        situation::Situation,
        state::{Discard, Job, Memo, Stage},
        view::Instance,
        workloads::Moves,
    },
};

pub fn settle(at: Situation<'_>, mode: &Mode) -> Effects {
    let fleet = &at.view.fleet;
    let Some(desired) = at.state.overshoot else { return Effects::none() };
    if at.capacity.owners_desired < desired {
        // The owner wants fewer nodes, and that scale-in is not ours to hold up.
        return Memo::Overshoot(None).into();
    } else if at.state.jobs.iter().any(Job::has_slot) || at.pending.moves_desired() || at.pending.desired_unseen {
        return Effects::none();
    }
    let is_managed = mode.stop().is_none() || mode.goal().is_some();
    let sets_aside = !at.pending.standby_warned.is_empty() || !at.pending.standby_warned_again.is_empty();
    let awaits_a_launch = is_managed && (fleet.short() > 0 || sets_aside);
    let is_spare =
        |instance: &Instance<'_>| instance.weight() <= fleet.surplus() && !at.is_protected_by_owner(*instance);
    let spares: Vec<_> = fleet.counted().filter(is_spare).collect();
    let is_idle = |it: &Instance<'_>| it.node.is_none() && !it.member.protected && at.view.is_joining(*it);
    match (spares.iter().map(Instance::weight).min(), mode.active_goal()) {
        // A warned instance enters standby even if the protection that goes with that has failed.
        (None, _) if at.state.notes.uneven_zones.is_some() || awaits_a_launch => Write::NeedsProtection.into(),
        (None, _) => Memo::Overshoot(None).into(),
        // It goes by itself when AWS takes the warned instances.
        (Some(lightest), _) if mode.stop().is_some() && lightest > fleet.lasting_surplus() => Effects::none(),
        // With the nodes protected, AWS takes back an instance that runs nothing, and the group need not grow.
        (Some(_), _) if mode.stop().is_some() && spares.iter().any(is_idle) => Write::NeedsProtection.into(),
        (Some(lightest), _) if mode.stop().is_some() => growth::pad(at, fleet.capacity - fleet.warned + 1 - lightest),
        (Some(_), Some(goal)) => retire(at, goal, spares),
        (Some(_), None) => Effects::none(),
    }
}

/// One that is due if there is one, from the fullest zone, and never one that the on-demand share needs while another will do.
fn retire(at: Situation<'_>, goal: &Goal, mut spares: Vec<Instance<'_>>) -> Effects {
    let due = due::nodes(at, goal, Balance::new(at, goal));
    spares.retain(|spare| spare.is(Lifecycle::InService) && !spare.warned && !at.state.jobs.is_new(spare.id()));
    let loads: BTreeMap<_, _> = at.view.group.zone_loads(|member| member.lifecycle.is_counted()).collect();
    let is_in_fullest_zone = |spare: &Instance<'_>| loads.get(&spare.member.zone) == loads.values().max();
    // Retiring the node that AWS has just added would only make it try again.
    spares.retain(|spare| at.state.notes.uneven_zones.is_none() || is_in_fullest_zone(spare));
    spares.sort_by_key(|spare| {
        let turn = due.iter().position(|due| due.instance.id() == spare.id());
        (turn.is_none(), !is_in_fullest_zone(spare), turn, spare.is_on_demand())
    });
    let mut effects = Effects::none();
    for spare in spares {
        if (spare.is_serving() && !can_do_without(at, spare)) || discard::is_last_target(at, spare) {
            effects.add(Reason::AwaitingNewcomer(spare.name()));
            continue;
        }
        let job = at.new_job(
            spare,
            Stage::Discard(Discard::Entering { sent: at.view.now }),
            Cause::Spare,
            goal.aim,
            goal.aim,
        );
        // This only chooses. The drain asks the gate, which also knows of the other groups' drains.
        let hindrance = |_| safeguards::hindrance(at, goal, &Moves::default(), spare, Successor::Of(&job));
        match spare.node.map_or(Some(None), hindrance) {
            Some(Some(why)) => effects.add(why),
            Some(None) => return effects.and(at.adopt(job)),
            None => break,
        }
    }
    effects
}

/// Nodes that somebody has cordoned are not waited for, but a heavier new node that has yet to serve is.
fn can_do_without(at: Situation<'_>, spare: Instance<'_>) -> bool {
    let desired = at.view.group.desired;
    let others = || at.view.fleet.counted().filter(|other| other.id() != spare.id() && !other.warned);
    let capacity: u32 = others().filter(|it| it.is_serving() || it.is_cordoned()).map(|other| other.weight()).sum();
    capacity >= desired && (desired == 0 || others().any(|other| other.is_serving()))
}

#[cfg(test)]
mod tests {
    use crate::plan::fixture::{Scene, writes};

    #[test]
    fn nodes_are_protected_for_as_long_as_a_heavier_launch_may_come() {
        let scene = Scene::new(3, "a:spot b:spot").on_our_spot_copy().remembering(|state| state.overshoot = Some(3));
        assert_eq!(writes(&scene.decide()), ["protect 2 of its instances from scale-in"]);
    }

    #[test]
    fn a_stopped_group_does_not_grow_for_a_spare_that_runs_nothing() {
        for (members, grows) in [("a b c:spot", true), ("a b c:spot:nodeless:age=10", false)] {
            let scene = Scene::new(2, members).on_our_spot_copy().tagged("/not-terminate", "true");
            let writes = writes(&scene.remembering(|state| state.overshoot = Some(2)).decide());
            assert_eq!(writes.contains(&"set desired to 3".into()), grows);
        }
    }
}
