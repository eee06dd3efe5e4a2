//! Lengths of time, and the numbers that are shown.

use rust_decimal::{Decimal, prelude::ToPrimitive};

use crate::sim::Seconds;

pub const HOUR: Seconds = 3600;
pub const DAY: Seconds = 24 * HOUR;
pub const MOST_YEARS: i64 = 5;
/// The longest history that is replayed, in years of 365.25 days.
pub const LONGEST_RUN: Seconds = MOST_YEARS * 31_557_600;

pub fn hours(seconds: Seconds) -> f64 {
    seconds as f64 / HOUR as f64
}

pub fn float(number: Decimal) -> f64 {
    number.to_f64().unwrap_or_default()
}
