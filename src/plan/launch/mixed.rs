//! The mixed instances policy that a group should have: the owner's with our tags applied, or one that we make.

use super::{plain, target::Target};
use crate::{
    model::{CopyKind, Launch, Market, MixedPolicy, Override, Purchase, Purpose, Source, Split, Strategy},
    plan::{desired::Goal, situation::Situation},
};

pub fn target(at: Situation<'_>, goal: &Goal) -> Target {
    let cap =
        goal.policy().max_price.filter(|_| goal.aim == Market::Spot && at.view.purpose != Purpose::ManagedNodeGroup);
    if let Launch::Mixed(owners) = &at.state.launches.original {
        let overrides = goal.overrides.clone().unwrap_or_else(|| owners.overrides.clone());
        let policy = MixedPolicy { overrides, max_price: cap.or(owners.max_price), ..owners.clone() };
        return Target::existing(Launch::Mixed(policy));
    }
    // A mixed policy takes neither a launch configuration nor a template that asks for spot.
    let (source, copy) = plain::source(at, goal, CopyKind::Template, Purchase::OnDemand);
    let Source::Template(template) = source else { return Target::existing(at.view.group.launch.clone()) };
    let own_type = || goal.blueprint.instance_type.iter().cloned().map(Override::of).collect();
    let policy = MixedPolicy {
        template,
        overrides: goal.overrides.clone().unwrap_or_else(own_type),
        split: Split::ALL_ON_DEMAND,
        max_price: cap.or(goal.blueprint.purchase.max_price()),
        strategy: Strategy {
            spot: Some("price-capacity-optimized".into()),
            pools: None,
            on_demand: Some("prioritized".into()),
        },
    };
    Target { launch: Launch::Mixed(policy), copy }
}
