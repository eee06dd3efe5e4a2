//! What a managed group should become.

use std::sync::Arc;

use super::{draft::Draft, fleet::Instance, market, switch};
use crate::model::{
    Blueprint, Change, CopyName, Launch, Market, Override, Patience, Policy, Price, Purpose, Reason, Recommendation,
    Source, Split,
};

pub struct Goal<'a> {
    pub policy: Policy,
    /// The owner's launch settings, or our copy of them if they have been deleted.
    pub blueprint: &'a Blueprint,
    /// Whether any launch of the group, as it is now, would be spot.
    pub launches_spot: bool,
    /// The group points at a copy of ours that somebody has deleted, and so can launch nothing.
    pub copy_is_lost: bool,
    pub aim: Market,
    /// The aim rests on known prices, or needs none. Otherwise it only repeats how things stand.
    pub priced: bool,
    /// What a launch configuration would bid.
    pub bid: Option<Price>,
    /// The `instance-types` tag as a mixed policy's overrides.
    pub overrides: Option<Arc<[Override]>>,
    /// Told while a change of types is under way.
    pub type_warnings: Vec<Reason>,
}

impl<'a> Goal<'a> {
    /// None, with the reason in the plan, while the group's launch settings cannot be read.
    pub fn new(draft: &mut Draft<'a, '_>, policy: Policy) -> Option<Self> {
        let (original, current) = (draft.record.original.source(), draft.group.launch.source());
        let (owners, in_use) = (draft.blueprint(&original), draft.blueprint(&current));
        let (owners, in_use) = (owners?, in_use?);
        let Some(blueprint) = owners.or(in_use) else {
            draft.wait(Reason::SourceMissing(original));
            return None;
        };
        let launches_spot = match &draft.group.launch {
            Launch::Mixed(policy) => policy.split.percent < 100,
            Launch::Plain(_) => in_use.is_some_and(|blueprint| blueprint.purchase.market() == Market::Spot),
        };
        let choice = market::choose(draft, &policy, blueprint, launches_spot);
        let bid = policy.max_price.or(blueprint.purchase.max_price()).or(choice.on_demand_price);
        let bid = bid.or(in_use.and_then(|blueprint| blueprint.purchase.max_price()));
        let mut goal = Self {
            blueprint,
            launches_spot,
            copy_is_lost: in_use.is_none() && CopyName::parse(current.name()).is_some(),
            aim: choice.aim,
            priced: choice.priced,
            bid,
            overrides: None,
            type_warnings: Vec::new(),
            policy,
        };
        if goal.priced {
            draft.plan.aim = Some(goal.aim);
            draft.plan.recommendation = goal.recommendation(choice.on_demand_price);
        }
        let stays_a_configuration = matches!(blueprint.source, Source::Configuration(_)) && !goal.needs_mixed_policy();
        if goal.priced && goal.aim == Market::Spot && stays_a_configuration && bid.is_none() {
            draft.wait(if draft.settings.ignore_prices { Reason::NeedsMaxPrice } else { Reason::PriceUnknown });
            goal.priced = false;
        }
        Some(goal)
    }

    fn recommendation(&self, on_demand_price: Option<Price>) -> Option<Recommendation> {
        let bid = match self.aim {
            Market::Spot => Some(self.policy.max_price.or(on_demand_price)?),
            Market::OnDemand => None,
        };
        Some(Recommendation { use_spot: self.policy.wish == Market::Spot, bid })
    }

    /// None, with the reason in the plan, unless every type of the tag is known to suit the group.
    pub fn resolve_types(&mut self, draft: &mut Draft<'a, '_>) -> Option<()> {
        if draft.purpose == Purpose::ManagedNodeGroup {
            let cannot_retype = !self.policy.instance_types.is_empty() && draft.group.launch.mixed().is_none();
            if cannot_retype || self.aim != self.policy.wish {
                draft.wait(Reason::ManagedNodeGroup);
            }
            if cannot_retype {
                return None;
            }
            self.policy.roll_outdated = false;
        }
        if !self.policy.instance_types.is_empty() {
            let (overrides, warnings) = switch::overrides(draft, &self.policy.instance_types, self.blueprint)?;
            (self.overrides, self.type_warnings) = (Some(overrides), warnings);
        }
        Some(())
    }

    /// Whether the tags ask for something that a launch configuration or a plain template cannot give.
    pub fn needs_mixed_policy(&self) -> bool {
        let Policy { instance_types, on_demand_base, on_demand_percent, .. } = &self.policy;
        let other_types = instance_types.iter().any(|named| Some(named) != self.blueprint.instance_type.as_ref());
        other_types || (self.aim == Market::Spot && on_demand_base.max(on_demand_percent).is_some_and(|part| part > 0))
    }

    /// The split that the group should end with.
    pub fn share(&self, draft: &Draft<'_, '_>) -> Split {
        let owners = draft.record.original.mixed().map_or(Split::ALL_SPOT, |policy| policy.split);
        match self.aim {
            Market::OnDemand => Split { percent: 100, ..owners },
            Market::Spot => Split {
                base: self.policy.on_demand_base.unwrap_or(owners.base),
                percent: self.policy.on_demand_percent.unwrap_or(if owners.percent < 100 { owners.percent } else { 0 }),
            },
        }
    }

    pub fn patience(&self, draft: &Draft<'_, '_>) -> Patience {
        self.policy.fallback_after.unwrap_or(draft.settings.fallback_after)
    }

    pub fn is_falling_back(&self, draft: &Draft<'_, '_>) -> bool {
        draft.record.spot.hold.is_some_and(|hold| hold.fallback) && self.patience(draft) != Patience::Forever
    }

    pub fn change(&self) -> Change {
        let content = self.policy.roll_outdated.then(|| content(self.blueprint).into());
        Change { aim: self.aim, instance_types: self.policy.instance_types.clone(), content }
    }

    /// Whether the instance should be replaced whatever its market: it is of another type, or outdated.
    pub fn rejects(&self, draft: &mut Draft<'a, '_>, instance: Instance<'a>) -> bool {
        let types = &self.policy.instance_types;
        let other_type = !types.is_empty() && !types.contains(&instance.member.instance_type);
        other_type || (self.policy.roll_outdated && self.is_outdated(draft, instance) == Some(true))
    }

    fn is_outdated(&self, draft: &mut Draft<'a, '_>, instance: Instance<'a>) -> Option<bool> {
        // Terraform deletes the old launch configuration as it makes the new one, and its instances then name none.
        let Some(source) = &instance.member.source else { return Some(true) };
        let launched_with = match CopyName::parse(source.name()) {
            Some(copy) => copy.content,
            None => match draft.blueprint(source)? {
                Some(blueprint) => content(blueprint),
                None => return Some(true),
            },
        };
        let overrides = draft.group.launch.mixed().map_or(&[][..], |policy| &policy.overrides);
        let mut current = launched_with == content(self.blueprint);
        for template in overrides.iter().filter_map(|entry| entry.template.clone()) {
            current |= launched_with == content(draft.blueprint(&Source::Template(template))??);
        }
        Some(!current)
    }
}

/// A copy stands for the owner's content that it was made from.
fn content(blueprint: &Blueprint) -> &str {
    CopyName::parse(blueprint.source.name()).map_or(blueprint.content.as_str(), |copy| copy.content)
}
