//! What we borrow from a group while its size is in motion: room under max, and scale-in protection.

use super::{draft::Draft, fleet::Instance, stance::Stance, switch};
use crate::model::{CloudWrite, Lifecycle, Method, Phase, RaisedMax, Reason};

/// Raises max, if `desired` would not fit under it.
pub fn make_room(draft: &mut Draft<'_, '_>, desired: u32) {
    if desired > draft.group.max {
        let before = draft.record.raised_max;
        let theirs = before.map_or(draft.group.max, |raised| raised.theirs);
        let ours = before.map_or(desired, |raised| raised.ours.max(desired));
        draft.record.raised_max = Some(RaisedMax { theirs, ours, at: draft.now });
        draft.writes.max = Some(desired);
    }
}

/// Forgets our raise once it is gone from the group, by our hand or the owner's.
pub fn follow_max(draft: &mut Draft<'_, '_>) {
    let max = draft.group.max;
    draft.record.raised_max = draft.record.raised_max.filter(|raised| {
        (raised.theirs..=raised.ours).contains(&max) && (max > raised.theirs || !draft.would_show(raised.at))
    });
}

pub fn restore_max(draft: &mut Draft<'_, '_>, stance: &Stance<'_>) {
    let Some(raised) = draft.record.raised_max.filter(|raised| draft.group.max > raised.theirs) else { return };
    let in_use = draft
        .record
        .replacements
        .iter()
        .any(|replacement| replacement.method == Method::Surge || replacement.is_being_undone());
    if in_use || draft.writes.shift.is_some() {
        return;
    }
    // A max below desired would lower desired, and AWS would pick a node to terminate.
    let lowest = raised.theirs.max(draft.group.desired).max(draft.writes.desired.unwrap_or(0));
    if lowest > raised.theirs && stance.is_untagged() {
        draft.record.raised_max = None;
        return;
    } else if lowest > raised.theirs {
        draft.wait(Reason::MaxRaised(raised.theirs));
    }
    if lowest < draft.group.max && (draft.group.launch.mixed().is_none() || draft.fleet.unknown().is_none()) {
        draft.writes.max = Some(lowest);
        draft.writes.guarded = true;
    }
}

/// Sets our scale-in protection when this pass calls for it, and lifts it once AWS has no reason left to pick a node.
pub fn guard(draft: &mut Draft<'_, '_>) {
    let (fleet, mut protected) = (draft.fleet, std::mem::take(&mut draft.record.protected));
    protected
        .retain(|id, at| fleet.staying(id).is_some_and(|instance| instance.member.protected || !draft.would_show(*at)));
    draft.record.protected = protected;
    if draft.writes.guarded {
        protect(draft);
    } else if may_lift(draft) {
        let ours = fleet
            .iter()
            .filter(|instance| instance.member.protected && draft.record.protected.contains_key(instance.id()));
        let ours = ours.filter(|instance| instance.is(Lifecycle::InService) || instance.is(Lifecycle::Standby));
        let mut ours: Vec<_> = ours.collect();
        // If AWS is going to take one, it is offered those without pods first.
        let is_idle = |i: &Instance<'_>| {
            i.node.is_none() && i.is_counted() && i.weight() <= fleet.surplus() && !draft.is_newcomer(i.id())
        };
        if ours.iter().any(is_idle) {
            ours.retain(is_idle);
        }
        let ours: Vec<_> = ours.iter().map(|instance| instance.id().clone()).collect();
        if !ours.is_empty() {
            draft.write(CloudWrite::Unprotect(ours));
        }
    }
}

/// A stranger that is not a node yet has no pods, and stays unprotected: if a launch slips in, AWS takes that one back.
fn protect(draft: &mut Draft<'_, '_>) {
    let exposed = draft.fleet.iter().filter(|instance| {
        instance.is(Lifecycle::InService)
            && !draft.is_protected(*instance)
            && (instance.node.is_some() || draft.is_newcomer(instance.id()) || draft.is_victim(instance.id()))
    });
    draft.writes.protect = exposed.map(|instance| instance.id().clone()).collect();
    draft.record.protected.extend(draft.writes.protect.iter().map(|id| (id.clone(), draft.now)));
    let writes = &draft.writes;
    if writes.desired.is_some()
        || writes.max.is_some()
        || writes.shift.is_some()
        || writes.launch.is_some()
        || !writes.standby.is_empty()
    {
        draft.record.protected.values_mut().for_each(|at| *at = draft.now);
    }
}

fn may_lift(draft: &Draft<'_, '_>) -> bool {
    let Some(last_set) = draft.record.protected.values().copied().max() else { return false };
    let in_motion = draft.record.replacements.iter().any(|replacement| {
        replacement.method == Method::Surge || replacement.is_being_undone() || replacement.phase == Phase::Starting
    });
    if in_motion || draft.record.overshoot.is_some() || !draft.would_show(last_set) {
        return false;
    }
    // A surplus of protected instances alone is the owner's scale-in, which we must not hold up.
    let slipped_in = draft
        .fleet
        .counted()
        .any(|instance| (!instance.member.protected || instance.warned) && instance.weight() <= draft.fleet.surplus());
    let at_rest = !slipped_in && draft.writes.launch.is_none() && switch::split_describes_fleet(draft);
    at_rest || draft.context.has_passed(draft.settings.join_timeout, last_set)
}
