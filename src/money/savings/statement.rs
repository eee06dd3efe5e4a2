//! The ledger added up over a period.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    str::FromStr,
};

use jiff::{ToSpan, civil::Date};
use smol_str::{SmolStr, ToSmolStr};

use super::period::Period;
use crate::{
    model::{Digest, Fault, GroupName, Tags, Timestamp},
    money::ledger::{
        LedgerStore,
        figures::Figures,
        part::{Series, Sheet, end_of, millis_between, start_of},
        reader::{Index, Part},
    },
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum By {
    Group,
    Day,
    Month,
    Tag(SmolStr),
}

impl FromStr for By {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, key) = text.split_once([':', '=']).unwrap_or((text, ""));
        match (kind.trim().to_lowercase().as_str(), key.trim()) {
            ("group" | "groups", "") => Ok(Self::Group),
            ("day" | "days", "") => Ok(Self::Day),
            ("month" | "months", "") => Ok(Self::Month),
            ("tag", key) if !key.is_empty() => Ok(Self::Tag(key.into())),
            _ => Err("expected group, day, month, or tag:KEY such as tag:team"),
        }
    }
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group => f.write_str("group"),
            Self::Day => f.write_str("day"),
            Self::Month => f.write_str("month"),
            Self::Tag(key) => write!(f, "tag:{key}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(crate) enum Key {
    #[strum(to_string = "{0}")]
    Named(SmolStr),
    #[strum(to_string = "(no such tag)")]
    Untagged,
    /// The part that held the group's tags cannot be read.
    #[strum(to_string = "(tags unknown)")]
    TagsUnknown,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Day {
    pub figures: Figures,
    pub unobserved_millis: u64,
    pub is_recorded: bool,
}

#[derive(Debug)]
pub struct Statement {
    pub(crate) by: By,
    pub(crate) first: Date,
    pub(crate) last: Date,
    pub(crate) rows: BTreeMap<Key, Figures>,
    /// Every day of the period.
    pub(crate) days: BTreeMap<Date, Day>,
    /// The first and the last moment that the ledger has of the period.
    pub(crate) recorded: Option<(Timestamp, Timestamp)>,
    pub(crate) unreadable: Vec<String>,
    /// The ledger's first day, in the period or not. None if the cluster has no ledger.
    pub(crate) begun: Option<Date>,
}

impl Statement {
    pub async fn read(store: &impl LedgerStore, period: Period, by: By, now: Timestamp) -> Result<Self, Fault> {
        let index = Index::read(store).await?;
        let begun = index.first_day();
        let (first, last) = (period.first.or(begun).unwrap_or(period.last).min(period.last), period.last);
        let unobserved =
            |day| Day { unobserved_millis: millis_between(start_of(day), end_of(day).min(now)), ..Day::default() };
        let days = first.series(1.day()).take_while(|day| *day <= last).map(|day| (day, unobserved(day))).collect();
        let by_tag = matches!(by, By::Tag(_));
        let wanted = |series| match series {
            Series::Tags(month) => by_tag && (first.first_of_month()..=last).contains(&month),
            Series::Day(day) => (first..=last).contains(&day),
        };
        let mut statement =
            Self { by, first, last, rows: BTreeMap::new(), days, recorded: None, unreadable: Vec::new(), begun };
        let mut keys = HashMap::new();
        let take = |part| match part {
            Part::Tags(list) => keys.extend(list.tags.into_iter().map(|(digest, tags)| (digest, statement.tag(&tags)))),
            Part::Sheet(sheet) => statement.add(&sheet, &keys),
            Part::Unreadable(trouble) => statement.unreadable.push(trouble),
        };
        index.each(store, wanted, take).await?;
        Ok(statement)
    }

    /// People are not consistent about the case of a key.
    fn tag(&self, tags: &Tags) -> Key {
        let By::Tag(key) = &self.by else { return Key::Untagged };
        let alike = || tags.iter().find(|(other, _)| other.eq_ignore_ascii_case(key)).map(|(_, value)| value);
        let value = tags.get(key).or_else(alike).map(|value| value.trim()).filter(|value| !value.is_empty());
        value.map_or(Key::Untagged, |value| Key::Named(value.into()))
    }

    fn add(&mut self, sheet: &Sheet, keys: &HashMap<Digest, Key>) {
        let of_the_day = self.key_of(sheet.day());
        let key = |group: &GroupName, tags: &Digest| match (&of_the_day, &self.by) {
            (Some(key), _) => key.clone(),
            (None, By::Tag(_)) => keys.get(tags).cloned().unwrap_or(Key::TagsUnknown),
            (None, _) => Key::Named(group.as_str().into()),
        };
        let day = self.days.entry(sheet.day()).or_default();
        for (group, tags, figures) in sheet.rows() {
            *self.rows.entry(key(group, tags)).or_default() += figures;
            day.figures += figures;
        }
        day.is_recorded = true;
        day.unobserved_millis = day.unobserved_millis.saturating_sub(sheet.observed_millis);
        let (from, until) = self.recorded.unwrap_or((sheet.from, sheet.until));
        self.recorded = Some((from.min(sheet.from), until.max(sheet.until)));
    }

    /// The row that a whole day belongs to, if the rows are stretches of time.
    pub(crate) fn key_of(&self, day: Date) -> Option<Key> {
        match self.by {
            By::Day => Some(Key::Named(day.to_smolstr())),
            By::Month => Some(Key::Named(day.strftime("%Y-%m").to_smolstr())),
            By::Group | By::Tag(_) => None,
        }
    }

    /// The days that the ledger lacks, since it was begun.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = Date> {
        let is_due = |day| self.begun.is_some_and(|begun| begun <= day);
        self.days.iter().filter(move |(date, day)| !day.is_recorded && is_due(**date)).map(|(date, _)| *date)
    }

    pub(crate) fn total(&self) -> Figures {
        let mut total = Figures::default();
        self.rows.values().for_each(|figures| total += *figures);
        total
    }

    /// Of the row's own days, or of the whole period.
    pub(crate) fn unobserved_millis(&self, row: Option<&Key>) -> u64 {
        let is_in_row = |day: Date| row.is_none_or(|row| self.key_of(day).is_none_or(|key| key == *row));
        self.days.iter().filter(|(day, _)| is_in_row(**day)).map(|(_, day)| day.unobserved_millis).sum()
    }
}
