//! Node time and money as whole numbers, so that sums do not depend on their order.

use std::ops::AddAssign;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::plan::Spending;

const MILLIS_AN_HOUR: u64 = 3_600_000;
const NANOS_A_DOLLAR: u64 = 1_000_000_000;

/// Stored as a list, in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[u64; 5]", into = "[u64; 5]")]
pub(crate) struct Figures {
    pub spot_millis: u64,
    pub on_demand_millis: u64,
    /// The node time whose price was unknown, which is in neither cost.
    pub unpriced_millis: u64,
    pub cost_nanos: u64,
    pub list_cost_nanos: u64,
}

impl From<[u64; 5]> for Figures {
    fn from([spot_millis, on_demand_millis, unpriced_millis, cost_nanos, list_cost_nanos]: [u64; 5]) -> Self {
        Self { spot_millis, on_demand_millis, unpriced_millis, cost_nanos, list_cost_nanos }
    }
}

impl From<Figures> for [u64; 5] {
    fn from(figures: Figures) -> Self {
        let Figures { spot_millis, on_demand_millis, unpriced_millis, cost_nanos, list_cost_nanos } = figures;
        [spot_millis, on_demand_millis, unpriced_millis, cost_nanos, list_cost_nanos]
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        let (ours, theirs) = (<[u64; 5]>::from(*self), <[u64; 5]>::from(other));
        *self = std::array::from_fn(|index| ours[index].saturating_add(theirs[index])).into();
    }
}

impl Figures {
    pub fn of_an_hour(spending: &Spending) -> Self {
        let millis = |nodes: u32| u64::from(nodes) * MILLIS_AN_HOUR;
        let nanos = |dollars: Decimal| (dollars * Decimal::from(NANOS_A_DOLLAR)).try_into().unwrap_or(u64::MAX);
        let Spending { spot, on_demand, unpriced, cost, list_cost } = *spending;
        [millis(spot), millis(on_demand), millis(unpriced), nanos(cost), nanos(list_cost)].into()
    }

    /// Takes these for the figures of an hour.
    pub fn over(self, millis: u64) -> Self {
        self.share(millis, MILLIS_AN_HOUR)
    }

    pub fn share(self, part: u64, whole: u64) -> Self {
        <[u64; 5]>::from(self).map(|value| share(value, part, whole)).into()
    }

    /// Nodes ran, and none of them had a price.
    pub fn is_unpriced(&self) -> bool {
        self.unpriced_millis > 0 && self.cost_nanos == 0
    }
}

/// Rounded to the nearest.
pub(crate) fn share(value: u64, part: u64, whole: u64) -> u64 {
    let [value, part, whole] = [value, part, whole.max(1)].map(u128::from);
    ((value * part + whole / 2) / whole).try_into().unwrap_or(u64::MAX)
}

pub(crate) fn hours(millis: u64) -> f64 {
    millis as f64 / MILLIS_AN_HOUR as f64
}

pub(crate) fn dollars(nanos: u64) -> f64 {
    nanos as f64 / NANOS_A_DOLLAR as f64
}
