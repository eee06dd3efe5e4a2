//! Read-only facts of the cluster and of one group, indexed once. A look-up that finds nothing notes what it wanted.

mod cluster;
mod fleet;
mod group;

pub use cluster::ClusterView;
pub use fleet::{Fleet, Instance};
pub use group::View;
