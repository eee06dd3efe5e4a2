//! What a group spends an hour, and what the same capacity would cost on-demand. `status`, the metrics and the ledger
//! all use these figures.

use rust_decimal::Decimal;

use super::stand_ins::list_price;
use crate::model::{Group, Lifecycle, Market, Member, Method, Price, Product, Replacement, Snapshot};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spending {
    pub spot: u32,
    pub on_demand: u32,
    /// Instances whose market or price is unknown. They are in neither sum of dollars.
    pub unpriced: u32,
    pub cost: Decimal,
    pub list_cost: Decimal,
}

/// Every instance that AWS bills is a cost. Only those that the owner would have run without us add to the list cost:
/// not a second instance for the same place, and not a spot instance that has not joined the cluster.
pub(crate) fn spending(snapshot: &Snapshot, group: &Group) -> Spending {
    let record = snapshot.records.get(&group.name).and_then(|stored| stored.record.as_ref().ok());
    let replacements = record.map_or(&[][..], |record| &record.replacements);
    let mut billed: Vec<_> = group.members.iter().filter(|member| is_billed(snapshot, member)).collect();
    // A group with more instances than places gives the places to its nodes first.
    billed.sort_by_cached_key(|member| !snapshot.nodes.contains_key(&member.id));
    let owners_standby = billed.iter().filter(|member| {
        member.lifecycle == Lifecycle::Standby && replacements.iter().all(|job| job.victim != member.id)
    });
    let mut places = owners_standby.fold(group.desired, |places, member| places.saturating_add(member.weight));

    let mut spending = Spending::default();
    for member in &billed {
        let market = snapshot.machines.get(&member.id).map(|machine| machine.market);
        spending.spot += u32::from(market == Some(Market::Spot));
        spending.on_demand += u32::from(market == Some(Market::OnDemand));
        let has_place = places > 0
            && !member.lifecycle.is_ending()
            && (market == Some(Market::OnDemand) || snapshot.nodes.contains_key(&member.id))
            && !replacements.iter().any(|job| is_extra(member, job, &billed));
        let list_cost = if has_place {
            places = places.saturating_sub(member.weight);
            list_price(snapshot, group, member).map(Price::dollars)
        } else {
            Some(Decimal::ZERO)
        };
        match market.and_then(|market| price(snapshot, member, market)).zip(list_cost) {
            Some((cost, list_cost)) => {
                spending.cost += cost.dollars();
                spending.list_cost += list_cost;
            }
            None => spending.unpriced += 1,
        }
    }
    spending
}

/// An instance that a termination hook holds still runs.
fn is_billed(snapshot: &Snapshot, member: &Member) -> bool {
    member.lifecycle != Lifecycle::Leaving && snapshot.machines.get(&member.id).is_none_or(|machine| machine.alive)
}

/// Whether it runs only because of this replacement.
fn is_extra(member: &Member, job: &Replacement, billed: &[&Member]) -> bool {
    if job.method == Method::Discard {
        return job.victim == member.id;
    }
    job.newcomers.contains(&member.id) && billed.iter().any(|old| old.id == job.victim && !old.lifecycle.is_ending())
}

/// What an instance like this one costs in that market.
pub fn price(snapshot: &Snapshot, member: &Member, market: Market) -> Option<Price> {
    let platform = snapshot.machines.get(&member.id)?.platform;
    let product = Product { instance_type: member.instance_type.clone(), platform };
    match market {
        Market::Spot => snapshot.catalog.spot_prices.last_known(&product)?.get(&member.zone).copied(),
        Market::OnDemand => snapshot.catalog.on_demand_prices.last_known(&product).copied(),
    }
}
