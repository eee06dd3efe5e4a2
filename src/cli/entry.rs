//! From the arguments to the exit status.

use std::process::ExitCode;

use super::{arguments, output};

/// As clap and the shells have it.
const WRONG_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    match arguments::parse(std::env::args_os().collect()).map(|cli| cli.run()) {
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
