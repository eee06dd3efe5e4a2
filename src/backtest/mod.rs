//! What we would have saved on a past history. `docs/backtest.md` gives the method.
//!
//! `prices` and `capacity` read the files, `scenario` puts them on one clock, `simulated` and `calculated` run the
//! policies against it, each into a `ledger`, and `outcome`, `words` and `report` tell what came of it.

mod calculated;
pub mod capacity;
mod input;
mod ledger;
pub mod outcome;
pub mod prices;
pub mod report;
mod scenario;
mod simulated;
mod units;
pub mod words;

pub use input::InputError;
pub use scenario::{FleetSpec, MOST_NODES, Scenario, SpotPrices, Unreplayable};

pub(crate) use scenario::TypeHistory;

use self::outcome::{CLAIRVOYANT, CLAIRVOYANT_ONE_TYPE, MINION_MANAGER, NodesByType, ON_DEMAND, Outcome, PLAIN_SPOT};
use crate::model::Settings;

/// Runs all the policies. `progress` is told now and then which part of the work is done, from 0 to 1.
pub fn replay(scenario: &Scenario, settings: &Settings, progress: impl FnMut(f64)) -> Outcome {
    replay_by_type(scenario, settings, progress).0
}

pub(crate) fn replay_by_type(
    scenario: &Scenario,
    settings: &Settings,
    progress: impl FnMut(f64),
) -> (Outcome, NodesByType) {
    // The reconciler takes nearly all of the time, so only its run is reported on.
    let mut ours = simulated::run(scenario, Some(settings), progress);
    let by_type = scenario.types.iter().cloned().zip(ours.spot_by_type()).filter(|_| scenario.has_stand_ins).collect();
    let mut ledgers = vec![
        (MINION_MANAGER, ours),
        (ON_DEMAND, calculated::on_demand(scenario)),
        (PLAIN_SPOT, simulated::run(scenario, None, |_| {})),
        (CLAIRVOYANT, calculated::clairvoyant(scenario, &scenario.types)),
    ];
    if scenario.has_stand_ins {
        let own = std::slice::from_ref(&scenario.fleet.instance_type);
        ledgers.push((CLAIRVOYANT_ONE_TYPE, calculated::clairvoyant(scenario, own)));
    }
    let FleetSpec { instance_type, nodes, on_demand_price } = scenario.fleet.clone();
    let outcome = Outcome {
        hours: units::hours(scenario.length),
        instance_type,
        nodes,
        on_demand_price,
        start: scenario.start,
        notes: scenario.notes.clone(),
        policies: ledgers.into_iter().map(|(name, ledger)| ledger.close(name)).collect(),
        spot_prices: scenario.price_lines(),
    };
    (outcome, by_type)
}
