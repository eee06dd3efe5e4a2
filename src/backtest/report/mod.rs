//! The outcome as one page that needs no script and no other file.

mod axis;
mod chart;
mod charts;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::outcome::{CLAIRVOYANT, Figures, MINION_MANAGER, ON_DEMAND, Outcome, PLAIN_SPOT};
use crate::model::Price;

const STYLE: &str = include_str!("style.css");

const METHOD: [&str; 7] = [
    "The history is replayed through minion-manager’s own planner and reconciler against a simulated region and \
     cluster, for one launch template group that starts on on-demand.",
    "A capacity file gives how many spot instances its zone can hold; value i holds from i gaps to i + 1, and the run \
     lasts as long as the shortest file. Without one, capacity is unlimited, and prices alone tell nothing of \
     shortages.",
    "With prices alone, the run goes from the earliest row used to the latest. A price holds until its zone’s next \
     row, a zone has no spot before its first, and a time with no offset is UTC.",
    "The first N nodes are Ready at the start. A group that is short launches at once, in the emptiest zone that has \
     room. A failed launch shows at once, and is retried after 60 s, or 10 s after the group is changed.",
    "When capacity falls below what runs, or the price passes the cap (on-demand, by default), the newest nodes are \
     warned through the queue and reclaimed 120 s later. A warned node takes up no capacity.",
    "A node is Ready 120 s after launch; a drain takes 30 s. Billing is by the second, surge included.",
    "Availability is the time average of min(Ready nodes, N) / N, and a warned node counts until it is reclaimed. It \
     measures capacity, not whether pods run.",
];

pub fn render(outcome: &Outcome) -> String {
    let fleet = format!("{} × {}", outcome.nodes, outcome.instance_type);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "minion-manager backtest: " (fleet) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    p.kicker { "Backtest " span.badge { "Simulated" } }
                    (headline(outcome))
                    p.lead {
                        (fleet) " over " (period(outcome)) ", "
                        "against " (hourly(outcome.on_demand_price)) " an hour on demand."
                    }
                }
                main {
                    (key_figures(outcome))
                    p.caveat {
                        "These figures are simulated, not billed. "
                        "Availability measures capacity, not whether pods run."
                    }
                    section { h2 { "Policies compared" } (table(outcome)) }
                    section { h2 { "Price" } (charts::price(outcome)) }
                    section { h2 { "Fleet" } (charts::fleets(outcome)) }
                    section { h2 { "Cumulative cost" } (charts::cost(outcome)) }
                    @if !outcome.notes.is_empty() {
                        section { h2 { "Notes" } ul { @for note in &outcome.notes { li { (note) } } } }
                    }
                    section { h2 { "Method" } ul { @for rule in METHOD { li { (rule) } } } }
                }
            }
        }
    };
    page.into_string()
}

fn headline(outcome: &Outcome) -> Markup {
    html! {
        @if let Some(Figures { saving_percent, availability_percent, .. }) = figures(outcome, MINION_MANAGER) {
            h1 {
                (MINION_MANAGER) " would have "
                @if saving_percent >= 0.05 {
                    "saved " (percent(saving_percent))
                } @else if saving_percent <= -0.05 {
                    "cost " (percent(-saving_percent)) " more"
                } @else {
                    "saved nothing"
                }
                " at " (availability(availability_percent)) " availability"
            }
        }
    }
}

fn key_figures(outcome: &Outcome) -> Markup {
    let [ours, on_demand, plain, best] =
        [MINION_MANAGER, ON_DEMAND, PLAIN_SPOT, CLAIRVOYANT].map(|name| figures(outcome, name));
    let cards = [
        ours.zip(on_demand)
            .map(|(ours, on_demand)| ("Cost", dollars(ours.cost), format!("on-demand: {}", dollars(on_demand.cost)))),
        outcome.share_of_best_saving().zip(best).map(|(share, best)| {
            (
                "Share of the best possible saving",
                percent(share),
                format!("the best: {} saved", percent(best.saving_percent)),
            )
        }),
        ours.zip(plain).map(|(ours, plain)| {
            let beside = format!("plain spot: {}", availability(plain.availability_percent));
            ("Availability", availability(ours.availability_percent), beside)
        }),
    ];
    html! {
        dl.cards {
            @for (name, value, beside) in cards.into_iter().flatten() {
                div { dt { (name) } dd.value { (value) } dd { (beside) } }
            }
        }
    }
}

fn table(outcome: &Outcome) -> Markup {
    let headings = ["Policy", "Cost", "Saving", "Availability", "Replacements", "Interruptions", "Failed trials"];
    html! {
        div.scrolls {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody {
                    @for policy in &outcome.policies {
                        tr.ours[policy.name == MINION_MANAGER] {
                            th scope="row" { (policy.name) small { (description(policy.name)) } }
                            td { (dollars(policy.figures.cost)) }
                            td { (percent(policy.figures.saving_percent)) }
                            td { (availability(policy.figures.availability_percent)) }
                            td { (policy.figures.replacements) }
                            td { (policy.figures.interruptions) }
                            td { (policy.figures.failed_trials) }
                        }
                    }
                }
            }
        }
        p.aside {
            "Replacements are those that the policy chose to make, and failed trials the trials that found no spot. "
            "The clairvoyant has at every moment, free of switching costs, as many nodes on the cheapest spot as there "
            "is room for below the on-demand price. "
            "A missing node costs nothing, so read a saving with its availability."
        }
    }
}

fn description(policy: &str) -> &'static str {
    match policy {
        MINION_MANAGER => "moves between spot and on-demand",
        ON_DEMAND => "never uses spot",
        PLAIN_SPOT => "all spot, with no manager",
        CLAIRVOYANT => "the best possible",
        _ => "",
    }
}

fn figures(outcome: &Outcome, policy: &str) -> Option<Figures> {
    outcome.policy(policy).map(|policy| policy.figures)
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

fn percent(value: f64) -> String {
    // Adding zero turns -0.0 into 0.0.
    format!("{:.1}%", (value * 10.0).round() / 10.0 + 0.0)
}

/// Rounded down, so that only a fleet that was never short shows 100%.
fn availability(percent: f64) -> String {
    format!("{:.2}%", (percent * 100.0 + 1e-6).floor() / 100.0)
}

fn hourly(price: Price) -> String {
    format!("${:.*}", price.dollars().scale().max(2) as usize, price.dollars())
}

fn dollars(amount: f64) -> String {
    format!("${}", axis::grouped(amount, if amount > 0.0 && amount < 1.0 { 4 } else { 2 }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backtest::outcome::tests::example;

    #[test]
    fn the_page_gives_the_figures_and_their_limits() {
        let page = render(&example());
        for expected in [
            "minion-manager would have saved 50.0% at 99.99% availability",
            "2 × m5.large over 2.0 days from 1 March 2025, 00:00 UTC, against $1.00 an hour",
            "<td>$24.00</td><td>75.0%</td><td>75.00%</td>",
            "80.0%",
            "Used 2 of 2 price rows.",
            "These figures are simulated",
            "measures capacity, not whether pods run",
        ] {
            assert!(page.contains(expected), "{expected}");
        }
        assert_eq!(page.matches("<svg").count(), 4);
        for outside in ["<script", "src=", "href=", "url(", "@import", "://"] {
            assert!(!page.contains(outside), "{outside}");
        }
    }

    #[test]
    fn a_loss_is_called_a_loss() {
        let mut outcome = example();
        outcome.policies[0].figures.saving_percent = -2.0;
        assert!(render(&outcome).contains("would have cost 2.0% more at"));
    }

    #[test]
    fn text_from_a_file_stays_text() {
        let text = "\"><img onerror=x>";
        let mut outcome = Outcome { instance_type: text.into(), notes: vec![text.into()], ..example() };
        outcome.spot_prices.insert(text.into(), vec![(0.0, 0.5)]);
        let page = render(&outcome);
        assert!(!page.contains("<img") && page.contains("<li>&quot;&gt;&lt;img onerror=x&gt;</li>"));
    }

    #[test]
    fn an_empty_run_still_draws() {
        let mut outcome = Outcome { hours: 0.0, nodes: 0, start: None, ..example() };
        outcome.spot_prices.clear();
        outcome.policies.iter_mut().for_each(|policy| policy.samples.clear());
        let page = render(&outcome);
        assert_eq!(page.matches("<svg").count(), 4);
        assert!(!page.contains("NaN") && !page.contains("inf"));
    }
}
