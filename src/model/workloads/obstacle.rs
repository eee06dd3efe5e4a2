//! Why a node's pods cannot leave it yet.

use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use super::{Requirement, Taint, WorkloadId};
use crate::model::{PodId, Timestamp};

/// What keeps a node, besides a [`crate::model::Blocker`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    #[error("it has the annotation or label {0}")]
    Kept(SmolStr),
    #[error(transparent)]
    Misfit(Misfit),
    #[error("{0}, while other drains need the room")]
    Crowded(Misfit),
    #[error("pod {0} is the last Ready one of {1}, which has no disruption budget")]
    LastReady(PodId, WorkloadId),
    #[error("pod {pod} belongs to a Job, which may run on until {until:.0} (--job-wait)")]
    Job { pod: PodId, until: Timestamp },
    #[error(
        "pod {0} comes back to it despite the cordon: take away its toleration of node.kubernetes.io/unschedulable \
         or its nodeName, or run `minion-manager retry`"
    )]
    ComesBack(PodId),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("pod {pod} fits on no other node: {rule}")]
#[non_exhaustive]
pub struct Misfit {
    pub pod: Box<PodId>,
    /// What keeps it off the node that it would most likely go to.
    pub rule: Rule,
    /// It fits nowhere even if no other pod moves.
    pub alone: bool,
}

/// One of the scheduler's hard rules, as a node breaks it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Rule {
    #[error("none is Ready and schedulable")]
    NoNode,
    #[error("its node selector or node affinity asks for {}", wording(.0))]
    NodeSelector(Option<Requirement>),
    #[error("its volume's node affinity asks for {}", wording(.0))]
    Volume(Option<Requirement>),
    #[error("it does not tolerate the taint {0}")]
    Taint(Taint),
    #[error("it requests more {0} than is free")]
    Resource(SmolStr),
    #[error("the limit of pods on a node is reached")]
    PodLimit,
    #[error("its host port {0} is taken")]
    HostPort(i32),
    #[error("its pod affinity by {0} is not met")]
    Affinity(SmolStr),
    #[error("its pod anti-affinity by {0} is not met")]
    AntiAffinity(SmolStr),
    #[error("another pod's anti-affinity by {0} keeps it away")]
    Repelled(SmolStr),
    #[error("its topology spread by {0} is not met")]
    Spread(SmolStr),
}

fn wording(requirement: &Option<Requirement>) -> String {
    requirement.as_ref().map_or("what no node can have".into(), Requirement::to_string)
}

/// What a new node that is Ready still lacks.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Unprepared {
    #[error("has not announced {0} yet")]
    Resource(SmolStr),
    #[error("still has the taint {0}")]
    Taint(Taint),
    #[error("waits for its critical pod {0} to be Ready")]
    Daemon(PodId),
}

/// What a drain would do to a workload, for a preview.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub(crate) enum Impact {
    #[error("{0} has one replica, and is down until that has started elsewhere")]
    OnlyReplica(WorkloadId),
    #[error("{0} goes down: all its Ready replicas are on this node, and its disruption budget lets them all go")]
    AllAtOnce(WorkloadId),
    #[error("{0} has all its Ready replicas on this node: the last stays until a new pod is Ready")]
    OneByOne(WorkloadId),
    #[error("{0} has one replica, and is restarted so that it stays up")]
    Restarted(WorkloadId),
}

impl Impact {
    /// The workload, if it is left without a Ready pod.
    pub fn goes_dark(&self) -> Option<&WorkloadId> {
        match self {
            Self::OnlyReplica(workload) | Self::AllAtOnce(workload) => Some(workload),
            Self::OneByOne(_) | Self::Restarted(_) => None,
        }
    }
}

impl Serialize for Impact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
