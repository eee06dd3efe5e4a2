//! Kubernetes nodes, trimmed to what we use.

use std::collections::BTreeMap;

use super::{InstanceId, NodeMarks, NodeName, Timestamp};

/// The cluster's EC2 nodes.
pub type Nodes = BTreeMap<InstanceId, Node>;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: NodeName,
    pub ready: bool,
    /// Since when it has been Ready and free of startup taints; None while it is not.
    pub fit_since: Option<Timestamp>,
    pub control_plane: bool,
    /// It is being deleted, or cluster-autoscaler, Karpenter or a termination handler has tainted it for removal.
    pub doomed: bool,
    /// kOps has tainted it for a rolling update.
    pub scheduled_for_update: bool,
    pub volumes_attached: u32,
    pub marks: NodeMarks,
}
