//! Spot warnings while AWS is in trouble, and launches that go wrong only from our settings.

use itertools::iproduct;
use minion_manager::{
    model::Market,
    sim::{Effect, Shape, Trouble},
};

use crate::{
    run::{SHAPES, on_spot},
    scene::{Scene, nodes, use_spot},
    wish::Wish,
};

#[test]
fn a_warned_node_is_drained_at_once_whatever_aws_does() {
    let effects = [Effect::Throttled, Effect::Denied, Effect::Hangs, Effect::Takes { least: 9, most: 9 }];
    for (effect, delay) in iproduct!(effects, [0, 14, 31, 70]) {
        let mut scene = Scene::new(on_spot(Shape::Template, 3), use_spot());
        scene.wait(20);
        scene.trouble_aws(Trouble::with_aws(effect), 200);
        scene.wait(delay);
        let doomed = scene.instances().remove(0);
        scene.change(|world| world.warn(&doomed));
        scene.wait(5);
        assert!(scene.churn().1 > 0, "{effect:?}, warned after {delay} s");
        scene.wait(20);
        assert_eq!(scene.world().cluster.pods_on(&doomed), 0);
        scene.settles();
    }
}

fn ready_nodes(scene: &Scene) -> usize {
    scene.world().cluster.nodes.values().filter(|node| node.ready).count()
}

#[test]
fn a_group_that_cannot_grow_from_our_settings_returns_to_its_owners_and_says_so() {
    for (shape, (launch, join), first) in iproduct!(SHAPES, [(false, true), (true, false)], [true, false]) {
        let mut scene = Scene::new(nodes(shape, 2), Wish { fallback_after: Some("never"), ..use_spot() });
        if !first {
            scene.settles();
            scene.checker().ledger.calm = None;
        }
        scene.change(|world| (world.groups[0].ours_launch, world.groups[0].ours_join) = (launch, join));
        scene.wait(10);
        scene.autoscaler_adds(0, 2);
        scene.until(|scene| scene.shows_a_warning(0));
        scene.until(|scene| ready_nodes(scene) == 4);
        scene.until(|scene| scene.group(|group| group.instances.iter().all(|instance| instance.joins)));
        scene.change(|world| (world.groups[0].ours_launch, world.groups[0].ours_join) = (true, true));
        scene.settles();
        assert_eq!(scene.fleet(), (4, 0));
    }
}

#[test]
fn an_instance_of_ours_that_never_joined_is_replaced_after_the_group_has_left_spot() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), use_spot());
    scene.settles();
    scene.checker().ledger.calm = None;
    scene.change(|world| world.groups[0].ours_join = false);
    scene.autoscaler_adds(0, 1);
    scene.wait(5);
    scene.set_wish(0, Wish::of(Market::OnDemand));
    scene.settles();
    assert_eq!(scene.fleet(), (0, 2));
}

#[test]
fn a_no_spot_group_is_not_returned_to_its_owners_spot() {
    for shape in SHAPES {
        let mut scene = Scene::new(on_spot(shape, 2), Wish::of(Market::OnDemand));
        scene.settles();
        scene.checker().ledger.calm = None;
        scene.change(|world| world.groups[0].ours_launch = false);
        scene.autoscaler_adds(0, 1);
        scene.wait(900);
        assert!(scene.fleet() == (0, 2) && scene.shows_a_warning(0));
    }
}
