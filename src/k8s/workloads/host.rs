//! Trims a Kubernetes node, and a volume, to what the scheduler looks at.

use itertools::Itertools;
use k8s_openapi::api::core::v1::{Node, PersistentVolume};
use smol_str::SmolStr;

use super::{requests, selectors};
use crate::{
    k8s::{entry, marks, node, pod, volume::ZONE_LABELS},
    model::{
        Timestamp,
        workloads::{Disk, Host, NodeSelector, Requirement, Selector, Taint},
    },
};

pub fn trim(node: &Node, mut text: impl FnMut(&str) -> SmolStr) -> Host {
    let (meta, status) = (&node.metadata, node.status.as_ref());
    let cordoned = node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
    let hard = marks::taints(node).iter().filter(|taint| taint.effect != "PreferNoSchedule");
    let created = meta.creation_timestamp.as_ref().map(|time| time.0);
    Host {
        name: meta.name.as_deref().unwrap_or_default().into(),
        labels: meta.labels.iter().flatten().map(|(key, value)| (text(key), text(value))).collect(),
        taints: hard
            .map(|taint| Taint {
                key: text(&taint.key),
                value: text(taint.value.as_deref().unwrap_or_default()),
                effect: text(&taint.effect),
            })
            .collect(),
        allocatable: requests::amounts(status.and_then(|status| status.allocatable.as_ref())),
        open: node::ready_condition(node).is_some() && !cordoned && !node::is_doomed(node),
        kept_by: pod::kept_by(meta, created, Timestamp::now()).map(Into::into),
    }
}

pub fn disk(volume: PersistentVolume) -> Disk {
    let spec = volume.spec.unwrap_or_default();
    let zones = ZONE_LABELS.iter().find_map(|label| entry(&volume.metadata.labels, label));
    let by_label = zones.map(|zones| {
        let under = |key: &str| Selector(vec![Requirement::In(key.into(), zones.split("__").map_into().collect())]);
        NodeSelector(ZONE_LABELS.map(under).into())
    });
    let required = spec.node_affinity.and_then(|affinity| affinity.required).map(selectors::of_nodes);
    Disk {
        name: volume.metadata.name.unwrap_or_default().into(),
        nodes: required.into_iter().chain(by_label).collect(),
        exclusive: !spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::object;

    #[test]
    fn an_annotation_or_our_label_keeps_a_node() {
        for (metadata, kept_by) in [
            (json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}), Some("karpenter.sh/do-not-disrupt")),
            (json!({"annotations": {"k8s-minion-manager/keep": " True"}}), Some("k8s-minion-manager/keep")),
            (json!({"labels": {"k8s-minion-manager/keep": "yes"}}), Some("k8s-minion-manager/keep")),
            (json!({"annotations": {"k8s-minion-manager/keep": "no"}}), None),
            (json!({}), None),
        ] {
            assert_eq!(trim(&object(json!({"metadata": metadata})), |text| text.into()).kept_by.as_deref(), kept_by);
        }
    }
}
