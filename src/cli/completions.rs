//! `completions SHELL`.

use clap::{Args, Command};
use clap_complete::Shell;

use super::{PROGRAM, output};

const EXAMPLES: &str = "\
Examples:
  source <(minion-manager completions bash)
  minion-manager completions zsh > ~/.zfunc/_minion-manager
  minion-manager completions fish > ~/.config/fish/completions/minion-manager.fish";

/// Print the completion script for a shell
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that will read it
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: Command) -> anyhow::Result<()> {
        // The generator panics on a write that fails, so it is kept away from the pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, PROGRAM, &mut script);
        // clap_complete 4.6 spells a program's hyphen in two ways for bash, and so completes nothing after a subcommand.
        output::print(&String::from_utf8_lossy(&script).replace("minion__subcmd__manager", "minion__manager"))
    }
}
