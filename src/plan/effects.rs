//! What a step of the planner answers. Steps change nothing themselves: they return effects, which the caller applies.

use super::state::Memo;
use crate::model::{InstanceId, LaunchChange, News, Notice, Operation, Reason, Steps, Timestamp, Wait, Why};

#[derive(Debug, PartialEq)]
pub enum Effect {
    Wait(Wait),
    /// Plan the group again at this time.
    Wake(Timestamp),
    /// Read the group again soon.
    Busy,
    Tell(News),
    Write(Write),
    Remember(Memo),
}

#[derive(Debug, PartialEq)]
pub enum Write {
    /// Part of the drain of a node that AWS is taking.
    Urgent(Steps),
    /// It neither depends on another write nor holds one up.
    Alone(Steps),
    /// A mark that nothing depends on.
    Taint(Operation),
    /// It must succeed before the group's size or launch settings change: an old node's mark, the hook, a copy.
    Prepare(Operation),
    /// AWS may be left with a reason to pick an instance to terminate, so our protection is due.
    NeedsProtection,
    Protect(Vec<InstanceId>),
    Desired(u32),
    /// Desired, or a write that AWS answers with a launch, was sent and does not show yet. Until it does, the group as
    /// it was read is nothing to base launch settings on, and desired sent again could overwrite somebody else's.
    DesiredUnseen,
    Max(u32),
    Launch(Box<LaunchChange>),
    /// The split is a step of ours towards the wanted one.
    SplitOnItsWay,
    /// An old node enters standby, for AWS to replace.
    Standby(InstanceId),
    /// A warned instance does. It follows the rest, but does so even if that fails.
    StandbyWarned(InstanceId),
    /// The same after AWS has refused a standby, so that no other write may count on it.
    StandbyWarnedAgain(InstanceId),
    Shift(Shift),
    /// An instance in service is terminated, for AWS to replace.
    TerminateFirst(InstanceId),
}

/// A write that moves an instance and desired together.
#[derive(Debug, PartialEq)]
pub enum Shift {
    ExitStandby(InstanceId),
    StandbyWithDecrement(InstanceId),
}

impl Write {
    pub fn alone(operation: impl Into<Operation>) -> Self {
        Self::Alone(vec![operation.into()])
    }
}

/// In the order in which they are applied.
#[derive(Debug, Default, PartialEq)]
#[must_use]
pub struct Effects(Vec<Effect>);

impl Effects {
    pub fn none() -> Self {
        Self::default()
    }

    pub fn of(first: impl Into<Self>) -> Self {
        first.into()
    }

    pub fn and(mut self, more: impl Into<Self>) -> Self {
        self.add(more);
        self
    }

    pub fn add(&mut self, more: impl Into<Self>) {
        self.0.append(&mut more.into().0);
    }

    /// A wait that nothing else would end on time.
    pub fn wait_until(time: Timestamp, why: impl Into<Why>) -> Self {
        Self::of(Effect::Wake(time)).and(Wait::until(time, why))
    }
}

impl IntoIterator for Effects {
    type Item = Effect;
    type IntoIter = std::vec::IntoIter<Effect>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: Into<Effects>> FromIterator<T> for Effects {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        all.into_iter().fold(Self::none(), Self::and)
    }
}

impl<T: Into<Effects>> From<Option<T>> for Effects {
    fn from(maybe: Option<T>) -> Self {
        maybe.map_or_else(Self::none, Into::into)
    }
}

impl From<Effect> for Effects {
    fn from(effect: Effect) -> Self {
        Self(vec![effect])
    }
}

macro_rules! effects_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Effects {
            fn from(source: $source) -> Self {
                Effect::$variant(source.into()).into()
            }
        }
    )*};
}

effects_from!(Wait => Wait, Why => Wait, Reason => Wait, News => Tell, Notice => Tell, Write => Write, Memo => Remember);
