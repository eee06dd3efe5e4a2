//! Things that happen once. [`Notice`]'s variants are fixed, so any further one is [`News`].

use super::{NodeName, Nodes, Notice, RetreatCause, UnreadableTag, Why, some_of, workloads::Obstacle};

/// A variant's name is the Event's reason.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum News {
    #[error(transparent)]
    Core(#[from] Notice),
    /// A notice that counts as it is, told with more than its own fields can say.
    #[error("{notice}: {detail}")]
    Explained { notice: Notice, detail: String },
    #[error("trying again now, since {0}")]
    BackOffEnded(&'static str),
    /// A reason that did not hold at the last pass.
    #[error("{0}")]
    Waiting(Why),
    #[error("the replacement of {0} was abandoned: {1}")]
    #[strum(serialize = "ReplacementFailed")]
    ReplacementBlocked(NodeName, Obstacle),
    #[error(
        "minion-manager {0}, so workloads are less well protected; apply the current chart or deploy/mm.yaml to \
         grant the permission"
    )]
    MissingRight(String),
    #[error("the group returns to its original launch settings, because {cause}: {detail}")]
    OwnersSettingsRestored { cause: RetreatCause, detail: String },
    #[error("the Auto Scaling groups cannot be read, so nothing is changed until they can: {0}")]
    GroupsUnreadable(String),
    #[error("no Auto Scaling group is managed for the cluster {cluster}: {advice}")]
    NoGroups { cluster: String, advice: String },
    #[error("the group is not managed, because {0}")]
    NotManaged(UnreadableTag),
    #[error("{0}")]
    CommitmentsIdle(String),
    #[error("{0}")]
    LedgerDamaged(String),
    #[error("the savings ledger cannot be written, so its figures are kept in memory for now: {0}")]
    LedgerUnwritten(String),
}

impl News {
    /// The Event's reason.
    pub fn name(&self) -> &'static str {
        self.notice().map_or_else(|| self.into(), Notice::name)
    }

    pub fn is_warning(&self) -> bool {
        match self {
            Self::Core(notice) | Self::Explained { notice, .. } => notice.is_warning(),
            Self::Waiting(why) => why.is_warning(),
            Self::ReplacementBlocked(..) | Self::MissingRight(_) => true,
            Self::BackOffEnded(_) => false,
            Self::OwnersSettingsRestored { .. } => true,
            Self::GroupsUnreadable(_) | Self::NoGroups { .. } | Self::NotManaged(_) => true,
            Self::CommitmentsIdle(_) | Self::LedgerDamaged(_) | Self::LedgerUnwritten(_) => true,
        }
    }

    /// The node that gets an Event of its own about it.
    pub fn node(&self) -> Option<&NodeName> {
        if let Self::ReplacementBlocked(node, _) = self {
            return Some(node);
        }
        match self.notice()? {
            Notice::ReplacementStarted { node, .. }
            | Notice::DrainStarted(node)
            | Notice::ReplacementFailed(node, _)
            | Notice::DrainFailed { node, .. } => Some(node),
            _ => None,
        }
    }

    /// The `result` under which it counts in `replacements_total`.
    pub(crate) fn replacement_result(&self) -> Option<&'static str> {
        match self {
            Self::ReplacementBlocked(..) => Some("blocked"),
            other => other.notice()?.replacement_result(),
        }
    }

    /// The same as a [`Notice`], if there is one for it.
    pub fn into_core(self) -> Option<Notice> {
        match self {
            Self::Waiting(why) => why.core().cloned().map(Notice::Waiting),
            other => other.notice().cloned(),
        }
    }

    /// Adds the node of each instance that it names, since people know nodes and AWS knows instances.
    pub(crate) fn naming_nodes(self, nodes: &Nodes) -> Self {
        let text = self.to_string();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| word.starts_with("i-"));
        let named = words.filter_map(|id| Some(&nodes.get(&id.into())?.name));
        let names = some_of(named.filter(|node| !text.contains(node.as_str())));
        match self {
            Self::Core(notice) if !names.is_empty() => {
                Self::Explained { notice, detail: format!("that is the node {names}") }
            }
            other => other,
        }
    }

    pub(crate) fn notice(&self) -> Option<&Notice> {
        match self {
            Self::Core(notice) | Self::Explained { notice, .. } => Some(notice),
            _ => None,
        }
    }
}
