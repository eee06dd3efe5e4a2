//! A group's return to its owner's launch settings, because ours did not work.

use serde::{Deserialize, Serialize};

use super::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retreats {
    pub current: Option<Retreat>,
    /// Since our settings last gave a node; each doubles the next back-off.
    pub count: u32,
    /// When our settings were last tried again.
    pub ended: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retreat {
    pub since: Timestamp,
    pub until: Timestamp,
    pub cause: RetreatCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RetreatCause {
    #[strum(to_string = "no instance could be launched from the changed settings")]
    LaunchesFail,
    #[strum(to_string = "instances launched from the changed settings did not join the cluster")]
    NodesDoNotJoin,
}
