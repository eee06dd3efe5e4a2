//! Reading what it takes to choose among instance types, and how long it is kept.

use super::{ports::Cloud, reads::Round};
use crate::model::{FaultKind, SignedDuration, Timestamp, TypeFacts, TypeWant, minutes};

/// Only a zone that begins to offer a type, or a new type, changes any of it.
const LIFETIME: SignedDuration = minutes(6 * 60);
const RETRY: SignedDuration = minutes(1);
/// The right to list offerings may be missing for good.
const RETRY_DENIED: SignedDuration = minutes(15);

pub(super) fn ask<'a>(
    round: &mut Round<'_, 'a>,
    cloud: &'a impl Cloud,
    wants: Vec<TypeWant>,
    trusted_for: SignedDuration,
) {
    let (mut types, mut owners, mut sources, mut images) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for want in wants {
        match want {
            TypeWant::Details(name) => types.push(name),
            TypeWant::Lookalikes(name) => owners.push(name),
            TypeWant::LaunchDemands(source) => sources.push(source),
            TypeWant::ImageDemands(image) => images.push(image),
        }
    }
    round.lasting(
        "the accelerators of its instance types",
        types,
        trusted_for,
        |memory| &mut memory.survey.types.details,
        async move |keys| cloud.type_details(keys).await,
    );
    round.lasting(
        "the instance types of its size",
        owners,
        trusted_for,
        |memory| &mut memory.survey.types.lookalikes,
        async move |keys| cloud.lookalikes(keys).await,
    );
    round.lasting(
        "what its launch settings ask of an instance type",
        sources,
        trusted_for,
        |memory| &mut memory.survey.types.launch_demands,
        async move |keys| cloud.launch_demands(keys).await,
    );
    round.lasting(
        "what its image asks of an instance type",
        images,
        trusted_for,
        |memory| &mut memory.survey.types.image_demands,
        async move |keys| cloud.image_demands(keys).await,
    );
}

/// A pass over busy groups renews nothing but what it failed to read.
pub(super) fn expire(facts: &mut TypeFacts, now: Timestamp, full: bool) {
    let lifetime = |found| match (found, full) {
        (false, _) => RETRY,
        (true, true) => LIFETIME,
        (true, false) => SignedDuration::MAX,
    };
    facts.details.expire(now, |_, found| lifetime(found));
    let is_denied = facts.lookalikes.faults().any(|fault| fault.kind == FaultKind::Denied);
    facts.lookalikes.expire(now, |_, found| if is_denied && !found { RETRY_DENIED } else { lifetime(found) });
    facts.launch_demands.expire(now, |_, found| lifetime(found));
    facts.image_demands.expire(now, |_, found| lifetime(found));
}

pub(super) fn sweep(facts: &mut TypeFacts) {
    facts.details.sweep();
    facts.lookalikes.sweep();
    facts.launch_demands.sweep();
    facts.image_demands.sweep();
}
