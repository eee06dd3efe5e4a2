//! Simulated fleets for the tests of the operator's commands.

use crate::{
    model::Settings,
    reconcile::{Ports, Reconciler},
    sim::{CLUSTER, Daemon, GroupSpec, Shape, Simulation, World},
};

/// Groups of two on-demand nodes, tagged `use-spot`.
pub fn world(groups: &[(&str, Shape)]) -> World {
    let world = World::default();
    let mut state = world.change();
    state.quirks.read_lag = 0;
    state.stock_usual_types();
    for (name, shape) in groups {
        state.add_group(GroupSpec::new(name, *shape, 2).tagged("", "use-spot"));
    }
    drop(state);
    wait(&world, 1);
    world
}

/// A change shows in reads only once time has moved.
pub fn wait(world: &World, seconds: i64) {
    Simulation::new(world.clone(), None).run_for(seconds);
}

pub fn run_daemon(world: &World, seconds: i64) {
    Simulation::new(world.clone(), Some(Settings::DEFAULT)).run_for(seconds);
}

pub fn reconciler(world: &World) -> Daemon {
    let ports = Ports { cloud: world.clone(), cluster: world.clone(), clock: world.clone() };
    Reconciler::new(ports, CLUSTER, Settings::DEFAULT)
}
