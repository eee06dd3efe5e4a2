//! A stop in mid-replacement leaves the group larger. It must hurt no node, and be made good when work goes on.

use minion_manager::{
    model::{InstanceId, Lifecycle, Market, Split},
    sim::{Call, Effect, GroupSpec, Shape},
};

use crate::{
    scene::{Scene, behind_a_load_balancer, has, nodes, use_spot},
    wish::Wish,
};

fn stopped() -> Wish {
    Wish { not_terminate: true, ..use_spot() }
}

fn desired(scene: &Scene) -> u32 {
    scene.group(|group| group.desired)
}

fn with_a_heavier_successor(wish: Wish) -> Scene {
    let types = vec![("m5.large".into(), Some(1)), ("m5.xlarge".into(), Some(2))];
    let spec = GroupSpec { types, ..nodes(Shape::Mixed(Split::ALL_ON_DEMAND), 3) };
    Scene::new(spec, Wish { types: vec!["m5.xlarge"], ..wish })
}

/// Its new node never joins, so the replacement is undone and that instance is spare.
fn retiring_a_spare(obstructed: Call) -> (Scene, InstanceId) {
    let mut scene = Scene::new(behind_a_load_balancer(nodes(Shape::Template, 2)), use_spot());
    scene.change(|world| world.groups[0].nodes_join = false);
    scene.obstruct(0, Effect::Denied, &[Call::Terminate, obstructed]);
    let spare = scene.until_a_launch();
    scene.change(|world| world.groups[0].nodes_join = true);
    scene.until(|scene| scene.group(|group| has(group, Lifecycle::Standby)));
    (scene, spare)
}

#[test]
fn a_heavier_new_node_costs_no_other_its_place_and_is_made_good() {
    let mut scene = with_a_heavier_successor(use_spot());
    scene.until_a_launch();
    scene.set_wish(0, Wish { types: vec!["m5.xlarge"], ..stopped() });
    scene.wait(600);
    assert_eq!((scene.fleet(), desired(&scene), scene.churn().1), ((1, 3), 5, 0));
    scene.set_wish(0, Wish { types: vec!["m5.xlarge"], ..use_spot() });
    scene.settles();
    assert_eq!(desired(&scene), 3);
}

#[test]
fn a_request_under_not_terminate_takes_only_its_own_node() {
    let mut scene = with_a_heavier_successor(stopped());
    let old = scene.instances();
    scene.ask_to_replace(0, &old[2]);
    scene.settles();
    assert_eq!((&scene.instances()[..2], scene.fleet(), desired(&scene)), (&old[..2], (1, 2), 4));
}

#[test]
fn a_stop_that_is_lifted_before_a_spare_has_returned_leaves_no_node_more() {
    let (mut scene, _) = retiring_a_spare(Call::ExitStandby);
    scene.set_wish(0, stopped());
    scene.wait(90);
    scene.set_wish(0, use_spot());
    scene.calms_down();
    assert_eq!((scene.fleet(), desired(&scene)), ((2, 0), 2));
}

#[test]
fn the_group_shrinks_again_though_the_added_node_was_replaced_meanwhile() {
    let (mut scene, spare) = retiring_a_spare(Call::Terminate);
    scene.set_wish(0, stopped());
    scene.until(|scene| desired(scene) == 3);
    scene.wait(60);
    scene.change(|world| world.kill_instance(&spare));
    scene.wait(120);
    scene.set_wish(0, use_spot());
    scene.calms_down();
    assert_eq!((scene.fleet(), desired(&scene)), ((2, 0), 2));
}

#[test]
fn zones_that_a_stop_has_left_uneven_cost_no_node() {
    let mut spec = nodes(Shape::Template, 3);
    spec.zones.truncate(2);
    let mut scene = Scene::new(spec, use_spot());
    scene.change(|world| world.groups[0].rebalances_zones = true);
    let old = scene.instances();
    scene.until_a_launch();
    scene.set_wish(0, Wish::default());
    scene.wait(900);
    assert_eq!(scene.instances()[..3], old);
    assert_eq!(scene.group(|group| (group.count(Market::OnDemand), group.desired)), (3, 5));
}

#[test]
fn zones_that_aws_evens_out_in_two_steps_after_a_stop_cost_no_node() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.change(|world| world.groups[0].rebalances_zones = true);
    let (old, new) = (scene.instances().remove(0), scene.until_a_launch());
    scene.set_wish(0, Wish::default());
    scene.wait(900);
    assert_eq!(scene.instances()[..2], [old, new]);
}
