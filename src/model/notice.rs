//! Things that happen once. Each becomes a log line and an Event, and some are counted.

use super::{Blocker, CloudWrite, InstanceId, Market, NodeName, Reason, ShortageCause};

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
pub enum Notice {
    /// A write to AWS went through.
    #[error("done: {0}")]
    Changed(CloudWrite),
    /// A reason that did not hold at the last pass.
    #[error("{0}")]
    Waiting(Reason),
    #[error("replacing {node} with a new {market} node")]
    ReplacementStarted { node: NodeName, market: Market },
    #[error("draining {0}")]
    DrainStarted(NodeName),
    #[error("{0} was drained and terminated")]
    Replaced(NodeName),
    #[error("the replacement of {0} was abandoned: {1}")]
    ReplacementFailed(NodeName, Setback),
    #[error("the drain of {node} failed, so it is uncordoned and keeps its pods: {cause}")]
    DrainFailed { node: NodeName, cause: String },
    #[error("the attempt to move one node to spot failed: {0}")]
    TrialFailed(ShortageCause),
    #[error("falling back to on-demand: {0}")]
    FellBack(ShortageCause),
    #[error("the wait is over, so spot is tried again")]
    SpotResumed,
    #[error("AWS will reclaim {0} within two minutes: draining it now")]
    SpotWarning(InstanceId),
    #[error("AWS sees a raised risk of reclaiming {0}; it is drained only if an interruption warning follows")]
    RebalanceRecommended(InstanceId),
    #[error("AWS is terminating {0}: the lifecycle hook delays that while the node is drained")]
    HookHolds(InstanceId),
    #[error("the drain took longer than --drain-timeout, so AWS terminates {instance} with pods on it: {pods}")]
    HookTimedOut { instance: InstanceId, pods: String },
    /// `times` is how often in a row, each within a day of the last.
    #[error(
        "another tool or a person has restored the group's original launch settings ({times} in a row); see \
         docs/owners-tools.md"
    )]
    Reverted { times: u32 },
    #[error(
        "the replacement was stopped after its new node had launched, so the group stays larger: its desired \
         capacity is {desired} and its maximum size {max}"
    )]
    LeftLarger { desired: u32, max: u32 },
    #[error("the group's ConfigMap was lost, and is rebuilt from its launch settings and its nodes' annotations")]
    RecordRebuilt,
}

/// Why a replacement did not end in success.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Setback {
    #[error("no spot instance could be launched for it")]
    NoSpot,
    #[error("no new node was usable within --join-timeout")]
    JoinTimeout,
    #[error("{0}")]
    Blocked(Blocker),
    #[error("it was stopped")]
    Stopped,
    #[error("AWS refuses to put it in standby")]
    Refused,
    #[error("the tags, prices or launch settings no longer call for it")]
    Cancelled,
    #[error("AWS or somebody else has removed the node or taken it out of service")]
    Overtaken,
}

impl Notice {
    /// The Event's reason.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn is_warning(&self) -> bool {
        match self {
            Self::Waiting(reason) => reason.is_warning(),
            Self::ReplacementFailed(_, setback) => {
                matches!(setback, Setback::JoinTimeout | Setback::Blocked(_) | Setback::Refused)
            }
            Self::Reverted { times } => *times > 1,
            Self::DrainFailed { .. }
            | Self::FellBack(_)
            | Self::SpotWarning(_)
            | Self::HookTimedOut { .. }
            | Self::LeftLarger { .. }
            | Self::RecordRebuilt => true,
            _ => false,
        }
    }

    /// The `result` under which it counts in `replacements_total`.
    pub fn replacement_result(&self) -> Option<&'static str> {
        match self {
            Self::Replaced(_) => Some("success"),
            Self::DrainFailed { .. } => Some("drain_failed"),
            Self::ReplacementFailed(_, setback) => Some(setback.into()),
            _ => None,
        }
    }

    /// The `kind` under which it counts in `interruptions_total`.
    pub fn interruption_kind(&self) -> Option<&'static str> {
        match self {
            Self::SpotWarning(_) => Some("spot_warning"),
            Self::RebalanceRecommended(_) => Some("rebalance_recommendation"),
            Self::HookHolds(_) => Some("lifecycle_hook"),
            _ => None,
        }
    }
}
