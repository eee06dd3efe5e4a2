//! The step before the groups are planned: what each keeps on-demand. It counts every group as it was last read, since
//! a pass over the busy ones must not hand them the others' commitments.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    choice::{Choice, Floor, Movable},
    terms::Terms,
};
use crate::{
    model::{
        CommitmentMode, Commitments, Group, GroupName, Idle, InstanceId, InstanceType, Price, Product, Split, TAG,
        clusters_named,
    },
    plan::decision::Inputs,
};

/// What commitments ask of one group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kept {
    /// The least on-demand base. Zero where the group's own share is enough.
    pub base: u32,
    /// The nodes that match the commitments: they do not go to spot, and are the first to come back.
    pub nodes: BTreeSet<InstanceId>,
    /// No reading tells yet, so nothing may move to spot.
    pub is_unknown: bool,
}

pub fn allot(inputs: &Inputs<'_>) -> BTreeMap<GroupName, Kept> {
    let (options, readings) = (&inputs.options.commitments, &inputs.survey.commitments);
    let uses = options.mode == CommitmentMode::Use;
    if !uses && options.on_demand_floor.is_zero() {
        return BTreeMap::new();
    }
    let (groups, prices) = (movable(inputs), list_prices(inputs));
    let floors = |reading: Option<&Commitments>| {
        let mut choice = Choice::new(&groups, &prices);
        reading.into_iter().for_each(|reading| _ = choice.use_up(reading, options.share));
        Price::new(options.on_demand_floor).into_iter().for_each(|worth| choice.reach(worth));
        choice.floors()
    };
    let good = if uses { readings.good() } else { &[] };
    let mut latest = floors(good.first());
    // The count rises at once, and falls when two readings agree.
    for (name, earlier) in
        good.get(1).filter(|earlier| good.first() != Some(earlier)).map(|it| floors(Some(it))).unwrap_or_default()
    {
        let floor = latest.entry(name).or_default();
        if earlier.capacity > floor.capacity {
            *floor = earlier;
        }
    }
    let kept = tagged(inputs).map(|(group, terms)| {
        let Floor { capacity, nodes } = latest.remove(&group.name).unwrap_or_default();
        let (Some(terms), Some(movable)) = (terms, groups.get(&group.name)) else {
            return (group.name.clone(), Kept { base: noted_base(inputs, group), nodes, is_unknown: false });
        };
        let is_unknown = uses && (good.is_empty() || !types_of(movable).all(|it| readings.knows(it)));
        let base = least_base(terms.split, group.desired, capacity);
        // The last reading of the process before this one stands in for the earlier of the two.
        let is_settled = !uses || (good.len() > 1 && !is_unknown);
        let base = if is_settled { base } else { base.max(noted_base(inputs, group)) };
        (group.name.clone(), Kept { base, nodes, is_unknown })
    });
    kept.collect()
}

/// What the tags leave idle, for the groups that leave any. None until commitments have been read.
pub fn idle(inputs: &Inputs<'_>) -> Option<BTreeMap<GroupName, Idle>> {
    let (options, latest) = (&inputs.options.commitments, inputs.survey.commitments.good().first()?);
    if options.mode == CommitmentMode::Use || latest.is_empty() {
        return Some(BTreeMap::new());
    }
    let (groups, prices) = (movable(inputs), list_prices(inputs));
    let mut choice = Choice::new(&groups, &prices);
    Price::new(options.on_demand_floor).into_iter().for_each(|worth| choice.reach(worth));
    let mut idle = choice.use_up(latest, options.share);
    idle.retain(|name, _| groups.get(name).is_some_and(|group| !group.stays));
    Some(idle)
}

/// The types that our groups run or launch on-demand. None if no group is ours to move.
pub fn types(inputs: &Inputs<'_>) -> Option<BTreeSet<InstanceType>> {
    let groups = tagged(inputs).filter_map(|(group, terms)| Some(terms?.movable(inputs.snapshot, group)));
    let mut types = groups.map(|group| types_of(&group).dedup().cloned().collect_vec()).peekable();
    types.peek()?;
    Some(types.flatten().collect())
}

/// With their terms, if they are `use-spot` and not left alone.
fn tagged<'a>(inputs: &Inputs<'a>) -> impl Iterator<Item = (&'a Group, Option<Terms>)> {
    let Inputs { snapshot, settings, .. } = *inputs;
    let is_ours = move |group: &&Group| {
        group.tags.contains_key(TAG) && clusters_named(&group.tags).any(|cluster| cluster == snapshot.cluster)
    };
    let groups = snapshot.groups.values().map(|observed| &observed.group).filter(is_ours);
    groups.map(move |group| (group, Terms::of(snapshot, group, settings.manage_control_plane).ok().flatten()))
}

fn movable(inputs: &Inputs<'_>) -> BTreeMap<GroupName, Movable> {
    tagged(inputs)
        .filter_map(|(group, terms)| Some((group.name.clone(), terms?.movable(inputs.snapshot, group))))
        .collect()
}

fn types_of(group: &Movable) -> impl Iterator<Item = &InstanceType> {
    group.nodes.iter().map(|node| &node.usage.product.instance_type)
}

fn list_prices<'a>(inputs: &Inputs<'a>) -> impl Fn(&Product) -> Option<Price> + use<'a> {
    let prices = &inputs.snapshot.catalog.on_demand_prices;
    move |product| prices.last_known(product).copied()
}

fn noted_base(inputs: &Inputs<'_>, group: &Group) -> u32 {
    inputs.survey.annexes.get(&group.name).map_or(0, |annex| annex.notes.committed_base)
}

/// The owner's percentage counts towards the capacity too.
fn least_base(split: Split, desired: u32, capacity: u32) -> u32 {
    (0..capacity).find(|base| Split { base: *base, ..split }.on_demand(desired) >= capacity).unwrap_or(capacity)
}
