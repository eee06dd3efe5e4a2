//! What `plan` and `check` say of Reserved Instances and Savings Plans.

use rust_decimal::Decimal;
use serde::Serialize;

use crate::{
    model::{Fault, Idle, as_number, some_of},
    reconcile::Memory,
};

/// Both are None if commitments were not read.
#[derive(Default, Serialize)]
pub struct CommitmentsView {
    /// An hour, at list prices.
    #[serde(serialize_with = "as_number")]
    idle_commitments: Option<Decimal>,
    #[serde(rename = "commitments_note")]
    pub note: Option<String>,
    #[serde(skip)]
    pub is_idle: bool,
}

impl CommitmentsView {
    /// After a preview.
    pub fn of(memory: &Memory) -> Self {
        let Some(groups) = &memory.idle_commitments else {
            return Self { note: memory.survey.commitments.fault().map(unread), ..Self::default() };
        };
        let (idle, is_idle) = (groups.values().copied().sum::<Idle>(), !groups.is_empty());
        let note = is_idle.then(|| format!("{}: {idle}", some_of(groups.keys())));
        Self { idle_commitments: idle.dollars, note, is_idle }
    }
}

pub fn unread(fault: &Fault) -> String {
    format!("Reserved Instances and Savings Plans are not taken into account, as they cannot be read: {fault}")
}
