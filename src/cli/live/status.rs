//! `status [GROUP]`: the groups as they are.

use anyhow::bail;
use clap::Args;
use itertools::Itertools;
use serde::{Serialize, Serializer, ser::Error};
use serde_json::json;

use super::{
    control::view::{DaemonView, JUDGED_AS_THE_DAEMON, ShownWait, Viewpoint},
    names,
    target::Access,
};
use crate::{
    cli::{
        fleet::{Bill, dollars, or_unknown},
        output::{FAINT, Output, PLAIN, Page, Report, STRONG, counted, roughly},
    },
    model::{
        Group, GroupName, GroupStatus, NodeStatus, Price, Snapshot, TAG, Timestamp, Wishes, near_misses, parse_switch,
        some_of,
    },
    plan::{self, Decision, GroupDecision},
    reconcile::Cloud,
};

const EXAMPLES: &str = "\
Examples:
  minion-manager status
  minion-manager status nodes.prod
  minion-manager status --untagged --cluster-name prod
  minion-manager status --output json | jq .hourly_savings";

/// Show the groups, what they cost, and what each is doing or waiting for
#[derive(Args)]
#[command(after_help = format!("{EXAMPLES}\n\n{JUDGED_AS_THE_DAEMON}"))]
pub struct Status {
    /// Show only this Auto Scaling group, with its nodes
    #[arg(value_parser = super::target::parse_group)]
    group: Option<GroupName>,

    /// Also list the cluster's groups that lack the tag k8s-minion-manager
    #[arg(long, env = "MINION_MANAGER_UNTAGGED", value_parser = parse_switch)]
    untagged: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    viewpoint: Viewpoint,
}

#[derive(Serialize)]
struct StatusReport {
    cluster: String,
    region: String,
    #[serde(flatten)]
    daemon: DaemonView,
    #[serde(flatten)]
    bill: Bill,
    groups: Vec<Row>,
    /// None unless they were asked for.
    untagged: Option<Vec<Untagged>>,
    /// Why there may be no groups.
    advice: Option<String>,
    #[serde(skip)]
    with_nodes: bool,
}

struct Row {
    status: GroupStatus,
    /// The daemon's next pass would write something.
    changes_due: bool,
    waiting: Vec<ShownWait>,
    /// One for each of the status's nodes.
    ages: Vec<Age>,
}

#[derive(Serialize)]
struct Age {
    launched: Option<Timestamp>,
    /// Older than the group's max-age.
    old: bool,
    /// Launched from settings that the owner has changed since.
    outdated: bool,
}

#[derive(Serialize)]
struct Untagged {
    name: GroupName,
    kind: &'static str,
    min: u32,
    desired: u32,
    max: u32,
    /// The keys of tags that look meant for us.
    near_misses: Vec<String>,
}

impl Status {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { group, untagged, output, viewpoint } = self;
        viewpoint.validate().map_err(anyhow::Error::msg)?;
        let (aws, kube) = viewpoint.target.visit(Access::Read).await?;
        let (mut reconciler, cluster) = (viewpoint.reconciler(&aws, &kube), &viewpoint.target.cluster_name);
        let (mut decision, daemon) = tokio::try_join!(reconciler.forecast(), viewpoint.daemon(&kube))?;
        let snapshot = reconciler.snapshot();
        if let Some(name) = &group {
            decision.groups.retain(|group| group.name == *name);
            if !snapshot.groups.contains_key(name) {
                names::require_group(&aws, cluster, name, snapshot.records.keys()).await?;
                bail!("the group {name} has no {TAG} tag; `plan --as-if {name}=use-spot` shows what one would do");
            }
        }
        let groups = rows(snapshot, &decision, &daemon);
        let untagged = if untagged { Some(aws.untagged_groups(cluster).await?) } else { None };
        output.show(&StatusReport {
            cluster: cluster.clone(),
            region: aws.region().into(),
            daemon,
            bill: groups.iter().map(|row| Bill::of(std::slice::from_ref(&row.status))).sum(),
            advice: if groups.is_empty() { Some(names::why_no_groups(&aws, cluster).await?) } else { None },
            groups,
            untagged: untagged.map(|groups| groups.iter().map(Untagged::new).collect()),
            with_nodes: group.is_some(),
        })
    }
}

fn rows(snapshot: &Snapshot, decision: &Decision, daemon: &DaemonView) -> Vec<Row> {
    let row = |plan: &GroupDecision| {
        let group = &snapshot.groups.get(&plan.name)?.group;
        let status = plan::status(snapshot, group, Vec::new());
        let max_age = Wishes::from_tags(&group.tags).and_then(Result::ok).and_then(|wishes| wishes.max_age);
        let age = |node: &NodeStatus| {
            let launched = snapshot.machines.get(&node.instance).map(|machine| machine.launched);
            let old =
                launched.zip(max_age).is_some_and(|(launched, most)| Timestamp::now().duration_since(launched) >= most);
            Age { launched, old, outdated: plan.outdated.contains(&node.instance) }
        };
        Some(Row {
            changes_due: plan.operations().next().is_some(),
            waiting: daemon.waits(&plan.name, &plan.waits),
            ages: status.nodes.iter().map(age).collect(),
            status,
        })
    };
    decision.groups.iter().filter_map(row).sorted_by_cached_key(|row| row.status.name.clone()).collect()
}

impl Report for StatusReport {
    fn write(&self, page: &mut Page) {
        page.line(STRONG, format_args!("{} in {}", self.cluster, self.region));
        self.daemon.leader.iter().for_each(|leader| _ = page.line(FAINT, format_args!("Led by {leader}.")));
        self.daemon.write(page);
        match &self.advice {
            Some(advice) => _ = page.paragraph(PLAIN, "", advice),
            None => self.write_groups(page),
        }
        match self.untagged.as_deref() {
            None => {}
            Some([]) => _ = page.blank().line(PLAIN, "The cluster has no group without the tag."),
            Some(groups) => {
                let header = ["UNTAGGED GROUP", "KIND", "MIN/DESIRED/MAX", "MISSPELT TAGS"];
                page.blank().table("", header, groups.iter().map(Untagged::cells));
                page.line(FAINT, "`minion-manager plan --as-if '*=use-spot'` shows what tagging them all would do.");
            }
        }
    }
}

impl StatusReport {
    fn write_groups(&self, page: &mut Page) {
        let header = ["GROUP", "TAG", "LAUNCHES", "DESIRED", "SPOT", "ON-DEMAND", "COST/H", "SAVING/H", "STATE"];
        page.blank().table("", header, self.groups.iter().map(Row::cells));
        for row in self.groups.iter().filter(|_| self.with_nodes) {
            row.write_nodes(page.blank());
        }
        for row in &self.groups {
            // The pauses stand at the top, once.
            let waits = row.waiting.iter().filter(|wait| self.with_nodes || wait.told.reason != "paused").collect_vec();
            if !waits.is_empty() || row.aged().is_some() {
                page.blank().line(STRONG, &row.status.name);
            }
            row.aged().iter().for_each(|aged| _ = page.line(PLAIN, format_args!("  {aged}")));
            waits.iter().for_each(|wait| wait.write(page, "  ", ""));
        }
        page.blank().line(PLAIN, format_args!("Cost: {}.", self.bill));
    }
}

impl Row {
    fn cells(&self) -> [String; 9] {
        let group = &self.status;
        [
            group.name.to_string(),
            group.wish.unwrap_or("-").into(),
            or_unknown(group.launches),
            group.desired.to_string(),
            group.spot_nodes.to_string(),
            group.on_demand_nodes.to_string(),
            dollars(group.hourly_cost),
            dollars(group.hourly_savings),
            self.state(),
        ]
    }

    fn state(&self) -> String {
        let replacements = &self.status.replacements;
        let reasons = self.waiting.iter().map(|wait| &wait.told.reason);
        match (replacements.len(), self.waiting.is_empty()) {
            (0, true) if self.changes_due => "changes due".into(),
            (0, true) => "settled".into(),
            (0, false) => reasons.unique().join(", "),
            (count, _) => format!("replacing {count}: {}", replacements.iter().map(|it| it.phase).unique().join(", ")),
        }
    }

    fn aged(&self) -> Option<String> {
        let (old, outdated) = (self.ages.iter().filter(|it| it.old), self.ages.iter().filter(|it| it.outdated));
        let kinds = [(old.count(), "older than max-age"), (outdated.count(), "of outdated launch settings")];
        let kinds = kinds.into_iter().filter(|(count, _)| *count > 0);
        kinds
            .map(|(count, kind)| format!("{} {kind}", counted(count, "node")))
            .reduce(|one, other| format!("{one}, {other}"))
    }

    fn write_nodes(&self, page: &mut Page) {
        let GroupStatus { kind, instance_types, min, max, zones, nodes, .. } = &self.status;
        let (types, zones) = (instance_types.iter().join(", "), zones.iter().join(", "));
        page.paragraph(PLAIN, "", format_args!("Kind: {kind}. Min {min}, max {max}. Types: {types}. Zones: {zones}."));
        let header = ["NODE", "TYPE", "ZONE", "MARKET", "AGE", "COST/H", "STATE"];
        page.blank().table("", header, nodes.iter().zip(&self.ages).flat_map(|(node, age)| node_lines(node, age)));
    }
}

/// A node's name and its instance's id do not fit side by side.
fn node_lines(node: &NodeStatus, age: &Age) -> [[String; 7]; 2] {
    let remarks = [(!node.ready, "not Ready"), (age.old, "old"), (age.outdated, "outdated")];
    let mut second = <[String; 7]>::default();
    second[0] = format!("  {}", node.instance);
    second[6] = remarks.iter().filter(|(holds, _)| *holds).map(|(_, remark)| remark).join(", ");
    let first = [
        node.node.as_ref().map_or("(no node)".into(), ToString::to_string),
        node.instance_type.to_string(),
        node.zone.to_string(),
        or_unknown(node.market),
        or_unknown(age.launched.map(|launched| roughly(Timestamp::now().duration_since(launched)))),
        dollars(node.price.map(Price::dollars)),
        node.state.to_string(),
    ];
    [first, second]
}

/// The status's keys, with more in its waits and its nodes.
impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Node<'a> {
            #[serde(flatten)]
            status: &'a NodeStatus,
            #[serde(flatten)]
            age: &'a Age,
        }
        let mut row = serde_json::to_value(&self.status).map_err(S::Error::custom)?;
        row["changes_due"] = json!(self.changes_due);
        row["waiting"] = json!(self.waiting);
        row["nodes"] =
            json!(self.status.nodes.iter().zip(&self.ages).map(|(status, age)| Node { status, age }).collect_vec());
        row.serialize(serializer)
    }
}

impl Untagged {
    fn new(group: &Group) -> Self {
        let Group { min, desired, max, .. } = *group;
        let near_misses = near_misses(&group.tags).map(|tag| tag.key.into()).collect();
        Self { name: group.name.clone(), kind: group.launch.kind(), min, desired, max, near_misses }
    }

    fn cells(&self) -> [String; 4] {
        let Self { name, kind, min, desired, max, near_misses } = self;
        [name.to_string(), kind.to_string(), format!("{min}/{desired}/{max}"), some_of(near_misses)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        sim::{Shape, Simulation, World},
    };

    fn rows_of(world: &World) -> Vec<Row> {
        let mut reconciler = scene::reconciler(world);
        let decision = Simulation::finish(reconciler.forecast()).unwrap();
        rows(reconciler.snapshot(), &decision, &DaemonView::default())
    }

    #[test]
    fn the_state_follows_a_group_to_spot() {
        let world = scene::world(&[("web", Shape::Template)]);
        let states = [0, 60, 3600].map(|seconds| {
            if seconds > 0 {
                scene::run_daemon(&world, seconds);
            }
            rows_of(&world)[0].cells()[2..].join(" | ")
        });
        assert_eq!(
            states,
            [
                "on-demand | 2 | 0 | 2 | $0.192 | $0.000 | changes due",
                "spot | 2 | 1 | 2 | $0.226 | -$0.034 | replacing 1: awaiting",
                "spot | 2 | 2 | 0 | $0.067 | $0.125 | settled",
            ]
        );
    }

    #[test]
    fn a_long_name_and_a_long_reason_fit_120_columns_and_the_json_keeps_its_keys() {
        let world = scene::world(&[(
            "eksctl-production-eu-central-1-nodegroup-general-purpose-NodeGroup-1X2Y3Z",
            Shape::Template,
        )]);
        world.change().set_tag(0, "/favourite-colour", Some("blue"));
        scene::wait(&world, 1);
        let groups = rows_of(&world);
        let (row, released) = (json!(groups[0]), json!(groups[0].status));
        for path in ["", "/nodes/0"] {
            let [now, before] = [&row, &released].map(|it| it.pointer(path).unwrap().as_object().unwrap());
            assert!(before.keys().all(|key| now.contains_key(key)), "{row}");
        }
        assert_eq!(row["waiting"][0]["reason"], "unreadable_tag");

        let (cluster, region, daemon, bill) =
            ("prod".into(), "eu-central-1".into(), DaemonView::default(), Bill::of(&[]));
        let report =
            StatusReport { cluster, region, daemon, bill, groups, untagged: None, advice: None, with_nodes: true };
        let page = anstream::adapter::strip_str(&Page::of(|page| report.write(page))).to_string();
        assert!(page.contains("remedy: ") && page.lines().all(|line| line.chars().count() <= 120), "{page}");
    }
}
