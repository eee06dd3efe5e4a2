//! The values that tags and flags share, read as people type them.

use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};

use super::{Price, SignedDuration};

/// What a value should have looked like.
pub type Expected = &'static str;

/// The items of a list, however it is separated, bracketed or quoted.
pub(crate) fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;[]\"'".contains(c)).filter(|item| !item.is_empty())
}

/// A number of nodes, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
    /// Rounded up, and at least one.
    pub fn of(self, total: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent).div_ceil(100).max(1),
        }
    }
}

impl FromStr for Amount {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let amount = match text.trim() {
            text if text.ends_with('%') => parse_percent(text).ok().map(Self::Percent),
            text => text.parse().ok().map(Self::Count),
        };
        amount
            .filter(|amount| !matches!(amount, Self::Count(0) | Self::Percent(0)))
            .ok_or("expected a number from 1 up, or a percentage such as 25%")
    }
}

/// How long a shortage may last before the group launches on-demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    For(SignedDuration),
    Forever,
}

impl FromStr for Patience {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::Forever);
        }
        parse_duration(text).map(Self::For).or(Err("expected a duration with its unit, such as 90s or 15m, or never"))
    }
}

pub fn parse_duration(text: &str) -> Result<SignedDuration, Expected> {
    let allowed = SignedDuration::ZERO..=SignedDuration::from_hours(24 * 366);
    match text.trim().to_ascii_lowercase().as_str() {
        "0" => Some(SignedDuration::ZERO),
        text => text
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(|duration| allowed.contains(duration)),
    }
    .ok_or("expected a duration of up to a year in ms, s, m, h, d or w, such as 90s, 15m or 30d")
}

/// For what is done again and again.
pub(crate) fn parse_interval(text: &str) -> Result<SignedDuration, Expected> {
    Some(parse_duration(text)?).filter(|interval| interval.as_secs() >= 1).ok_or("expected at least 1s")
}

pub fn parse_percent(text: &str) -> Result<u32, Expected> {
    let text = text.trim();
    let number = text.strip_suffix('%').unwrap_or(text).trim_end().parse().ok();
    number.filter(|percent| *percent <= 100).ok_or("expected a whole percentage from 0 to 100, such as 25 or 25%")
}

pub fn parse_switch(text: &str) -> Result<bool, Expected> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" | "" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// Takes a dollar sign and a decimal comma, unless the comma could as well separate thousands.
pub fn parse_price(text: &str) -> Result<Price, Expected> {
    let text = text.trim().to_ascii_lowercase();
    let text = text.trim_start_matches("usd").trim_end_matches("usd").trim_matches(['$', ' ']);
    if let Some((whole, fraction)) = text.split_once(',')
        && fraction.len() == 3
        && !whole.trim_start_matches('0').is_empty()
    {
        return Err("the comma could mark decimals or thousands: write the price with a decimal point");
    }
    text.replacen(',', ".", 1).parse().or(Err("expected dollars an hour, above zero, such as 0.096"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::seconds;

    #[test]
    fn durations_need_a_unit() {
        for text in ["90s", " 90S", "1m30s", "1m 30s", "90 seconds", "1.5m"] {
            assert_eq!(parse_duration(text), Ok(seconds(90)), "{text}");
        }
        for text in ["8d", "1w 1d", "8 Days", "7d24h"] {
            assert_eq!(parse_duration(text), Ok(SignedDuration::from_hours(8 * 24)), "{text}");
        }
        for text in ["90", "-5m", "soon", "", "9999999h", "1mo", "53w"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn prices_are_read_as_typed_unless_ambiguous() {
        for text in ["0.096", "$0.096", " 0,096 ", ".096", "0.0960 USD"] {
            assert_eq!(parse_price(text).unwrap().to_string(), "0.096", "{text}");
        }
        for text in ["1,234", "0", "-1", "cheap", "1,2,3"] {
            assert!(parse_price(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_share_of_the_nodes_rounds_up() {
        assert_eq!("25 %".parse::<Amount>().unwrap().of(9), 3);
        assert_eq!("1%".parse::<Amount>().unwrap().of(0), 1);
        assert!("0".parse::<Amount>().is_err());
    }
}
