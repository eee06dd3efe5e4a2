//! The days that `savings` adds up, read as people type them.

use itertools::Itertools;
use jiff::{ToSpan, civil::Date};

const YEARS: std::ops::RangeInclusive<i16> = 2000..=2999;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Whole UTC days, the last included.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Period {
    /// None for the ledger's first day.
    pub first: Option<Date>,
    pub last: Date,
}

impl Period {
    /// With neither day, this month. It ends today at the latest.
    pub fn new(since: Option<Date>, until: Option<Date>, today: Date) -> Result<Self, String> {
        match (since, until) {
            (None, None) => Ok(Self { first: Some(today.first_of_month()), last: today }),
            (Some(since), _) if since > today => Err(format!("{since} has not come yet: today is {today}, in UTC")),
            (Some(since), Some(until)) if since > until => {
                Err(format!("--since {since} is after --until {until}: swap them"))
            }
            (first, until) => Ok(Self { first, last: until.map_or(today, |until| until.min(today)) }),
        }
    }
}

/// A date in any usual order that is not ambiguous, `today`, `yesterday`, or so many days or weeks ago.
pub(crate) fn parse_day(text: &str, today: Date) -> Result<Date, String> {
    let text = text.trim().to_lowercase();
    let text = ["t00:00:00z", "t00:00:00", " 00:00:00"].iter().find_map(|end| text.strip_suffix(end)).unwrap_or(&text);
    let ago = |days: u16| Ok(today.saturating_sub(i32::from(days).days()));
    let units = [("days", 1), ("day", 1), ("d", 1), ("weeks", 7), ("week", 7), ("w", 7)];
    let span = text.trim_end_matches("ago").trim_end();
    let count =
        units.iter().find_map(|(unit, days)| span.strip_suffix(unit)?.trim().parse::<u16>().ok()?.checked_mul(*days));
    match (text, count) {
        ("today", _) => return ago(0),
        ("yesterday", _) => return ago(1),
        (_, Some(days)) => return ago(days),
        _ if text.contains(':') => return Err("the ledger counts whole UTC days: leave the time out".into()),
        _ => {}
    }
    use Field::{Month, Small, Year};
    match fields(text).as_deref() {
        Some(
            &([Year(year), Small(month) | Month(month), Small(day)]
            | [Small(day), Month(month), Year(year)]
            | [Month(month), Small(day), Year(year)]),
        ) => date(year, month, day),
        Some(&[Small(one), Small(other), Year(year)]) if one.max(other) > 12 || one == other => {
            date(year, one.min(other), one.max(other))
        }
        Some([Small(_), Small(_), Year(_)]) => {
            Err("the day or the month could come first: write the year first, such as 2026-02-01".into())
        }
        Some([Year(_), Small(_) | Month(_)] | [Small(_) | Month(_), Year(_)]) => {
            Err("that is a month: add the day, or use --month".into())
        }
        _ => Err("expected a date with its year in four digits, such as 2026-12-01, or yesterday, or 30d".into()),
    }
}

/// The month's first day.
pub(crate) fn parse_month(text: &str, today: Date) -> Result<Date, String> {
    let text = text.trim().to_lowercase();
    use Field::{Month, Small, Year};
    match (text.trim_end_matches("month").trim_end_matches([' ', '-']), fields(&text).as_deref()) {
        ("this" | "current", _) => Ok(today.first_of_month()),
        ("last" | "previous", _) => Ok(today.first_of_month().saturating_sub(1.month())),
        (_, Some(&([Year(year), Small(month) | Month(month)] | [Small(month) | Month(month), Year(year)]))) => {
            date(year, month, 1)
        }
        _ => Err("expected a month with its year, such as 2026-12 or \"Dec 2026\", or last".into()),
    }
}

#[derive(Clone, Copy)]
enum Field {
    Year(i16),
    /// By its name.
    Month(i8),
    /// A day or a month.
    Small(i8),
}

fn fields(text: &str) -> Option<Vec<Field>> {
    let words = match text.len() {
        6 | 8 if text.bytes().all(|byte| byte.is_ascii_digit()) => vec![&text[..4], &text[4..6], &text[6..]],
        _ => text.split(|c: char| !c.is_alphanumeric()).collect_vec(),
    };
    let field = |word: &str| {
        if let Some(index) = MONTHS.iter().position(|month| word.len() >= 3 && month.starts_with(word)) {
            return Some(Field::Month(index as i8 + 1));
        }
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        match digits.len() {
            1 | 2 => digits.parse().ok().map(Field::Small),
            _ => digits.parse().ok().filter(|year| YEARS.contains(year)).map(Field::Year),
        }
    };
    words.into_iter().filter(|word| !word.is_empty()).map(field).collect()
}

fn date(year: i16, month: i8, day: i8) -> Result<Date, String> {
    let first = Date::new(year, month, 1).map_err(|_| format!("there is no month {month}"))?;
    Date::new(year, month, day).map_err(|_| format!("{} has no day {day}", first.strftime("%B %Y")))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    const TODAY: Date = date(2027, 1, 14);

    #[test]
    fn days_are_read_as_people_type_them() {
        let typed = "2026-12-15| 2026/12/15 |2026.12.15|20261215|2026–12–15|15 Dec 2026|15-DEC-2026|December 15th, 2026|\
                     15/12/2026|12/15/2026|15.12.2026|2026-12-15T00:00:00Z|30d|30 days ago";
        for text in typed.split('|') {
            assert_eq!(parse_day(text, TODAY), Ok(date(2026, 12, 15)), "{text}");
        }
        assert_eq!(["2w", "2 weeks ago"].map(|text| parse_day(text, TODAY).ok()), [Some(date(2026, 12, 31)); 2]);
        assert_eq!(parse_day("Yesterday", TODAY), Ok(date(2027, 1, 13)));
        assert_eq!(parse_day("2026-1-3", TODAY), parse_day("3rd January 2026", TODAY));
    }

    #[test]
    fn a_day_that_cannot_be_read_is_refused_with_the_cause() {
        for (text, cause) in [
            ("01/02/2026", "could come first"),
            ("2026-02-30", "February 2026 has no day 30"),
            ("2026-13-01", "no month 13"),
            ("2026-12", "use --month"),
            ("2026-12-15 09:30", "whole UTC days"),
            ("15/12/26", "four digits"),
            ("二〇", "expected a date"),
            ("", "expected a date"),
        ] {
            assert!(parse_day(text, TODAY).is_err_and(|error| error.contains(cause)), "{text}");
        }
    }

    #[test]
    fn months_are_read_as_people_type_them() {
        for text in ["2026-12", "2026/12", "12/2026", "202612", "Dec 2026", "december 2026", "last", "Last month"] {
            assert_eq!(parse_month(text, TODAY), Ok(date(2026, 12, 1)), "{text}");
        }
        assert!(["12", "2026", "2026-13", "2026-12-01"].iter().all(|text| parse_month(text, TODAY).is_err()));
    }

    #[test]
    fn a_period_runs_forwards_and_ends_today_at_the_latest() {
        let (past, future) = (Some(date(2026, 3, 1)), Some(date(2027, 3, 1)));
        assert_eq!(Period::new(None, None, TODAY), Ok(Period { first: Some(date(2027, 1, 1)), last: TODAY }));
        assert_eq!(Period::new(past, future, TODAY), Ok(Period { first: past, last: TODAY }));
        assert!(Period::new(future, None, TODAY).is_err() && Period::new(Some(TODAY), past, TODAY).is_err());
    }
}
