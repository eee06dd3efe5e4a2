//! What the planner asks about workloads, and the answers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Controller, Host, Labels, NodeSelector, Occupancy, Replicas, Selector, Tenant, WorkloadId};
use crate::model::{Facts, NodeName};

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClaimId {
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl Tenant {
    pub fn claim_ids(&self) -> impl Iterator<Item = ClaimId> {
        self.claims.iter().map(|name| ClaimId { namespace: self.id.namespace.clone(), name: name.clone() })
    }
}

impl Occupancy {
    /// Those of the pods that a drain moves.
    pub fn leaving_claims(&self) -> impl Iterator<Item = ClaimId> {
        self.tenants.iter().filter(|tenant| !tenant.stays).flat_map(Tenant::claim_ids)
    }
}

/// The PersistentVolume that a claim is bound to.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Disk {
    pub name: SmolStr,
    /// A node that is to use it must match all of these.
    pub nodes: Vec<NodeSelector>,
    /// Only one node can use it at a time.
    pub exclusive: bool,
}

/// Which pods of the cluster to read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Peers {
    /// In one namespace, or with None in all.
    Selected(Option<SmolStr>, Selector),
    /// Those whose anti-affinity reaches beyond their own node.
    Repelling,
}

/// The labels of each namespace.
pub type Namespaces = BTreeMap<SmolStr, Labels>;

/// The names of the PersistentVolumes that are attached to each node.
pub type Attached = BTreeMap<NodeName, Vec<SmolStr>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Query {
    Occupancy(NodeName),
    Hosts,
    Peers(Peers),
    Namespaces,
    Disk(ClaimId),
    Attached,
    Controller(WorkloadId),
    /// The selector narrows the search for the workload's pods.
    Replicas(WorkloadId, Selector),
    LoadBalancers,
}

/// An answer of None means that the thing does not exist, or that the cluster cannot tell.
#[derive(Clone, Debug, Default)]
pub(crate) struct WorkloadFacts {
    /// Somebody answers queries. Otherwise every answer is None.
    pub answered: bool,
    pub occupancy: Facts<NodeName, Occupancy>,
    /// Every node. In a large cluster this outlives the pass, so it only tells where to look, and each node's place in
    /// the topology.
    pub hosts: Facts<(), Vec<Host>>,
    pub peers: Facts<Peers, Vec<Tenant>>,
    pub namespaces: Facts<(), Namespaces>,
    pub disks: Facts<ClaimId, Disk>,
    pub attached: Facts<(), Attached>,
    pub controllers: Facts<WorkloadId, Controller>,
    pub replicas: Facts<(WorkloadId, Selector), Replicas>,
    /// Whether a Service or an Ingress may send traffic to nodes.
    pub load_balancers: Facts<(), bool>,
    /// The missing rights that this process has reported.
    pub reported: BTreeSet<String>,
}
