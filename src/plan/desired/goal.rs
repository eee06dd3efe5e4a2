//! What a managed group should become.

use std::sync::Arc;

use crate::{
    model::{
        Blueprint, Cause, Change, CopyName, Hold, Market, Override, Patience, Policy, Price, Reason, Source, Split,
        Wait, Wishes,
    },
    plan::{
        commitments::Kept,
        stand_ins::StandIns,
        state::State,
        view::{Instance, View},
    },
};

#[derive(Clone)]
pub struct Goal {
    pub wishes: Wishes,
    /// The owner's launch settings, or our copy of them if they have been deleted.
    pub blueprint: Blueprint,
    /// Whether any launch of the group, as it is now, would be spot.
    pub launches_spot: bool,
    /// The group points at a copy of ours that somebody has deleted, and so can launch nothing.
    pub copy_is_lost: bool,
    /// The chosen market.
    pub aim: Market,
    /// The choice rests on known prices, or needs none. Otherwise it only repeats how things stand.
    pub decided: bool,
    /// Why no voluntary work is done at all. Fallback and the drains of nodes that AWS takes go on.
    pub standstill: Option<Wait>,
    /// Why only the replacements that somebody asks for start, or are tried again.
    pub closed_window: Option<Wait>,
    pub patience: Patience,
    /// What commitments keep on-demand.
    pub kept: Kept,
    /// What a launch configuration would bid.
    pub bid: Option<Price>,
    /// None unless the group is to have any.
    pub stand_ins: Option<StandIns>,
    /// The types to launch, as a mixed policy's overrides, if they are not the owner's.
    pub overrides: Option<Arc<[Override]>>,
    /// Told while a change of types is under way.
    pub type_warnings: Vec<Reason>,
}

impl Goal {
    pub fn policy(&self) -> &Policy {
        &self.wishes.policy
    }

    /// The market stays the one that was last chosen.
    pub fn undecide(&mut self, state: &State) {
        self.aim = state.aim.unwrap_or(if self.launches_spot { Market::Spot } else { Market::OnDemand });
        self.decided = false;
    }

    pub fn standing_still(mut self, state: &State, why: Wait) -> Self {
        self.undecide(state);
        Self { standstill: self.standstill.or(Some(why)), ..self }
    }

    /// Whether the tags ask for something that a launch configuration or a plain template cannot give.
    pub fn needs_mixed_policy(&self) -> bool {
        let Policy { instance_types, on_demand_base, on_demand_percent, .. } = self.policy();
        let other_types = instance_types.iter().any(|named| Some(named) != self.blueprint.instance_type.as_ref());
        let has_stand_ins = self.stand_ins.as_ref().is_some_and(|stand_ins| !stand_ins.listed.is_empty());
        let has_share = self.kept.base > 0 || on_demand_base.max(on_demand_percent).is_some_and(|part| part > 0);
        other_types || has_stand_ins || (self.aim == Market::Spot && has_share)
    }

    /// The split that the group should end with.
    pub fn share(&self, state: &State) -> Split {
        let owners = state.launches.original.mixed().map_or(Split::ALL_SPOT, |policy| policy.split);
        let Policy { wish, on_demand_base, on_demand_percent, .. } = *self.policy();
        match self.aim {
            _ if state.is_retreating() && wish == Market::Spot => owners,
            Market::OnDemand => Split { percent: 100, ..owners },
            Market::Spot => Split {
                base: on_demand_base.unwrap_or(owners.base).max(self.kept.base),
                percent: on_demand_percent.unwrap_or(if owners.percent < 100 { owners.percent } else { 0 }),
            },
        }
    }

    pub fn is_falling_back(&self, state: &State) -> bool {
        state.spot.hold.is_some_and(|hold| hold.fallback) && self.patience != Patience::Forever
    }

    pub fn reason_for(&self, state: &State, hold: Hold) -> Reason {
        if self.is_falling_back(state) { Reason::Fallback(hold.cause) } else { Reason::SpotHold(hold.cause) }
    }

    /// Stands for all that a new node is launched from, but its market.
    pub fn content(&self) -> &str {
        content(&self.blueprint)
    }

    /// What a trial has to prove.
    pub fn change(&self) -> Change {
        let content = self.policy().roll_outdated.then(|| content(&self.blueprint).into());
        Change { aim: self.aim, instance_types: self.policy().instance_types.clone(), content }
    }

    /// Why the instance should be replaced whatever its market.
    pub fn rejection(&self, view: &View<'_>, instance: Instance<'_>) -> Option<Cause> {
        let types = &self.policy().instance_types;
        let running = &instance.member.instance_type;
        let is_dropped = self.stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.rejects(running, instance.market()));
        if is_dropped || (!types.is_empty() && !types.contains(running)) {
            Some(Cause::Type)
        } else {
            (self.policy().roll_outdated && self.is_outdated(view, instance) == Some(true)).then_some(Cause::Image)
        }
    }

    pub fn is_outdated(&self, view: &View<'_>, instance: Instance<'_>) -> Option<bool> {
        // Terraform deletes the old launch configuration as it makes the new one, and its instances then name none.
        let Some(source) = &instance.member.source else { return Some(true) };
        let launched_with = match CopyName::parse(source.name()) {
            Some(copy) => copy.content,
            None => match view.blueprint(source)? {
                Some(blueprint) => content(blueprint),
                None => return Some(true),
            },
        };
        let overrides = view.group.launch.mixed().map_or(&[][..], |policy| &policy.overrides);
        let mut current = launched_with == content(&self.blueprint);
        for template in overrides.iter().filter_map(|entry| entry.template.clone()) {
            current |= launched_with == content(view.blueprint(&Source::Template(template))??);
        }
        Some(!current)
    }
}

/// A copy stands for the owner's content that it was made from.
fn content(blueprint: &Blueprint) -> &str {
    CopyName::parse(blueprint.source.name()).map_or(blueprint.content.as_str(), |copy| copy.content)
}
