//! What a group remembers about workloads. It is stored data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{ClaimId, Host, WorkloadId};
use crate::model::{Digest, NodeName, Timestamp, Uid};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub(crate) struct WorkloadNotes {
    pub awaited: Vec<Awaited>,
    pub drains: BTreeMap<NodeName, DrainNote>,
    /// Since when Jobs have kept each node.
    pub jobs_since: BTreeMap<NodeName, Timestamp>,
    pub returners: BTreeMap<NodeName, Returner>,
    pub unsuitable: Option<Unsuitable>,
}

/// A workload that lost a Ready pod to a drain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub(crate) struct Awaited {
    pub workload: WorkloadId,
    pub node: NodeName,
    /// How many Ready pods it had.
    pub ready: u32,
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub(crate) struct DrainNote {
    /// When the youngest pod that the drain found was created, by the API server's clock.
    pub youngest: Option<Timestamp>,
    /// Pods that have come to the node despite the cordon.
    pub returned: Vec<(WorkloadId, Uid)>,
    /// When the node was first seen excluded from load balancers.
    pub excluded_since: Option<Timestamp>,
    /// Those of the pods that the drain has moved or is to move.
    pub claims: BTreeSet<ClaimId>,
    /// An earlier note was lost, so pods that we know nothing of may have left.
    pub incomplete: bool,
}

/// A workload whose pods keep coming back to a cordoned node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub(crate) struct Returner {
    pub workload: WorkloadId,
    /// The hash of its pod template.
    pub revision: Option<SmolStr>,
}

/// The last new node on which pods did not fit. It shows what the next one will be like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub(crate) struct Unsuitable {
    /// Of what it was launched from.
    pub launch: Digest,
    pub host: Host,
}

/// A change to the [`WorkloadNotes`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Note {
    Disturbed(Awaited),
    Drain(NodeName, Box<DrainNote>),
    KeptByJobs(NodeName, Timestamp),
    NotKeptByJobs(NodeName),
    Returner(NodeName, Returner),
    Unsuitable(Box<Unsuitable>),
    All(Box<WorkloadNotes>),
}

impl WorkloadNotes {
    pub(crate) fn apply(&mut self, note: Note) {
        match note {
            // A drain's later evictions find fewer Ready pods, and must not lower what is waited for.
            Note::Disturbed(new) => {
                match self.awaited.iter_mut().find(|old| old.workload == new.workload && old.node == new.node) {
                    Some(old) => old.ready = old.ready.max(new.ready),
                    None => self.awaited.push(new),
                }
            }
            Note::Drain(node, note) => _ = self.drains.insert(node, *note),
            Note::KeptByJobs(node, now) => _ = self.jobs_since.entry(node).or_insert(now),
            Note::NotKeptByJobs(node) => _ = self.jobs_since.remove(&node),
            Note::Returner(node, returner) => _ = self.returners.insert(node, returner),
            Note::Unsuitable(unsuitable) => self.unsuitable = Some(*unsuitable),
            Note::All(notes) => *self = *notes,
        }
    }

    /// Gives up on the awaited workloads, and forgets why nodes were not to be tried again.
    pub fn retry(&mut self) {
        self.awaited.clear();
        self.returners.clear();
        self.unsuitable = None;
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
