//! Reads the [`NodeExtras`] of a Kubernetes node.

use k8s_openapi::api::core::v1::Node;

use super::{entry, marks};
use crate::model::{NodeExtras, REPLACE_ANNOTATION, ReplaceRequest, workloads::MarketLabels};

pub(super) fn read(node: &Node) -> NodeExtras {
    NodeExtras {
        unreadable_claim: marks::has_unreadable_claim(node),
        market_labels: MarketLabels::read(|key| entry(&node.metadata.labels, key)),
        replace: ReplaceRequest::read(entry(&node.metadata.annotations, REPLACE_ANNOTATION)),
    }
}
