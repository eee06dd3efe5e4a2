//! A pod, as the scheduler sees it.

use smol_str::SmolStr;

use super::{Host, Labels, NodeSelector, Resources, Selector, Taint, Toleration, WorkloadId};
use crate::model::{NodeName, PodId, Timestamp};

/// A pod that has a node and has not finished.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tenant {
    pub id: PodId,
    pub node: NodeName,
    pub labels: Labels,
    /// None for a bare pod.
    pub workload: Option<WorkloadId>,
    /// A DaemonSet or mirror pod, which belongs to its node.
    pub stays: bool,
    pub ready: bool,
    pub priority: Priority,
    pub created: Timestamp,
    /// Once it is terminating: the end of its grace period.
    pub stops_by: Option<Timestamp>,
    /// The annotation that `kubectl rollout restart` sets.
    pub restarted_at: Option<SmolStr>,
    /// The names of its PersistentVolumeClaims, but for those that are deleted with it.
    pub claims: Vec<SmolStr>,
    pub needs: Needs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    #[default]
    Ordinary,
    ClusterCritical,
    NodeCritical,
}

/// What a pod demands of its node.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Needs {
    /// With init containers, sidecars and overhead.
    pub requests: Resources,
    pub ports: Vec<HostPort>,
    /// Its node selector and its required node affinity.
    pub nodes: Vec<NodeSelector>,
    pub tolerations: Vec<Toleration>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spread: Vec<Spread>,
    /// It has another scheduler or claims devices, so these rules do not tell where it may run.
    pub inscrutable: bool,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostPort {
    pub number: i32,
    pub protocol: SmolStr,
    /// None for all of the node's addresses.
    pub address: Option<SmolStr>,
}

/// The pods that a required affinity or anti-affinity is about.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PodTerm {
    /// Nodes with the same value of this label count as one place.
    pub topology: SmolStr,
    /// None selects no pod.
    pub selector: Option<Selector>,
    pub namespaces: Vec<SmolStr>,
    /// Further namespaces, by their labels.
    pub namespace_selector: Option<Selector>,
}

/// A topology spread constraint with `DoNotSchedule`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spread {
    pub topology: SmolStr,
    pub selector: Selector,
    pub max_skew: u32,
    pub min_domains: u32,
    pub honours_affinity: bool,
    pub honours_taints: bool,
}

/// A node with all its pods.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    pub host: Host,
    pub tenants: Vec<Tenant>,
}

impl Tenant {
    pub fn is_terminating(&self) -> bool {
        self.stops_by.is_some()
    }

    /// Whether a drain has yet to evict it.
    pub fn awaits_eviction(&self) -> bool {
        !self.stays && !self.is_terminating()
    }

    pub fn belongs_to(&self, kind: &str) -> bool {
        self.workload.as_ref().is_some_and(|workload| workload.kind == kind)
    }
}

impl Needs {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    pub fn untolerated<'a>(&self, host: &'a Host) -> Option<&'a Taint> {
        host.taints.iter().find(|taint| !self.tolerates(taint))
    }

    pub fn unmatched(&self, host: &Host) -> Option<&NodeSelector> {
        self.nodes.iter().find(|selector| !selector.matches(host))
    }

    pub fn pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.affinity.iter().chain(&self.anti_affinity)
    }
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let shares_address = self.address.is_none() || other.address.is_none() || self.address == other.address;
        self.number == other.number && self.protocol == other.protocol && shares_address
    }
}

impl Occupancy {
    pub fn to_evict(&self) -> impl Iterator<Item = &Tenant> {
        self.tenants.iter().filter(|tenant| tenant.awaits_eviction())
    }

    pub fn tenant(&self, id: &PodId) -> Option<&Tenant> {
        self.tenants.iter().find(|tenant| tenant.id.uid == id.uid)
    }
}
