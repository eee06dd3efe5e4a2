//! An estimate as one page.

use itertools::Itertools;
use maud::{Markup, html};

use super::{
    group::GroupEstimate,
    whole::{Estimate, dollars, float},
};
use crate::page::{self, Frame, numbers::dollars_if_known};

impl Estimate {
    pub fn page(&self) -> String {
        let most = self.groups.iter().filter_map(|group| float(group.monthly_cost)).fold(0.0, f64::max);
        let clusters = self.clusters();
        let body = html! {
            (self.cards())
            (page::list("How to read this", &self.notes))
            section {
                h2 { "Groups, from the largest saving" }
                (page::bar_legend("cost that remains", "saving"))
                div.scrolls {
                    table.named {
                        thead { tr { @for heading in Self::HEADINGS { th scope="col" { (heading) } } } }
                        tbody { @for group in &self.groups { (row(group, most, clusters.len() > 1)) } }
                    }
                }
            }
        };
        let (title, headline, lead) = (format!("estimate: {}", clusters.join(", ")), self.headline(), self.subject());
        Frame { title, kind: "Estimate", badge: "List prices", headline, lead }.around(body)
    }

    fn cards(&self) -> Markup {
        let (cost, saving) = self.known().unzip();
        let saving_groups = self.groups.iter().filter(|group| float(group.monthly_saving) > Some(0.0)).count();
        let idle = if self.idle_commitments.is_some() { "taken off the saving" } else { "not taken off the saving" };
        page::cards([
            (
                "Saving a month",
                dollars_if_known(saving),
                format!("groups that save: {saving_groups} of {}", self.groups.len()),
            ),
            (
                "Cost a month on spot",
                dollars_if_known(cost.zip(saving).map(|(cost, saving)| cost - saving)),
                format!("today: {}", dollars_if_known(cost)),
            ),
            ("Commitments left idle", dollars(self.idle_commitments), idle.into()),
        ])
    }
}

fn row(group: &GroupEstimate, most: f64, names_cluster: bool) -> Markup {
    let [name, figures @ ..] = group.cells();
    let saving = float(group.monthly_saving);
    let remaining = float(group.monthly_cost).map(|cost| cost - saving.unwrap_or(0.0));
    html! {
        tr {
            th scope="row" {
                (name)
                @if names_cluster { small { "in " (group.cluster) } }
                (page::bar(remaining, saving, most))
                @if let Some(obstacle) = &group.obstacle { small { (obstacle) } }
                @if let Some(command) = &group.command {
                    details {
                        summary { "Tag it" }
                        code { (command) }
                        @if !group.stand_ins.is_empty() { small { "Stand-ins: " (group.stand_ins.iter().join(", ")) } }
                    }
                }
            }
            @for cell in figures { td { (cell) } }
        }
    }
}
