//! Stand-in types: what can happen to single pools, how such a group must end, and scenarios.

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use minion_manager::{
    model::{InstanceType, Launch, Market},
    sim::{Room, Shape, State},
};

use crate::{
    fleet::pick,
    rules::Case,
    run::{Run, SHAPES, on_spot},
    scene::{Scene, nodes, use_spot},
    wish::Wish,
};

const OWN: &str = "m5.large";
/// Cheapest first.
const STAND_INS: [&str; 3] = ["m5a.large", "m6a.large", "m6i.large"];

fn set_room(world: &mut State, types: &[&str], room: Room) {
    for (name, zone) in iproduct!(types, State::ZONES) {
        world.set_pool_room(&(*name).into(), &zone.into(), room);
    }
}

pub fn a_pool_dries(run: &mut Run, rng: &mut Rng, _: usize) {
    let types = pick(rng, &[&[OWN][..], &[OWN, "m5a.large"], &STAND_INS]);
    let (room, cheapest_first) = (pick(rng, &[Room::Dry, Room::Holds(0), Room::Unlimited]), rng.bool());
    let mut world = run.world();
    world.note(|| format!("spot room for {types:?}: {room:?}; launches take the cheapest type: {cheapest_first}"));
    world.pools.cheapest_first = cheapest_first.then(Vec::new);
    set_room(&mut world, types, room);
}

pub fn a_type_never_joins(run: &mut Run, rng: &mut Rng, _: usize) {
    let (name, mut world) = (pick(rng, &STAND_INS[..2]), run.world());
    world.note(|| format!("instances of {name} never join, and launches take the cheapest type"));
    world.pools.cheapest_first = Some(Vec::new());
    world.pools.never_join.insert(name.into());
}

pub fn clear_the_pools(world: &mut State) {
    set_room(world, &[&[OWN][..], &STAND_INS].concat(), Room::Unlimited);
    world.pools.never_join.clear();
}

fn listed(launch: &Launch) -> Vec<&str> {
    let overrides = launch.mixed().into_iter().flat_map(|policy| policy.overrides.iter());
    overrides.filter_map(|entry| entry.instance_type.as_ref()).map(InstanceType::as_str).collect()
}

/// The owner's types come first, and then only types of the first one's size, or else the group says that it has none.
pub fn are_listed(Case { world, group, .. }: Case) -> bool {
    let own = world.catalog.resolve(&group.declared.source()).and_then(|blueprint| blueprint.instance_type.as_ref());
    let mut owners = listed(&group.declared);
    owners.extend(own.filter(|_| owners.is_empty()).map(InstanceType::as_str));
    let has_none = world.shown.get(&group.name).is_some_and(|shown| shown.iter().any(|it| it.label == "no_stand_ins"));
    match listed(&group.launch).strip_prefix(&owners[..]) {
        Some([]) => has_none,
        Some(others) => owners[0] == OWN && others.iter().all(|name| STAND_INS.contains(name)),
        None => has_none && group.launch.mixed().is_none(),
    }
}

fn auto() -> Wish {
    Wish { auto: true, ..use_spot() }
}

fn running(scene: &Scene) -> Vec<String> {
    scene.group(|group| {
        let alive = group.instances.iter().filter(|instance| instance.is_alive());
        alive.map(|instance| format!("{} {}", instance.member.instance_type, instance.market)).sorted().collect()
    })
}

fn lists(scene: &Scene, name: &str) -> bool {
    scene.group(|group| listed(&group.launch).contains(&name))
}

/// One node of the owner's type on spot, with the stand-ins listed and the cheapest launched first.
fn listing() -> Scene {
    let mut scene = Scene::new(on_spot(Shape::Template, 1), auto());
    scene.change(|world| world.pools.cheapest_first = Some(Vec::new()));
    scene.until(|scene| lists(scene, STAND_INS[0]));
    scene.wait(30);
    scene
}

#[test]
fn a_group_of_any_shape_reaches_spot_on_a_stand_in() {
    for shape in SHAPES {
        let mut scene = Scene::new(nodes(shape, 2), auto());
        scene.change(|world| set_room(world, &[OWN, "m5a.large", "m6a.large"], Room::Dry));
        scene.settles();
        assert_eq!((running(&scene), scene.churn().0), (vec!["m6i.large spot".to_owned(); 2], 2), "{shape:?}");
    }
}

#[test]
fn with_every_pool_dry_on_demand_is_of_the_owners_type() {
    let mut scene = listing();
    scene.change(|world| set_room(world, &[&[OWN][..], &STAND_INS].concat(), Room::Dry));
    scene.autoscaler_adds(0, 1);
    scene.until(|scene| scene.fleet() == (1, 1));
    assert_eq!(running(&scene), ["m5.large on-demand", "m5.large spot"]);
    scene.change(|world| set_room(world, &["m6a.large"], Room::Unlimited));
    scene.settles();
    assert_eq!(running(&scene), ["m5.large spot", "m6a.large spot"]);
}

#[test]
fn only_the_nodes_of_a_stand_in_that_turns_dear_are_replaced() {
    let mut scene = listing();
    scene.autoscaler_adds(0, 1);
    scene.until(|scene| running(scene) == ["m5.large spot", "m5a.large spot"]);
    let cost = |scene: &Scene, price: &str| {
        let price = price.parse().unwrap();
        scene.change(|world| {
            State::ZONES.iter().for_each(|zone| world.set_spot_price(&"m5a.large".into(), &(*zone).into(), price))
        });
    };
    // Against its own on-demand price it would stay cheap.
    scene.change(|world| world.catalog.types.get_mut(&"m5a.large".into()).unwrap().1 = "0.2".parse().unwrap());
    cost(&scene, "0.0816");
    scene.wait(400);
    assert!(lists(&scene, "m5a.large") && scene.churn().0 == 1);
    cost(&scene, "0.09");
    scene.until(|scene| running(scene) == ["m5.large spot", "m6a.large spot"]);
    assert!(!lists(&scene, "m5a.large") && scene.churn().0 == 2);
}

#[test]
fn a_type_that_never_joins_is_barred_for_a_day_even_through_a_restart() {
    for added in [1_u8, 2] {
        let mut scene = listing();
        scene.change(|world| _ = world.pools.never_join.insert("m5a.large".into()));
        scene.autoscaler_adds(0, added.into());
        scene.until(|scene| scene.shown(0).contains(&"type_barred"));
        scene.kill_daemon(15);
        scene.settles();
        assert!(scene.shows_a_warning(0) && !lists(&scene, "m5a.large") && lists(&scene, "m6a.large"));
        assert_eq!((scene.fleet(), scene.churn()), ((1 + usize::from(added), 0), (2 + u32::from(added), 0)));
        scene.checker().ledger.calm = None;
        scene.wait(23 * 3600);
        assert!(!lists(&scene, "m5a.large"));
        scene.wait(3600);
        assert!(lists(&scene, "m5a.large"));
    }
}

#[test]
fn without_the_tag_new_launches_are_of_the_owners_type_and_running_stand_ins_stay() {
    let mut scene = listing();
    scene.autoscaler_adds(0, 1);
    scene.until(|scene| scene.fleet() == (2, 0));
    scene.set_wish(0, use_spot());
    scene.settles();
    assert_eq!(
        (running(&scene), lists(&scene, "m5a.large")),
        (vec!["m5.large spot".into(), "m5a.large spot".into()], false)
    );
}

#[test]
fn a_shortage_in_a_group_without_stand_ins_names_them() {
    let mut scene = Scene::new(nodes(Shape::Template, 1), Wish::of(Market::Spot));
    scene.change(|world| set_room(world, &[OWN], Room::Dry));
    scene.until(|scene| scene.shown(0).contains(&"stand_ins_would_help"));
    scene.calms_down();
    assert!(scene.shown(0).is_empty());
}
