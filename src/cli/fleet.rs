//! What the groups cost and save, as every report words it.

use std::{
    fmt::{self, Display},
    iter::Sum,
};

use rust_decimal::Decimal;
use serde::Serialize;

use crate::model::{GroupStatus, as_number};

/// Dollars an hour. None while any node's price is unknown.
#[derive(Clone, Copy, Serialize)]
pub struct Bill {
    #[serde(serialize_with = "as_number")]
    pub hourly_cost: Option<Decimal>,
    #[serde(serialize_with = "as_number")]
    pub hourly_savings: Option<Decimal>,
}

impl Bill {
    pub fn of(groups: &[GroupStatus]) -> Self {
        groups.iter().map(|group| Self { hourly_cost: group.hourly_cost, hourly_savings: group.hourly_savings }).sum()
    }
}

impl Sum for Bill {
    fn sum<I: Iterator<Item = Self>>(bills: I) -> Self {
        let (costs, savings): (Vec<_>, Vec<_>) = bills.map(|bill| (bill.hourly_cost, bill.hourly_savings)).unzip();
        Self { hourly_cost: costs.into_iter().sum(), hourly_savings: savings.into_iter().sum() }
    }
}

impl Display for Bill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((cost, savings)) = self.hourly_cost.zip(self.hourly_savings) else {
            return f.write_str("unknown, as a price is missing");
        };
        let percent = (savings * Decimal::ONE_HUNDRED).checked_div(cost + savings).unwrap_or_default().round();
        let (cost, savings) = (dollars(Some(cost)), dollars(Some(savings)));
        write!(f, "{cost} an hour, which saves {savings} ({percent}%) against on-demand list prices")
    }
}

pub fn dollars(amount: Option<Decimal>) -> String {
    or_unknown(amount.map(|amount| {
        let amount = amount.round_dp(3);
        format!("{}${:.3}", if amount < Decimal::ZERO { "-" } else { "" }, amount.abs())
    }))
}

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or("?".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_are_rounded_and_signed() {
        let shown = [Some(336), Some(-624), Some(-1), None].map(|n| dollars(n.map(|n| Decimal::new(n, 4))));
        assert_eq!(shown, ["$0.034", "-$0.062", "$0.000", "?"]);
    }

    #[test]
    fn an_empty_fleet_saves_nothing() {
        assert!(Bill::of(&[]).to_string().contains("saves $0.000 (0%)"));
    }
}
