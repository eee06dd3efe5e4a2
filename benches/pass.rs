//! The time and memory of one full pass of the real reconciler: at rest, with every group due, with every group
//! rolling at once, and with one large group rolling.
//!
//! `cargo bench --no-default-features --bench pass`. The simulated region stands in for the adapters, so this measures
//! observing, planning and acting, and not the parsing of AWS's replies. Memory is read from `/proc`, on Linux only.

mod memory;

use std::{
    env,
    process::Command,
    time::{Duration, Instant},
};

use minion_manager::{
    model::{Amount, Purchase, Settings, Split},
    reconcile::{Ports, Reconciler},
    sim::{CLUSTER, GroupSpec, Shape, Simulation, Timings, World},
};

const GROUP_SIZE: u32 = 10;
const PASSES: usize = 15;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Scene {
    AtRest,
    /// Every group is tagged, and the default --max-concurrent holds.
    AllDue,
    /// The same with --max-concurrent 100%.
    AllAtOnce,
    OneGroup,
}

/// With the numbers of nodes.
const SCENES: [(Scene, &[u32]); 4] = [
    (Scene::AtRest, &[50, 500, 5_000, 50_000]),
    (Scene::AllDue, &[50, 500, 5_000, 50_000]),
    (Scene::AllAtOnce, &[50, 500, 5_000]),
    (Scene::OneGroup, &[100, 1_000]),
];

fn main() {
    if let [_, scene, nodes] = &env::args().collect::<Vec<_>>()[..] {
        return measure(scene.parse().expect("a scene"), nodes.parse().expect("a number of nodes"));
    }
    println!("{:>11} {:>7} {:>12} {:>12} {:>12}", "scene", "nodes", "ms a pass", "MiB added", "writes");
    // Each in a process of its own, so that its peak memory is its own.
    for (scene, nodes) in SCENES.iter().flat_map(|(scene, sizes)| sizes.iter().map(move |nodes| (scene, nodes))) {
        print!("{scene:>11} {nodes:>7} ");
        let mut command = Command::new(env::current_exe().expect("its own path"));
        let output = command.args([scene.to_string(), nodes.to_string()]).output();
        print!("{}", String::from_utf8_lossy(&output.expect("it can run itself").stdout));
    }
}

fn measure(scene: Scene, nodes: u32) {
    let group_size = if scene == Scene::OneGroup { nodes } else { GROUP_SIZE };
    let world = fleet(nodes, group_size, scene != Scene::AtRest);
    let mut time = Simulation::new(world.clone(), None);
    time.run_for(60);
    let before = memory::kib("VmRSS");
    let max_concurrent = (scene == Scene::AllAtOnce).then_some(Amount::Percent(100));
    let settings = Settings { max_concurrent, ..Settings::DEFAULT };
    let ports = Ports { cloud: world.clone(), cluster: world.clone(), clock: world.clone() };
    let mut reconciler = Reconciler::new(ports, CLUSTER, settings);
    let mut total = Duration::ZERO;
    for _ in 0..PASSES {
        let began = Instant::now();
        let report = Simulation::finish(reconciler.pass()).expect("the simulation has no faults");
        let overview = reconciler.overview();
        total += began.elapsed();
        assert!(report.full && overview.groups.len() == (nodes / group_size) as usize);
        time.run_for(30);
    }
    let added = memory::mib_added(before);
    println!("{:>12.2} {added:>12} {:>12}", total.as_secs_f64() * 1000.0 / PASSES as f64, world.look().faults.writes);
}

/// Groups of all three kinds, tagged `use-spot`: on spot already, or on on-demand and so about to roll.
fn fleet(nodes: u32, group_size: u32, rolling: bool) -> World {
    let world = World::default();
    let mut state = world.change();
    state.stock_usual_types();
    state.timings = Timings { join: 30, ..Timings::default() };
    let split = if rolling { Split::ALL_ON_DEMAND } else { Split::ALL_SPOT };
    let shapes = [Shape::Configuration, Shape::Template, Shape::Mixed(split)];
    for (number, shape) in (0..nodes / group_size).zip(shapes.into_iter().cycle()) {
        let mut spec = GroupSpec::new(&format!("nodes-{number}"), shape, group_size).tagged("", "use-spot");
        if !rolling && !matches!(shape, Shape::Mixed(_)) {
            spec.purchase = Purchase::Spot { max_price: "0.09".parse().ok() };
        }
        state.add_group(spec);
    }
    drop(state);
    world
}
