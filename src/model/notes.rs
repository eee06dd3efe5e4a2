//! What is stored beside a group's record, under a format number of its own.
//!
//! Version 0.1 drops it whenever it saves the record, so losing it must cost only time. A new field needs a default.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Notes {
    /// What a newer version has written, carried through.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}
