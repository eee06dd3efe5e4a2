//! The planner: a pure function from what was read, the settings and a time to what should be written and why the rest
//! waits. The daemon, the previews, the demo, the backtest and the fault tests all share it.
//!
//! It keeps nothing between calls. A fact that it lacks is returned as a want and treated as unknown, which never
//! permits a disruption; the caller reads it and plans again.
//!
//! A step is a function of a `Situation` that returns `Effects`. `group.rs` lists the steps in order, and `progress.rs`
//! applies what they return. A module imports only those above it in this list:
//!
//! | Module | Job |
//! |---|---|
//! | `fit`, `workloads` | whether pods fit elsewhere, and the other rules that protect workloads |
//! | `commitments` | what each group keeps on-demand for Reserved Instances and Savings Plans |
//! | `view` | read-only facts of the cluster and of one group |
//! | `state` | what we remember of a group, with each job's stage and deadline |
//! | `effects`, `pending` | what a step answers, and the writes decided so far |
//! | `capacity` | the capacity ledger |
//! | `situation`, `room` | what a step is given, and making room under max |
//! | `desired` | market, types, shortage, trial, and which nodes are due |
//! | `drain` | blockers, evictions and volumes |
//! | `safeguards` | the rules for workloads, applied to a group |
//! | `admission` | the one gate, with its lists of rules |
//! | `replacement` | the state machine |
//! | `interruption` | spot warnings and the drain hook |
//! | `launch` | copies, overrides and the split |
//! | `writes` | protection, max, marks, clean-up, and the order of writes |

mod admission;
mod capacity;
mod cluster;
pub(crate) mod commitments;
mod decision;
mod desired;
mod drain;
mod effects;
#[doc(hidden)]
pub mod fit;
#[cfg(test)]
pub(crate) mod fixture;
pub(crate) mod forced;
mod group;
mod interruption;
mod launch;
mod pending;
mod progress;
mod public;
#[cfg(feature = "live")]
pub(crate) mod release;
mod replacement;
mod room;
mod safeguards;
mod situation;
mod spending;
pub(crate) mod stand_ins;
mod state;
mod status;
mod timing;
mod view;
mod workloads;
mod writes;

pub(crate) use cluster::decide;
pub(crate) use decision::*;
pub use public::*;
pub use spending::price;
pub(crate) use spending::{Spending, spending};
pub use status::status;
pub(crate) use timing::{NEVER_JOINED_MEMORY, READ_LAG};
