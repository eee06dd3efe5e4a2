//! The command line: one file a subcommand. Those that talk to AWS or Kubernetes are in `live`.

mod arguments;
mod backtest;
mod completions;
mod demo;
mod entry;
mod fleet;
#[cfg_attr(not(feature = "live"), path = "without_live.rs")]
mod live;
mod output;
mod program;
mod region;
mod subcommands;

pub use entry::main;
use program::PROGRAM;
