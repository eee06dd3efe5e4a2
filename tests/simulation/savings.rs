//! The ledger of savings against the simulated world's own bill.

use fastrand::Rng;
use minion_manager::{
    model::{InstanceType, Market, Price, Settings, Split, minutes},
    money::savings::{By, Period, Statement},
    sim::{GroupSpec, Room, Seconds, Shape, Simulation, State, World},
};
use serde_json::{Value, json};

use crate::fleet::pick;

const HOUR: Seconds = 3600;
/// The whole month would take an unoptimised build five minutes.
const DAYS: i8 = if cfg!(debug_assertions) { 4 } else { 31 };
/// The bill is taken this often, at moments that have nothing to do with the daemon's passes.
const STEP: Seconds = 7;

/// Spot hours, on-demand hours, cost and list cost.
type Bill = [f64; 4];

/// The bill for an hour of the world as it is. The list cost is that of the nodes that the owner asked for, less any
/// that are missing.
fn hourly(state: &State, size: u32) -> Bill {
    let dollars = |price: Price| f64::try_from(price.dollars()).unwrap();
    let list = dollars(state.catalog.types[&InstanceType::from("m5.large")].1);
    let mut bill = Bill::default();
    for group in &state.groups {
        let mut places = 0;
        for instance in group.instances.iter().filter(|instance| instance.is_alive()) {
            let is_spot = instance.market == Market::Spot;
            let spot = state.spot.prices[&instance.member.instance_type][&instance.member.zone];
            bill[usize::from(!is_spot)] += 1.0;
            bill[2] += if is_spot { dollars(spot) } else { list };
            places += u32::from(!is_spot || instance.joined.is_some());
        }
        bill[3] += f64::from(places.min(size)) * list;
    }
    bill
}

fn change_something(sim: &mut Simulation, rng: &mut Rng) {
    let mut state = sim.world.change();
    let room = pick(rng, &[Room::Holds(0), Room::Dry, Room::Unlimited, Room::Unlimited, Room::Unlimited]);
    State::ZONES.iter().for_each(|zone| state.set_room(&(*zone).into(), room));
    state.set_spot_percent(pick(rng, &[30, 35, 50, 70, 95]));
    drop(state);
    if rng.u32(0..4) == 0 {
        sim.kill(pick(rng, &[15, 300, 2 * HOUR]));
    }
}

#[test]
fn a_month_of_rolls_shortages_price_changes_and_crashes_is_within_half_a_percent_of_the_bill() {
    let (world, mut rng, size) = (World::default(), Rng::with_seed(1), 3);
    let mut state = world.change();
    state.stock_usual_types();
    (state.queue, state.faults.lose_reply, state.faults.throttle) = (Some(Vec::new()), 0.02, 0.002);
    for (name, shape) in [("plain", Shape::Template), ("mixed", Shape::Mixed(Split { base: 1, percent: 100 }))] {
        let mut spec = GroupSpec::new(name, shape, size).tagged("", "use-spot");
        spec.types.truncate(1);
        state.add_group(spec);
    }
    drop(state);
    let mut sim = Simulation::new(world.clone(), Some(Settings::DEFAULT));
    sim.ledger_interval = Some(minutes(10));

    // Each step's bill, and whether a leader lived to write it down.
    let (mut steps, mut unwritten, mut written) = (Vec::<(Bill, bool)>::new(), 0, None);
    let mut next_change = 0;
    while sim.now() < Seconds::from(DAYS) * 24 * HOUR - STEP {
        if sim.now() >= next_change {
            change_something(&mut sim, &mut rng);
            next_change = sim.now() + rng.i64(HOUR..8 * HOUR);
        }
        let state = world.look();
        let is_led = !state.shown.is_empty();
        steps.push((hourly(&state, size), false));
        let last_write =
            state.ledger.iter().rfind(|(name, _)| !name.contains("tags")).map(|(_, (revision, _))| revision.clone());
        if last_write != written {
            steps[unwritten..].iter_mut().for_each(|(_, is_observed)| *is_observed = true);
        }
        if last_write != written || !is_led {
            (unwritten, written) = (steps.len(), last_write);
        }
        drop(state);
        sim.run_for(STEP);
    }

    let (now, last_day) = (State::timestamp(sim.now()), jiff::civil::date(2026, 1, DAYS));
    world.change().faults = Default::default();
    let read = Statement::read(&world, Period::new(None, None, last_day).unwrap(), By::Month, now);
    let ledger = json!(Simulation::finish(read).unwrap());
    let hours = STEP as f64 / HOUR as f64;
    let observed = || steps.iter().filter(|(_, is_observed)| *is_observed);
    for (index, key) in ["spot_hours", "on_demand_hours", "cost", "list_cost"].into_iter().enumerate() {
        assert_near(&ledger, key, observed().map(|(bill, _)| bill[index] * hours).sum(), 0.005);
    }
    assert_near(&ledger, "unobserved_hours", (steps.len() - observed().count()) as f64 * hours, 0.02);
}

#[track_caller]
fn assert_near(ledger: &Value, key: &str, billed: f64, tolerance: f64) {
    let counted = ledger[key].as_f64().unwrap();
    println!("{key}: {counted:.2} in the ledger, {billed:.2} in the world, {:+.3}%", (counted / billed - 1.0) * 100.0);
    assert!(billed > 1.0 && (counted / billed - 1.0).abs() < tolerance, "{key}: {counted}, not {billed}");
}
