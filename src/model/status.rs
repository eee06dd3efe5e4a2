//! A group as an operator sees it, in `status` and in the metrics. The serialised form is the JSON output.

use rust_decimal::Decimal;
use serde::Serialize;

use super::{GroupName, InstanceId, InstanceType, Lifecycle, Market, NodeName, Price, Reason, Timestamp, Zone};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupStatus {
    pub name: GroupName,
    /// `configuration`, `template` or `mixed`.
    pub kind: &'static str,
    pub instance_types: Vec<InstanceType>,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub zones: Vec<Zone>,
    /// `use-spot` or `no-spot`; None if the tag is gone or unreadable.
    pub wish: Option<&'static str>,
    /// The market of the next launch.
    pub launches: Option<Market>,
    pub spot_nodes: u32,
    pub on_demand_nodes: u32,
    /// None while a node's price is unknown.
    #[serde(serialize_with = "as_number")]
    pub hourly_cost: Option<Decimal>,
    /// Against on-demand list prices.
    #[serde(serialize_with = "as_number")]
    pub hourly_savings: Option<Decimal>,
    pub replacements: Vec<ReplacementStatus>,
    pub waiting: Vec<Reason>,
    /// The instances that are not on their way out.
    pub nodes: Vec<NodeStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeStatus {
    pub instance: InstanceId,
    pub node: Option<NodeName>,
    pub instance_type: InstanceType,
    pub zone: Zone,
    pub market: Option<Market>,
    pub state: Lifecycle,
    pub ready: bool,
    /// What it costs an hour.
    #[serde(serialize_with = "price_as_number")]
    pub price: Option<Price>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ReplacementStatus {
    pub node: NodeName,
    pub phase: &'static str,
    pub started: Timestamp,
}

/// What the recommendation event says of a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recommendation {
    /// The wish, whatever the prices.
    pub use_spot: bool,
    /// None while the market should be on-demand.
    pub bid: Option<Price>,
}

/// Writes dollars as a JSON number.
pub fn as_number<S: serde::Serializer>(dollars: &Option<Decimal>, serializer: S) -> Result<S::Ok, S::Error> {
    dollars.and_then(|dollars| f64::try_from(dollars).ok()).serialize(serializer)
}

fn price_as_number<S: serde::Serializer>(price: &Option<Price>, serializer: S) -> Result<S::Ok, S::Error> {
    as_number(&price.map(Price::dollars), serializer)
}
