//! Reads the arguments and the environment, and words a mistake in them as one line.

use std::{env, ffi::OsString};

use clap::{
    Arg, Command, CommandFactory, FromArgMatches,
    error::{ContextKind, ContextValue, ErrorKind},
};
use itertools::Itertools;

use super::{PROGRAM, subcommands::Cli};

const DEFAULT_SUBCOMMAND: &str = "run";
const OWN_FLAGS: [&str; 4] = ["-h", "--help", "-V", "--version"];

/// Prints the help or the version and ends the process, if that is what is asked for.
pub fn parse(mut words: Vec<OsString>) -> Result<Cli, String> {
    let is_daemon_flag =
        |word: &OsString| word.to_string_lossy().starts_with('-') && !OWN_FLAGS.iter().any(|own| word == own);
    if words.get(1).is_none_or(is_daemon_flag) {
        words.insert(words.len().min(1), DEFAULT_SUBCOMMAND.into());
    }
    let mut program = Cli::command().mut_subcommands(|subcommand| subcommand.mut_args(unset_if_empty));
    #[cfg(feature = "live")]
    if let Some(name) = words.get(1).and_then(|name| super::live::heir(&program, name)) {
        program = program.mut_subcommand(&name, super::live::with_optional_cluster);
        let given = program.try_get_matches_from_mut(&words).map_err(|error| mistake(&error, &program, &words))?;
        if let Some((subcommand, given)) = program.find_subcommand(&name).zip(given.subcommand_matches(&name)) {
            words.splice(2..2, super::live::inherited_words(subcommand, given)?);
        }
    }
    let matches = program.try_get_matches_from_mut(&words);
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).map_err(|error| mistake(&error, &program, &words))
}

fn mistake(error: &clap::Error, program: &Command, words: &[OsString]) -> String {
    if !error.use_stderr() {
        error.exit();
    }
    let subcommand = words.get(1).and_then(|name| program.find_subcommand(name));
    format!("{}; {}", cause(error), remedy(error, program, subcommand))
}

/// A chart or a compose file leaves a variable empty when it has no value for it.
fn unset_if_empty(flag: Arg) -> Arg {
    let is_empty = flag.get_env().and_then(env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { flag.env(None) } else { flag.hide_env_values(true) }
}

/// clap's message and its tips, without the usage.
fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let said = paragraphs.take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more information"));
    said.map(|text| text.split_whitespace().join(" ").replace("tip: ", "")).join("; ")
}

fn remedy(error: &clap::Error, program: &Command, subcommand: Option<&Command>) -> String {
    let Some(subcommand) = subcommand else { return format!("see `{PROGRAM} --help`") };
    let context = |kind| error.get(kind).map(ContextValue::to_string).unwrap_or_default();
    let (culprit, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let variable = subcommand.get_arguments().find(|flag| flag.to_string() == culprit).and_then(Arg::get_env);
    match variable.filter(|name| env::var_os(name).is_some_and(|set| set == *value)) {
        Some(name) => format!("correct {} in the environment", name.display()),
        None if error.kind() == ErrorKind::UnknownArgument && program.find_subcommand(&culprit).is_some() => {
            format!("the subcommand goes first: `{PROGRAM} {culprit} --…`")
        }
        None => format!("see `{PROGRAM} {} --help`", subcommand.get_name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
