//! Pods, trimmed to what a drain needs.

use std::{collections::BTreeMap, fmt};

use smol_str::SmolStr;

use super::{Uid, Zone};

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub id: PodId,
    /// Its controller; None for a bare pod.
    pub owner: Option<Owner>,
    /// A DaemonSet, mirror or finished pod, which a drain leaves where it is.
    pub stays: bool,
    pub terminating: bool,
    /// The annotation by which it asks not to be evicted, if one is in force.
    pub pinned_by: Option<&'static str>,
    /// The disruption budgets that its eviction must pass. None apply to a pod that is still Pending.
    pub budgets: Vec<Budget>,
    pub volumes: Vec<Volume>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodId {
    pub namespace: SmolStr,
    pub name: SmolStr,
    pub uid: Uid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub kind: SmolStr,
    pub name: SmolStr,
    pub uid: Uid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    pub name: SmolStr,
    pub disruptions_allowed: u32,
}

/// Where a pod's persistent volume can be used.
#[derive(Clone, Debug, PartialEq)]
pub enum Volume {
    Anywhere,
    InZones(Vec<Zone>),
    OnThisNode,
}

impl Pod {
    pub fn must_move(&self) -> bool {
        !self.stays
    }
}

impl fmt::Display for PodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// How many pods each controller has, given one entry a pod.
pub fn tally(owners: impl IntoIterator<Item = Uid>) -> BTreeMap<Uid, u32> {
    let mut counts = BTreeMap::new();
    for owner in owners {
        *counts.entry(owner).or_default() += 1;
    }
    counts
}
