//! Trims a Kubernetes node to ours.

use k8s_openapi::api::core::v1::{self as core, Taint};

use super::{
    entry,
    marks::{self, taints},
};
use crate::model::{InstanceId, Node, Timestamp};

const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const STARTUP_TAINTS: [&str; 4] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
];
const STARTUP_TAINT_PREFIXES: [&str; 2] =
    ["startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"];
const REMOVAL_TAINTS: [&str; 3] =
    ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "node.kubernetes.io/out-of-service"];

pub(super) type Trimmed = (InstanceId, Node);

/// None unless it is an EC2 instance. A fit node counts as fit since it turned Ready.
pub(super) fn trim(node: &core::Node, now: Timestamp) -> Option<Trimmed> {
    let provider_id = node.spec.as_ref()?.provider_id.as_deref()?;
    let instance = provider_id.rsplit('/').next().filter(|id| id.starts_with("i-"))?;
    let (meta, status, taints) = (&node.metadata, node.status.as_ref(), taints(node));
    let ready = ready_condition(node);
    let fit = ready.filter(|_| !taints.iter().any(is_startup_taint));
    let volumes = status.and_then(|status| status.volumes_attached.as_ref()).map_or(0, Vec::len);
    let trimmed = Node {
        name: meta.name.as_deref()?.into(),
        ready: ready.is_some(),
        fit_since: fit.map(|ready| ready.last_transition_time.as_ref().map_or(now, |time| time.0.min(now))),
        control_plane: CONTROL_PLANE_LABELS.iter().any(|label| entry(&meta.labels, label).is_some())
            || entry(&meta.labels, "kubernetes.io/role") == Some("master"),
        doomed: is_doomed(node),
        scheduled_for_update: taints.iter().any(|taint| taint.key == "kops.k8s.io/scheduled-for-update"),
        volumes_attached: volumes.try_into().unwrap_or(u32::MAX),
        marks: marks::read(node),
    };
    Some((instance.into(), trimmed))
}

/// None unless the node is Ready.
pub(super) fn ready_condition(node: &core::Node) -> Option<&core::NodeCondition> {
    let conditions = node.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == "Ready" && condition.status == "True")
}

pub(super) fn is_doomed(node: &core::Node) -> bool {
    node.metadata.deletion_timestamp.is_some() || taints(node).iter().any(is_removal_taint)
}

fn is_startup_taint(taint: &Taint) -> bool {
    let key = taint.key.as_str();
    taint.effect != "PreferNoSchedule"
        && (STARTUP_TAINTS.contains(&key)
            || key.ends_with("agent-not-ready")
            || STARTUP_TAINT_PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
}

fn is_removal_taint(taint: &Taint) -> bool {
    REMOVAL_TAINTS.contains(&taint.key.as_str()) || taint.key.starts_with("aws-node-termination-handler/")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::object;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn trimmed(metadata: Value, spec: Value) -> Option<Trimmed> {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": at(10)});
        trim(&object(json!({"metadata": metadata, "spec": spec, "status": {"conditions": [ready]}})), at(99))
    }

    #[test]
    fn only_ec2_instances_are_kept() {
        let instance = |id| trimmed(json!({"name": "i-9"}), json!({"providerID": id})).map(|(instance, _)| instance);
        for id in ["aws:///us-west-2a/i-1", "aws:////i-1", "i-1"] {
            assert_eq!(instance(id), Some("i-1".into()));
        }
        for id in ["", "aws:///us-west-2a/abc/fargate-ip-10-0-0-1"] {
            assert_eq!(instance(id), None);
        }
    }

    #[test]
    fn taints_make_a_node_unfit_or_doomed() {
        for (key, effect, fit, doomed) in [
            ("dedicated", "NoSchedule", true, false),
            ("node.kubernetes.io/not-ready", "NoExecute", false, false),
            ("efs.csi.aws.com/agent-not-ready", "NoSchedule", false, false),
            ("efs.csi.aws.com/agent-not-ready", "PreferNoSchedule", true, false),
            ("startup-taint.cluster-autoscaler.kubernetes.io/gpu", "NoSchedule", false, false),
            ("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule", true, false),
            ("ToBeDeletedByClusterAutoscaler", "NoSchedule", true, true),
            ("aws-node-termination-handler/spot-itn", "NoSchedule", true, true),
        ] {
            let spec = json!({"providerID": "i-1", "taints": [{"key": key, "effect": effect}]});
            let (_, node) = trimmed(json!({"name": "a"}), spec).unwrap();
            assert_eq!((node.ready, node.fit_since, node.doomed), (true, fit.then(|| at(10)), doomed), "{key}");
        }
    }

    #[test]
    fn metadata_tells_of_control_planes_and_deletions() {
        let labels = json!({"node-role.kubernetes.io/control-plane": ""});
        let metadata = json!({"name": "a", "labels": labels, "deletionTimestamp": at(20)});
        let (_, node) = trimmed(metadata, json!({"providerID": "i-1"})).unwrap();
        assert!(node.control_plane && node.doomed);
    }
}
