//! Switching a launch configuration or a plain launch template: by pointing the group at our copy of it.

use super::target::Target;
use crate::{
    model::{CopyKind, CopySpec, Launch, Market, Purchase, Purpose, Source},
    plan::{desired::Goal, situation::Situation},
};

pub fn target(at: Situation<'_>, goal: &Goal, market: Market) -> Option<Target> {
    if at.view.purpose == Purpose::ManagedNodeGroup {
        return None;
    }
    let (kind, max_price) = match goal.blueprint.source {
        // Having a price is the only way in which a launch configuration asks for spot.
        Source::Configuration(_) if market == Market::Spot => (CopyKind::Configuration, Some(goal.bid?)),
        Source::Configuration(_) => (CopyKind::Configuration, None),
        Source::Template(_) => (CopyKind::Template, goal.policy().max_price.or(goal.blueprint.purchase.max_price())),
    };
    let purchase = match market {
        Market::Spot => Purchase::Spot { max_price },
        Market::OnDemand => Purchase::OnDemand,
    };
    let (source, copy) = source(at, goal, kind, purchase);
    Some(Target { launch: Launch::Plain(source), copy })
}

/// The owner's own source, exactly as they wrote it, if that is what is wanted; otherwise a copy.
pub fn source(at: Situation<'_>, goal: &Goal, kind: CopyKind, purchase: Purchase) -> (Source, Option<CopySpec>) {
    let (blueprint, original) = (&goal.blueprint, at.state.launches.original.source());
    let is_kind = matches!(blueprint.source, Source::Template(_)) == (kind == CopyKind::Template);
    if is_kind && blueprint.purchase == purchase {
        let original_is_deleted = blueprint.source.name() != original.name();
        return (if original_is_deleted { blueprint.source.clone() } else { original }, None);
    }
    let spec = CopySpec::new(&at.view.snapshot.cluster, &at.view.group.name, kind, &original, blueprint, purchase);
    (spec.copy.clone(), Some(spec))
}
