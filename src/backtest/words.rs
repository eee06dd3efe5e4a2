//! The outcome in words and numbers, as both the terminal and the report give it.

use super::outcome::{Figures, MINION_MANAGER, Outcome, PolicyOutcome};
pub use crate::page::numbers::percent;
use crate::{model::Price, page::numbers::dollars};

pub const CAVEAT: &str =
    "These figures are simulated, not billed. Availability measures capacity, not whether pods run.";
pub const HEADINGS: [&str; 7] =
    ["Policy", "Cost", "Saving", "Availability", "Replacements", "Interruptions", "Failed trials"];

/// What goes under the headings.
pub fn row(PolicyOutcome { name, figures, .. }: &PolicyOutcome) -> [String; 7] {
    [
        name.to_string(),
        dollars(figures.cost),
        percent(figures.saving_percent),
        availability(figures.availability_percent),
        figures.replacements.to_string(),
        figures.interruptions.to_string(),
        figures.failed_trials.to_string(),
    ]
}

/// A row for each policy, with no more said of availability than the run shows.
pub(crate) fn rows(outcome: &Outcome) -> impl Iterator<Item = [String; 7]> {
    outcome.policies.iter().map(|policy| {
        let mut cells = row(policy);
        cells[3] = shown_availability(outcome, policy.figures);
        cells
    })
}

pub fn headline(outcome: &Outcome) -> Option<String> {
    let Figures { saving_percent, availability_percent, .. } = outcome.policy(MINION_MANAGER)?.figures;
    let amount = outcome.dollars_saved().map(|saved| format!("{} ", dollars(saved.abs()))).unwrap_or_default();
    let result = match saving_percent {
        0.05.. => format!("saved {amount}({})", percent(saving_percent)),
        ..=-0.05 => format!("cost {amount}({}) more", percent(-saving_percent)),
        _ => "saved nothing".into(),
    };
    let kept_up = outcome.knows_capacity().then(|| format!(" at {} availability", availability(availability_percent)));
    Some(format!("{MINION_MANAGER} would have {result}{}", kept_up.unwrap_or_default()))
}

/// What has to be read with the headline.
pub(crate) fn reservation(outcome: &Outcome) -> Option<&'static str> {
    (!outcome.knows_capacity()).then_some("Availability is unknown without capacity data (--capacity).")
}

pub(super) fn shown_availability(outcome: &Outcome, figures: Figures) -> String {
    match figures.availability_percent {
        known if outcome.knows_capacity() => availability(known),
        100.0.. => "unknown".into(),
        bound => format!("at most {}", availability(bound)),
    }
}

pub(super) fn fleet(outcome: &Outcome) -> String {
    format!("{} × {}", outcome.nodes, outcome.instance_type)
}

/// What was replayed, in a sentence.
pub fn subject(outcome: &Outcome) -> String {
    let (fleet, period, price) = (fleet(outcome), period(outcome), hourly(outcome.on_demand_price));
    format!("{fleet} over {period}, against {price} an hour on demand.")
}

fn period(outcome: &Outcome) -> String {
    let length = match outcome.hours {
        hours @ 48.0.. => format!("{:.1} days", hours / 24.0),
        hours => format!("{hours:.1} hours"),
    };
    match outcome.start {
        Some(start) => format!("{length} from {}", start.strftime("%-d %B %Y, %H:%M UTC")),
        None => length,
    }
}

/// Rounded down, so that only a fleet that was never short shows 100%.
fn availability(percent: f64) -> String {
    format!("{:.2}%", (percent * 100.0 + 1e-6).floor() / 100.0)
}

fn hourly(price: Price) -> String {
    format!("${:.*}", price.dollars().scale().max(2) as usize, price.dollars())
}
