//! What the notes hold of replacements.

use serde::{Deserialize, Serialize};

use super::{InstanceId, Market, RaisedMax, Timestamp};

/// Why a node is replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    #[strum(to_string = "it is not in the market that the tags and the prices call for")]
    Market,
    #[strum(to_string = "its instance type is no longer one of the group's")]
    Type,
    #[strum(to_string = "it was launched from an older version of the group's launch settings")]
    Image,
    #[strum(to_string = "AWS has announced that it will reclaim it")]
    Interrupted,
    #[strum(to_string = "the group has one node more than it needs")]
    Spare,
    #[strum(to_string = "it never joined the cluster")]
    NeverJoined,
    #[strum(to_string = "somebody has asked for its replacement")]
    Requested,
    #[strum(to_string = "it is older than the group's max-age")]
    Age,
    /// The notes were lost, or a newer version wrote them.
    #[default]
    #[serde(other)]
    #[strum(to_string = "it does not match the group's tags")]
    Unknown,
}

/// What a [`super::Replacement`] has no field for. Without it, deadlines run from the last write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobNotes {
    pub cause: Cause,
    /// When the phase began, if that is not the replacement's `since`.
    pub entered: Option<Timestamp>,
    pub first_termination: Option<Timestamp>,
    /// Desired as it was when a surge sent a lower one.
    pub lowering_from: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub slot_unasked: bool,
}

/// How a stop has left the group larger than its owner made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Growth {
    /// As we left it.
    pub desired: u32,
    pub raised_max: Option<RaisedMax>,
    pub jobs: Vec<StoppedJob>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub padding: Option<Padding>,
}

/// A further raise of desired, so that AWS removes no node beside a new one that is heavier than the old.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Padding {
    pub desired: u32,
    pub sent: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoppedJob {
    pub old: InstanceId,
    pub new: Vec<InstanceId>,
    #[serde(default)]
    pub already_unusable: Vec<InstanceId>,
    pub weight: u32,
    pub cause: Cause,
    pub market: Market,
    pub aim: Market,
}
