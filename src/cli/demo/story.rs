//! What happened in the demo, and how it is shown.

use itertools::Itertools;
use serde::Serialize;

use super::narrator::{Step, Tally, Voice};
use crate::{
    cli::{
        fleet::{Bill, dollars},
        output::{BAD, FAINT, GOOD, NOTABLE, PLAIN, Page, Report, STRONG, counted},
    },
    model::GroupStatus,
};

#[derive(Serialize)]
pub struct Story {
    pub before: Vec<GroupStatus>,
    pub chapters: Vec<Chapter>,
    pub after: Vec<GroupStatus>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
pub struct Chapter {
    pub title: &'static str,
    pub steps: Vec<Step>,
}

impl Report for Story {
    fn write(&self, page: &mut Page) {
        page.part(STRONG, "This is a simulation: ");
        page.line(PLAIN, "the real daemon, with its default settings, on a made-up region, cluster and clock.").blank();
        write_fleet(&self.before, page);
        for (number, chapter) in (1..).zip(&self.chapters) {
            page.blank().line(STRONG, format_args!("{number}. {}", chapter.title));
            for Step { time, group, voice, text } in &chapter.steps {
                let style = match voice {
                    Voice::World => NOTABLE,
                    Voice::Daemon => PLAIN,
                    Voice::Result => GOOD,
                };
                let group = group.as_ref().map_or("", |group| group.as_str());
                page.part(FAINT, format_args!("  {time}  ")).part(STRONG, format_args!("{group:<7}")).line(style, text);
            }
        }
        write_fleet(&self.after, page.blank());
        let Tally { nodes_replaced, pods_evicted, pods_lost } = self.tally;
        let (nodes, pods) = (counted(nodes_replaced, "node"), counted(pods_evicted, "pod"));
        page.part(PLAIN, format_args!("{nodes} replaced, {pods} evicted within their disruption budgets, "));
        page.line(if pods_lost == 0 { GOOD } else { BAD }, format_args!("{} lost.", counted(pods_lost, "pod")));
    }
}

fn write_fleet(groups: &[GroupStatus], page: &mut Page) {
    let cells = |group: &GroupStatus| {
        [
            group.name.to_string(),
            group.kind.into(),
            group.nodes.iter().map(|node| &node.instance_type).sorted().dedup().join(", "),
            group.spot_nodes.to_string(),
            group.on_demand_nodes.to_string(),
            dollars(group.hourly_cost),
            dollars(group.hourly_savings),
        ]
    };
    let header = ["GROUP", "KIND", "TYPES", "SPOT", "ON-DEMAND", "COST/H", "SAVING/H"];
    page.table("  ", header, groups.iter().map(cells)).line(PLAIN, format_args!("  {}", Bill::of(groups)));
}
