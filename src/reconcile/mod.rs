//! Observe, plan, act: one pass at a time, against anything that implements the ports.

mod commitments;
mod conclude;
mod execute;
mod gather;
mod group_reads;
mod history;
mod inbox;
mod interruptions;
mod leash;
mod memory;
mod observe;
mod overview;
mod pass;
mod ports;
mod reads;
mod reconciler;
mod report;
mod standing;
mod turns;
mod type_facts;
mod workloads;

pub(crate) use inbox::Letter;
pub(crate) use interruptions::Interruptions;
pub(crate) use memory::Memory;
pub use overview::Overview;
#[cfg(feature = "live")]
pub(crate) use overview::{Extent, overview};
pub(crate) use pass::Passes;
pub use ports::*;
pub(crate) use reads::unless;
pub use reconciler::Reconciler;
pub use report::PassReport;
pub(crate) use report::Report;
pub use standing::Waiting;
