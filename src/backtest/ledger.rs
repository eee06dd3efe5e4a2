//! Adding up what a policy runs and pays, second by second.

use rust_decimal::Decimal;

use super::{
    outcome::{Figures, PolicyOutcome, Sample},
    scenario::Scenario,
    units::{HOUR, float, hours},
};
use crate::sim::Seconds;

/// About one for each pixel and a half of a chart.
const SAMPLES: Seconds = 600;

/// How a fleet stands at one moment.
#[derive(Clone, Default)]
pub struct Level {
    pub ready_spot: u32,
    /// The same, in the order of the scenario's types; empty where that is not shown.
    pub ready_spot_by_type: Vec<u32>,
    pub ready_on_demand: u32,
    /// Dollars an hour, for all that runs, Ready or not.
    pub rate: Decimal,
}

#[derive(Default)]
pub struct Ledger {
    pub replacements: u32,
    pub interruptions: u32,
    pub failed_trials: u32,
    nodes: u32,
    on_demand_rate: Decimal,
    length: Seconds,
    now: Seconds,
    level: Level,
    /// Dollars an hour times seconds, which is exact.
    paid: Decimal,
    /// Seconds of Ready nodes, up to the number wanted.
    available: Seconds,
    interval: Interval,
    samples: Vec<Sample>,
    /// For each type, the mean number of its Ready spot nodes in each sample.
    spot_by_type: Vec<Vec<f64>>,
}

/// The sample being gathered, in seconds of Ready nodes.
#[derive(Default)]
struct Interval {
    start: Seconds,
    spot: Seconds,
    spot_by_type: Vec<Seconds>,
    on_demand: Seconds,
}

impl Ledger {
    pub fn open(scenario: &Scenario) -> Self {
        let nodes = scenario.fleet.nodes;
        let on_demand_rate = scenario.fleet.on_demand_price.dollars() * Decimal::from(nodes);
        Self { nodes, on_demand_rate, length: scenario.length, ..Self::default() }
    }

    /// The level holds from `at` until the next is set.
    pub fn set(&mut self, at: Seconds, level: Level) {
        self.advance(at);
        self.level = level;
    }

    fn advance(&mut self, to: Seconds) {
        let Level { ready_spot, ready_on_demand, rate, .. } = self.level;
        while self.now < to.min(self.length) {
            let interval_end = self.length * (self.samples.len() as Seconds + 1) / SAMPLES.min(self.length);
            let lasted = to.min(interval_end) - self.now;
            self.now += lasted;
            self.paid += rate * Decimal::from(lasted);
            self.available += lasted * Seconds::from(self.nodes.min(ready_spot + ready_on_demand));
            self.interval.spot += lasted * Seconds::from(ready_spot);
            self.interval.on_demand += lasted * Seconds::from(ready_on_demand);
            self.interval.spot_by_type.resize(self.level.ready_spot_by_type.len(), 0);
            for (sum, ready) in self.interval.spot_by_type.iter_mut().zip(&self.level.ready_spot_by_type) {
                *sum += lasted * Seconds::from(*ready);
            }
            if self.now == interval_end {
                self.take_sample();
            }
        }
    }

    fn take_sample(&mut self) {
        let next = Interval { start: self.now, ..Interval::default() };
        let Interval { start, spot, spot_by_type, on_demand } = std::mem::replace(&mut self.interval, next);
        let mean = |node_seconds| node_seconds as f64 / (self.now - start) as f64;
        self.spot_by_type.resize(spot_by_type.len(), Vec::new());
        self.spot_by_type.iter_mut().zip(spot_by_type).for_each(|(means, node_seconds)| means.push(mean(node_seconds)));
        self.samples.push(Sample {
            hours: hours(self.now),
            spot: mean(spot),
            on_demand: mean(on_demand),
            cost: self.cost(),
        });
    }

    fn cost(&self) -> f64 {
        float(self.paid) / HOUR as f64
    }

    /// Over the whole run.
    pub fn spot_by_type(&mut self) -> Vec<Vec<f64>> {
        self.advance(self.length);
        self.spot_by_type.clone()
    }

    pub fn close(mut self, name: &'static str) -> PolicyOutcome {
        self.advance(self.length);
        let list_price = self.on_demand_rate * Decimal::from(self.length);
        let figures = Figures {
            cost: self.cost(),
            saving_percent: 100.0 * float(list_price - self.paid) / float(list_price),
            availability_percent: 100.0 * self.available as f64 / (self.length * Seconds::from(self.nodes)) as f64,
            replacements: self.replacements,
            interruptions: self.interruptions,
            failed_trials: self.failed_trials,
        };
        PolicyOutcome { name, figures, samples: self.samples }
    }
}
