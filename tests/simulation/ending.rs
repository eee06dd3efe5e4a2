//! How a group must end: as tagged, at its owner's size, and with nothing of ours left. The record is read here only
//! for what is left in it.

use itertools::Itertools;
use minion_manager::{
    model::{GroupName, InstanceId, Launch, Lifecycle, Market, NodeMarks, Purchase, Record},
    sim::{Instance, Shape, State},
};

use crate::{excuse::Excuse, rules::Case, run::Run, stand_ins};

pub fn flaw(run: &Run, cheap: bool) -> Option<String> {
    run.groups().find_map(|at| flaw_of_group(run, at, cheap)).or_else(|| unused_copy(run))
}

pub fn flaw_of_group(run: &Run, at: usize, cheap: bool) -> Option<String> {
    let (world, checker) = (run.sim.world.look(), run.checker());
    let case = Case::new(&world, &checker.ledger, at);
    let flaw = leftover(case, cheap).or_else(|| unfulfilled(case, cheap)).or_else(|| not_the_owners(case))?;
    let shown = world.shown.get(&case.group.name).into_iter().flatten().map(|shown| shown.label);
    Some(format!("group {at} {flaw}, and shows [{}]", shown.format(", ")))
}

fn record_of<'a>(world: &'a State, group: &GroupName) -> Option<&'a Record> {
    world.records.get(group)?.record.as_ref().ok()
}

/// Whether the record accounts for the instance's protection, and for its standby.
pub fn record_explains(world: &State, at: usize, id: &InstanceId) -> (bool, bool) {
    record_of(world, &world.groups[at].name).map_or((false, false), |record| {
        (record.protected.contains_key(id), !record.replacements.is_empty() || record.warned.contains_key(id))
    })
}

fn first<'a>(flaws: impl IntoIterator<Item = (bool, &'a str)>) -> Option<&'a str> {
    flaws.into_iter().find_map(|(present, flaw)| present.then_some(flaw))
}

fn leftover(case: Case, cheap: bool) -> Option<&'static str> {
    let Case { world, group, account, .. } = case;
    let is_tagged = account.wish().market.is_some();
    let any = |holds: &dyn Fn(&Instance) -> bool| group.instances.iter().any(holds);
    let surplus = group.capacity(None).saturating_sub(group.desired);
    // A group without its tag is not ours to keep full, and dear spot can pass its cap.
    let purchase = world.catalog.resolve(&group.launch.source()).map(|blueprint| blueprint.purchase);
    let capped = group
        .launch
        .mixed()
        .map_or(matches!(purchase, Some(Purchase::Spot { max_price: Some(_) })), |policy| policy.max_price.is_some());
    let is_short = group.capacity(None) < group.desired && (is_tagged || cheap || !capped);
    let record = record_of(world, &group.name);
    first([
        (
            any(&|i| i.member.lifecycle != Lifecycle::InService || i.warned.is_some()),
            "has an instance that is not in service",
        ),
        (any(&|i| i.member.protected), "has a protected instance"),
        (
            any(&|i| world.cluster.nodes.get(i.id()).is_none_or(|node| node.marks != NodeMarks::default())),
            "has a marked node, or an instance with none",
        ),
        (is_short || any(&|i| i.member.weight <= surplus), "is not at its desired capacity"),
        (
            record.is_some_and(|record| !record.replacements.is_empty() || record.spot.hold.is_some() && is_tagged),
            "has work in its record",
        ),
        (record.is_some_and(|record| record.overshoot.is_some()), "has a spare to watch for in its record"),
        (
            record.is_some_and(|record| record.raised_max.is_some()) && group.desired <= account.sizes.max,
            "has a raised max in its record",
        ),
        (
            group.on_demand_target().is_some_and(|target| !case.runs_on_demand(target)),
            "has a split that is not its fleet's",
        ),
    ])
}

/// Judged last, so that an excuse is counted only for how the group ends.
fn not_the_owners(case: Case) -> Option<&'static str> {
    let Case { group, account, .. } = case;
    if group.desired > account.sizes.desired() && !account.wish().stops_replacements() && has_growth_noted(case) {
        return Some("has yet to give back what a stop has added");
    }
    let is_within_leeway = |ours: u32, theirs| case.ledger.excuses.cover(ours.abs_diff(theirs), account.sizes.leeway());
    let is_room_used = case.excuse(Excuse::RoomUsed, group.max > account.sizes.max && group.max == group.desired);
    let has_hook = group.hooks.ours && account.wish().market.is_none();
    let record = record_of(case.world, &group.name);
    let is_forgotten = account.record_lost_at.is_some() && !record.is_some_and(|record| record.hook);
    first([
        (!is_within_leeway(group.desired, account.sizes.desired()), "has another desired than the owner's"),
        (!is_room_used && !is_within_leeway(group.max, account.sizes.max), "has another max than the owner's"),
        (has_hook && !case.excuse(Excuse::RecordLost, is_forgotten), "has our hook and no tag"),
    ])
}

fn has_growth_noted(Case { world, group, .. }: Case) -> bool {
    let annex = record_of(world, &group.name).and(world.annexes.get(&group.name));
    annex.is_some_and(|annex| !serde_json::to_value(&annex.notes).unwrap()["growth"].is_null())
}

fn unfulfilled(case: Case, cheap: bool) -> Option<&'static str> {
    let Case { world, group, account, .. } = case;
    let wish = account.wish();
    wish.market?;
    let (base, percent) = account.share(cheap);
    let launched = world.catalog.resolve(&group.launch.source())?;
    let declared = world.catalog.resolve(&group.declared.source())?;
    let launches_wish = match &group.launch {
        Launch::Mixed(policy) => {
            wish.not_terminate || (policy.split.base, policy.split.percent) == (base.min(group.max), percent)
        }
        Launch::Plain(_) => {
            (percent == 100) == (launched.purchase.market() == Market::OnDemand)
                && (percent == 100 || base + percent == 0)
        }
    };
    let launches_types = group.launch.mixed().map_or(wish.types.is_empty(), |policy| {
        let types = policy.overrides.iter().filter_map(|entry| entry.instance_type.as_ref()).map(|name| name.as_str());
        let owners = group.declared.mixed().is_none_or(|declared| declared.overrides == policy.overrides);
        if wish.types.is_empty() { owners } else { types.eq(wish.types.iter().copied()) }
    });
    let owners_will_do = !matches!(account.shape, Shape::Mixed(_))
        && group.launch.mixed().is_none()
        && launched.purchase == declared.purchase;
    first([
        (group.instances.iter().any(|i| case.is_requested(i)), "runs a node whose replacement was asked for"),
        (!launches_wish, "launches the wrong market"),
        (
            if wish.asks_for_stand_ins() { !stand_ins::are_listed(case) } else { !launches_types },
            "launches the wrong types",
        ),
        (launched.content != declared.content, "launches an old image"),
        (owners_will_do && group.launch != group.declared, "is on a copy where the owner's own would do"),
        (!wish.not_terminate && !case.runs_wished_markets(cheap), "runs the wrong market"),
        (
            !wish.not_terminate && !group.instances.iter().all(|i| case.is_as_wished(i)),
            "runs a wrong type or an old image",
        ),
    ])
}

fn unused_copy(run: &Run) -> Option<String> {
    let (world, checker) = (run.sim.world.look(), run.checker());
    let is_used = |name: &str| {
        world.groups.iter().any(|group| group.launch.source().name() == name)
            || world.instances().any(|i| i.member.source.as_ref().is_some_and(|source| source.name() == name))
    };
    // A group with neither tag nor record is not looked at again.
    let is_forgotten = |name: &str| {
        let mut makers = checker.ledger.accounts.iter().filter(|account| account.copies.contains(name));
        let applies = makers.any(|account| account.record_lost_at.is_some() && account.wish().market.is_none());
        checker.ledger.excuses.grant(Excuse::RecordLost, applies)
    };
    let mut copies = world.catalog.sources.keys().filter(|name| name.starts_with("minion-manager-"));
    copies.find(|name| !is_used(name) && !is_forgotten(name)).map(|unused| format!("the unused copy {unused} is left"))
}
