//! Faults that need two things to happen within seconds. Each story is played with several gaps between the two, so
//! that it keeps its point when the daemon's timing changes.

use itertools::iproduct;
use minion_manager::{
    model::{InstanceId, Launch, Lifecycle, Market, Notice, Settings, Split, UnreadableRecord},
    sim::{Call, CrashPoint, Effect, GroupSpec, Quirks, Room, Seconds, Shape, Trouble},
};

use crate::{
    excuse::Excuse,
    run::brisk_settings,
    scene::{Scene, behind_a_load_balancer, has, nodes, use_spot},
    wish::Wish,
};

const MIXED: Shape = Shape::Mixed(Split::ALL_ON_DEMAND);
const GAPS: [Seconds; 4] = [0, 2, 9, 25];

/// With reads that lag as far as they may, and an AWS that scales in at once.
fn lagging(spec: GroupSpec, wish: Wish) -> Scene {
    let scene = Scene::new(spec, wish);
    scene.change(|world| world.quirks = Quirks { read_lag: 8, ec2_lag: 6, split_patience: 60, ..Quirks::default() });
    scene
}

/// It launches the light type, of weight 1, unless a tag asks for the heavy one.
fn light(split: Split, size: u32) -> GroupSpec {
    let types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    GroupSpec { types, ..nodes(Shape::Mixed(split), size) }
}

fn heavy(split: Split, size: u32) -> GroupSpec {
    let mut spec = light(split, size);
    spec.types.reverse();
    spec
}

fn heavier(wish: Wish) -> Wish {
    Wish { types: vec!["m5.xlarge"], ..wish }
}

fn in_standby(scene: &Scene) -> Vec<InstanceId> {
    let is_set_aside = |lifecycle| matches!(lifecycle, Lifecycle::Standby | Lifecycle::Changing);
    scene.group(|group| {
        group.instances.iter().filter(|i| is_set_aside(i.member.lifecycle)).map(|i| i.id().clone()).collect()
    })
}

fn until_replaced(scene: &mut Scene) {
    scene.until(|scene| !scene.times_of(|notice| matches!(notice, Notice::Replaced(_))).is_empty());
}

/// Until the trial is over, so that `max-surge` applies to what follows, and then with new nodes that never join.
fn until_two_wait_in_vain(scene: &mut Scene) {
    scene.until_a_launch();
    scene.change(|world| world.groups[0].nodes_join = false);
    until_replaced(scene);
    scene.until(|scene| in_standby(scene).len() == 2);
}

#[test]
fn protection_that_was_just_lifted_is_set_again_though_it_still_shows() {
    for seed in 0..6 {
        let mut scene =
            lagging(light(Split { base: 1, percent: 100 }, 5), heavier(Wish { percent: Some(50), ..use_spot() }));
        scene.change(|world| world.faults.rng.seed(seed));
        scene.settles();
    }
}

#[test]
fn a_new_leader_does_not_trust_protection_that_its_predecessor_has_just_lifted() {
    for seed in 0..6 {
        let mut scene = lagging(light(Split::ALL_ON_DEMAND, 6), heavier(Wish::of(Market::OnDemand)));
        scene.change(|world| world.faults.rng.seed(seed));
        let is_protected =
            |scene: &Scene| scene.group(|group| group.instances.iter().any(|i| i.is_counted() && i.member.protected));
        scene.until(is_protected);
        scene.until(|scene| !is_protected(scene) || scene.fleet() == (0, 3));
        scene.kill_daemon(1);
        scene.settles();
    }
}

#[test]
fn a_switch_repeated_over_the_owners_apply_is_not_taken_for_theirs() {
    for gap in 0..5 {
        let mut scene =
            lagging(behind_a_load_balancer(GroupSpec { min: 2, max: 2, ..nodes(MIXED, 2) }), heavier(use_spot()));
        scene.until(|scene| scene.group(|group| group.launch != group.declared));
        scene.wait(gap);
        scene.owner_applies(0);
        scene.settles();
        scene.set_wish(0, Wish::of(Market::OnDemand));
        scene.settles();
        assert!(scene.group(|group| group.launch == group.declared));
    }
}

#[test]
fn a_warned_instance_makes_no_other_a_spare() {
    for gap in GAPS {
        let mut scene = lagging(behind_a_load_balancer(heavy(Split::ALL_ON_DEMAND, 2)), use_spot());
        scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
        let (old, new) = (scene.instances().remove(0), scene.until_a_launch());
        scene.until(|scene| scene.churn().1 > 0);
        scene.set_room(Room::Dry);
        scene.change(|world| world.warn(&new));
        scene.kill_daemon(1 + gap);
        scene.wait(110);
        assert!(scene.instances().contains(&old));
        scene.calms_down();
    }
}

#[test]
fn an_old_node_that_cannot_be_protected_does_not_return_into_a_surplus() {
    for gap in GAPS {
        let mut spec = GroupSpec { min: 3, max: 3, ..nodes(Shape::Template, 3) };
        spec.traits.capacity_rebalance = true;
        let mut scene = lagging(spec, Wish { surge: Some(2), ..use_spot() });
        until_replaced(&mut scene);
        let before = scene.instances();
        scene.until(|scene| in_standby(scene).len() == 2);
        scene.wait(gap);
        scene.instances().iter().filter(|id| !before.contains(id)).for_each(|id| scene.change(|world| world.warn(id)));
        scene.settles();
    }
}

#[test]
fn a_node_in_standby_does_not_count_as_a_load_balancers_target() {
    for gap in GAPS {
        let mut scene =
            lagging(behind_a_load_balancer(nodes(Shape::Template, 1)), Wish { surge: Some(2), ..use_spot() });
        scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
        let new = scene.until_a_launch();
        scene.until(|scene| !in_standby(scene).is_empty());
        scene.wait(gap);
        scene.change(|world| world.warn(&new));
        scene.wait(60);
        scene.calms_down();
    }
}

#[test]
fn an_unassigned_instance_that_we_have_just_protected_is_not_left_for_aws_to_take() {
    for gap in [60, 70, 80, 90] {
        let mut scene = lagging(nodes(Shape::Mixed(Split { base: 1, percent: 0 }), 4), heavier(use_spot()));
        until_replaced(&mut scene);
        scene.until_a_launch();
        scene.wait(5);
        scene.set_room(Room::Dry);
        let bystander = scene.group(|group| group.instances.iter().find(|i| i.is_counted()).unwrap().id().clone());
        scene.change(|world| world.kill_instance(&bystander));
        // The on-demand node that fills the loss is still settling when the replacement's time is up.
        scene.kill_daemon(gap);
        scene.wait(200);
        scene.calms_down();
    }
}

#[test]
fn weights_that_only_the_instances_still_have_make_an_overshoot() {
    for gap in GAPS {
        let mut scene = lagging(light(Split::ALL_SPOT, 5), heavier(use_spot()));
        until_replaced(&mut scene);
        let new = scene.until_a_launch();
        scene.wait(gap);
        scene.autoscaler_removes(0, &new);
        scene.set_wish(0, Wish { base: Some(2), types: vec!["m6i.large", "m6a.large"], ..use_spot() });
        scene.wait(45);
        scene.autoscaler_adds(0, 1);
        scene.settles();
    }
}

#[test]
fn an_instance_with_no_node_loses_its_protection_first() {
    for gap in GAPS {
        let mut scene = lagging(nodes(Shape::Template, 3), use_spot());
        scene.change(|world| world.groups[0].nodes_join = false);
        let (old, new) = (scene.instances(), scene.until_a_launch());
        scene.until(|scene| scene.group(|group| group.desired == 4));
        scene.set_wish(0, Wish::default());
        scene.change(|world| world.warn(&new));
        scene.kill_daemon(1 + gap);
        scene.wait(200);
        assert!(old.iter().all(|id| scene.instances().contains(id)));
        scene.calms_down();
    }
}

#[test]
fn a_spare_is_not_retired_before_the_heavier_new_node_serves() {
    for gap in GAPS {
        let mut scene = lagging(behind_a_load_balancer(light(Split::ALL_ON_DEMAND, 1)), heavier(use_spot()));
        scene.set_room(Room::Dry);
        scene.until(|scene| scene.group(|group| group.desired == 2));
        scene.wait(gap);
        scene.autoscaler_adds(0, 1);
        scene.wait(150);
        scene.calms_down();
    }
}

#[test]
fn a_spare_waits_for_a_warned_node_to_go_and_is_then_retired() {
    for gap in [10, 60, 110] {
        let spec = behind_a_load_balancer(nodes(Shape::Mixed(Split::ALL_SPOT), 3));
        let mut scene = lagging(spec, Wish { surge: Some(2), ..Wish::of(Market::OnDemand) });
        until_replaced(&mut scene);
        scene.until(|scene| scene.group(|group| group.desired == 5));
        scene.change(|world| world.faults.api_server_down_until = world.now + 200);
        scene.wait(200 - gap);
        let old = scene.group(|group| group.instances.iter().rfind(|i| i.market == Market::Spot).unwrap().id().clone());
        scene.change(|world| world.warn(&old));
        scene.wait(gap);
        scene.settles();
        assert_eq!(scene.fleet(), (0, 3));
    }
}

#[test]
fn a_warned_node_is_not_left_out_of_what_must_be_usable() {
    for gap in GAPS {
        let mut scene = lagging(heavy(Split::ALL_SPOT, 3), Wish::of(Market::OnDemand));
        let doomed = scene.instances().remove(1);
        scene.wait(gap);
        scene.change(|world| world.warn(&doomed));
        scene.kill_daemon(15);
        scene.settles();
    }
}

#[test]
fn max_is_not_lowered_below_a_desired_that_is_raised_in_the_same_call() {
    for gap in GAPS {
        let spec = behind_a_load_balancer(GroupSpec { min: 3, max: 3, ..light(Split { base: 0, percent: 50 }, 3) });
        let mut scene = lagging(spec, Wish::of(Market::OnDemand));
        scene.until_a_launch();
        scene.wait(gap);
        scene.autoscaler_adds(0, -1);
        scene.wait(4);
        scene.set_wish(0, Wish::default());
        scene.settles();
    }
}

#[test]
fn the_new_node_of_an_undone_replacement_can_fill_anothers_gap() {
    for gap in [60, 100] {
        let mut scene = lagging(nodes(MIXED, 4), Wish { surge: Some(2), ..use_spot() });
        scene.change(|world| world.quirks.fails_silently = true);
        scene.until_a_launch();
        scene.change(|world| world.groups[0].nodes_join = false);
        // Room for one more, so that one replacement gets an instance that never joins, and the other none.
        scene.set_room(Room::Dry);
        scene.change(|world| world.set_room(&"zone-b".into(), Room::Holds(1)));
        until_replaced(&mut scene);
        scene.until(|scene| in_standby(scene).len() == 2);
        scene.wait(gap + 60);
        scene.calms_down();
        assert_eq!(scene.fleet(), (4, 0));
    }
}

#[test]
fn a_node_whose_record_is_lost_as_it_is_terminated_stays_cordoned() {
    for gap in 0..4 {
        let mut scene = lagging(nodes(Shape::Template, 2), use_spot());
        scene.change(|world| world.groups[0].hooks.others = true);
        let old = scene.instances().remove(0);
        scene.until(|scene| scene.group(|group| has(group, Lifecycle::Held)));
        scene.wait(gap);
        scene.harm_record(0, None);
        scene.until(|scene| {
            let is_alive = scene.instances().contains(&old);
            assert!(!is_alive || scene.world().cluster.nodes[&old].marks.flags.cordoned);
            !is_alive
        });
        scene.settles();
    }
}

#[test]
fn a_spare_stays_protected_while_a_warned_node_hides_the_surplus() {
    for gap in GAPS {
        let mut scene = lagging(light(Split { base: 1, percent: 100 }, 4), heavier(use_spot()));
        let (first, second) = (scene.until_a_launch(), scene.until_a_launch());
        scene.wait(gap);
        scene.change(|world| [&first, &second].into_iter().for_each(|id| world.warn(id)));
        scene.wait(5);
        scene.autoscaler_removes(0, &second);
        scene.settles();
    }
}

#[test]
fn an_undo_takes_its_raise_back_while_an_earlier_surplus_stands() {
    let specs = [nodes(MIXED, 5), heavy(Split::ALL_ON_DEMAND, 5)];
    for (spec, gap) in iproduct!(specs, [0, 9]) {
        let mut scene = lagging(GroupSpec { min: 5, max: 5, ..spec }, Wish { surge: Some(2), ..use_spot() });
        until_two_wait_in_vain(&mut scene);
        // Both are overdue when the next process finds that other instances have come in place of theirs.
        scene.kill_daemon(120 + gap);
        scene.wait(120);
        scene.calms_down();
        assert_eq!(scene.group(|group| (group.desired, group.max)), (5, 5));
    }
}

#[test]
fn the_last_node_serves_on_when_the_autoscaler_removes_its_new_node_and_the_undo_is_cut_off() {
    for downtime in [1, 30] {
        let mut scene = Scene::new(heavy(Split::ALL_SPOT, 2), Wish::of(Market::OnDemand));
        scene.change(|world| world.cluster.change_workloads(|workload| workload.budget = Some(1)));
        scene.sim.restart_delay = downtime;
        let new = scene.until_a_launch();
        scene.wait(10);
        scene.autoscaler_removes(0, &new);
        scene.change(|world| (world.quirks.split_patience, world.faults.crash_loop) = (15, true));
        scene.until(|scene| scene.group(|group| group.desired == 2));
        scene.change(|world| world.faults.crash_loop = false);
        scene.settles();
        assert!(scene.fleet() == (0, 1) && scene.group(|group| group.desired) > 0);
    }
}

#[test]
fn a_weighted_group_that_loses_its_tag_comes_to_rest_on_its_owners_split() {
    let mut scene = Scene::new(light(Split::ALL_ON_DEMAND, 4), heavier(use_spot()));
    scene.settles();
    scene.set_wish(0, Wish::of(Market::OnDemand));
    scene.until_a_launch();
    scene.set_wish(0, Wish::default());
    scene.wait(30);
    scene.owner_applies(0);
    scene.settles();
    let launches = scene.churn().0;
    scene.wait(600);
    assert_eq!(scene.churn().0, launches);
}

/// Three mixed groups of one.
fn control_plane() -> Scene {
    let spec = |number| {
        let mut spec = GroupSpec { min: 1, max: 1, ..GroupSpec::new(&format!("master-{number}"), MIXED, 1) };
        spec.tags.push(("k8s.io/role/control-plane".into(), "1".into()));
        spec
    };
    let mut scene = Scene::with(Settings { manage_control_plane: true, ..brisk_settings() }, spec(0), use_spot());
    (1..3).for_each(|number| scene.add_serving(spec(number), use_spot()));
    scene.change(|world| {
        world.quirks.split_patience = 15;
        world.cluster.change_workloads(|it| (it.name, it.replicas) = (format!("dns{}", it.group).into(), Some(1)));
    });
    scene.sim.restart_delay = 1;
    scene
}

#[test]
fn a_cordon_in_a_control_plane_does_not_keep_an_instance_that_never_joined() {
    let mut scene = control_plane();
    scene.change(|world| world.groups[0].ours_join = false);
    let unjoined = scene.until_a_launch();
    let other = scene.world().groups[2].instances[0].id().clone();
    scene.somebody_cordons(2, &other);
    scene.until(|scene| !scene.instances().contains(&unjoined));
    scene.calms_down();
}

#[test]
fn a_control_plane_gets_no_second_instance_when_a_check_before_its_termination_hangs() {
    for gap in 0..10 {
        let mut scene = control_plane();
        scene.until(|scene| scene.churn().1 > 0);
        scene.wait(gap);
        let until = scene.sim.now() + 1;
        scene.change(|world| {
            world.faults.troubles.push(Trouble::new(Effect::Hangs, &[Call::Pods]).with_chance(0.5).until(until))
        });
        scene.settles();
        assert_eq!(scene.churn().0, 3);
    }
}

#[test]
fn a_control_planes_split_goes_back_when_its_termination_is_denied_or_cut_off() {
    let mut scene = control_plane();
    scene.obstruct(0, Effect::Denied, &[Call::Terminate]);
    scene.wait(600);
    assert!(scene.group(|group| group.instances.len() == 1 && group.instances[0].market == Market::OnDemand));
    assert!(scene.checker().ledger.excuses.granted().iter().all(|excuse| *excuse != Excuse::BetweenTwoWrites));
    scene.settles();
    for write in 0..12 {
        let mut scene = control_plane();
        scene.until(|scene| scene.churn().1 > 0);
        scene.change(|world| world.faults.crash_at = Some(CrashPoint::After(world.faults.writes + write)));
        scene.settles();
        assert_eq!(scene.churn().0, 3);
    }
}

#[test]
fn a_standby_stands_though_its_repeat_is_denied() {
    for seed in 0..6 {
        let mut scene = lagging(nodes(Shape::Template, 1), use_spot());
        scene.change(|world| world.faults.rng.seed(seed));
        scene.until_a_launch();
        scene.obstruct(0, Effect::Denied, &[Call::EnterStandby]);
        scene.wait(120);
        assert_eq!((scene.fleet(), scene.churn().0), ((1, 0), 1));
    }
}

#[test]
fn no_split_counts_on_a_warned_nodes_standby_that_aws_refuses() {
    let spec = GroupSpec { min: 2, max: 2, ..nodes(Shape::Mixed(Split::ALL_SPOT), 2) };
    let mut scene = Scene::new(spec, Wish::of(Market::OnDemand));
    let (warned, other) = (scene.instances().remove(1), scene.instances().remove(0));
    scene.change(|world| world.quirks.standby_needs_room = true);
    scene.change(|world| world.warn(&warned));
    scene.wait(115);
    assert_eq!((scene.instances(), scene.churn().0), (vec![other, warned], 0));
}

#[test]
fn an_old_node_stays_in_standby_while_a_refresh_keeps_the_split_from_following() {
    let mut scene = Scene::new(nodes(MIXED, 2), use_spot());
    scene.change(|world| (world.quirks.refresh_locks_settings, world.groups[0].nodes_join) = (true, false));
    scene.until_a_launch();
    scene.change(|world| world.groups[0].refreshing = true);
    scene.wait(400);
    assert_eq!((in_standby(&scene).len(), scene.churn()), (1, (1, 0)));
    scene.calms_down();
}

#[test]
fn a_deferred_node_does_not_wait_for_good_for_a_second_new_one_that_never_joins() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
    let new = scene.until_a_launch();
    scene.until(|scene| !scene.times_of(|notice| matches!(notice, Notice::DrainFailed { .. })).is_empty());
    scene.change(|world| world.groups[0].ours_join = false);
    scene.change(|world| world.kill_instance(&new));
    scene.wait(10);
    scene.calms_down();
}

#[test]
fn an_instance_that_our_policy_launched_is_replaced_though_the_tags_no_longer_ask_for_one() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), Wish { base: Some(2), ..use_spot() });
    scene.settles();
    scene.checker().ledger.calm = None;
    scene.change(|world| world.groups[0].ours_join = false);
    scene.autoscaler_adds(0, 1);
    scene.wait(40);
    scene.set_wish(0, Wish::of(Market::OnDemand));
    scene.calms_down();
    assert_eq!(scene.fleet(), (0, 2));
}

#[test]
fn the_wait_for_a_new_node_runs_from_the_standby_though_a_new_leader_sees_that_first() {
    let mut scene = lagging(nodes(Shape::Template, 2), use_spot());
    scene.change(|world| world.groups[0].nodes_join = false);
    scene.until_a_launch();
    scene.kill_daemon(200);
    scene.wait(230);
    assert_eq!(scene.times_of(|notice| matches!(notice, Notice::ReplacementFailed(..))).len(), 1);
}

#[test]
fn an_uncordon_does_not_wait_behind_a_write_that_hangs() {
    let mut scene = Scene::new(nodes(MIXED, 2), use_spot());
    scene.change(|world| world.cluster.change_workloads(|workload| workload.stuck = true));
    let old = scene.instances().remove(0);
    scene.until_a_launch();
    scene.obstruct(0, Effect::Hangs, Call::AWS_WRITES);
    let is_cordoned = |scene: &Scene| scene.sim.world.look().cluster.nodes[&old].marks.flags.cordoned;
    scene.until(is_cordoned);
    scene.until(|scene| !is_cordoned(scene));
}

#[test]
fn a_warning_stays_on_the_queue_while_its_groups_new_tag_may_not_show_yet() {
    for seed in 0..6 {
        let mut scene = lagging(nodes(Shape::Mixed(Split::ALL_SPOT), 2), Wish::default());
        scene.change(|world| world.faults.rng.seed(seed));
        scene.wait(40);
        let warned = scene.instances().remove(0);
        scene.set_wish(0, use_spot());
        scene.change(|world| world.warn(&warned));
        scene.wait(2);
        scene.kill_daemon(15);
        scene.wait(30);
        assert_eq!(scene.sim.world.look().cluster.pods_on(&warned), 0);
    }
}

#[test]
fn our_split_follows_a_node_that_aws_swaps_to_even_out_zones() {
    for gap in GAPS {
        let mut spec = nodes(MIXED, 4);
        spec.zones.truncate(2);
        let mut scene = Scene::new(spec, Wish { not_terminate: true, ..use_spot() });
        scene.change(|world| (world.queue, world.quirks.split_patience) = (None, 15));
        scene.change(|world| world.groups[0].rebalances_zones = true);
        scene.wait(gap);
        scene.change(|world| world.groups[0].instances[3].member.zone = "zone-a".into());
        scene.wait(300);
        assert_eq!((scene.fleet(), scene.churn().0), ((1, 3), 1));
    }
}

#[test]
fn a_split_whose_standby_is_refused_goes_back_before_it_shows() {
    for seed in 0..6 {
        let mut scene = lagging(GroupSpec { min: 2, ..nodes(MIXED, 2) }, use_spot());
        scene.change(|world| world.faults.rng.seed(seed));
        scene.change(|world| (world.quirks.standby_needs_room, world.quirks.split_patience) = (true, 2));
        scene.wait(300);
        assert_eq!(scene.churn(), (0, 0));
    }
}

#[test]
fn an_old_mark_does_not_make_the_autoscalers_raise_pass_for_ours() {
    let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Template, 2)), use_spot());
    scene.set_room(Room::Dry);
    scene.until(|scene| scene.group(|group| group.desired == 3));
    scene.until(|scene| scene.group(|group| group.desired == 2));
    scene.harm_record(0, Some(UnreadableRecord::Newer(2)));
    scene.set_room(Room::Unlimited);
    scene.wait(100);
    scene.autoscaler_adds(0, 1);
    scene.wait(200);
    scene.calms_down();
    assert_eq!(scene.group(|group| group.desired), 3);
}

#[test]
fn a_node_in_the_drain_hook_is_drained_though_the_budgets_cannot_be_read() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.settles();
    let before = scene.churn().1;
    scene.change(|world| world.faults.budgets_unreadable = true);
    let leaving = scene.instances().into_iter().find(|id| scene.sim.world.look().cluster.pods_on(id) > 0).unwrap();
    scene.change(|world| world.remove(&leaving));
    scene.wait(50);
    assert!(scene.churn().1 > before);
    scene.wait(brisk_settings().drain_timeout.as_secs());
    assert!(!scene.group(|group| has(group, Lifecycle::Held)));
}

#[test]
fn a_short_groups_return_to_a_heavier_type_displaces_no_node() {
    let wish = Wish { types: vec!["m6i.large"], percent: Some(50), ..use_spot() };
    let mut scene = lagging(heavy(Split { base: 0, percent: 50 }, 2), wish);
    scene.settles();
    scene.change(|world| world.groups[0].ours_launch = false);
    scene.autoscaler_adds(0, 1);
    scene.until(|scene| scene.group(|group| group.capacity(None) > group.desired));
    scene.wait(300);
    scene.calms_down();
}

#[test]
fn a_fallback_to_a_heavier_type_displaces_no_node() {
    let mut scene = lagging(light(Split::ALL_SPOT, 2), use_spot());
    scene.change(|world| {
        let group = &mut world.groups[0];
        let Launch::Mixed(policy) = &mut group.declared else { panic!("it is not mixed") };
        policy.overrides = policy.overrides.iter().rev().cloned().collect();
        group.launch = group.declared.clone();
    });
    scene.settles();
    scene.set_room(Room::Dry);
    scene.autoscaler_adds(0, 1);
    scene.until(|scene| scene.group(|group| group.capacity(None) > group.desired));
    for _ in 0..300 {
        scene.wait(1);
        let world = scene.sim.world.look();
        let mut ending = world.instances().filter(|it| it.member.lifecycle == Lifecycle::Held);
        assert!(ending.all(|it| world.cluster.pods_on(it.id()) == 0), "AWS has taken a busy node");
    }
    scene.calms_down();
}

#[test]
fn a_heavier_new_nodes_surplus_stays_protected_though_the_record_is_lost() {
    let mut scene = lagging(behind_a_load_balancer(light(Split::ALL_ON_DEMAND, 3)), heavier(use_spot()));
    scene.until_a_launch();
    scene.wait(10);
    scene.harm_record(0, None);
    scene.wait(30);
    assert!(scene.world().records.values().all(|it| it.record.as_ref().is_ok_and(|it| it.overshoot == Some(3))));
    scene.calms_down();
}

#[test]
fn a_lost_record_is_not_rebuilt_until_ec2_tells_which_instances_are_new() {
    let mut scene = lagging(behind_a_load_balancer(nodes(MIXED, 2)), use_spot());
    scene.until(|scene| scene.churn().1 > 0);
    scene.set_room(Room::Dry);
    scene.until(|scene| scene.group(|group| group.desired == 3));
    scene.until(|scene| scene.group(|group| group.desired == 2));
    scene.trouble_aws(Trouble::new(Effect::Throttled, &[Call::Instances]), 20);
    scene.harm_record(0, None);
    scene.sim.kill(1);
    scene.wait(200);
    assert!(scene.group(|group| group.desired >= 2));
    scene.calms_down();
}

#[test]
fn a_warned_node_is_drained_though_the_budgets_cannot_be_read() {
    let mut scene = Scene::new(nodes(Shape::Mixed(Split::ALL_SPOT), 2), use_spot());
    scene.wait(40);
    let warned = scene.instances().remove(0);
    scene.change(|world| world.faults.budgets_unreadable = true);
    scene.change(|world| world.warn(&warned));
    scene.wait(15);
    assert_eq!(scene.sim.world.look().cluster.pods_on(&warned), 0);
}

#[test]
fn one_groups_hanging_reads_do_not_slow_anothers_replacements() {
    let time_to_switch = |calls: &[Call]| {
        let mut scene = Scene::new(nodes(Shape::Template, 3), use_spot());
        scene.add_serving(GroupSpec::new("other", Shape::Template, 1), use_spot());
        scene.obstruct(1, Effect::Hangs, calls);
        scene.until(|scene| scene.fleet() == (3, 0));
        scene.sim.now()
    };
    let (undisturbed, beside_hangs) = (time_to_switch(&[]), time_to_switch(&[Call::GroupDetails]));
    assert!(beside_hangs <= undisturbed + 15, "{beside_hangs} s against {undisturbed} s");
}

#[test]
fn the_autoscalers_raise_does_not_pass_for_one_of_ours_that_was_never_sent() {
    for gap in GAPS {
        let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Template, 2)), use_spot());
        scene.obstruct(0, Effect::Denied, &[Call::Protection]);
        scene.until(|scene| !scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. })).is_empty());
        scene.wait(gap);
        scene.autoscaler_adds(0, 1);
        scene.wait(40);
        scene.end_obstructions();
        scene.calms_down();
        assert_eq!(scene.group(|group| group.desired), 3);
    }
}

#[test]
fn a_lower_desired_whose_reply_hangs_is_not_written_again_over_the_autoscalers_raise() {
    for seed in 0..4 {
        let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Template, 2)), use_spot());
        scene.set_room(Room::Dry);
        scene.until(|scene| scene.group(|group| group.desired == 3));
        scene.change(|world| world.faults.rng.seed(seed));
        scene.obstruct(0, Effect::Hangs, &[Call::Update]);
        scene.until(|scene| scene.group(|group| group.desired == 2));
        scene.wait(17);
        scene.kill_daemon(200);
        scene.wait(150);
        scene.autoscaler_adds(0, 1);
        scene.end_obstructions();
        scene.calms_down();
        assert_eq!(scene.group(|group| group.desired), 3);
    }
}

#[test]
fn a_forced_drain_that_a_new_leader_inherits_goes_on_while_the_groups_writes_hang() {
    let mut scene = Scene::new(nodes(Shape::Mixed(Split::ALL_SPOT), 3), use_spot());
    scene.wait(40);
    let warned = scene.instances().remove(0);
    scene.change(|world| world.cluster.change_workloads(|workload| workload.budget = Some(0)));
    scene.obstruct(0, Effect::Denied, &[Call::EnterStandby]);
    scene.change(|world| world.warn(&warned));
    scene.wait(10);
    scene.kill_daemon(1);
    scene.end_obstructions();
    scene.obstruct(0, Effect::Hangs, Call::AWS_WRITES);
    scene.wait(6);
    scene.change(|world| world.cluster.change_workloads(|workload| workload.budget = None));
    scene.wait(12);
    assert_eq!(scene.sim.world.look().cluster.pods_on(&warned), 0);
}

#[test]
fn a_late_correction_of_the_owners_share_does_not_chase_awss_own_replacements() {
    for seed in 90..110 {
        let mut scene = Scene::new(nodes(MIXED, 5), use_spot());
        scene.add_serving(GroupSpec::new("other", MIXED, 5), use_spot());
        scene.change(|world| {
            world.quirks = Quirks { read_lag: 8, split_patience: 15, scale_in_delay: 6, ..Quirks::default() };
            world.faults.rng.seed(seed);
            world.faults.troubles.push(Trouble::with_aws(Effect::Takes { least: 0, most: 2 }));
        });
        scene.obstruct(1, Effect::Hangs, &[Call::GroupDetails]);
        scene.until(|scene| scene.fleet() == (5, 0));
        scene.wait(100 + seed as Seconds % 30);
        scene.owner_applies(0);
        scene.wait(200);
        scene.calms_down();
        assert_eq!(scene.fleet(), (5, 0));
    }
}

#[test]
fn a_raise_that_goes_out_in_a_cancelled_pass_is_not_taken_for_the_owners() {
    for seed in 300..330 {
        let on_demand = Wish { market: Some(Market::OnDemand), ..use_spot() };
        let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Mixed(Split::ALL_SPOT), 2)), on_demand);
        scene.change(|world| {
            world.faults.rng.seed(seed);
            (world.faults.throttle, world.faults.lose_reply, world.faults.cancel) = (0.2, 0.2, 0.1);
        });
        scene.wait(150);
        scene.calms_down();
        assert_eq!(scene.group(|group| group.desired), 2);
    }
}
