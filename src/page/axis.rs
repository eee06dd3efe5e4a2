//! Axes with round numbers on them.

use itertools::Itertools;

use super::numbers::grouped;
use crate::model::{Timestamp, later, seconds};

const MOST_VALUE_STEPS: f64 = 5.0;
const MOST_TIME_STEPS: f64 = 8.0;
const MINUTE_STEPS: [i64; 10] = [1, 5, 10, 15, 30, 60, 120, 180, 360, 720];
const DAY_STEPS: [i64; 10] = [1, 2, 3, 7, 14, 30, 60, 90, 180, 365];
const DAY: i64 = 24 * 3600;

pub struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero to at least `most`, in steps of at least `least_step`.
    pub fn linear(most: f64, least_step: f64, unit: &str) -> Self {
        let rough = (most / MOST_VALUE_STEPS).max(least_step);
        let step = round_numbers(rough).find(|step| *step >= rough).unwrap_or(rough);
        let steps = (most / step).ceil().clamp(1.0, MOST_VALUE_STEPS) as u32;
        let ticks = (0..=steps).map(|count| f64::from(count) * step).map(|value| (value, label(value, step, unit)));
        Self { low: 0.0, high: f64::from(steps) * step, logarithmic: false, ticks: ticks.collect() }
    }

    pub fn logarithmic(least: f64, most: f64, unit: &str) -> Self {
        let low = round_numbers(least).take_while(|value| *value <= least).last().unwrap_or(least);
        let high = round_numbers(most).find(|value| *value >= most).unwrap_or(most);
        let values = round_numbers(low).filter(|value| (low..=high).contains(value));
        let ticks =
            values.step_by(if high / low > 1000.0 { 3 } else { 1 }).map(|value| (value, label(value, value, unit)));
        Self { low, high, logarithmic: true, ticks: ticks.collect() }
    }

    /// In hours since the start, marked with dates if the start is known.
    pub fn time(hours: f64, start: Option<Timestamp>) -> Self {
        let length = ((hours * 3600.0) as i64).max(1);
        let steps = MINUTE_STEPS.map(|minutes| minutes * 60).into_iter().chain(DAY_STEPS.map(|days| days * DAY));
        let step = steps.into_iter().find(|step| length as f64 / *step as f64 <= MOST_TIME_STEPS).unwrap_or(length / 4);
        let first = start.map_or(0, |start| (-start.as_second()).rem_euclid(step.min(DAY)));
        let ticks = (first..=length).step_by(step as usize).map(|second| {
            let label = match (start.map(|start| later(start, seconds(second))), step) {
                (Some(time), ..DAY) => time.strftime("%-d %b %H:%M").to_string(),
                (Some(time), _) if length > 300 * DAY => time.strftime("%-d %b %Y").to_string(),
                (Some(time), _) => time.strftime("%-d %b").to_string(),
                (None, ..3600) => format!("{} min", second / 60),
                (None, ..DAY) => format!("{} h", second / 3600),
                (None, _) => format!("day {}", second / DAY),
            };
            (second as f64 / 3600.0, label)
        });
        Self { low: 0.0, high: length as f64 / 3600.0, logarithmic: false, ticks: ticks.collect() }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        let [value, low, high] = [value, self.low, self.high].map(|it| if self.logarithmic { it.ln() } else { it });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

/// 1, 2, 5, 10, 20 and so on, from the power of ten at or below `from`.
fn round_numbers(from: f64) -> impl Iterator<Item = f64> {
    let first = from.log10().floor().clamp(-12.0, 18.0) as i32;
    (first..first + 16).cartesian_product([1.0, 2.0, 5.0]).map(|(power, digit)| digit * 10_f64.powi(power))
}

/// With as many decimals as the step needs, and cents whole.
fn label(value: f64, step: f64, unit: &str) -> String {
    let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
    format!("{unit}{}", grouped(value, if decimals == 1 { 2 } else { decimals }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> String {
        axis.ticks.iter().map(|(_, label)| label).join(" | ")
    }

    #[test]
    fn values_are_marked_with_round_numbers() {
        assert_eq!(labels(&Axis::linear(0.33, 0.001, "$")), "$0.00 | $0.10 | $0.20 | $0.30 | $0.40");
        assert_eq!(labels(&Axis::linear(2.2, 1.0, "")), "0 | 1 | 2 | 3");
        assert_eq!(labels(&Axis::logarithmic(0.6, 13.0, "$")), "$0.50 | $1 | $2 | $5 | $10 | $20");
        assert_eq!([999.0, 1234.5, 1234567.0].map(|value| grouped(value, 1)), ["999.0", "1,234.5", "1,234,567.0"]);
    }

    #[test]
    fn time_is_marked_at_midnight_or_in_whole_days() {
        let axis = Axis::time(120.0, "2025-02-26T18:00Z".parse().ok());
        assert_eq!(labels(&axis), "27 Feb | 28 Feb | 1 Mar | 2 Mar | 3 Mar");
        assert_eq!(axis.fraction(axis.ticks[0].0), 0.05);
        assert_eq!(labels(&Axis::time(30.0 * 24.0, None)), "day 0 | day 7 | day 14 | day 21 | day 28");
    }
}
