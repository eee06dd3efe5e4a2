//! What a plan asks to have done. [`Action`]'s variants are fixed, so any further one is an [`Operation`].

use super::{Action, CloudWrite, Market, NodeName, workloads::WorkloadId};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Operation {
    #[error("{0}")]
    Core(Action),
    #[error("restart {0}")]
    Restart(WorkloadId),
    /// Sets our market label, or with None removes it.
    #[error("{}", .1.map_or_else(|| format!("remove the market label from {}", .0), |market| format!("label {} as {market}", .0)))]
    Label(NodeName, Option<Market>),
}

/// Operations that depend on one another: they are made in order, and the first failure ends them.
pub(crate) type Steps = Vec<Operation>;

impl Operation {
    /// The same as an [`Action`], if there is one for it.
    pub fn core(&self) -> Option<&Action> {
        match self {
            Self::Core(action) => Some(action),
            _ => None,
        }
    }

    pub fn cloud(&self) -> Option<&CloudWrite> {
        match self.core()? {
            Action::Cloud(write) => Some(write),
            _ => None,
        }
    }
}

impl From<Action> for Operation {
    fn from(action: Action) -> Self {
        Self::Core(action)
    }
}

impl From<CloudWrite> for Operation {
    fn from(write: CloudWrite) -> Self {
        Action::Cloud(write).into()
    }
}
