//! The faults that random seeds and reviews have found, each cut down to a story of its own.

use itertools::Itertools;
use minion_manager::{
    model::{Lifecycle, Market, Notice, Reason, Setback, Split, UnreadableRecord},
    sim::{CrashPoint, GroupSpec, Room, Shape, Workload},
};

use crate::{
    run::on_spot,
    scene::{Scene, behind_a_load_balancer, has, nodes, use_spot},
    wish::Wish,
};

fn timeouts(scene: &Scene) -> usize {
    scene.times_of(|notice| matches!(notice, Notice::ReplacementFailed(_, Setback::JoinTimeout))).len()
}

#[test]
fn several_undos_at_once_leave_desired_as_it_was() {
    for shape in [Shape::Template, Shape::Mixed(Split::ALL_ON_DEMAND)] {
        let mut scene = Scene::new(nodes(shape, 5), Wish { surge: Some(3), ..use_spot() });
        scene.until_a_launch();
        scene.change(|world| world.groups[0].nodes_join = false);
        scene.until(|scene| timeouts(scene) == 3);
        scene.change(|world| world.groups[0].nodes_join = true);
        scene.settles();
    }
}

#[test]
fn an_old_node_that_dies_just_after_leaving_standby_does_not_leave_desired_raised() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    let old = scene.instances().remove(0);
    scene.set_room(Room::Dry);
    scene.until(|scene| scene.group(|group| group.desired == 2));
    scene.change(|world| world.kill_instance(&old));
    scene.set_room(Room::Unlimited);
    scene.settles();
}

#[test]
fn a_surge_takes_its_raise_back_when_a_heavier_new_node_overshoots() {
    let mut spec = behind_a_load_balancer(nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 2));
    spec.types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let mut scene = Scene::new(spec, Wish { types: vec!["m5.xlarge"], ..use_spot() });
    scene.settles();
    assert_eq!((scene.fleet(), scene.group(|group| group.desired)), ((1, 0), 2));
}

#[test]
fn a_typo_in_mid_surge_does_not_leave_the_group_larger() {
    let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Template, 2)), use_spot());
    scene.until_a_launch();
    scene.set_wish(0, Wish { misspelt: true, ..use_spot() });
    scene.wait(300);
    assert_eq!((scene.group(|group| group.desired), scene.churn().1), (2, 0));
    scene.set_wish(0, use_spot());
    scene.settles();
}

#[test]
fn undoing_around_a_warned_new_node_lets_aws_pick_no_other_node() {
    let mut spec = behind_a_load_balancer(nodes(Shape::Template, 3));
    spec.traits.capacity_rebalance = true;
    let mut scene = Scene::new(spec, use_spot());
    let new = scene.until_a_launch();
    scene.wait(25);
    scene.change(|world| world.warn(&new));
    scene.settles();
    assert_eq!(scene.fleet(), (3, 0));
}

#[test]
fn a_scale_down_before_the_standby_is_no_reason_to_undo() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.change(|world| (world.quirks.scale_in_delay, world.quirks.read_lag) = (20, 0));
    // The hook, the copy and the switch take four writes, and the record and the mark two more.
    scene.change(|world| world.faults.crash_at = Some(CrashPoint::Before(6)));
    scene.until(|scene| scene.world().faults.writes == 7);
    assert!(!scene.group(|group| has(group, Lifecycle::Standby)));
    scene.resize(0, |world| world.set_desired(0, 1));
    scene.settles();
    assert_eq!((scene.fleet(), timeouts(&scene)), ((1, 0), 0));
}

#[test]
fn max_comes_down_as_far_as_it_can_when_the_autoscaler_has_used_our_room() {
    let mut scene = Scene::new(behind_a_load_balancer(GroupSpec { max: 2, ..nodes(Shape::Template, 2) }), use_spot());
    scene.until(|scene| scene.group(|group| (group.desired, group.max) == (2, 3)));
    scene.resize(0, |world| world.set_desired(0, 3));
    scene.settles();
    assert_eq!(scene.group(|group| (group.desired, group.max)), (3, 3));
    scene.resize(0, |world| world.set_desired(0, 2));
    scene.settles();
    assert_eq!(scene.group(|group| group.max), 2);
}

#[test]
fn a_raise_that_does_not_show_yet_is_not_sent_again_over_the_autoscalers() {
    let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Template, 3)), use_spot());
    scene.change(|world| world.quirks.read_lag = 8);
    scene.until_a_launch();
    scene.resize(0, |world| world.set_desired(0, 6));
    scene.settles();
    assert_eq!(scene.fleet(), (5, 0));
}

#[test]
fn a_mixed_groups_base_goes_back_at_once_when_the_standby_is_refused() {
    let mut scene = Scene::new(GroupSpec { min: 2, ..nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 2) }, use_spot());
    scene.change(|world| world.quirks.standby_needs_room = true);
    scene.wait(900);
    assert_eq!(scene.churn(), (0, 0));
    assert!(!scene.times_of(|notice| matches!(notice, Notice::ReplacementFailed(_, Setback::Refused))).is_empty());
}

#[test]
fn the_new_node_of_a_deferred_node_is_not_replaced_in_its_turn() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
    scene.until_a_launch();
    scene.set_wish(0, Wish::of(Market::OnDemand));
    scene.wait(900);
    assert_eq!(scene.churn().0, 1);
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = false));
    scene.settles();
}

#[test]
fn a_trial_whose_new_node_is_warned_does_not_swap_on_demand_for_on_demand() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    let (first, new) = (scene.instances(), scene.until_a_launch());
    scene.wait(12);
    scene.set_room(Room::Dry);
    scene.change(|world| world.warn(&new));
    scene.wait(400);
    assert_eq!((scene.instances(), scene.churn()), (first, (1, 0)));
}

#[test]
fn a_heavier_new_node_does_not_let_aws_scale_a_busy_node_in() {
    let mut spec = nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 4);
    spec.types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let mut scene = Scene::new(spec, Wish { types: vec!["m5.xlarge"], ..use_spot() });
    scene.settles();
    assert_eq!((scene.fleet(), scene.churn().0), ((2, 0), 2));
}

#[test]
fn an_owner_who_scales_to_zero_in_mid_replacement_gets_zero() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.until_a_launch();
    scene.resize(0, |world| (world.groups[0].max, world.groups[0].desired) = (0, 0));
    scene.wait(300);
    // The old node waits until its pods have somewhere to go.
    assert!(scene.fleet() == (0, 1) && scene.shown(0).contains(&"node_blocked"));
    scene.add_group(GroupSpec::new("others", Shape::Template, 1), Wish::default());
    scene.change(|world| world.cluster.change_habits(0, |habits| habits.roams = true));
    scene.wait(300);
    assert_eq!((scene.fleet(), scene.group(|group| (group.desired, group.max))), ((0, 0), (0, 0)));
}

#[test]
fn a_record_lost_during_the_soak_does_not_make_our_split_the_owners() {
    let mut scene = Scene::new(nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 3), use_spot());
    scene.until(|scene| !scene.times_of(|notice| matches!(notice, Notice::Replaced(_))).is_empty());
    scene.wait(12);
    scene.change(|world| world.records.clear());
    scene.settles();
    assert_eq!(scene.fleet(), (3, 0));
}

#[test]
fn a_replica_that_never_had_a_node_does_not_stop_the_roll() {
    let mut scene = Scene::new(nodes(Shape::Template, 3), use_spot());
    // The same controller, as far as the daemon can tell, and a pod that no node will ever suit.
    let homeless =
        Workload { name: "web".into(), replicas: Some(1), zone: Some("nowhere".into()), ..Workload::default() };
    scene.change(|world| _ = world.cluster.add_workload(homeless));
    scene.settles();
    assert_eq!(scene.fleet(), (3, 0));
}

#[test]
fn a_damaged_record_does_not_keep_a_warned_node_from_being_drained() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.settles();
    let (doomed, damaged) = (scene.instances().remove(0), UnreadableRecord::Damaged("it is not JSON".into()));
    scene.harm_record(0, Some(damaged));
    scene.change(|world| world.warn(&doomed));
    scene.wait(20);
    assert_eq!(scene.world().cluster.pods_on(&doomed), 0);
}

#[test]
fn an_old_node_keeps_its_new_node_of_the_other_market() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.set_room(Room::Dry);
    scene.change(|world| {
        (world.quirks.fails_silently, world.quirks.retry_after_change) = (true, Some(3));
        world.cluster.change_workloads(|workload| workload.stuck = true);
    });
    scene.until(|scene| scene.group(|group| has(group, Lifecycle::Standby)));
    scene.owner_applies(0);
    let other = scene.until_a_launch();
    assert_eq!(scene.fleet(), (0, 2));
    // Long enough for the old node to give up its slot.
    scene.wait(900);
    assert_eq!(scene.group(|group| (group.desired, group.instances.len())), (1, 2));
    assert!(scene.group(|group| group.instances.iter().any(|i| *i.id() == other && i.is_counted())));
    assert_eq!(scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. })).len(), 1);
    scene.set_room(Room::Unlimited);
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = false));
    scene.settles();
}

#[test]
fn a_light_old_node_that_returns_as_a_spare_is_not_left_for_aws_to_scale_in() {
    let mut spec = nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 3);
    spec.types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let mut scene = Scene::new(spec, Wish { types: vec!["m5.xlarge"], ..Wish::of(Market::OnDemand) });
    scene.until_a_launch();
    let second = scene.until_a_launch();
    scene.wait(10);
    scene.resize(0, |world| _ = world.remove_with_decrement(&second));
    scene.settles();
    assert_eq!(scene.fleet(), (0, 1));
}

#[test]
fn a_deferred_old_node_whose_new_node_is_reclaimed_keeps_the_on_demand_node_that_comes() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    let new = scene.until_a_launch();
    scene.change(|world| world.cluster.change_workloads(|workload| workload.pinned = true));
    scene.until(|scene| scene.has_given(|reason| matches!(reason, Reason::ServingFromStandby(_))));
    scene.set_wish(0, Wish::of(Market::OnDemand));
    scene.wait(60);
    scene.change(|world| world.kill_instance(&new));
    let other = scene.until_a_launch();
    scene.wait(60);
    scene.set_room(Room::Dry);
    scene.set_wish(0, use_spot());
    scene.wait(600);
    assert!(scene.group(|group| group.desired == 1 && group.instances.iter().any(|i| *i.id() == other)));
    scene.set_room(Room::Unlimited);
    scene.change(|world| world.cluster.change_workloads(|workload| workload.pinned = false));
    scene.settles();
}

#[test]
fn zones_that_a_new_node_has_left_uneven_cost_no_busy_node() {
    for shape in [Shape::Template, Shape::Mixed(Split::ALL_ON_DEMAND)] {
        let mut scene = Scene::new(nodes(shape, 3), use_spot());
        scene.change(|world| (world.quirks.standby_fills_zone, world.groups[0].rebalances_zones) = (true, true));
        scene.until_a_launch();
        // The roll stops here, so that no later replacement evens the zones out by chance.
        scene.until(|scene| scene.fleet() == (1, 2));
        scene.change(|world| (world.groups[0].refreshing, world.quirks.refresh_locks_settings) = (true, false));
        scene.until(|scene| scene.churn().0 == 2);
        scene.wait(100);
        let zones =
            |scene: &Scene| scene.group(|group| group.instances.iter().map(|i| i.member.zone.clone()).unique().count());
        assert_eq!((zones(&scene), scene.instances().len()), (3, 3));
        scene.calms_down();
    }
}

#[test]
fn a_warned_last_target_is_not_surged_for_again_and_again_during_a_hold() {
    let spec = behind_a_load_balancer(on_spot(Shape::Template, 1));
    let mut scene = Scene::new(spec, Wish { fallback_after: Some("never"), ..use_spot() });
    let target = scene.instances().remove(0);
    scene.set_room(Room::Dry);
    scene.change(|world| world.warn(&target));
    scene.wait(39);
    assert_eq!(scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. })).len(), 1);
    scene.set_room(Room::Unlimited);
    scene.wait(120);
    scene.settles();
}

#[test]
fn zones_that_an_earlier_replacement_left_uneven_are_guarded_after_the_next_one_too() {
    let mut spec = nodes(Shape::Template, 4);
    spec.zones.truncate(2);
    let mut scene = Scene::new(spec, use_spot());
    scene.change(|world| world.groups[0].rebalances_zones = true);
    scene.change(|world| world.set_room(&"zone-a".into(), Room::Dry));
    // The last node, which is in the full zone, waits until the protection for the others has ended.
    scene.change(|world| world.groups[0].instances[3].member.protected = true);
    scene.wait(400);
    assert_eq!(scene.fleet(), (3, 1));
    scene.change(|world| world.groups[0].instances[0].member.protected = false);
    scene.until(|scene| scene.fleet() == (4, 0));
    scene.set_room(Room::Unlimited);
    scene.settles();
    assert!(scene.checker().ledger.excuses.granted().is_empty());
}

#[test]
fn two_nodes_whose_drains_time_out_do_not_pass_their_pods_back_and_forth() {
    let mut scene = Scene::new(nodes(Shape::Template, 3), Wish { surge: Some(2), ..use_spot() });
    scene.change(|world| world.cluster.change_workloads(|it| (it.replicas, it.budget) = (Some(9), Some(1))));
    scene.change(|world| world.cluster.change_habits(0, |habits| habits.warm_up = 120));
    scene.settles();
    assert_eq!(scene.churn(), (3, 9));
}
