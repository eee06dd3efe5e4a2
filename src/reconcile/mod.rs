//! Observe, plan, act.

mod ports;
mod report;

pub use ports::*;
pub use report::*;
