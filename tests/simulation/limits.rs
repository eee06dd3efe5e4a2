//! Limits, deadlines and reasons, one story at a time.

use itertools::iproduct;
use minion_manager::{
    model::{Amount, Lifecycle, Market, Reason, Settings, Split},
    sim::{Call, Effect, GroupSpec, Room, Shape, Workload},
};

use crate::{
    run::{SHAPES, brisk_settings},
    scene::{Scene, behind_a_load_balancer, nodes, use_spot},
    wish::Wish,
};

fn one_at_a_time() -> Settings {
    Settings { max_concurrent: Some(Amount::Count(1)), ..brisk_settings() }
}

fn every_kind(size: u32) -> impl Iterator<Item = GroupSpec> {
    SHAPES.into_iter().flat_map(move |shape| [nodes(shape, size), behind_a_load_balancer(nodes(shape, size))])
}

#[test]
fn deferred_nodes_that_become_free_together_are_drained_one_at_a_time() {
    let by_surge = (brisk_settings(), use_spot());
    let by_concurrency = (one_at_a_time(), Wish { surge: Some(3), ..use_spot() });
    for (settings, wish) in [by_surge, by_concurrency] {
        let mut scene = Scene::with(settings, nodes(Shape::Template, 3), wish);
        let old = scene.instances();
        for number in 0..3 {
            let single = Workload { name: format!("db{number}").into(), replicas: Some(1), ..Workload::default() };
            scene.change(|world| _ = world.cluster.add_workload(single));
        }
        // Each pod asks to stay as soon as its node is in standby.
        scene.until(|scene| {
            let mut world = scene.world();
            for workload in 1..=3 {
                let home = world.cluster.instances_of(workload).next().and_then(|id| world.locate(id));
                world.cluster.workloads[workload].pinned |=
                    home.is_some_and(|(_, at)| !world.groups[0].instances[at].is_counted());
            }
            world.groups[0].count(Market::Spot) == 3
        });
        scene.wait(200);
        assert!(scene.has_given(|reason| matches!(reason, Reason::ServingFromStandby(_))));
        assert_eq!((scene.fleet(), scene.churn().1), ((3, 3), 0));
        scene.change(|world| world.cluster.change_workloads(|workload| workload.pinned = false));
        scene.until(|scene| {
            assert!(scene.account(0).work.draining.len() <= 1);
            !old.iter().any(|id| scene.instances().contains(id))
        });
        scene.settles();
    }
}

#[test]
fn a_write_that_stays_denied_gives_up_its_slot_and_warns() {
    for (shape, call) in iproduct!(SHAPES, [Call::Terminate, Call::EnterStandby, Call::ExitStandby]) {
        let mut scene = Scene::with(one_at_a_time(), nodes(shape, 1), use_spot());
        scene.obstruct(0, Effect::Denied, &[call]);
        scene.set_room(if call == Call::ExitStandby { Room::Dry } else { Room::Unlimited });
        scene.until(|scene| scene.shown(0).contains(&"write_failed"));
        assert!(scene.shows_a_warning(0));
        scene.change(|world| world.groups[0].ours_launch = call != Call::ExitStandby);
        scene.set_room(Room::Unlimited);
        scene.add_serving(GroupSpec::new("others", Shape::Template, 1), use_spot());
        scene.until(|scene| scene.world().groups[1].count(Market::OnDemand) == 0);
        scene.change(|world| world.groups[0].ours_launch = true);
        scene.settles();
    }
}

#[test]
fn a_group_whose_calls_hang_does_not_stop_another() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.obstruct(0, Effect::Hangs, &[Call::AWS_WRITES, &[Call::GroupDetails]].concat());
    scene.add_serving(GroupSpec::new("others", Shape::Template, 3), use_spot());
    scene.until(|scene| scene.world().groups[1].count(Market::OnDemand) == 0);
    assert!(scene.fleet() == (0, 1) && scene.shows_a_warning(0));
    scene.settles();
}

#[test]
fn a_replacement_under_way_always_shows_a_reason() {
    for (spec, fails) in iproduct!(every_kind(2), [false, true]) {
        let mut scene = Scene::new(spec, use_spot());
        scene
            .change(|world| (world.quirks.read_lag, world.quirks.ec2_lag, world.groups[0].nodes_join) = (8, 6, !fails));
        let mut silence = 0;
        for _ in 0..500 {
            scene.wait(1);
            let world = scene.sim.world.look();
            let is_marked = |id| world.cluster.nodes.get(id).is_some_and(|node| node.marks.flags.scale_down_disabled);
            let is_under_way =
                world.instances().any(|i| i.ending.is_none() && i.market == Market::OnDemand && is_marked(i.id()));
            silence = if is_under_way && scene.shown(0).is_empty() { silence + 1 } else { 0 };
            assert!(silence <= 2, "no reason is shown at {} s", world.now);
        }
        assert!(scene.churn().0 > 0);
    }
}

#[test]
fn taking_not_terminate_off_after_a_stop_in_mid_drain_ends_at_the_owners_size() {
    for (spec, restarts) in iproduct!(every_kind(2), [false, true]) {
        let mut scene = Scene::new(GroupSpec { max: 2, ..spec }, use_spot());
        scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
        scene.until(|scene| scene.churn().1 > 0);
        scene.set_wish(0, Wish { not_terminate: true, ..use_spot() });
        scene.wait(300);
        assert_eq!(scene.fleet(), (1, 2));
        assert!(scene.account(0).work.draining.is_empty());
        if restarts {
            scene.kill_daemon(15);
        }
        scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = false));
        scene.set_wish(0, use_spot());
        scene.settles();
        assert_eq!((scene.fleet(), scene.group(|group| (group.desired, group.max))), ((2, 0), (2, 2)));
        assert!(scene.group(|group| group.instances.iter().all(|i| i.member.lifecycle == Lifecycle::InService)));
    }
}

#[test]
fn instances_that_never_joined_and_cannot_be_terminated_take_no_other_groups_slot() {
    let mut scene = Scene::with(one_at_a_time(), nodes(Shape::Template, 1), use_spot());
    scene.settles();
    scene.checker().ledger.calm = None;
    scene.change(|world| world.groups[0].ours_join = false);
    scene.autoscaler_adds(0, 5);
    scene.obstruct(0, Effect::Denied, &[Call::Terminate]);
    scene.wait(300);
    scene.add_serving(GroupSpec::new("others", Shape::Template, 3), use_spot());
    scene.until(|scene| scene.world().groups[1].count(Market::OnDemand) == 0);
}

#[test]
fn a_stopped_replacement_is_taken_up_again_only_when_a_slot_is_free() {
    let mut scene = Scene::with(one_at_a_time(), nodes(Shape::Template, 1), use_spot());
    let old = scene.instances().remove(0);
    scene.until_a_launch();
    scene.set_wish(0, Wish { not_terminate: true, ..use_spot() });
    scene.wait(100);
    scene.add_serving(GroupSpec::new("others", Shape::Template, 1), use_spot());
    scene.change(|world| world.groups[1].nodes_join = false);
    scene.until(|scene| scene.world().groups[1].count(Market::Spot) == 1);
    scene.set_wish(0, use_spot());
    scene.wait(70);
    assert!(scene.instances().contains(&old) && scene.shown(0).contains(&"concurrency_limit"));
    scene.calms_down();
}

#[test]
fn a_start_that_was_recorded_without_a_reply_takes_its_slot() {
    for seed in 0..40 {
        let mut scene = Scene::with(one_at_a_time(), nodes(Shape::Template, 2), use_spot());
        for name in ["more", "others"] {
            scene.add_serving(GroupSpec::new(name, Shape::Template, 2), use_spot());
        }
        scene.change(|world| (world.faults.rng, world.faults.lose_reply) = (fastrand::Rng::with_seed(seed), 0.3));
        scene.wait(600);
        assert_eq!(scene.violation(), None, "{seed}");
    }
}

#[test]
fn a_heavier_on_demand_successor_costs_no_spot_node_its_place() {
    let types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let spec = GroupSpec { types, ..nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 3) };
    let mut scene = Scene::new(spec, Wish { base: Some(2), types: vec!["m5.xlarge"], surge: Some(3), ..use_spot() });
    let first = scene.until_a_launch();
    scene.settles();
    assert_eq!((scene.instances().contains(&first), scene.fleet(), scene.churn().0), (true, (1, 1), 2));
}
