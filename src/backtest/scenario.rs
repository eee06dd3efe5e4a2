//! Prices and capacity on one clock of whole seconds.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    capacity::CapacityTrace,
    input::quoted,
    outcome::PRICES_ALONE,
    prices::PriceHistory,
    units::{DAY, LONGEST_RUN, MOST_YEARS, float, hours},
};
use crate::{
    model::{InstanceType, Price, SignedDuration, Timestamp, Zone},
    sim::Seconds,
};

pub const MOST_NODES: u32 = 1000;
/// The time that a replay takes grows with the nodes times the days.
const MOST_NODE_DAYS: i64 = 100_000;
/// More than any region has, with its Local Zones.
const MOST_ZONES: usize = 64;

#[derive(Clone, Debug)]
pub struct FleetSpec {
    pub instance_type: InstanceType,
    /// From 1 to [`MOST_NODES`].
    pub nodes: u32,
    pub on_demand_price: Price,
}

pub enum SpotPrices {
    /// In every zone that has a capacity trace.
    Constant(Price),
    History(PriceHistory),
}

#[derive(Debug, thiserror::Error)]
pub enum Unreplayable {
    #[error("--spot-price does not say how long the run lasts: add --capacity ZONE=FILE, or give --prices instead")]
    NoLength,
    #[error("the prices span less than a second, so there is nothing to replay: give rows of at least two times")]
    OneInstant,
    #[error("the capacity file of {0} lasts less than a second: check that its gap_seconds is in seconds")]
    TooShort(String),
    #[error(
        "the prices span more than {MOST_YEARS} years, from {0} to {1}: keep only the period that you need, and look \
         for a mistyped year"
    )]
    TooLong(Timestamp, Timestamp),
    #[error(
        "{nodes} nodes over {days} days are more than the {MOST_NODE_DAYS} node-days that can be replayed: lower \
         --nodes, or shorten the history"
    )]
    TooLarge { nodes: u32, days: i64 },
    #[error("there are {0} zones, and at most {MOST_ZONES} can be replayed: check which column names the zone")]
    TooManyZones(usize),
    #[error("--capacity names the zone {zone}, which the prices lack: name one of {known}")]
    UnpricedZone { zone: String, known: String },
    #[error("--capacity names the zone {0} twice: give one file a zone")]
    RepeatedZone(String),
}

#[derive(Clone, Copy)]
pub(super) enum Shift {
    Price(Price),
    Capacity(u32),
}

pub(super) struct Change {
    pub at: Seconds,
    pub zone: Zone,
    pub shift: Shift,
}

pub struct Scenario {
    pub(super) fleet: FleetSpec,
    pub(super) zones: Vec<Zone>,
    /// Above zero.
    pub(super) length: Seconds,
    pub(super) start: Option<Timestamp>,
    pub(super) notes: Vec<String>,
    /// In order of time, from 0 and before `length`, and at most one of each kind for a zone and a second.
    changes: Vec<Change>,
}

type Traces = BTreeMap<Zone, CapacityTrace>;

impl Scenario {
    pub fn new(fleet: FleetSpec, prices: SpotPrices, traces: Vec<(Zone, CapacityTrace)>) -> Result<Self, Unreplayable> {
        let traces = by_zone(traces, &prices)?;
        let (zones, span): (Vec<_>, _) = match &prices {
            SpotPrices::Constant(_) => (traces.keys().cloned().collect(), None),
            SpotPrices::History(history) => (history.zones.keys().cloned().collect(), history.span()),
        };
        let length = length(&traces, span)?;
        if zones.len() > MOST_ZONES {
            return Err(Unreplayable::TooManyZones(zones.len()));
        }
        if i64::from(fleet.nodes) * length > MOST_NODE_DAYS * DAY {
            return Err(Unreplayable::TooLarge { nodes: fleet.nodes, days: (length + DAY - 1) / DAY });
        }
        let start = span.map(|(first, _)| first);
        let mut changes = Vec::new();
        for zone in &zones {
            let rows = match &prices {
                SpotPrices::Constant(price) => vec![(SignedDuration::ZERO, *price)],
                SpotPrices::History(history) => {
                    let rows = history.zones.get(zone).into_iter().flatten();
                    rows.filter_map(|(time, price)| Some((time.duration_since(start?), *price))).collect()
                }
            };
            let prices = steps(rows.into_iter(), length).map(|(at, price)| (at, Shift::Price(price)));
            let capacity = steps(traces.get(zone).into_iter().flat_map(CapacityTrace::timed), length);
            let shifts = prices.chain(capacity.map(|(at, most)| (at, Shift::Capacity(most))));
            changes.extend(shifts.map(|(at, shift)| Change { at, zone: zone.clone(), shift }));
        }
        changes.sort_by_key(|change| change.at);
        let notes = notes(prices, &traces, length);
        Ok(Self { fleet, zones, length, start, notes, changes })
    }

    /// The changes, second by second. The first are at 0.
    pub(super) fn moments(&self) -> impl Iterator<Item = (Seconds, &[Change])> {
        let moments = self.changes.chunk_by(|one, other| one.at == other.at);
        moments.filter_map(|changes| Some((changes.first()?.at, changes)))
    }

    pub(super) fn price_lines(&self) -> BTreeMap<Zone, Vec<(f64, f64)>> {
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for Change { at, zone, shift } in &self.changes {
            if let Shift::Price(price) = shift {
                lines.entry(zone.clone()).or_default().push((hours(*at), float(price.dollars())));
            }
        }
        lines
    }
}

/// Under the names that the prices have for the zones, whatever the letter case.
fn by_zone(traces: Vec<(Zone, CapacityTrace)>, prices: &SpotPrices) -> Result<Traces, Unreplayable> {
    let mut by_zone = Traces::new();
    for (named, trace) in traces {
        let is_named = |zone: &&Zone| zone.as_str().eq_ignore_ascii_case(named.as_str());
        if by_zone.keys().any(|zone| is_named(&zone)) {
            return Err(Unreplayable::RepeatedZone(quoted(named.as_str())));
        }
        let zone = match prices {
            SpotPrices::Constant(_) => &named,
            SpotPrices::History(history) => history.zones.keys().find(is_named).ok_or_else(|| {
                Unreplayable::UnpricedZone { zone: quoted(named.as_str()), known: listed(history.zones.keys()) }
            })?,
        };
        by_zone.insert(zone.clone(), trace);
    }
    Ok(by_zone)
}

fn length(traces: &Traces, span: Option<(Timestamp, Timestamp)>) -> Result<Seconds, Unreplayable> {
    let shortest = traces.iter().map(|(zone, trace)| (trace.length().as_secs(), zone)).min();
    match (shortest, span) {
        (Some((0, zone)), _) => Err(Unreplayable::TooShort(quoted(zone.as_str()))),
        (Some((length, _)), _) => Ok(length),
        (None, None) => Err(Unreplayable::NoLength),
        (None, Some((first, last))) => match last.duration_since(first).as_secs() {
            0 => Err(Unreplayable::OneInstant),
            length if length > LONGEST_RUN => Err(Unreplayable::TooLong(first, last)),
            length => Ok(length),
        },
    }
}

/// Of values in order of time, those that change something. Each second has the last value given within it.
fn steps<T: PartialEq>(
    values: impl Iterator<Item = (SignedDuration, T)>,
    length: Seconds,
) -> impl Iterator<Item = (Seconds, T)> {
    let values = values.map(|(at, value)| (at.as_secs(), value)).take_while(move |(at, _)| *at < length);
    let values = values.coalesce(|one, next| if one.0 == next.0 { Ok(next) } else { Err((one, next)) });
    values.dedup_by(|(_, one), (_, next)| one == next)
}

fn notes(prices: SpotPrices, traces: &Traces, length: Seconds) -> Vec<String> {
    let mut notes = Vec::new();
    match prices {
        SpotPrices::Constant(price) => notes.push(format!("Spot costs ${price} an hour in every zone, all the time.")),
        SpotPrices::History(history) => {
            notes.push(format!("Used {} of {} price rows.", history.rows_used, history.rows_read));
            let beside_traces = if traces.is_empty() { Vec::new() } else { alignment(&history, traces, length) };
            notes.extend(history.notes.into_iter().chain(beside_traces));
        }
    }
    let lengths: BTreeSet<_> = traces.values().map(CapacityTrace::length).collect();
    match lengths.len() {
        0 => notes.push(PRICES_ALONE.into()),
        1 => {}
        _ => notes.push("The capacity files differ in length, and the run lasts as long as the shortest.".into()),
    }
    notes
}

/// How prices and capacity traces were put together.
fn alignment(history: &PriceHistory, traces: &Traces, length: Seconds) -> Vec<String> {
    let Some((first, last)) = history.span() else { return Vec::new() };
    let beyond = |(time, _): &&(Timestamp, Price)| time.duration_since(first).as_secs() > length;
    let late = history.zones.values().flatten().filter(beyond).count();
    let unlimited = listed(history.zones.keys().filter(|zone| !traces.contains_key(zone)));
    let notes = [
        Some(format!("The capacity traces start at the earliest price row, {first}.")),
        (late > 0).then(|| format!("The run ends before {late} of the price rows.")),
        (last.duration_since(first).as_secs() < length)
            .then(|| format!("The prices end at {last}, and each zone's last holds to the end of the run.")),
        (!unlimited.is_empty()).then(|| {
            format!("No --capacity file for {unlimited}: capacity there is unlimited, so no shortage shows there.")
        }),
    ];
    notes.into_iter().flatten().collect()
}

fn listed<'a>(zones: impl Iterator<Item = &'a Zone>) -> String {
    zones.take(MOST_ZONES).map(|zone| quoted(zone.as_str())).join(", ")
}
