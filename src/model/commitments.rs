//! Reserved Instances and Savings Plans: what an account pays for on-demand instances, whether or not it runs them.

use std::{collections::BTreeMap, fmt};

use rust_decimal::Decimal;
use smol_str::SmolStr;

use super::{GroupName, InstanceType, Price, Product, Timestamp, Zone};

/// One whole reading of the region's commitments, and of the instances that use them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Commitments {
    pub(crate) reservations: Vec<Reservation>,
    pub(crate) plans: Vec<SavingsPlan>,
    /// How many on-demand instances run, by their Auto Scaling group if they have one. Empty without any commitment.
    pub(crate) running: BTreeMap<(Option<GroupName>, Usage), u32>,
    /// For the types whose name does not tell their size.
    pub(crate) metal_vcpus: BTreeMap<InstanceType, u32>,
}

impl Commitments {
    pub(crate) fn is_empty(&self) -> bool {
        self.reservations.is_empty() && self.plans.is_empty()
    }

    /// AWS may list a commitment as active for a while after its end.
    pub(crate) fn in_force(mut self, now: Timestamp) -> Self {
        self.reservations.retain(|reservation| reservation.end.is_none_or(|end| end > now));
        self.plans.retain(|plan| plan.end.is_none_or(|end| end > now));
        self
    }
}

/// An on-demand instance, as far as a commitment cares.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Usage {
    pub product: Product,
    pub tenancy: Tenancy,
    /// None for an instance that is yet to be launched.
    pub zone: Option<Zone>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tenancy {
    Shared,
    Dedicated,
}

/// Reserved Instances that were bought together.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reservation {
    pub product: Product,
    pub tenancy: Tenancy,
    /// None for a regional one.
    pub zone: Option<Zone>,
    pub count: u32,
    pub end: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SavingsPlan {
    /// An EC2 Instance plan's family. None for a Compute plan.
    pub family: Option<SmolStr>,
    /// Spent at the plan's own rates.
    pub hourly: Price,
    pub rates: BTreeMap<(Product, Tenancy), Price>,
    pub end: Option<Timestamp>,
}

/// What commitments would cover, if the nodes that match them were not spot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Idle {
    pub nodes: u32,
    /// An hour of the covered usage, at list prices. None if a price is unknown.
    pub dollars: Option<Decimal>,
}

impl Idle {
    pub const NONE: Self = Self { nodes: 0, dollars: Some(Decimal::ZERO) };
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = if self.nodes == 1 { "1 node".into() } else { format!("{} nodes", self.nodes) };
        let worth = self.dollars.map(|dollars| format!(", worth ${:.3} an hour at list prices", dollars.round_dp(3)));
        write!(
            f,
            "spot leaves Reserved Instances or Savings Plans idle that would cover {nodes}{}; --commitments use keeps covered nodes on-demand",
            worth.unwrap_or_default()
        )
    }
}

impl std::iter::Sum for Idle {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::NONE, |sum, part| Self {
            nodes: sum.nodes + part.nodes,
            dollars: sum.dollars.zip(part.dollars).map(|(one, other)| one + other),
        })
    }
}
