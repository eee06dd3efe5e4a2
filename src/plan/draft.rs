//! One group's plan while it is being made.

use super::{
    GroupPlan, Sequence,
    cluster::Context,
    fleet::{Fleet, Instance},
    timing::READ_LAG,
};
use crate::model::{
    Action, Blueprint, CloudWrite, Facts, Group, History, Hooks, InstanceId, LaunchChange, Need, NodeName, Notice, Pod,
    Price, Product, Purpose, Reason, Record, Settings, Source, Timestamp, Update,
};

pub struct Draft<'a, 'b> {
    pub context: &'b Context<'a>,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub group: &'a Group,
    pub fleet: &'b Fleet<'a>,
    pub history: &'a History,
    pub purpose: Purpose,
    pub record: Record,
    pub writes: GroupWrites,
    pub plan: GroupPlan,
    needs: &'b mut Vec<Need>,
}

/// The writes of this pass that change what the group launches or how many. Auto Scaling acts on each at once, so
/// they are collected here and put in order in one place.
#[derive(Default)]
pub struct GroupWrites {
    /// Victims' marks, the hook and copies.
    pub preparation: Sequence,
    /// AWS may be left with a reason to pick an instance to terminate, so our protection is due.
    pub guarded: bool,
    pub protect: Vec<InstanceId>,
    pub desired: Option<u32>,
    /// Desired was sent and does not show yet. Sent again, it could overwrite somebody else's; and until it shows, the
    /// group as it was read is nothing to base launch settings on.
    pub resize_unseen: bool,
    pub max: Option<u32>,
    pub launch: Option<LaunchChange>,
    /// The split is a step of ours towards the wanted one.
    pub split_on_its_way: bool,
    /// Victims that enter standby, for AWS to replace.
    pub standby: Vec<InstanceId>,
    pub shift: Option<Shift>,
    /// Warned instances that enter standby. They follow the rest, but do so even if it fails.
    pub warned: Vec<InstanceId>,
    /// A control-plane node to terminate, for AWS to replace.
    pub terminate: Option<InstanceId>,
}

/// A write that moves an instance and desired together.
pub enum Shift {
    Return(InstanceId),
    StepAside(InstanceId),
}

impl GroupWrites {
    pub fn into_sequences(self) -> impl Iterator<Item = Sequence> {
        let update = |update: Update| (update != Update::default()).then(|| CloudWrite::Update(Box::new(update)));
        let Self { preparation, protect, desired, max, launch, standby, shift, warned, terminate, .. } = self;
        let mut writes = vec![(!protect.is_empty()).then_some(CloudWrite::Protect(protect))];
        match shift {
            // The split comes before a standby, since AWS launches at once on whatever split it has.
            None => writes.push(update(Update { launch, desired, max })),
            // It comes after a shift, since only then does it describe the fleet.
            Some(shift) => writes.extend([
                update(Update { launch: None, desired, max }),
                Some(match shift {
                    Shift::Return(instance) => CloudWrite::ExitStandby(instance),
                    Shift::StepAside(instance) => CloudWrite::EnterStandby { instance, decrement: true },
                }),
                update(Update { launch, ..Update::default() }),
            ]),
        }
        let enter_standby = |instance| Action::Cloud(CloudWrite::EnterStandby { instance, decrement: false });
        let mut sequence = preparation;
        sequence.extend(writes.into_iter().flatten().map(Action::Cloud));
        sequence.extend(standby.into_iter().map(enter_standby));
        sequence.extend(terminate.into_iter().flat_map(termination));
        let warned = warned.into_iter().map(move |instance| vec![enter_standby(instance)]);
        Some(sequence).filter(|sequence| !sequence.is_empty()).into_iter().chain(warned)
    }
}

pub fn termination(instance: InstanceId) -> Sequence {
    vec![Action::ConfirmEmpty(instance.clone()), Action::Cloud(CloudWrite::Terminate(instance))]
}

impl<'a, 'b> Draft<'a, 'b> {
    pub fn new(
        context: &'b Context<'a>,
        fleet: &'b Fleet<'a>,
        history: &'a History,
        purpose: Purpose,
        record: Record,
        needs: &'b mut Vec<Need>,
    ) -> Self {
        let (Context { settings, now, .. }, group) = (context, fleet.group);
        let (writes, plan) = (GroupWrites::default(), GroupPlan::new(group.name.clone()));
        Self { context, settings, now: *now, group, fleet, history, purpose, record, writes, plan, needs }
    }

    pub fn wait(&mut self, reason: Reason) {
        if !self.plan.reasons.contains(&reason) {
            self.plan.reasons.push(reason);
        }
    }

    pub fn wait_until(&mut self, time: Timestamp, reason: Reason) {
        self.plan.wake = Some(self.plan.wake.map_or(time, |wake| wake.min(time)));
        self.wait(reason);
    }

    pub fn tell(&mut self, notice: Notice) {
        self.plan.notices.push(notice);
    }

    /// A write that neither depends on another nor holds one up.
    pub fn write(&mut self, write: CloudWrite) {
        self.plan.sequences.push(vec![Action::Cloud(write)]);
    }

    /// None while unknown; Some(None) if it does not exist.
    pub fn look_up<K: Ord, V>(
        &mut self,
        facts: &'a Facts<K, V>,
        key: &K,
        need: impl FnOnce() -> Need,
    ) -> Option<Option<&'a V>> {
        match facts.get(key) {
            Some(Ok(value)) => return Some(value.as_ref()),
            Some(Err(fault)) => self.wait(Reason::ReadFailed(fault.text.clone())),
            None => self.needs.push(need()),
        }
        None
    }

    pub fn blueprint(&mut self, source: &Source) -> Option<Option<&'a Blueprint>> {
        self.look_up(&self.context.snapshot.catalog.blueprints, source, || Need::Blueprint(source.clone()))
    }

    pub fn on_demand_price(&mut self, product: &Product) -> Option<Price> {
        let prices = &self.context.snapshot.catalog.on_demand_prices;
        self.look_up(prices, product, || Need::OnDemandPrice(product.clone()))?.copied()
    }

    pub fn pods(&mut self, node: &NodeName) -> Option<&'a [Pod]> {
        let pods = self.look_up(&self.context.snapshot.details.pods, node, || Need::Pods(node.clone()))?;
        Some(pods.map_or(&[], Vec::as_slice))
    }

    /// An instance that has no node has no pods.
    pub fn pods_if_any(&mut self, node: Option<&NodeName>) -> Option<&'a [Pod]> {
        node.map_or(Some(&[]), |node| self.pods(node))
    }

    pub fn hooks(&mut self) -> Option<Hooks> {
        let name = &self.group.name;
        self.look_up(&self.context.snapshot.details.hooks, name, || Need::Hooks(name.clone()))?.copied()
    }

    /// Whether a write planned at that time would show on the group by now, had it been made.
    pub fn would_show(&self, planned: Timestamp) -> bool {
        self.context.has_passed(READ_LAG, self.history.late_write.map_or(planned, |late| late.max(planned)))
    }

    /// Protection of ours that still shows may have been lifted a moment ago.
    pub fn is_protected(&self, instance: Instance<'_>) -> bool {
        let just_lifted = self.history.unprotected.is_some_and(|at| !self.would_show(at));
        instance.member.protected && !(just_lifted && self.record.protected.contains_key(instance.id()))
    }

    pub fn is_newcomer(&self, id: &InstanceId) -> bool {
        self.record.replacements.iter().any(|replacement| replacement.newcomers.contains(id))
    }

    pub fn is_victim(&self, id: &InstanceId) -> bool {
        self.record.replacements.iter().any(|replacement| replacement.victim == *id)
    }
}
