//! Everything that the planner knows of the world.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use smol_str::SmolStr;

use super::{
    Blueprint, Facts, Group, GroupName, Hooks, Image, ImageId, InstanceId, InstanceType, LaunchFailure, Machine,
    Market, NodeName, Nodes, Pod, Price, Product, Source, Stored, Timestamp, TypeInfo, Uid, ZonePrices,
};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub cluster: SmolStr,
    /// The cluster's tagged groups, and untagged ones that our records or marks name.
    pub groups: BTreeMap<GroupName, Observed>,
    /// Groups that have a record and that AWS, asked by name, no longer lists.
    pub deleted: BTreeSet<GroupName>,
    pub records: BTreeMap<GroupName, Stored>,
    pub machines: HashMap<InstanceId, Machine>,
    pub nodes: Arc<Nodes>,
    /// The node that the daemon runs on.
    pub own_node: Option<NodeName>,
    /// Spot warnings that no record holds yet.
    pub warnings: BTreeSet<InstanceId>,
    /// The groups that `release` is giving back.
    pub releasing: BTreeSet<GroupName>,
    pub catalog: Catalog,
    pub details: Details,
}

/// A group as last read, with what this process remembers of it from earlier passes.
#[derive(Clone, Debug)]
pub struct Observed {
    pub group: Group,
    /// It was read in this pass. Only such groups are planned.
    pub fresh: bool,
    pub history: History,
}

/// Losing this in a restart costs time, never safety.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// This process's first pass over the group.
    pub first_pass: Option<Timestamp>,
    /// The last pass that saw the group full and had nothing more to ask about it.
    pub last_full: Option<Timestamp>,
    /// The first of the passes since then that saw it short.
    pub short_since: Option<Timestamp>,
    /// For groups without a record, the market last called for.
    pub aim: Option<Market>,
    pub held: BTreeMap<InstanceId, Held>,
    /// A write may have gone out this late, well after the time that the record gives for it.
    pub late_write: Option<Timestamp>,
    /// When launch settings were last sent, whatever the reply.
    pub switched: Option<Timestamp>,
    /// When our protection was last lifted, whatever the reply.
    pub unprotected: Option<Timestamp>,
    /// AWS refused outright, in the last pass, to put this instance in standby.
    pub standby_refused: Option<InstanceId>,
}

/// An instance that a termination hook holds.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub since: Timestamp,
    pub heartbeat: Option<Timestamp>,
    pub completed: bool,
}

/// Facts that outlive a pass.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub blueprints: Facts<Source, Blueprint>,
    pub images: Facts<ImageId, Image>,
    pub types: Facts<InstanceType, TypeInfo>,
    pub spot_prices: Facts<Product, ZonePrices>,
    pub on_demand_prices: Facts<Product, Price>,
    /// Every copy of ours in the region, in order.
    pub copies: Facts<(), Vec<Source>>,
}

/// Facts that hold for one pass, and are read only for groups with work.
#[derive(Clone, Debug, Default)]
pub struct Details {
    pub pods: Facts<NodeName, Vec<Pod>>,
    pub hooks: Facts<GroupName, Hooks>,
    pub refreshing: Facts<GroupName, bool>,
    pub launch_failures: Facts<GroupName, Vec<LaunchFailure>>,
    /// How many pods without a node each controller has.
    pub unscheduled: Facts<(), BTreeMap<Uid, u32>>,
    /// How many VolumeAttachments each node has.
    pub attachments: Facts<(), BTreeMap<NodeName, u32>>,
}

/// A fact that the planner lacked. It planned as if the fact were unknown, and plans again once it has been read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Blueprint(Source),
    Image(ImageId),
    Type(InstanceType),
    SpotPrice(Product),
    OnDemandPrice(Product),
    Copies,
    Pods(NodeName),
    Hooks(GroupName),
    Refreshing(GroupName),
    LaunchFailures(GroupName, Timestamp),
    Unscheduled,
    Attachments,
}
