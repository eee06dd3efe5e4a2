//! Why a group waits. The same reason feeds the plan, the log, the Event and the metric.

use serde::{Serialize, ser::SerializeStruct};
use smol_str::SmolStr;

use super::{InstanceId, InstanceType, NodeName, PodId, ShortageCause, Source, Split, UnreadableRecord, UnreadableTag};

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    // The group is left alone.
    #[error("no node is replaced while {0}")]
    UnreadableTag(UnreadableTag),
    #[error("left alone: its ConfigMap record {0}")]
    UnreadableRecord(UnreadableRecord),
    #[error("no node is replaced, because the instance type {0} {1}")]
    UnusableType(InstanceType, TypeProblem),
    #[error("left alone: its {0} does not exist")]
    SourceMissing(Source),
    #[error("left alone: it is a control plane, and --manage-control-plane is not set")]
    ControlPlane,
    #[error("left alone: a control plane of fewer than three nodes cannot spare one")]
    ControlPlaneTooSmall,
    #[error("left alone: its instances are not nodes of this cluster")]
    NotNodes,
    #[error("left alone: instance-manager switches it, on our recommendation events")]
    InstanceManager,
    #[error(
        "it is an EKS managed node group, so we never change its market or its launch template; the instance-types tag \
         can change its types, if its Auto Scaling group has a mixed instances policy"
    )]
    ManagedNodeGroup,
    #[error("left alone: a group with a warm pool cannot launch spot")]
    WarmPool,
    #[error("left alone: it targets a capacity reservation")]
    CapacityReservation,
    #[error("left alone: an AWS service operates it")]
    Operator,
    #[error("left alone: a change of its split would erase its distribution segments")]
    DistributionSegments,
    #[error("left alone: it is being deleted")]
    Deleting,
    #[error("left alone while its {0} process is suspended")]
    Suspended(&'static str),
    #[error("left alone while {0} is rolling it")]
    RolledByOthers(&'static str),
    #[error("--events-only is set, so nothing is changed")]
    EventsOnly,
    #[error("its tag is gone but it still has our launch settings: `minion-manager release` gives the owner's back")]
    NotReleased,
    #[error(
        "the owner's {0} would make AWS replace running nodes undrained: first tag the group {wish} and let the daemon \
         match the nodes to it, then remove the tag",
        wish = if .0.percent == 100 { "no-spot" } else { "use-spot, with no on-demand-base or on-demand-percent," }
    )]
    ReleaseUnsafe(Split),

    // Something could not be read or written.
    #[error("{0}")]
    ReadFailed(String),
    #[error("{0}")]
    WriteFailed(String),
    #[error("EC2 does not list {0} yet")]
    InstanceUnknown(InstanceId),

    // The market.
    #[error("the spot or on-demand price of its types is unknown, so its market and nodes stay as they are")]
    PriceUnknown,
    #[error("spot costs {0}% of on-demand on average over its zones")]
    SpotTooDear(u32),
    #[error("a launch configuration needs a price to ask for spot: with --ignore-prices, set the max-price tag")]
    NeedsMaxPrice,
    #[error("spot launches fail and fallback-after has not run out: {0}")]
    Shortage(ShortageCause),
    #[error("launching on-demand until spot is tried again: {0}")]
    Fallback(ShortageCause),
    #[error("spot is tried again on one node after a wait, because {0}")]
    SpotHold(ShortageCause),
    #[error("the other nodes wait until the first spot node has run for --spot-soak-time")]
    Soaking,
    #[error("launches fail for a cause that a change of market would not cure: {0}")]
    LaunchFailing(String),
    #[error("the instance type {new} has less {lacks} than {old}; pods may no longer fit")]
    SmallerType { new: InstanceType, old: InstanceType, lacks: &'static str },

    // Replacements.
    #[error("not-terminate is set, so the nodes that do not match stay")]
    NotTerminate,
    #[error("not-terminate is set, and this mixed group cannot launch on-demand without AWS replacing its spot nodes")]
    SpotNodesKept,
    #[error("the group is growing or shrinking")]
    Resizing,
    #[error("{0} cannot go: {1}")]
    NodeBlocked(NodeName, Blocker),
    #[error("pods that we evicted have no node yet")]
    PodsUnschedulable,
    #[error("over 20% of the cluster's nodes are not Ready")]
    ClusterUnhealthy,
    #[error("the control plane is not all Ready, or another of its nodes is being replaced")]
    ControlPlaneBusy,
    #[error("--max-concurrent nodes are being replaced already")]
    ConcurrencyLimit,
    #[error("a replacement has failed, so the next one waits")]
    BackingOff,
    #[error("{0} waits for a usable node to take its place")]
    AwaitingNewcomer(NodeName),
    #[error("{0} is being drained")]
    Draining(NodeName),
    #[error("{0} is returning to service")]
    Undoing(NodeName),
    #[error("{0} is in standby, and keeps its pods until it can be drained")]
    ServingFromStandby(NodeName),
    #[error("three nodes are in standby and cannot be drained, so no more replacements start")]
    TooManyParked,
    #[error("{0} is in standby and we did not put it there, so it is left as it is")]
    UnexplainedStandby(InstanceId),
    #[error("max stays above the owner's {0} until desired has come down to that")]
    MaxRaised(u32),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TypeProblem {
    #[error("does not exist in this region")]
    Missing,
    #[error("cannot run the group's {0} image")]
    Architecture(SmolStr),
    #[error("has no weight: the owner's weights follow neither vCPUs nor memory, so add it to their overrides")]
    Weight,
    #[error("cannot be named in a group whose capacity is counted in vCPUs or memory")]
    SizedByAttribute,
}

/// What keeps a node.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Blocker {
    #[error("the disruption budget {1} allows no eviction of pod {0}")]
    Budget(PodId, SmolStr),
    #[error("pod {0} has more than one disruption budget, so Kubernetes refuses to evict it")]
    TwoBudgets(PodId),
    #[error("pod {0} is annotated {1}")]
    Pinned(PodId, &'static str),
    #[error("pod {0} has no controller to start it again")]
    NoController(PodId),
    #[error("pod {0} has a volume that exists only on this node")]
    LocalVolume(PodId),
    #[error("pod {0} has a volume in a zone where the group has no other usable node")]
    ZonalVolume(PodId),
    #[error("it has scale-in protection that our record does not explain")]
    Protected,
    #[error("somebody else has cordoned it or marked it for removal")]
    Cordoned,
    #[error("it is not a Ready node")]
    NotReady,
}

impl Reason {
    /// The value of the `reason` label.
    pub fn label(&self) -> &'static str {
        self.into()
    }

    /// Whether somebody should look at it.
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::UnreadableTag(_)
                | Self::UnreadableRecord(_)
                | Self::UnusableType(..)
                | Self::SourceMissing(_)
                | Self::NotReleased
                | Self::ReleaseUnsafe(_)
                | Self::ReadFailed(_)
                | Self::WriteFailed(_)
                | Self::NeedsMaxPrice
                | Self::Shortage(_)
                | Self::LaunchFailing(_)
                | Self::SmallerType { .. }
                | Self::SpotNodesKept
                | Self::ClusterUnhealthy
                | Self::TooManyParked
                | Self::UnexplainedStandby(_)
                | Self::MaxRaised(_)
        )
    }
}

impl Serialize for Reason {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Reason", 2)?;
        fields.serialize_field("reason", self.label())?;
        fields.serialize_field("message", &self.to_string())?;
        fields.end()
    }
}
