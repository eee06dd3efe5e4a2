//! A group's instances, with what Auto Scaling, EC2 and Kubernetes each say of them joined.

use crate::{
    model::{
        CopyName, Cursor, Group, InstanceId, Lifecycle, Machine, Market, Member, Node, NodeName, Platform, Purpose,
        Record, Role, Settings, SignedDuration, Timestamp,
    },
    plan::decision::Inputs,
};

pub struct Fleet<'a> {
    pub group: &'a Group,
    /// The weight of the instances that count towards desired.
    pub capacity: u32,
    /// The part of it that is in service and usable.
    pub serving: u32,
    /// The part of it that AWS is about to reclaim.
    pub warned: u32,
    /// The part of it that is known to be on-demand.
    pub on_demand: u32,
    /// A counted instance that EC2 does not list yet, so that its market is unknown.
    pub unlisted: Option<&'a InstanceId>,
    /// In order of id.
    instances: Vec<Instance<'a>>,
}

#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub member: &'a Member,
    /// None while EC2 does not list it.
    pub machine: Option<&'a Machine>,
    pub node: Option<&'a Node>,
    /// It has a spot warning.
    pub warned: bool,
    /// Pods can be moved to it: it has settled, is schedulable, and nobody is about to take it.
    pub usable: bool,
}

impl<'a> Fleet<'a> {
    pub fn new(inputs: &Inputs<'a>, group: &'a Group, record: Option<&Record>) -> Self {
        let snapshot = inputs.snapshot;
        let mut nodes = Cursor::new(&snapshot.nodes);
        let join = |member: &'a Member| {
            let (machine, node) = (snapshot.machines.get(&member.id), nodes.get(&member.id));
            let mut instance = Instance { member, machine, node, warned: false, usable: false };
            instance.warned = snapshot.warnings.contains(&member.id)
                || record.is_some_and(|record| record.warned.contains_key(&member.id))
                || (instance.is_marked_as_interrupted() && !member.lifecycle.is_ending());
            instance.usable = instance.is_sound(inputs.now, inputs.settings) && !instance.is_cordoned();
            instance
        };
        let mut instances: Vec<_> = group.members.iter().map(join).collect();
        instances.sort_by_key(Instance::id);
        let counted = || instances.iter().filter(|instance| instance.is_counted());
        let weigh = |which: fn(&Instance<'a>) -> bool| counted().filter(|i| which(i)).map(Instance::weight).sum();
        Self {
            group,
            capacity: weigh(|_| true),
            serving: weigh(Instance::is_serving),
            warned: weigh(|instance| instance.warned),
            on_demand: weigh(Instance::is_on_demand),
            unlisted: counted().find(|instance| instance.machine.is_none()).map(Instance::id),
            instances,
        }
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
        self.surplus().saturating_sub(self.warned)
    }

    pub fn platform(&self) -> Option<Platform> {
        self.iter().find_map(|instance| Some(instance.machine?.platform))
    }

    pub fn last_launch(&self, market: Market) -> Option<Timestamp> {
        let machines = self.iter().filter_map(|instance| instance.machine);
        machines.filter(|machine| machine.market == market).map(|machine| machine.launched).max()
    }

    pub fn purpose(&self, record: Option<&Record>) -> Purpose {
        let labelled = || self.iter().any(|instance| instance.node.is_some_and(|node| node.control_plane));
        match Purpose::from_tags(&self.group.tags) {
            Purpose::Workers if record.is_some_and(|it| it.control_plane) || labelled() => Purpose::ControlPlane,
            purpose => purpose,
        }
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

    pub fn launched(&self) -> Option<Timestamp> {
        self.machine.map(|machine| machine.launched)
    }

    pub fn is_on_demand(&self) -> bool {
        self.market() == Some(Market::OnDemand)
    }

    pub fn is_from_our_copy(&self) -> bool {
        self.member.source.as_ref().is_some_and(|source| CopyName::parse(source.name()).is_some())
    }

    pub fn is_dead(&self) -> bool {
        self.machine.is_some_and(|machine| !machine.alive)
    }

    pub fn is_ready(&self) -> bool {
        self.node.is_some_and(|node| node.ready)
    }

    /// By anybody.
    pub fn is_cordoned(&self) -> bool {
        self.node.is_some_and(|node| node.marks.flags.cordoned)
    }

    /// Usable, but for a cordon that it may have.
    pub fn is_sound(&self, now: Timestamp, settings: &Settings) -> bool {
        !self.warned
            && self.machine.is_some_and(|machine| machine.alive)
            && self.node.is_some_and(|node| !node.doomed)
            && self.has_been_fit(now, settings.node_settle_time)
    }

    pub fn is_serving(&self) -> bool {
        self.usable && self.is(Lifecycle::InService)
    }

    /// The mark remembers a spot warning when no record does.
    pub fn is_marked_as_interrupted(&self) -> bool {
        self.node.and_then(|node| node.marks.claim.as_ref()).is_some_and(|claim| claim.role == Role::Taken)
    }

    pub fn has_lived(&self, now: Timestamp, duration: SignedDuration) -> bool {
        self.launched().is_some_and(|launched| now.duration_since(launched) >= duration)
    }

    pub fn has_been_fit(&self, now: Timestamp, duration: SignedDuration) -> bool {
        self.node.and_then(|node| node.fit_since).is_some_and(|since| now.duration_since(since) >= duration)
    }

    /// Its node's name, or its id if it has no node.
    pub fn name(&self) -> NodeName {
        self.node.map_or_else(|| self.id().as_str().into(), |node| node.name.clone())
    }
}
