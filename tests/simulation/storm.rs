//! The stormy period: faults between the daemon and the world, and everybody else at work on the same groups.

use fastrand::Rng;
use minion_manager::{
    model::{InstanceId, Lifecycle, Market, UnreadableRecord},
    sim::{Instance, Room, State},
};

use crate::{
    fleet::{self, chance, pick},
    ledger::Wish,
    run::Run,
};

/// What can happen to the group at an index, and how often in proportion.
type Mishap = (u32, fn(&mut Run, &mut Rng, usize));

const MISHAPS: [Mishap; 19] = [
    (6, spot_comes_or_goes),
    (4, spot_is_reclaimed),
    (1, an_instance_dies),
    (2, prices_move),
    (3, nodes_stop_joining),
    (3, pods_dig_in),
    (4, the_autoscaler_scales),
    (2, the_autoscaler_removes_a_node),
    (3, the_owner_applies),
    (2, the_owner_publishes_an_image),
    (4, the_operator_retags),
    (1, somebody_cordons),
    (1, somebody_protects),
    (1, somebody_uses_standby),
    (1, somebody_holds_the_group),
    (1, the_record_is_harmed),
    (1, the_api_server_goes_away),
    (2, the_daemon_is_killed),
    (1, noise_on_prices),
];

pub fn blow(run: &mut Run, rng: &mut Rng) {
    if chance(rng, 60) {
        let faults = &mut run.world().faults;
        [faults.throttle, faults.lose_reply, faults.crash, faults.hang] =
            [0.1, 0.2, 0.02, 0.01].map(|most| if rng.bool() { most } else { 0.0 });
    }
    // Each storm leaves some kinds of mishap out, so that the others meet more often.
    let mut mishaps: Vec<_> =
        MISHAPS.iter().filter(|_| chance(rng, 55)).flat_map(|(often, mishap)| vec![mishap; *often as usize]).collect();
    mishaps.push(&MISHAPS[0].1);
    let groups = run.world().groups.len();
    for _ in 0..rng.u32(0..=12) {
        let (mishap, at) = (pick(rng, &mishaps), rng.usize(0..groups));
        mishap(run, rng, at);
        run.sim.run_for(pick(rng, &[1, 2, 5, 12, 30, 45, 60, 130]));
    }
}

fn any_instance(run: &Run, rng: &mut Rng, at: usize, suits: impl Fn(&State, &Instance) -> bool) -> Option<InstanceId> {
    let world = run.world();
    let instances =
        world.groups[at].instances.iter().filter(|i| i.is_alive() && i.ending.is_none() && suits(&world, i));
    let ids: Vec<_> = instances.map(|instance| instance.id().clone()).collect();
    (!ids.is_empty()).then(|| pick(rng, &ids))
}

fn touch(run: &Run, at: usize, what: String) {
    run.world().note(|| format!("group {at}: {what}"));
    run.account(at).touched_at = run.sim.now();
}

fn spot_comes_or_goes(run: &mut Run, rng: &mut Rng, _: usize) {
    let (room, zones) = (pick(rng, &[Room::Dry, Room::Dry, Room::Holds(1), Room::Unlimited]), pick(rng, &[1, 3, 3]));
    let mut world = run.world();
    world.note(|| format!("spot room in {zones} zones: {room:?}"));
    State::ZONES.iter().take(zones).for_each(|zone| world.set_room(&(*zone).into(), room));
}

fn spot_is_reclaimed(run: &mut Run, rng: &mut Rng, at: usize) {
    for _ in 0..rng.u32(1..=2) {
        any_instance(run, rng, at, |_, instance| instance.market == Market::Spot).inspect(|id| run.world().warn(id));
    }
}

fn an_instance_dies(run: &mut Run, rng: &mut Rng, at: usize) {
    any_instance(run, rng, at, |_, _| true).inspect(|id| run.world().kill_instance(id));
}

fn prices_move(run: &mut Run, rng: &mut Rng, _: usize) {
    let percent = pick(rng, &[35, 85, 93]);
    run.world().note(|| format!("spot costs {percent}%"));
    run.world().set_spot_percent(percent);
}

fn noise_on_prices(run: &mut Run, _: &mut Rng, at: usize) {
    touch(run, at, "prices become readable or unreadable".into());
    run.world().faults.prices_unreachable ^= true;
    run.checker().hinder_until(run.sim.now());
}

fn nodes_stop_joining(run: &mut Run, rng: &mut Rng, at: usize) {
    let join = chance(rng, 30);
    run.world().note(|| format!("group {at}: new nodes join: {join}"));
    run.world().groups[at].nodes_join = join;
}

fn pods_dig_in(run: &mut Run, rng: &mut Rng, at: usize) {
    let mut world = run.world();
    let workload = world.cluster.workloads.iter_mut().rfind(|workload| workload.group == at).unwrap();
    match rng.u32(0..4) {
        0 => workload.pinned = true,
        1 => workload.budget = Some(0),
        _ => workload.stuck ^= true,
    }
    let workload = workload.clone();
    world.note(|| format!("{workload:?}"));
}

fn the_autoscaler_scales(run: &mut Run, rng: &mut Rng, at: usize) {
    let desired = run.world().groups[at].desired.saturating_add_signed(pick(rng, &[1, 1, 2, -1])).max(1);
    touch(run, at, format!("the autoscaler asks for {desired}"));
    run.resize(at, |world| world.set_desired(at, desired));
}

/// It takes a node that is not hidden from it, or an instance that has not registered.
fn the_autoscaler_removes_a_node(run: &mut Run, rng: &mut Rng, at: usize) {
    let exposed = |world: &State, instance: &Instance| {
        let hidden = world.cluster.nodes.get(instance.id()).is_some_and(|node| node.marks.flags.scale_down_disabled);
        !hidden && (instance.joined.is_none() || world.groups[at].desired > instance.member.weight)
    };
    if let Some(id) = any_instance(run, rng, at, exposed) {
        touch(run, at, format!("the autoscaler removes {id}"));
        run.resize(at, |world| _ = world.remove_with_decrement(&id));
    }
}

fn the_owner_applies(run: &mut Run, rng: &mut Rng, at: usize) {
    touch(run, at, "the owner's tool puts its settings back".into());
    let max = run.account(at).max;
    run.resize(at, |world| {
        world.apply_declared(at);
        if chance(rng, 30) {
            world.groups[at].max = max;
            world.set_desired(at, world.groups[at].desired);
        }
    });
}

fn the_owner_publishes_an_image(run: &mut Run, _: &mut Rng, at: usize) {
    touch(run, at, "the owner publishes a new image".into());
    run.account(at).published_at = run.sim.now();
    run.world().publish_image(at);
}

fn the_operator_retags(run: &mut Run, rng: &mut Rng, at: usize) {
    let (old, control_plane) = {
        let account = run.account(at);
        (account.wish.clone(), account.control_plane)
    };
    let flipped = if old.market == Some(Market::Spot) { Market::OnDemand } else { Market::Spot };
    let wish = match rng.u32(0..7) {
        0 => Wish { market: None, ..old },
        1 => Wish { misspelt: !old.misspelt, ..old },
        2 => Wish { not_terminate: !old.not_terminate, ..old },
        3 | 4 if !control_plane => fleet::wish(rng),
        _ => Wish { market: Some(flipped), ..old },
    };
    run.set_wish(at, wish);
}

fn somebody_cordons(run: &mut Run, rng: &mut Rng, at: usize) {
    let open = |world: &State, instance: &Instance| {
        world.cluster.nodes.get(instance.id()).is_some_and(|node| !node.marks.flags.cordoned)
    };
    let Some(id) = any_instance(run, rng, at, open) else { return };
    touch(run, at, format!("somebody cordons {id}"));
    run.world().cluster.change_node(&id, |node| node.marks.flags.cordoned = true);
    run.account(at).losses.push((run.sim.now(), 2));
    run.account(at).cordoned.insert(id);
}

fn somebody_protects(run: &mut Run, rng: &mut Rng, at: usize) {
    // AWS keeps one bit an instance, so protection that two set at the same moment is nobody's in particular.
    let at_rest = |world: &State, instance: &Instance| {
        let record = world.records.get(&world.groups[at].name).and_then(|stored| stored.record.as_ref().ok());
        world.quirks.read_lag == 0
            && !instance.member.protected
            && record.is_none_or(|record| !record.protected.contains_key(instance.id()))
    };
    let Some(id) = any_instance(run, rng, at, |world, instance| {
        instance.member.lifecycle == Lifecycle::InService && at_rest(world, instance)
    }) else {
        return;
    };
    touch(run, at, format!("the owner protects {id}"));
    let (_, index) = run.world().locate(&id).unwrap();
    run.world().groups[at].instances[index].member.protected = true;
    run.account(at).protected.insert(id);
}

fn somebody_uses_standby(run: &mut Run, rng: &mut Rng, at: usize) {
    let unmarked = |world: &State, instance: &Instance| {
        world.quirks.read_lag == 0
            && world.cluster.nodes.get(instance.id()).is_some_and(|node| node.marks.claim.is_none())
            && world.records.get(&world.groups[at].name).is_none_or(|stored| {
                stored.record.as_ref().is_ok_and(|r| r.replacements.iter().all(|r| r.victim != *instance.id()))
            })
    };
    let Some(id) = any_instance(run, rng, at, unmarked) else { return };
    touch(run, at, format!("somebody puts {id} in standby"));
    let mut accepted = false;
    run.resize(at, |world| accepted = world.set_standby(&id, true));
    run.account(at).in_standby.extend(accepted.then_some(id));
}

fn somebody_holds_the_group(run: &mut Run, rng: &mut Rng, at: usize) {
    let refresh = rng.bool();
    touch(
        run,
        at,
        format!("{} begins or ends", if refresh { "an instance refresh" } else { "a suspension of Launch" }),
    );
    let group = &mut run.world().groups[at];
    *(if refresh { &mut group.refreshing } else { &mut group.traits.launch_suspended }) ^= true;
}

fn the_record_is_harmed(run: &mut Run, rng: &mut Rng, at: usize) {
    let harm = pick(
        rng,
        &[None, None, Some(UnreadableRecord::Newer(2)), Some(UnreadableRecord::Damaged("it is not JSON".into()))],
    );
    touch(run, at, format!("its record is lost or harmed: {harm:?}"));
    let mut world = run.world();
    let name = world.groups[at].name.clone();
    let Some(mut stored) = world.records.remove(&name) else { return };
    if let Some(harm) = harm {
        (stored.record, stored.revision) = (Err(harm), "harmed".into());
        world.records.insert(name, stored);
    }
    let mut account = run.account(at);
    (account.record_lost, account.sizes_excused) = (true, true);
}

fn the_api_server_goes_away(run: &mut Run, rng: &mut Rng, _: usize) {
    let until = run.sim.now() + pick(rng, &[20, 200]);
    run.world().faults.api_server_down_until = until;
}

fn the_daemon_is_killed(run: &mut Run, rng: &mut Rng, _: usize) {
    let downtime = pick(rng, &[1, 15, 200]);
    run.sim.kill(downtime);
    run.checker().hinder_until(run.sim.now() + downtime);
}
