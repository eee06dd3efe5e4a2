//! The writes that a plan can ask for. Each names its target, so that carrying it out takes no decision.

use std::fmt;

use itertools::Itertools;

use super::{CopySpec, Group, InstanceId, Launch, Marking, NodeName, PodId, Role, Source};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Cloud(CloudWrite),
    /// Puts our marks on a node, or with None takes them off.
    Mark(NodeName, Option<Marking>),
    Evict(PodId),
    /// Reads once more, and fails unless the instance's node, if it has one, is cordoned and runs no pod that must move.
    ConfirmEmpty(InstanceId),
}

/// A write to one Auto Scaling group, or to a copy of ours that belongs to it.
#[derive(Clone, Debug, PartialEq)]
pub enum CloudWrite {
    /// Makes the copy unless it exists, reads it back, and fails if it differs from what was asked for.
    EnsureCopy(Box<CopySpec>),
    DeleteCopy(Source),
    Update(Box<Update>),
    Protect(Vec<InstanceId>),
    Unprotect(Vec<InstanceId>),
    EnterStandby {
        instance: InstanceId,
        decrement: bool,
    },
    /// Raises desired by the instance's weight.
    ExitStandby(InstanceId),
    /// Through the group, and never with a decrement.
    Terminate(InstanceId),
    AddHook,
    RemoveHook,
    Heartbeat(InstanceId),
    /// Lets an instance that our hook holds go.
    CompleteHook(InstanceId),
}

/// One `UpdateAutoScalingGroup`; what is None stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    pub launch: Option<LaunchChange>,
    pub desired: Option<u32>,
    pub max: Option<u32>,
}

impl Update {
    /// Whether the group has every number that this sets: somebody else may have written the same desired.
    pub(crate) fn shows_on(&self, group: &Group) -> bool {
        let split = |launch: &Launch| launch.mixed().map(|policy| policy.split);
        self.desired.is_none_or(|desired| desired == group.desired)
            && self.max.is_none_or(|max| max == group.max)
            && self.launch.as_ref().is_none_or(|change| split(&change.to) == split(&group.launch))
    }
}

/// Between two mixed policies, only the fields that differ are sent.
#[derive(Clone, Debug, PartialEq)]
pub struct LaunchChange {
    pub from: Launch,
    pub to: Launch,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cloud(write) => write.fmt(f),
            Self::Mark(node, None) => {
                write!(f, "remove the cordon, taint and annotations that minion-manager put on {node}")
            }
            Self::Mark(node, Some(marking)) if marking.draining => write!(f, "cordon {node}"),
            Self::Mark(node, Some(marking)) if marking.role == Role::Waiting => {
                write!(f, "taint {node} PreferNoSchedule until it is replaced")
            }
            Self::Mark(node, Some(Marking { role: Role::Keeper { .. }, .. })) => {
                write!(f, "back up the group's original on-demand share in an annotation on {node}")
            }
            Self::Mark(node, Some(_)) => {
                write!(f, "keep {node} schedulable, and disable cluster-autoscaler's scale-down for it")
            }
            Self::Evict(pod) => write!(f, "evict {pod}"),
            Self::ConfirmEmpty(instance) => write!(f, "confirm that {instance} is empty"),
        }
    }
}

impl CloudWrite {
    /// The desired capacity that it sets.
    pub(crate) fn desired(&self) -> Option<u32> {
        if let Self::Update(update) = self { update.desired } else { None }
    }
}

impl fmt::Display for CloudWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EnsureCopy(spec) => write!(f, "copy {} for {}", spec.from, spec.purchase.market()),
            Self::DeleteCopy(copy) => write!(f, "delete the unused copy {}", copy.name()),
            Self::Update(update) => update.fmt(f),
            Self::Protect(instances) => write!(f, "protect {} of its instances from scale-in", instances.len()),
            Self::Unprotect(instances) => {
                write!(f, "remove the temporary scale-in protection from {} of its instances", instances.len())
            }
            Self::EnterStandby { instance, decrement: false } => write!(f, "put {instance} in standby"),
            Self::EnterStandby { instance, decrement: true } => {
                write!(f, "put {instance} in standby and lower desired")
            }
            Self::ExitStandby(instance) => write!(f, "return {instance} to service"),
            Self::Terminate(instance) => write!(f, "terminate {instance}"),
            Self::AddHook => f.write_str("add the lifecycle hook minion-manager, to drain what AWS terminates"),
            Self::RemoveHook => f.write_str("remove the lifecycle hook minion-manager"),
            Self::Heartbeat(instance) => write!(f, "delay the termination of {instance} while it is drained"),
            Self::CompleteHook(instance) => write!(f, "let AWS terminate {instance}"),
        }
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launch = self.launch.iter().flat_map(LaunchChange::steps);
        let sizes = [("desired", self.desired), ("max", self.max)];
        let sizes = sizes.into_iter().filter_map(|(name, size)| Some(format!("set {name} to {}", size?)));
        launch.chain(sizes).format(", ").fmt(f)
    }
}

impl LaunchChange {
    fn steps(&self) -> Vec<String> {
        let mut steps = Vec::new();
        if self.from.source() != self.to.source() || self.from.kind() != self.to.kind() {
            let through = if self.to.mixed().is_some() { " through a mixed instances policy" } else { "" };
            steps.push(format!("launch from {}{through}", self.to.source()));
        }
        let (Some(to), from) = (self.to.mixed(), self.from.mixed()) else { return steps };
        if from.map_or(!to.overrides.is_empty(), |from| from.overrides != to.overrides) {
            let types =
                to.overrides.iter().map(|o| o.instance_type.as_ref().map_or("types by attribute", |t| t.as_str()));
            steps.push(format!("launch {}", types.format(" or ")));
        }
        if from.is_none_or(|from| from.split != to.split) {
            steps.push(format!("set {}", to.split));
        }
        if from.and_then(|from| from.max_price) != to.max_price {
            steps.push(
                to.max_price.map_or("remove the price cap".into(), |cap| format!("cap the spot price at ${cap}")),
            );
        }
        steps
    }
}
