//! Why a group waits. The same reason feeds the plan, the log, the Event and the metric.

use serde::{Serialize, ser::SerializeStruct};
use smol_str::SmolStr;

use super::{
    GroupTraits, InstanceId, InstanceType, NodeName, PodId, ShortageCause, Source, Split, UnreadableRecord,
    UnreadableTag,
};

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    // The group is left alone.
    #[error("no node is replaced while {0}")]
    UnreadableTag(UnreadableTag),
    #[error("the group is left alone, because its ConfigMap record {0}")]
    UnreadableRecord(UnreadableRecord),
    #[error("no node is replaced, because the instance type {0} {1}")]
    UnusableType(InstanceType, TypeProblem),
    #[error("the group is left alone, because its {0} does not exist")]
    SourceMissing(Source),
    #[error("the group is left alone, because it is a control plane and --manage-control-plane is not set")]
    ControlPlane,
    #[error("the group is left alone, because a control plane of fewer than three nodes cannot spare one")]
    ControlPlaneTooSmall,
    #[error("the group is left alone, because its instances are not nodes of this cluster")]
    NotNodes,
    #[error("the group is left alone, because instance-manager owns it; it only gets recommendation events")]
    InstanceManager,
    #[error(
        "it is an EKS managed node group, so its capacity type and its launch template are never changed; the \
         instance-types tag can change its types, if its Auto Scaling group has a mixed instances policy"
    )]
    ManagedNodeGroup,
    #[error("the group is left alone, because a group with a warm pool cannot launch spot")]
    WarmPool,
    #[error("the group is left alone, because it targets a capacity reservation")]
    CapacityReservation,
    #[error("the group is left alone, because an AWS service operates it")]
    Operator,
    #[error("the group is left alone, because a change of its on-demand share would erase its distribution segments")]
    DistributionSegments,
    #[error("the group is left alone, because it is being deleted")]
    Deleting,
    #[error("the group is left alone while its {0} process is suspended")]
    Suspended(&'static str),
    #[error("the group is left alone while {0} is rolling it")]
    RolledByOthers(&'static str),
    #[error("--events-only is set, so nothing is changed")]
    EventsOnly,
    #[error(
        "the tag k8s-minion-manager is gone, but the group still has changed launch settings: `minion-manager \
         release` restores the original ones"
    )]
    NotReleased,
    #[error(
        "restoring the original {0} would make AWS replace running nodes without a drain: first tag the group {wish} \
         and wait until the daemon has replaced the nodes, then remove the tag",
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
    #[error("spot is too expensive for this group: it costs {0}% of on-demand on average over its zones")]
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
    #[error("launches fail, and not for a known shortage of spot: {0}")]
    LaunchFailing(String),
    #[error("the instance type {new} has less {lacks} than {old}; pods may no longer fit")]
    SmallerType { new: InstanceType, old: InstanceType, lacks: &'static str },

    // Replacements.
    #[error("the group has the not-terminate tag, so its running nodes are not replaced")]
    NotTerminate,
    #[error(
        "the group has the not-terminate tag, and its mixed instances policy cannot launch on-demand without AWS \
         replacing its spot nodes"
    )]
    SpotNodesKept,
    #[error("the group is growing or shrinking")]
    Resizing,
    #[error("{0} cannot go: {1}")]
    NodeBlocked(NodeName, Blocker),
    #[error("evicted pods have not been scheduled yet")]
    PodsUnschedulable,
    #[error("over 20% of the cluster's nodes are not Ready")]
    ClusterUnhealthy,
    #[error("the control plane is not all Ready, or another of its nodes is being replaced")]
    ControlPlaneBusy,
    #[error("the cluster is already replacing as many nodes as --max-concurrent allows")]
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
    #[error("somebody else has put {0} in standby, so it is left as it is")]
    UnexplainedStandby(InstanceId),
    #[error("the maximum size stays above its original {0} until the desired capacity has come down to that")]
    MaxRaised(u32),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TypeProblem {
    #[error("does not exist in this region")]
    Missing,
    #[error("cannot run the group's {0} image")]
    Architecture(SmolStr),
    #[error(
        "has no weight: the group's weights follow neither vCPUs nor memory, so add it to the group's own overrides"
    )]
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
    #[error("it has scale-in protection that minion-manager has no record of setting")]
    Protected,
    #[error("somebody else has cordoned it or marked it for removal")]
    Cordoned,
    #[error("it is not a Ready node")]
    NotReady,
}

impl Reason {
    /// Why the group's traits, or launch settings that target a capacity reservation, make us leave the group alone.
    pub(crate) fn to_leave_alone(traits: GroupTraits, launches_reserved: bool, wants_spot: bool) -> Option<Self> {
        let obstacles = [
            (traits.deleting, Self::Deleting),
            (traits.operated, Self::Operator),
            (traits.segmented, Self::DistributionSegments),
            (traits.reserved, Self::CapacityReservation),
            (traits.launch_suspended, Self::Suspended("Launch")),
            (traits.terminate_suspended, Self::Suspended("Terminate")),
            (launches_reserved, Self::CapacityReservation),
            (traits.warm_pool && wants_spot, Self::WarmPool),
        ];
        obstacles.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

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
