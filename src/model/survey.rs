//! What the planner knows of the world beside the [`super::Snapshot`], whose fields are fixed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Annex, CommitmentReadings, ExtrasByNode, GroupName, InstanceId, Need, StoredRequests, Timestamp, TypeFacts,
    TypeWant,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// For the groups that have anything stored beside their record.
    pub annexes: BTreeMap<GroupName, Annex>,
    /// For the groups that were written to a moment ago.
    pub sent: BTreeMap<GroupName, SendTimes>,
    pub node_extras: Arc<ExtrasByNode>,
    /// Nodes whose claim annotation cannot be read.
    pub unreadable_claims: BTreeSet<InstanceId>,
    /// Instances that AWS refused outright to terminate, in their group's last pass.
    pub refused_terminations: BTreeSet<InstanceId>,
    /// The instances that may have entered standby, for as long as reads may not show it.
    pub unseen_standby: BTreeMap<InstanceId, SentStandby>,
    /// The groups whose latest `ExitStandby`, or a write that leads up to it, AWS refused outright.
    pub refused_exits: BTreeSet<GroupName>,
    /// The time of a group's latest plan to write desired, if that write is known not to have happened.
    pub desired_unwritten: BTreeMap<GroupName, Timestamp>,
    /// For the groups that are above desired by a whole instance that nothing protects.
    pub surplus_since: BTreeMap<GroupName, Timestamp>,
    /// For the mixed groups whose zones AWS may be about to even out.
    pub uneven_since: BTreeMap<GroupName, Timestamp>,
    pub types: TypeFacts,
    pub commitments: CommitmentReadings,
    /// `release` leaves a mixed policy's split as it is.
    pub keep_split: bool,
    pub workloads: super::workloads::WorkloadFacts,
    pub requests: StoredRequests,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SentStandby {
    pub at: Timestamp,
    /// False if no reply has told.
    pub was_accepted: bool,
}

/// When the writes of each recent pass had all gone out, by the time of that pass, which is the time that the record
/// gives for them. An entry can be forgotten once its writes would show in a read.
pub(crate) type SendTimes = BTreeMap<Timestamp, Timestamp>;

/// A fact that the planner lacked. [`Need`]'s variants are fixed, so any further one is here.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Want {
    Core(Need),
    Types(TypeWant),
    Workloads(super::workloads::Query),
}

impl Want {
    /// The same as a [`Need`], if there is one for it.
    pub fn core(&self) -> Option<&Need> {
        match self {
            Self::Core(need) => Some(need),
            _ => None,
        }
    }
}

impl From<Need> for Want {
    fn from(need: Need) -> Self {
        Self::Core(need)
    }
}
