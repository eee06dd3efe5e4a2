//! The fleet as the metrics and `status` show it.

use itertools::Itertools;

use super::memory::Memory;
use crate::{
    model::{GroupName, GroupStatus, InstanceType, Price, Recommendation, Timestamp, Zone},
    plan,
};

/// The fleet as of the latest pass over each group.
#[derive(Debug, Default)]
pub struct Overview {
    pub groups: Vec<GroupStatus>,
    /// A group is missing while its price is unknown.
    pub recommendations: Vec<(GroupName, Recommendation)>,
    /// For a type in use with several operating systems, the first of them.
    pub spot_prices: Vec<(InstanceType, Zone, Price)>,
    pub on_demand_prices: Vec<(InstanceType, Price)>,
    /// When the oldest spot price in use was read.
    pub spot_prices_read: Option<Timestamp>,
    pub on_demand_prices_read: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Fleet,
    /// Only the groups that the last pass planned.
    #[cfg(feature = "live")]
    LastPass,
}

/// A group's status has only the reasons that it can hold: [`Memory::waits`] has them all.
pub(crate) fn overview(memory: &Memory, extent: Extent) -> Overview {
    let (snapshot, mut overview) = (&memory.snapshot, Overview::default());
    for (name, observed) in snapshot.groups.iter().filter(|(_, observed)| observed.fresh || extent == Extent::Fleet) {
        let reasons = memory.waits(name).filter_map(|wait| wait.why.core().cloned()).collect();
        overview.groups.push(plan::status(snapshot, &observed.group, reasons));
        let recommendation = memory.standings.get(name).and_then(|standing| standing.recommendation);
        overview.recommendations.extend(recommendation.map(|recommendation| (name.clone(), recommendation)));
    }
    let (spot, on_demand) = (&snapshot.catalog.spot_prices, &snapshot.catalog.on_demand_prices);
    for (product, zones, _) in spot.values().dedup_by(|one, other| one.0.instance_type == other.0.instance_type) {
        let prices = zones.iter().map(|(zone, price)| (product.instance_type.clone(), zone.clone(), *price));
        overview.spot_prices.extend(prices);
    }
    let listed = on_demand.values().map(|(product, price, _)| (product.instance_type.clone(), *price));
    overview.on_demand_prices = listed.dedup_by(|one, other| one.0 == other.0).collect();
    overview.spot_prices_read = spot.values().map(|(_, _, read)| read).min();
    overview.on_demand_prices_read = on_demand.values().map(|(_, _, read)| read).min();
    overview
}
