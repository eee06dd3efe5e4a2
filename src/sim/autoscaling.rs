//! The writes that AWS accepts, and those that it refuses.

use super::{Cause, Seconds, State};
use crate::model::{
    Blueprint, CloudWrite, CopySpec, Digest, Fault, FaultKind, HOOK_TIMEOUT_SECONDS, InstanceId, Launch, LaunchChange,
    Lifecycle, Market, MixedPolicy, Source, Update,
};

fn require(holds: bool, kind: FaultKind, complaint: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::new(kind, complaint)) }
}

impl State {
    pub(super) fn apply(&mut self, at: usize, write: &CloudWrite) -> Result<(), Fault> {
        match write {
            CloudWrite::EnsureCopy(spec) => self.ensure_copy(spec)?,
            CloudWrite::DeleteCopy(copy) => self.delete_source(copy)?,
            CloudWrite::Update(update) => self.update(at, update)?,
            CloudWrite::Protect(instances) => self.set_protection(at, instances, true)?,
            CloudWrite::Unprotect(instances) => self.set_protection(at, instances, false)?,
            CloudWrite::EnterStandby { instance, decrement } => self.enter_standby(at, instance, *decrement)?,
            CloudWrite::ExitStandby(instance) => self.exit_standby(at, instance)?,
            CloudWrite::Terminate(instance) => self.terminate(at, self.member(at, instance, |_| true)?, Cause::Daemon),
            CloudWrite::AddHook => self.groups[at].hooks.ours = true,
            CloudWrite::RemoveHook => {
                self.groups[at].hooks.ours = false;
                self.groups[at].instances.iter_mut().for_each(|instance| instance.holds[0] = None);
            }
            CloudWrite::Heartbeat(instance) => {
                self.hold(at, instance, Some(self.now + Seconds::from(HOOK_TIMEOUT_SECONDS)))
            }
            CloudWrite::CompleteHook(instance) => self.hold(at, instance, None),
        }
        Ok(())
    }

    fn member(&self, at: usize, id: &InstanceId, allowed: impl Fn(Lifecycle) -> bool) -> Result<usize, Fault> {
        let found = self.groups[at]
            .instances
            .iter()
            .position(|instance| instance.id() == id && allowed(instance.member.lifecycle));
        found.ok_or_else(|| {
            Fault::new(FaultKind::Outdated, "the instance is not in the group, or not in the right state")
        })
    }

    fn ensure_copy(&mut self, spec: &CopySpec) -> Result<(), Fault> {
        let from = self.catalog.resolve(&spec.from).filter(|from| from.exact == spec.exact);
        let from = from.ok_or_else(|| Fault::new(FaultKind::Outdated, "the source of the copy has changed"))?;
        let copy = Blueprint {
            source: spec.copy.clone(),
            purchase: spec.purchase,
            exact: Digest::of([spec.copy.name()]),
            origin: Some(spec.origin.clone()),
            ..from.clone()
        };
        self.catalog.sources.entry(spec.copy.name().clone()).or_insert_with(|| vec![copy]);
        Ok(())
    }

    /// AWS protects a launch configuration that is in use, but not a template.
    pub(super) fn delete_source(&mut self, source: &Source) -> Result<(), Fault> {
        if matches!(source, Source::Configuration(_)) {
            let in_use = self.groups.iter().any(|group| group.launch.source() == *source);
            require(!in_use, FaultKind::Outdated, "the launch configuration is attached to a group")?;
            for instance in self.groups.iter_mut().flat_map(|group| &mut group.instances) {
                instance.member.source.take_if(|own| own == source);
            }
        }
        self.catalog.sources.remove(source.name());
        Ok(())
    }

    pub(super) fn update(&mut self, at: usize, update: &Update) -> Result<(), Fault> {
        let group = &self.groups[at];
        let launch =
            update.launch.as_ref().map_or_else(|| Ok(group.launch.clone()), |change| merge(&group.launch, change))?;
        let locked = self.quirks.refresh_locks_settings && group.refreshing && update.launch.is_some();
        require(!locked, FaultKind::Refused, "an instance refresh is under way")?;
        let max = update.max.unwrap_or(group.max);
        let desired = update.desired.unwrap_or(group.desired.min(max));
        require((group.min..=max).contains(&desired), FaultKind::Outdated, "desired must be between min and max")?;
        let blueprint = self.catalog.resolve(&launch.source());
        require(
            blueprint.is_some() || update.launch.is_none(),
            FaultKind::Refused,
            "the launch settings do not exist",
        )?;
        if let Launch::Mixed(policy) = &launch {
            let asks_for_spot = blueprint.is_some_and(|blueprint| blueprint.purchase.market() == Market::Spot);
            require(!asks_for_spot, FaultKind::Refused, "a template that asks for spot cannot be in a mixed policy")?;
            require(policy.split.base <= max, FaultKind::Refused, "max must be at least the on-demand base")?;
        }
        let group = &mut self.groups[at];
        (group.launch, group.max) = (launch, max);
        self.resize(at, desired);
        Ok(())
    }

    pub(super) fn resize(&mut self, at: usize, desired: u32) {
        let (group, sooner) = (&mut self.groups[at], self.quirks.retry_after_change.map(|wait| self.now + wait));
        if group.desired != desired {
            (group.desired, group.scaling.rebalancing) = (desired, None);
        }
        group.scaling.retry_at = group.scaling.retry_at.map(|retry| sooner.map_or(retry, |sooner| sooner.min(retry)));
    }

    fn set_protection(&mut self, at: usize, instances: &[InstanceId], protected: bool) -> Result<(), Fault> {
        let in_standby_too = self.quirks.standby_can_be_protected;
        let allowed = |state| {
            state == Lifecycle::InService
                || (in_standby_too && matches!(state, Lifecycle::Standby | Lifecycle::Changing))
        };
        for index in instances.iter().map(|id| self.member(at, id, allowed)).collect::<Result<Vec<_>, _>>()? {
            self.groups[at].instances[index].member.protected = protected;
        }
        Ok(())
    }

    pub(super) fn enter_standby(&mut self, at: usize, id: &InstanceId, decrement: bool) -> Result<(), Fault> {
        let index = self.member(at, id, |state| state == Lifecycle::InService)?;
        let group = &mut self.groups[at];
        let less = if decrement { group.instances[index].member.weight } else { 0 };
        require(
            decrement || group.desired > group.min || !self.quirks.standby_needs_room,
            FaultKind::Refused,
            "the group is at its min size",
        )?;
        require(group.desired >= group.min + less, FaultKind::Outdated, "that would violate the group's min size")?;
        let instance = &mut group.instances[index];
        (instance.member.lifecycle, instance.changes_at) = (Lifecycle::Changing, self.now + self.quirks.standby_delay);
        let desired = group.desired - less;
        self.resize(at, desired);
        Ok(())
    }

    pub(super) fn exit_standby(&mut self, at: usize, id: &InstanceId) -> Result<(), Fault> {
        let index = self.member(at, id, |state| state == Lifecycle::Standby)?;
        let group = &mut self.groups[at];
        let desired = group.desired + group.instances[index].member.weight;
        require(
            desired <= group.max && !group.traits.launch_suspended,
            FaultKind::Outdated,
            "desired would be above max",
        )?;
        let instance = &mut group.instances[index];
        instance.member.lifecycle = if instance.is_alive() { Lifecycle::Pending } else { Lifecycle::Leaving };
        instance.changes_at = self.now + self.quirks.standby_delay;
        self.resize(at, desired);
        Ok(())
    }

    fn hold(&mut self, at: usize, id: &InstanceId, until: Option<Seconds>) {
        if let Ok(index) = self.member(at, id, |state| state == Lifecycle::Held) {
            let ours = &mut self.groups[at].instances[index].holds[0];
            *ours = ours.and(until);
        }
    }
}

/// A change between two mixed policies sends only the fields that differ, and AWS merges them into what it has.
fn merge(present: &Launch, LaunchChange { from, to }: &LaunchChange) -> Result<Launch, Fault> {
    let (Launch::Mixed(from), Launch::Mixed(to)) = (from, to) else { return Ok(to.clone()) };
    let Launch::Mixed(present) = present else {
        return Err(Fault::new(FaultKind::Refused, "a mixed policy needs a launch template"));
    };
    let relaunched = from.template != to.template || from.overrides != to.overrides;
    Ok(Launch::Mixed(MixedPolicy {
        template: if relaunched { to } else { present }.template.clone(),
        overrides: if relaunched && !to.overrides.is_empty() { to } else { present }.overrides.clone(),
        split: if from.split == to.split { present } else { to }.split,
        max_price: if from.max_price == to.max_price { present } else { to }.max_price,
        strategy: present.strategy.clone(),
    }))
}
