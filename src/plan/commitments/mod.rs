//! Spot uses none of a Reserved Instance or a Savings Plan. This works out which nodes would.
//!
//! `terms` describes each group, `balance` follows each commitment, and `choice` matches the two. `allotment`
//! is the step that the planner takes.

mod allotment;
mod balance;
mod choice;
#[cfg(test)]
pub(crate) mod examples;
mod terms;

pub(crate) use allotment::{Kept, allot, idle, types};
pub(crate) use choice::{Choice, Movable};
pub(crate) use terms::Terms;
