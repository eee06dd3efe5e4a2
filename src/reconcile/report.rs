//! What a pass tells whoever runs it.

use crate::model::{
    Disposal, Fault, GroupName, GroupStatus, InstanceType, Notice, Price, Recommendation, Timestamp, Zone,
};

#[derive(Debug, Default)]
pub struct PassReport {
    /// It read every group, not only those with work under way.
    pub full: bool,
    pub notices: Vec<(GroupName, Notice)>,
    /// Writes for which a right is missing.
    pub denied: Vec<(GroupName, Fault)>,
    /// The receipts of queue messages that may now be deleted.
    pub finished_messages: Vec<(String, Disposal)>,
}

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
