//! The outcome as one page that needs no script and no other file.

mod charts;

use maud::{Markup, html};

use super::{
    outcome::{
        CLAIRVOYANT, CLAIRVOYANT_ONE_TYPE, Figures, MINION_MANAGER, NodesByType, ON_DEMAND, Outcome, PLAIN_SPOT,
    },
    words::{self, percent, shown_availability},
};
use crate::page::{self, Frame, numbers::dollars};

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

const METHOD_WITH_STAND_INS: &str = "A launch goes to the emptiest zone in which a listed type has room, and takes the \
    cheapest such type there, the first listed among equals. Once any pool has a capacity file, a pool with none has no \
    spot. Every node counts as one, and on-demand nodes are of the first type.";

pub fn render(outcome: &Outcome) -> String {
    render_by_type(outcome, &NodesByType::new())
}

pub(crate) fn render_by_type(outcome: &Outcome, by_type: &NodesByType) -> String {
    let method = METHOD.into_iter().chain((!by_type.is_empty()).then_some(METHOD_WITH_STAND_INS));
    let body = html! {
        (key_figures(outcome))
        p.caveat { (words::CAVEAT) }
        section { h2 { "Policies compared" } (table(outcome)) }
        section { h2 { "Price" } (charts::price(outcome)) }
        section { h2 { "Fleet" } (charts::fleets(outcome)) @if let Some(chart) = charts::types(outcome, by_type) { (chart) } }
        section { h2 { "Cumulative cost" } (charts::cost(outcome)) }
        @if !outcome.notes.is_empty() { (page::list("Notes", &outcome.notes)) }
        (page::list("Method", method))
    };
    let title = format!("backtest: {}", words::fleet(outcome));
    let lead = words::subject(outcome) + &words::reservation(outcome).map_or(String::new(), |text| format!(" {text}"));
    let headline = words::headline(outcome).unwrap_or_default();
    Frame { title, kind: "Backtest", badge: "Simulated", headline, lead }.around(body)
}

fn key_figures(outcome: &Outcome) -> Markup {
    let [ours, on_demand, plain, best] =
        [MINION_MANAGER, ON_DEMAND, PLAIN_SPOT, CLAIRVOYANT].map(|name| figures(outcome, name));
    let cards = [
        outcome.dollars_saved().zip(ours.zip(on_demand)).map(|(saved, (ours, on_demand))| {
            let beside = format!("{} against {} on demand", dollars(ours.cost), dollars(on_demand.cost));
            (if saved < 0.0 { "Lost" } else { "Saved" }, dollars(saved.abs()), beside)
        }),
        outcome.share_of_best_saving().zip(best).map(|(share, best)| {
            (
                "Share of the best possible saving",
                percent(share),
                format!("the best: {} saved", percent(best.saving_percent)),
            )
        }),
        ours.zip(plain).map(|(ours, plain)| {
            if !outcome.knows_capacity() {
                return ("Availability", "unknown".into(), "without capacity data".into());
            }
            let beside = format!("plain spot: {}", shown_availability(outcome, plain));
            ("Availability", shown_availability(outcome, ours), beside)
        }),
    ];
    page::cards(cards.into_iter().flatten())
}

fn table(outcome: &Outcome) -> Markup {
    html! {
        div.scrolls {
            table {
                thead { tr { @for heading in words::HEADINGS { th scope="col" { (heading) } } } }
                tbody {
                    @for (policy, [name, figures @ ..]) in outcome.policies.iter().zip(words::rows(outcome)) {
                        tr.ours[policy.name == MINION_MANAGER] {
                            th scope="row" { (name) small { (description(policy.name)) } }
                            @for cell in figures { td { (cell) } }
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
        CLAIRVOYANT_ONE_TYPE => "the best possible without stand-ins",
        _ => "",
    }
}

fn figures(outcome: &Outcome, policy: &str) -> Option<Figures> {
    outcome.policy(policy).map(|policy| policy.figures)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backtest::outcome::{PRICES_ALONE, tests::example};

    #[test]
    fn the_page_gives_the_figures_and_their_limits() {
        let page = render(&example());
        for expected in [
            "minion-manager would have saved $48.00 (50.0%) at 99.99% availability",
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
        outcome.policies[0].figures = Figures { cost: 97.92, saving_percent: -2.0, ..Figures::default() };
        assert!(render(&outcome).contains("would have cost $1.92 (2.0%) more at"));
    }

    #[test]
    fn prices_alone_give_dollars_and_no_availability() {
        let page = render(&Outcome { notes: vec![PRICES_ALONE.into()], ..example() });
        let (first_screen, rest) = page.split_once("<section>").unwrap();
        assert!(first_screen.contains("<h1>minion-manager would have saved $48.00 (50.0%)</h1>"));
        assert!(
            first_screen.contains("Availability is unknown without capacity data") && !first_screen.contains("99.99")
        );
        assert!(rest.contains("<td>at most 75.00%</td>") && !page.contains("100.00%"));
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
