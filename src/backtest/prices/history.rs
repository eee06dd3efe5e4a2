//! One instance type's spot prices over time.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;

use crate::model::{Price, Timestamp, Zone};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriceHistory {
    /// In order of time, with one price an instant. No zone is empty.
    pub zones: BTreeMap<Zone, Vec<(Timestamp, Price)>>,
    pub rows_read: u64,
    pub rows_used: u64,
    /// What the rows of the wanted type give as the on-demand price, if they agree.
    pub on_demand: Option<Price>,
    /// What was left out or assumed, in sentences.
    pub notes: Vec<String>,
}

impl PriceHistory {
    pub fn from_rows(rows: impl IntoIterator<Item = (Timestamp, Zone, Price)>) -> Self {
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        for (time, zone, price) in rows {
            zones.entry(zone).or_default().push((time, price));
        }
        Self::from_zones(zones)
    }

    /// AWS also gives each zone's last change before the period that is asked for, however old. It counts from the
    /// period's start, and if no price has changed since, until its end.
    pub fn within(mut self, start: Timestamp, end: Timestamp) -> Self {
        for rows in self.zones.values_mut() {
            rows.drain(..rows.partition_point(|(time, _)| *time <= start).saturating_sub(1));
            rows.iter_mut().take(1).for_each(|(time, _)| *time = start.max(*time));
        }
        self.rows_used = self.zones.values().map(|rows| rows.len() as u64).sum();
        if self.span().is_some_and(|(first, last)| first == last && last < end) {
            self.zones.values_mut().for_each(|rows| rows.extend(rows.last().map(|&(_, price)| (end, price))));
        }
        self
    }

    /// The times of the earliest row and of the latest.
    pub(crate) fn span(&self) -> Option<(Timestamp, Timestamp)> {
        let ends = self.zones.values().flat_map(|rows| rows.first().into_iter().chain(rows.last()));
        ends.map(|(time, _)| *time).minmax().into_option()
    }

    pub(super) fn from_zones(mut zones: BTreeMap<Zone, Vec<(Timestamp, Price)>>) -> Self {
        let (mut rows_read, mut distinct, mut rows_used) = (0, 0, 0);
        for rows in zones.values_mut() {
            rows_read += rows.len() as u64;
            // Of two prices for one instant the higher stays: it does not flatter the saving.
            rows.sort_unstable_by_key(|&(time, price)| (time, Reverse(price)));
            rows.dedup();
            distinct += rows.len() as u64;
            rows.dedup_by_key(|(time, _)| *time);
            rows_used += rows.len() as u64;
        }
        let notes = [
            left_out(rows_read - distinct, "already given"),
            left_out(distinct - rows_used, "where another gives a higher price for the same zone and instant"),
        ];
        Self { zones, rows_read, rows_used, on_demand: None, notes: notes.into_iter().flatten().collect() }
    }
}

pub(super) fn left_out(rows: u64, which: &str) -> Option<String> {
    (rows > 0).then(|| format!("Left out {rows} {} {which}.", if rows == 1 { "row" } else { "rows" }))
}
