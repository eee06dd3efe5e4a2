//! One replacement under way: the old node, the new ones, and the stage that it has reached.

use crate::{
    model::{Cause, InstanceId, Market, NodeName, Settings, Timestamp, later},
    plan::timing::WRITE_LIFETIME,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub old: InstanceId,
    /// The old instance's node, remembered because it is deleted before the job ends.
    pub node: Option<NodeName>,
    pub weight: u32,
    /// The instances that take its place.
    pub new: Vec<InstanceId>,
    pub cause: Cause,
    /// The market that the new node is to have.
    pub market: Market,
    /// The market that was chosen for the group at the start.
    pub aim: Market,
    /// The group's desired capacity at the start, without any increase of ours.
    pub desired: u32,
    /// Members that were unusable before it began, and so are not waited for.
    pub already_unusable: Vec<InstanceId>,
    pub failed_drains: u32,
    /// It had given its slot up, and has one again only because it lost its new node or is no longer stuck. Its drain must ask.
    pub slot_unasked: bool,
    pub started: Timestamp,
    /// When the stage began. Deadlines run from here, and read lag from the last time that a write was `sent`.
    pub entered: Timestamp,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The old node enters standby, and AWS fills the shortfall.
    Standby(Standby),
    /// Behind a load balancer: desired is raised, and the old node serves until the new one does. It ends as `Standby`.
    Surge(Surge),
    /// The old instance goes before the new one comes: in a control plane, or because it never became a node.
    TerminateFirst(Removal),
    /// The old node is one too many, and needs no successor.
    Discard(Discard),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standby {
    Entering { sent: Timestamp },
    AwaitingNew,
    Deferred(Retry),
    Removing(Removal),
    Undoing(Undo),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surge {
    RaisingDesired {
        sent: Timestamp,
    },
    AwaitingNew,
    /// `lowering_from` is desired as it was when we sent a lower one, which a mixed group gets ahead of the standby.
    LeavingBalancer {
        sent: Timestamp,
        lowering_from: Option<u32>,
    },
    LoweringDesired(Lower),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Discard {
    Entering { sent: Timestamp },
    Deferred(Retry),
    Removing(Removal),
    Undoing(Undo),
}

/// The old node serves on from standby.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    pub at: Timestamp,
    /// Without one, other nodes are replaced meanwhile, and only the gate gives it back.
    pub has_slot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Draining,
    Terminating(Sent),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sent {
    pub first: Timestamp,
    pub last: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undo {
    /// `ExitStandby` has not been sent yet.
    Preparing,
    ExitingStandby {
        desired_before: u32,
        sent: Timestamp,
    },
    LoweringDesired(Lower),
}

/// Desired goes down again, if it still is what our writes left it at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lower {
    pub from: u32,
    pub to: u32,
    pub sent: Option<Timestamp>,
}

impl Stage {
    pub fn removal(self) -> Option<Removal> {
        match self {
            Self::Standby(Standby::Removing(removal))
            | Self::Discard(Discard::Removing(removal))
            | Self::TerminateFirst(removal) => Some(removal),
            _ => None,
        }
    }

    pub fn retry(self) -> Option<Retry> {
        match self {
            Self::Standby(Standby::Deferred(retry)) | Self::Discard(Discard::Deferred(retry)) => Some(retry),
            _ => None,
        }
    }

    pub fn undo(self) -> Option<Undo> {
        match self {
            Self::Standby(Standby::Undoing(undo)) | Self::Discard(Discard::Undoing(undo)) => Some(undo),
            Self::Surge(Surge::LoweringDesired(lower)) => Some(Undo::LoweringDesired(lower)),
            _ => None,
        }
    }

    pub fn lowering(self) -> Option<Lower> {
        match self.undo()? {
            Undo::LoweringDesired(lower) => Some(lower),
            _ => None,
        }
    }

    /// The same method, now removing the old node.
    pub fn removing(self, removal: Removal) -> Self {
        match self {
            Self::Standby(_) | Self::Surge(_) => Self::Standby(Standby::Removing(removal)),
            Self::Discard(_) => Self::Discard(Discard::Removing(removal)),
            Self::TerminateFirst(_) => Self::TerminateFirst(removal),
        }
    }

    /// None for a method whose old node is not in standby, and so has nothing to keep.
    pub fn deferred(self, retry: Retry) -> Option<Self> {
        match self {
            Self::Standby(_) => Some(Self::Standby(Standby::Deferred(retry))),
            Self::Discard(_) => Some(Self::Discard(Discard::Deferred(retry))),
            Self::Surge(_) | Self::TerminateFirst(_) => None,
        }
    }

    /// The same method, now being undone.
    pub fn undoing(self, undo: Undo) -> Self {
        match (self, undo) {
            (Self::Surge(_), Undo::LoweringDesired(lower)) => Self::Surge(Surge::LoweringDesired(lower)),
            (Self::Discard(_), _) => Self::Discard(Discard::Undoing(undo)),
            _ => Self::Standby(Standby::Undoing(undo)),
        }
    }
}

impl Job {
    pub fn enter(self, stage: Stage, now: Timestamp) -> Self {
        Self { stage, entered: now, ..self }
    }

    /// The old node, or its instance if it never had one.
    pub fn subject(&self) -> NodeName {
        self.node.clone().unwrap_or_else(|| self.old.as_str().into())
    }

    pub fn is_surge(&self) -> bool {
        matches!(self.stage, Stage::Surge(_))
    }

    pub fn is_discard(&self) -> bool {
        matches!(self.stage, Stage::Discard(_))
    }

    pub fn terminates_first(&self) -> bool {
        matches!(self.stage, Stage::TerminateFirst(_))
    }

    /// Its first write is due, or has not been seen yet.
    pub fn is_starting(&self) -> bool {
        matches!(
            self.stage,
            Stage::Standby(Standby::Entering { .. })
                | Stage::Surge(Surge::RaisingDesired { .. })
                | Stage::Discard(Discard::Entering { .. })
        )
    }

    pub fn is_awaiting_new(&self) -> bool {
        matches!(self.stage, Stage::Standby(Standby::AwaitingNew) | Stage::Surge(Surge::AwaitingNew))
    }

    pub fn is_leaving_balancer(&self) -> bool {
        matches!(self.stage, Stage::Surge(Surge::LeavingBalancer { .. }))
    }

    /// Its old node is to be cordoned.
    pub fn is_draining(&self) -> bool {
        self.stage.removal().is_some()
    }

    pub fn is_being_undone(&self) -> bool {
        self.stage.undo().is_some()
    }

    /// Whether it has a write of desired under way.
    pub fn is_resizing(&self) -> bool {
        let exits_or_lowers = self.stage.undo().is_some_and(|undo| undo != Undo::Preparing);
        exits_or_lowers || self.is_leaving_balancer() || (self.is_starting() && (self.is_surge() || self.is_discard()))
    }

    /// Whether the group has a node too many if the old one stays.
    pub fn leaves_a_spare(&self) -> bool {
        !self.new.is_empty() || self.is_discard()
    }

    /// Whether it counts against the group's `max-surge`.
    pub fn has_slot(&self) -> bool {
        self.stage.retry().is_none_or(|retry| retry.has_slot)
    }

    /// When its stage's write was last sent, or else when the stage began.
    pub fn last_sent(&self) -> Timestamp {
        match (self.stage, self.stage.undo()) {
            (_, Some(Undo::ExitingStandby { sent, .. }))
            | (Stage::Standby(Standby::Entering { sent }) | Stage::Discard(Discard::Entering { sent }), _)
            | (Stage::Surge(Surge::RaisingDesired { sent } | Surge::LeavingBalancer { sent, .. }), _) => sent,
            _ => self.entered,
        }
    }

    /// When the stage is given up, or for a deferred node tried again.
    pub fn deadline(&self, settings: &Settings) -> Timestamp {
        match self.stage {
            Stage::Standby(Standby::Entering { .. }) | Stage::Surge(Surge::RaisingDesired { .. }) => {
                later(self.started, settings.join_timeout)
            }
            Stage::Standby(Standby::AwaitingNew | Standby::Undoing(_))
            | Stage::Surge(Surge::AwaitingNew | Surge::LeavingBalancer { .. } | Surge::LoweringDesired(_))
            | Stage::Discard(Discard::Entering { .. } | Discard::Undoing(_)) => {
                later(self.entered, settings.join_timeout)
            }
            Stage::Standby(Standby::Deferred(retry)) | Stage::Discard(Discard::Deferred(retry)) => retry.at,
            Stage::Standby(Standby::Removing(removal))
            | Stage::Discard(Discard::Removing(removal))
            | Stage::TerminateFirst(removal) => match removal {
                Removal::Draining => later(self.entered, settings.drain_timeout),
                Removal::Terminating(sent) => later(sent.first, WRITE_LIFETIME),
            },
        }
    }

    /// Past its deadline in a stage that cannot be given up. It keeps trying, but holds no other group up.
    pub fn is_stuck(&self, settings: &Settings, now: Timestamp) -> bool {
        let deadline = self.deadline(settings);
        if self.is_being_undone() || (self.is_discard() && self.is_starting()) {
            now >= deadline
        } else {
            // A surge can be undone only once no other job writes desired.
            self.is_surge() && now >= later(deadline, settings.join_timeout)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{at, job};

    #[test]
    fn every_stage_has_its_deadline() {
        let (sent, retry) = (at(90), Retry { at: at(77), has_slot: true });
        let terminating = Removal::Terminating(Sent { first: at(70), last: sent });
        for (stage, deadline) in [
            (Stage::Standby(Standby::Entering { sent }), 600),
            (Stage::Surge(Surge::RaisingDesired { sent }), 600),
            (Stage::Discard(Discard::Entering { sent }), 650),
            (Stage::Standby(Standby::AwaitingNew), 650),
            (Stage::Surge(Surge::LeavingBalancer { sent, lowering_from: None }), 650),
            (Stage::Standby(Standby::Undoing(Undo::ExitingStandby { desired_before: 2, sent })), 650),
            (Stage::Standby(Standby::Deferred(retry)), 77),
            (Stage::Standby(Standby::Removing(Removal::Draining)), 950),
            (Stage::TerminateFirst(terminating), 190),
        ] {
            let job = Job { started: at(0), entered: at(50), ..job("i-1", stage) };
            assert_eq!(job.deadline(&Settings::DEFAULT), at(deadline), "{stage:?}");
        }
    }

    #[test]
    fn only_what_cannot_be_given_up_gets_stuck() {
        for (stage, at_deadline, much_later) in [
            (Stage::Standby(Standby::Undoing(Undo::Preparing)), true, true),
            (Stage::Discard(Discard::Entering { sent: at(0) }), true, true),
            (Stage::Surge(Surge::AwaitingNew), false, true),
            (Stage::Standby(Standby::AwaitingNew), false, false),
            (Stage::Standby(Standby::Removing(Removal::Draining)), false, false),
        ] {
            let job = Job { entered: at(0), ..job("i-1", stage) };
            let stuck = [599, 600, 9000].map(|now| job.is_stuck(&Settings::DEFAULT, at(now)));
            assert_eq!(stuck, [false, at_deadline, much_later], "{stage:?}");
        }
    }
}
