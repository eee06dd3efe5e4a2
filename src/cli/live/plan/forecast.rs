//! A plan in an operator's terms: nodes by name, dollars, and workloads.

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Serialize;

use super::upstream::{self, Difference};
use crate::{
    cli::{
        fleet::{Bill, dollars, or_unknown},
        live::commitments::CommitmentsView,
        live::control::view::{DaemonView, ShownWait},
        output::{FAINT, GOOD, NOTABLE, PLAIN, Page, Report, STRONG, counted},
    },
    model::{
        Group, GroupName, InstanceId, InstanceType, Market, Member, NodeName, Price, ReplacementStatus, Shortlist,
        Snapshot, Why, Wishes, Zone, as_number, some_of, workloads::Impact,
    },
    plan::{self, Decision, GroupDecision, Queued},
};

#[derive(Serialize)]
pub struct Forecast {
    groups: Vec<GroupForecast>,
    now: Bill,
    /// Once the nodes that are not blocked are replaced, each by one of its own type, and a stand-in by the owner's.
    after: Bill,
    pub from_upstream: Vec<Difference>,
    #[serde(flatten)]
    daemon: DaemonView,
    #[serde(flatten)]
    pub commitments: CommitmentsView,
    /// Why there may be no groups.
    pub advice: Option<String>,
}

#[derive(Serialize)]
struct GroupForecast {
    name: GroupName,
    wish: Option<&'static str>,
    /// The writes of the daemon's next pass.
    changes: Vec<String>,
    under_way: Vec<ReplacementStatus>,
    replacements: Vec<NodeForecast>,
    /// None unless the group is to have stand-in types.
    stand_ins: Option<Shortlist>,
    waiting: Vec<ShownWait>,
}

#[derive(Serialize)]
struct NodeForecast {
    node: NodeName,
    instance: InstanceId,
    instance_type: InstanceType,
    zone: Zone,
    from: Option<Market>,
    to: Market,
    /// Why it would be replaced.
    cause: String,
    /// None if a price is unknown, or the successor will be of another type.
    #[serde(serialize_with = "as_number")]
    hourly_saving: Option<Decimal>,
    blocker: Option<String>,
    /// The workloads that its drain would leave without a Ready pod.
    goes_dark: Vec<String>,
    /// What becomes of each workload that has no Ready pod elsewhere.
    workloads: Vec<Impact>,
}

/// The group's nodes once its turns are over, each with its successor's market if it has one that does not run yet.
fn nodes_after<'a>(
    snapshot: &'a Snapshot,
    plan: &'a GroupDecision,
) -> impl Iterator<Item = (&'a Member, Option<Market>)> {
    let record = snapshot.records.get(&plan.name).and_then(|stored| stored.record.as_ref().ok());
    let members = snapshot.groups.get(&plan.name).into_iter().flat_map(|observed| &observed.group.members);
    members.filter(|member| !member.lifecycle.is_ending()).filter_map(move |member| {
        let mut under_way = record.into_iter().flat_map(|record| &record.replacements);
        let turn = plan.queue.iter().find(|turn| turn.instance == member.id && turn.blocked.is_none());
        let successor = match under_way.find(|it| it.victim == member.id && !it.is_being_undone()) {
            Some(replacement) if replacement.leaves_a_spare() => return None,
            Some(replacement) => Some(replacement.market),
            None => turn.map(|turn| turn.market),
        };
        Some((member, successor))
    })
}

/// A stand-in's successor is of the owner's type on-demand. On spot AWS chooses, and that type is our best guess.
fn successor_price(snapshot: &Snapshot, group: &Group, member: &Member, market: Market) -> Option<Price> {
    let instance_type = plan::stand_ins::reference_type(snapshot, group, member).clone();
    plan::price(snapshot, &Member { instance_type, ..member.clone() }, market)
}

fn bill(snapshot: &Snapshot, group: &Group, member: &Member, successor: Option<Market>) -> Bill {
    let price = match successor {
        Some(market) => successor_price(snapshot, group, member, market),
        None => snapshot.machines.get(&member.id).and_then(|machine| plan::price(snapshot, member, machine.market)),
    };
    let hourly_cost = price.map(Price::dollars);
    let list_price = plan::stand_ins::list_price(snapshot, group, member);
    Bill { hourly_cost, hourly_savings: list_price.zip(hourly_cost).map(|(list, cost)| list.dollars() - cost) }
}

impl Forecast {
    pub fn new(snapshot: &Snapshot, plan: &Decision, daemon: DaemonView) -> Self {
        let (mut groups, mut statuses) = (Vec::new(), Vec::new());
        for plan in &plan.groups {
            let group = snapshot.groups.get(&plan.name).map(|observed| &observed.group);
            let status = group.map(|group| plan::status(snapshot, group, Vec::new()));
            let replacements: Vec<_> =
                plan.queue.iter().filter_map(|turn| NodeForecast::new(snapshot, group?, turn)).collect();
            let blocked: Vec<_> = plan.queue.iter().flat_map(|turn| &turn.blocked).map(Why::to_string).collect();
            let is_told = |wait: &ShownWait| blocked.contains(&wait.told.message);
            groups.push(GroupForecast {
                name: plan.name.clone(),
                wish: status.as_ref().and_then(|status| status.wish),
                changes: plan.operations().map(ToString::to_string).collect(),
                under_way: status.iter().flat_map(|status| status.replacements.clone()).collect(),
                waiting: daemon.waits(&plan.name, &plan.waits).into_iter().filter(|wait| !is_told(wait)).collect(),
                replacements,
                stand_ins: plan.stand_ins.clone(),
            });
            statuses.extend(status);
        }
        let now = Bill::of(&statuses);
        let planned = plan.groups.iter().filter_map(|plan| Some((plan, &snapshot.groups.get(&plan.name)?.group)));
        let after = planned
            .flat_map(|(plan, group)| {
                nodes_after(snapshot, plan).map(|(member, market)| bill(snapshot, group, member, market))
            })
            .sum();
        Self {
            groups,
            now,
            after,
            from_upstream: Vec::new(),
            daemon,
            commitments: CommitmentsView::default(),
            advice: None,
        }
    }
}

/// Without the node's name, which stands beside it.
fn obstacle(why: &Why, node: &NodeName) -> String {
    why.to_string().trim_start_matches(&format!("{node} cannot go: ")).into()
}

impl NodeForecast {
    fn new(snapshot: &Snapshot, group: &Group, turn: &Queued) -> Option<Self> {
        let member = group.member(&turn.instance)?;
        let from = snapshot.machines.get(&member.id).map(|machine| machine.market);
        let types = Wishes::from_tags(&group.tags).and_then(Result::ok).map(|wishes| wishes.policy.instance_types);
        let keeps_type = types.is_none_or(|types| types.is_empty() || types.contains(&member.instance_type));
        let prices = from.and_then(|from| plan::price(snapshot, member, from));
        let prices = prices.zip(successor_price(snapshot, group, member, turn.market)).filter(|_| keeps_type);
        let node = snapshot.nodes.get(&member.id).map_or_else(|| member.id.as_str().into(), |node| node.name.clone());
        Some(Self {
            instance: member.id.clone(),
            instance_type: member.instance_type.clone(),
            zone: member.zone.clone(),
            from,
            to: turn.market,
            cause: turn.cause.to_string(),
            hourly_saving: prices.map(|(now, after)| now.dollars() - after.dollars()),
            blocker: turn.blocked.as_ref().map(|why| obstacle(why, &node)),
            node,
            goes_dark: turn.impacts.iter().filter_map(Impact::goes_dark).map(ToString::to_string).collect(),
            workloads: turn.impacts.clone(),
        })
    }

    fn cells(&self) -> [String; 6] {
        let Self { node, instance_type, zone, from, to, hourly_saving, .. } = self;
        let (from, saving) = (or_unknown(*from), dollars(*hourly_saving));
        [node.to_string(), instance_type.to_string(), zone.to_string(), from, to.to_string(), saving]
    }
}

impl GroupForecast {
    fn going(&self) -> impl Iterator<Item = &NodeForecast> {
        self.replacements.iter().filter(|node| node.blocker.is_none())
    }

    fn write(&self, page: &mut Page) {
        page.part(STRONG, &self.name).line(FAINT, format_args!(" ({})", self.wish.unwrap_or("no readable tag")));
        if self.changes.len() + self.under_way.len() + self.replacements.len() + self.waiting.len() == 0 {
            page.line(GOOD, "  nothing to do");
        }
        self.stand_ins.iter().for_each(|shortlist| write_types(shortlist, page));
        for change in &self.changes {
            page.part(GOOD, "  change     ").line(PLAIN, change);
        }
        for ReplacementStatus { node, phase, .. } in &self.under_way {
            page.part(GOOD, "  under way  ").line(PLAIN, format_args!("{node} is being replaced ({phase})"));
        }
        if let count @ 1.. = self.going().count() {
            page.part(GOOD, "  replace    ").line(PLAIN, format_args!("{}, in this order:", counted(count, "node")));
            let header = ["NODE", "TYPE", "ZONE", "FROM", "TO", "SAVING/H"];
            page.table("             ", header, self.going().map(NodeForecast::cells));
            for (cause, nodes) in &self.going().chunk_by(|node| &node.cause) {
                page.paragraph(FAINT, "             ", format_args!("{}: {cause}", some_of(nodes.map(|it| &it.node))));
            }
        }
        for NodeForecast { node, blocker, workloads, .. } in &self.replacements {
            if let Some(blocker) = blocker {
                page.part(NOTABLE, "  blocked    ").line(PLAIN, format_args!("{node}: {blocker}"));
            }
            for impact in workloads {
                let (style, topic) =
                    if impact.goes_dark().is_some() { (NOTABLE, "  downtime   ") } else { (FAINT, "  stays up   ") };
                page.part(style, topic).line(PLAIN, format_args!("on {node}, {impact}"));
            }
        }
        self.waiting.iter().for_each(|wait| wait.write(page, "  ", "waiting    "));
    }
}

fn write_types(Shortlist { types, near_misses }: &Shortlist, page: &mut Page) {
    if !types.is_empty() {
        page.part(GOOD, "  types      ").line(PLAIN, types.iter().join(", "));
    }
    for why in near_misses.iter().map(|miss| &miss.why).unique() {
        let names = near_misses.iter().filter(|miss| miss.why == *why).map(|miss| &miss.instance_type).join(", ");
        page.part(FAINT, "  left out   ").line(PLAIN, format_args!("{names}: {why}"));
    }
}

impl Report for Forecast {
    fn write(&self, page: &mut Page) {
        self.daemon.write(page);
        if let Some(advice) = &self.advice {
            page.paragraph(PLAIN, "", advice);
            return;
        }
        for group in &self.groups {
            group.write(page);
            page.blank();
        }
        if let Some(note) = &self.commitments.note {
            page.line(if self.commitments.is_idle { NOTABLE } else { FAINT }, note);
        }
        upstream::write(&self.from_upstream, page);
        page.part(STRONG, "Now:   ").line(PLAIN, format_args!("{}.", self.now));
        if self.groups.iter().any(|group| group.going().next().is_some() || !group.under_way.is_empty()) {
            page.part(STRONG, "After: ").line(PLAIN, format_args!("{}.", self.after));
        }
        page.line(FAINT, "This is a preview: nothing was written.");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        cli::live::scene,
        sim::{Room, Shape, Simulation, State, Workload},
    };

    #[test]
    fn it_names_the_blocked_node_and_the_lone_replica_and_counts_only_what_can_go() {
        let world = scene::world(&[("web", Shape::Template)]);
        let lone =
            |name: &str, budget| Workload { name: name.into(), replicas: Some(1), budget, ..Workload::default() };
        world.change().cluster.add_workload(lone("ledger", Some(0)));
        world.change().cluster.add_workload(lone("cache", None));
        scene::wait(&world, 60);
        let mut reconciler = scene::reconciler(&world);
        let plan = Simulation::finish(reconciler.forecast()).unwrap();
        let forecast = Forecast::new(reconciler.snapshot(), &plan, DaemonView::default());
        let dark: Vec<_> = forecast.groups[0].going().flat_map(|node| &node.goes_dark).collect();
        assert_eq!(dark, ["Deployment default/cache"]);
        assert_eq!(json!(forecast.after), json!({"hourly_cost": 0.1296, "hourly_savings": 0.0624}));
        let page = Page::of(|page| forecast.write(page));
        assert_eq!(page.matches("the disruption budget ledger allows no eviction").count(), 1, "{page}");
    }

    #[test]
    fn it_lists_the_stand_ins_and_says_why_a_near_miss_is_out() {
        let world = scene::world(&[("web", Shape::Template)]);
        world.change().set_tag(0, "/instance-types", Some("auto"));
        world.change().set_tag(0, "/exclude-types", Some("m6a"));
        scene::wait(&world, 60);
        let mut reconciler = scene::reconciler(&world);
        let plan = Simulation::finish(reconciler.forecast()).unwrap();
        let forecast = Forecast::new(reconciler.snapshot(), &plan, DaemonView::default());
        let page = Page::of(|page| forecast.write(page));
        for line in
            ["m5.large, m5a.large, m6i.large", "m6a.large: exclude-types", "m6g.large: it does not support the x86_64"]
        {
            assert!(page.contains(line), "{page}");
        }
    }

    #[test]
    fn a_stand_ins_successor_is_priced_in_the_owners_type() {
        let world = scene::world(&[("web", Shape::Template)]);
        world.change().set_tag(0, "/instance-types", Some("auto"));
        for zone in State::ZONES {
            world.change().set_pool_room(&"m5.large".into(), &zone.into(), Room::Dry);
        }
        scene::run_daemon(&world, 3600);
        world.change().set_tag(0, "", Some("no-spot"));
        scene::wait(&world, 60);
        let mut reconciler = scene::reconciler(&world);
        let plan = Simulation::finish(reconciler.forecast()).unwrap();
        let forecast = json!(Forecast::new(reconciler.snapshot(), &plan, DaemonView::default()));
        let node = &forecast["groups"][0]["replacements"][0];
        assert_eq!((&node["instance_type"], &node["hourly_saving"]), (&json!("m5a.large"), &json!(-0.0659)));
        assert_eq!(forecast["after"], json!({"hourly_cost": 0.192, "hourly_savings": 0.0}));
    }

    #[test]
    fn the_total_after_is_the_same_in_mid_replacement_and_with_other_types() {
        let world = scene::world(&[("web", Shape::Template)]);
        let after = || {
            let mut reconciler = scene::reconciler(&world);
            let plan = Simulation::finish(reconciler.forecast()).unwrap();
            json!(Forecast::new(reconciler.snapshot(), &plan, DaemonView::default()).after)
        };
        let both_on_spot = json!({"hourly_cost": 0.0672, "hourly_savings": 0.1248});
        assert_eq!(after(), both_on_spot);
        scene::run_daemon(&world, 60);
        assert_eq!(after(), both_on_spot);
        world.change().set_tag(0, "/instance-types", Some("m6i.large"));
        scene::wait(&world, 1);
        assert_eq!(after(), both_on_spot);
    }
}
