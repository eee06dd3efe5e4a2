//! Replacing a node. Each job is a stored stage with a deadline, and moves on only when the effect of its last write has
//! been seen. `machine.rs` has every transition; docs/how-it-works.md draws them.

mod assign;
mod discard;
pub mod growth;
mod machine;
mod next;
mod opening;
pub mod overshoot;
mod removal;
mod standby;
pub mod start;
mod surge;
mod undo;
pub mod zones;

pub use assign::assign_new_nodes;
pub use machine::next;
pub use next::Next;
pub use surge::follow_unwritten_increase;
