//! A group's instances, with what Auto Scaling, EC2 and Kubernetes each say of them joined.

use super::cluster::Context;
use crate::model::{
    Group, InstanceId, Lifecycle, Machine, Market, Member, Node, NodeName, Platform, Record, SignedDuration, Timestamp,
};

pub struct Fleet<'a> {
    pub group: &'a Group,
    pub capacity: u32,
    /// In order of id.
    instances: Vec<Instance<'a>>,
}

#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub member: &'a Member,
    /// None while EC2 does not list it.
    pub machine: Option<&'a Machine>,
    pub node: Option<&'a Node>,
    pub warned: bool,
    /// Pods can be moved to it: it has settled, is schedulable, and nobody is about to take it.
    pub usable: bool,
}

impl<'a> Fleet<'a> {
    pub fn new(context: &Context<'a>, group: &'a Group, record: Option<&Record>) -> Self {
        let snapshot = context.snapshot;
        let join = |member: &'a Member| {
            let (machine, node) = (snapshot.machines.get(&member.id), snapshot.nodes.get(&member.id));
            let warned = snapshot.warnings.contains(&member.id)
                || record.is_some_and(|record| record.warned.contains_key(&member.id));
            let mut instance = Instance { member, machine, node, warned, usable: false };
            instance.usable = !warned
                && machine.is_some_and(|machine| machine.alive)
                && node.is_some_and(|node| !node.marks.flags.cordoned && !node.doomed)
                && instance.has_been_fit(context, context.settings.node_settle_time);
            instance
        };
        let mut instances: Vec<_> = group.members.iter().map(join).collect();
        instances.sort_by_key(Instance::id);
        Self { group, capacity: group.capacity(), instances }
    }

    pub fn iter(&self) -> impl Iterator<Item = Instance<'a>> + '_ {
        self.instances.iter().copied()
    }

    /// The instances that count towards desired.
    pub fn counted(&self) -> impl Iterator<Item = Instance<'a>> + '_ {
        self.iter().filter(Instance::is_counted)
    }

    pub fn get(&self, id: &InstanceId) -> Option<Instance<'a>> {
        let index = self.instances.binary_search_by_key(&id, Instance::id).ok()?;
        self.instances.get(index).copied()
    }

    /// Like `get`, but an instance on its way out is gone.
    pub fn staying(&self, id: &InstanceId) -> Option<Instance<'a>> {
        self.get(id).filter(|instance| !instance.member.lifecycle.is_ending())
    }

    pub fn short(&self) -> u32 {
        self.group.desired.saturating_sub(self.capacity)
    }

    pub fn surplus(&self) -> u32 {
        self.capacity.saturating_sub(self.group.desired)
    }

    /// The surplus that is left once AWS has taken the warned instances.
    pub fn lasting_surplus(&self) -> u32 {
        let warned = self.counted().filter(|instance| instance.warned).map(|instance| instance.weight()).sum();
        self.surplus().saturating_sub(warned)
    }

    pub fn on_demand(&self) -> u32 {
        self.counted().filter(Instance::is_on_demand).map(|instance| instance.weight()).sum()
    }

    /// A counted instance whose market we do not know.
    pub fn unknown(&self) -> Option<Instance<'a>> {
        self.counted().find(|instance| instance.machine.is_none())
    }

    pub fn platform(&self) -> Option<Platform> {
        self.iter().find_map(|instance| Some(instance.machine?.platform))
    }

    pub fn last_launch(&self, market: Market) -> Option<Timestamp> {
        self.iter()
            .filter_map(|instance| instance.machine)
            .filter(|machine| machine.market == market)
            .map(|machine| machine.launched)
            .max()
    }
}

impl<'a> Instance<'a> {
    pub fn id(&self) -> &'a InstanceId {
        &self.member.id
    }

    pub fn weight(&self) -> u32 {
        self.member.weight
    }

    pub fn is(&self, lifecycle: Lifecycle) -> bool {
        self.member.lifecycle == lifecycle
    }

    pub fn is_counted(&self) -> bool {
        self.member.lifecycle.is_counted()
    }

    pub fn market(&self) -> Option<Market> {
        self.machine.map(|machine| machine.market)
    }

    pub fn is_on_demand(&self) -> bool {
        self.market() == Some(Market::OnDemand)
    }

    pub fn is_dead(&self) -> bool {
        self.machine.is_some_and(|machine| !machine.alive)
    }

    pub fn is_serving(&self) -> bool {
        self.usable && self.is(Lifecycle::InService)
    }

    pub fn has_lived(&self, context: &Context<'_>, duration: SignedDuration) -> bool {
        self.machine.is_some_and(|machine| context.has_passed(duration, machine.launched))
    }

    pub fn has_been_fit(&self, context: &Context<'_>, duration: SignedDuration) -> bool {
        self.node.and_then(|node| node.fit_since).is_some_and(|since| context.has_passed(duration, since))
    }

    /// Its node's name, or its id if it has no node.
    pub fn name(&self) -> NodeName {
        self.node.map_or_else(|| self.id().as_str().into(), |node| node.name.clone())
    }
}
