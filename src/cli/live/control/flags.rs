//! The flags that the leader publishes, and that a command takes over unless it is given others.
//!
//! They travel as they were typed, so a flag added to [`Settings`] or [`Options`] needs nothing here.

use std::{collections::BTreeMap, ffi::OsString};

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};
use serde::{Deserialize, Serialize};

use crate::model::{Options, Settings, parse_switch};

const CLUSTER_NAME: &str = "cluster-name";
const REGION: &str = "region";

/// The values of each flag that is not left at its default, by its long name. Flattened into a command, it adds no
/// flag, and takes note of those that the command is given. It must be the first field, since the others take their
/// values away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SharedFlags(BTreeMap<String, Vec<String>>);

impl SharedFlags {
    pub fn cluster(&self) -> Option<&str> {
        self.0.get(CLUSTER_NAME)?.first().map(String::as_str)
    }

    /// The daemon may have found its region in an environment that an operator does not have.
    pub fn in_region(mut self, region: &str) -> Self {
        self.0.insert(REGION.into(), vec![region.into()]);
        self
    }

    /// The flags that `command` has and was not given, as words for its command line.
    pub fn lacking_in(&self, command: &Command, matches: &ArgMatches) -> Vec<OsString> {
        let mut words = Vec::new();
        // The published text is not trusted to name only flags that a daemon would share.
        let shared = shared_flags();
        let is_shared = |flag: &&Arg| shared.get_arguments().any(|shared| shared.get_id() == flag.get_id());
        for flag in command.get_arguments().filter(is_shared).filter(|flag| !is_given(flag, matches)) {
            let Some((name, values)) = flag.get_long().and_then(|name| self.0.get_key_value(name)) else { continue };
            for value in values {
                if flag.get_action().takes_values() {
                    words.push(format!("--{name}={value}").into());
                } else if parse_switch(value) == Ok(true) {
                    words.push(format!("--{name}").into());
                }
            }
        }
        words
    }

    /// The names of the policy flags in which these differ from the daemon's.
    pub fn differing_from(&self, daemons: &Self) -> Vec<String> {
        let policy = policy_flags();
        let names = policy.get_arguments().filter_map(Arg::get_long);
        names.filter(|name| self.0.get(*name) != daemons.0.get(*name)).map(|name| format!("--{name}")).collect()
    }
}

fn policy_flags() -> Command {
    Options::augment_args(Settings::augment_args(Command::new("policy")))
}

fn shared_flags() -> Command {
    let places = [
        ("cluster_name", CLUSTER_NAME),
        ("region", REGION),
        ("pricing_region", "pricing-region"),
        ("interruption_queue", "interruption-queue"),
    ];
    let places = places.map(|(id, name)| Arg::new(id).long(name));
    policy_flags().args(places)
}

fn is_given(flag: &Arg, matches: &ArgMatches) -> bool {
    let id = flag.get_id().as_str();
    matches.ids().any(|known| known == id) && matches.value_source(id) != Some(ValueSource::DefaultValue)
}

impl FromArgMatches for SharedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |flag: &Arg| {
            let values = is_given(flag, matches).then(|| matches.get_raw(flag.get_id().as_str()))??;
            let as_text = |value: &std::ffi::OsStr| match value.to_string_lossy() {
                text if flag.get_action().takes_values() => text.into_owned(),
                switch => (parse_switch(&switch) == Ok(true)).to_string(),
            };
            Some((flag.get_long()?.to_owned(), values.map(as_text).collect()))
        };
        Ok(Self(shared_flags().get_arguments().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| self.0.extend(flags.0))
    }
}

impl Args for SharedFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> (Command, ArgMatches) {
        let mut command = shared_flags().arg(Arg::new("profile").long("profile")).no_binary_name(true);
        let matches = command.try_get_matches_from_mut(line.split(' ')).unwrap();
        (command, matches)
    }

    #[test]
    fn a_command_takes_over_the_flags_that_it_was_not_given() {
        let daemon = parse("--cluster-name prod --enter-spot-at 20 --max-surge 25% --ignore-prices --profile daemon");
        let mut published = SharedFlags::from_arg_matches(&daemon.1).unwrap().in_region("eu-west-1");
        assert!(!published.0.contains_key("profile"));
        published.0.extend(["profile", "from-a-newer-version"].map(|name| (name.into(), vec!["x".into()])));

        let (command, matches) = parse("--enter-spot-at 50");
        let words = ["--ignore-prices", "--max-surge=25%", "--cluster-name=prod", "--region=eu-west-1"];
        assert_eq!(published.lacking_in(&command, &matches), words);
        let own = SharedFlags::from_arg_matches(&parse(&format!("--enter-spot-at 50 {}", words.join(" "))).1).unwrap();
        assert_eq!(own.differing_from(&published), ["--enter-spot-at"]);
    }
}
