//! A crash at every write: each scenario is run once cleanly, then again with a crash before and after each of its writes,
//! and must always end the same way.

use itertools::iproduct;
use minion_manager::{
    model::Market,
    sim::{CrashPoint, GroupSpec, Room, Shape},
};

use crate::{
    calm::reach_and_stay,
    run::{Run, SHAPES, brisk_settings, on_spot},
    wish::Wish,
};

/// What a crash may change of the number of launches.
#[derive(PartialEq)]
enum Launches {
    Same,
    /// The scenario lets attempts fail for a fixed time, and a crash changes how many fit into it.
    MayDiffer,
}

/// Everything that an owner could see of the end.
fn ending(run: &Run, launches: &Launches) -> String {
    let world = run.world();
    let groups = world.groups.iter().map(|group| {
        let mut fleet: Vec<_> =
            group.instances.iter().map(|instance| (instance.market, instance.member.instance_type.clone())).collect();
        fleet.sort();
        format!("{:?}", (group.min, group.desired, group.max, &group.launch, group.hooks, fleet))
    });
    let launches = (*launches == Launches::Same).then(|| run.checker().launches);
    format!("{:?}", (groups.collect::<Vec<_>>(), world.catalog.sources.keys(), launches))
}

fn survives_every_crash(launches: Launches, scenario: impl Fn(&mut Run, Shape)) {
    for shape in SHAPES {
        let play = |crash_at, with_timeline| {
            let mut settings = brisk_settings();
            settings.manage_control_plane = true;
            let mut run = Run::new(settings, with_timeline);
            run.sim.restart_delay = 4;
            run.world().queue = Some(Vec::new());
            run.world().faults.crash_at = crash_at;
            scenario(&mut run, shape);
            reach_and_stay(&mut run, true);
            run
        };
        let clean = play(None, true);
        assert!(clean.violation().is_none(), "{shape:?} with no crash:\n{}", clean.timeline());
        let writes = clean.world().faults.writes;
        assert!(writes > 10, "the scenario does next to nothing");
        for point in (0..writes).flat_map(|write| [CrashPoint::Before(write), CrashPoint::After(write)]) {
            let run = play(Some(point), false);
            let (end, clean_end) = (ending(&run, &launches), ending(&clean, &launches));
            assert!(
                run.violation().is_none() && end == clean_end,
                "{shape:?} with a crash {point:?}:\n{}\nends   {end}\nand not {clean_end}",
                play(Some(point), true).timeline()
            );
        }
    }
}

#[test]
fn going_to_spot_and_back() {
    survives_every_crash(Launches::Same, |run, shape| {
        run.add_serving(GroupSpec::new("nodes", shape, 2), Wish::of(Market::Spot));
        reach_and_stay(run, true);
        run.set_wish(0, Wish::of(Market::OnDemand));
    });
}

#[test]
fn behind_a_load_balancer_at_a_fixed_size() {
    survives_every_crash(Launches::Same, |run, shape| {
        let mut spec = GroupSpec { min: 1, max: 1, ..GroupSpec::new("ingress", shape, 1) };
        spec.traits.load_balanced = true;
        run.add_serving(spec, Wish::of(Market::Spot));
    });
}

#[test]
fn a_trial_that_finds_no_spot() {
    survives_every_crash(Launches::Same, |run, shape| {
        run.add_serving(GroupSpec { min: 1, max: 1, ..GroupSpec::new("nodes", shape, 1) }, Wish::of(Market::Spot));
        run.set_room(Room::Dry);
        run.sim.run_till(600, |world| !world.groups[0].instances[0].is_counted());
        run.sim.run_till(600, |world| world.groups[0].instances[0].is_counted() && world.groups[0].max == 1);
        run.set_room(Room::Unlimited);
    });
}

#[test]
fn a_new_node_that_never_joins() {
    survives_every_crash(Launches::MayDiffer, |run, shape| {
        run.add_serving(GroupSpec::new("nodes", shape, 1), Wish::of(Market::Spot));
        run.world().groups[0].nodes_join = false;
        run.sim.run_till(600, |world| world.groups[0].instances.len() == 2);
        run.world().groups[0].nodes_join = true;
    });
}

#[test]
fn a_drain_that_fails_once() {
    survives_every_crash(Launches::Same, |run, shape| {
        run.add_serving(GroupSpec::new("nodes", shape, 1), Wish::of(Market::Spot));
        run.world().cluster.change_workloads(|workload| workload.stuck = true);
        run.sim.run_for(150);
        run.world().cluster.change_workloads(|workload| workload.stuck = false);
    });
}

#[test]
fn a_warning_during_a_shortage() {
    survives_every_crash(Launches::MayDiffer, |run, shape| {
        let spec = on_spot(shape, 2);
        run.add_serving(spec, Wish::of(Market::Spot));
        run.set_room(Room::Dry);
        let doomed = run.world().groups[0].instances[0].id().clone();
        run.world().warn(&doomed);
        run.sim.run_till(600, |world| world.groups[0].count(Market::OnDemand) == 1);
        run.set_room(Room::Unlimited);
    });
}

#[test]
fn a_change_of_types_with_a_surge() {
    survives_every_crash(Launches::Same, |run, shape| {
        let wish =
            Wish { types: vec!["m6i.large", "m6a.large"], base: Some(1), surge: Some(2), ..Wish::of(Market::Spot) };
        run.add_serving(GroupSpec::new("nodes", shape, 3), wish);
    });
}

#[test]
fn a_control_plane() {
    survives_every_crash(Launches::Same, |run, shape| {
        for number in 0..3 {
            let mut spec = GroupSpec { min: 1, max: 1, ..GroupSpec::new(&format!("master-{number}"), shape, 1) };
            spec.tags.push(("k8s.io/role/control-plane".into(), "1".into()));
            run.add_group(spec, Wish::of(Market::Spot));
        }
    });
}

/// Deadlines run out while no daemon is at work, and a mixed group launches on a split whose standby was cut off.
fn survives_a_crash_loop(wish: Market, spec: impl Fn(Shape) -> GroupSpec) {
    for (restart_delay, first, protection_holds) in iproduct!((4..=60).step_by(7), 0..SHAPES.len(), [true, false]) {
        let mut run = Run::new(brisk_settings(), true);
        run.sim.restart_delay = restart_delay;
        run.world().quirks.protection_holds = protection_holds;
        run.world().faults.crash_loop = true;
        for (number, shape) in SHAPES.into_iter().cycle().skip(first).take(SHAPES.len()).enumerate() {
            run.add_serving(
                GroupSpec { name: format!("nodes-{number}").as_str().into(), ..spec(shape) },
                Wish::of(wish),
            );
        }
        let nodes = run.world().instances().count();
        let arrived = run.sim.run_till(7200, |world| world.instances().all(|instance| instance.market == wish));
        run.world().faults.crash_loop = false;
        reach_and_stay(&mut run, true);
        let launches = run.checker().launches;
        assert!(
            arrived && launches as usize == nodes && run.violation().is_none(),
            "{launches} launches for {nodes} nodes, with restarts after {restart_delay} s:\n{}",
            run.timeline()
        );
    }
}

#[test]
fn a_crash_loop_on_the_way_to_spot() {
    survives_a_crash_loop(Market::Spot, |shape| GroupSpec::new("nodes", shape, 2));
}

#[test]
fn a_crash_loop_on_the_way_to_on_demand() {
    survives_a_crash_loop(Market::OnDemand, |shape| on_spot(shape, 2));
}

#[test]
fn a_crash_loop_behind_a_load_balancer() {
    survives_a_crash_loop(Market::Spot, |shape| {
        let mut spec = GroupSpec { min: 1, max: 1, ..GroupSpec::new("ingress", shape, 1) };
        spec.traits.load_balanced = true;
        spec
    });
}
