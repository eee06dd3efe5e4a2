//! What is stored beside a group's record, under a format number of its own.
//!
//! Version 0.1 drops it whenever it saves the record, so losing it must cost only time. A new field needs a default.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Bars, ControlNotes, Growth, InstanceId, JobNotes, Retreats, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Notes {
    /// By the old instance.
    pub(crate) jobs: BTreeMap<InstanceId, JobNotes>,
    pub(crate) growth: Option<Growth>,
    pub(crate) retreats: Retreats,
    /// Instances that have no node yet, and that a mixed policy of ours has launched.
    pub(crate) unjoined: BTreeSet<InstanceId>,
    /// Instances of ours that never joined, and whose replacement has begun. They stay due however old they grow.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) given_up: BTreeSet<InstanceId>,
    pub(crate) bars: Bars,
    /// While a node is on trial, the owner's desired. A scale-in that takes the node lowers it.
    pub(crate) settled_desired: Option<u32>,
    pub(crate) protection_lifted: Option<Timestamp>,
    pub(crate) workloads: super::workloads::WorkloadNotes,
    pub(crate) control: ControlNotes,
    /// The on-demand base that commitments last called for.
    pub(crate) committed_base: u32,
    /// Our replacements have left the zones so uneven that AWS may rebalance them: since when, or when the last ended.
    pub(crate) uneven_zones: Option<Timestamp>,
    /// By how many nodes the fullest zone was ahead of the emptiest before our replacements, while those go on or leave it
    /// further ahead.
    pub(crate) zone_spread: Option<usize>,
    /// What a newer version has written, carried through.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}
