//! A group as commitments see it: whether we may move its nodes, and what they are on-demand.

use std::iter;

use itertools::Itertools;

use super::choice::{Candidate, Movable};
use crate::model::{
    Group, InstanceType, Launch, Market, Member, Method, Product, Purpose, Reason, Record, Replacement, Snapshot,
    Split, Tenancy, UnreadableTag, Usage, Wishes,
};

/// Far beyond any cluster. A mistyped desired capacity must not fill our memory with nodes that will never launch.
const MOST_CAPACITY: u32 = 100_000;

/// What the owner's launch settings and tags ask of a group that is on spot.
pub struct Terms {
    /// An on-demand launch is of the first. Empty where types are chosen by attribute, or are not read yet.
    pub types: Vec<InstanceType>,
    first_weight: Option<u32>,
    pub split: Split,
    not_terminate: bool,
    /// It keeps the group's nodes as they are, so they go on using what covers them.
    pub unreadable: Option<UnreadableTag>,
}

impl Terms {
    /// None for a `no-spot` group, and an error for one that we leave alone. An untagged group is taken as `use-spot`.
    pub fn of(snapshot: &Snapshot, group: &Group, manage_control_plane: bool) -> Result<Option<Self>, Reason> {
        let Wishes { policy, unreadable, .. } = Wishes::once_tagged(&group.tags).map_err(Reason::UnreadableTag)?;
        let owners: &Launch = record(snapshot, group).map_or(&group.launch, |record| &record.original);
        let blueprint = snapshot.catalog.blueprints.last_known(&owners.source());
        let is_reserved = blueprint.is_some_and(|blueprint| blueprint.reserved);
        let obstacle = match Purpose::from_tags(&group.tags) {
            Purpose::InstanceManager => Some(Reason::InstanceManager),
            Purpose::ControlPlane if !manage_control_plane => Some(Reason::ControlPlane),
            Purpose::NotNodes => Some(Reason::NotNodes),
            Purpose::ManagedNodeGroup => Some(Reason::ManagedNodeGroup),
            Purpose::Workers | Purpose::ControlPlane => {
                Reason::to_leave_alone(group.traits, is_reserved, policy.wish == Market::Spot)
            }
        };
        if let Some(reason) = obstacle {
            return Err(reason);
        } else if policy.wish == Market::OnDemand {
            return Ok(None);
        }
        let overrides = owners.mixed().map_or(&[][..], |policy| &policy.overrides);
        let types: Vec<_> = match (&policy.instance_types[..], overrides) {
            ([], []) => blueprint.and_then(|blueprint| blueprint.instance_type.clone()).into_iter().collect(),
            ([], overrides) => overrides.iter().filter_map(|entry| entry.instance_type.clone()).collect(),
            (tagged, _) => tagged.to_vec(),
        };
        let in_use = group.launch.mixed().map_or(&[][..], |policy| &policy.overrides);
        let first = in_use.iter().find(|entry| entry.instance_type.as_ref() == types.first());
        let owners = owners.mixed().map_or(Split::ALL_SPOT, |policy| policy.split);
        let split = Split {
            base: policy.on_demand_base.unwrap_or(owners.base),
            percent: policy.on_demand_percent.unwrap_or(owners.percent % 100),
        };
        Ok(Some(Self {
            first_weight: first.and_then(|entry| entry.weight),
            types,
            split,
            not_terminate: policy.not_terminate || !unreadable.is_empty(),
            unreadable: unreadable.into_iter().next(),
        }))
    }

    /// The type of a node that took this one's place.
    pub fn owners_type<'a>(&'a self, running: &'a InstanceType) -> &'a InstanceType {
        self.types.first().filter(|_| !self.types.contains(running)).unwrap_or(running)
    }

    /// The group as it will be once it is full and the replacements under way have ended, so that neither a gap nor an
    /// overlap passes a commitment on to another group.
    pub fn movable(&self, snapshot: &Snapshot, group: &Group) -> Movable {
        let jobs = record(snapshot, group).map_or(&[][..], |record| &record.replacements);
        let surges = jobs.iter().filter(|job| job.method == Method::Surge);
        let size = surges.fold(group.desired.min(MOST_CAPACITY), |size, job| size.min(job.desired));
        let known = group.members.iter().filter_map(|member| Some((member, snapshot.machines.get(&member.id)?)));
        // An instance that is not yet assigned to its replacement is the newest, and so the one too many.
        let known = known.sorted_by_key(|(_, machine)| machine.launched).collect_vec();
        let platform = known.first().map(|(_, machine)| machine.platform).unwrap_or_default();
        let candidate = |member: Option<&Member>, instance_type: &InstanceType, weight, on_demand| {
            let product = Product { instance_type: instance_type.clone(), platform };
            let usage = Usage { product, tenancy: Tenancy::Shared, zone: member.map(|member| member.zone.clone()) };
            Candidate { id: member.map(|member| member.id.clone()), usage, weight, on_demand }
        };
        let launch_weight = self.first_weight.unwrap_or(1).max(1);
        let lasting = known.iter().filter_map(|&(member, machine)| {
            let on_demand = lasting_market(member, machine.market, group, jobs)? == Market::OnDemand;
            let (instance_type, weight) = match self.types.first() {
                Some(first) if machine.market == Market::Spot => (first, launch_weight),
                _ => (&member.instance_type, member.weight.max(1)),
            };
            let count = member.weight.div_ceil(weight) as usize;
            Some(iter::repeat_n(candidate(Some(member), instance_type, weight, on_demand), count))
        });
        let unlaunched = self.types.first().map(|first| candidate(None, first, launch_weight, false));
        let mut room = size;
        let nodes = lasting.flatten().chain(unlaunched.into_iter().cycle()).take_while(|node| {
            let fits = room > 0;
            room = room.saturating_sub(node.weight);
            fits
        });
        let nodes = nodes.filter(|node| node.on_demand || !self.not_terminate).collect();
        let is_spot_too_dear = record(snapshot, group).is_some_and(|record| record.aim == Some(Market::OnDemand));
        Movable { nodes, share: self.split.on_demand(size), stays: self.not_terminate || is_spot_too_dear }
    }
}

fn record<'a>(snapshot: &'a Snapshot, group: &Group) -> Option<&'a Record> {
    snapshot.records.get(&group.name)?.record.as_ref().ok()
}

/// An old node stands for the one that takes its place. None for an instance that has no place of its own.
fn lasting_market(member: &Member, market: Market, group: &Group, jobs: &[Replacement]) -> Option<Market> {
    let is_under_way = |job: &&Replacement| group.member(&job.victim).is_some_and(|old| !old.lifecycle.is_ending());
    match jobs.iter().filter(is_under_way).find(|job| job.victim == member.id || job.newcomers.contains(&member.id)) {
        None => member.lifecycle.is_counted().then_some(market),
        Some(job) if job.victim != member.id || job.method == Method::Discard => None,
        Some(job) => Some(if job.is_being_undone() { market } else { job.market }),
    }
}
