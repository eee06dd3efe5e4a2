//! What we read of a node beside [`super::Node`], whose fields are fixed.

use std::collections::BTreeMap;

use super::{InstanceId, ReplaceRequest, workloads::MarketLabels};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeExtras {
    /// Its marks then count as somebody else's, so that we neither undo them nor go on from them.
    pub unreadable_claim: bool,
    pub market_labels: MarketLabels,
    pub replace: ReplaceRequest,
}

/// Only of the nodes that differ from the default, which most do not.
pub type ExtrasByNode = BTreeMap<InstanceId, NodeExtras>;
