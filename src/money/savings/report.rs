//! A statement as one page.

use maud::{Markup, html};

use super::{statement::Statement, words::Amounts};
use crate::{
    money::ledger::{
        figures::{Figures, dollars, hours},
        part::start_of,
    },
    page::{
        self, Frame,
        axis::Axis,
        chart::{Chart, Mark, Series},
        numbers::{dollars_if_known, grouped, percent_of},
    },
};

const LEAST_DOLLAR_STEP: f64 = 1e-6;
const HOURS_A_DAY: f64 = 24.0;

impl Statement {
    pub(crate) fn page(&self, cluster: &str) -> String {
        let (total, rows) = (Amounts::from(self.total()), self.sorted_rows());
        let most = rows.iter().filter_map(|(_, amounts)| amounts.cost.zip(amounts.list_cost));
        let most = most.fold(0.0, |most: f64, (cost, list_cost)| most.max(cost).max(list_cost));
        let body = html! {
            (self.cards(&total))
            @for warning in self.warnings() { p.warning { (warning) } }
            @if !rows.is_empty() {
                section { h2 { "Day by day" } (self.plot()) }
            }
            (page::list("Notes", self.notes()))
            @if !rows.is_empty() {
                section {
                    h2 { "By " (self.by) }
                    (page::bar_legend("cost", "saving"))
                    div.scrolls {
                        table.named {
                            thead { tr { @for heading in self.headings() { th scope="col" { (heading) } } } }
                            tbody {
                                @if rows.len() > 1 { tr.ours { (cells(total.cells("Total"), html! {})) } }
                                @for (key, amounts) in &rows {
                                    tr { (cells(amounts.cells(key), page::bar(amounts.cost, amounts.saving, most))) }
                                }
                            }
                        }
                    }
                }
            }
        };
        let (title, headline, lead) = (format!("savings: {cluster}"), self.headline(), self.subject(cluster));
        Frame { title, kind: "Savings", badge: "List prices", headline, lead }.around(body)
    }

    fn cards(&self, total: &Amounts) -> Markup {
        let node_hours = total.spot_hours + total.on_demand_hours;
        let on_spot = percent_of(total.spot_hours, node_hours).unwrap_or_else(|| "none".into());
        let unobserved = format!("{} h", grouped(hours(self.unobserved_millis(None)), 1));
        page::cards([
            ("Cost", dollars_if_known(total.cost), format!("all on-demand: {}", dollars_if_known(total.list_cost))),
            ("On spot", on_spot, format!("of {} node-hours", grouped(node_hours, 1))),
            ("Unobserved", unobserved, "by the clock; not in any figure".into()),
        ])
    }

    fn plot(&self) -> Markup {
        let series = |name: &str, mark, colour, nanos: fn(&Figures) -> u64| {
            let days =
                self.days.values().zip(0_u32..).map(|(day, index)| (f64::from(index), dollars(nanos(&day.figures))));
            let steps = days.flat_map(|(day, value)| [day, day + 1.0].map(|edge| (edge * HOURS_A_DAY, value)));
            Series { name: name.into(), mark, colour, points: steps.collect() }
        };
        // The cost is drawn over the list cost, which leaves the saving showing above it.
        let series = vec![
            series("saving", Mark::Area, "green", |figures| figures.list_cost_nanos),
            series("cost", Mark::Area, "blue", |figures| figures.cost_nanos),
            series("all on-demand", Mark::Line, "ink", |figures| figures.list_cost_nanos),
        ];
        let most = series.iter().flat_map(|series| &series.points).fold(0.0, |most: f64, (_, value)| most.max(*value));
        let time = Axis::time(self.days.len() as f64 * HOURS_A_DAY, Some(start_of(self.first)));
        let caption = "Dollars a day. Only what was observed is shown, so a day that nobody observed is blank.".into();
        Chart { caption, height: 280.0, time: &time, values: &Axis::linear(most, LEAST_DOLLAR_STEP, "$"), series }
            .draw()
    }
}

fn cells([name, figures @ ..]: [String; 7], bar: Markup) -> Markup {
    html! { th scope="row" { (name) (bar) } @for cell in figures { td { (cell) } } }
}
