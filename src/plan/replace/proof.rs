//! One node proves a change before others follow. A spot node must also live through its soak.

use super::newcomers;
use crate::{
    model::{Market, Proof, Replacement, ShortageCause, Streak, Timestamp, later},
    plan::{draft::Draft, goal::Goal, shortage},
};

/// Whether nodes of this market may be launched `max-surge` at a time.
pub fn is_proven(draft: &Draft<'_, '_>, market: Market) -> bool {
    draft.record.proof.as_ref().is_some_and(|proof| proof.soaking.is_none() && proof.covers(market))
}

impl Proof {
    fn covers(&self, market: Market) -> bool {
        self.market == Market::Spot || market == Market::OnDemand
    }
}

/// When the trial node will have soaked, while there is one.
pub fn soak_ends(draft: &Draft<'_, '_>) -> Option<Timestamp> {
    let proof = draft.record.proof.as_ref()?;
    let launched = draft.fleet.get(proof.soaking.as_ref()?)?.machine?.launched;
    Some(if proof.market == Market::Spot { later(launched, draft.settings.spot_soak_time) } else { launched })
}

pub fn follow(draft: &mut Draft<'_, '_>, goal: &Goal<'_>) {
    if draft.record.proof.as_ref().is_some_and(|proof| proof.change != goal.change()) {
        draft.record.proof = None;
    }
    let Some(Proof { soaking: Some(id), market, .. }) = draft.record.proof.clone() else { return };
    if draft.fleet.staying(&id).is_none_or(|trial| trial.warned) {
        draft.record.proof = None;
        if market == Market::Spot {
            shortage::fail_trial(draft, goal, ShortageCause::Reclaimed);
        }
        return;
    }
    let taking_pods = draft.record.replacements.iter().any(|r| r.takes_a_turn() && r.newcomers.contains(&id));
    if !taking_pods
        && soak_ends(draft).is_some_and(|end| end <= draft.now)
        && let Some(proof) = &mut draft.record.proof
    {
        proof.soaking = None;
    }
}

pub fn newcomer_was_reclaimed(draft: &mut Draft<'_, '_>, goal: &Goal<'_>, replacement: &Replacement) {
    let on_trial = !is_proven(draft, Market::Spot) && replacement.takes_a_turn() && !replacement.is_being_undone();
    if replacement.market == Market::Spot && on_trial {
        shortage::fail_trial(draft, goal, ShortageCause::Reclaimed);
    }
}

/// Judges a replacement whose victim is covered. If what came is not what was wanted, more would come no better, so
/// the group backs off.
pub fn judge<'a>(draft: &mut Draft<'a, '_>, goal: &Goal<'a>, replacement: &Replacement) {
    if replacement.aim != goal.aim {
        return;
    }
    let newcomer = newcomers::own(draft, replacement).next();
    let disappointed =
        newcomer.is_some_and(|newcomer| newcomer.market() != Some(replacement.market) || goal.rejects(draft, newcomer));
    let record = &mut draft.record;
    if disappointed {
        record.failures = Some(Streak::extended(record.failures, draft.now));
        return;
    }
    record.failures = None;
    let covered = record.proof.as_ref().is_some_and(|proof| proof.covers(replacement.market));
    if let Some(newcomer) = newcomer.filter(|_| !covered && record.spot.hold.is_none()) {
        record.proof =
            Some(Proof { change: goal.change(), market: replacement.market, soaking: Some(newcomer.id().clone()) });
    }
}
