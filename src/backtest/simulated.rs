//! The two policies that are run in the simulated region: a group under the real reconciler, and one left to itself.

use std::{cell::RefCell, rc::Rc};

use super::{
    ledger::{Ledger, Level},
    scenario::{Change, FleetSpec, Scenario, Shift},
};
use crate::{
    model::{InstanceId, Market, Notice, Purchase, Settings, ShortageCause, TypeInfo, wish_name},
    sim::{GroupSpec, Happening, Quirks, Room, Seconds, Shape, Simulation, State, Timings, Workload, World},
};

/// The method's. It is fixed, so that figures compare.
const TIMINGS: Timings =
    Timings { boot: 0, join: 120, pod_start: 0, pod_stop: 30, volume_detach: 0, vanish: 0, retry: 60 };

/// The longest stretch of the history between two reports of progress.
const STRIDE: usize = 3600;

/// With settings, the group starts on on-demand and is managed. Without, it is all spot and has no manager.
pub fn run(scenario: &Scenario, settings: Option<&Settings>, mut progress: impl FnMut(f64)) -> Ledger {
    let (world, fleet) = (World::default(), &scenario.fleet);
    let ledger = Rc::new(RefCell::new(Ledger::open(scenario)));
    let mut simulation = Simulation::new(world.clone(), settings.cloned());
    let mut run_up_to = |end: Seconds| {
        for stop in (simulation.now()..end).step_by(STRIDE).chain([end - 1]) {
            simulation.run_until(stop);
            progress(stop as f64 / scenario.length as f64);
        }
    };
    let mut moments = scenario.moments();
    if let Some((_, first)) = moments.next() {
        let state = &mut *world.change();
        set_scene(state, scenario, first, settings.is_some());
        ledger.borrow_mut().set(0, level(state, fleet, None));
        let (ledger, fleet) = (ledger.clone(), fleet.clone());
        state.witness =
            Some(Box::new(move |state, happening| enter(&mut ledger.borrow_mut(), state, &fleet, happening)));
    }
    for (at, changes) in moments {
        // A change holds from its second on, so it comes before whatever else is due in that second.
        run_up_to(at);
        let state = &mut *world.change();
        state.now = at;
        apply(state, fleet, changes);
        ledger.borrow_mut().set(at, level(state, fleet, None));
    }
    run_up_to(scenario.length);
    ledger.take()
}

fn set_scene(state: &mut State, scenario: &Scenario, first: &[Change], managed: bool) {
    let FleetSpec { instance_type, nodes, on_demand_price } = &scenario.fleet;
    state.timings = TIMINGS;
    state.quirks =
        Quirks { retry_after_change: Some(10), standby_delay: 0, read_lag: 0, ec2_lag: 0, ..Quirks::default() };
    // A type's size matters only to a change of types, and there is none.
    let size = TypeInfo { architectures: Vec::new(), vcpus: 0, memory_mib: 0, gpus: 0, pods: 0 };
    state.catalog.types.insert(instance_type.clone(), (size, *on_demand_price));
    apply(state, &scenario.fleet, first);
    let spec = GroupSpec {
        types: vec![(instance_type.clone(), None)],
        zones: scenario.zones.clone(),
        ..GroupSpec::new("nodes", Shape::Template, *nodes)
    };
    if managed {
        state.queue = Some(Vec::new());
        // A pod of its own on each node makes every drain take as long as a pod takes to stop.
        state.cluster.add_workload(Workload { name: "work".into(), replicas: None, ..Workload::default() });
        state.add_group(spec.tagged("", wish_name(Market::Spot)));
    } else {
        state.add_group(GroupSpec { purchase: Purchase::Spot { max_price: None }, ..spec });
    }
}

fn apply(state: &mut State, fleet: &FleetSpec, changes: &[Change]) {
    for Change { zone, shift, .. } in changes {
        match *shift {
            Shift::Price(price) => state.set_spot_price(&fleet.instance_type, zone, price),
            Shift::Capacity(most) => state.set_room(zone, Room::Holds(most)),
        }
    }
}

fn enter(ledger: &mut Ledger, state: &State, fleet: &FleetSpec, happening: &Happening) {
    match happening {
        Happening::Launched(..) | Happening::Joined(_) => ledger.set(state.now, level(state, fleet, None)),
        Happening::Stopping(instance, _) => ledger.set(state.now, level(state, fleet, Some(instance))),
        Happening::Warned(_) => ledger.interruptions += 1,
        Happening::Told(_, Notice::Replaced(_)) => ledger.replacements += 1,
        Happening::Told(_, Notice::TrialFailed(cause)) if *cause != ShortageCause::Reclaimed => {
            ledger.failed_trials += 1;
        }
        _ => {}
    }
}

fn level(state: &State, fleet: &FleetSpec, stopping: Option<&InstanceId>) -> Level {
    let spot_prices = state.spot.prices.get(&fleet.instance_type);
    let mut level = Level::default();
    for instance in state.instances().filter(|instance| instance.is_alive() && Some(instance.id()) != stopping) {
        let (ready, price) = match instance.market {
            Market::Spot => (&mut level.ready_spot, spot_prices.and_then(|zones| zones.get(&instance.member.zone))),
            Market::OnDemand => (&mut level.ready_on_demand, None),
        };
        *ready += u32::from(instance.joined.is_some());
        level.rate += price.unwrap_or(&fleet.on_demand_price).dollars();
    }
    level
}
