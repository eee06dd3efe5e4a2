//! The calm after the storm: the wish is reached, it stays reached, and nothing of ours is left.

use fastrand::Rng;
use minion_manager::{
    model::{Launch, Lifecycle, Market, NodeMarks, Purchase},
    sim::{Instance, Room, Seconds, Shape, State},
};

use crate::{
    checker::is_as_wished,
    fleet::chance,
    ledger::{Account, Wish},
    run::Run,
};

/// Several times the longest hold and back-off together.
const PATIENCE: Seconds = 4 * 3600;

/// Long enough for every reaction of AWS's and for two passes of the daemon's.
const QUIET: Seconds = 100;

/// How long the daemon may leave a price that it could not read.
const PRICE_RETRY: Seconds = 60;

pub fn settle(run: &mut Run, rng: &mut Rng) {
    let cheap = chance(rng, 88);
    check_others_marks(run);
    if run.world().quirks.standby_fills_split {
        run.checker().hinder_until(run.sim.now());
    }
    if run.world().faults.prices_unreachable {
        run.checker().hinder_until(run.sim.now() + PRICE_RETRY);
    }
    clear_the_sky(run, cheap);
    let groups = run.checker().accounts.len();
    for at in 0..groups {
        let wish = run.account(at).wish.clone();
        let retagged = wish.market.is_none() && (rng.bool() || run.account(at).control_plane);
        let calm =
            Wish { misspelt: false, market: if retagged { Some(Market::Spot) } else { wish.market }, ..wish.clone() };
        if calm != wish {
            run.set_wish(at, calm);
        }
        clear_the_group(run, at);
    }
    reach_and_stay(run, cheap);
}

/// Runs until every group is as wished, and objects if that never comes or does not last.
pub fn reach_and_stay(run: &mut Run, cheap: bool) {
    let (since, groups) = (run.sim.now(), run.checker().accounts.len());
    run.checker().calm = Some((since, cheap));
    // The daemon must first have seen the last of the storm: it may be down, and reads prices once a minute.
    let hindered_at = run.checker().hindered_at;
    run.sim.run_until(hindered_at.max(since) + 95);
    for at in (0..groups).filter(|at| run.account(*at).new_source_overwritten).collect::<Vec<_>>() {
        // The owner's tool runs again, and the daemon needs a pass to see that.
        run.resize(at, |world| world.apply_declared(at));
        run.sim.run_for(QUIET);
    }
    while let Some(flaw) = flaw(run, cheap) {
        if run.violation().is_some() || run.sim.now() - since > PATIENCE {
            return run.checker().object(run.sim.now(), format!("the wish is never reached: {flaw}"));
        }
        run.sim.run_for(if run.sim.now() - since < 1800 { 20 } else { 300 });
        (0..groups).for_each(|at| clear_what_a_lost_record_left(run, at));
    }
    // A last write may be repeated while reads lag behind it.
    run.sim.run_for(12);
    run.checker().settled = true;
    run.sim.run_for(QUIET);
    if let Some(flaw) = flaw(run, cheap).filter(|_| !run.checker().accounts.iter().any(|account| account.record_lost)) {
        run.checker().object(run.sim.now(), format!("the wish does not stay reached: {flaw}"));
    }
    run.checker().settled = false;
}

fn check_others_marks(run: &Run) {
    let (world, mut checker) = (run.sim.world.look(), run.checker());
    let mut uncordoned = checker.accounts.iter().flat_map(|account| &account.cordoned);
    if let Some(id) =
        uncordoned.find(|id| world.cluster.nodes.get(id).is_some_and(|node| !node.marks.flags.cordoned)).cloned()
    {
        checker.object(world.now, format!("promise 3: somebody else's cordon of {id} is gone"));
    }
}

fn clear_the_sky(run: &Run, cheap: bool) {
    let mut world = run.world();
    world.note(|| format!("the calm begins; spot is cheap: {cheap}"));
    let faults = &mut world.faults;
    (faults.throttle, faults.lose_reply, faults.crash, faults.hang) = (0.0, 0.0, 0.0, 0.0);
    (faults.api_server_down_until, faults.prices_unreachable) = (0, false);
    State::ZONES.iter().for_each(|zone| world.set_room(&(*zone).into(), Room::Unlimited));
    // Under these two readings only safety is claimed, and not that the wish is reached.
    (world.quirks.standby_fills_split, world.quirks.standby_needs_room) = (false, false);
    world.set_spot_percent(if cheap { 35 } else { 93 });
    world.records.retain(|_, stored| stored.record.is_ok());
    world.cluster.change_workloads(|workload| {
        (workload.pinned, workload.stuck, workload.zone) = (false, false, None);
        workload.budget = workload.budget.map(|budget| budget.max(1));
    });
}

/// The others take their own marks off, and replace the instances that never joined.
fn clear_the_group(run: &Run, at: usize) {
    let (cordoned, protected, in_standby) = {
        let account = &mut *run.account(at);
        (account.cordoned.clone(), std::mem::take(&mut account.protected), std::mem::take(&mut account.in_standby))
    };
    let owner_wants_none = {
        let account = run.account(at);
        account.owners_desired() == 0 || account.sizes_excused
    };
    run.resize(at, |world| {
        let group = &mut world.groups[at];
        (group.nodes_join, group.refreshing, group.traits.launch_suspended, group.rebalances_zones) =
            (true, false, false, false);
        group
            .instances
            .iter_mut()
            .filter(|i| protected.contains(i.id()))
            .for_each(|instance| instance.member.protected = false);
        let strays: Vec<_> =
            group.instances.iter().filter(|instance| !instance.joins).map(|instance| instance.id().clone()).collect();
        strays.iter().for_each(|id| world.kill_instance(id));
        in_standby.iter().for_each(|id| world.remove(id));
        if world.groups[at].desired == 0 && owner_wants_none {
            world.set_desired(at, 1);
        }
        let staying = |id: &&_| world.instances().any(|instance| instance.id() == *id && instance.ending.is_none());
        let cordoned: Vec<_> = cordoned.iter().filter(staying).collect();
        cordoned.into_iter().for_each(|id| world.cluster.change_node(id, |node| node.marks.flags.cordoned = false));
    });
}

/// Protection and standby that nothing explains are reported and left, for an operator to clear.
fn clear_what_a_lost_record_left(run: &Run, at: usize) {
    if !run.account(at).record_lost {
        return;
    }
    let mut world = run.world();
    let record = world.records.get(&world.groups[at].name).and_then(|stored| stored.record.clone().ok());
    let instances = &mut world.groups[at].instances;
    for instance in instances.iter_mut() {
        instance.member.protected &= record.as_ref().is_some_and(|record| record.protected.contains_key(instance.id()));
    }
    if record.is_some_and(|record| !record.replacements.is_empty() || !record.warned.is_empty()) {
        return;
    }
    let set_aside: Vec<_> =
        instances.iter().filter(|i| i.member.lifecycle == Lifecycle::Standby).map(|i| i.id().clone()).collect();
    set_aside.iter().for_each(|id| world.remove(id));
}

fn flaw(run: &Run, cheap: bool) -> Option<String> {
    let (world, checker) = (run.sim.world.look(), run.checker());
    let of_group = |(at, account)| {
        let flaw = leftover(&world, at, account, cheap).or_else(|| unfulfilled(&world, at, account, cheap))?;
        Some(format!("group {at} {flaw}"))
    };
    checker.accounts.iter().enumerate().find_map(of_group).or_else(|| unused_copy(&world, &checker.accounts))
}

fn first<'a>(flaws: impl IntoIterator<Item = (bool, &'a str)>) -> Option<&'a str> {
    flaws.into_iter().find_map(|(present, flaw)| present.then_some(flaw))
}

fn leftover(world: &State, at: usize, account: &Account, cheap: bool) -> Option<&'static str> {
    let group = &world.groups[at];
    let any = |holds: &dyn Fn(&Instance) -> bool| group.instances.iter().any(holds);
    let surplus = group.capacity(None).saturating_sub(group.desired);
    // Nobody falls back for a group that has lost its tag, and dear spot can pass its owner's cap.
    let purchase = world.catalog.resolve(&group.launch.source()).map(|blueprint| blueprint.purchase);
    let capped = group
        .launch
        .mixed()
        .map_or(matches!(purchase, Some(Purchase::Spot { max_price: Some(_) })), |policy| policy.max_price.is_some());
    let priced_out = account.wish.market.is_none() && !cheap && capped;
    let max_excused = account.record_lost || account.sizes_excused || group.max == group.desired.max(account.max);
    let record = world.records.get(&group.name).and_then(|stored| stored.record.as_ref().ok());
    first([
        (
            any(&|i| i.member.lifecycle != Lifecycle::InService || i.warned.is_some()),
            "has an instance that is not in service",
        ),
        (any(&|i| i.member.protected), "has a protected instance"),
        (
            any(&|i| world.cluster.nodes.get(i.id()).is_none_or(|node| node.marks != NodeMarks::default())),
            "has a marked node",
        ),
        (
            (group.capacity(None) < group.desired && !priced_out) || any(&|i| i.member.weight <= surplus),
            "is not at its desired capacity",
        ),
        (group.desired != account.owners_desired() && !account.sizes_excused, "has another desired than the owner's"),
        (group.max != account.max && !max_excused, "has another max than the owner's"),
        (group.hooks.ours && account.wish.market.is_none() && !account.record_lost, "has our hook and no tag"),
        (
            record.is_some_and(|record| {
                !record.replacements.is_empty() || record.spot.hold.is_some() && account.wish.market.is_some()
            }),
            "has work in its record",
        ),
        (
            record.is_some_and(|record| record.raised_max.is_some()) && group.desired <= account.max,
            "has a raised max in its record",
        ),
        (
            group.on_demand_target().is_some_and(|target| !is_near(world, at, target)),
            "has a split that is not its fleet's",
        ),
    ])
}

fn is_near(world: &State, at: usize, on_demand: u32) -> bool {
    let group = &world.groups[at];
    let heaviest = group.instances.iter().map(|instance| instance.member.weight).max().unwrap_or(1);
    group.capacity(Some(Market::OnDemand)).abs_diff(on_demand) < heaviest
}

fn unfulfilled(world: &State, at: usize, account: &Account, cheap: bool) -> Option<&'static str> {
    let (group, wish) = (&world.groups[at], &account.wish);

    // With the record went the owner's split.
    let forgotten = account.record_lost && group.launch.mixed().is_some();
    if wish.market.is_none() || forgotten {
        return None;
    }
    let (base, percent) = account.share(cheap);
    let launched = world.catalog.resolve(&group.launch.source())?;
    let declared = world.catalog.resolve(&group.declared.source())?;
    let launches_wish = match &group.launch {
        Launch::Mixed(policy) => {
            wish.not_terminate || (policy.split.base, policy.split.percent) == (base.min(group.max), percent)
        }
        Launch::Plain(_) => {
            (percent == 100) == (launched.purchase.market() == Market::OnDemand)
                && (percent == 100 || base + percent == 0)
        }
    };
    let launches_types = group.launch.mixed().map_or(wish.types.is_empty(), |policy| {
        let types = policy.overrides.iter().filter_map(|entry| entry.instance_type.as_ref()).map(|name| name.as_str());
        let owners = group.declared.mixed().is_none_or(|declared| declared.overrides == policy.overrides);
        if wish.types.is_empty() { owners } else { types.eq(wish.types.iter().copied()) }
    });
    let owners_will_do = !matches!(account.shape, Shape::Mixed(_))
        && group.launch.mixed().is_none()
        && launched.purchase == declared.purchase;
    let all_on_demand = percent < 100 || group.count(Market::Spot) == 0;
    let matches = is_near(world, at, account.on_demand_wanted(cheap, group.desired)) && all_on_demand;
    first([
        (!launches_wish, "launches the wrong market"),
        (!launches_types, "launches the wrong types"),
        (launched.content != declared.content, "launches an old image"),
        (owners_will_do && group.launch != group.declared, "is on a copy where the owner's own would do"),
        (!wish.not_terminate && !matches, "runs the wrong market"),
        (
            !wish.not_terminate && !group.instances.iter().all(|i| is_as_wished(world, at, account, i)),
            "runs a wrong type or an old image",
        ),
    ])
}

fn unused_copy(world: &State, accounts: &[Account]) -> Option<String> {
    let is_used = |name: &str| {
        world.groups.iter().any(|group| group.launch.source().name() == name)
            || world
                .instances()
                .any(|instance| instance.member.source.as_ref().is_some_and(|source| source.name() == name))
    };
    let unused = world.catalog.sources.keys().find(|name| name.starts_with("minion-manager-") && !is_used(name));
    unused
        .filter(|_| !accounts.iter().any(|account| account.record_lost))
        .map(|name| format!("the unused copy {name} is left"))
}
