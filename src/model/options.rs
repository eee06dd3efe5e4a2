//! The policy flags beside [`super::Settings`], whose fields are fixed. Each feature keeps its own flags in a struct.

use clap::Args;

use super::{CommitmentOptions, StandInOptions};

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Policy", about = None, long_about = None)]
#[non_exhaustive]
pub struct Options {
    #[command(flatten)]
    pub stand_ins: StandInOptions,
    #[command(flatten)]
    pub workloads: super::workloads::WorkloadFlags,
    /// When voluntary replacements may start, such as "Mon-Fri 22:00-06:00 Europe/Berlin"; a group's tag overrides it
    #[arg(long, env = "MINION_MANAGER_WINDOW", value_name = "WINDOW", default_value = "always")]
    pub window: super::Window,
    #[command(flatten)]
    pub commitments: CommitmentOptions,
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_flags_default_to_the_default_options() {
        let matches = Options::augment_args(Command::new("test")).get_matches_from(["test"]);
        assert_eq!(Options::from_arg_matches(&matches).unwrap(), Options::default());
    }
}
