//! The subcommands that talk to AWS and Kubernetes.

mod run;
mod target;

use anyhow::Context;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Run(run::Run),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start the runtime")?;
        let outcome = runtime.block_on(async {
            match self {
                Self::Run(run) => run.run().await,
            }
        });
        // A name lookup that hangs must not keep the process.
        runtime.shutdown_background();
        outcome
    }
}
