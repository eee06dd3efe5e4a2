//! What the user asks of price files.

use crate::model::{InstanceType, Platform};

/// Which rows are wanted, and what the user says of things that a file may leave open.
#[derive(Clone, Debug)]
pub struct Filter {
    pub instance_type: InstanceType,
    pub platform: Platform,
    pub region: Option<String>,
    pub date_order: Option<DateOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum DateOrder {
    /// 01/02/2025 is 1 February
    DayFirst,
    /// 01/02/2025 is January 2
    MonthFirst,
}
