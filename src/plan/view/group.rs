//! One group as it was read, and the look-ups of what is read only on demand.

use std::cell::RefCell;

use super::{
    cluster::ClusterView,
    fleet::{Fleet, Instance},
};
use crate::{
    model::{
        Blueprint, Facts, Group, History, Hooks, Image, InstanceId, InstanceType, Need, Node, NodeName, Observed,
        Platform, Pod, Price, Product, Purpose, Reason, Record, ReplaceRequest, Settings, SignedDuration, Snapshot,
        Source, Survey, Timestamp, TypeDetails, TypeInfo, TypeWant, Want, ZonePrices,
    },
    plan::{
        decision::Inputs,
        timing::{FIRST_TRY, NEVER_JOINED_MEMORY, READ_LAG},
        workloads::{Known, Reader, Unknown},
    },
};

pub struct View<'a> {
    pub cluster: &'a ClusterView<'a>,
    pub snapshot: &'a Snapshot,
    pub survey: &'a Survey,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub group: &'a Group,
    pub history: &'a History,
    /// The record as the store has it.
    pub stored: Option<&'a Record>,
    pub fleet: Fleet<'a>,
    pub purpose: Purpose,
    failed_reads: RefCell<Vec<Reason>>,
}

impl<'a> View<'a> {
    pub fn new(cluster: &'a ClusterView<'a>, Observed { group, history, .. }: &'a Observed) -> Self {
        let Inputs { snapshot, survey, settings, now, .. } = cluster.inputs;
        let stored = cluster.record(&group.name);
        let fleet = Fleet::new(&cluster.inputs, group, stored);
        let (purpose, failed_reads) = (fleet.purpose(stored), RefCell::default());
        Self { cluster, snapshot, survey, settings, now, group, history, stored, fleet, purpose, failed_reads }
    }

    pub fn has_passed(&self, wait: SignedDuration, since: Timestamp) -> bool {
        self.now.duration_since(since) >= wait
    }

    /// Whether a write planned at that time would show on the group by now, had it been made.
    pub fn is_past_read_lag(&self, planned: Timestamp) -> bool {
        let sent = self.survey.sent.get(&self.group.name).and_then(|times| times.get(&planned)).unwrap_or(&planned);
        self.has_passed(READ_LAG, self.history.late_write.map_or(*sent, |late| late.max(*sent)))
    }

    /// A deadline may have gone by with no daemon running. This tells whether this process has had its own try.
    pub fn has_had_a_try(&self) -> bool {
        self.history.first_pass.is_some_and(|at| self.has_passed(FIRST_TRY, at))
    }

    /// Whether the group has an on-demand split that is ours to write.
    pub fn has_split(&self) -> bool {
        self.group.launch.mixed().is_some() && self.purpose != Purpose::ManagedNodeGroup
    }

    /// Whether it has such a split, and that cannot be worked out while an instance's market is unknown.
    pub fn split_is_unknown(&self) -> bool {
        self.has_split() && self.fleet.unlisted.is_some()
    }

    /// The nodes that bear our marks for this group.
    pub fn claimed(&self) -> &'a [(&'a InstanceId, &'a Node)] {
        self.cluster.claimed_by(&self.group.name)
    }

    pub fn replace_request(&self, instance: &InstanceId) -> ReplaceRequest {
        self.survey.node_extras.get(instance).map(|extras| extras.replace).unwrap_or_default()
    }

    /// Whether somebody has asked for the node's replacement.
    pub fn is_requested(&self, instance: &InstanceId) -> bool {
        self.replace_request(instance) == ReplaceRequest::Made
    }

    pub fn runs_the_daemon(&self, instance: Instance<'_>) -> bool {
        instance.node.is_some_and(|node| Some(&node.name) == self.snapshot.own_node.as_ref())
    }

    pub fn has_weights(&self) -> bool {
        self.group.traits.sized_by_attribute
            || self.group.launch.has_weights()
            || self.group.members.iter().any(|member| member.weight > 1)
    }

    /// AWS has accepted its standby, and a read may not show that yet.
    pub fn is_entering_standby(&self, instance: &InstanceId) -> bool {
        self.survey.unseen_standby.get(instance).is_some_and(|sent| sent.was_accepted)
    }

    /// It is young and not usable, and nobody has cordoned it: it is still to be expected.
    pub fn is_joining(&self, instance: Instance<'_>) -> bool {
        let set_aside = instance.is_cordoned() || instance.node.is_some_and(|node| node.doomed);
        !instance.is_serving() && !set_aside && !instance.has_lived(self.now, self.settings.join_timeout)
    }

    /// An older instance without a node may have had one that somebody deleted.
    pub fn may_never_have_joined(&self, instance: Instance<'_>) -> bool {
        let memory = self.settings.join_timeout.saturating_add(NEVER_JOINED_MEMORY);
        instance.node.is_none() && !instance.has_lived(self.now, memory)
    }

    /// None while unknown; Some(None) if it does not exist.
    pub fn look_up<K: Ord, V, W: Into<Want>>(
        &self,
        facts: &'a Facts<K, V>,
        key: &K,
        want: impl FnOnce() -> W,
    ) -> Option<Option<&'a V>> {
        match facts.get(key) {
            Some(Ok(value)) => return Some(value.as_ref()),
            Some(Err(fault)) => self.failed_reads.borrow_mut().push(Reason::ReadFailed(fault.text.clone())),
            None => self.cluster.want(want()),
        }
        None
    }

    pub fn workloads(&self) -> &'a Reader<'a> {
        &self.cluster.workloads
    }

    /// The verdict of a rule for workloads. None while it lacks a fact.
    pub fn known<T>(&self, verdict: Known<T>) -> Option<T> {
        if let Err(Unknown::Failed(fault)) = &verdict {
            self.failed_reads.borrow_mut().push(Reason::ReadFailed(fault.text.clone()));
        }
        verdict.ok()
    }

    /// Why look-ups have found nothing, where that is because a read failed.
    pub fn take_failed_reads(&self) -> Vec<Reason> {
        self.failed_reads.take()
    }

    pub fn blueprint(&self, source: &Source) -> Option<Option<&'a Blueprint>> {
        self.look_up(&self.snapshot.catalog.blueprints, source, || Need::Blueprint(source.clone()))
    }

    /// Some(None) if the image is an alias or has been deregistered.
    pub fn image(&self, blueprint: &Blueprint) -> Option<Option<&'a Image>> {
        let Some(id) = &blueprint.image else { return Some(None) };
        self.look_up(&self.snapshot.catalog.images, id, || Need::Image(id.clone()))
    }

    pub fn type_info(&self, name: &InstanceType) -> Option<Option<&'a TypeInfo>> {
        self.look_up(&self.snapshot.catalog.types, name, || Need::Type(name.clone()))
    }

    pub fn type_details(&self, name: &InstanceType) -> Option<&'a TypeDetails> {
        self.look_up(&self.survey.types.details, name, || Want::Types(TypeWant::Details(name.clone())))?
    }

    /// That of its instances, or while it has none, of its image.
    pub fn platform(&self, blueprint: &Blueprint) -> Option<Platform> {
        self.fleet.platform().or_else(|| Some(self.image(blueprint)?.map_or(Platform::Linux, |image| image.platform)))
    }

    pub fn on_demand_price(&self, product: &Product) -> Option<Price> {
        let prices = &self.snapshot.catalog.on_demand_prices;
        self.look_up(prices, product, || Need::OnDemandPrice(product.clone()))?.copied()
    }

    pub fn spot_prices(&self, product: &Product) -> Option<&'a ZonePrices> {
        self.look_up(&self.snapshot.catalog.spot_prices, product, || Need::SpotPrice(product.clone()))?
    }

    /// An instance that has no node has no pods.
    pub fn pods(&self, node: Option<&NodeName>) -> Option<&'a [Pod]> {
        let Some(node) = node else { return Some(&[]) };
        let pods = self.look_up(&self.snapshot.details.pods, node, || Need::Pods(node.clone()))?;
        Some(pods.map_or(&[], Vec::as_slice))
    }

    pub fn pods_on(&self, instance: Instance<'_>) -> Option<&'a [Pod]> {
        self.pods(instance.node.map(|node| &node.name))
    }

    pub fn hooks(&self) -> Option<Hooks> {
        let name = &self.group.name;
        self.look_up(&self.snapshot.details.hooks, name, || Need::Hooks(name.clone()))?.copied()
    }
}
