//! Workloads that nobody has prepared for us: how seeds get them, and scenarios of each.

use fastrand::Rng;
use minion_manager::{
    model::Market,
    sim::{GroupSpec, Habits, Seconds, Shape, Workload},
};

use crate::{
    fleet::{chance, pick},
    run::{Run, brisk_settings},
    scene::{Scene, nodes, use_spot},
};

/// Longer than it takes to launch the next node.
const SLOW_START: Seconds = 120;

/// Gives some of a seed's workloads requests, a slow start, or a selector that only one node meets.
pub fn add_habits(run: &Run, rng: &mut Rng) {
    let mut world = run.world();
    world.cluster.old_rights = chance(rng, 8);
    for at in 0..world.cluster.workloads.len() {
        let Workload { group, replicas, ref zone, .. } = world.cluster.workloads[at];
        let mut habits = Habits::default();
        habits.roams = zone.is_none() && chance(rng, 30);
        habits.cpu = pick(rng, &[0, 0, 400, 900]);
        habits.warm_up = pick(rng, &[0, 0, 0, 15, SLOW_START]);
        habits.licensed = replicas == Some(1) && chance(rng, 15);
        if habits.licensed {
            let first = world.groups[group].instances[0].id().clone();
            world.cluster.license(first);
        }
        world.note(|| format!("workload {at}: {habits:?}"));
        world.cluster.change_habits(at, |old| *old = habits);
    }
}

pub fn a_job_starts(run: &mut Run, rng: &mut Rng, group: usize) {
    add_job(run, group, pick(rng, &[20, 100, 400]));
}

fn add_job(run: &Run, group: usize, duration: Seconds) {
    let mut world = run.world();
    let (name, end) = (format!("job{}", world.cluster.workloads.len()).into(), world.now + duration);
    world.note(|| format!("group {group}: {name} runs until {end}"));
    let job = world.cluster.add_workload(Workload { name, group, replicas: Some(1), ..Workload::default() });
    world.cluster.change_habits(job, |habits| habits.job_until = Some(end));
}

/// The owners take away what would keep a node for good. Slow starts stay.
pub fn relent(run: &Run) {
    let cluster = &mut run.world().cluster;
    for workload in 0..cluster.workloads.len() {
        cluster.change_habits(workload, |habits| (habits.cpu, habits.licensed) = (0, false));
    }
}

/// A group whose workload, of one replica more than it has nodes, has been running for a while.
fn running(spec: GroupSpec, habits: impl FnOnce(&mut Habits)) -> Scene {
    let mut scene = Scene::new(spec, Default::default());
    scene.world().cluster.change_habits(0, habits);
    scene.wait(5 * SLOW_START);
    scene
}

fn ready(scene: &Scene) -> usize {
    scene.sim.world.look().ready_pods(0).count()
}

#[test]
fn a_slow_service_without_a_budget_never_goes_dark() {
    for size in [1, 3] {
        let mut scene = running(nodes(Shape::Template, size), |habits| habits.warm_up = 60);
        scene.set_wish(0, use_spot());
        scene.until(|scene| {
            assert!(ready(scene) > 0);
            scene.fleet() == (size as usize, 0)
        });
        scene.settles();
        assert_eq!(scene.churn(), (size, size + 1));
    }
}

#[test]
fn groups_that_share_a_workload_leave_it_a_ready_pod() {
    let mut run = Run::new(brisk_settings(), true);
    (0..3)
        .for_each(|n| _ = run.add_group(GroupSpec::new(&format!("zone-{n}"), Shape::Template, 1), Default::default()));
    run.world().cluster.add_workload(Workload { name: "web".into(), replicas: Some(3), ..Workload::default() });
    run.world().cluster.change_habits(0, |habits| (habits.roams, habits.warm_up) = (true, 40));
    run.sim.run_for(100);
    run.groups().for_each(|at| run.set_wish(at, use_spot()));
    let is_done = run.sim.run_till(600, |world| {
        assert!(world.ready_pods(0).next().is_some());
        world.instances().all(|instance| instance.market == Market::Spot)
    });
    assert!(is_done && run.violation().is_none(), "{}", run.timeline());
}

#[test]
fn a_successor_that_is_not_ready_in_time_stops_the_group_with_a_warning() {
    let mut scene = running(nodes(Shape::Template, 3), |habits| habits.warm_up = 2000);
    scene.wait(2000);
    scene.set_wish(0, use_spot());
    scene.wait(1200);
    assert_eq!((scene.fleet(), scene.shown(0)), ((1, 2), vec!["awaiting_workloads"]));
    assert!(scene.shows_a_warning(0));
    scene.world().cluster.change_habits(0, |habits| habits.warm_up = 0);
    scene.settles();
}

#[test]
fn a_label_set_by_hand_costs_one_launch_and_keeps_only_its_own_node() {
    let mut scene = running(nodes(Shape::Template, 3), |_| {});
    let kept = scene.instances().remove(0);
    scene.change(|world| {
        let solver = Workload { name: "solver".into(), replicas: Some(1), ..Workload::default() };
        let solver = world.cluster.add_workload(solver);
        world.cluster.change_habits(solver, |habits| habits.licensed = true);
        world.cluster.license(kept.clone());
    });
    scene.set_wish(0, use_spot());
    scene.wait(3 * 3600);
    assert_eq!((scene.fleet(), scene.churn().0, scene.shown(0)), ((2, 1), 3, vec!["node_blocked"]));
    let home = scene.instances().into_iter().find(|id| *id != kept).unwrap();
    scene.world().cluster.license(home);
    scene.settles();
}

#[test]
fn a_pod_that_is_too_big_for_the_new_type_costs_no_launch() {
    let spec = GroupSpec { types: vec![("m5.xlarge".into(), None)], ..nodes(Shape::Template, 1) };
    let mut scene = running(spec, |habits| habits.cpu = 1500);
    scene.set_wish(0, crate::wish::Wish { types: vec!["m5.large"], ..use_spot() });
    scene.wait(600);
    assert_eq!(scene.churn(), (0, 0));
    assert!(scene.shown(0).contains(&"node_blocked"));
}

#[test]
fn a_job_that_lands_during_a_replacement_keeps_its_node_and_no_spare() {
    let mut scene = running(nodes(Shape::Template, 1), |_| {});
    scene.set_wish(0, use_spot());
    scene.until_a_launch();
    add_job(&scene, 0, 900);
    scene.wait(600);
    assert_eq!((scene.fleet(), scene.churn(), scene.shown(0)), ((0, 1), (1, 0), vec!["node_blocked"]));
    scene.settles();
}

#[test]
fn with_the_rights_of_the_first_release_the_nodes_move_and_one_warning_says_what_is_missing() {
    let mut scene = running(nodes(Shape::Template, 3), |habits| habits.warm_up = 30);
    scene.world().cluster.old_rights = true;
    scene.set_wish(0, use_spot());
    scene.settles();
    assert_eq!(scene.timeline().matches("cannot get deployments").count(), 1);
}
