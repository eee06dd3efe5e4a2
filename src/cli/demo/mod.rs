//! `demo`: the real planner and reconciler on a simulated region and cluster.

mod narrator;
mod script;
mod story;

use clap::Args;

use super::output::Output;

const EXAMPLES: &str = "\
Examples:
  minion-manager demo
  minion-manager demo --output json | jq .pods_lost";

/// Watch it work on a simulated cluster, with no AWS account
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Demo {
    #[command(flatten)]
    output: Output,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<()> {
        self.output.show(&script::play()?)
    }
}
