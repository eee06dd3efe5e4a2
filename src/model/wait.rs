//! Why a group waits, and until when. [`Reason`]'s variants are fixed, so any further reason is a [`Why`].

use super::{
    InstanceType, Market, Node, NodeName, Pause, Reason, RetreatCause, Timestamp, UnreadableRequests,
    workloads::{Obstacle, Unprepared},
};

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
    /// A reason that counts as it is, told with its last cause.
    #[error("{reason}; last time, {cause}")]
    Explained { reason: Reason, cause: String },
    /// A reason that names an instance, told with that instance's node.
    #[error("{reason}: that is the node {node}")]
    OnNode { reason: Reason, node: NodeName },
    #[error("its window ({window}) is closed, and {opens}")]
    OutsideWindow { window: String, opens: String },
    #[error("{0}")]
    Paused(Pause),
    #[error(
        "the ConfigMap minion-manager-requests {0}, and may hold a pause, so no voluntary replacement starts: restore it or \
         delete it, or run `minion-manager pause` and then `resume`"
    )]
    UnreadableRequests(UnreadableRequests),
    #[error(
        "the annotation k8s-minion-manager/replace on {0} is neither true nor false, so it is not followed: correct it"
    )]
    UnreadableReplace(NodeName),
    #[error(
        "the annotation k8s-minion-manager/claim on {0} cannot be read, so the daemon cannot tell what it has set on \
         that node: remove the annotation, and uncordon the node if nobody else has cordoned it"
    )]
    UnreadableClaim(NodeName),
    #[error("the group launches only its own instance types, because it has no stand-in types: {0}")]
    NoStandIns(&'static str),
    #[error("the stand-in type {0} is not launched for a day, because two of its instances never joined the cluster")]
    TypeBarred(InstanceType),
    #[error("with the tag k8s-minion-manager/instance-types=auto it could also launch spot as {0}")]
    StandInsWouldHelp(String),
    #[error("{0} cannot go: {1}")]
    #[strum(serialize = "node_blocked")]
    Obstructed(NodeName, Obstacle),
    #[error("the new node {0} {1}")]
    #[strum(serialize = "awaiting_newcomer")]
    NewNodeUnprepared(NodeName, Unprepared),
    #[error(
        "waiting for new pods of {workloads} to be Ready{}",
        if *.overdue { ", for longer than --workload-timeout; no other node is drained until then" } else { "" }
    )]
    AwaitingWorkloads { workloads: String, overdue: bool },
    #[error("{node} is a {market} instance, but its label {label} says otherwise, so pods that select it are misled")]
    LabelContradictsMarket { node: NodeName, label: &'static str, market: Market },
    #[error("its launch settings are being changed")]
    Switching,
    #[error("{0} is being replaced")]
    Replacing(NodeName),
    #[error("the other nodes wait for the replacements under way in the group")]
    SurgeLimit,
    #[error("undoing the replacement of {0} is taking longer than --join-timeout; the daemon keeps trying")]
    UndoOverdue(NodeName),
    #[error("it is back on its original launch settings until the changed ones are tried again, because {0}")]
    OwnersSettings(RetreatCause),
    #[error("other groups go first, to keep the daemon's calls to AWS within their rate limit")]
    AwaitingTurn,
    #[error("its on-demand base is {0}, so that Reserved Instances, Savings Plans or --on-demand-floor are used")]
    Committed(u32),
    #[error("nothing moves to spot until Reserved Instances and Savings Plans have been read{}", .0.iter().map(|cause| format!(": {cause}")).collect::<String>())]
    CommitmentsUnknown(Option<String>),
}

impl Why {
    pub(crate) fn with_cause(reason: Reason, cause: Option<&String>) -> Self {
        match cause {
            Some(cause) => Self::Explained { reason, cause: cause.clone() },
            None => reason.into(),
        }
    }

    pub(crate) fn on_node(reason: Reason, node: Option<&Node>) -> Self {
        match node {
            Some(node) => Self::OnNode { reason, node: node.name.clone() },
            None => reason.into(),
        }
    }

    /// The value of the `reason` label.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Core(reason) | Self::Explained { reason, .. } | Self::OnNode { reason, .. } => reason.label(),
            other => other.into(),
        }
    }

    /// Whether somebody should look at it.
    pub fn is_warning(&self) -> bool {
        match self {
            Self::Core(reason) | Self::Explained { reason, .. } | Self::OnNode { reason, .. } => reason.is_warning(),
            Self::UnreadableRequests(_) | Self::UnreadableReplace(_) => true,
            Self::OutsideWindow { .. } | Self::Paused(_) => false,
            Self::UnreadableClaim(_) | Self::TypeBarred(_) => true,
            Self::NoStandIns(_) | Self::StandInsWouldHelp(_) => false,
            Self::LabelContradictsMarket { .. } => true,
            Self::AwaitingWorkloads { overdue, .. } => *overdue,
            Self::Obstructed(..) | Self::NewNodeUnprepared(..) => false,
            Self::UndoOverdue(_) | Self::OwnersSettings(_) => true,
            Self::Switching | Self::Replacing(_) | Self::SurgeLimit => false,
            Self::AwaitingTurn => false,
            Self::Committed(_) => false,
            Self::CommitmentsUnknown(cause) => cause.is_some(),
        }
    }

    /// Whether it is part of any change, or has an Event of its own, so that none tells of it.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Core(Reason::Draining(_) | Reason::AwaitingNewcomer(_) | Reason::Undoing(_))
                | Self::AwaitingTurn
                | Self::CommitmentsUnknown(None)
                | Self::Switching
                | Self::Replacing(_)
                | Self::SurgeLimit
                | Self::OwnersSettings(_)
        )
    }

    /// The same as a [`Reason`], if there is one for it.
    pub fn core(&self) -> Option<&Reason> {
        match self {
            Self::Core(reason) | Self::Explained { reason, .. } | Self::OnNode { reason, .. } => Some(reason),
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
