//! The fleet as the metrics and `status` show it.

use itertools::Itertools;

use super::{Overview, Reconciler};
use crate::plan;

impl<C, K, T> Reconciler<C, K, T> {
    pub fn overview(&self) -> Overview {
        let (snapshot, mut overview) = (&self.state.snapshot, Overview::default());
        for (name, observed) in &snapshot.groups {
            let standing = self.state.standings.get(name);
            let reasons = standing.map(|standing| standing.reasons.clone()).unwrap_or_default();
            overview.groups.push(plan::status(snapshot, &observed.group, reasons));
            overview
                .recommendations
                .extend(standing.and_then(|standing| Some((name.clone(), standing.recommendation?))));
        }
        let (spot, on_demand) = (&snapshot.catalog.spot_prices, &snapshot.catalog.on_demand_prices);
        for (product, zones, _) in spot.values().dedup_by(|one, other| one.0.instance_type == other.0.instance_type) {
            overview
                .spot_prices
                .extend(zones.iter().map(|(zone, price)| (product.instance_type.clone(), zone.clone(), *price)));
        }
        let listed = on_demand.values().map(|(product, price, _)| (product.instance_type.clone(), *price));
        overview.on_demand_prices = listed.dedup_by(|one, other| one.0 == other.0).collect();
        overview.spot_prices_read = spot.values().map(|(_, _, read)| read).min();
        overview.on_demand_prices_read = on_demand.values().map(|(_, _, read)| read).min();
        overview
    }
}
