//! Trouble with some calls only: those to one service, of one kind, or about one group.

use super::Seconds;
use crate::model::{CloudWrite, GroupName};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    Groups,
    Instances,
    /// Launch settings, images, instance types and whatever else seldom changes.
    Catalog,
    Prices,
    /// A group's hooks, instance refreshes and scaling activities.
    GroupDetails,
    Copy,
    Update,
    Protection,
    EnterStandby,
    ExitStandby,
    Terminate,
    Hook,
    /// Nodes come from a watch, so reading them never takes time.
    Nodes,
    /// Pods, and whatever else is read from the API server when there is work.
    Pods,
    Records,
    Save,
    Mark,
    Evict,
}

impl Call {
    pub const AWS_READS: &[Self] = &[Self::Groups, Self::Instances, Self::Catalog, Self::Prices, Self::GroupDetails];
    pub const AWS_WRITES: &[Self] = &[
        Self::Copy,
        Self::Update,
        Self::Protection,
        Self::EnterStandby,
        Self::ExitStandby,
        Self::Terminate,
        Self::Hook,
    ];
    pub const KUBERNETES: &[Self] = &[Self::Nodes, Self::Pods, Self::Records, Self::Save, Self::Mark, Self::Evict];

    pub fn is_to_aws(self) -> bool {
        !Self::KUBERNETES.contains(&self)
    }

    pub(super) fn of(write: &CloudWrite) -> Self {
        match write {
            CloudWrite::EnsureCopy(_) | CloudWrite::DeleteCopy(_) => Self::Copy,
            CloudWrite::Update(_) => Self::Update,
            CloudWrite::Protect(_) | CloudWrite::Unprotect(_) => Self::Protection,
            CloudWrite::EnterStandby { .. } => Self::EnterStandby,
            CloudWrite::ExitStandby(_) => Self::ExitStandby,
            CloudWrite::Terminate(_) => Self::Terminate,
            CloudWrite::AddHook | CloudWrite::RemoveHook | CloudWrite::Heartbeat(_) | CloudWrite::CompleteHook(_) => {
                Self::Hook
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Effect {
    Denied,
    Throttled,
    /// Until the client's timeout. A write may have taken effect all the same.
    Hangs,
    /// It works, and takes from `least` to `most` seconds.
    Takes {
        least: Seconds,
        most: Seconds,
    },
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trouble {
    pub effect: Effect,
    pub calls: Vec<Call>,
    /// Only the calls that are about this group alone.
    pub group: Option<GroupName>,
    /// For each call.
    pub chance: f32,
    pub until: Seconds,
}

impl Trouble {
    /// With every such call, for good.
    pub fn new(effect: Effect, calls: &[Call]) -> Self {
        Self { effect, calls: calls.to_vec(), group: None, chance: 1.0, until: Seconds::MAX }
    }

    /// With every call to AWS, for good.
    pub fn with_aws(effect: Effect) -> Self {
        Self::new(effect, &[Call::AWS_READS, Call::AWS_WRITES].concat())
    }

    pub fn in_group(self, group: GroupName) -> Self {
        Self { group: Some(group), ..self }
    }

    pub fn with_chance(self, chance: f32) -> Self {
        Self { chance, ..self }
    }

    pub fn until(self, until: Seconds) -> Self {
        Self { until, ..self }
    }

    pub(super) fn covers(&self, call: Call, group: Option<&GroupName>, now: Seconds) -> bool {
        now < self.until && self.calls.contains(&call) && self.group.as_ref().is_none_or(|only| group == Some(only))
    }

    /// What a witness is told when it makes a call fail.
    pub(super) fn text(&self, call: Call) -> &'static str {
        let [denied, throttled, hangs] = match (&self.group, call.is_to_aws()) {
            (Some(_), _) => {
                ["one group: a call is denied", "one group: a call is throttled", "one group: a call hangs"]
            }
            (None, true) => ["AWS: a call is denied", "AWS: a call is throttled", "AWS: a call hangs"],
            (None, false) => ["a call is denied", "a call is throttled", "a call hangs"],
        };
        match self.effect {
            Effect::Denied => denied,
            Effect::Throttled => throttled,
            Effect::Hangs | Effect::Takes { .. } => hangs,
        }
    }
}
