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
    model::{InstanceType, Price, SignedDuration, Timestamp, Zone, some_of},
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
    #[error("--capacity names the zone {0} twice: give one file for each type and zone")]
    RepeatedZone(String),
}

#[derive(Clone, Copy)]
pub(super) enum Shift {
    Price(Price),
    Capacity(u32),
}

/// What is known of one instance type's spot.
pub(crate) struct TypeHistory {
    pub instance_type: InstanceType,
    pub prices: SpotPrices,
    pub traces: Vec<(Zone, CapacityTrace)>,
}

pub(super) struct Change {
    pub at: Seconds,
    pub instance_type: InstanceType,
    pub zone: Zone,
    pub shift: Shift,
}

pub struct Scenario {
    pub(super) fleet: FleetSpec,
    /// The owner's first, and then its stand-ins.
    pub(super) types: Vec<InstanceType>,
    /// Whether stand-ins were asked for, even if there are none.
    pub(super) has_stand_ins: bool,
    pub(super) zones: Vec<Zone>,
    /// Above zero.
    pub(super) length: Seconds,
    pub(super) start: Option<Timestamp>,
    pub(super) notes: Vec<String>,
    /// In order of time, from 0 and before `length`, and at most one of each kind for a type, a zone and a second.
    changes: Vec<Change>,
}

type Traces = BTreeMap<Zone, CapacityTrace>;

/// A [`TypeHistory`] whose zones are spelt as all the others spell them.
struct Pools {
    instance_type: InstanceType,
    prices: SpotPrices,
    traces: Traces,
}

impl SpotPrices {
    fn history(&self) -> Option<&PriceHistory> {
        match self {
            Self::Constant(_) => None,
            Self::History(history) => Some(history),
        }
    }

    /// Each price of a zone, with the time from which it holds.
    fn timed(&self, zone: &Zone, start: Option<Timestamp>) -> Vec<(SignedDuration, Price)> {
        match self {
            Self::Constant(price) => vec![(SignedDuration::ZERO, *price)],
            Self::History(history) => {
                let rows = history.zones.get(zone).into_iter().flatten();
                rows.filter_map(|(time, price)| Some((time.duration_since(start?), *price))).collect()
            }
        }
    }
}

impl Scenario {
    pub fn new(fleet: FleetSpec, prices: SpotPrices, traces: Vec<(Zone, CapacityTrace)>) -> Result<Self, Unreplayable> {
        let own = TypeHistory { instance_type: fleet.instance_type.clone(), prices, traces };
        Self::of(fleet, vec![own], false)
    }

    /// `types` begins with the owner's. With stand-ins, once any pool has a capacity trace, one without has no capacity.
    pub(crate) fn of(fleet: FleetSpec, types: Vec<TypeHistory>, has_stand_ins: bool) -> Result<Self, Unreplayable> {
        let zones = zones(&types);
        let types: Vec<_> = types.into_iter().map(|history| by_zone(history, &zones)).try_collect()?;
        let span = span(&types);
        let length = length(&types, span)?;
        if zones.len() > MOST_ZONES {
            return Err(Unreplayable::TooManyZones(zones.len()));
        }
        if i64::from(fleet.nodes) * length > MOST_NODE_DAYS * DAY {
            return Err(Unreplayable::TooLarge { nodes: fleet.nodes, days: (length + DAY - 1) / DAY });
        }
        let start = span.map(|(first, _)| first);
        let untraced_are_dry = has_stand_ins && traces(&types).next().is_some();
        let mut changes = Vec::new();
        for (Pools { instance_type, prices, traces }, zone) in types.iter().cartesian_product(&zones) {
            let prices =
                steps(prices.timed(zone, start).into_iter(), length).map(|(at, price)| (at, Shift::Price(price)));
            let dry = (untraced_are_dry && !traces.contains_key(zone)).then_some((SignedDuration::ZERO, 0));
            let capacity = steps(traces.get(zone).into_iter().flat_map(CapacityTrace::timed).chain(dry), length);
            let shifts = prices.chain(capacity.map(|(at, most)| (at, Shift::Capacity(most))));
            let change = |(at, shift)| Change { at, instance_type: instance_type.clone(), zone: zone.clone(), shift };
            changes.extend(shifts.map(change));
        }
        changes.sort_by_key(|change| change.at);
        let notes = notes(&types, &zones, length, has_stand_ins);
        let types = types.into_iter().map(|pools| pools.instance_type).collect();
        Ok(Self { fleet, types, has_stand_ins, zones, length, start, notes, changes })
    }

    /// The changes, second by second. The first are at 0.
    pub(super) fn moments(&self) -> impl Iterator<Item = (Seconds, &[Change])> {
        let moments = self.changes.chunk_by(|one, other| one.at == other.at);
        moments.filter_map(|changes| Some((changes.first()?.at, changes)))
    }

    /// Of the owner's type.
    pub(super) fn price_lines(&self) -> BTreeMap<Zone, Vec<(f64, f64)>> {
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for Change { at, instance_type, zone, shift } in &self.changes {
            if let Shift::Price(price) = shift
                && *instance_type == self.fleet.instance_type
            {
                lines.entry(zone.clone()).or_default().push((hours(*at), float(price.dollars())));
            }
        }
        lines
    }
}

/// Those that have prices, in order. A constant price holds in each zone that has a trace.
fn zones(types: &[TypeHistory]) -> Vec<Zone> {
    let priced = types.iter().filter_map(|it| it.prices.history()).flat_map(|history| history.zones.keys());
    let traced = types.iter().filter(|it| it.prices.history().is_none()).flat_map(|it| &it.traces);
    let traced = traced.map(|(zone, _)| zone).unique_by(|zone| zone.as_str().to_ascii_lowercase());
    priced.chain(traced).cloned().sorted().dedup().collect()
}

fn by_zone(TypeHistory { instance_type, prices, traces }: TypeHistory, zones: &[Zone]) -> Result<Pools, Unreplayable> {
    let priced = zones.iter().filter(|zone| prices.history().is_none_or(|history| history.zones.contains_key(zone)));
    let mut by_zone = Traces::new();
    for (named, trace) in traces {
        let zone = priced.clone().find(|zone| zone.as_str().eq_ignore_ascii_case(named.as_str()));
        let unpriced = || Unreplayable::UnpricedZone { zone: quoted(named.as_str()), known: listed(priced.clone()) };
        if by_zone.insert(zone.ok_or_else(unpriced)?.clone(), trace).is_some() {
            return Err(Unreplayable::RepeatedZone(quoted(named.as_str())));
        }
    }
    Ok(Pools { instance_type, prices, traces: by_zone })
}

fn traces(types: &[Pools]) -> impl Iterator<Item = (&Zone, &CapacityTrace)> {
    types.iter().flat_map(|pools| &pools.traces)
}

fn histories(types: &[Pools]) -> impl Iterator<Item = &PriceHistory> {
    types.iter().filter_map(|pools| pools.prices.history())
}

/// The times of the earliest price row and of the latest.
fn span(types: &[Pools]) -> Option<(Timestamp, Timestamp)> {
    histories(types).filter_map(PriceHistory::span).flat_map(<[_; 2]>::from).minmax().into_option()
}

fn length(types: &[Pools], span: Option<(Timestamp, Timestamp)>) -> Result<Seconds, Unreplayable> {
    let shortest = traces(types).map(|(zone, trace)| (trace.length().as_secs(), zone)).min();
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

fn notes(types: &[Pools], zones: &[Zone], length: Seconds, has_stand_ins: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let lengths: BTreeSet<_> = traces(types).map(|(_, trace)| trace.length()).collect();
    if let Some(SpotPrices::Constant(price)) = types.first().map(|pools| &pools.prices) {
        notes.push(format!("Spot costs ${price} an hour in every zone, all the time."));
    } else {
        let count = |rows: fn(&PriceHistory) -> u64| histories(types).map(rows).sum::<u64>();
        notes.push(format!("Used {} of {} price rows.", count(|it| it.rows_used), count(|it| it.rows_read)));
        notes.extend(histories(types).flat_map(|history| history.notes.iter().cloned()));
    }
    if !lengths.is_empty() {
        notes.extend(alignment(types, length));
        notes.extend(untraced(types, zones, has_stand_ins));
    }
    if let [own, stand_ins @ ..] = types
        && has_stand_ins
    {
        let names = stand_ins.iter().map(|pools| &pools.instance_type).join(", ");
        notes.push(match names.as_str() {
            "" => format!("{} has no stand-ins.", own.instance_type),
            _ => format!("Stand-ins for {}, whose on-demand price they are compared with: {names}.", own.instance_type),
        });
    }
    match lengths.len() {
        0 => notes.push(PRICES_ALONE.into()),
        1 => {}
        _ => notes.push("The capacity files differ in length, and the run lasts as long as the shortest.".into()),
    }
    notes
}

/// How prices and capacity traces were put together.
fn alignment(types: &[Pools], length: Seconds) -> Vec<String> {
    let Some((first, last)) = span(types) else { return Vec::new() };
    let beyond = |(time, _): &&(Timestamp, Price)| time.duration_since(first).as_secs() > length;
    let late = histories(types).flat_map(|history| history.zones.values().flatten()).filter(beyond).count();
    let notes = [
        Some(format!("The capacity traces start at the earliest price row, {first}.")),
        (late > 0).then(|| format!("The run ends before {late} of the price rows.")),
        (last.duration_since(first).as_secs() < length)
            .then(|| format!("The prices end at {last}, and each zone's last holds to the end of the run.")),
    ];
    notes.into_iter().flatten().collect()
}

fn untraced(types: &[Pools], zones: &[Zone], has_stand_ins: bool) -> Option<String> {
    let pools = types.iter().cartesian_product(zones).filter(|(pools, zone)| !pools.traces.contains_key(zone));
    pools.clone().next()?;
    Some(if has_stand_ins {
        let names = pools.map(|(pools, zone)| quoted(&format!("{}@{zone}", pools.instance_type)));
        format!("No --capacity file for {}: there is no spot there.", some_of(names))
    } else {
        let names = listed(pools.map(|(_, zone)| zone));
        format!("No --capacity file for {names}: capacity there is unlimited, so no shortage shows there.")
    })
}

fn listed<'a>(zones: impl Iterator<Item = &'a Zone>) -> String {
    zones.take(MOST_ZONES).map(|zone| quoted(zone.as_str())).join(", ")
}
