//! The subcommands that talk to AWS and Kubernetes.

mod check;
mod history;
mod names;
mod plan;
mod release;
mod run;
#[cfg(test)]
mod scene;
mod status;
mod target;

use anyhow::Context;
use clap::Subcommand;
pub use history::{price_history, stand_ins};

use crate::telemetry::{LogFormat, init_logging};

#[derive(Subcommand)]
pub enum Command {
    Run(run::Run),
    Status(status::Status),
    Plan(plan::Plan),
    Check(check::Check),
    Release(release::Release),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        init_logging(if let Self::Run(run) = &self { run.log_format } else { LogFormat::Text });
        block_on(async {
            match self {
                Self::Run(run) => run.run().await,
                Self::Status(status) => status.run().await,
                Self::Plan(plan) => plan.run().await,
                Self::Check(check) => check.run().await,
                Self::Release(release) => release.run().await,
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
