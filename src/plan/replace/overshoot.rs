//! With weights, a newcomer can be heavier than its victim, and leave the group a whole node above desired. AWS would
//! scale one in undrained, so our protection stays on until we have retired one ourselves.

use super::{
    blockers,
    choose::{self, Balance},
    newcomers, start,
};
use crate::{
    model::{Lifecycle, Method, Notice, Phase, Reason},
    plan::{draft::Draft, fleet::Instance, goal::Goal, sizes, stance::Stance},
};

/// Called as we give AWS a reason to launch, or bring a victim back.
pub fn expect(draft: &mut Draft<'_, '_>) {
    let overrides = draft.group.launch.mixed().map_or(&[][..], |policy| &policy.overrides);
    if draft.group.traits.sized_by_attribute
        || overrides.iter().any(|entry| entry.weight.is_some_and(|weight| weight > 1))
        || draft.fleet.iter().any(|instance| instance.weight() > 1)
    {
        draft.record.overshoot = Some(newcomers::owners_desired(draft));
    }
}

pub fn settle_overshoot<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'a>) {
    let Some(desired) = draft.record.overshoot else { return };
    if newcomers::owners_desired(draft) < desired {
        // The owner wants fewer nodes, and that scale-in is not ours to hold up.
        draft.record.overshoot = None;
    }
    if draft.record.overshoot.is_none() || draft.record.turns_taken() > 0 {
        return;
    }
    let is_ours =
        |instance: &Instance<'_>| !instance.member.protected || draft.record.protected.contains_key(instance.id());
    let spare: Vec<_> = draft.fleet.counted().filter(|i| i.weight() <= draft.fleet.surplus() && is_ours(i)).collect();
    match (spare.iter().map(Instance::weight).min(), stance.goal()) {
        (None, _) => draft.record.overshoot = None,
        (Some(lightest), _) if stance.stops_replacements() => grow(draft, draft.fleet.capacity + 1 - lightest),
        (Some(_), Some(goal)) => retire(draft, goal, spare),
        (Some(_), None) => {}
    }
}

/// Nothing is terminated once the operator has said stop.
fn grow(draft: &mut Draft<'_, '_>, desired: u32) {
    sizes::make_room(draft, desired);
    draft.writes.desired = Some(desired);
    draft.tell(Notice::LeftLarger { desired, max: draft.group.max.max(desired) });
}

/// One that does not match if there is one, and never one that the on-demand share needs while another will do.
fn retire<'a>(draft: &mut Draft<'a, '_>, goal: &Goal<'a>, mut spare: Vec<Instance<'a>>) {
    let mismatched = choose::candidates(draft, goal, Balance::new(draft, goal));
    spare.retain(|instance| instance.is(Lifecycle::InService) && !instance.warned && !draft.is_newcomer(instance.id()));
    spare.sort_by_key(|instance| {
        let turn = mismatched.iter().position(|candidate| candidate.instance.id() == instance.id());
        (turn.is_none(), turn, instance.is_on_demand())
    });
    for instance in spare {
        if instance.is_serving() && !can_do_without(draft, instance) {
            draft.wait(Reason::AwaitingNewcomer(instance.name()));
            continue;
        }
        let Some(pods) = draft.pods_if_any(instance.node.map(|node| &node.name)) else { return };
        match instance.node.and_then(|_| blockers::of_node(draft, instance)).or_else(|| blockers::of_pods(pods)) {
            Some(blocker) => draft.wait(Reason::NodeBlocked(instance.name(), blocker)),
            None => return start::record(draft, instance, Method::Discard, Phase::Starting, goal.aim, goal.aim),
        }
    }
}

/// Nodes that somebody has cordoned are not waited for, but a heavier newcomer that has yet to serve is.
fn can_do_without(draft: &Draft<'_, '_>, spare: Instance<'_>) -> bool {
    let others = || draft.fleet.counted().filter(|other| other.id() != spare.id() && !other.warned);
    let is_cordoned = |other: &Instance<'_>| other.node.is_some_and(|node| node.marks.flags.cordoned);
    let capacity: u32 =
        others().filter(|other| other.is_serving() || is_cordoned(other)).map(|other| other.weight()).sum();
    capacity >= draft.group.desired && (draft.group.desired == 0 || others().any(|other| other.is_serving()))
}
