//! The failed launches that still matter to a group.

use super::goal::Goal;
use crate::{
    model::{LaunchFailure, Need, Timestamp, later},
    plan::{situation::Situation, timing::READ_LAG},
};

/// A group that is full again is asked once more, in case cluster-autoscaler has only withdrawn its request.
pub fn are_worth_reading(at: Situation<'_>) -> bool {
    at.view.fleet.short() > 0 || at.view.history.short_since.is_some()
}

/// Newest first, and only those since the group was last seen full: a full group's failures were not needed, and the
/// last trial's must not end the next.
pub fn recent<'a>(at: Situation<'a>) -> &'a [LaunchFailure] {
    if !are_worth_reading(at) {
        return &[];
    }
    let (view, name) = (at.view, &at.view.group.name);
    let since = view.history.last_full.unwrap_or(later(view.now, -view.settings.launch_timeout));
    // A read that lags can show the group full after our own standby has made it short.
    let waiting = at.state.jobs.iter().filter(|job| job.new.is_empty() && (job.is_starting() || job.is_awaiting_new()));
    let since = waiting.map(|job| later(job.last_sent(), -READ_LAG).max(job.started)).fold(since, Timestamp::min);
    let since =
        [at.state.spot.resumed, at.state.notes.retreats.ended].into_iter().flatten().fold(since, Timestamp::max);
    let failures = &view.snapshot.details.launch_failures;
    view.look_up(failures, name, || Need::LaunchFailures(name.clone(), since)).flatten().map_or(&[], Vec::as_slice)
}

/// Whether any of what the group lacks, or would lack next, is to be spot.
pub fn asks_for_spot(at: Situation<'_>, goal: &Goal) -> bool {
    let (group, fleet) = (at.view.group, &at.view.fleet);
    let on_demand_wanted = group.launch.mixed().map_or(0, |policy| policy.split.on_demand(group.desired));
    goal.launches_spot && !(fleet.short() > 0 && on_demand_wanted >= fleet.on_demand + fleet.short())
}
