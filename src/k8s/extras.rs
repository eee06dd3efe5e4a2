//! Reads the [`NodeExtras`] of a Kubernetes node.

use k8s_openapi::api::core::v1::Node;

use super::marks;
use crate::model::NodeExtras;

pub(super) fn read(node: &Node) -> NodeExtras {
    NodeExtras { unreadable_claim: marks::has_unreadable_claim(node) }
}
