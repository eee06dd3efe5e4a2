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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Split,
        plan::fixture::{Scene, awaiting, mixed, template},
    };

    #[test]
    fn the_owners_template_serves_unless_the_tags_ask_for_what_it_cannot_launch() {
        for (option, value, is_mixed, needs_a_copy) in
            [("", "no-spot", false, false), ("", "use-spot", false, true), ("/on-demand-base", "1", true, false)]
        {
            Scene::new(2, "a b").tagged(option, value).with_goal(|at, goal| {
                let Target { launch, copy } = target(at, goal).unwrap();
                assert_eq!((launch.mixed().is_some(), copy.is_some()), (is_mixed, needs_a_copy), "{option}={value}");
                assert_eq!(launch.source() == template().source(), !needs_a_copy);
            });
        }
    }

    #[test]
    fn the_owners_mixed_policy_takes_a_cap_only_for_spot_and_keeps_its_split() {
        for (tag, is_capped) in [("use-spot", true), ("no-spot", false)] {
            let scene = Scene::new(2, "a b").launching(mixed(1, 50), mixed(2, 0));
            scene.tagged("", tag).tagged("/max-price", "0.05").with_goal(|at, goal| {
                let launch = target(at, goal).unwrap().launch;
                let policy = launch.mixed().unwrap();
                assert_eq!((policy.max_price.is_some(), policy.split), (is_capped, Split { base: 1, percent: 50 }));
            });
        }
    }

    #[test]
    fn the_market_stays_while_a_replacement_still_waits_for_a_launch_in_it() {
        for (members, new, changes) in [("a:standby b", &[][..], false), ("a:standby b c:spot", &["c"], true)] {
            let scene = Scene::new(2, members).on_our_spot_copy().with_job(awaiting("a", new, 2));
            scene.tagged("", "no-spot").with_goal(|at, goal| assert_eq!(target(at, goal).is_some(), changes));
        }
    }
}
