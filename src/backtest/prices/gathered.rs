//! The rows of all the files, put together as the history of one region.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use itertools::Itertools;
use smol_str::SmolStr;

use super::{
    Filter, PriceHistory,
    history::left_out,
    place::{Place, is_zone, same_region},
};
use crate::{
    backtest::input::{InputError, quoted},
    model::{InstanceType, Price, Timestamp, Zone},
};

const MOST_NAMES_SHOWN: usize = 5;
/// For prices whose files name neither a zone nor a region.
const UNNAMED_ZONE: &str = "unnamed";

/// In the order in which a row is tested.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Unwanted {
    #[strum(to_string = "other instance types")]
    Type,
    #[strum(to_string = "other operating systems")]
    Platform,
    #[strum(to_string = "other regions")]
    Region,
}

#[derive(Default)]
struct Tally {
    rows: u64,
    /// The first in alphabetical order, and one more to show that there are more.
    names: BTreeSet<SmolStr>,
}

/// Which type a row is of, and where.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pool {
    /// By its position; None for the filter's own type.
    pub stand_in: Option<usize>,
    pub place: Place,
}

struct Series<'a> {
    /// Where the pool is first named.
    file: &'a Path,
    line: u64,
    rows: Vec<(Timestamp, Price)>,
}

pub struct Gathered<'a> {
    pub filter: &'a Filter,
    pub stand_ins: &'a [InstanceType],
    /// The filter's, spelt as a [`Place`] spells it.
    pub region: Option<String>,
    pub zero_rows: u64,
    pub on_demand: BTreeSet<Price>,
    pub assumed_type: bool,
    pub assumed_dollars: bool,
    pub assumed_year_last: bool,
    unwanted: BTreeMap<Unwanted, Tally>,
    pools: BTreeMap<Pool, Series<'a>>,
}

impl<'a> Gathered<'a> {
    pub fn new(filter: &'a Filter, stand_ins: &'a [InstanceType]) -> Self {
        Self {
            filter,
            stand_ins,
            region: filter.region.as_ref().map(|region| region.trim().to_ascii_lowercase()),
            zero_rows: 0,
            on_demand: BTreeSet::new(),
            assumed_type: false,
            assumed_dollars: false,
            assumed_year_last: false,
            unwanted: BTreeMap::new(),
            pools: BTreeMap::new(),
        }
    }

    pub fn leave_out(&mut self, why: Unwanted, name: &str) {
        let tally = self.unwanted.entry(why).or_default();
        tally.rows += 1;
        if tally.names.insert(name.into()) && tally.names.len() > MOST_NAMES_SHOWN + 1 {
            tally.names.pop_last();
        }
    }

    pub fn rows_of(&mut self, pool: &Pool, file: &'a Path, line: u64) -> &mut Vec<(Timestamp, Price)> {
        &mut self.pools.entry(pool.clone()).or_insert(Series { file, line, rows: Vec::new() }).rows
    }

    /// Adds to a pool that has been named before.
    pub fn extend(&mut self, pool: &Pool, rows: impl Iterator<Item = (Timestamp, Price)>) {
        if let Some(series) = self.pools.get_mut(pool) {
            series.rows.extend(rows);
        }
    }

    pub fn finish(self, files: &str) -> Result<(PriceHistory, Vec<PriceHistory>), InputError> {
        if self.pools.keys().all(|pool| pool.stand_in.is_some()) {
            return Err(InputError::new(files, self.why_empty()));
        }
        self.check_places()?;
        let notes = self.notes();
        let region = self.places().map(|(place, _)| place.region.clone()).filter(|region| !region.is_empty()).max();
        let whole_region = region.as_deref().or(self.region.as_deref()).unwrap_or(UNNAMED_ZONE);
        let mut types = BTreeMap::<_, BTreeMap<Zone, Vec<_>>>::new();
        for (Pool { stand_in, place }, mut series) in self.pools {
            let zone = if place.zone.is_empty() { whole_region } else { &place.zone };
            let rows = types.entry(stand_in).or_default().entry(zone.into());
            rows.and_modify(|rows| rows.append(&mut series.rows)).or_insert(series.rows);
        }
        let mut history = |stand_in| PriceHistory::from_zones(types.remove(&stand_in).unwrap_or_default());
        let mut own = history(None);
        own.rows_read += self.zero_rows + self.unwanted.values().map(|tally| tally.rows).sum::<u64>();
        own.on_demand = self.on_demand.into_iter().exactly_one().ok();
        own.notes.extend(notes);
        Ok((own, (0..self.stand_ins.len()).map(Some).map(history).collect()))
    }

    fn places(&self) -> impl Iterator<Item = (&Place, &Series<'a>)> + Clone {
        self.pools.iter().map(|(pool, series)| (&pool.place, series))
    }

    fn why_empty(&self) -> String {
        let Filter { instance_type, platform, region, .. } = self.filter;
        let Some((why, tally)) = self.unwanted.last_key_value().filter(|_| self.zero_rows == 0) else {
            return format!("no row of {instance_type} has a price above zero; give a file that has some");
        };
        let (wanted, remedy) = match why {
            Unwanted::Type => (String::new(), "name one with --instance-type"),
            Unwanted::Platform => (format!(" with {platform}"), "give a file that has some"),
            Unwanted::Region => (format!(" in {}", region.as_deref().unwrap_or_default()), "name one with --region"),
        };
        format!("no row is for {instance_type}{wanted}, only for {}; {remedy}", listed(&tally.names))
    }

    fn check_places(&self) -> Result<(), InputError> {
        let located = self.places().filter(|(place, _)| !place.region.is_empty());
        let located: Vec<_> = located.sorted_by_key(|(_, series)| (series.file, series.line)).collect();
        if let Some((first, _)) = located.first()
            && let Some((_, other)) = located.iter().find(|(place, _)| !same_region(&place.region, &first.region))
        {
            let regions = listed(&located.iter().map(|(place, _)| place.region.clone()).collect());
            let problem = format!("the prices are of several regions ({regions}); choose one with --region");
            return Err(InputError::at(other.file, other.line, problem));
        }
        if self.places().any(|(place, _)| !place.zone.is_empty())
            && let Some((_, series)) = self.places().find(|(place, _)| place.zone.is_empty())
        {
            let problem = "this row names no zone, while others do; add its zone or delete it";
            return Err(InputError::at(series.file, series.line, problem));
        }
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let unwanted = self.unwanted.iter();
        let unwanted =
            unwanted.map(|(why, tally)| left_out(tally.rows, &format!("of {why} ({})", listed(&tally.names))));
        let zones = self.places().map(|(place, _)| &place.zone);
        let odd_zones: BTreeSet<_> = zones.clone().filter(|zone| !zone.is_empty() && !is_zone(zone)).cloned().collect();
        let on_demand = self.on_demand.first().zip(self.on_demand.last()).filter(|(least, most)| least != most);
        let others = [
            left_out(self.zero_rows, "with a price of zero, which stands for unknown"),
            self.assumed_type
                .then(|| format!("Rows that name no instance type are taken as {}.", self.filter.instance_type)),
            self.assumed_dollars.then(|| "Prices with the sign of another currency are taken as dollars.".into()),
            self.assumed_year_last.then(|| "A year of two digits is taken as the last part of its date.".into()),
            zones.clone().any(|zone| zone.is_empty()).then(|| {
                "The rows name no zone, so they are taken as one zone. If they come from several, \
                    the price seems to change more often than it did."
                    .into()
            }),
            (!odd_zones.is_empty())
                .then(|| format!("Taken as zones, though AWS names none like that: {}.", listed(&odd_zones))),
            on_demand.map(|(least, most)| {
                format!("The rows' on-demand prices differ, from {least} to {most}, and are not used.")
            }),
        ];
        unwanted.chain(others).flatten().collect()
    }
}

fn listed(names: &BTreeSet<SmolStr>) -> String {
    let shown = names.iter().take(MOST_NAMES_SHOWN).map(|name| quoted(name)).join(", ");
    if names.len() > MOST_NAMES_SHOWN { shown + " and more" } else { shown }
}
