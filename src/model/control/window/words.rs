//! Splits a window, as people type it, into days, times and its zone.

use jiff::tz::{Offset, TimeZone};

use crate::model::Expected;

const DAY_NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DASHES: [char; 8] = ['-', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}', '\u{2212}', '~'];
const PUNCTUATION: &str = ",;&()[]\"'";
/// What is replaced, in this order, before the text is split into words.
const PHRASES: [(&str, &str); 10] = [
    ("24/7", "always"),
    ("24x7", "always"),
    ("all day", "always"),
    ("all-day", "always"),
    ("each ", "every "),
    ("every day", "daily"),
    ("every night", "nightly"),
    ("a.m.", "am"),
    ("p.m.", "pm"),
    ("..", "-"),
];

const BAD_TIME: Expected = "a time of day is out of range; expected one from 00:00 to 24:00, or such as 10pm";
const BAD_WORD: Expected = "a word in it is neither a day nor a time zone; expected days, hours and a zone, such as \
                            Mon-Fri 22:00-06:00 Europe/Berlin";
const BAD_ZONE: Expected =
    "its time zone is unknown; expected UTC, or a name such as Europe/Berlin or America/New_York";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    /// The first and the last of them, from Monday as 0.
    Days(u32, u32),
    /// Each of the days beside it, or without any, each day of the week.
    Daily,
    /// In place of hours: the whole of the days beside it.
    AllDay,
    Time(Time),
    To,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time {
    /// From midnight.
    pub minute: u32,
    /// Written like `5` or `9:30`, which may as well be in the afternoon.
    pub is_vague: bool,
    /// Written with am or pm, or as noon or midnight.
    pub is_twelve_hour: bool,
}

pub fn read(text: &str) -> Result<(Vec<Word>, TimeZone), Expected> {
    let (mut zone, mut rest) = (None, String::new());
    for piece in text.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(c)).filter(|piece| !piece.is_empty()) {
        match zone_named(piece) {
            Some(named) if zone.as_ref().is_some_and(|zone| *zone != named) => {
                return Err("it names two time zones; give one, for all its hours");
            }
            Some(named) => zone = Some(named),
            None if looks_like_a_zone(piece) => return Err(BAD_ZONE),
            None => rest += &format!("{} ", piece.to_lowercase()),
        }
    }
    let rest = PHRASES.iter().fold(rest, |text, (typed, plain)| text.replace(typed, plain));
    Ok((words(&rest)?, zone.unwrap_or(TimeZone::UTC)))
}

fn zone_named(name: &str) -> Option<TimeZone> {
    let name = name.to_ascii_uppercase();
    match name.strip_prefix("UTC").or(name.strip_prefix("GMT")) {
        Some("") => Some(TimeZone::UTC),
        Some(offset) => {
            let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "0"));
            let (hours, minutes) = (hours.parse::<i8>().ok()?, minutes.parse::<u8>().ok().filter(|m| *m < 60)?);
            let minutes = i32::from(hours) * 60 + i32::from(minutes) * if offset.starts_with('-') { -1 } else { 1 };
            Offset::from_seconds(minutes * 60).ok().map(TimeZone::fixed)
        }
        // The zone data has these without daylight saving, which is rarely what is meant.
        None if ["EST", "MST"].contains(&name.as_str()) => None,
        None => TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown()),
    }
}

/// Unlike `Sat/Sun` and `24/7`.
fn looks_like_a_zone(piece: &str) -> bool {
    piece.contains('/') && piece != "24/7" && words(&piece.to_lowercase()).is_err()
}

fn words(mut text: &str) -> Result<Vec<Word>, Expected> {
    let mut words = Vec::new();
    loop {
        text = text.trim_start_matches([' ', '/', '+', ':', '.']);
        if text.is_empty() {
            return Ok(words);
        } else if let Some(rest) = text.strip_prefix(DASHES) {
            text = rest.trim_start_matches(DASHES);
            words.push(Word::To);
        } else if text.starts_with(|c: char| c.is_ascii_digit()) {
            words.push(Word::Time(take_time(&mut text)?));
        } else {
            words.extend(named(take(&mut text, char::is_alphabetic))?);
        }
    }
}

/// None for a word that only fills in.
fn named(name: &str) -> Result<Option<Word>, Expected> {
    let at = |hour: u32| Word::Time(Time { minute: hour * 60, is_vague: false, is_twelve_hour: true });
    Ok(Some(match name {
        "from" | "on" | "at" | "and" | "every" | "all" => return Ok(None),
        "to" | "until" | "till" | "through" | "thru" => Word::To,
        "always" => Word::AllDay,
        "daily" | "everyday" | "nightly" => Word::Daily,
        "weekday" | "weekdays" => Word::Days(0, 4),
        "weekend" | "weekends" => Word::Days(5, 6),
        "never" => Word::Never,
        "midnight" => at(0),
        "noon" => at(12),
        name => {
            let stem = name.strip_suffix('s').unwrap_or(name);
            let day = (0..).zip(DAY_NAMES).find(|(_, day)| stem.len() >= 2 && day.starts_with(stem));
            day.map(|(day, _)| Word::Days(day, day)).ok_or(BAD_WORD)?
        }
    }))
}

/// `22`, `22:00`, `22:00:00`, `22.30`, `22h30`, `2200`, `10pm` or `10:30 pm`.
fn take_time(text: &mut &str) -> Result<Time, Expected> {
    let is_digit = |c: char| c.is_ascii_digit();
    let digits = take(text, is_digit);
    let (hour, mut minute) = if digits.len() > 2 { digits.split_at(digits.len() - 2) } else { (digits, "00") };
    if let Some(rest) = text.strip_prefix([':', '.', 'h']).filter(|_| digits.len() <= 2) {
        *text = rest;
        minute = Some(take(text, is_digit)).filter(|digits| !digits.is_empty()).unwrap_or(minute);
        *text = text.strip_prefix(":00").or(text.strip_prefix('h')).unwrap_or(text);
    }
    let is_padded = hour.starts_with('0');
    let hour = hour.parse::<u8>().map(u32::from).or(Err(BAD_TIME))?;
    let minute = minute.parse::<u32>().ok().filter(|value| *value < 60 && minute.len() == 2).ok_or(BAD_TIME)?;
    let mut after = text.trim_start();
    let half_day = match take(&mut after, char::is_alphabetic) {
        "am" => 0,
        "pm" => 12,
        _ if hour * 60 + minute > 24 * 60 => return Err(BAD_TIME),
        _ => return Ok(Time { minute: hour * 60 + minute, is_vague: hour <= 12 && !is_padded, is_twelve_hour: false }),
    };
    *text = after;
    let time = Time { minute: (hour % 12 + half_day) * 60 + minute, is_vague: false, is_twelve_hour: true };
    (1..=12).contains(&hour).then_some(time).ok_or(BAD_TIME)
}

fn take<'a>(text: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    *text = rest;
    taken
}
