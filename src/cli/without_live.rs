//! Takes the place of `live` in a build without that feature, to say what its subcommands need.

use std::ffi::OsString;

use anyhow::bail;
use clap::{Args, Subcommand};

use crate::{
    backtest::prices::PriceHistory,
    model::{InstanceType, Product},
};

#[derive(Subcommand)]
pub enum Command {
    /// Not in this build, nor are the other commands for a real cluster: they need the `live` feature
    #[command(aliases = ["estimate", "savings", "status", "plan", "check", "pause", "resume", "retry", "replace", "release"])]
    Run(Anything),
}

#[derive(Args)]
pub struct Anything {
    #[arg(hide = true, allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        bail!(
            "this command talks to AWS or Kubernetes, and this build lacks the `live` feature: \
             build it without --no-default-features, or try `minion-manager demo`"
        )
    }
}

pub fn price_history(
    _: Product,
    _: &[InstanceType],
    _: bool,
    _: Option<String>,
    _: Option<String>,
) -> anyhow::Result<(PriceHistory, Vec<PriceHistory>)> {
    bail!(
        "this build lacks the `live` feature, so it cannot read prices from AWS: give --prices FILE or --spot-price, \
         or build it without --no-default-features"
    )
}

pub fn stand_ins(_: &InstanceType, _: Option<String>, _: Option<String>) -> anyhow::Result<Vec<InstanceType>> {
    bail!("this build lacks the `live` feature, so it cannot ask AWS for stand-ins: list them in --instance-types")
}
