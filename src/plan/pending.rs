//! The writes that this pass has decided on so far. Auto Scaling acts on each at once, so they are collected here, and
//! put in order in one place.

use super::effects::{Shift, Write};
use crate::model::{InstanceId, LaunchChange, Operation, Steps};

/// The fields hold the [`Write`]s of the same names.
#[derive(Debug, Default)]
pub struct Pending {
    pub urgent: Vec<Steps>,
    pub alone: Vec<Steps>,
    pub taints: Vec<Operation>,
    pub prepare: Steps,
    pub needs_protection: bool,
    pub protect: Vec<InstanceId>,
    pub desired: Option<u32>,
    pub desired_unseen: bool,
    pub max: Option<u32>,
    pub launch: Option<LaunchChange>,
    pub split_on_its_way: bool,
    pub standby: Vec<InstanceId>,
    pub standby_warned: Vec<InstanceId>,
    pub standby_warned_again: Vec<InstanceId>,
    pub shift: Option<Shift>,
    pub terminate_first: Vec<InstanceId>,
}

impl Pending {
    pub fn add(&mut self, write: Write) {
        match write {
            Write::Urgent(steps) => self.urgent.extend((!steps.is_empty()).then_some(steps)),
            Write::Alone(steps) => self.alone.extend((!steps.is_empty()).then_some(steps)),
            Write::Taint(operation) => self.taints.push(operation),
            Write::Prepare(operation) if self.prepare.contains(&operation) => {}
            Write::Prepare(operation) => self.prepare.push(operation),
            Write::NeedsProtection => self.needs_protection = true,
            Write::Protect(instances) => self.protect = instances,
            Write::Desired(desired) => self.desired = Some(desired),
            Write::DesiredUnseen => self.desired_unseen = true,
            Write::Max(max) => self.max = Some(max),
            Write::Launch(change) => self.launch = Some(*change),
            Write::SplitOnItsWay => self.split_on_its_way = true,
            Write::Standby(instance) => self.standby.push(instance),
            Write::StandbyWarned(instance) => self.standby_warned.push(instance),
            Write::StandbyWarnedAgain(instance) => self.standby_warned_again.push(instance),
            Write::Shift(shift) => self.shift = Some(shift),
            Write::TerminateFirst(instance) => self.terminate_first.push(instance),
        }
    }

    pub fn moves_desired(&self) -> bool {
        self.desired.is_some() || self.shift.is_some()
    }

    /// Whether the instance stops counting towards desired.
    pub fn takes_out(&self, id: &InstanceId) -> bool {
        self.standby.contains(id)
            || self.standby_warned.contains(id)
            || self.terminate_first.contains(id)
            || matches!(&self.shift, Some(Shift::StandbyWithDecrement(old)) if old == id)
    }
}
