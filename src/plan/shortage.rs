//! Spot running out: noticing it, falling back, holding, and trying again.

use super::{
    draft::Draft,
    goal::Goal,
    replace,
    timing::{CONTROL_PLANE_HOLD_FACTOR, DROUGHT_HOLD, DROUGHT_STRIKES, LONGEST_HOLD, READ_LAG},
};
use crate::model::{
    FailureClass, Hold, LaunchFailure, Market, MixedPolicy, Need, Notice, Patience, Phase, Purpose, Reason, Shortage,
    ShortageCause, SpotSupply, Timestamp, doubling, later,
};

pub fn follow(draft: &mut Draft<'_, '_>, goal: &Goal<'_>) {
    let failures = recent_failures(draft);
    report_other_failures(draft, goal, failures);
    if goal.aim != Market::Spot || draft.purpose == Purpose::ManagedNodeGroup {
        draft.record.spot = SpotSupply::default();
        return;
    }
    if !goal.is_falling_back(draft) {
        match sign_of_shortage(draft, goal, failures) {
            Some(shortage) => note(draft, goal, shortage),
            None => end_if_spot_has_come(draft),
        }
        fall_back_when_due(draft, goal);
    }
    follow_hold(draft, goal);
}

/// Only those since the group was last seen full: a full group's failures were not needed, and the last trial's must not
/// end the next.
fn recent_failures<'a>(draft: &mut Draft<'a, '_>) -> &'a [LaunchFailure] {
    // A group that is full again is asked once more, in case cluster-autoscaler has only withdrawn its request.
    if draft.fleet.short() == 0 && draft.history.short_since.is_none() {
        return &[];
    }
    draft.plan.busy = true;
    let name = &draft.group.name;
    let since = draft.history.last_full.unwrap_or(later(draft.now, -draft.settings.launch_timeout));
    // A read that lags can show the group full after our own standby has made it short.
    let waiting = draft
        .record
        .replacements
        .iter()
        .filter(|r| r.newcomers.is_empty() && matches!(r.phase, Phase::Starting | Phase::Awaiting));
    let since = waiting
        .map(|replacement| later(replacement.since, -READ_LAG).max(replacement.started))
        .fold(since, Timestamp::min);
    let since = since.max(draft.record.spot.resumed.unwrap_or(since));
    let failures = &draft.context.snapshot.details.launch_failures;
    draft.look_up(failures, name, || Need::LaunchFailures(name.clone(), since)).flatten().map_or(&[], Vec::as_slice)
}

fn report_other_failures(draft: &mut Draft<'_, '_>, goal: &Goal<'_>, failures: &[LaunchFailure]) {
    let Some(newest) = failures.first().filter(|_| draft.fleet.short() > 0) else { return };
    let we_cannot_help = match (draft.record.spot.hold, draft.purpose) {
        (_, Purpose::ManagedNodeGroup) => true,
        (Some(hold), _) => !goal.launches_spot && newest.at > hold.since && !newest.message.contains("Spot"),
        (None, _) => !goal.launches_spot,
    };
    if we_cannot_help || !matches!(newest.class(), FailureClass::Shortage(_)) {
        draft.wait(Reason::LaunchFailing(newest.message.clone()));
    }
}

fn sign_of_shortage(draft: &Draft<'_, '_>, goal: &Goal<'_>, failures: &[LaunchFailure]) -> Option<Shortage> {
    let (fleet, short) = (draft.fleet, draft.fleet.short());
    let all_on_demand = |policy: &MixedPolicy| policy.split.on_demand(draft.group.desired) >= fleet.on_demand() + short;
    if !goal.launches_spot || (short > 0 && draft.group.launch.mixed().is_some_and(all_on_demand)) {
        return None;
    }
    // An instance that EC2 does not list yet may be the very success that ends the shortage.
    let last_success =
        if short == 0 && fleet.unknown().is_some() { Some(draft.now) } else { fleet.last_launch(Market::Spot) };
    let unanswered = |at: Timestamp| last_success.is_none_or(|success| success < at || (success == at && short > 0));
    let failed = failures.iter().filter(|failure| unanswered(failure.at)).find_map(|failure| match failure.class() {
        FailureClass::Shortage(cause) => Some(Shortage { since: failure.at.min(draft.now), cause }),
        FailureClass::Unclear | FailureClass::Shared => None,
    });
    let last_sign_of_life =
        [draft.history.short_since, last_success, draft.record.spot.resumed].into_iter().flatten().max();
    let stalled = short > 0
        && draft.history.short_since.is_some()
        && last_sign_of_life.is_some_and(|since| draft.context.has_passed(draft.settings.launch_timeout, since))
        && failures.first().is_none_or(|failure| failure.class() != FailureClass::Shared);
    failed.or(stalled.then_some(Shortage { since: draft.now, cause: ShortageCause::Timeout }))
}

/// A shortfall that our own standby made is undone. Only any other is filled with on-demand.
fn note(draft: &mut Draft<'_, '_>, goal: &Goal<'_>, shortage: Shortage) {
    let gaps = replace::gaps(draft);
    let withdrawn =
        draft.fleet.short() == 0 && draft.record.spot.hold.is_none() && draft.record.replacements.is_empty();
    if gaps.real > 0 || withdrawn {
        let since = draft.record.spot.shortage.map_or(shortage.since, |earlier| earlier.since);
        draft.record.spot.shortage = Some(Shortage { since, ..shortage });
    }
    if gaps.spot > 0 {
        fail_trial(draft, goal, shortage.cause);
    }
}

fn end_if_spot_has_come(draft: &mut Draft<'_, '_>) {
    let last_success = draft.fleet.last_launch(Market::Spot);
    draft.record.spot.shortage.take_if(|shortage| last_success >= Some(shortage.since));
}

pub fn fail_trial(draft: &mut Draft<'_, '_>, goal: &Goal<'_>, cause: ShortageCause) {
    if draft.record.spot.hold.is_none() && goal.aim == Market::Spot && draft.purpose != Purpose::ManagedNodeGroup {
        // A shortage whose patience is still running decides for itself when to launch on-demand.
        let fallback = draft.record.spot.shortage.is_none() && goal.patience(draft) != Patience::Forever;
        begin_hold(draft, cause, fallback);
        draft.tell(Notice::TrialFailed(cause));
    }
}

fn fall_back_when_due(draft: &mut Draft<'_, '_>, goal: &Goal<'_>) {
    let Some(Shortage { since, cause }) = draft.record.spot.shortage else { return };
    match goal.patience(draft) {
        Patience::Forever => draft.wait(Reason::Shortage(cause)),
        Patience::For(patience) if !draft.context.has_passed(patience, since) => {
            draft.wait_until(later(since, patience), Reason::Shortage(cause));
        }
        Patience::For(_) => {
            match &mut draft.record.spot.hold {
                Some(hold) => hold.fallback = true,
                None => begin_hold(draft, cause, true),
            }
            draft.record.spot.shortage = None;
            draft.tell(Notice::FellBack(cause));
        }
    }
}

fn begin_hold(draft: &mut Draft<'_, '_>, cause: ShortageCause, fallback: bool) {
    let spot = &mut draft.record.spot;
    spot.strikes = spot.strikes.saturating_add(1);
    let factor = if draft.purpose == Purpose::ControlPlane { CONTROL_PLANE_HOLD_FACTOR } else { 1 };
    let longest = if spot.strikes > DROUGHT_STRIKES { DROUGHT_HOLD } else { LONGEST_HOLD };
    let length = doubling(draft.settings.spot_retry_after, spot.strikes, longest).saturating_mul(factor);
    spot.hold = Some(Hold { since: draft.now, until: later(draft.now, length), cause, fallback });
    draft.record.proof = None;
}

fn follow_hold(draft: &mut Draft<'_, '_>, goal: &Goal<'_>) {
    let Some(hold) = draft.record.spot.hold else { return forgive_strikes(draft) };
    // On-demand is given time to fill the gap first, but not for ever: it can be short as well.
    let filled = draft.fleet.short() == 0 || draft.context.has_passed(draft.settings.launch_timeout, hold.until);
    let undone = replace::gaps(draft).spot == 0
        && !draft.record.replacements.iter().any(|replacement| replacement.is_being_undone());
    if draft.now >= hold.until && goal.priced && filled && undone {
        (draft.record.spot.hold, draft.record.spot.resumed) = (None, Some(draft.now));
        return draft.tell(Notice::SpotResumed);
    }
    let falling_back = goal.is_falling_back(draft);
    // A mixed group that still runs spot gets on-demand only as we raise its base, so its shortfalls must be seen soon.
    draft.plan.busy |= falling_back && goal.launches_spot;
    draft
        .wait_until(hold.until, if falling_back { Reason::Fallback(hold.cause) } else { Reason::SpotHold(hold.cause) });
}

/// Holds start short again once a spot node launched since the last one has soaked.
fn forgive_strikes(draft: &mut Draft<'_, '_>) {
    let Some(resumed) = draft.record.spot.resumed else { return };
    let soaked = draft.fleet.counted().any(|instance| {
        instance.machine.is_some_and(|machine| machine.market == Market::Spot && machine.launched >= resumed)
            && instance.usable
            && instance.has_lived(draft.context, draft.settings.spot_soak_time)
    });
    if soaked {
        (draft.record.spot.strikes, draft.record.spot.resumed) = (0, None);
    }
}
