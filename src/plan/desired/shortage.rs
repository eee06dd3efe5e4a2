//! Spot running out: noticing it, falling back, backing off, and trying again.

use super::{failures, goal::Goal};
use crate::{
    model::{
        FailureClass, Hold, LaunchFailure, Market, Notice, Patience, Purpose, Reason, Shortage, ShortageCause,
        SpotSupply, Timestamp, doubling, later,
    },
    plan::{
        effects::{Effect, Effects},
        situation::Situation,
        state::Memo,
        timing::{CONTROL_PLANE_BACKOFF_FACTOR, DROUGHT_BACKOFF, DROUGHT_BACKOFFS, LONGEST_SPOT_BACKOFF},
        view::View,
    },
};

/// Begins or ends a shortage, by what the group's launches show.
pub fn notice(at: Situation<'_>, goal: &Goal) -> Effects {
    let (view, failures) = (at.view, failures::recent(at));
    let effects = Effects::of(failures::are_worth_reading(at).then_some(Effect::Busy));
    let effects = effects.and(other_failure(at, goal, failures));
    if !wants_spot(view, goal) {
        return effects.and(Memo::Spot(SpotSupply::default()));
    } else if goal.is_falling_back(at.state) {
        return effects;
    }
    let mut spot = at.state.spot.clone();
    let Some(shortage) = sign_of_shortage(at, goal, failures) else {
        spot.shortage.take_if(|shortage| view.fleet.last_launch(Market::Spot) >= Some(shortage.since));
        return effects.and(Memo::Spot(spot));
    };
    // A shortfall that our own standby made is undone. Only any other is filled with on-demand.
    let withdrawn = view.fleet.short() == 0 && spot.hold.is_none() && at.state.jobs.is_empty();
    if at.capacity.shortfall.real > 0 || withdrawn {
        let since = spot.shortage.map_or(shortage.since, |earlier| earlier.since);
        spot.shortage = Some(Shortage { since, ..shortage });
    }
    let failed_trial = (at.capacity.shortfall.spot > 0).then(|| fail_trial(view, goal, &spot, shortage.cause));
    effects.and(Memo::Spot(spot)).and(failed_trial)
}

fn wants_spot(view: &View<'_>, goal: &Goal) -> bool {
    goal.aim == Market::Spot && view.purpose != Purpose::ManagedNodeGroup
}

fn other_failure(at: Situation<'_>, goal: &Goal, failures: &[LaunchFailure]) -> Option<Reason> {
    let newest = failures.first().filter(|_| at.view.fleet.short() > 0)?;
    let we_cannot_help = match (at.state.spot.hold, at.view.purpose) {
        (_, Purpose::ManagedNodeGroup) => true,
        (Some(hold), _) => !goal.launches_spot && newest.at > hold.since && !newest.message.contains("Spot"),
        (None, _) => !goal.launches_spot,
    };
    let is_shortage = matches!(newest.class(), FailureClass::Shortage(_));
    (we_cannot_help || !is_shortage).then(|| Reason::LaunchFailing(newest.message.clone()))
}

fn sign_of_shortage(at: Situation<'_>, goal: &Goal, failures: &[LaunchFailure]) -> Option<Shortage> {
    let (view, fleet, short) = (at.view, &at.view.fleet, at.view.fleet.short());
    if !failures::asks_for_spot(at, goal) {
        return None;
    }
    // An instance that EC2 does not list yet may be the very success that ends the shortage.
    let last_success =
        if short == 0 && fleet.unlisted.is_some() { Some(view.now) } else { fleet.last_launch(Market::Spot) };
    let unanswered = |at: Timestamp| last_success.is_none_or(|success| success < at || (success == at && short > 0));
    let failed = failures.iter().filter(|failure| unanswered(failure.at)).find_map(|failure| match failure.class() {
        FailureClass::Shortage(cause) => Some(Shortage { since: failure.at.min(view.now), cause }),
        FailureClass::Unclear | FailureClass::Shared => None,
    });
    let last_sign_of_life = view.history.short_since.max(last_success).max(at.state.spot.resumed);
    let stalled = short > 0
        && view.history.short_since.is_some()
        && last_sign_of_life.is_some_and(|since| view.has_passed(view.settings.launch_timeout, since))
        && failures.first().is_none_or(|failure| failure.class() != FailureClass::Shared);
    failed.or(stalled.then_some(Shortage { since: view.now, cause: ShortageCause::Timeout }))
}

pub fn fail_trial(view: &View<'_>, goal: &Goal, spot: &SpotSupply, cause: ShortageCause) -> Effects {
    if spot.hold.is_some() || !wants_spot(view, goal) {
        return Effects::none();
    }
    // A shortage whose patience is still running decides for itself when to launch on-demand.
    let fallback = spot.shortage.is_none() && goal.patience != Patience::Forever;
    back_off(view, spot.clone(), cause, fallback).and(Notice::TrialFailed(cause))
}

fn back_off(view: &View<'_>, spot: SpotSupply, cause: ShortageCause, fallback: bool) -> Effects {
    let count = spot.strikes.saturating_add(1);
    let factor = if view.purpose == Purpose::ControlPlane { CONTROL_PLANE_BACKOFF_FACTOR } else { 1 };
    let longest = if count > DROUGHT_BACKOFFS { DROUGHT_BACKOFF } else { LONGEST_SPOT_BACKOFF };
    let length = doubling(view.settings.spot_retry_after, count, longest).saturating_mul(factor);
    let hold = Hold { since: view.now, until: later(view.now, length), cause, fallback };
    Effects::of(Memo::Spot(SpotSupply { hold: Some(hold), strikes: count, ..spot })).and(Memo::Trial(None))
}

pub fn fall_back_when_due(at: Situation<'_>, goal: &Goal) -> Effects {
    let Some(Shortage { since, cause }) = at.state.spot.shortage.filter(|_| !goal.is_falling_back(at.state)) else {
        return Effects::none();
    };
    match goal.patience {
        Patience::Forever => Reason::Shortage(cause).into(),
        Patience::For(patience) if !at.view.has_passed(patience, since) => {
            Effects::wait_until(later(since, patience), Reason::Shortage(cause))
        }
        Patience::For(_) => {
            let spot = SpotSupply { shortage: None, ..at.state.spot.clone() };
            let falling_back = match spot.hold {
                Some(hold) => Memo::Spot(SpotSupply { hold: Some(Hold { fallback: true, ..hold }), ..spot }).into(),
                None => back_off(at.view, spot, cause, true),
            };
            falling_back.and(Notice::FellBack(cause))
        }
    }
}

/// Ends the spot back-off when its time has come.
pub fn follow_back_off(at: Situation<'_>, goal: &Goal) -> Effects {
    let (view, spot) = (at.view, &at.state.spot);
    let Some(hold) = spot.hold else { return forget_back_offs(view, spot).into() };
    // On-demand is given time to fill the shortfall first, but not for ever: it can be short as well.
    let filled = view.fleet.short() == 0 || view.has_passed(view.settings.launch_timeout, hold.until);
    let undone = at.capacity.shortfall.spot == 0 && !at.state.jobs.any_is_being_undone();
    if view.now >= hold.until && goal.decided && filled && undone {
        let resumed = SpotSupply { hold: None, resumed: Some(view.now), ..spot.clone() };
        return Effects::of(Memo::Spot(resumed)).and(Notice::SpotResumed);
    }
    let (falling_back, reason) = (goal.is_falling_back(at.state), goal.reason_for(at.state, hold));
    // A mixed group that still runs spot gets on-demand only as we raise its base, so its shortfalls must be seen soon.
    Effects::wait_until(hold.until, reason).and((falling_back && goal.launches_spot).then_some(Effect::Busy))
}

/// Back-offs start short again once a spot node launched since the last one has lived through its trial.
fn forget_back_offs(view: &View<'_>, spot: &SpotSupply) -> Option<Memo> {
    let resumed = spot.resumed?;
    let has_lasted = view.fleet.counted().any(|instance| {
        instance.machine.is_some_and(|machine| machine.market == Market::Spot && machine.launched >= resumed)
            && instance.usable
            && instance.has_lived(view.now, view.settings.spot_soak_time)
    });
    has_lasted.then(|| Memo::Spot(SpotSupply { strikes: 0, resumed: None, ..spot.clone() }))
}

#[cfg(test)]
mod tests {
    use crate::plan::fixture::{Scene, awaiting};

    #[test]
    fn only_a_shortfall_that_is_not_ours_is_filled_with_on_demand() {
        let dry = |desired, members| Scene::new(desired, members).on_our_spot_copy().failing("no Spot capacity");
        let trial = || awaiting("a", &[], 2);
        for (scene, told) in [
            (dry(2, "a"), vec!["FellBack"]),
            (dry(2, "a:standby b").with_job(trial()), vec!["TrialFailed", "ReplacementFailed"]),
            (dry(3, "a:standby b").with_job(trial()), vec!["TrialFailed", "FellBack", "ReplacementFailed"]),
            (dry(2, "a").tagged("/fallback-after", "never"), vec![]),
            (dry(2, "a").tagged("/max-surge", "a few"), vec!["FellBack"]),
        ] {
            assert_eq!(scene.decide().news.iter().map(|news| news.name()).collect::<Vec<_>>(), told);
        }
    }
}
