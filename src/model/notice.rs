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
    #[error("the replacement of {0} is given up: {1}")]
    ReplacementFailed(NodeName, Setback),
    #[error("the drain of {node} failed, so it is uncordoned and keeps its pods: {cause}")]
    DrainFailed { node: NodeName, cause: String },
    #[error("the spot trial failed: {0}")]
    TrialFailed(ShortageCause),
    #[error("falling back to on-demand: {0}")]
    FellBack(ShortageCause),
    #[error("the wait is over, so spot is tried again")]
    SpotResumed,
    #[error("AWS will reclaim {0} within two minutes: draining it now")]
    SpotWarning(InstanceId),
    #[error("AWS sees a raised risk of reclaiming {0}; nothing is done before a warning")]
    RebalanceRecommended(InstanceId),
    #[error("AWS is terminating {0}: draining it while our hook holds it")]
    HookHolds(InstanceId),
    #[error("--drain-timeout is over, so AWS terminates {instance} with pods on it: {pods}")]
    HookTimedOut { instance: InstanceId, pods: String },
    /// `times` is how often in a row, each within a day of the last.
    #[error("something has put the owner's launch settings back (time {times} in a row); see docs/owners-tools.md")]
    Reverted { times: u32 },
    #[error(
        "the replacement was stopped after its new node had launched, so the group stays larger: desired {desired}, max {max}"
    )]
    LeftLarger { desired: u32, max: u32 },
    #[error("the group's record was lost: going on from our marks on nodes and copies")]
    RecordRebuilt,
}

/// Why a replacement did not end in success.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Setback {
    #[error("there is no spot for it")]
    NoSpot,
    #[error("no usable node came in time")]
    JoinTimeout,
    #[error("{0}")]
    Blocked(Blocker),
    #[error("it was stopped")]
    Stopped,
    #[error("AWS refuses to put it in standby")]
    Refused,
    #[error("it is no longer wanted")]
    Cancelled,
    #[error("AWS or somebody else has taken the node")]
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
