//! The groups' estimates added up, and told in words. The serialised form is the JSON output.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Serialize;

use super::group::{self, Account, GroupEstimate, HOURS_A_MONTH};
use crate::{
    model::{Idle, Product, as_number, some_of},
    money::LIST_PRICES,
    page::numbers::{self, percent_of},
    plan::commitments::Choice,
};

const METHOD: &str = "A month is 730 hours of the nodes that run now. Spot is priced in each group's own type, at its \
                      mean over the group's zones and the last 30 days.";
const SHORTAGES: &str = "Prices tell nothing of shortages. While spot is short a group runs on-demand and saves less, \
                         and stand-in types (the tag k8s-minion-manager/instance-types=auto) make that rarer.";

#[derive(Debug, Serialize)]
pub(crate) struct Estimate {
    pub region: String,
    /// From the largest saving.
    pub groups: Vec<GroupEstimate>,
    /// None if any group's is unknown.
    #[serde(serialize_with = "as_number")]
    monthly_cost: Option<Decimal>,
    /// Less the idle commitments, if they are known. None if any group's is unknown.
    #[serde(serialize_with = "as_number")]
    monthly_saving: Option<Decimal>,
    /// A month, at the list price of the usage that they cover today. None if they cannot be read.
    #[serde(serialize_with = "as_number")]
    pub idle_commitments: Option<Decimal>,
    pub notes: Vec<String>,
}

impl Estimate {
    pub const HEADINGS: [&str; 7] =
        ["Group", "On-demand nodes", "Spot nodes", "Cost a month", "Cost on spot", "Saving a month", "Stand-ins"];

    pub fn new(account: &Account, enter_spot_at: u32) -> Self {
        let (mut groups, mut moving) = (Vec::new(), BTreeMap::new());
        for observed in account.snapshot.groups.values() {
            let (estimate, movable) = group::estimate(account, &observed.group, enter_spot_at);
            moving.extend(movable.map(|movable| (estimate.name.clone(), movable)));
            groups.push(estimate);
        }
        groups.sort_by_key(|group| Reverse((group.monthly_saving, group.monthly_cost)));
        let prices = |product: &Product| account.snapshot.catalog.on_demand_prices.value(product).copied();
        let idle = account.commitments.as_ref().ok().and_then(|commitments| {
            let idle: Idle = Choice::new(&moving, &prices).use_up(commitments, 100).into_values().sum();
            Some(idle.dollars? * HOURS_A_MONTH)
        });
        let gross: Option<Decimal> = groups.iter().map(|group| group.monthly_saving).sum();
        Self {
            region: account.region.clone(),
            monthly_cost: groups.iter().map(|group| group.monthly_cost).sum(),
            monthly_saving: gross.map(|gross| gross - idle.unwrap_or_default()),
            idle_commitments: idle,
            notes: notes(account, &groups, idle),
            groups,
        }
    }

    /// The cost and the saving, after commitments, of the groups for which both are known. None if there is none,
    /// or if those save nothing and the others might.
    pub fn known(&self) -> Option<(f64, f64)> {
        let known = self.groups.iter().filter_map(|group| group.monthly_cost.zip(group.monthly_saving));
        let (cost, saving) = known.reduce(|sum, (cost, saving)| (sum.0 + cost, sum.1 + saving))?;
        if saving.is_zero() && self.monthly_saving.is_none() {
            return None;
        }
        float(Some(cost)).zip(float(Some(saving - self.idle_commitments.unwrap_or_default())))
    }

    pub fn headline(&self) -> String {
        let Some((cost, saving)) = self.known() else { return "The saving is unknown, as prices are missing".into() };
        let is_whole = self.monthly_cost.and(self.monthly_saving).is_some();
        let scope = if is_whole { "" } else { " on the groups that have prices" };
        match percent_of(saving, cost) {
            Some(share) if saving > 0.0 => {
                format!("Spot would save {} a month ({share}){scope}", numbers::dollars(saving))
            }
            _ if saving < 0.0 => {
                format!("With commitments left idle, spot would cost {} a month more{scope}", numbers::dollars(-saving))
            }
            _ => format!("Spot would save nothing more{scope}"),
        }
    }

    pub fn clusters(&self) -> Vec<&str> {
        self.groups.iter().map(|group| group.cluster.as_str()).sorted().dedup().collect()
    }

    pub fn subject(&self) -> String {
        let clusters = self.clusters();
        let noun = if clusters.len() == 1 { "cluster" } else { "clusters" };
        let cost = self.known().map(|(cost, _)| format!(", against {} a month today", numbers::dollars(cost)));
        format!("The {noun} {} in {}{}.", some_of(clusters), self.region, cost.unwrap_or_default())
    }
}

impl GroupEstimate {
    /// What goes under the headings.
    pub fn cells(&self) -> [String; 7] {
        [
            self.name.to_string(),
            self.on_demand_nodes.to_string(),
            self.spot_nodes.to_string(),
            dollars(self.monthly_cost),
            dollars(self.monthly_cost.zip(self.monthly_saving).map(|(cost, saving)| cost - saving)),
            dollars(self.monthly_saving),
            if self.knows_stand_ins { self.stand_ins.len().to_string() } else { "-".into() },
        ]
    }
}

fn notes(account: &Account, groups: &[GroupEstimate], idle: Option<Decimal>) -> Vec<String> {
    let commitments = match &account.commitments {
        Err(fault) => {
            format!("Reserved Instances and Savings Plans are not taken off, as they cannot be read: {fault}.")
        }
        Ok(_) if idle.is_none() => {
            "Spot would leave Reserved Instances or Savings Plans idle. They are not taken off, \
                                    as a price is missing."
                .into()
        }
        Ok(_) if idle != Some(Decimal::ZERO) => format!(
            "Spot would leave Reserved Instances or Savings Plans idle that cover {} a month. That is taken off the \
             total, and not off each group. With --commitments use, the daemon keeps the covered nodes on-demand.",
            dollars(idle)
        ),
        Ok(_) => "Spot would leave none of this account's commitments idle. Those that another account of the \
                  organisation has bought cannot be seen from here."
            .into(),
    };
    let unpriced = groups.iter().filter(|group| group.monthly_cost.and(group.monthly_saving).is_none()).collect_vec();
    let unpriced = (!unpriced.is_empty())
        .then(|| format!("The totals leave out {}, for want of a price.", some_of(unpriced.iter().map(|it| &it.name))));
    let faults = account.faults.iter().map(|fault| format!("Some figures are missing: {fault}.")).unique();
    let always = [METHOD, SHORTAGES, LIST_PRICES].map(String::from);
    [commitments].into_iter().chain(unpriced).chain(faults).chain(always).collect()
}

pub(super) fn float(dollars: Option<Decimal>) -> Option<f64> {
    dollars?.try_into().ok()
}

pub(super) fn dollars(amount: Option<Decimal>) -> String {
    numbers::dollars_if_known(float(amount))
}
