//! The leader's loop: passes, forced drains and the interruption queue, side by side. It needs only the ports and no
//! runtime, so the simulation runs it as it is.

mod audience;
mod bell;
mod drains;
mod leader;
mod ledger;
mod mail;
mod near_misses;
#[cfg(test)]
mod tests;

pub use audience::Audience;
pub use bell::Bell;
pub use leader::{CALLS_PER_SECOND, Leader};
pub use mail::Queue;
