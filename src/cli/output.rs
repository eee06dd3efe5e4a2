//! All that reaches the terminal. Colour is dropped when it is not one, and names never bring control characters.

use std::{
    fmt::Display,
    fs,
    io::{ErrorKind, Write},
    path::Path,
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use clap::{Args, ValueEnum};
use comfy_table::{ContentArrangement, Table, presets};
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Tables and paragraphs are wrapped to fit a terminal of this many columns.
const WIDTH: u16 = 120;

/// What a subcommand has found. Its serialised form is the JSON output.
pub trait Report: Serialize {
    fn write(&self, page: &mut Page);
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// For a person or for a program
    #[arg(long, short, env = "MINION_MANAGER_OUTPUT", value_name = "FORMAT")]
    #[arg(default_value = "table", ignore_case = true)]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

impl Output {
    pub fn is_for_a_program(&self) -> bool {
        matches!(self.output, Format::Json)
    }

    /// Progress, which only a person is told.
    pub fn tell(&self, write: impl FnOnce(&mut Page)) -> anyhow::Result<()> {
        if self.is_for_a_program() { Ok(()) } else { print(&Page::of(write)) }
    }

    pub fn show(&self, report: &impl Report) -> anyhow::Result<()> {
        if self.is_for_a_program() { print(&json(report)?) } else { self.tell(|page| report.write(page)) }
    }
}

/// Text for a person. Whatever is put on it is made printable.
pub struct Page(String);

impl Page {
    pub fn of(write: impl FnOnce(&mut Self)) -> String {
        let mut page = Self(String::new());
        write(&mut page);
        page.0
    }

    /// Begins a line, or adds to it.
    pub fn part(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.0 += &format!("{style}{}{style:#}", printable(text));
        self
    }

    /// Ends a line.
    pub fn line(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.part(style, text).blank()
    }

    /// Whole lines, broken between words. Those after the first are indented further.
    #[cfg(feature = "live")]
    pub fn paragraph(&mut self, style: Style, indent: &str, text: impl Display) -> &mut Self {
        let (text, mut line) = (printable(text), indent.to_owned());
        for word in text.split(' ') {
            if line.chars().count() + word.chars().count() > WIDTH.into() && !line.trim().is_empty() {
                self.line(style, line.trim_end());
                line = format!("{indent}  ");
            }
            line = line + word + " ";
        }
        self.line(style, line.trim_end())
    }

    pub fn blank(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    pub fn table<const N: usize>(
        &mut self,
        indent: &str,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(header).add_rows(rows.into_iter().map(|row| row.map(printable)));
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH - indent.len() as u16);
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        for (index, line) in table.lines().enumerate() {
            self.part(PLAIN, indent).line(if index == 0 { FAINT } else { PLAIN }, line.trim_end());
        }
        self
    }
}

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

pub fn warn(text: impl Display) {
    writeln!(anstream::stderr(), "{NOTABLE}warning:{NOTABLE:#} {}", printable(text)).ok();
}

pub fn write_report(path: &Path, page: &str) -> anyhow::Result<()> {
    fs::write(path, page).with_context(|| unwritable(path))
}

pub fn unwritable(report: &Path) -> String {
    format!("cannot write the report to {}", report.display())
}

/// "1 node", "2 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "45s", "12m", "3h 5m", "31d 4h". A time that lies ahead by another machine's clock is "0s".
#[cfg(feature = "live")]
pub fn roughly(duration: crate::model::SignedDuration) -> String {
    match (duration.as_hours() / 24, duration.as_hours() % 24, duration.as_mins() % 60) {
        (days @ 1.., hours, _) => format!("{days}d {hours}h"),
        (_, hours @ 1.., minutes) => format!("{hours}h {minutes}m"),
        (_, _, minutes @ 1..) => format!("{minutes}m"),
        _ => format!("{}s", duration.as_secs().max(0)),
    }
}

/// Spells control characters out, so that a name can neither start a line nor steer the terminal.
fn printable(text: impl Display) -> String {
    let spelt = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.to_string().chars().map(spelt).collect()
}

/// JSON lets the control characters from DEL up stand as they are, and a terminal obeys some of those.
pub fn json(report: &impl Serialize) -> serde_json::Result<String> {
    let spelt = |c: char| if c.is_control() && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Ok(serde_json::to_string_pretty(report)?.chars().map(spelt).collect::<String>() + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "a\u{1b}[2J\n\u{9b}\u{7f}é";

    #[test]
    fn control_characters_are_spelt_out_in_lines_and_tables() {
        let page = Page::of(|page| _ = page.line(PLAIN, NAME).table("", ["NAME"], [[NAME.into()]]));
        let spelt = r"a\u{1b}[2J\n\u{9b}\u{7f}é";
        assert_eq!(page, format!("{spelt}\n{FAINT}NAME{FAINT:#}\n{spelt}\n"));
    }

    #[test]
    fn json_has_no_control_character_and_reads_back_the_same() {
        let text = json(&NAME).unwrap();
        assert!(!text.trim_end().contains(char::is_control));
        assert_eq!(serde_json::from_str::<String>(&text).unwrap(), NAME);
    }
}
