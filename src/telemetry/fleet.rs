//! The gauges that show an [`Overview`].

use prometheus::{GaugeVec, Result};
use rust_decimal::Decimal;
use strum::VariantNames;

use super::registrar::Registrar;
use crate::{
    model::{GroupStatus, Market, Member, Reason, Timestamp, Why},
    reconcile::{Memory, Overview},
};

pub(super) struct FleetGauges {
    instances: GaugeVec,
    desired: GaugeVec,
    usable: GaugeVec,
    launch_market: GaugeVec,
    cost: GaugeVec,
    savings: GaugeVec,
    waiting: GaugeVec,
    replacements: GaugeVec,
    oldest_replacement: GaugeVec,
    spot_price: GaugeVec,
    on_demand_price: GaugeVec,
    price_age: GaugeVec,
}

/// What is unknown has no series.
fn set(gauges: &GaugeVec, labels: &[&str], value: Option<impl Into<f64>>) {
    match value {
        Some(value) => gauges.with_label_values(labels).set(value.into()),
        // It fails only for a series that is not there.
        None => drop(gauges.remove_label_values(labels)),
    }
}

fn float(dollars: Decimal) -> Option<f64> {
    dollars.try_into().ok()
}

fn age(since: Timestamp, now: Timestamp) -> f64 {
    now.duration_since(since).as_secs_f64().max(0.0)
}

impl FleetGauges {
    pub fn new(new: &Registrar) -> Result<Self> {
        Ok(Self {
            instances: new.gauges("group_instances", &["group", "market"], "A group's instances by market.")?,
            desired: new.gauges("group_desired_capacity", &["group"], "A group's desired capacity.")?,
            usable: new.gauges("group_usable_capacity", &["group"], "The capacity of a group's Ready nodes.")?,
            launch_market: new.gauges(
                "group_launch_market",
                &["group", "market"],
                "1 for the market of a group's next launch, 0 for the other.",
            )?,
            cost: new.gauges("group_hourly_cost_dollars", &["group"], "What a group's instances cost an hour.")?,
            savings: new.gauges(
                "group_hourly_savings_dollars",
                &["group"],
                "What a group saves an hour against on-demand list prices.",
            )?,
            waiting: new.gauges("group_waiting", &["group", "reason"], "1 while a group waits for this reason.")?,
            replacements: new.gauges("group_replacements", &["group"], "A group's replacements under way.")?,
            oldest_replacement: new.gauges(
                "group_oldest_replacement_age_seconds",
                &["group"],
                "The age of a group's oldest replacement under way; 0 without one.",
            )?,
            spot_price: new.gauges("spot_price_dollars", &["instance_type", "zone"], "The spot price an hour.")?,
            on_demand_price: new.gauges(
                "on_demand_price_dollars",
                &["instance_type"],
                "The on-demand list price an hour.",
            )?,
            price_age: new.gauges("price_age_seconds", &["market"], "The age of the oldest price in use.")?,
        })
    }

    pub fn clear(&self) {
        let Self {
            instances,
            desired,
            usable,
            launch_market,
            cost,
            savings,
            waiting,
            replacements,
            oldest_replacement,
            spot_price,
            on_demand_price,
            price_age,
        } = self;
        let of_groups =
            [instances, desired, usable, launch_market, cost, savings, waiting, replacements, oldest_replacement];
        of_groups.into_iter().chain([spot_price, on_demand_price, price_age]).for_each(GaugeVec::reset);
    }

    pub fn show(&self, overview: &Overview, now: Timestamp) {
        self.clear();
        for group in &overview.groups {
            self.show_group(group, now);
        }
        for (instance_type, zone, price) in &overview.spot_prices {
            set(&self.spot_price, &[instance_type.as_str(), zone.as_str()], float(price.dollars()));
        }
        for (instance_type, price) in &overview.on_demand_prices {
            set(&self.on_demand_price, &[instance_type.as_str()], float(price.dollars()));
        }
        for (market, read) in
            [(Market::Spot, overview.spot_prices_read), (Market::OnDemand, overview.on_demand_prices_read)]
        {
            set(&self.price_age, &[market.into()], read.map(|read| age(read, now)));
        }
    }

    /// Adds what an overview cannot hold: the weights, and the other reasons.
    pub fn show_waits(&self, groups: &[GroupStatus], memory: &Memory) {
        for GroupStatus { name, .. } in groups {
            let is_ready = |member: &&Member| {
                !member.lifecycle.is_ending() && memory.snapshot.nodes.get(&member.id).is_some_and(|node| node.ready)
            };
            let members = memory.snapshot.groups.get(name).map(|observed| &observed.group.members);
            let usable =
                members.map(|members| members.iter().filter(is_ready).map(|member| member.weight).sum::<u32>());
            set(&self.usable, &[name.as_str()], usable);
            for wait in memory.waits(name).filter(|wait| wait.why.core().is_none()) {
                set(&self.waiting, &[name.as_str(), wait.why.label()], Some(1));
            }
        }
    }

    pub fn replace_group(&self, group: &GroupStatus, now: Timestamp) {
        for reason in Reason::VARIANTS.iter().chain(Why::VARIANTS) {
            set(&self.waiting, &[group.name.as_str(), reason], None::<f64>);
        }
        self.show_group(group, now);
    }

    fn show_group(&self, group: &GroupStatus, now: Timestamp) {
        let name = group.name.as_str();
        for (market, instances) in [(Market::Spot, group.spot_nodes), (Market::OnDemand, group.on_demand_nodes)] {
            set(&self.instances, &[name, market.into()], Some(instances));
            set(&self.launch_market, &[name, market.into()], group.launches.map(|launches| launches == market));
        }
        set(&self.desired, &[name], Some(group.desired));
        set(&self.cost, &[name], group.hourly_cost.and_then(float));
        set(&self.savings, &[name], group.hourly_savings.and_then(float));
        for reason in &group.waiting {
            set(&self.waiting, &[name, reason.label()], Some(1));
        }
        set(&self.replacements, &[name], u32::try_from(group.replacements.len()).ok());
        let oldest = group.replacements.iter().map(|replacement| replacement.started).min();
        set(&self.oldest_replacement, &[name], Some(age(oldest.unwrap_or(now), now)));
    }
}
