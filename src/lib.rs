//! Keeps a Kubernetes cluster's Auto Scaling groups on spot while spot is cheap and available, and on on-demand while
//! it is not. Data flows one way: the adapters fill the [`model`], the planner reads it, and [`reconcile`] carries the
//! plan out.

// Parts of the core serve only the commands that need AWS or Kubernetes. The full build still finds what nothing uses.
#![cfg_attr(not(feature = "live"), allow(dead_code, unused_imports))]

#[cfg(feature = "live")]
pub mod aws;
pub mod backtest;
pub mod cli;
mod daemon;
#[cfg(feature = "live")]
pub mod k8s;
pub mod model;
pub mod money;
mod page;
pub mod plan;
pub mod reconcile;
pub mod sim;
#[cfg(feature = "live")]
pub mod telemetry;
