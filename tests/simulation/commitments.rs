//! Commitments that come and go.

use fastrand::Rng;
use minion_manager::{
    model::{CommitmentMode, Market, Options, seconds},
    sim::{GroupSpec, Purchases, Shape, State},
};

use crate::{
    fleet::{chance, pick},
    run::{Run, SHAPES, on_spot},
    scene::{Scene, behind_a_load_balancer, nodes, use_spot},
};

const READING_INTERVAL: i64 = 40;

fn use_them(options: &mut Options) {
    options.commitments.mode = CommitmentMode::Use;
    options.commitments.refresh_interval = seconds(READING_INTERVAL);
}

/// A sixth of the seeds use commitments, and keep the ledger.
pub fn equip(run: &mut Run, rng: &mut Rng) {
    if chance(rng, 17) {
        use_them(&mut run.sim.options);
        run.sim.ledger_interval = Some(seconds(45));
        come_or_go(run, rng);
    }
}

/// Before each mishap of the storm.
pub fn stir(run: &mut Run, rng: &mut Rng) {
    if run.sim.options.commitments.mode == CommitmentMode::Use && chance(rng, 35) {
        come_or_go(run, rng);
    }
}

/// The calm begins once the daemon has had time for two good readings, also after a denial.
pub fn end(run: &mut Run) {
    if run.sim.options.commitments.mode == CommitmentMode::Use {
        run.world().purchases = Purchases::default();
        run.sim.run_for(15 * READING_INTERVAL);
    }
}

fn come_or_go(run: &mut Run, rng: &mut Rng) {
    let mut purchases = Purchases::default();
    for _ in 0..rng.u32(0..=2) {
        let zone = chance(rng, 30).then(|| pick(rng, &State::ZONES).into());
        purchases.reservations.push((pick(rng, &["m5.large", "m5.xlarge", "m6i.large"]).into(), rng.u32(1..=2), zone));
    }
    purchases.savings_plan = pick(rng, &["", "", "0.1", "0.3"]).parse().ok();
    purchases.other_instances = vec!["m5.large".into(); rng.usize(0..=1)];
    purchases.unreadable = chance(rng, 20);
    run.world().note(|| format!("{purchases:?}"));
    run.world().purchases = purchases;
}

fn using(mut scene: Scene, reserved: u32, zone: Option<&str>) -> Scene {
    use_them(&mut scene.sim.options);
    scene.world().purchases.reservations = vec![("m5.large".into(), reserved, zone.map(Into::into))];
    scene
}

fn on_demand_nodes(scene: &Scene) -> usize {
    scene.sim.world.look().groups.iter().map(|group| group.count(Market::OnDemand)).sum()
}

#[test]
fn covered_nodes_stay_until_two_readings_agree_that_they_are_not() {
    for shape in SHAPES {
        let mut scene = using(Scene::new(nodes(shape, 3), use_spot()), 2, None);
        scene.wait(900);
        assert_eq!((scene.fleet(), scene.churn().0, scene.shown(0)), ((1, 2), 1, vec!["committed"]), "{shape:?}");
        let bought = std::mem::take(&mut scene.world().purchases);
        scene.wait(READING_INTERVAL);
        scene.world().purchases = bought;
        scene.wait(300);
        assert_eq!(scene.churn().0, 1, "{shape:?}");
        scene.calms_down();
        assert_eq!((scene.fleet(), scene.churn().0), ((3, 0), 3), "{shape:?}");
    }
}

#[test]
fn a_zonal_reservation_keeps_or_brings_back_the_node_in_its_zone() {
    for (spec, launches) in SHAPES.into_iter().flat_map(|shape| [(nodes(shape, 3), 2), (on_spot(shape, 3), 1)]) {
        let mut scene = using(Scene::new(spec, use_spot()), 1, Some("zone-b"));
        scene.wait(900);
        let zones: Vec<_> = scene.group(|group| {
            let on_demand = group.instances.iter().filter(|instance| instance.market == Market::OnDemand);
            on_demand.map(|instance| instance.member.zone.to_string()).collect()
        });
        assert_eq!((zones, scene.churn().0), (vec!["zone-b".into()], launches));
    }
}

#[test]
fn nothing_moves_before_a_good_reading_and_the_count_holds_through_bad_ones_and_a_restart() {
    for shape in SHAPES {
        let mut scene = using(Scene::new(nodes(shape, 2), use_spot()), 1, None);
        scene.world().purchases.unreadable = true;
        scene.wait(300);
        let writes = scene.world().faults.writes;
        assert_eq!((writes, scene.shown(0)), (0, vec!["commitments_unknown"]), "{shape:?}");
        scene.world().purchases.unreadable = false;
        scene.wait(900);
        scene.world().purchases.unreadable = true;
        scene.wait(300);
        scene.kill_daemon(1);
        scene.wait(300);
        assert_eq!((scene.fleet(), scene.churn().0), ((1, 1), 1), "{shape:?}");
    }
}

#[test]
fn groups_share_a_commitment_and_none_takes_it_over_while_another_is_replacing() {
    for is_on_spot in [false, true] {
        let spec = |name: &str| {
            let mut spec = if is_on_spot { on_spot(Shape::Template, 3) } else { nodes(Shape::Template, 3) };
            spec.name = name.into();
            spec
        };
        let mut scene = using(Scene::new(behind_a_load_balancer(spec("a")), use_spot()), 4, None);
        ["b", "c"].iter().for_each(|name| scene.add_serving(spec(name), use_spot()));
        scene.wait(1500);
        assert_eq!((on_demand_nodes(&scene), scene.churn().0), (4, if is_on_spot { 4 } else { 5 }));
    }
}

#[test]
fn a_declared_floor_needs_no_reading() {
    let mut scene = Scene::new(nodes(Shape::Template, 3), use_spot());
    scene.sim.options.commitments.on_demand_floor = "0.15".parse().unwrap();
    scene.world().purchases.unreadable = true;
    scene.wait(900);
    assert_eq!((scene.fleet(), scene.churn().0), ((1, 2), 1));
}

#[test]
fn a_typo_in_the_group_that_holds_the_floor_costs_another_no_node() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.sim.options.commitments.on_demand_floor = "0.19".parse().unwrap();
    scene.add_serving(GroupSpec { name: "other".into(), ..on_spot(Shape::Template, 2) }, use_spot());
    scene.wait(300);
    scene.world().set_tag(0, "/window", Some("whenever"));
    scene.wait(600);
    assert_eq!((on_demand_nodes(&scene), scene.churn().0), (2, 0));
}

#[test]
fn by_default_the_tag_is_obeyed_and_what_that_leaves_idle_is_told_once() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.world().purchases.reservations = vec![("m5.large".into(), 1, None)];
    scene.wait(3 * 3600);
    assert_eq!(scene.fleet(), (2, 0));
    assert_eq!(scene.world().announced.iter().filter(|(.., name)| *name == "CommitmentsIdle").count(), 1);
}
