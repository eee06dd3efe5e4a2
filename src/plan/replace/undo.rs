//! Taking a replacement back, without ever letting AWS pick a node to scale in.
//!
//! `ExitStandby` raises desired, so the undo has two halves: the victim returns, and then, with every node protected,
//! desired goes down again. A newcomer that is then surplus is drained and terminated like any victim.

use super::{Step, another_is_resizing, newcomers, overshoot, start};
use crate::{
    model::{CloudWrite, Lifecycle, Method, Notice, Phase, Reason, Replacement, Setback, Streak, Timestamp},
    plan::{
        draft::{Draft, Shift},
        fleet::Instance,
        sizes,
        stance::Stance,
    },
};

pub fn give_up(draft: &mut Draft<'_, '_>, replacement: &mut Replacement, setback: Setback) -> Step {
    if replacement.method == Method::Surge && another_is_resizing(draft, Some(replacement)) {
        return Step::Stay;
    }
    let stopped = setback == Setback::Stopped;
    tell(draft, replacement, setback);
    match replacement.method {
        Method::TerminateFirst => Step::End,
        Method::Surge if stopped && !replacement.newcomers.is_empty() => stay_larger(draft),
        Method::Surge => {
            // The next pass first credits it with whatever its raise has drawn, of any market.
            let raise = if newcomers::raise_stands(draft, replacement) { replacement.weight } else { 0 };
            replacement.phase = withdrawal(draft, draft.group.desired.saturating_sub(raise));
            replacement.since = draft.now;
            Step::Stay
        }
        Method::Standby | Method::Discard => Step::Go(Phase::Returning { desired: None }),
    }
}

pub fn tell(draft: &mut Draft<'_, '_>, replacement: &Replacement, setback: Setback) {
    if matches!(setback, Setback::JoinTimeout | Setback::Blocked(_) | Setback::Refused) {
        back_off(draft, replacement);
    }
    draft.tell(Notice::ReplacementFailed(replacement.subject(), setback));
}

pub fn back_off(draft: &mut Draft<'_, '_>, replacement: &Replacement) {
    let (fleet, record) = (draft.fleet, &mut draft.record);
    record.failures = Some(Streak::extended(record.failures, draft.now));
    record.passed_over.retain(|id| *id != replacement.victim && fleet.staying(id).is_some());
    record.passed_over.push(replacement.victim.clone());
}

fn withdrawal(draft: &Draft<'_, '_>, to: u32) -> Phase {
    Phase::Withdrawing { from: draft.group.desired, to, sent: None }
}

/// Nothing is terminated once the operator has said stop.
fn stay_larger(draft: &mut Draft<'_, '_>) -> Step {
    if draft.record.raised_max.is_some_and(|raised| draft.group.desired > raised.theirs) {
        draft.record.raised_max = None;
    }
    draft.tell(Notice::LeftLarger { desired: draft.group.desired, max: draft.group.max });
    Step::End
}

/// `before` is desired as it was when `ExitStandby` was last sent.
pub fn bring_back<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
    before: Option<u32>,
) -> Step {
    draft.wait(Reason::Undoing(replacement.subject()));
    if !victim.is_counted() {
        let can_exit = victim.is(Lifecycle::Standby)
            && !victim.is_dead()
            && !victim.warned
            && !draft.group.traits.launch_suspended;
        if can_exit && !another_is_resizing(draft, Some(replacement)) && draft.writes.standby.is_empty() {
            protect_in_standby(draft, victim);
            // With a surplus, AWS would scale it in as it returns.
            let exposed = before.is_none() && !draft.is_protected(victim) && victim.weight() <= draft.fleet.surplus();
            if !exposed || draft.context.has_passed(draft.settings.join_timeout, replacement.since) {
                exit_standby(draft, replacement, victim);
            }
        }
        return Step::Stay;
    }
    match before {
        None if draft.would_show(replacement.since) => Step::End,
        None => Step::Stay,
        Some(_) if stance.stops_replacements() && replacement.leaves_a_spare() => stay_larger(draft),
        Some(before) if draft.group.desired == before.saturating_add(replacement.weight) => {
            Step::Go(withdrawal(draft, before))
        }
        // Somebody else has written desired, and it stands.
        Some(_) => Step::Go(withdrawal(draft, draft.group.desired)),
    }
}

/// The victim has gone while it was being brought back. The raise of its exit outlives it.
pub fn after_loss(draft: &Draft<'_, '_>, replacement: &Replacement, before: u32) -> Step {
    if draft.group.desired == before.saturating_add(replacement.weight) {
        Step::Go(withdrawal(draft, before))
    } else {
        Step::End
    }
}

/// In a sequence of its own: should AWS refuse to protect an instance in standby, it is protected once it is back.
fn protect_in_standby(draft: &mut Draft<'_, '_>, victim: Instance<'_>) {
    if !draft.is_protected(victim) {
        draft.record.protected.insert(victim.id().clone(), draft.now);
        draft.write(CloudWrite::Protect(vec![victim.id().clone()]));
    }
}

fn exit_standby(draft: &mut Draft<'_, '_>, replacement: &mut Replacement, victim: Instance<'_>) {
    (replacement.phase, replacement.since) = (Phase::Returning { desired: Some(draft.group.desired) }, draft.now);
    sizes::make_room(draft, draft.group.desired + replacement.weight);
    // A scale-in that is already due is the owner's, and not ours to hold up.
    if !draft.fleet.counted().any(|instance| instance.weight() <= draft.fleet.surplus()) {
        overshoot::expect(draft);
    }
    draft.writes.guarded = true;
    draft.writes.shift = Some(Shift::Return(victim.id().clone()));
}

pub fn withdraw(
    draft: &mut Draft<'_, '_>,
    replacement: &mut Replacement,
    from: u32,
    goal: u32,
    sent: Option<Timestamp>,
) -> Step {
    let to = goal.max(floor(draft, replacement));
    if draft.group.desired == from && to < from {
        draft.wait(Reason::Undoing(replacement.subject()));
        draft.writes.guarded = true;
        // A pending instance cannot be protected, and may be a node by the time that AWS picks it.
        let exposed = newcomers::own(draft, replacement)
            .chain(draft.fleet.get(&replacement.victim))
            .any(|instance| instance.is(Lifecycle::Pending) && !instance.member.protected);
        let split_unknown = draft.group.launch.mixed().is_some() && draft.fleet.unknown().is_some();
        if sent.is_some_and(|sent| !draft.would_show(sent)) {
            draft.writes.resize_unseen = true;
        } else if !(exposed || split_unknown)
            || draft.context.has_passed(draft.settings.join_timeout, replacement.since)
        {
            replacement.phase = Phase::Withdrawing { from, to: goal, sent: Some(draft.now) };
            draft.writes.desired = Some(to);
        }
        return Step::Stay;
    }
    // AWS takes back by itself whatever has slipped in unprotected.
    let is_exposed = |i: &Instance<'_>| !i.member.protected && !draft.record.protected.contains_key(i.id());
    let slipped_in = newcomers::strangers(draft).filter(is_exposed).map(|stranger| stranger.weight());
    let mut surplus =
        slipped_in.fold(draft.fleet.surplus(), |surplus, weight| surplus.checked_sub(weight).unwrap_or(surplus));
    let newcomers: Vec<_> = newcomers::own(draft, replacement).collect();
    for newcomer in newcomers {
        if newcomer.weight() <= surplus {
            surplus -= newcomer.weight();
            start::record(draft, newcomer, Method::Discard, Phase::Starting, replacement.market, replacement.aim);
        } else {
            // It fills another replacement's gap, which must be able to claim it.
            draft.record.veterans.remove(newcomer.id());
        }
    }
    Step::End
}

/// Desired never goes so low that AWS could remove any member but our newcomers. If cluster-autoscaler has removed the
/// newcomer with a decrement, the place that it took was the victim's, and stays given back.
fn floor(draft: &Draft<'_, '_>, replacement: &Replacement) -> u32 {
    let is_expendable = |instance: &Instance<'_>| {
        let is_idle = instance.node.is_none()
            && !instance.member.protected
            && !draft.is_newcomer(instance.id())
            && !draft.is_victim(instance.id());
        instance.warned || is_idle || replacement.newcomers.contains(instance.id())
    };
    let others = || draft.fleet.counted().filter(|instance| !is_expendable(instance));
    let capacity: u32 = others().map(|instance| instance.weight()).sum();
    let lightest = others().map(|instance| instance.weight()).min().unwrap_or(1);
    // Taking back just what its newcomers fill adds nothing to a surplus that was there before.
    let drawn = newcomers::credited(draft, replacement, |_| true);
    let keeps_others = (capacity + 1).saturating_sub(lightest);
    keeps_others.min(draft.group.desired.saturating_sub(drawn)).max(draft.group.min)
}
