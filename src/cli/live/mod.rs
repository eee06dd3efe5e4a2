//! The subcommands that talk to AWS and Kubernetes.

mod history;
mod run;
mod target;

use anyhow::Context;
use clap::Subcommand;
pub use history::price_history;

#[derive(Subcommand)]
pub enum Command {
    Run(run::Run),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        block_on(async {
            match self {
                Self::Run(run) => run.run().await,
            }
        })
    }
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not keep the process.
    runtime.shutdown_background();
    outcome
}
