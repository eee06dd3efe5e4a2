//! Auto Scaling groups and their instances.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use serde::Serialize;
use smol_str::SmolStr;

use super::{GroupName, InstanceId, InstanceType, Launch, Market, Platform, Source, Timestamp, Zone};

pub type Tags = BTreeMap<SmolStr, SmolStr>;

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: GroupName,
    pub tags: Arc<Tags>,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub zones: Arc<[Zone]>,
    pub launch: Launch,
    pub members: Vec<Member>,
    pub traits: GroupTraits,
}

/// Settings of a group that limit what we may do to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GroupTraits {
    /// A load balancer, a target group or another traffic source is attached.
    pub load_balanced: bool,
    pub capacity_rebalance: bool,
    pub launch_suspended: bool,
    pub terminate_suspended: bool,
    pub warm_pool: bool,
    /// The group itself targets a capacity reservation.
    pub reserved: bool,
    /// It has an `Operator`: only that service may change it.
    pub operated: bool,
    pub segmented: bool,
    pub deleting: bool,
    /// What of AWS's description could not be read. Then only the name and the tags of the group mean anything.
    pub unreadable: Option<&'static str>,
    /// Capacity is counted in vCPUs or memory, which needs attribute-based selection.
    pub sized_by_attribute: bool,
}

impl Group {
    pub fn member(&self, id: &InstanceId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == *id)
    }

    /// The members that count towards desired.
    pub fn counted(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.lifecycle.is_counted())
    }

    pub fn capacity(&self) -> u32 {
        self.counted().map(|member| member.weight).sum()
    }

    /// How many of the members that `counts` each zone has.
    pub(crate) fn zone_loads(&self, counts: impl Fn(&Member) -> bool) -> impl Iterator<Item = (&Zone, usize)> {
        self.zones
            .iter()
            .map(move |zone| (zone, self.members.iter().filter(|it| it.zone == *zone && counts(it)).count()))
    }

    /// By how many of them the fullest zone is ahead of the emptiest.
    pub(crate) fn zone_spread(&self, counts: impl Fn(&Member) -> bool) -> usize {
        self.zone_loads(counts).map(|(_, load)| load).minmax().into_option().map_or(0, |(least, most)| most - least)
    }

    /// Whether one zone is two instances ahead of another, which AWS does not let be.
    pub(crate) fn has_uneven_zones(&self) -> bool {
        self.zone_spread(|member| member.lifecycle.is_counted()) > 1
    }
}

/// An instance as Auto Scaling lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: InstanceId,
    pub instance_type: InstanceType,
    pub zone: Zone,
    pub lifecycle: Lifecycle,
    /// In capacity units; 1 in a group without weights.
    pub weight: u32,
    /// From scale-in.
    pub protected: bool,
    /// None if its launch configuration has been deleted, or it was attached by hand.
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Lifecycle {
    Pending,
    InService,
    /// `EnteringStandby`, or a state that we do not know: not capacity, and not to be touched.
    Changing,
    Standby,
    /// `Terminating:Wait`: a termination hook holds it.
    Held,
    /// Terminating, terminated or detaching.
    Leaving,
}

impl Lifecycle {
    pub fn is_counted(self) -> bool {
        matches!(self, Self::Pending | Self::InService)
    }

    pub fn is_ending(self) -> bool {
        matches!(self, Self::Held | Self::Leaving)
    }
}

/// An instance as EC2 lists it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    pub market: Market,
    pub platform: Platform,
    pub launched: Timestamp,
    /// Pending or running. Kept current only where Auto Scaling would not tell: in standby, and outside the group.
    pub alive: bool,
}

pub const HOOK_NAME: &str = "minion-manager";

/// How long our hook holds an instance between heartbeats, and so how long a termination waits while we are down.
pub const HOOK_TIMEOUT_SECONDS: i32 = 300;

/// A group's termination hooks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hooks {
    pub ours: bool,
    pub others: bool,
}
