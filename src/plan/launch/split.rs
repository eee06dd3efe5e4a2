//! A mixed policy's split. AWS replaces nodes by itself, undrained, when the fleet differs from it, so the split always
//! describes the fleet as it will be after this pass, and moves towards the wanted share one node at a time.

use crate::{
    model::{Lifecycle, MixedPolicy, Purpose, Reason, Split},
    plan::{
        desired::Goal,
        effects::{Effect, Effects, Shift, Write},
        situation::Situation,
        view::Instance,
    },
};

/// The group once this pass's writes have taken effect.
struct Projection {
    desired: u32,
    on_demand: u32,
    spot: u32,
}

/// None while EC2 does not list an instance. Without a goal, the split only follows the fleet.
pub fn next(at: Situation<'_>, goal: Option<&Goal>) -> (Option<Split>, Effects) {
    let (state, group, owners_desired) = (at.state, at.view.group, at.capacity.owners_desired);
    if let Some(unlisted) = at.view.fleet.unlisted {
        return (None, Effects::of(Reason::InstanceUnknown(unlisted.clone())).and(Effect::Busy));
    }
    if control_plane_is_changing_hands(at) {
        return (group.launch.mixed().map(|policy| policy.split), Effects::of(Reason::Resizing).and(Effect::Busy));
    }
    let goal = goal.map(|goal| (goal, goal.share(state)));
    let Projection { desired, on_demand, spot } = project(at, goal.map(|(_, share)| share.on_demand(owners_desired)));
    let shortfall = at.capacity.shortfall_after(&state.jobs, at.pending, desired.saturating_sub(on_demand + spot));
    let (committed, has_spot) = (on_demand + shortfall.on_demand, spot + shortfall.spot > 0);
    let fitting = |split: Split| Split { base: split.base.min(at.pending.max.unwrap_or(group.max)), ..split };
    let exactly = |base| fitting(Split { base, percent: 0 });
    let owners = state.launches.original.mixed().map(|policy| policy.split);

    let Some((goal, share)) = goal else {
        let known = [group.launch.mixed().map(|policy| policy.split), owners].into_iter().flatten();
        let fits = |split: &Split| is_within_a_node(at, split.on_demand(desired), committed, shortfall.real);
        return (Some(known.map(fitting).find(fits).unwrap_or(exactly(committed))), Effects::none());
    };
    if goal.is_falling_back(state) {
        // Only with no spot node left can every launch be on-demand without AWS replacing one.
        let all_on_demand = fitting(Split { percent: 100, base: owners.map_or(0, |split| split.base) });
        return (
            Some(if has_spot { exactly(committed + shortfall.real) } else { all_on_demand }),
            Write::SplitOnItsWay.into(),
        );
    }
    let (wanted, staying) = (share.on_demand(owners_desired), committed.saturating_sub(surging_on_demand(at)));
    let next = committed + shortfall.real.min(wanted.saturating_sub(staying));
    // The final split waits until desired is the owner's, and the last old node is in standby.
    let is_borrowed =
        desired != owners_desired || state.jobs.iter().any(|it| it.is_being_undone() || it.is_leaving_balancer());
    let spot_must_go = share.percent == 100 && has_spot;
    let has_arrived = !is_borrowed && !spot_must_go && is_within_a_node(at, wanted, next, 0);
    let keeps_nodes = goal.policy().not_terminate;
    let remarks = Effects::of((spot_must_go && keeps_nodes).then_some(Reason::SpotNodesKept)).and(
        (!has_arrived && !keeps_nodes && goal.closed_window.is_none() && at.view.stored.is_some())
            .then_some(Write::SplitOnItsWay),
    );
    (Some(if has_arrived { fitting(share) } else { exactly(next) }), remarks)
}

/// AWS has launched a second instance, and is about to take one of the two. Another split might come just after that,
/// and draw a third. It is worth the risk only to keep quorum.
fn control_plane_is_changing_hands(at: Situation<'_>) -> bool {
    let (view, fleet) = (at.view, &at.view.fleet);
    view.purpose == Purpose::ControlPlane
        && fleet.surplus() > 0
        && at.pending.terminate_first.is_empty()
        && fleet.counted().any(|it| !it.has_lived(view.now, view.settings.join_timeout))
        && view.cluster.control_plane.is_steady_without(fleet)
}

fn project(at: Situation<'_>, wanted: Option<u32>) -> Projection {
    let (fleet, pending) = (&at.view.fleet, at.pending);
    let (returning, decremented) = match &pending.shift {
        Some(Shift::ExitStandby(id)) => (fleet.get(id), None),
        Some(Shift::StandbyWithDecrement(id)) => (None, fleet.get(id)),
        None => (None, None),
    };
    let weight = |instance: Option<Instance<'_>>| instance.map_or(0, |instance| instance.weight());
    let desired =
        (pending.desired.unwrap_or(at.view.group.desired) + weight(returning)).saturating_sub(weight(decremented));
    let lowering = at.state.jobs.iter().filter(|job| job.stage.lowering().is_some() && fleet.capacity > desired);
    let spares: Vec<_> = lowering.flat_map(|job| &job.new).collect();
    let stays = |instance: &Instance<'_>| !spares.contains(&instance.id()) && !pending.takes_out(instance.id());
    let staying: Vec<_> = fleet.counted().filter(stays).chain(returning).collect();
    let capacity: u32 = staying.iter().map(Instance::weight).sum();
    let mut on_demand: u32 = staying.iter().filter(|instance| instance.is_on_demand()).map(Instance::weight).sum();
    let spot = capacity - on_demand;

    // AWS is about to scale in. It should take on-demand instances where they are too many, or where it launched them
    // on a split that we had no time to correct and our protection shields all the others.
    let is_shielded = fleet.counted().any(|instance| at.state.protected.contains_key(instance.id()));
    let floor = if is_shielded { 0 } else { kept_by_a_scale_in(at, wanted.unwrap_or(on_demand)) };
    let mut surplus = capacity.saturating_sub(desired);
    for instance in staying.iter().filter(|instance| instance.is_on_demand() && !instance.member.protected) {
        let will_be_protected = pending.needs_protection && instance.node.is_some();
        if instance.weight() <= surplus && on_demand - instance.weight() >= floor && !will_be_protected {
            surplus -= instance.weight();
            on_demand -= instance.weight();
        }
    }
    Projection { desired, on_demand, spot }
}

/// The on-demand capacity that is left once AWS has taken a surplus, which it may do before another split reaches it.
fn kept_by_a_scale_in(at: Situation<'_>, wanted: u32) -> u32 {
    let (group, fleet) = (at.view.group, &at.view.fleet);
    let policy = group.launch.mixed().filter(|_| fleet.surplus() > 0 && !at.pending.moves_desired());
    match policy.map(|policy| policy.split.on_demand(group.desired)) {
        None => wanted,
        // In a swap it waits for its launch, so a lower base can still save the spot node. A higher one that came too
        // late would draw another launch. If it launches spot, the base stays, lest the two chase each other.
        Some(target) if fleet.iter().any(|it| it.is(Lifecycle::Pending) && it.is_on_demand()) => target.min(wanted),
        Some(target) => target,
    }
}

/// Old on-demand nodes that still count, because they serve behind a load balancer until the new ones do.
fn surging_on_demand(at: Situation<'_>) -> u32 {
    let surging =
        at.state.jobs.iter().filter(|job| job.is_surge() && !job.is_being_undone() && !at.pending.takes_out(&job.old));
    let old_nodes = surging.filter_map(|job| at.view.fleet.get(&job.old));
    old_nodes.filter(|old| old.is_counted() && old.is_on_demand()).map(|old| old.weight()).sum()
}

/// Whether AWS, wanting `target` on-demand units, is content with `on_demand` and up to `short` more. With weights it
/// overshoots, and does not remove an instance that would take it below the target.
fn is_within_a_node(at: Situation<'_>, target: u32, on_demand: u32, short: u32) -> bool {
    let lightest = at.view.fleet.counted().filter(Instance::is_on_demand).map(|instance| instance.weight()).min();
    target <= on_demand + short && on_demand < target + lightest.unwrap_or(1)
}

pub fn describes(at: Situation<'_>, split: Split) -> bool {
    is_within_a_node(at, split.on_demand(at.view.group.desired), at.view.fleet.on_demand, at.view.fleet.short())
}

/// The old nodes return to service, and the new ones stay.
pub fn describes_once_undone(at: Situation<'_>, split: Split) -> bool {
    let returns = |instance: &Instance<'_>| at.state.jobs.is_old(instance.id()) && instance.is(Lifecycle::Standby);
    let staying = || at.view.fleet.iter().filter(|instance| instance.is_counted() || returns(instance));
    let capacity: u32 = staying().map(|instance| instance.weight()).sum();
    let on_demand = staying().filter(Instance::is_on_demand).map(|instance| instance.weight()).sum();
    let growth: u32 = at.state.jobs.iter().filter(|job| job.leaves_a_spare()).map(|job| job.weight).sum();
    let desired = at.capacity.owners_desired + growth;
    is_within_a_node(at, split.on_demand(desired), on_demand, desired.saturating_sub(capacity))
}

/// Whether the group, as it was read, gives AWS no reason to replace a node.
pub fn describes_fleet(at: Situation<'_>) -> bool {
    let fleet = &at.view.fleet;
    let fits = |policy: &MixedPolicy| fleet.unlisted.is_none() && (fleet.surplus() > 0 || describes(at, policy.split));
    at.view.group.launch.mixed().is_none_or(fits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, awaiting, mixed};

    #[test]
    fn the_split_describes_the_fleet_until_the_fleet_is_as_wanted() {
        let scene = |desired, members| Scene::new(desired, members).launching(mixed(0, 100), mixed(3, 0));
        for (scene, split) in [
            (scene(3, "a b c"), Some((3, 0))),
            (scene(3, "a:standby b c").with_job(awaiting("a", &[], 3)), Some((2, 0))),
            (scene(4, "a b c:spot"), Some((2, 0))),
            (scene(2, "a:spot b:spot"), Some((0, 0))),
            (scene(3, "a b:spot").tagged("", "no-spot"), Some((2, 0))),
            (scene(2, "a b").tagged("", "no-spot"), Some((0, 100))),
            (scene(2, "a b:spot").tagged("/on-demand-percent", "50"), Some((0, 50))),
            (scene(2, "a b:unlisted"), None),
            // AWS takes the spot node for the split that it has, unless it still waits for an on-demand launch.
            (scene(2, "a b c:spot"), Some((2, 0))),
            (scene(2, "a b:pending c:spot"), Some((1, 0))),
            (scene(2, "a b:spot c:spot:pending").launching(mixed(0, 100), mixed(1, 0)), Some((1, 0))),
            (
                scene(2, "a b:pending c:spot").launching(mixed(0, 100), mixed(1, 0)).tagged("/on-demand-base", "2"),
                Some((1, 0)),
            ),
        ] {
            scene.with_goal(|at, goal| assert_eq!(next(at, Some(goal)).0.map(|it| (it.base, it.percent)), split));
        }
    }

    #[test]
    fn a_control_planes_split_stays_while_aws_is_about_to_take_one_of_two_instances() {
        for (age, base) in [(30, 0), (5000, 1)] {
            let members = format!("a:protected b:spot:age={age}");
            let mut scene = Scene::new(1, &members).launching(mixed(0, 100), mixed(0, 0));
            scene.settings.manage_control_plane = true;
            let scene = scene.remembering(|state| state.control_plane = true);
            scene.look(|at| assert_eq!(next(at, None).0.map(|it| it.on_demand(1)), Some(base)));
        }
    }
}
