//! A simulated region and cluster on a virtual clock, behind the same ports as AWS and Kubernetes.
//!
//! Where AWS's behaviour is not verified it is a [`Quirks`] setting, whose default is the harsher reading. The
//! simulation shares the model's types with the planner, and none of its logic.

mod actors;
mod assumptions;
mod autoscaling;
mod calls;
mod cluster;
mod commitments;
mod crowd;
mod driver;
mod faults;
mod journal;
mod kubernetes;
mod ledger;
mod market;
mod operator;
mod pools;
mod ports;
mod region;
mod scaling;
mod setup;
mod spot;
mod state;
mod surroundings;
mod timers;
mod trouble;
mod workloads;

pub use assumptions::{Quirks, Seconds, Timings};
pub use cluster::{Cluster, Habits, SimPod, Workload};
#[doc(hidden)]
pub use crowd::crowd;
pub use driver::{Daemon, Simulation};
pub use faults::{CrashPoint, Faults};
pub use journal::{Cause, Happening, Shown};
pub use market::{Pools, Purchases, Room, SpotMarket};
pub use operator::Operator;
pub use region::{Catalog, Instance, ScalingGroup};
pub use setup::{CLUSTER, GroupSpec, Shape};
pub use state::{LedgerParts, QueuedMessage, State, StepWitness, Witness, World};
pub use trouble::{Call, Effect, Trouble};
