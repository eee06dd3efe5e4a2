//! The one gate. Every voluntary start and every voluntary drain needs its permit; fallback, the drains of nodes that
//! AWS takes, and undoing never ask. A new rule is a function of a [`request::Request`], listed in `gate.rs`.

mod clearance;
mod commons;
mod gate;
mod group_rules;
mod limits;
mod node_rules;
mod request;

pub use clearance::{clear_for_change, no_refresh};
pub use commons::Commons;
pub use gate::{Gate, Permit};
pub use limits::max_surge;
pub use request::{Ask, Refusal, Start};
