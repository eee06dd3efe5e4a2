//! What a witness sees.

use std::fmt;

use crate::{
    model::{CloudWrite, GroupName, InstanceId, Market, Notice, Zone},
    reconcile::Waiting,
};

#[derive(Clone, Debug)]
pub enum Happening {
    /// The daemon is about to make a write that AWS will accept or refuse.
    Writing(GroupName, CloudWrite),
    /// The write has been accepted.
    Written(GroupName, CloudWrite),
    /// A pod of this workload is being evicted.
    Evicting(InstanceId, usize),
    Launched(GroupName, InstanceId, Market, Zone),
    LaunchFailed(GroupName),
    Joined(InstanceId),
    Warned(InstanceId),
    /// Its termination has begun, though a hook may hold it.
    Ending(InstanceId, Cause),
    /// It is about to stop, with whatever pods it has.
    Stopping(InstanceId, Cause),
    Told(GroupName, Notice),
    /// A call failed or hung, or the daemon crashed.
    Fault(&'static str),
    /// Somebody else did something.
    Note(String),
}

/// A reason that an operator can see a group wait for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shown {
    pub label: &'static str,
    pub warning: bool,
    pub wait: Waiting,
}

/// Who or what ends an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Daemon,
    Reclaim,
    ScaleIn,
    /// A mixed group's own replacement of a node that does not fit its split.
    SplitRebalance,
    ZoneRebalance,
    /// cluster-autoscaler, or the owner.
    Others,
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Writing(group, write) => write!(f, "{group}: sending: {write}"),
            Self::Written(group, write) => write!(f, "{group}: accepted: {write}"),
            Self::Evicting(instance, workload) => write!(f, "a pod of workload {workload} is evicted from {instance}"),
            Self::Launched(group, instance, market, zone) => {
                write!(f, "{group}: AWS launches {instance}, {market}, in {zone}")
            }
            Self::LaunchFailed(group) => write!(f, "{group}: a launch fails"),
            Self::Joined(instance) => write!(f, "{instance} is Ready"),
            Self::Warned(instance) => write!(f, "{instance} gets a spot warning"),
            Self::Ending(instance, cause) => write!(f, "{instance} begins to terminate ({cause:?})"),
            Self::Stopping(instance, cause) => write!(f, "{instance} stops ({cause:?})"),
            Self::Told(group, notice) => write!(f, "{group}: the daemon says: {notice}"),
            Self::Fault(what) => write!(f, "fault: {what}"),
            Self::Note(what) => f.write_str(what),
        }
    }
}
