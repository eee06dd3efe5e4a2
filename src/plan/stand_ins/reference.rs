//! A stand-in's saving is measured against what the owner would have run.

use super::suitable::is_of_its_size;
use crate::{
    model::{Group, InstanceType, Member, Platform, Price, Product, Snapshot, Wishes},
    plan::view::View,
};

/// What an instance's saving is measured against: the on-demand price of its type, or for a stand-in, of the owner's.
pub(crate) fn list_price(snapshot: &Snapshot, group: &Group, member: &Member) -> Option<Price> {
    let (instance_type, platform) =
        (reference_type(snapshot, group, member).clone(), snapshot.machines.get(&member.id)?.platform);
    snapshot.catalog.on_demand_prices.last_known(&Product { instance_type, platform }).copied()
}

/// The instance's own type, or for a stand-in, the owner's.
pub(crate) fn reference_type<'a>(snapshot: &'a Snapshot, group: &Group, member: &'a Member) -> &'a InstanceType {
    let size = |name| snapshot.catalog.types.last_known(name);
    let is_alike = |own: &&'a InstanceType| {
        size(*own).zip(size(&member.instance_type)).is_some_and(|(own, other)| is_of_its_size(own, other))
    };
    in_place_of(snapshot, group, member).filter(is_alike).unwrap_or(&member.instance_type)
}

/// Asks for what [`list_price`] needs.
pub fn ask_for_reference(view: &View<'_>, member: &Member, platform: Platform) {
    if let Some(own) = in_place_of(view.snapshot, view.group, member) {
        view.type_info(own);
        view.type_info(&member.instance_type);
        view.on_demand_price(&Product { instance_type: own.clone(), platform });
    }
}

/// The owner's first type, if neither their settings nor their tag name the instance's.
fn in_place_of<'a>(snapshot: &'a Snapshot, group: &Group, member: &Member) -> Option<&'a InstanceType> {
    let original = &snapshot.records.get(&group.name)?.record.as_ref().ok()?.original;
    let overrides = original.mixed().map_or(&[][..], |policy| &policy.overrides);
    let own = match overrides.first() {
        Some(first) => first.instance_type.as_ref(),
        None => snapshot.catalog.blueprints.last_known(&original.source())?.instance_type.as_ref(),
    };
    let is_tagged =
        || Wishes::from_tags(&group.tags).and_then(Result::ok).is_some_and(|it| !it.policy.instance_types.is_empty());
    let is_listed = overrides.iter().any(|entry| entry.instance_type.as_ref() == Some(&member.instance_type));
    own.filter(|own| **own != member.instance_type && !is_listed && !is_tagged())
}
