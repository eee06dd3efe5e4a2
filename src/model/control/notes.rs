//! What the notes hold for `retry`, and for telling why a group backs off.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Digest, InstanceId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ControlNotes {
    /// The id of the last `retry` that has acted.
    pub retried: Option<Timestamp>,
    /// The owner's launch settings, while a replacement or a back-off is under way.
    pub tried_content: Option<Digest>,
    /// Why the group backs off.
    pub last_failure: Option<String>,
    /// Why the last drain failed, by the old instance.
    pub failed_drains: BTreeMap<InstanceId, String>,
}
