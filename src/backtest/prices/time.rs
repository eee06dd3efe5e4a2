//! Dates and times as programs, spreadsheets and people spell them.

use std::ops::Range;

use jiff::{
    civil::{Date, DateTime, Time},
    tz::Offset,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::DateOrder;
use crate::model::{Expected, Timestamp};

const EXPECTED: Expected = "expected a date from 2000 to 2199 and a time, such as 2025-01-31 14:05:00";
const EXPECTED_OFFSET: Expected = "expected AM, PM, UTC or an offset such as -05:00 after the time";
/// The years 2000 to 2199. They leave a bare number only one unit that it can be in.
const PLAUSIBLE_SECONDS: Range<i64> = 946_684_800..7_258_118_400;
/// The serial number that spreadsheets give 1970-01-01.
const EPOCH_SERIAL: i64 = 25_569;
const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Plain(Timestamp),
    /// As 31/01/2025, which shows the order of its file.
    Ordered(DateOrder, Timestamp),
    /// As 01/02/2025.
    Either {
        day_first: Timestamp,
        month_first: Timestamp,
    },
}

pub fn moment(cell: &str) -> Result<Moment, Expected> {
    match standard(cell).or_else(|| counted(cell)).filter(is_plausible) {
        Some(time) => Ok(Moment::Plain(time)),
        None => spelled(&cell.to_ascii_lowercase()),
    }
}

/// A time of day with no date.
pub fn is_clock(cell: &str) -> bool {
    cell.split_once(':').is_some_and(|(hour, _)| hour.parse::<u8>().is_ok())
}

fn is_plausible(time: &Timestamp) -> bool {
    PLAUSIBLE_SECONDS.contains(&time.as_second())
}

/// ISO 8601, with or without its punctuation.
fn standard(cell: &str) -> Option<Timestamp> {
    let with_no_offset = || {
        let time = match cell.len() {
            12 | 14 if cell.bytes().all(|byte| byte.is_ascii_digit()) => {
                cell.split_at_checked(8).and_then(|(date, clock)| format!("{date}T{clock}").parse().ok())?
            }
            // jiff would drop a time zone in brackets.
            _ => cell.parse::<DateTime>().ok().filter(|_| !cell.ends_with(']'))?,
        };
        Offset::UTC.to_timestamp(time).ok()
    };
    cell.parse().ok().or_else(with_no_offset)
}

/// A spreadsheet's days, or seconds since 1970, or thousandths of those down to nanoseconds.
fn counted(cell: &str) -> Option<Timestamp> {
    // A spreadsheet that shows 1.70397E+09 has lost the minutes.
    let number = Decimal::from_str_exact(&cell.replacen(',', ".", 1)).ok().filter(|_| !cell.contains(['e', 'E']))?;
    let serial = number.checked_sub(EPOCH_SERIAL.into()).and_then(|days| days.checked_mul(86_400.into()));
    let serial = serial.and_then(|seconds| Timestamp::from_second(seconds.round().to_i64()?).ok());
    let epochs = [1_000_000_000, 1_000_000, 1_000, 1].into_iter().filter_map(|nanoseconds: i64| {
        let nanoseconds = number.checked_mul(nanoseconds.into())?.to_i64()?;
        Timestamp::from_nanosecond(nanoseconds.into()).ok()
    });
    serial.into_iter().chain(epochs).find(is_plausible)
}

fn spelled(text: &str) -> Result<Moment, Expected> {
    let date = text.split_once(':').map_or(text, |(before, _)| before.trim_end_matches(|c: char| c.is_ascii_digit()));
    let clock = Clock::read(text.strip_prefix(date).unwrap_or_default())?;
    let fields = date.split(|c: char| c.is_whitespace() || ",-/.".contains(c)).chain(clock.year);
    let mut named_month = None;
    let mut numbers = Vec::with_capacity(3);
    for field in fields.filter(|field| !matches!(*field, "" | "at" | "of") && position(WEEKDAYS, field).is_none()) {
        match position(MONTHS, field) {
            Some(month) if named_month.is_none() => named_month = Some(month + 1),
            _ => {
                let digits = ["st", "nd", "rd", "th", "t"].iter().find_map(|ending| field.strip_suffix(ending));
                numbers.push(digits.unwrap_or(field));
            }
        }
    }
    let at = |year: &str, month: Option<i8>, day: &str| {
        let year = year.parse::<i16>().ok()?.checked_add(if year.len() == 2 { 2000 } else { 0 })?;
        let date = Date::new(year, month?, day.parse().ok()?).ok()?;
        clock.offset.to_timestamp(date.to_datetime(clock.time)).ok().filter(is_plausible)
    };
    let moment = match (named_month, numbers.as_slice()) {
        (Some(_), [year, day]) if year.len() == 4 => at(year, named_month, day).map(Moment::Plain),
        (Some(_), [day, year]) => at(year, named_month, day).map(Moment::Plain),
        (None, [year, month, day]) if year.len() == 4 => at(year, month.parse().ok(), day).map(Moment::Plain),
        // 25-01-31 may as well begin with its year.
        (None, [first, second, year]) if year.len() == 4 || !date.contains('-') => {
            match (at(year, second.parse().ok(), first), at(year, first.parse().ok(), second)) {
                (Some(one), Some(other)) if one == other => Some(Moment::Plain(one)),
                (Some(day_first), Some(month_first)) => Some(Moment::Either { day_first, month_first }),
                (Some(time), None) => Some(Moment::Ordered(DateOrder::DayFirst, time)),
                (None, time) => time.map(|time| Moment::Ordered(DateOrder::MonthFirst, time)),
            }
        }
        _ => None,
    };
    moment.ok_or(EXPECTED)
}

/// Of a name, whole or cut to three letters or more.
fn position(names: &str, field: &str) -> Option<i8> {
    if field.len() < 3 || !field.starts_with(char::is_alphabetic) {
        return None;
    }
    names.split(' ').zip(0..).find_map(|(name, position)| name.starts_with(field).then_some(position))
}

/// The time of day and all that follows it.
struct Clock<'a> {
    time: Time,
    offset: Offset,
    /// Unix's `date` puts it last.
    year: Option<&'a str>,
}

impl<'a> Clock<'a> {
    fn read(text: &'a str) -> Result<Self, Expected> {
        let mut clock = Self { time: Time::midnight(), offset: Offset::UTC, year: None };
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
        if let Some((hour, minutes)) = text.strip_suffix(rest).and_then(|digits| digits.split_once(':')) {
            clock.time = format!("{hour:0>2}:{minutes}").parse().or(Err(EXPECTED))?;
        }
        // JavaScript names the zone in brackets, after the offset.
        let rest =
            rest.split_once('(').filter(|(before, _)| before.contains(['+', '-'])).map_or(rest, |(before, _)| before);
        for word in rest.split_whitespace() {
            match word.trim_start_matches("utc").trim_start_matches("gmt") {
                "" | "z" => {}
                half @ ("am" | "a.m." | "pm" | "p.m.") if clock.time.hour() <= 12 => {
                    let hour = clock.time.hour() % 12 + if half.starts_with('p') { 12 } else { 0 };
                    clock.time = clock.time.with().hour(hour).build().or(Err(EXPECTED))?;
                }
                year if year.len() == 4 && year.starts_with('2') => clock.year = Some(year),
                word => clock.offset = offset(word).ok_or(EXPECTED_OFFSET)?,
            }
        }
        Ok(clock)
    }
}

/// Takes +05:30, +0530 and -5.
fn offset(word: &str) -> Option<Offset> {
    let digits = word.strip_prefix(['+', '-'])?.replacen(':', "", 1);
    let number = i32::from(digits.parse::<u16>().ok()?);
    let (hours, minutes) = if digits.len() <= 2 { (number, 0) } else { (number / 100, number % 100) };
    let sign = if word.starts_with('-') { -1 } else { 1 };
    Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok().filter(|_| minutes < 60)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn utc(text: &str) -> Timestamp {
        format!("{text}Z").parse().unwrap()
    }

    #[test]
    fn every_spelling_gives_the_same_instant() {
        for cell in [
            "2025-03-04T14:05:00.000Z",
            "2025-03-04 19:35:00+05:30",
            "2025-03-04 09:05:00 -0500",
            "2025-03-04 14:05:00 +0000 UTC",
            "2025-03-04 14:05",
            "2025/3/4 2:05 PM",
            "2025.03.04 14:05:00 UTC",
            "2025-Mar-04 14:05",
            "20250304T140500Z",
            "20250304140500",
            "202503041405",
            "4 Mar 2025 14:05:00",
            "04-MAR-25 2:05pm",
            "March 4th, 2025 at 2:05:00\u{202f}p.m.",
            "Tue, 04 Mar 2025 14:05:00 GMT",
            "Tue Mar  4 14:05:00 UTC 2025",
            "Tue Mar 04 2025 15:05:00 GMT+0100 (Central European Standard Time)",
            "1741097100",
            "1741097100.0",
            "1741097100000",
            "1741097100000000000",
            "45720.586806",
            "45720,5868055556",
        ] {
            assert_eq!(moment(cell), Ok(Moment::Plain(utc("2025-03-04T14:05"))), "{cell}");
        }
    }

    #[test]
    fn twelve_begins_each_half_of_the_day() {
        assert_eq!(moment("2025-03-04 12:10 AM"), Ok(Moment::Plain(utc("2025-03-04T00:10"))));
        assert_eq!(moment("2025-03-04 12:10 PM"), Ok(Moment::Plain(utc("2025-03-04T12:10"))));
    }

    #[test]
    fn a_date_shows_its_order_only_when_one_order_is_impossible() {
        assert_eq!(moment("13.03.2025"), Ok(Moment::Ordered(DateOrder::DayFirst, utc("2025-03-13T00:00"))));
        assert_eq!(moment("3/13/25 8:00"), Ok(Moment::Ordered(DateOrder::MonthFirst, utc("2025-03-13T08:00"))));
        assert_eq!(moment("03/03/2025"), Ok(Moment::Plain(utc("2025-03-03T00:00"))));
        let either = Moment::Either { day_first: utc("2025-02-01T00:00"), month_first: utc("2025-01-02T00:00") };
        assert_eq!(moment("01/02/2025"), Ok(either));
    }

    #[test]
    fn nothing_is_guessed() {
        let cells = "|soon|0|2025|14:05|2025-02-30|13/13/2025|25-01-31|March 2025|1970-01-01|1.74110E+09|\
            2025-03-04 25:00|2025-03-04 14:05 AM|2025-03-04 14:05 CST|2025-03-04 14:05 (CST)|\
            2025-03-04T14:05[Asia/Tokyo]";
        for cell in cells.split('|') {
            assert!(moment(cell).is_err(), "{cell}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_is_read_is_plausible(cell in "([0-9]{1,12}|[-/.:, +TZé]|mar|pm|utc){0,10}") {
            if let Ok(Moment::Plain(time) | Moment::Ordered(_, time)) = moment(&cell) {
                prop_assert!(is_plausible(&time));
            }
        }
    }
}
