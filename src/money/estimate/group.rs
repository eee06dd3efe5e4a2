//! What one group costs a month, and what it would save on spot.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::Serialize;

use crate::{
    model::{
        Commitments, Fault, Group, GroupName, InstanceType, Market, Member, Product, Reason, Snapshot, TAG, ZonePrices,
        as_number, clusters_named, mean_over_zones,
    },
    plan::{
        commitments::{Movable, Terms},
        price, spending,
    },
};

pub(super) const HOURS_A_MONTH: Decimal = Decimal::from_parts(730, 0, 0, false, 0);

/// All that an estimate rests on.
pub(crate) struct Account {
    pub region: String,
    /// The groups, their instances, their launch settings and today's prices. It has no nodes and no records.
    pub snapshot: Snapshot,
    /// Over the last 30 days.
    pub mean_spot_prices: BTreeMap<Product, ZonePrices>,
    pub stand_ins: BTreeMap<GroupName, Vec<InstanceType>>,
    pub commitments: Result<Commitments, Fault>,
    /// The reads that failed without ending the estimate.
    pub faults: Vec<Fault>,
}

#[derive(Debug, Serialize)]
pub(crate) struct GroupEstimate {
    pub name: GroupName,
    pub cluster: String,
    pub spot_nodes: u32,
    pub on_demand_nodes: u32,
    #[serde(serialize_with = "as_number")]
    pub monthly_cost: Option<Decimal>,
    /// Before commitments.
    #[serde(serialize_with = "as_number")]
    pub monthly_saving: Option<Decimal>,
    pub stand_ins: Vec<InstanceType>,
    /// False for a group that we leave alone, and where a read failed.
    #[serde(skip)]
    pub knows_stand_ins: bool,
    pub obstacle: Option<String>,
    /// The command that tags it, where that would save anything.
    pub command: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error(transparent)]
    LeftAlone(#[from] Reason),
    #[error("it is tagged no-spot")]
    NoSpot,
    #[error(
        "its on-demand share keeps all its on-demand nodes; the tags on-demand-base and on-demand-percent set that"
    )]
    Share,
    #[error("spot has cost {0}% of on-demand, which is above --enter-spot-at")]
    TooDear(Decimal),
    #[error("AWS gives no {0} price for {1} in its zones")]
    Unpriced(Market, InstanceType),
    #[error("AWS describes its {0} in a way that this version cannot read")]
    Unreadable(&'static str),
}

/// With the group's on-demand nodes, if it would move any.
pub(super) fn estimate(account: &Account, group: &Group, enter_spot_at: u32) -> (GroupEstimate, Option<Movable>) {
    let snapshot = &account.snapshot;
    let (today, outcome) = (spending(snapshot, group), hourly_saving(account, group, enter_spot_at));
    let saving = match &outcome {
        Ok((saving, _)) => Some(*saving),
        Err(Obstacle::Unpriced(..) | Obstacle::Unreadable(_)) => None,
        Err(_) => Some(Decimal::ZERO),
    };
    let is_worth_a_tag = saving > Some(Decimal::ZERO) && !group.tags.contains_key(TAG);
    let asked_for = clusters_named(&group.tags).find(|cluster| *cluster == snapshot.cluster);
    let estimate = GroupEstimate {
        name: group.name.clone(),
        cluster: asked_for.or(clusters_named(&group.tags).next()).unwrap_or_default().into(),
        spot_nodes: today.spot,
        on_demand_nodes: today.on_demand,
        monthly_cost: (today.unpriced == 0 && group.traits.unreadable.is_none()).then(|| today.cost * HOURS_A_MONTH),
        monthly_saving: saving.map(|saving| saving * HOURS_A_MONTH),
        stand_ins: account.stand_ins.get(&group.name).cloned().unwrap_or_default(),
        knows_stand_ins: account.stand_ins.contains_key(&group.name),
        obstacle: outcome.as_ref().err().map(Obstacle::to_string),
        command: is_worth_a_tag.then(|| tagging_command(&group.name, &account.region)),
    };
    (estimate, outcome.ok().map(|(_, movable)| movable))
}

fn hourly_saving(account: &Account, group: &Group, enter_spot_at: u32) -> Result<(Decimal, Movable), Obstacle> {
    let snapshot = &account.snapshot;
    if let Some(what) = group.traits.unreadable {
        return Err(Obstacle::Unreadable(what));
    }
    let terms = Terms::of(snapshot, group, false)?.ok_or(Obstacle::NoSpot)?;
    if let Some(tag) = terms.unreadable {
        return Err(Reason::UnreadableTag(tag).into());
    }
    let is_spot = |member: &Member| snapshot.machines.get(&member.id).is_some_and(|it| it.market == Market::Spot);
    let mut movable = terms.movable(snapshot, group);
    movable.nodes.retain(|node| node.on_demand && node.id.is_some());
    let (mut staying, mut now, mut spot, mut list) = (movable.share, Decimal::ZERO, Decimal::ZERO, Decimal::ZERO);
    for member in group.counted().filter(|member| !is_spot(member)) {
        if staying > 0 {
            staying = staying.saturating_sub(member.weight);
            continue;
        }
        let instance_type = terms.owners_type(&member.instance_type);
        let unpriced = |market| Obstacle::Unpriced(market, instance_type.clone());
        now += price(snapshot, member, Market::OnDemand).ok_or_else(|| unpriced(Market::OnDemand))?.dollars();
        let platform = snapshot.machines.get(&member.id).map(|machine| machine.platform).unwrap_or_default();
        let product = Product { instance_type: instance_type.clone(), platform };
        list += snapshot.catalog.on_demand_prices.value(&product).ok_or_else(|| unpriced(Market::OnDemand))?.dollars();
        let in_zone = |zone: &_| Some(account.mean_spot_prices.get(&product)?.get(zone)?.dollars());
        spot += mean_over_zones(&group.zones, in_zone).ok_or_else(|| unpriced(Market::Spot))?;
    }
    match (spot * Decimal::ONE_HUNDRED).checked_div(list) {
        None if !movable.nodes.is_empty() => Err(Obstacle::Share),
        Some(percent) if percent > enter_spot_at.into() => Err(Obstacle::TooDear(percent.ceil())),
        _ => Ok((now - spot, movable)),
    }
}

/// The AWS CLI's shorthand has no room for some of what a name may hold, so such a name goes as quoted JSON.
fn tagging_command(group: &GroupName, region: &str) -> String {
    let is_plain = group.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let tag = if is_plain {
        format!("ResourceId={group},ResourceType=auto-scaling-group,Key={TAG},Value=use-spot,PropagateAtLaunch=false")
    } else {
        let tag = serde_json::json!([{
            "ResourceId": group, "ResourceType": "auto-scaling-group", "Key": TAG, "Value": "use-spot",
            "PropagateAtLaunch": false,
        }]);
        format!("'{}'", tag.to_string().replace('\'', r"'\''"))
    };
    format!("aws autoscaling create-or-update-tags --region {region} --tags {tag}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_to_the_shell() {
        let tag = |name: &str| tagging_command(&name.into(), "us-west-2").split_once("--tags ").unwrap().1.to_owned();
        assert!(tag("nodes.prod").starts_with("ResourceId=nodes.prod,"));
        let odd = tag("it's $(here), too");
        assert!(odd.starts_with("'[{") && odd.ends_with("}]'") && odd.contains(r#""it'\''s $(here), too""#), "{odd}");
    }
}
