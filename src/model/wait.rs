//! Why a group waits, and until when. [`Reason`]'s variants are fixed, so any further reason is a [`Why`].

use super::{NodeName, Reason, Timestamp};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wait {
    pub why: Why,
    /// When it ends by itself, or is given up.
    pub until: Option<Timestamp>,
}

/// A variant's name, in snake case, is the value of the `reason` label.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Why {
    #[error(transparent)]
    Core(#[from] Reason),
    #[error(
        "the annotation k8s-minion-manager/claim on {0} cannot be read, so we cannot tell which of the node's marks are \
         ours: remove the annotation, and uncordon the node if nobody else has cordoned it"
    )]
    UnreadableClaim(NodeName),
    #[error("other groups go first, to keep our calls to AWS within their allowance")]
    AwaitingTurn,
}

impl Why {
    /// The value of the `reason` label.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Core(reason) => reason.label(),
            other => other.into(),
        }
    }

    /// Whether somebody should look at it.
    pub fn is_warning(&self) -> bool {
        match self {
            Self::Core(reason) => reason.is_warning(),
            Self::UnreadableClaim(_) => true,
            Self::AwaitingTurn => false,
        }
    }

    /// The same as a [`Reason`], if there is one for it.
    pub fn core(&self) -> Option<&Reason> {
        match self {
            Self::Core(reason) => Some(reason),
            _ => None,
        }
    }
}

impl Wait {
    pub(crate) fn until(time: Timestamp, why: impl Into<Why>) -> Self {
        Self { why: why.into(), until: Some(time) }
    }
}

impl From<Why> for Wait {
    fn from(why: Why) -> Self {
        Self { why, until: None }
    }
}

impl From<Reason> for Wait {
    fn from(reason: Reason) -> Self {
        Why::Core(reason).into()
    }
}
