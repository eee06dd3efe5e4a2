//! The policies that need no simulation.

use std::collections::BTreeMap;

use itertools::Itertools;
use rust_decimal::Decimal;

use super::{
    ledger::{Ledger, Level},
    scenario::{Change, FleetSpec, Scenario, Shift},
};
use crate::model::{InstanceType, Price};

/// A type's spot in one zone. There is none without a price, and no end of it without a capacity.
#[derive(Default)]
struct Offer {
    price: Option<Price>,
    capacity: Option<u32>,
}

pub fn on_demand(scenario: &Scenario) -> Ledger {
    let mut ledger = Ledger::open(scenario);
    ledger.set(0, cheapest(&scenario.fleet, []));
    ledger
}

pub fn clairvoyant(scenario: &Scenario, types: &[InstanceType]) -> Ledger {
    let mut ledger = Ledger::open(scenario);
    let mut offers = BTreeMap::<_, Offer>::new();
    for (at, changes) in scenario.moments() {
        for Change { instance_type, zone, shift, .. } in
            changes.iter().filter(|change| types.contains(&change.instance_type))
        {
            let offer = offers.entry((instance_type, zone)).or_default();
            match *shift {
                Shift::Price(price) => offer.price = Some(price),
                Shift::Capacity(most) => offer.capacity = Some(most),
            }
        }
        ledger.set(at, cheapest(&scenario.fleet, offers.values()));
    }
    ledger
}

fn cheapest<'a>(fleet: &FleetSpec, offers: impl IntoIterator<Item = &'a Offer>) -> Level {
    let priced = offers.into_iter().filter_map(|offer| Some((offer.price?, offer.capacity.unwrap_or(u32::MAX))));
    let mut level = Level { ready_on_demand: fleet.nodes, ..Level::default() };
    for (price, capacity) in priced.filter(|(price, _)| *price < fleet.on_demand_price).sorted() {
        let taken = capacity.min(level.ready_on_demand);
        level.ready_on_demand -= taken;
        level.ready_spot += taken;
        level.rate += price.dollars() * Decimal::from(taken);
    }
    level.rate += fleet.on_demand_price.dollars() * Decimal::from(level.ready_on_demand);
    level
}
