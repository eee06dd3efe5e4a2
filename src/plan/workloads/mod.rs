//! The rules that protect workloads: a pod is evicted only when it has somewhere to go, and a workload of several
//! replicas keeps one Ready. They know nothing of Auto Scaling.

pub mod blocks;
pub mod expected;
#[cfg(test)]
pub mod fixtures;
pub mod impact;
pub mod leaving;
mod moves;
pub mod order;
pub mod prepared;
mod reader;
pub mod replicas;
pub mod room;
pub mod successors;
#[cfg(test)]
mod tests;

pub use moves::Moves;
pub use reader::{Known, Reader, Unknown, all};
pub use room::NewNodes;
