//! Which launch settings the goal calls for at this moment.

use super::{mixed, plain, target::Target};
use crate::{
    model::{Launch, Market, Retreat},
    plan::{desired::Goal, situation::Situation},
};

/// None if the launch settings are to stay as they are.
pub fn target(at: Situation<'_>, goal: &Goal) -> Option<Target> {
    let (original, current) = (&at.state.launches.original, &at.view.group.launch);
    if goal.copy_is_lost {
        // A copy made again has a new id, so the group must be pointed at it anew in any case.
        return Some(Target::existing(Launch::Plain(original.source())));
    } else if let Some(retreat) = at.state.notes.retreats.current {
        return owners(at, goal, retreat);
    }
    let falls_back = goal.is_falling_back(at.state);
    let is_mixed = original.mixed().is_some() || goal.needs_mixed_policy();
    match goal.decided {
        true if is_mixed => Some(mixed::target(at, goal)),
        true => in_market(at, goal, if falls_back { Market::OnDemand } else { goal.aim }),
        // While nothing is decided, a shortage is still met. A mixed policy meets it by its split.
        false if current.mixed().is_some() => None,
        false if falls_back => in_market(at, goal, Market::OnDemand),
        false if is_mixed || goal.standstill.is_some() => None,
        // Without prices the market stays, and our copy still follows the owner's new versions.
        false => in_market(at, goal, if goal.launches_spot { Market::Spot } else { Market::OnDemand }),
    }
}

fn in_market(at: Situation<'_>, goal: &Goal, market: Market) -> Option<Target> {
    // A shortfall that our own standby made is closed by its undo, and only then may the market change.
    let for_the_other =
        if market == Market::Spot { at.capacity.shortfall.on_demand } else { at.capacity.shortfall.spot };
    let keeps_market = goal.launches_spot == (market == Market::Spot);
    (keeps_market || (for_the_other == 0 && !at.state.jobs.any_is_being_undone()))
        .then(|| plain::target(at, goal, market))?
}

/// The owner's settings, except that spot is not what a `no-spot` group or a fallback launches.
fn owners(at: Situation<'_>, goal: &Goal, retreat: Retreat) -> Option<Target> {
    // They would fill the shortfall of a job that is about to be undone.
    let mut earlier_jobs = at.state.jobs.iter().filter(|job| job.started < retreat.since && !job.terminates_first());
    if earlier_jobs.any(|job| job.is_being_undone() || at.capacity.lacks_a_launch(job)) {
        return None;
    }
    match &at.state.launches.original {
        Launch::Plain(_) if goal.policy().wish == Market::OnDemand || goal.is_falling_back(at.state) => {
            plain::target(at, goal, Market::OnDemand)
        }
        original => Some(Target::existing(original.clone())),
    }
}
