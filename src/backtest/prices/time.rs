//! Dates and times as programs, spreadsheets and people spell them.

use std::ops::Range;

use itertools::Itertools;
use jiff::{
    civil::{Date, DateTime, Time},
    fmt::strtime,
    tz::Offset,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::DateOrder;
use crate::model::{Expected, Timestamp};

const EXPECTED: Expected = "expected a date from 2000 to 2199 and a time, such as 2025-01-31 14:05:00";
const EXPECTED_CLOCK: Expected = "expected a time of day, and after it only AM, PM, UTC or an offset such as -05:00";
/// The years 2000 to 2199. They leave a bare number only one unit that it can be in.
const PLAUSIBLE_SECONDS: Range<i64> = 946_684_800..7_258_118_400;
/// The serial number that spreadsheets give 1970-01-01.
const EPOCH_SERIAL: i64 = 25_569;

/// Of a date's fields with slashes between them. These leave no doubt about the order.
const PLAIN_DATES: [&str; 11] = [
    "%Y/%m/%d", "%Y/%b/%d", "%Y/%B/%d", "%d/%b/%Y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y", "%d/%b/%y", "%d/%B/%y",
    "%b/%d/%y", "%B/%d/%y",
];
const DAY_FIRST_DATES: [&str; 2] = ["%d/%m/%Y", "%d/%m/%y"];
const MONTH_FIRST_DATES: [&str; 2] = ["%m/%d/%Y", "%m/%d/%y"];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"];
const OFFSETS: [&str; 2] = ["%z", "%:::z"];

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
    let clock = text.strip_prefix(date).unwrap_or_default();
    // Unix's `date` puts the year last.
    let is_year = |word: &str| word.len() == 4 && word.starts_with('2');
    let (clock, year) = clock.rsplit_once(' ').filter(|(_, last)| is_year(last)).unwrap_or((clock, ""));
    let (time, offset) = time_of_day(clock).ok_or(EXPECTED_CLOCK)?;
    let fields = date_fields(&format!("{date} {year}"));
    let by = |formats: &[&str]| {
        let dates = formats.iter().filter_map(|format| Date::strptime(format, &fields).ok());
        dates.filter_map(|date| offset.to_timestamp(date.to_datetime(time)).ok()).find(is_plausible)
    };
    if let Some(time) = by(&PLAIN_DATES) {
        return Ok(Moment::Plain(time));
    }
    // 25-01-31 may as well begin with its year.
    if date.contains('-') && !fields.rsplit('/').next().is_some_and(is_year) {
        return Err(EXPECTED);
    }
    match (by(&DAY_FIRST_DATES), by(&MONTH_FIRST_DATES)) {
        (Some(one), Some(other)) if one == other => Ok(Moment::Plain(one)),
        (Some(day_first), Some(month_first)) => Ok(Moment::Either { day_first, month_first }),
        (Some(time), None) => Ok(Moment::Ordered(DateOrder::DayFirst, time)),
        (None, Some(time)) => Ok(Moment::Ordered(DateOrder::MonthFirst, time)),
        (None, None) => Err(EXPECTED),
    }
}

/// "tuesday, march 4th 2025 at" as "march/4/2025".
fn date_fields(date: &str) -> String {
    let is_weekday = |word: &str| word.get(..3).is_some_and(|start| strtime::parse("%a", start).is_ok());
    let words = date.split(|c: char| c.is_whitespace() || ",-/.".contains(c));
    let fields = words.filter(|word| !matches!(*word, "" | "at" | "of") && !is_weekday(word)).map(|word| {
        let number = ["st", "nd", "rd", "th", "t"].iter().find_map(|ending| word.strip_suffix(ending));
        number.filter(|number| *number == "sep" || number.parse::<u16>().is_ok()).unwrap_or(word)
    });
    fields.collect_vec().join("/")
}

fn time_of_day(text: &str) -> Option<(Time, Offset)> {
    if text.is_empty() {
        return Some((Time::midnight(), Offset::UTC));
    }
    let text = text.split_whitespace().join("").replace(".m.", "m").replace(',', ".");
    let text = text.replace("utc", "").replace("gmt", "");
    let (clock, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let time = CLOCKS.iter().find_map(|format| Time::strptime(format, clock.trim_end_matches('z')).ok())?;
    // JavaScript names the zone in brackets, after the offset.
    let Some((sign, digits)) = offset.split('(').next()?.split_at_checked(1) else { return Some((time, Offset::UTC)) };
    let padding = if digits.split(':').next()?.len() % 2 == 1 { "0" } else { "" };
    let offset = format!("{sign}{padding}{digits}");
    Some((time, OFFSETS.iter().find_map(|format| strtime::parse(format, &offset).ok()?.offset())?))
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
            "2025/03/04 9:05 UTC-5",
            "2025/03/04 19:35:00,000 +5:30",
            "Tuesday 4th of March 2025 14:05Z",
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
    fn a_months_name_keeps_its_ending() {
        assert_eq!(moment("August 1st, 2025"), Ok(Moment::Plain(utc("2025-08-01T00:00"))));
        assert_eq!(moment("2 Sept. 2025"), Ok(Moment::Plain(utc("2025-09-02T00:00"))));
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
