//! The subcommands that talk to AWS and Kubernetes.

mod check;
mod commitments;
mod control;
mod estimate;
mod history;
mod names;
mod plan;
mod process;
mod release;
mod run;
mod savings;
#[cfg(test)]
mod scene;
mod status;
mod target;

use clap::Subcommand;
pub use control::inherit::{heir, inherited_words, with_optional_cluster};
use control::{replace, request};
pub use history::{price_history, stand_ins};
use process::block_on;

use crate::telemetry::{LogFormat, init_logging};

#[derive(Subcommand)]
pub enum Command {
    Run(run::Run),
    Estimate(estimate::Estimate),
    Status(status::Status),
    Plan(plan::Plan),
    Check(check::Check),
    Pause(request::Pause),
    Resume(request::Resume),
    Retry(request::Retry),
    Replace(replace::Replace),
    Savings(savings::Savings),
    Release(release::Release),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        init_logging(if let Self::Run(run) = &self { run.log_format } else { LogFormat::Text });
        block_on(async {
            match self {
                Self::Run(run) => run.run().await,
                Self::Estimate(estimate) => estimate.run().await,
                Self::Status(status) => status.run().await,
                Self::Plan(plan) => plan.run().await,
                Self::Check(check) => check.run().await,
                Self::Pause(pause) => pause.run().await,
                Self::Resume(resume) => resume.run().await,
                Self::Retry(retry) => retry.run().await,
                Self::Replace(replace) => replace.run().await,
                Self::Savings(savings) => savings.run().await,
                Self::Release(release) => release.run().await,
            }
        })
    }
}
