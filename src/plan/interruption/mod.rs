//! Nodes that AWS is taking, by a spot warning or a termination. We have no veto, and drain them in the time that we get.

mod evacuation;
mod hook;
mod warning;

pub use warning::{note_warnings, serve, serve_without_record};
