//! `status [GROUP]`: the groups as they are.

use anyhow::bail;
use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::{
    names,
    target::{Access, Target},
};
use crate::{
    cli::{
        fleet::{Bill, dollars, or_unknown},
        output::{NOTABLE, Output, PLAIN, Page, Report, STRONG},
    },
    model::{GroupName, GroupStatus, NodeStatus, Price, Reason, Settings, TAG, some_of},
    plan::GroupPlan,
};

const EXAMPLES: &str = "\
Examples:
  minion-manager status --cluster-name prod
  minion-manager status nodes.prod --cluster-name prod
  minion-manager status --cluster-name prod --output json | jq .hourly_savings

It writes nothing. Give it the policy flags that the daemon has, or it judges by the defaults.";

/// Show the groups, what they cost, and what each is doing or waiting for
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// Show only this Auto Scaling group, with its nodes
    #[arg(value_parser = super::target::parse_group)]
    group: Option<GroupName>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Serialize)]
struct StatusReport {
    cluster: String,
    region: String,
    leader: Option<String>,
    #[serde(flatten)]
    bill: Bill,
    groups: Vec<Row>,
    #[serde(skip)]
    with_nodes: bool,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    status: GroupStatus,
    /// The daemon's next pass would write something.
    changes_due: bool,
}

impl Status {
    pub async fn run(self) -> anyhow::Result<()> {
        self.settings.validate().map_err(anyhow::Error::msg)?;
        let (aws, kube) = self.target.visit(Access::Read).await?;
        let mut reconciler = self.target.reconciler(&aws, &kube, self.settings);
        let (plan, cluster) = (reconciler.preview().await?, self.target.cluster_name);
        let mut groups = reconciler.overview().groups;
        if let Some(name) = &self.group {
            groups.retain(|group| group.name == *name);
            if groups.is_empty() {
                names::require_group(&aws, &cluster, name, reconciler.snapshot().records.keys()).await?;
                bail!("the group {name} has no {TAG} tag; `plan --as-if {name}=use-spot` shows what one would do");
            }
        }
        self.output.show(&StatusReport {
            cluster,
            region: aws.region().into(),
            leader: kube.leader().await?,
            bill: Bill::of(&groups),
            groups: groups.into_iter().map(|status| Row::new(status, &plan.groups)).collect(),
            with_nodes: self.group.is_some(),
        })
    }
}

impl Report for StatusReport {
    fn write(&self, page: &mut Page) {
        page.part(STRONG, format_args!("{} in {}", self.cluster, self.region));
        match &self.leader {
            Some(leader) => page.line(PLAIN, format_args!(", led by {leader}")),
            None => page.line(NOTABLE, ": no daemon leads, so nothing is changing"),
        };
        if self.groups.is_empty() {
            page.line(PLAIN, names::none_tagged());
            return;
        }
        let header = [
            "GROUP",
            "KIND",
            "TYPES",
            "MIN/DESIRED/MAX",
            "ZONES",
            "WISH",
            "LAUNCHES",
            "SPOT",
            "ON-DEMAND",
            "COST/H",
            "SAVING/H",
            "STATE",
        ];
        page.blank().table("", header, self.groups.iter().map(Row::cells));
        if self.with_nodes {
            let nodes = self.groups.iter().flat_map(|row| &row.status.nodes).map(node_cells);
            page.blank().table("", ["NODE", "INSTANCE", "TYPE", "ZONE", "MARKET", "STATE", "READY", "COST/H"], nodes);
        }
        let waits = self.groups.iter().flat_map(|row| row.status.waiting.iter().map(|why| (&row.status.name, why)));
        for (index, (group, reason)) in waits.enumerate() {
            if index == 0 {
                page.blank();
            }
            page.part(STRONG, format_args!("{group}: "))
                .line(if reason.is_warning() { NOTABLE } else { PLAIN }, reason);
        }
        page.blank().line(PLAIN, format_args!("Cost: {}.", self.bill));
    }
}

impl Row {
    fn new(status: GroupStatus, plans: &[GroupPlan]) -> Self {
        let changes_due = plans.iter().any(|plan| plan.name == status.name && plan.actions().next().is_some());
        Self { status, changes_due }
    }

    fn cells(&self) -> [String; 12] {
        let group = &self.status;
        [
            group.name.to_string(),
            group.kind.into(),
            some_of(&group.instance_types),
            format!("{}/{}/{}", group.min, group.desired, group.max),
            group.zones.iter().join(", "),
            group.wish.unwrap_or("-").into(),
            or_unknown(group.launches),
            group.spot_nodes.to_string(),
            group.on_demand_nodes.to_string(),
            dollars(group.hourly_cost),
            dollars(group.hourly_savings),
            self.state(),
        ]
    }

    fn state(&self) -> String {
        let GroupStatus { replacements, waiting, .. } = &self.status;
        match (replacements.len(), waiting.is_empty()) {
            (0, true) if self.changes_due => "changes due".into(),
            (0, true) => "settled".into(),
            (0, false) => waiting.iter().map(Reason::label).unique().join(", "),
            (count, _) => format!("replacing {count}: {}", replacements.iter().map(|it| it.phase).unique().join(", ")),
        }
    }
}

fn node_cells(node: &NodeStatus) -> [String; 8] {
    [
        node.node.as_ref().map_or("-".into(), ToString::to_string),
        node.instance.to_string(),
        node.instance_type.to_string(),
        node.zone.to_string(),
        or_unknown(node.market),
        node.state.to_string(),
        if node.ready { "yes" } else { "no" }.into(),
        dollars(node.price.map(Price::dollars)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        sim::{Shape, Simulation},
    };

    #[test]
    fn the_state_follows_a_group_to_spot() {
        let world = scene::world(&[("web", Shape::Template)]);
        let states = [0, 60, 3600].map(|seconds| {
            if seconds > 0 {
                scene::run_daemon(&world, seconds);
            }
            let mut reconciler = scene::reconciler(&world);
            let plan = Simulation::finish(reconciler.preview()).unwrap();
            Row::new(reconciler.overview().groups.remove(0), &plan.groups).cells()[6..].join(" | ")
        });
        assert_eq!(
            states,
            [
                "on-demand | 0 | 2 | $0.192 | $0.000 | changes due",
                "spot | 1 | 2 | $0.226 | $0.062 | replacing 1: awaiting",
                "spot | 2 | 0 | $0.067 | $0.125 | settled",
            ]
        );
    }
}
