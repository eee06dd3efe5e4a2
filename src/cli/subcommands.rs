//! The subcommands, and the help that lists them.

use clap::{CommandFactory, Parser, Subcommand};

use super::{PROGRAM, backtest, completions, demo, live};

const EXAMPLES: &str = "\
Examples:
  minion-manager demo                          Watch it work, with no AWS account and no cluster
  minion-manager estimate                      What would spot save? It needs only AWS credentials
  minion-manager check --cluster-name prod     Is everything in place?
  minion-manager plan --cluster-name prod      What would it change?
  minion-manager --cluster-name prod           Run the daemon
  minion-manager pause --reason incident       Stop replacing nodes now

With flags and no subcommand, it is `run`. Its flags are also MINION_MANAGER_<FLAG> variables.";

#[derive(Parser)]
#[command(name = PROGRAM, bin_name = PROGRAM, version, about, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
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

impl Cli {
    pub fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Live(command) => command.run(),
            Command::Backtest(backtest) => backtest.run(),
            Command::Demo(demo) => demo.run(),
            Command::Completions(completions) => completions.run(Self::command()),
        }
    }
}
