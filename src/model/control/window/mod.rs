//! The hours of the week in which voluntary replacements may start.

mod grammar;
#[cfg(test)]
mod tests;
mod words;

use std::{fmt, ops::Range, str::FromStr};

use itertools::Itertools;
use jiff::{Zoned, tz::TimeZone};
use smol_str::SmolStr;

use self::grammar::WEEK;
use crate::model::{Expected, Timestamp, later, seconds};

/// AWS's limit on the value of a tag.
const LONGEST_TEXT: usize = 256;

/// It is open while a clock on the wall in its zone shows a time in one of its spans. So an hour that the clock skips
/// is lost, and one that it repeats counts twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// In minutes from the start of Monday: in order, and apart from one another.
    spans: Vec<Range<u32>>,
    zone: TimeZone,
    text: SmolStr,
}

impl Window {
    pub fn is_open(&self, now: Timestamp) -> bool {
        self.seconds_to_go(now) == Some(0)
    }

    /// `now` itself while it is open, and None if it never opens.
    pub fn next_opening(&self, now: Timestamp) -> Option<Zoned> {
        let mut time = now;
        loop {
            let to_go = self.seconds_to_go(time)?;
            let opening = later(Timestamp::from_second(time.as_second()).ok()?, seconds(to_go)).max(time);
            // The wall clock keeps step with us only up to its next change.
            match self.zone.following(time).next().map(|change| change.timestamp()) {
                Some(change) if change <= opening => time = change,
                _ => return Some(opening.to_zoned(self.zone.clone())),
            }
        }
    }

    /// Until the wall clock reaches a span, if nobody changes the clock.
    fn seconds_to_go(&self, now: Timestamp) -> Option<i64> {
        let clock = self.zone.to_datetime(now);
        let hour = i64::from(clock.weekday().to_monday_zero_offset()) * 24 + i64::from(clock.hour());
        let minute = hour * 60 + i64::from(clock.minute());
        let this_week = self.spans.iter().find(|span| minute < span.end.into()).map(|span| span.start);
        let start = this_week.or(self.spans.first().map(|span| span.start + WEEK))?;
        Some(((i64::from(start) - minute) * 60 - i64::from(clock.second())).max(0))
    }
}

impl Default for Window {
    fn default() -> Self {
        Self { spans: Vec::from_iter(Some(0..WEEK)), zone: TimeZone::UTC, text: "always".into() }
    }
}

impl FromStr for Window {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        if text.chars().nth(LONGEST_TEXT).is_some() {
            return Err("a window may have at most 256 characters");
        }
        let (words, zone) = words::read(text)?;
        Ok(Self { spans: tidy(grammar::spans(&words)?), zone, text: text.split_whitespace().join(" ").into() })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// Wraps what runs past the end of Sunday, and joins spans that touch.
fn tidy(spans: Vec<Range<u32>>) -> Vec<Range<u32>> {
    let parts = spans.into_iter().flat_map(|span| [span.start..span.end.min(WEEK), 0..span.end.saturating_sub(WEEK)]);
    let join = |one: Range<u32>, next: Range<u32>| {
        if next.start <= one.end { Ok(one.start..one.end.max(next.end)) } else { Err((one, next)) }
    };
    parts.filter(|span| !span.is_empty()).sorted_by_key(|span| span.start).coalesce(join).collect()
}
