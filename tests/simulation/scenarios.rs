//! What the daemon does, one story at a time. The checker watches each of them too.

use minion_manager::{
    model::{Lifecycle, Market, Notice, Reason, Settings, ShortageCause, Split, UnreadableRecord, seconds},
    sim::{GroupSpec, Room, Shape, Workload},
};

use crate::{
    run::{SHAPES, brisk_settings, on_spot},
    scene::{Scene, behind_a_load_balancer, has, nodes, use_spot},
    wish::Wish,
};

const MIXED: Shape = Shape::Mixed(Split::ALL_ON_DEMAND);

#[test]
fn every_kind_of_group_goes_to_spot_and_back_to_its_owners_settings() {
    for shape in SHAPES {
        let mut scene = Scene::new(nodes(shape, 3), use_spot());
        scene.settles();
        assert_eq!(scene.fleet(), (3, 0));
        scene.set_wish(0, Wish::of(Market::OnDemand));
        scene.settles();
        assert_eq!((scene.fleet(), scene.churn().0), ((0, 3), 6));
        assert!(scene.group(|group| group.launch == group.declared));
    }
}

#[test]
fn the_first_spot_node_soaks_alone_and_then_max_surge_applies() {
    let mut scene = Scene::new(nodes(Shape::Template, 7), Wish { surge: Some(3), ..use_spot() });
    scene.settles();
    let starts = scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. }));
    assert!(starts[1] - starts[0] >= brisk_settings().spot_soak_time.as_secs());
    assert_eq!(starts[1..4], [starts[1]; 3]);
    assert!(starts[4] > starts[3]);
}

#[test]
fn trials_that_find_no_spot_disturb_nothing_and_their_hold_doubles_across_restarts() {
    for shape in SHAPES {
        let mut scene = Scene::new(GroupSpec { min: 2, max: 2, ..nodes(shape, 2) }, use_spot());
        scene.set_room(Room::Dry);
        let trials =
            |scene: &Scene| scene.times_of(|notice| matches!(notice, Notice::TrialFailed(ShortageCause::Capacity)));
        for failed in 1..=4 {
            scene.until(|scene| trials(scene).len() == failed);
            scene.wait(35);
            assert_eq!(scene.group(|group| (group.desired, group.max, has(group, Lifecycle::Standby))), (2, 2, false));
            scene.kill_daemon(1);
        }
        let holds: Vec<_> = trials(&scene).windows(2).map(|pair| (pair[1] - pair[0]) / 40).collect();
        assert_eq!((holds, scene.churn()), (vec![1, 2, 4], (0, 0)));
    }
}

#[test]
fn a_shortage_is_filled_with_on_demand_and_the_surviving_spot_nodes_stay() {
    for (shape, silently) in SHAPES.into_iter().flat_map(|shape| [(shape, false), (shape, true)]) {
        let mut scene = Scene::new(on_spot(shape, 3), use_spot());
        let first = scene.instances();
        scene.wait(5);
        scene.set_room(Room::Dry);
        scene.change(|world| world.quirks.fails_silently = silently);
        scene.change(|world| world.kill_instance(&first[0]));
        scene.until(|scene| scene.fleet() == (2, 1));
        scene.wait(600);
        assert_eq!((&scene.instances()[..2], scene.churn()), (&first[1..], (1, 0)));
        scene.set_room(Room::Unlimited);
        scene.settles();
    }
}

#[test]
fn a_scale_up_that_the_autoscaler_withdraws_is_still_a_shortage() {
    let mut scene = Scene::new(on_spot(Shape::Template, 1), Wish { fallback_after: Some("60s"), ..use_spot() });
    scene.set_room(Room::Dry);
    scene.resize(0, |world| world.set_desired(0, 2));
    scene.wait(20);
    scene.resize(0, |world| world.set_desired(0, 1));
    scene.wait(50);
    scene.resize(0, |world| world.set_desired(0, 2));
    scene.wait(1);
    assert_eq!(scene.fleet(), (1, 1));
}

#[test]
fn fallback_after_never_stays_on_spot_and_says_why() {
    let mut scene = Scene::new(on_spot(Shape::Template, 1), Wish { fallback_after: Some("never"), ..use_spot() });
    scene.set_room(Room::Dry);
    scene.resize(0, |world| world.set_desired(0, 2));
    scene.wait(900);
    assert_eq!(scene.fleet(), (1, 0));
    assert!(scene.has_given(|reason| *reason == Reason::Shortage(ShortageCause::Capacity)));
}

#[test]
fn a_group_falls_back_without_prices() {
    for shape in SHAPES {
        let mut scene = Scene::new(on_spot(shape, 1), use_spot());
        scene.change(|world| world.faults.prices_unreachable = true);
        scene.set_room(Room::Dry);
        scene.resize(0, |world| world.set_desired(0, 2));
        scene.wait(60);
        assert_eq!(scene.fleet(), (1, 1));
    }
}

#[test]
fn warned_nodes_all_drain_at_once_and_each_gets_one_replacement() {
    let mut scene = Scene::new(on_spot(Shape::Template, 5), Wish { not_terminate: true, ..use_spot() });
    scene.wait(10);
    let doomed = scene.instances()[..4].to_vec();
    doomed.iter().for_each(|id| scene.change(|world| world.warn(id)));
    scene.wait(1);
    assert_eq!(scene.churn().0, 4);
    scene.wait(20);
    assert!(doomed.iter().all(|id| scene.world().cluster.pods_on(id) == 0));
    scene.settles();
    assert_eq!((scene.churn().0, scene.world().queue.as_ref().unwrap().len()), (4, 0));
}

#[test]
fn a_trial_node_that_is_reclaimed_during_its_soak_starts_a_hold() {
    let mut scene = Scene::new(nodes(Shape::Template, 3), use_spot());
    let trial = scene.until_a_launch();
    scene.wait(50);
    scene.change(|world| world.warn(&trial));
    scene.wait(5);
    assert_eq!(scene.times_of(|notice| *notice == Notice::TrialFailed(ShortageCause::Reclaimed)).len(), 1);
    assert_eq!(scene.fleet(), (1, 3));
    scene.settles();
}

#[test]
fn a_scale_in_is_drained_while_the_hook_holds_it() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.settles();
    let (_, evictions) = scene.churn();
    scene.resize(0, |world| world.set_desired(0, 1));
    scene.wait(20);
    assert!(scene.fleet() == (1, 0) && scene.churn().1 > evictions);
}

#[test]
fn a_node_whose_drain_fails_serves_on_and_its_retries_launch_nothing() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    let old = scene.instances().remove(0);
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
    scene.until(|scene| scene.times_of(|notice| matches!(notice, Notice::DrainFailed { .. })).len() == 3);
    assert!(!scene.world().cluster.nodes[&old].marks.flags.cordoned);
    assert_eq!((scene.fleet(), scene.group(|group| group.desired)), ((1, 1), 1));
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = false));
    scene.settles();
    assert_eq!(scene.churn().0, 1);
}

#[test]
fn the_daemons_own_node_goes_last() {
    let mut scene = Scene::new(nodes(Shape::Template, 4), Wish { surge: Some(4), ..use_spot() });
    let own = scene.instances().remove(0);
    scene.change(|world| world.cluster.own_node = Some(world.cluster.nodes[&own].name.clone()));
    scene.until(|scene| scene.fleet().0 == 4);
    assert_eq!((scene.fleet().1, scene.instances().contains(&own)), (1, true));
}

#[test]
fn no_drain_starts_while_over_a_fifth_of_the_nodes_are_not_ready() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.add_group(GroupSpec::new("others", Shape::Template, 1), Wish::default());
    let other = scene.world().groups[1].instances[0].id().clone();
    scene.until_a_launch();
    scene.change(|world| world.cluster.change_node(&other, |node| node.ready = false));
    scene.wait(300);
    assert!(scene.churn() == (1, 0) && scene.has_given(|reason| *reason == Reason::ClusterUnhealthy));
    scene.change(|world| world.cluster.change_node(&other, |node| node.ready = true));
    scene.settles();
}

#[test]
fn a_pod_is_not_evicted_from_the_only_node_in_its_volumes_zone() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    let (home, zone) = scene.group(|group| (group.instances[0].id().clone(), group.instances[0].member.zone.clone()));
    let database = Workload { name: "db".into(), replicas: Some(1), zone: Some(zone.clone()), ..Workload::default() };
    scene.change(|world| _ = world.cluster.add_workload(database));
    scene.change(|world| world.set_room(&zone, Room::Dry));
    scene.until(|scene| scene.shown(0).contains(&"node_blocked"));
    scene.wait(400);
    assert!(scene.world().cluster.instances_of(1).eq([&home]));
    scene.set_room(Room::Unlimited);
    scene.settles();
}

#[test]
fn a_replacement_is_finished_from_the_node_marks_when_the_record_is_lost() {
    let specs = SHAPES
        .into_iter()
        .flat_map(|shape| [nodes(shape, 2), behind_a_load_balancer(GroupSpec { max: 2, ..nodes(shape, 2) })]);
    for spec in specs {
        let mut scene = Scene::new(spec, use_spot());
        scene.until_a_launch();
        scene.change(|world| world.records.clear());
        scene.settles();
        assert_eq!((scene.fleet(), scene.churn().0), ((2, 0), 2));
        scene.set_wish(0, Wish::of(Market::OnDemand));
        scene.settles();
        assert!(scene.group(|group| group.launch == group.declared));
    }
}

#[test]
fn a_record_of_a_newer_format_leaves_its_group_alone() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.until_a_launch();
    scene.harm_record(0, Some(UnreadableRecord::Newer(2)));
    let writes = scene.world().faults.writes;
    scene.wait(600);
    assert_eq!(scene.world().faults.writes, writes);
    assert!(scene.has_given(|reason| matches!(reason, Reason::UnreadableRecord(_))));
}

#[test]
fn removing_the_tag_stops_a_replacement_and_terminates_nothing() {
    for shape in SHAPES {
        let mut scene = Scene::new(GroupSpec { max: 2, ..nodes(shape, 2) }, use_spot());
        scene.until_a_launch();
        scene.set_wish(0, Wish::default());
        scene.settles();
        assert_eq!((scene.fleet(), scene.churn()), ((1, 2), (1, 0)));
        assert_eq!(scene.times_of(|notice| *notice == Notice::LeftLarger { desired: 3, max: 3 }).len(), 1);
        assert!(scene.has_given(|reason| *reason == Reason::NotReleased));
    }
}

#[test]
fn the_group_returns_to_spot_when_the_owners_tool_keeps_undoing_it() {
    for shape in SHAPES {
        let mut scene = Scene::new(nodes(shape, 2), use_spot());
        for _ in 0..2 {
            scene.settles();
            scene.owner_applies(0);
        }
        scene.settles();
        assert_eq!(scene.times_of(|notice| matches!(notice, Notice::Reverted { .. }) && notice.is_warning()).len(), 1);
        assert!(shape == MIXED || scene.churn().0 == 2, "a node that matched was replaced");
    }
}

#[test]
fn a_new_image_reaches_new_launches_at_once_and_rolls_the_nodes_only_when_asked() {
    for shape in SHAPES {
        let mut scene = Scene::new(nodes(shape, 2), use_spot());
        scene.settles();
        scene.owner_publishes(0);
        scene.settles();
        assert_eq!(scene.churn().0, 2);
        scene.set_wish(0, Wish { roll_outdated: true, ..use_spot() });
        scene.settles();
        assert_eq!(scene.churn().0, 4);
    }
}

#[test]
fn a_change_of_market_and_type_replaces_each_node_once_and_taking_the_tag_off_restores_the_list() {
    let mut scene = Scene::new(nodes(MIXED, 4), Wish { types: vec!["m6i.large"], percent: Some(25), ..use_spot() });
    scene.settles();
    assert_eq!((scene.fleet(), scene.churn().0), ((3, 1), 4));
    scene.set_wish(0, Wish { percent: Some(25), ..use_spot() });
    scene.settles();
    assert_eq!(scene.churn().0, 4);
}

#[test]
fn a_group_recovers_when_our_copy_or_the_owners_original_is_deleted() {
    for deleted in ["minion-manager-", "nodes"] {
        let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
        scene.settles();
        scene.checker().ledger.calm = None;
        scene.change(|world| world.catalog.sources.retain(|name, _| !name.starts_with(deleted)));
        scene.set_room(Room::Dry);
        scene.resize(0, |world| world.set_desired(0, 2));
        scene.until(|scene| scene.fleet() == (1, 1));
    }
}

#[test]
fn release_gives_a_group_back_unless_aws_would_answer_by_replacing_nodes() {
    for shape in SHAPES {
        let mut scene = Scene::with(
            Settings { refresh_interval_seconds: 1, spot_soak_time: seconds(0), ..brisk_settings() },
            nodes(shape, 2),
            use_spot(),
        );
        scene.settles();
        scene.sim.daemon().unwrap().release(["nodes".into()].into());
        scene.set_wish(0, Wish::default());
        scene.wait(30);
        let world = scene.sim.world.look();
        let group = &world.groups[0];
        let nothing_left = (
            group.launch == group.declared,
            !group.hooks.ours,
            world.records.is_empty(),
            world.catalog.sources.len() == 1,
        );
        let released = shape != MIXED;
        assert_eq!(nothing_left, (released, released, released, true));
        assert_eq!(scene.has_given(|reason| matches!(reason, Reason::ReleaseUnsafe(_))), !released);
    }
}

#[test]
fn a_cordoned_node_does_not_keep_a_spare_from_being_retired() {
    let mut spec = nodes(MIXED, 4);
    spec.types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let mut scene = Scene::new(spec, Wish { types: vec!["m5.xlarge"], ..Wish::of(Market::OnDemand) });
    let cordoned = scene.instances().remove(3);
    scene.somebody_cordons(0, &cordoned);
    scene.until_a_launch();
    // The first spare has gone once another replacement begins.
    scene.until_a_launch();
    assert_eq!(scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. })).len(), 2);
}

#[test]
fn a_stop_with_a_scale_in_does_not_grow_a_weighted_group_back() {
    let mut spec = nodes(MIXED, 6);
    spec.types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let mut scene = Scene::new(spec, use_spot());
    scene.until_a_launch();
    scene.resize(0, |world| world.set_desired(0, 3));
    scene.set_wish(0, Wish { not_terminate: true, ..use_spot() });
    scene.wait(600);
    assert!(scene.group(|group| group.desired) <= 4);
}
