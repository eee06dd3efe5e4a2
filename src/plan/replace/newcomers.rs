//! Which new instance stands in for which victim, and whether the group can do without the victim yet.

use super::proof;
use crate::{
    model::{InstanceId, Lifecycle, Market, Method, Phase, Replacement},
    plan::{draft::Draft, fleet::Instance, stance::Stance},
};

/// A shortfall in capacity units, by who made it.
#[derive(Default)]
pub struct Gaps {
    /// Made by our replacements, for newcomers of each market.
    pub spot: u32,
    pub on_demand: u32,
    /// Made by anybody else.
    pub real: u32,
}

/// The gaps in the group as it was read.
pub fn gaps(draft: &Draft<'_, '_>) -> Gaps {
    divide(draft, draft.fleet.short(), |replacement| is_open(draft, replacement))
}

/// The gaps once this pass's writes have left the group `short`.
pub fn planned_gaps(draft: &Draft<'_, '_>, short: u32) -> Gaps {
    let writes = &draft.writes;
    divide(draft, short, |replacement| match (replacement.method, replacement.phase) {
        (Method::Surge, Phase::Starting) => writes.desired.is_some(),
        (Method::TerminateFirst, _) => writes.terminate.is_some(),
        (_, Phase::Withdrawing { .. }) if writes.desired.is_some() => false,
        _ => is_open(draft, replacement) || writes.standby.contains(&replacement.victim),
    })
}

fn divide(draft: &Draft<'_, '_>, short: u32, is_open: impl Fn(&Replacement) -> bool) -> Gaps {
    let mut gaps = Gaps { real: short, ..Gaps::default() };
    for replacement in
        draft.record.replacements.iter().filter(|r| short > 0 && r.method != Method::Discard && is_open(r))
    {
        let gap = replacement.weight.saturating_sub(credited(draft, replacement, |_| true)).min(gaps.real);
        gaps.real -= gap;
        *(if replacement.market == Market::Spot { &mut gaps.spot } else { &mut gaps.on_demand }) += gap;
    }
    gaps
}

/// Whether the replacement has given AWS a reason to launch, as far as the group shows.
fn is_open(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    let victim_counts = draft.fleet.get(&replacement.victim).is_some_and(|victim| victim.is_counted());
    match (replacement.method, replacement.phase) {
        (Method::TerminateFirst | Method::Discard, _) => false,
        (Method::Surge, Phase::Starting) => has_raised(draft, replacement),
        (_, Phase::Withdrawing { from, .. }) => draft.group.desired == from,
        (Method::Surge, _) | (_, Phase::Returning { desired: Some(_) }) => true,
        (Method::Standby, _) => !victim_counts,
    }
}

/// How much of desired, as it was read, is this replacement's doing.
fn raise(draft: &Draft<'_, '_>, replacement: &Replacement) -> u32 {
    let victim = draft.fleet.get(&replacement.victim);
    let raised = match (replacement.method, replacement.phase) {
        (_, Phase::Withdrawing { from, to, .. }) if draft.group.desired == from => return from.saturating_sub(to),
        (Method::Surge, Phase::Awaiting) => true,
        (_, Phase::SteppingAside) => {
            victim.is_none_or(|victim| victim.is_counted() || victim.member.lifecycle.is_ending())
        }
        (_, Phase::Returning { desired: Some(_) }) => victim.is_some_and(|victim| victim.is_counted()),
        _ => false,
    };
    if raised { replacement.weight } else { 0 }
}

/// Desired without the raises that we have seen take effect.
pub fn owners_desired(draft: &Draft<'_, '_>) -> u32 {
    let raised: u32 = draft.record.replacements.iter().map(|replacement| raise(draft, replacement)).sum();
    draft.group.desired.saturating_sub(raised)
}

/// Whether the raise that starts a surge shows on the group.
pub fn has_raised(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    owners_desired(draft) >= replacement.desired.saturating_add(replacement.weight)
}

/// False once somebody has lowered desired under a surge: they may have taken its raise back.
pub fn raise_stands(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    owners_desired(draft) >= replacement.desired
}

pub fn credited<'a>(draft: &Draft<'a, '_>, replacement: &Replacement, which: impl Fn(&Instance<'a>) -> bool) -> u32 {
    own(draft, replacement).filter(which).map(|newcomer| newcomer.weight()).sum()
}

pub fn own<'a>(draft: &Draft<'a, '_>, replacement: &Replacement) -> impl Iterator<Item = Instance<'a>> {
    replacement.newcomers.iter().filter_map(|id| draft.fleet.get(id))
}

/// Members that have come since the latest replacement began, and stand in for nobody.
pub fn strangers<'a>(draft: &Draft<'a, '_>) -> impl Iterator<Item = Instance<'a>> {
    let is_spoken_for = |id| draft.is_victim(id) || draft.is_newcomer(id);
    draft
        .fleet
        .counted()
        .filter(move |i| !i.warned && !draft.record.veterans.contains(i.id()) && !is_spoken_for(i.id()))
}

/// Drops the newcomers that have gone or been warned, and gives each open replacement what it still lacks.
pub fn credit_newcomers<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'a>) {
    for index in 0..draft.record.replacements.len() {
        let Some(mut replacement) = draft.record.replacements.get(index).cloned() else { continue };
        let fleet = draft.fleet;
        let reclaimed = replacement.newcomers.iter().any(|id| match fleet.staying(id) {
            Some(newcomer) => newcomer.warned,
            // cluster-autoscaler lowers desired as it removes a node; a reclaim does not.
            None => owners_desired(draft) >= replacement.desired,
        });
        if reclaimed && let Some(goal) = stance.goal() {
            proof::newcomer_was_reclaimed(draft, goal, &replacement);
        }
        replacement
            .newcomers
            .retain(|id| fleet.get(id).is_some_and(|newcomer| newcomer.is_counted() && !newcomer.warned));
        // An undo takes back whatever its gap drew, and a victim that has been covered once takes any stand-in.
        let is_choosy = matches!(replacement.phase, Phase::Starting | Phase::Awaiting | Phase::SteppingAside);
        let market = replacement.market;
        credit(draft, &mut replacement, |stranger| !is_choosy || stranger.market() == Some(market));
        if let Some(slot) = draft.record.replacements.get_mut(index) {
            *slot = replacement;
        }
    }
    if let Some(goal) = stance.goal() {
        proof::follow(draft, goal);
    }
}

/// A victim that nodes of the wrong market have covered keeps them. Were they replaced in their turn before it had gone,
/// it would lose its place, return to service beside them, and leave the group a node larger.
pub fn accept_stand_ins(draft: &Draft<'_, '_>, replacement: &mut Replacement) {
    if replacement.newcomers.is_empty() {
        credit(draft, replacement, Instance::is_serving);
    }
}

fn credit<'a>(draft: &Draft<'a, '_>, replacement: &mut Replacement, suits: impl Fn(&Instance<'a>) -> bool) {
    let zone = draft.fleet.get(&replacement.victim).map(|victim| &victim.member.zone);
    while is_open(draft, replacement) && credited(draft, replacement, |_| true) < replacement.weight {
        let free = strangers(draft).filter(|i| suits(i) && !replacement.newcomers.contains(i.id()));
        let Some(best) = free.min_by_key(|i| (Some(&i.member.zone) != zone, !i.usable)) else { break };
        replacement.newcomers.push(best.id().clone());
    }
}

/// Whether something has come in the victim's place. With weights that can be no launch at all; but a group that is
/// full only because desired was lowered has had no replacement.
pub fn is_filled(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    let staying: u32 =
        draft.fleet.counted().filter(|i| !i.warned || *i.id() == replacement.victim).map(|i| i.weight()).sum();
    matches!(replacement.method, Method::Discard | Method::TerminateFirst)
        || !replacement.newcomers.is_empty()
        || (staying >= draft.group.desired && owners_desired(draft) >= replacement.desired)
}

/// Whether AWS still has to launch something for it.
pub fn is_wanting(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    let partly = draft.fleet.short() > 0 && credited(draft, replacement, |_| true) < replacement.weight;
    !is_filled(draft, replacement) || (partly && !replacement.newcomers.is_empty())
}

/// Whether the victim's pods have somewhere to go: its own newcomers are usable, and so is all of desired.
pub fn is_covered(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    if replacement.method == Method::TerminateFirst {
        return draft.context.control_plane.can_spare(&replacement.victim);
    }
    let excused = |instance: &Instance<'_>| {
        *instance.id() == replacement.victim || (replacement.excused.contains(instance.id()) && !instance.warned)
    };
    let usable = draft.fleet.counted().filter(|instance| instance.is_serving() || excused(instance));
    let usable: u32 = usable.map(|instance| instance.weight()).sum();

    // Other victims that have not begun to drain cover their own gaps.
    let others =
        draft.record.replacements.iter().filter(|other| other.victim != replacement.victim && is_open(draft, other));
    let still_serving = others.filter(|other| {
        let serves = |victim: Instance<'_>| victim.usable && (victim.is(Lifecycle::Standby) || victim.is_counted());
        !other.is_draining() && draft.fleet.get(&other.victim).is_some_and(serves)
    });
    let (mut joining, mut unlaunched) = (0, 0);
    for other in still_serving {
        let (all, serving) =
            (credited(draft, other, |_| true).min(other.weight), credited(draft, other, Instance::is_serving));
        joining += all.saturating_sub(serving);
        unlaunched += other.weight - all;
    }
    let lent = joining + unlaunched.min(draft.fleet.short());
    // A victim in standby serves pods, but no load balancer.
    let has_other_target = || draft.fleet.iter().any(|other| other.is_serving() && *other.id() != replacement.victim);
    is_filled(draft, replacement)
        && (replacement.method != Method::Surge || has_other_target())
        && own(draft, replacement).all(|newcomer| newcomer.is_serving())
        && usable + lent >= draft.group.desired
}

/// The members that a replacement does not wait for: unusable, and past the time in which they could have joined.
pub fn excusable(draft: &Draft<'_, '_>) -> Vec<InstanceId> {
    let lost =
        draft.fleet.counted().filter(|instance| !instance.usable && !instance.warned && !is_joining(draft, *instance));
    lost.map(|instance| instance.id().clone()).filter(|id| !draft.is_newcomer(id)).collect()
}

/// It is young and not usable, and nobody has cordoned it: it is still to be expected.
pub fn is_joining(draft: &Draft<'_, '_>, instance: Instance<'_>) -> bool {
    let set_aside = instance.node.is_some_and(|node| node.marks.flags.cordoned || node.doomed);
    !instance.is_serving() && !set_aside && !instance.has_lived(draft.context, draft.settings.join_timeout)
}
