//! The Kubernetes adapters: the cluster, the record store and the lease. They decide nothing.

mod calls;
mod cluster;
mod connection;
mod control;
mod election;
mod extras;
mod faults;
mod inspect;
mod lease;
mod ledger;
mod marks;
mod node;
mod objects;
mod pod;
mod pods;
mod rights;
mod store;
mod view;
mod volume;
mod watch;
mod workloads;

pub(crate) use connection::APP;
use connection::MANAGED_BY_LABEL;
pub use connection::{Connection, Kube};
pub use lease::Leadership;
use objects::entry;
#[cfg(test)]
use objects::object;
