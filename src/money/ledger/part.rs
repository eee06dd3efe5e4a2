//! The ledger's parts, as they are named and stored. This is format 1, which `docs/stored-data.md` describes.
//!
//! A day has one sheet of figures, and a month one list of the tags that its sheets refer to. Either goes on in a part
//! with the next number when it is full, or cannot be read.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use jiff::{civil::Date, tz::Offset};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::figures::{Figures, share};
use crate::model::{Digest, GroupName, Tags, Timestamp};

const FORMAT: u64 = 1;

/// A ConfigMap holds 1 MiB.
pub(super) const MOST_BYTES: usize = 900 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Series {
    /// By the first day of their month.
    Tags(Date),
    Day(Date),
}

/// `2026-12-27-1` or `2026-12-tags-1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartName {
    pub series: Series,
    pub number: u32,
}

impl Series {
    pub fn month(self) -> Date {
        let (Self::Tags(date) | Self::Day(date)) = self;
        date.first_of_month()
    }
}

impl fmt::Display for PartName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.series {
            Series::Tags(month) => write!(f, "{}-tags-{}", month.strftime("%Y-%m"), self.number),
            Series::Day(day) => write!(f, "{day}-{}", self.number),
        }
    }
}

impl FromStr for PartName {
    type Err = ();

    /// Takes only our own spelling, so that a backup under a similar name is not counted as well.
    fn from_str(text: &str) -> Result<Self, ()> {
        let (series, number) = text.rsplit_once('-').ok_or(())?;
        let series = match series.strip_suffix("-tags") {
            Some(month) => format!("{month}-01").parse().map(Series::Tags),
            None => series.parse().map(Series::Day),
        };
        let name = Self { series: series.or(Err(()))?, number: number.parse().or(Err(()))? };
        (name.to_string() == text).then_some(name).ok_or(())
    }
}

/// What the groups spent over a stretch of one UTC day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sheet {
    pub from: Timestamp,
    /// Nothing before this is ever added again, whoever leads.
    pub until: Timestamp,
    /// How much of the stretch a leader saw.
    pub observed_millis: u64,
    /// By group, and by the digest of the tags that it had.
    pub groups: BTreeMap<GroupName, Vec<(Digest, Figures)>>,
}

impl Sheet {
    pub fn starting(at: Timestamp) -> Self {
        Self { from: at, until: at, observed_millis: 0, groups: BTreeMap::new() }
    }

    pub fn day(&self) -> Date {
        day_of(self.from)
    }

    pub fn add(&mut self, group: &GroupName, tags: &Digest, figures: Figures) {
        let rows = self.groups.entry(group.clone()).or_insert_with(|| Vec::with_capacity(1));
        match rows.iter_mut().find(|(known, _)| known == tags) {
            Some((_, sum)) => *sum += figures,
            None => rows.push((tags.clone(), figures)),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (&GroupName, &Digest, Figures)> {
        self.groups.iter().flat_map(|(group, rows)| rows.iter().map(move |(tags, figures)| (group, tags, *figures)))
    }

    /// Adds what `later` holds of the time after this sheet. They overlap when a write lost its reply, or when two
    /// leaders' clocks differ.
    pub fn extend(&mut self, later: &Self) {
        if later.until <= self.until {
            return;
        }
        let whole = millis_between(later.from, later.until);
        let new = millis_between(self.until, later.until).min(whole);
        later.rows().for_each(|(group, tags, figures)| self.add(group, tags, figures.share(new, whole)));
        self.observed_millis = self.observed_millis.saturating_add(share(later.observed_millis, new, whole));
        self.until = later.until;
    }
}

/// The sets of tags that a month's groups had, each under its digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TagList {
    pub tags: BTreeMap<Digest, Arc<Tags>>,
}

pub(crate) fn digest(tags: &Tags) -> Digest {
    Digest::of(tags.iter().flat_map(|(key, value)| [key, value]))
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("has format {0}, which only a newer minion-manager reads")]
    Newer(u64),
    #[error("is damaged: {0}")]
    Damaged(String),
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Header {
    version: u64,
}

pub(crate) fn encode(content: &impl Serialize) -> String {
    // Only a map whose keys are not text can fail, and there is none.
    serde_json::to_string(&Versioned { version: FORMAT, content }).unwrap_or_default()
}

pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Unreadable> {
    let damaged = |error: serde_json::Error| {
        Unreadable::Damaged(format!("it cannot be read at line {} column {}", error.line(), error.column()))
    };
    match serde_json::from_str::<Header>(text).map_err(damaged)?.version {
        FORMAT => serde_json::from_str(text).map_err(damaged),
        0 => Err(Unreadable::Damaged("there is no format 0".into())),
        newer => Err(Unreadable::Newer(newer)),
    }
}

pub(super) fn decode_sheet(text: &str, day: Date) -> Result<Sheet, Unreadable> {
    let sheet: Sheet = decode(text)?;
    let fits = sheet.day() == day
        && (sheet.from..=end_of(day)).contains(&sheet.until)
        && sheet.observed_millis <= millis_between(sheet.from, sheet.until);
    fits.then_some(sheet).ok_or_else(|| Unreadable::Damaged("its times do not fit its day".into()))
}

pub(crate) fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

pub(crate) fn start_of(day: Date) -> Timestamp {
    let limit = if day.year() < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Offset::UTC.to_timestamp(day.into()).unwrap_or(limit)
}

pub(crate) fn end_of(day: Date) -> Timestamp {
    day.tomorrow().map_or(Timestamp::MAX, start_of)
}

/// Zero if `until` is the earlier.
pub(crate) fn millis_between(from: Timestamp, until: Timestamp) -> u64 {
    (until.as_millisecond() - from.as_millisecond()).try_into().unwrap_or(0)
}
