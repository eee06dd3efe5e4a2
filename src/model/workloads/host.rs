//! A node, as the scheduler sees it.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Labels, Requirement, Resources, Selector};
use crate::model::NodeName;

/// The key under which a [`NodeSelector`] asks for a node's name.
pub(crate) const NODE_NAME_FIELD: &str = "metadata.name";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Host {
    pub name: NodeName,
    pub labels: Labels,
    /// Only those that keep pods off.
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// Ready, not cordoned, and not about to be removed.
    pub open: bool,
    /// The annotation or label by which it asks not to be replaced.
    pub kept_by: Option<SmolStr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Taint {
    pub key: SmolStr,
    pub value: SmolStr,
    pub effect: SmolStr,
}

impl Taint {
    /// What Kubernetes puts on a cordoned node.
    pub const CORDON: Self = Self {
        key: SmolStr::new_static("node.kubernetes.io/unschedulable"),
        value: SmolStr::new_static(""),
        effect: SmolStr::new_static("NoSchedule"),
    };
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// A field that is None matches anything.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Toleration {
    pub key: Option<SmolStr>,
    pub value: Option<SmolStr>,
    pub effect: Option<SmolStr>,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let pairs = [(&self.key, &taint.key), (&self.value, &taint.value), (&self.effect, &taint.effect)];
        pairs.into_iter().all(|(ours, theirs)| ours.as_ref().is_none_or(|ours| ours == theirs))
    }
}

/// Alternatives, of which a node must match one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeSelector(pub Vec<Selector>);

impl NodeSelector {
    pub fn matches(&self, host: &Host) -> bool {
        self.0.iter().any(|term| term.0.iter().all(|requirement| host.meets(requirement)))
    }

    /// What the node lacks for the first alternative.
    pub fn first_unmet(&self, host: &Host) -> Option<&Requirement> {
        self.0.first()?.0.iter().find(|requirement| !host.meets(requirement))
    }
}

impl Host {
    fn meets(&self, requirement: &Requirement) -> bool {
        requirement.accepts(match requirement.key() {
            NODE_NAME_FIELD => Some(self.name.as_str()),
            key => self.labels.get(key),
        })
    }
}
