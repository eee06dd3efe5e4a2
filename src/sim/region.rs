//! The region's groups, instances and launch settings.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use smol_str::SmolStr;

use super::{Cause, Seconds};
use crate::model::{
    Blueprint, Digest, Group, GroupName, GroupTraits, Hooks, InstanceId, InstanceType, Launch, LaunchFailure,
    Lifecycle, Market, Member, Price, Source, Split, Tags, TypeInfo, Version, Zone,
};

pub struct ScalingGroup {
    pub name: GroupName,
    pub tags: Arc<Tags>,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub zones: Arc<[Zone]>,
    pub launch: Launch,
    /// What the owner's tool would put back.
    pub declared: Launch,
    pub traits: GroupTraits,
    pub hooks: Hooks,
    pub refreshing: bool,
    pub rebalances_zones: bool,
    /// Whether instances launched now will become nodes.
    pub nodes_join: bool,
    /// Whether a launch succeeds that the owner's own settings would never make.
    pub ours_launch: bool,
    /// Whether the instance of such a launch becomes a node.
    pub ours_join: bool,
    pub instances: Vec<Instance>,
    pub(super) failures: Vec<LaunchFailure>,
    pub(super) scaling: Scaling,
    /// The states that a lagging read may still return, oldest first.
    pub(super) views: VecDeque<(Seconds, Group)>,
}

#[derive(Default)]
pub struct Scaling {
    /// After a failed launch.
    pub retry_at: Option<Seconds>,
    /// Since when the group has had this reason to terminate an instance.
    pub(super) unease: Option<(Seconds, Cause)>,
    /// It has launched a surplus instance, for this reason.
    pub rebalancing: Option<Cause>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub member: Member,
    pub market: Market,
    /// Of the owner's settings that it was launched with.
    pub content: Digest,
    pub launched: Seconds,
    /// The owner's own settings would never have launched it.
    pub is_ours: bool,
    pub joins: bool,
    pub joined: Option<Seconds>,
    pub warned: Option<Seconds>,
    pub ending: Option<(Seconds, Cause)>,
    pub stopped: Option<Seconds>,
    /// When its present lifecycle state ends by itself.
    pub(super) changes_at: Seconds,
    /// Until when our hook holds it, and somebody else's.
    pub(super) holds: [Option<Seconds>; 2],
}

impl Instance {
    pub fn id(&self) -> &InstanceId {
        &self.member.id
    }

    pub fn is_alive(&self) -> bool {
        self.stopped.is_none()
    }

    pub fn is_counted(&self) -> bool {
        matches!(self.member.lifecycle, Lifecycle::Pending | Lifecycle::InService)
    }
}

impl ScalingGroup {
    pub fn capacity(&self, market: Option<Market>) -> u32 {
        let counted = self.instances.iter().filter(|instance| instance.is_counted());
        counted
            .filter(|instance| market.is_none_or(|market| instance.market == market))
            .map(|instance| instance.member.weight)
            .sum()
    }

    /// The live instances of a market.
    pub fn count(&self, market: Market) -> usize {
        self.instances.iter().filter(|instance| instance.is_alive() && instance.market == market).count()
    }

    /// The on-demand capacity that a mixed group aims for.
    pub fn on_demand_target(&self) -> Option<u32> {
        let split = self.launch.mixed()?.split;
        let above = self.desired.saturating_sub(split.base);
        Some(self.desired - above * (100 - split.percent) / 100)
    }

    /// Whether the owner's own settings could make such a launch.
    pub(super) fn is_owners(&self, market: Market, instance_type: &InstanceType) -> bool {
        let Some(owners) = self.declared.mixed() else { return self.launch == self.declared };
        let has_market = match market {
            Market::Spot => owners.split.percent < 100,
            Market::OnDemand => owners.split != Split::ALL_SPOT,
        };
        has_market
            && self.launch.source() == self.declared.source()
            && owners.overrides.iter().any(|entry| entry.instance_type.as_ref() == Some(instance_type))
    }

    pub(super) fn view(&self) -> Group {
        Group {
            name: self.name.clone(),
            tags: self.tags.clone(),
            min: self.min,
            desired: self.desired,
            max: self.max,
            zones: self.zones.clone(),
            launch: self.launch.clone(),
            members: self.instances.iter().map(|instance| instance.member.clone()).collect(),
            traits: self.traits,
        }
    }

    /// Keeps the present state for reads that lag.
    pub(super) fn publish(&mut self, now: Seconds, lag: Seconds) {
        let unchanged = self.views.back().is_some_and(|(_, last)| {
            (last.min, last.desired, last.max, last.traits) == (self.min, self.desired, self.max, self.traits)
                && Arc::ptr_eq(&last.tags, &self.tags)
                && last.launch == self.launch
                && last.members.iter().eq(self.instances.iter().map(|instance| &instance.member))
        });
        if !unchanged {
            self.views.push_back((now, self.view()));
            self.catch_up(now - lag);
        }
    }

    /// Forgets the states that had been superseded by `time`. Reads lag, but never go backwards.
    pub(super) fn catch_up(&mut self, time: Seconds) {
        while self.views.get(1).is_some_and(|(since, _)| *since <= time) {
            self.views.pop_front();
        }
    }
}

/// Launch settings and instance types.
#[derive(Default)]
pub struct Catalog {
    /// By name: a template's versions in order, or a configuration by itself.
    pub sources: BTreeMap<SmolStr, Vec<Blueprint>>,
    pub types: BTreeMap<InstanceType, (TypeInfo, Price)>,
}

impl Catalog {
    pub fn resolve(&self, source: &Source) -> Option<&Blueprint> {
        let versions = self.sources.get(source.name())?;
        match source {
            Source::Template(template) => match template.version {
                Version::Latest => versions.last(),
                Version::Default => versions.first(),
                Version::Number(number) => versions.get(usize::try_from(number).ok()?.checked_sub(1)?),
            },
            Source::Configuration(_) => versions.first(),
        }
    }
}
