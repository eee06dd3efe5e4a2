//! The command line: one file a subcommand. Those that talk to AWS or Kubernetes are in `live`.

mod arguments;
mod backtest;
mod completions;
mod demo;
mod fleet;
#[cfg_attr(not(feature = "live"), path = "without_live.rs")]
mod live;
mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const PROGRAM: &str = env!("CARGO_PKG_NAME");
/// As clap and the shells have it.
const WRONG_USAGE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  minion-manager demo                          Watch it work, with no AWS account and no cluster
  minion-manager check --cluster-name prod     Is everything in place?
  minion-manager plan --cluster-name prod      What would it change?
  minion-manager --cluster-name prod           Run the daemon

With flags and no subcommand, it is `run`. Its flags are also MINION_MANAGER_<FLAG> variables.";

#[derive(Parser)]
#[command(name = PROGRAM, bin_name = PROGRAM, version, about, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Live(Box<live::Command>),
    Backtest(Box<backtest::Backtest>),
    Demo(demo::Demo),
    Completions(completions::Completions),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Live(command) => command.run(),
            Self::Backtest(backtest) => backtest.run(),
            Self::Demo(demo) => demo.run(),
            Self::Completions(completions) => completions.run(),
        }
    }
}

pub fn main() -> ExitCode {
    match arguments::parse(std::env::args_os().collect()).map(|cli| cli.command.run()) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            output::complain(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        Err(mistake) => {
            output::complain(mistake);
            ExitCode::from(WRONG_USAGE)
        }
    }
}
