//! All that reaches the terminal. Colour is dropped when it is not one, and names never bring control characters.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;

pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// A reader that has gone is no failure, and changes neither what a command does nor its exit status.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn complain(error: impl Display) {
    writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", printable(error)).ok();
}

/// Spells control characters out, so that a name can neither start a line nor steer the terminal.
pub fn printable(text: impl Display) -> String {
    let spelt = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.to_string().chars().map(spelt).collect()
}
