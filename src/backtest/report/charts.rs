//! What each chart shows.

use itertools::Itertools;
use maud::{Markup, html};

use crate::backtest::{
    outcome::{CLAIRVOYANT, CLAIRVOYANT_ONE_TYPE, MINION_MANAGER, NodesByType, ON_DEMAND, Outcome, PLAIN_SPOT, Sample},
    units::float,
};
use crate::page::{
    axis::Axis,
    chart::{Chart, Mark, Point, Series},
};

const ZONE_COLOURS: [&str; 6] = ["blue", "orange", "green", "purple", "pink", "olive"];
/// Orange is on-demand.
const TYPE_COLOURS: [&str; 5] = ["blue", "green", "purple", "pink", "olive"];
/// A spike of more than this many times the on-demand price would flatten the rest of a linear chart.
const LOGARITHMIC_ABOVE: f64 = 3.0;
const LEAST_DOLLAR_STEP: f64 = 1e-6;

pub fn price(outcome: &Outcome) -> Markup {
    let on_demand = float(outcome.on_demand_price.dollars());
    // Lines that are the same would hide one another, so neighbours share one.
    let zones: Vec<_> = outcome.spot_prices.iter().collect();
    let alike = zones.chunk_by(|(_, one), (_, other)| one == other);
    let zones = alike.zip(ZONE_COLOURS.into_iter().cycle()).filter_map(|(zones, colour)| {
        let name = zones.iter().map(|(zone, _)| zone).join(", ");
        Some(Series { name, mark: Mark::Line, colour, points: held(zones.first()?.1, outcome.hours) })
    });
    let series: Vec<_> = zones.chain([level("on-demand".into(), on_demand, outcome)]).collect();
    let prices = series.iter().flat_map(|series| &series.points).map(|(_, price)| *price);
    let (least, most) = (prices.clone().fold(on_demand, f64::min), prices.fold(on_demand, f64::max));
    let (values, scale) = if most > LOGARITHMIC_ABOVE * on_demand && least > 0.0 {
        (Axis::logarithmic(least, most, "$"), ", on a logarithmic scale")
    } else {
        (Axis::linear(most * 1.05, LEAST_DOLLAR_STEP, "$"), "")
    };
    let caption = format!("Spot price of {} in each zone, in dollars an hour{scale}", outcome.instance_type);
    Chart { caption, height: 280.0, time: &time(outcome), values: &values, series }.draw()
}

pub fn fleets(outcome: &Outcome) -> Markup {
    let policies = [MINION_MANAGER, PLAIN_SPOT].into_iter().filter_map(|name| outcome.policy(name));
    let (wanted, ready) = (f64::from(outcome.nodes), |sample: &Sample| sample.spot + sample.on_demand);
    let most = policies.clone().flat_map(|policy| &policy.samples).map(ready).fold(wanted, f64::max);
    let (time, values) = (time(outcome), Axis::linear(most, 1.0, ""));
    let charts = policies.map(|policy| {
        let area = |name: &str, colour, points| Series { name: name.into(), mark: Mark::Area, colour, points };
        // Spot is drawn over the whole fleet, which leaves on-demand showing above it.
        let on_demand = area("on-demand", "orange", means(&policy.samples, ready));
        let on_demand = policy.samples.iter().any(|sample| sample.on_demand > 0.0).then_some(on_demand);
        let spot = area("spot", "blue", means(&policy.samples, |sample| sample.spot));
        let series = on_demand.into_iter().chain([spot, level(format!("wanted: {wanted}"), wanted, outcome)]).collect();
        let caption = format!("Ready nodes under {}, averaged over short intervals", policy.name);
        Chart { caption, height: 190.0, time: &time, values: &values, series }.draw()
    });
    html! { @for chart in charts { (chart) } }
}

/// None for a run without stand-ins.
pub fn types(outcome: &Outcome, by_type: &NodesByType) -> Option<Markup> {
    let samples = &outcome.policy(MINION_MANAGER).filter(|_| !by_type.is_empty())?.samples;
    let spot = by_type.iter().filter(|(_, means)| means.iter().any(|mean| *mean > 0.0));
    let spot = spot
        .zip(TYPE_COLOURS.into_iter().cycle())
        .map(|((name, means), colour)| (format!("{name} on spot"), colour, means.clone()));
    let on_demand = samples.iter().map(|sample| sample.on_demand).collect();
    let layers = spot.chain([(format!("{} on demand", outcome.instance_type), "orange", on_demand)]);
    let mut stack = samples.iter().map(|sample| Sample { spot: 0.0, ..*sample }).collect_vec();
    let mut series = Vec::new();
    for (name, colour, nodes) in layers {
        stack.iter_mut().zip(nodes).for_each(|(top, nodes)| top.spot += nodes);
        // Each layer is filled down to the axis, so the lower ones are drawn over it.
        series.insert(0, Series { name, mark: Mark::Area, colour, points: means(&stack, |top| top.spot) });
    }
    let values = Axis::linear(stack.iter().map(|top| top.spot).fold(outcome.nodes.into(), f64::max), 1.0, "");
    let caption = format!("Ready nodes under {MINION_MANAGER} by instance type, stacked");
    Some(Chart { caption, height: 190.0, time: &time(outcome), values: &values, series }.draw())
}

pub fn cost(outcome: &Outcome) -> Markup {
    let looks = [
        (ON_DEMAND, Mark::Line, "orange"),
        (PLAIN_SPOT, Mark::Line, "blue"),
        (MINION_MANAGER, Mark::Line, "green bold"),
        (CLAIRVOYANT, Mark::Dashed, "ink"),
        (CLAIRVOYANT_ONE_TYPE, Mark::Dashed, "purple"),
    ];
    let series = looks.into_iter().filter_map(|(name, mark, colour)| {
        let costs = outcome.policy(name)?.samples.iter().map(|sample| (sample.hours, sample.cost));
        Some(Series { name: name.into(), mark, colour, points: [(0.0, 0.0)].into_iter().chain(costs).collect() })
    });
    let most = outcome.policies.iter().map(|policy| policy.figures.cost).fold(0.0, f64::max);
    let values = Axis::linear(most, LEAST_DOLLAR_STEP, "$");
    let caption = "Dollars spent since the start".into();
    Chart { caption, height: 280.0, time: &time(outcome), values: &values, series: series.collect() }.draw()
}

fn time(outcome: &Outcome) -> Axis {
    Axis::time(outcome.hours, outcome.start)
}

fn level(name: String, value: f64, outcome: &Outcome) -> Series {
    Series { name, mark: Mark::Dashed, colour: "ink", points: vec![(0.0, value), (outcome.hours, value)] }
}

/// Steps in which each value holds until the next, and the last until the end of the run.
fn held(changes: &[Point], end: f64) -> Vec<Point> {
    let untils = changes.iter().skip(1).map(|(hours, _)| *hours).chain([end]);
    let steps = changes.iter().zip(untils).filter(|((from, _), until)| *from <= end && *until >= 0.0);
    steps.flat_map(|(&(from, value), until)| [(from, value), (until, value)]).collect()
}

/// Steps in which each value holds since the sample before.
fn means(samples: &[Sample], value: impl Fn(&Sample) -> f64) -> Vec<Point> {
    let froms = [0.0].into_iter().chain(samples.iter().map(|sample| sample.hours));
    samples
        .iter()
        .zip(froms)
        .flat_map(|(sample, from)| [(from, value(sample)), (sample.hours, value(sample))])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backtest::outcome::tests::example;

    #[test]
    fn a_price_holds_forwards_and_a_mean_backwards() {
        assert_eq!(held(&[(1.0, 0.3), (2.0, 0.4)], 5.0), [(1.0, 0.3), (2.0, 0.3), (2.0, 0.4), (5.0, 0.4)]);
        let samples = [(1.0, 2.0), (2.0, 0.5)].map(|(hours, spot)| Sample { hours, spot, ..Sample::default() });
        assert_eq!(means(&samples, |sample| sample.spot), [(0.0, 2.0), (1.0, 2.0), (1.0, 0.5), (2.0, 0.5)]);
    }

    #[test]
    fn zones_with_the_same_prices_share_a_line() {
        let spot_prices = [("a", 0.3), ("b", 0.3), ("c", 0.4)].map(|(zone, price)| (zone.into(), vec![(0.0, price)]));
        let chart = price(&Outcome { spot_prices: spot_prices.into(), ..example() }).into_string();
        assert!(chart.contains("<title>a, b</title>") && chart.contains("<title>c</title>"));
    }

    #[test]
    fn a_tall_spike_makes_the_scale_logarithmic() {
        let mut outcome = example();
        assert!(!price(&outcome).into_string().contains("logarithmic"));
        outcome.spot_prices.insert("b".into(), vec![(0.0, 0.3), (1.0, 10.0), (1.1, 0.3)]);
        assert!(price(&outcome).into_string().contains("logarithmic"));
    }
}
