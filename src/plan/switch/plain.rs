//! Switching a launch configuration or a plain launch template: by pointing the group at our copy of it.

use super::Target;
use crate::{
    model::{CopyKind, CopySpec, Launch, Market, Purchase, Purpose, Source},
    plan::{draft::Draft, goal::Goal},
};

pub fn target(draft: &Draft<'_, '_>, goal: &Goal<'_>, market: Market) -> Option<Target> {
    if draft.purpose == Purpose::ManagedNodeGroup {
        return None;
    }
    let (kind, max_price) = match goal.blueprint.source {
        // Having a price is the only way in which a launch configuration asks for spot.
        Source::Configuration(_) if market == Market::Spot => (CopyKind::Configuration, Some(goal.bid?)),
        Source::Configuration(_) => (CopyKind::Configuration, None),
        Source::Template(_) => (CopyKind::Template, goal.policy.max_price.or(goal.blueprint.purchase.max_price())),
    };
    let purchase = match market {
        Market::Spot => Purchase::Spot { max_price },
        Market::OnDemand => Purchase::OnDemand,
    };
    let (source, copy) = source(draft, goal, kind, purchase);
    Some(Target { launch: Launch::Plain(source), copy })
}

/// The owner's own source, exactly as they wrote it, if that is what is wanted; otherwise a copy.
pub fn source(
    draft: &Draft<'_, '_>,
    goal: &Goal<'_>,
    kind: CopyKind,
    purchase: Purchase,
) -> (Source, Option<CopySpec>) {
    let (blueprint, original) = (goal.blueprint, draft.record.original.source());
    let is_kind = matches!(blueprint.source, Source::Template(_)) == (kind == CopyKind::Template);
    if is_kind && blueprint.purchase == purchase {
        let stands_in = blueprint.source.name() != original.name();
        return (if stands_in { blueprint.source.clone() } else { original }, None);
    }
    let spec = CopySpec::new(&draft.context.snapshot.cluster, &draft.group.name, kind, &original, blueprint, purchase);
    (spec.copy.clone(), Some(spec))
}
