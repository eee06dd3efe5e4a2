//! What EC2 has to sell, and what the account has bought.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{InstanceType, Price, Zone, ZonePrices};

#[derive(Default)]
pub struct SpotMarket {
    /// A type has no spot in a zone without a price.
    pub prices: BTreeMap<InstanceType, ZonePrices>,
    /// Unlimited unless given.
    pub(super) room: BTreeMap<Zone, Room>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Room {
    Unlimited,
    /// Nothing more launches, and what runs stays.
    Dry,
    /// At most so many instances; the newest of any more are reclaimed.
    Holds(u32),
}

#[derive(Default)]
#[non_exhaustive]
pub struct Pools {
    /// A spot launch takes its zone's cheapest type, and of equals the first in this list. Otherwise it takes the
    /// group's first type that has room.
    pub cheapest_first: Option<Vec<InstanceType>>,
    /// Instances of these types boot, and never become nodes.
    pub never_join: BTreeSet<InstanceType>,
    /// Beside the room of the whole zone. Unlimited unless given.
    pub(super) room: BTreeMap<InstanceType, BTreeMap<Zone, Room>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Purchases {
    /// Each with its count, and its zone unless it is regional.
    pub reservations: Vec<(InstanceType, u32, Option<Zone>)>,
    /// Dollars an hour of a Compute plan, whose rates are 70% of list prices.
    pub savings_plan: Option<Price>,
    /// On-demand instances that are in no group.
    pub other_instances: Vec<InstanceType>,
    pub unreadable: bool,
}
