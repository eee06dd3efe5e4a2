//! The two policies that are run in the simulated region: a group under the real reconciler, and one left to itself.

use std::{cell::RefCell, rc::Rc};

use super::{
    ledger::{Ledger, Level},
    scenario::{Change, FleetSpec, Scenario, Shift},
};
use crate::{
    model::{
        InstanceId, InstanceType, Market, Member, Notice, Price, Purchase, Settings, ShortageCause, Split, TypeInfo,
        wish_name,
    },
    sim::{GroupSpec, Happening, Quirks, Room, Seconds, Shape, Simulation, State, Timings, Workload, World},
};

/// The method's. It is fixed, so that figures compare.
const TIMINGS: Timings =
    Timings { boot: 0, join: 120, pod_start: 0, pod_stop: 30, volume_detach: 0, vanish: 0, retry: 60 };

/// The longest stretch of the history between two reports of progress.
const STRIDE: usize = 3600;

/// With settings, the group starts on on-demand and is managed. Without, it is all spot and has no manager.
pub fn run(scenario: &Scenario, settings: Option<&Settings>, mut progress: impl FnMut(f64)) -> Ledger {
    let (world, meter) =
        (World::default(), Meter { types: scenario.types.clone(), on_demand: scenario.fleet.on_demand_price });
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
        ledger.borrow_mut().set(0, meter.level(state, None));
        let (ledger, meter) = (ledger.clone(), meter.clone());
        state.witness =
            Some(Box::new(move |state, happening| enter(&mut ledger.borrow_mut(), state, &meter, happening)));
    }
    for (at, changes) in moments {
        // A change holds from its second on, so it comes before whatever else is due in that second.
        run_up_to(at);
        let state = &mut *world.change();
        state.now = at;
        apply(state, changes);
        ledger.borrow_mut().set(at, meter.level(state, None));
    }
    run_up_to(scenario.length);
    ledger.take()
}

fn set_scene(state: &mut State, scenario: &Scenario, first: &[Change], managed: bool) {
    let FleetSpec { nodes, on_demand_price, .. } = &scenario.fleet;
    state.timings = TIMINGS;
    state.quirks =
        Quirks { retry_after_change: Some(10), standby_delay: 0, read_lag: 0, ec2_lag: 0, ..Quirks::default() };
    // All are of one size, so that each is a stand-in for the first, and have one on-demand price, which is the cap.
    let size = TypeInfo { architectures: Vec::new(), vcpus: 0, memory_mib: 0, gpus: 0, pods: 0 };
    state.catalog.types.extend(scenario.types.iter().map(|name| (name.clone(), (size.clone(), *on_demand_price))));
    state.pools.cheapest_first = Some(scenario.types.clone());
    apply(state, first);
    let spec = GroupSpec {
        types: scenario.types.iter().map(|name| (name.clone(), None)).collect(),
        zones: scenario.zones.clone(),
        ..GroupSpec::new("nodes", Shape::Template, *nodes)
    };
    if managed {
        state.queue = Some(Vec::new());
        // A pod of its own on each node makes every drain take as long as a pod takes to stop.
        state.cluster.add_workload(Workload { name: "work".into(), replicas: None, ..Workload::default() });
        let spec = spec.tagged("", wish_name(Market::Spot));
        state.add_group(if scenario.has_stand_ins { spec.tagged("/instance-types", "auto") } else { spec });
    } else if scenario.has_stand_ins {
        state.add_group(GroupSpec { shape: Shape::Mixed(Split::ALL_SPOT), ..spec });
    } else {
        state.add_group(GroupSpec { purchase: Purchase::Spot { max_price: None }, ..spec });
    }
}

fn apply(state: &mut State, changes: &[Change]) {
    for Change { instance_type, zone, shift, .. } in changes {
        match *shift {
            Shift::Price(price) => state.set_spot_price(instance_type, zone, price),
            Shift::Capacity(most) => state.set_pool_room(instance_type, zone, Room::Holds(most)),
        }
    }
}

fn enter(ledger: &mut Ledger, state: &State, meter: &Meter, happening: &Happening) {
    match happening {
        Happening::Launched(..) | Happening::Joined(_) => ledger.set(state.now, meter.level(state, None)),
        Happening::Stopping(instance, _) => ledger.set(state.now, meter.level(state, Some(instance))),
        Happening::Warned(_) => ledger.interruptions += 1,
        Happening::Told(_, Notice::Replaced(_)) => ledger.replacements += 1,
        Happening::Told(_, Notice::TrialFailed(cause)) if *cause != ShortageCause::Reclaimed => {
            ledger.failed_trials += 1;
        }
        _ => {}
    }
}

/// Reads what runs, and what that costs.
#[derive(Clone)]
struct Meter {
    types: Vec<InstanceType>,
    on_demand: Price,
}

impl Meter {
    fn level(&self, state: &State, stopping: Option<&InstanceId>) -> Level {
        let mut level = Level { ready_spot_by_type: vec![0; self.types.len()], ..Level::default() };
        for instance in state.instances().filter(|instance| instance.is_alive() && Some(instance.id()) != stopping) {
            let (Member { instance_type, zone, .. }, ready) = (&instance.member, u32::from(instance.joined.is_some()));
            let spot_price = match instance.market {
                Market::Spot => {
                    level.ready_spot += ready;
                    let of_types = self.types.iter().zip(&mut level.ready_spot_by_type);
                    of_types.filter(|(name, _)| *name == instance_type).for_each(|(_, count)| *count += ready);
                    state.spot.prices.get(instance_type).and_then(|zones| zones.get(zone))
                }
                Market::OnDemand => {
                    level.ready_on_demand += ready;
                    None
                }
            };
            level.rate += spot_price.unwrap_or(&self.on_demand).dollars();
        }
        level
    }
}
