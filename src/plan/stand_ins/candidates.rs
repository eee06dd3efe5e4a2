//! The types that could stand in for a group's, as far as EC2 and the owner's launch settings say.

use super::suitable::{Needs, Sifted, sift};
use crate::{
    model::{
        Blueprint, Facts, Launch, Override, Purpose, Reason, ShortageCause, Source, TypeWant, Want, Why, Wishes,
        some_of,
    },
    plan::view::View,
};

/// What keeps a group from having any stand-ins.
pub type Obstacle = &'static str;

/// The owner's own types, as a mixed policy lists them. Stand-ins are for the first.
pub fn owners_entries(view: &View<'_>, original: &Launch, blueprint: &Blueprint) -> Result<Vec<Override>, Obstacle> {
    let entries = listed_entries(original, blueprint)?;
    if view.purpose == Purpose::ManagedNodeGroup && original.mixed().is_none_or(|policy| policy.split.percent == 100) {
        return Err("a managed node group gets them only if it runs on spot");
    }
    Ok(entries)
}

/// The same, as far as the launch settings alone decide it.
pub fn listed_entries(original: &Launch, blueprint: &Blueprint) -> Result<Vec<Override>, Obstacle> {
    let policy = original.mixed();
    let entries = match policy.map(|policy| &policy.overrides[..]) {
        None | Some([]) => blueprint.instance_type.iter().cloned().map(Override::of).collect(),
        Some(overrides) => overrides.to_vec(),
    };
    if entries.is_empty() || entries.iter().any(|entry| entry.instance_type.is_none()) {
        Err("its types are chosen by attribute")
    } else if policy.is_some_and(|policy| policy.strategy.on_demand.as_deref() == Some("lowest-price")) {
        Err(
            "its on-demand allocation strategy is lowest-price, which would launch them on demand too; set it to prioritized",
        )
    } else {
        Ok(entries)
    }
}

/// Why the candidates are not known: a read has failed, or with None has yet to be made.
pub type Unknown = Option<Reason>;

pub fn candidates(
    view: &View<'_>,
    wishes: &Wishes,
    first: &Override,
    blueprint: &Blueprint,
) -> Result<Sifted, Unknown> {
    let own_template = first.template.clone().map(|template| view.blueprint(&Source::Template(template)).flatten());
    let (blueprint, own) = own_template.unwrap_or(Some(blueprint)).zip(first.instance_type.as_ref()).ok_or(None)?;
    // Everything is asked for before anything is judged, so that one round of reading serves.
    let facts = &view.survey.types;
    let lookalikes = look_up(view, &facts.lookalikes, own, TypeWant::Lookalikes);
    let launch = look_up(view, &facts.launch_demands, &blueprint.source, TypeWant::LaunchDemands);
    let image = first.image.as_ref().or(blueprint.image.as_ref());
    let image = image.map_or(Ok(None), |image| look_up(view, &facts.image_demands, image, TypeWant::ImageDemands));
    let (Some(lookalikes), Some(launch), image) = (lookalikes?, launch?, image?) else { return Ok(Sifted::default()) };
    let excluded = [&wishes.excluded_types, &view.cluster.inputs.options.stand_ins.exclude_types];
    Ok(sift(lookalikes, Needs { zones: &view.group.zones, launch, image, excluded: &excluded }))
}

/// Unlike the view's own look-ups, it leaves it to the caller whether a failed read is worth telling.
fn look_up<'a, K: Clone + Ord, V>(
    view: &View<'_>,
    facts: &'a Facts<K, V>,
    key: &K,
    want: fn(K) -> TypeWant,
) -> Result<Option<&'a V>, Unknown> {
    match facts.get(key) {
        Some(answer) => {
            answer.as_ref().map(Option::as_ref).map_err(|fault| Some(Reason::ReadFailed(fault.text.clone())))
        }
        None => {
            view.cluster.want(Want::Types(want(key.clone())));
            Err(None)
        }
    }
}

/// For a group that has not asked for stand-ins: those that it could have, while it is short of spot.
pub fn hint(view: &View<'_>, wishes: &Wishes, blueprint: &Blueprint) -> Option<Why> {
    // By the stored record, so that the pass that falls back does not wait for these reads.
    let record = view.stored.filter(|_| wishes.policy.instance_types.is_empty())?;
    let cause = record.spot.hold.map(|hold| hold.cause).or(record.spot.shortage.map(|shortage| shortage.cause));
    cause.filter(|cause| *cause != ShortageCause::Quota)?;
    let owners = owners_entries(view, &record.original, blueprint).ok()?;
    let mut types = candidates(view, wishes, owners.first()?, blueprint).ok()?.suitable;
    types.retain(|name| owners.iter().all(|entry| entry.instance_type.as_ref() != Some(name)));
    (!types.is_empty()).then(|| Why::StandInsWouldHelp(some_of(types)))
}
