//! A spot price over a stretch of time.

use itertools::Itertools;
use rust_decimal::Decimal;

use crate::model::{Price, Timestamp, Zone, ZonePrices};

/// Each zone's mean from `since` until `now`, every price weighted by how long it held. `changes` are oldest first.
pub(crate) fn weighted_means(changes: &[(Timestamp, Zone, Price)], since: Timestamp, now: Timestamp) -> ZonePrices {
    let zones = changes.iter().map(|(at, zone, price)| (zone, (*at, *price))).into_group_map();
    let mean = |changes: Vec<(Timestamp, Price)>| {
        let ends = changes.iter().skip(1).map(|(at, _)| *at).chain([now]);
        let (mut dollars, mut seconds) = (Decimal::ZERO, Decimal::ZERO);
        for ((from, price), until) in changes.iter().zip(ends) {
            let held = Decimal::from(until.min(now).duration_since(since.max(*from)).as_secs().max(0));
            (dollars, seconds) = (dollars + price.dollars() * held, seconds + held);
        }
        dollars.checked_div(seconds).and_then(Price::new).or(changes.last().map(|(_, price)| *price))
    };
    zones.into_iter().filter_map(|(zone, changes)| Some((zone.clone(), mean(changes)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_weighs_as_long_as_it_held_within_the_period() {
        let day = |day: i64| Timestamp::from_second(day * 86_400).unwrap();
        let changes = [(0, "a", "0.9"), (5, "a", "0.06"), (30, "a", "0.03"), (35, "b", "0.02"), (40, "c", "0.01")];
        let changes = changes.map(|(at, zone, price)| (day(at), zone.into(), price.parse().unwrap()));
        assert_eq!(weighted_means(&changes, day(10), day(40)).values().join(" "), "0.05 0.02 0.01");
    }
}
