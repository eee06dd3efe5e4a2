//! A group as an operator sees it.

use itertools::Itertools;

use super::spending::{price, spending};
use crate::model::{
    Group, GroupStatus, Launch, Market, Member, NodeStatus, Reason, ReplacementStatus, Snapshot, TAG, parse_wish,
    wish_name,
};

pub fn status(snapshot: &Snapshot, group: &Group, waiting: Vec<Reason>) -> GroupStatus {
    let members = group.members.iter().filter(|member| !member.lifecycle.is_ending());
    let nodes: Vec<_> = members.map(|member| node_status(snapshot, member)).collect();
    let count = |market| nodes.iter().filter(|node| node.market == Some(market)).map(|_| 1).sum();
    let spending = Some(spending(snapshot, group)).filter(|spending| spending.unpriced == 0);
    let blueprint = snapshot.catalog.blueprints.value(&group.launch.source());
    let overrides = group.launch.mixed().map_or(&[][..], |policy| &policy.overrides);
    let mut instance_types: Vec<_> = match overrides {
        [] => blueprint.and_then(|blueprint| blueprint.instance_type.clone()).into_iter().collect(),
        overrides => overrides.iter().filter_map(|entry| entry.instance_type.clone()).collect(),
    };
    if instance_types.is_empty() {
        instance_types = nodes.iter().map(|node| node.instance_type.clone()).sorted().dedup().collect();
    }
    let record = snapshot.records.get(&group.name).and_then(|stored| stored.record.as_ref().ok());
    let replacements = record.iter().flat_map(|record| &record.replacements);
    GroupStatus {
        name: group.name.clone(),
        kind: group.launch.kind(),
        instance_types,
        min: group.min,
        desired: group.desired,
        max: group.max,
        zones: group.zones.to_vec(),
        wish: group.tags.get(TAG).and_then(|wish| parse_wish(wish).ok()).map(wish_name),
        launches: match &group.launch {
            Launch::Plain(_) => blueprint.map(|blueprint| blueprint.purchase.market()),
            Launch::Mixed(policy) => {
                let is_on_demand =
                    |member: &&Member| snapshot.machines.get(&member.id).is_some_and(|m| m.market == Market::OnDemand);
                let on_demand: u32 = group.counted().filter(is_on_demand).map(|member| member.weight).sum();
                let wanted = policy.split.on_demand(group.desired.max(group.capacity() + 1));
                Some(if on_demand < wanted { Market::OnDemand } else { Market::Spot })
            }
        },
        spot_nodes: count(Market::Spot),
        on_demand_nodes: count(Market::OnDemand),
        hourly_cost: spending.map(|spending| spending.cost),
        hourly_savings: spending.map(|spending| spending.list_cost - spending.cost),
        replacements: replacements
            .map(|r| ReplacementStatus { node: r.subject(), phase: r.phase.into(), started: r.started })
            .collect(),
        waiting,
        nodes,
    }
}

fn node_status(snapshot: &Snapshot, member: &Member) -> NodeStatus {
    let (node, market) =
        (snapshot.nodes.get(&member.id), snapshot.machines.get(&member.id).map(|machine| machine.market));
    NodeStatus {
        instance: member.id.clone(),
        node: node.map(|node| node.name.clone()),
        instance_type: member.instance_type.clone(),
        zone: member.zone.clone(),
        market,
        state: member.lifecycle,
        ready: node.is_some_and(|node| node.ready),
        price: market.and_then(|market| price(snapshot, member, market)),
    }
}
