//! The stormy period: faults between the daemon and the world, and everybody else at work on the same groups.

use fastrand::Rng;
use minion_manager::{
    model::{InstanceId, Lifecycle, Market, UnreadableRecord},
    sim::{Call, Effect, Instance, Room, State, Trouble},
};

use crate::{
    commitments,
    control::the_operator_steps_in,
    fleet::{self, chance, pick},
    run::Run,
    stand_ins,
    wish::Wish,
    workloads,
};

/// What can happen to the group at an index, and how often in proportion.
type Mishap = (u32, fn(&mut Run, &mut Rng, usize));

const MISHAPS: &[Mishap] = &[
    (6, spot_comes_or_goes),
    (4, spot_is_reclaimed),
    (1, an_instance_dies),
    (2, prices_move),
    (2, stand_ins::a_pool_dries),
    (1, stand_ins::a_type_never_joins),
    (3, nodes_stop_joining),
    (3, pods_dig_in),
    (2, workloads::a_job_starts),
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
    (2, aws_is_in_trouble),
    (2, one_groups_calls_fail),
    (2, only_our_launches_go_wrong),
    (5, the_operator_steps_in),
];

pub fn blow(run: &mut Run, rng: &mut Rng) {
    // Of their own, so that a seed without commitments plays as it would if there were none.
    let mut purchasing = rng.clone().fork();
    commitments::equip(run, &mut purchasing);
    if chance(rng, 45) {
        let faults = &mut run.world().faults;
        [faults.throttle, faults.lose_reply, faults.crash, faults.hang, faults.cancel] =
            [0.1, 0.2, 0.02, 0.01, 0.01].map(|most| if rng.bool() { most } else { 0.0 });
    }
    if chance(rng, 40) {
        let slow_cluster = Trouble::new(Effect::Takes { least: 0, most: 1 }, Call::KUBERNETES).with_chance(0.3);
        let slow_cloud = Trouble::with_aws(Effect::Takes { least: 0, most: pick(rng, &[1, 2]) });
        run.world().note(|| format!("{slow_cloud:?}"));
        run.world().faults.troubles.extend([slow_cluster, slow_cloud]);
    }
    // Each storm leaves some kinds of mishap out, so that the others meet more often.
    let mut mishaps: Vec<_> =
        MISHAPS.iter().filter(|_| chance(rng, 55)).flat_map(|(often, mishap)| vec![mishap; *often as usize]).collect();
    mishaps.push(&MISHAPS[0].1);
    let groups = run.world().groups.len();
    for _ in 0..rng.u32(0..=12) {
        let (mishap, at) = (pick(rng, &mishaps), rng.usize(0..groups));
        commitments::stir(run, &mut purchasing);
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
    run.touch(at, || "prices become readable or unreadable".into());
    run.world().faults.prices_unreachable ^= true;
}

fn nodes_stop_joining(run: &mut Run, rng: &mut Rng, at: usize) {
    let join = chance(rng, 30);
    run.world().note(|| format!("group {at}: new nodes join: {join}"));
    run.world().groups[at].nodes_join = join;
}

fn pods_dig_in(run: &mut Run, rng: &mut Rng, at: usize) {
    let (now, mut world) = (run.sim.now(), run.world());
    let workload = world.cluster.workloads.iter_mut().rfind(|workload| workload.group == at).unwrap();
    match rng.u32(0..4) {
        0 => (workload.pinned, run.checker().ledger.pinned_at) = (true, now),
        1 => workload.budget = Some(0),
        _ => workload.stuck ^= true,
    }
    let workload = workload.clone();
    world.note(|| format!("{workload:?}"));
}

fn the_autoscaler_scales(run: &mut Run, rng: &mut Rng, at: usize) {
    run.autoscaler_adds(at, pick(rng, &[1, 1, 2, -1]));
}

/// It takes a node that is not hidden from it, or an instance that has not registered.
fn the_autoscaler_removes_a_node(run: &mut Run, rng: &mut Rng, at: usize) {
    let exposed = |world: &State, instance: &Instance| {
        let hidden = world.cluster.nodes.get(instance.id()).is_some_and(|node| node.marks.flags.scale_down_disabled);
        !hidden && (instance.joined.is_none() || world.groups[at].desired > instance.member.weight)
    };
    if let Some(id) = any_instance(run, rng, at, exposed) {
        run.autoscaler_removes(at, &id);
    }
}

fn the_owner_applies(run: &mut Run, rng: &mut Rng, at: usize) {
    run.owner_applies(at);
    if chance(rng, 30) {
        run.owner_resets_max(at);
    }
}

fn the_owner_publishes_an_image(run: &mut Run, _: &mut Rng, at: usize) {
    run.owner_publishes(at);
}

fn the_operator_retags(run: &mut Run, rng: &mut Rng, at: usize) {
    let (old, control_plane) = {
        let account = run.account(at);
        (account.wish().clone(), account.control_plane)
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
    any_instance(run, rng, at, open).inspect(|id| run.somebody_cordons(at, id));
}

fn somebody_protects(run: &mut Run, rng: &mut Rng, at: usize) {
    let exposed = |_: &State, i: &Instance| i.member.lifecycle == Lifecycle::InService && !i.member.protected;
    any_instance(run, rng, at, exposed).inspect(|id| run.owner_protects(at, id));
}

fn somebody_uses_standby(run: &mut Run, rng: &mut Rng, at: usize) {
    let unmarked = |world: &State, instance: &Instance| {
        world.cluster.nodes.get(instance.id()).is_some_and(|node| node.marks.claim.is_none())
    };
    any_instance(run, rng, at, unmarked).inspect(|id| run.somebody_uses_standby(at, id));
}

fn somebody_holds_the_group(run: &mut Run, rng: &mut Rng, at: usize) {
    let refresh = rng.bool();
    run.touch(at, || {
        format!("{} begins or ends", if refresh { "an instance refresh" } else { "a suspension of Launch" })
    });
    let group = &mut run.world().groups[at];
    *(if refresh { &mut group.refreshing } else { &mut group.traits.launch_suspended }) ^= true;
}

fn the_record_is_harmed(run: &mut Run, rng: &mut Rng, at: usize) {
    let harm = pick(
        rng,
        &[None, None, Some(UnreadableRecord::Newer(2)), Some(UnreadableRecord::Damaged("it is not JSON".into()))],
    );
    run.harm_record(at, harm);
}

fn the_api_server_goes_away(run: &mut Run, rng: &mut Rng, _: usize) {
    let until = run.sim.now() + pick(rng, &[20, 200]);
    run.world().faults.api_server_down_until = until;
}

fn aws_is_in_trouble(run: &mut Run, rng: &mut Rng, _: usize) {
    let effect = pick(rng, &[Effect::Throttled, Effect::Hangs, Effect::Denied]);
    let calls = pick(rng, &[Call::AWS_READS, Call::AWS_WRITES, &[Call::Groups], &[Call::Instances]]);
    let trouble = if rng.bool() { Trouble::with_aws(effect) } else { Trouble::new(effect, calls) };
    run.trouble_aws(trouble, pick(rng, &[20, 200]));
}

fn one_groups_calls_fail(run: &mut Run, rng: &mut Rng, at: usize) {
    let (effect, calls) = match rng.u32(0..4) {
        0 => (Effect::Hangs, [Call::AWS_WRITES, &[Call::GroupDetails]].concat()),
        1 => (Effect::Denied, Call::AWS_WRITES.to_vec()),
        _ => (Effect::Denied, vec![pick(rng, &[Call::Terminate, Call::EnterStandby, Call::ExitStandby, Call::Update])]),
    };
    run.obstruct(at, effect, &calls);
}

fn only_our_launches_go_wrong(run: &mut Run, rng: &mut Rng, at: usize) {
    let (launch, join) = pick(rng, &[(false, true), (true, false), (false, true), (true, false), (true, true)]);
    let mut world = run.world();
    world.note(|| format!("group {at}: instances from our settings launch: {launch}, and join: {join}"));
    (world.groups[at].ours_launch, world.groups[at].ours_join) = (launch, join);
}

fn the_daemon_is_killed(run: &mut Run, rng: &mut Rng, _: usize) {
    run.kill_daemon(pick(rng, &[1, 15, 200]));
}
