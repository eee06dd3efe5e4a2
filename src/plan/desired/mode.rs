//! Whether a group is ours to change, and if so what it should become.

use super::{committed, goal::Goal, market, operator, types};
use crate::{
    model::{Cause, CopyName, Launch, Market, Price, Purpose, Reason, Recommendation, Source, Wishes, clusters_named},
    plan::{
        effects::Effects,
        stand_ins::{self, StandIns},
        state::{Job, Memo, State},
        view::{Instance, View},
    },
};

pub enum Mode {
    Manage(Box<Goal>),
    /// For a reason that the plan gives. What is under way goes no further.
    LeftAlone,
    /// The tag is gone: what is under way is undone.
    Untagged,
    /// `release` is giving it back to its owner.
    Releasing,
}

pub struct Assessment {
    pub mode: Mode,
    pub effects: Effects,
    /// The market that the tag and the prices call for, also in a group that is left alone.
    pub aim: Option<Market>,
    pub recommendation: Option<Recommendation>,
}

impl Mode {
    pub fn goal(&self) -> Option<&Goal> {
        match self {
            Self::Manage(goal) => Some(goal),
            _ => None,
        }
    }

    /// The goal, unless voluntary work stands still.
    pub fn active_goal(&self) -> Option<&Goal> {
        self.goal().filter(|goal| goal.standstill.is_none())
    }

    pub fn is_untagged(&self) -> bool {
        matches!(self, Self::Untagged | Self::Releasing)
    }

    /// Why replacements under way are undone, and nothing is terminated.
    pub fn stop(&self) -> Option<&'static str> {
        match self {
            Self::Untagged => Some("the group no longer has the tag k8s-minion-manager"),
            Self::Releasing => Some("the group is being released"),
            Self::Manage(goal) if goal.policy().not_terminate => Some("the group has the not-terminate tag"),
            Self::Manage(_) | Self::LeftAlone => None,
        }
    }

    /// A replacement that somebody has asked for overrides `not-terminate`.
    pub fn stops(&self, view: &View<'_>, job: &Job) -> bool {
        let is_requested = job.cause == Cause::Requested || view.is_requested(&job.old);
        self.stop().is_some() && !(is_requested && self.goal().is_some())
    }

    pub fn may_remove(&self, view: &View<'_>, job: &Job) -> bool {
        self.active_goal().is_some() && !self.stops(view, job)
    }

    pub fn may_remove_nodes(&self) -> bool {
        self.active_goal().is_some() && self.stop().is_none()
    }
}

impl Assessment {
    fn of(mode: Mode, reason: Option<Reason>) -> Self {
        Self { mode, effects: reason.into(), aim: None, recommendation: None }
    }
}

pub fn assess(view: &View<'_>, state: &State) -> Assessment {
    let group = view.group;
    if view.snapshot.releasing.contains(&group.name) {
        return Assessment::of(Mode::Releasing, None);
    }
    let is_of_cluster = clusters_named(&group.tags).any(|cluster| cluster == view.snapshot.cluster);
    let wishes = match Wishes::from_tags(&group.tags).filter(|_| is_of_cluster) {
        Some(Ok(wishes)) => wishes,
        Some(Err(unreadable)) => return Assessment::of(Mode::LeftAlone, Some(Reason::UnreadableTag(unreadable))),
        None => return Assessment::of(Mode::Untagged, None),
    };
    let priced = price(view, state, wishes);
    let (mode, effects) = match (obstacle(view, priced.mode.goal()), priced.mode) {
        (Some(reason), _) => (Mode::LeftAlone, reason.into()),
        (None, Mode::Manage(goal)) => refine(view, state, *goal),
        (None, mode) => (mode, Effects::none()),
    };
    Assessment { mode, effects: priced.effects.and(effects), ..priced }
}

/// The goal as far as the launch settings and the prices decide it.
fn price(view: &View<'_>, state: &State, wishes: Wishes) -> Assessment {
    let (original, current) = (state.launches.original.source(), view.group.launch.source());
    let (Some(owners), Some(in_use)) = (view.blueprint(&original), view.blueprint(&current)) else {
        return Assessment::of(Mode::LeftAlone, None);
    };
    let Some(blueprint) = owners.or(in_use) else {
        return Assessment::of(Mode::LeftAlone, Some(Reason::SourceMissing(original)));
    };
    let launches_spot = match &view.group.launch {
        Launch::Mixed(policy) => policy.split.percent < 100,
        Launch::Plain(_) => in_use.is_some_and(|blueprint| blueprint.purchase.market() == Market::Spot),
    };
    let (policy, at_present) = (&wishes.policy, if launches_spot { Market::Spot } else { Market::OnDemand });
    let stand_ins = StandIns::choose(view, state, &wishes, blueprint);
    let listed = stand_ins.as_ref().map_or(&[][..], |stand_ins| &stand_ins.listed);
    let choice = market::choose(view, state, policy, blueprint, listed, at_present);
    let bid = policy.max_price.or(blueprint.purchase.max_price()).or(choice.on_demand_price);
    let goal = Goal {
        blueprint: blueprint.clone(),
        launches_spot,
        copy_is_lost: in_use.is_none() && CopyName::parse(current.name()).is_some(),
        aim: choice.market,
        decided: choice.decided,
        standstill: None,
        closed_window: operator::closed_window(view, &wishes),
        patience: policy.fallback_after.unwrap_or(view.settings.fallback_after),
        bid: bid.or(in_use.and_then(|blueprint| blueprint.purchase.max_price())),
        overrides: stand_ins.as_ref().and_then(StandIns::overrides),
        stand_ins,
        kept: view.cluster.kept.get(&view.group.name).cloned().unwrap_or_default(),
        type_warnings: Vec::new(),
        wishes,
    };
    let (mut goal, for_commitments) = committed::follow(view, state, goal);
    let aim = goal.decided.then_some(goal.aim);
    let recommendation = aim.and_then(|_| recommend(&goal, choice.on_demand_price));
    let mut effects = Effects::of(choice.reason).and(for_commitments);
    let stays_a_configuration = matches!(blueprint.source, Source::Configuration(_)) && !goal.needs_mixed_policy();
    if aim == Some(Market::Spot) && stays_a_configuration && goal.bid.is_none() {
        effects.add(if view.settings.ignore_prices { Reason::NeedsMaxPrice } else { Reason::PriceUnknown });
        goal.decided = false;
    }
    Assessment { mode: Mode::Manage(Box::new(goal)), effects, aim, recommendation }
}

fn recommend(goal: &Goal, on_demand_price: Option<Price>) -> Option<Recommendation> {
    let bid = match goal.aim {
        Market::Spot => Some(goal.policy().max_price.or(on_demand_price)?),
        Market::OnDemand => None,
    };
    Some(Recommendation { use_spot: goal.policy().wish == Market::Spot, bid })
}

/// Adds the types, and stops voluntary work during a pause and while a tag is in doubt.
fn refine(view: &View<'_>, state: &State, mut goal: Goal) -> (Mode, Effects) {
    let mut effects = Effects::none();
    if view.purpose == Purpose::ManagedNodeGroup {
        if !goal.policy().instance_types.is_empty() && view.group.launch.mixed().is_none() {
            return (Mode::LeftAlone, Reason::ManagedNodeGroup.into());
        }
        effects.add((goal.aim != goal.policy().wish).then_some(Reason::ManagedNodeGroup));
        goal.wishes.policy.roll_outdated = false;
    }
    effects.add(match &goal.stand_ins {
        Some(stand_ins) => stand_ins.remark.clone(),
        None => stand_ins::hint(view, &goal.wishes, &goal.blueprint),
    });
    let mut doubts: Vec<_> = goal.wishes.unreadable.iter().cloned().map(Reason::UnreadableTag).collect();
    if !goal.policy().instance_types.is_empty() {
        match types::check(view, &state.launches.original, &goal.policy().instance_types, &goal.blueprint) {
            Some(types) if types.problems.is_empty() => {
                (goal.overrides, goal.type_warnings) = (Some(types.overrides), types.warnings);
            }
            Some(types) => doubts.extend(types.problems),
            None => doubts.push(Reason::ReadFailed("the types in its instance-types tag cannot be looked up".into())),
        }
    }
    for doubt in doubts {
        effects.add(doubt.clone());
        goal = goal.standing_still(state, doubt.into());
    }
    if let Some(pause) = operator::pause(view) {
        effects.add(operator::wait_out(pause.clone()));
        goal = goal.standing_still(state, pause);
    }
    effects.add(operator::unreadable_annotations(view));
    effects.add(goal.decided.then_some(Memo::Aim(goal.aim)));
    (Mode::Manage(Box::new(goal)), effects)
}

/// Whether the group's nodes are ours to drain when AWS takes them, even while the group is left alone.
pub fn has_our_nodes(view: &View<'_>) -> bool {
    match view.purpose {
        Purpose::Workers | Purpose::ManagedNodeGroup => true,
        Purpose::ControlPlane => view.settings.manage_control_plane && view.cluster.control_plane.size >= 3,
        Purpose::InstanceManager | Purpose::NotNodes => false,
    }
}

fn obstacle(view: &View<'_>, goal: Option<&Goal>) -> Option<Reason> {
    let control_plane = view.purpose == Purpose::ControlPlane;
    // A group that we have changed before keeps our care while its only nodes are still booting.
    let is_stranger = |instance: Instance<'_>| instance.node.is_none() && !instance.is_from_our_copy();
    let has_no_nodes = view.stored.is_none() && view.fleet.capacity > 0 && view.fleet.iter().all(is_stranger);
    let obstacles = [
        (view.purpose == Purpose::InstanceManager, Reason::InstanceManager),
        (view.settings.events_only, Reason::EventsOnly),
        (control_plane && !view.settings.manage_control_plane, Reason::ControlPlane),
        (control_plane && view.cluster.control_plane.size < 3, Reason::ControlPlaneTooSmall),
        (view.purpose == Purpose::NotNodes || has_no_nodes, Reason::NotNodes),
    ];
    obstacles.into_iter().find_map(|(holds, reason)| holds.then_some(reason)).or_else(|| {
        let wants_spot = goal.is_some_and(|goal| goal.policy().wish == Market::Spot);
        Reason::to_leave_alone(view.group.traits, goal.is_some_and(|goal| goal.blueprint.reserved), wants_spot)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::Scene;

    #[test]
    fn only_an_unreadable_main_tag_stops_the_fallback() {
        // Whether the group can fall back, may have nodes replaced, and has its replacements undone.
        for (key, value, expected) in [
            ("/max-surge", "2", (true, true, false)),
            ("/max-surge", "a few", (true, false, false)),
            ("/not-terminat", "true", (true, false, false)),
            ("/not-terminate", "true", (true, false, true)),
            ("", "use-sopt", (false, false, false)),
        ] {
            Scene::new(2, "a b").tagged(key, value).look(|at| {
                let mode = assess(at.view, at.state).mode;
                assert_eq!((mode.goal().is_some(), mode.may_remove_nodes(), mode.stop().is_some()), expected, "{key}");
            });
        }
    }
}
