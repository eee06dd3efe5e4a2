//! The marks that we put on nodes, and the annotation that says which of them are ours. The annotation is stored data.

use serde::{Deserialize, Serialize};

use super::{GroupName, InstanceId, Launch, Market, Method, Timestamp};

/// Holds a [`Claim`] as JSON.
pub const CLAIM_ANNOTATION: &str = "k8s-minion-manager/claim";
/// `PreferNoSchedule`, on nodes that wait for their turn, and on those whose drain has begun.
pub const WAITING_TAINT: &str = "k8s-minion-manager/replacement-pending";

/// Marks that other tools set too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags {
    pub cordoned: bool,
    pub scale_down_disabled: bool,
    pub excluded_from_load_balancers: bool,
}

impl Flags {
    fn zip(self, other: Self, combine: fn(bool, bool) -> bool) -> Self {
        Self {
            cordoned: combine(self.cordoned, other.cordoned),
            scale_down_disabled: combine(self.scale_down_disabled, other.scale_down_disabled),
            excluded_from_load_balancers: combine(
                self.excluded_from_load_balancers,
                other.excluded_from_load_balancers,
            ),
        }
    }
}

/// Everything on a node that we may write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeMarks {
    pub flags: Flags,
    pub waiting_taint: bool,
    pub claim: Option<Box<Claim>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub group: GroupName,
    pub role: Role,
    /// The flags that were clear until we set them: the only ones that we will clear.
    pub set: Flags,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Waiting,
    Victim(Box<Intent>),
    Newcomer {
        victim: InstanceId,
    },
    /// Between two replacements, while a mixed policy's split is on its way and so does not tell what the owner's was.
    Keeper {
        original: Box<Launch>,
    },
    /// AWS is taking it.
    Taken,
}

/// Enough of a replacement to carry it on if the record is lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub started: Timestamp,
    pub method: Method,
    pub market: Market,
    pub aim: Market,
    pub desired: u32,
    pub max: u32,
    pub original: Launch,
    /// While any scale-in protection in the group is ours: the instances whose protection is not.
    pub protected_by_others: Option<Vec<InstanceId>>,
}

/// What the planner wants on a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Marking {
    pub group: GroupName,
    pub role: Role,
    pub draining: bool,
}

impl NodeMarks {
    /// The flags that somebody else has set.
    pub fn foreign(&self) -> Flags {
        let ours = self.claim.as_ref().map(|claim| claim.set).unwrap_or_default();
        self.flags.zip(ours, |present, ours| present && !ours)
    }

    pub(crate) fn has_our_cordon(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.set.cordoned)
    }

    /// These marks with ours replaced by `marking`, or taken off.
    pub fn with(&self, marking: Option<&Marking>) -> Self {
        let foreign = self.foreign();
        let Some(Marking { group, role, draining }) = marking else {
            return Self { flags: foreign, ..Self::default() };
        };
        let wanted = Flags {
            cordoned: *draining,
            scale_down_disabled: !matches!(role, Role::Waiting | Role::Keeper { .. }),
            excluded_from_load_balancers: *draining,
        };
        let set = wanted.zip(foreign, |wanted, foreign| wanted && !foreign);
        Self {
            flags: foreign.zip(set, |foreign, set| foreign || set),
            // Without it, two old nodes whose drains have failed would take each other's pods.
            waiting_taint: match role {
                Role::Victim(_) => self.waiting_taint || *draining,
                role => *role == Role::Waiting,
            },
            claim: Some(Box::new(Claim { group: group.clone(), role: role.clone(), set })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_marks_that_we_set_come_off() {
        let theirs =
            NodeMarks { flags: Flags { scale_down_disabled: true, ..Flags::default() }, ..NodeMarks::default() };
        let marking = Marking { group: "nodes".into(), role: Role::Taken, draining: true };
        let marked = theirs.with(Some(&marking));
        assert!(marked.flags.cordoned && marked.flags.excluded_from_load_balancers);
        assert_eq!(marked.with(Some(&marking)), marked);
        assert_eq!(marked.with(None), theirs);
    }
}
