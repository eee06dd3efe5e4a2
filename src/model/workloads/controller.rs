//! Workloads: what their controllers want, and how many of their pods serve.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Selector;
use crate::model::{NodeName, Uid};

pub(crate) const DAEMON_SET: &str = "DaemonSet";
pub(crate) const DEPLOYMENT: &str = "Deployment";
pub(crate) const JOB: &str = "Job";
pub(crate) const REPLICA_SET: &str = "ReplicaSet";
pub(crate) const STATEFUL_SET: &str = "StatefulSet";

/// A pod's controller. The pods of all of a Deployment's ReplicaSets belong to the Deployment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkloadId {
    pub namespace: SmolStr,
    pub kind: SmolStr,
    pub name: SmolStr,
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// A Deployment, StatefulSet or ReplicaSet.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Controller {
    pub wanted: u32,
    /// By its status, which lags behind its pods.
    pub ready: u32,
    pub selector: Selector,
    /// A restart of a single replica makes the new pod Ready before the old one goes.
    pub surges: bool,
    /// The annotation that `kubectl rollout restart` sets, as its new pods get it.
    pub restarted_at: Option<SmolStr>,
}

/// The pods of a workload that have not finished.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Replicas {
    pub present: u32,
    /// Those that are Ready and not terminating, with their nodes.
    pub ready: Vec<(Uid, NodeName)>,
    /// There are so many that the reading stopped early.
    pub partial: bool,
}
