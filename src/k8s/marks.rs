//! How [`NodeMarks`] are spelt on a node.

use k8s_openapi::api::core::v1::{Node, Taint};
use serde_json::{Value, json};

use super::{entry, node::taints};
use crate::model::{CLAIM_ANNOTATION, Flags, Marking, NodeMarks, WAITING_TAINT};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const EXCLUDED_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

pub(super) fn read(node: &Node) -> NodeMarks {
    let meta = &node.metadata;
    NodeMarks {
        flags: Flags {
            cordoned: node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true)),
            scale_down_disabled: entry(&meta.annotations, SCALE_DOWN_DISABLED) == Some("true"),
            excluded_from_load_balancers: entry(&meta.labels, EXCLUDED_FROM_LOAD_BALANCERS).is_some(),
        },
        waiting_taint: taints(node).iter().any(|taint| taint.key == WAITING_TAINT),
        claim: entry(&meta.annotations, CLAIM_ANNOTATION).and_then(|claim| serde_json::from_str(claim).ok()),
    }
}

/// The merge patch that gives this version of the node our marking; None if it has it.
pub(super) fn patch(node: &Node, marking: Option<&Marking>) -> serde_json::Result<Option<Value>> {
    let old = read(node);
    let new = old.with(marking);
    if new == old {
        return Ok(None);
    }
    let mut patch = json!({"metadata": {"resourceVersion": node.metadata.resource_version}});
    if new.claim != old.claim {
        let claim = new.claim.as_ref().map(serde_json::to_string).transpose()?;
        patch["metadata"]["annotations"][CLAIM_ANNOTATION] = json!(claim);
    }
    if new.flags.scale_down_disabled != old.flags.scale_down_disabled {
        patch["metadata"]["annotations"][SCALE_DOWN_DISABLED] = json!(new.flags.scale_down_disabled.then_some("true"));
    }
    if new.flags.excluded_from_load_balancers != old.flags.excluded_from_load_balancers {
        patch["metadata"]["labels"][EXCLUDED_FROM_LOAD_BALANCERS] =
            json!(new.flags.excluded_from_load_balancers.then_some("true"));
    }
    if new.flags.cordoned != old.flags.cordoned {
        patch["spec"]["unschedulable"] = json!(new.flags.cordoned.then_some(true));
    }
    if new.waiting_taint != old.waiting_taint {
        // A merge patch replaces a list whole.
        let ours = Taint { key: WAITING_TAINT.into(), effect: "PreferNoSchedule".into(), ..Taint::default() };
        let theirs = taints(node).iter().filter(|taint| taint.key != WAITING_TAINT);
        patch["spec"]["taints"] = json!(theirs.chain(new.waiting_taint.then_some(&ours)).collect::<Vec<_>>());
    }
    Ok(Some(patch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{k8s::object, model::Role};

    #[test]
    fn only_what_differs_is_patched() {
        let labels = json!({EXCLUDED_FROM_LOAD_BALANCERS: "theirs"});
        let node = object(json!({"metadata": {"resourceVersion": "7", "labels": labels}}));
        let marking = Marking { group: "nodes".into(), role: Role::Taken, draining: true };
        let claim = r#"{"group":"nodes","role":"taken","set":{"cordoned":true,"scale_down_disabled":true,"excluded_from_load_balancers":false}}"#;
        let expected = json!({
            "metadata": {"resourceVersion": "7", "annotations": {CLAIM_ANNOTATION: claim, SCALE_DOWN_DISABLED: "true"}},
            "spec": {"unschedulable": true},
        });
        assert_eq!(patch(&node, Some(&marking)).unwrap(), Some(expected));
        assert_eq!(patch(&node, None).unwrap(), None);
    }

    #[test]
    fn an_unreadable_claim_owns_no_cordon() {
        let metadata = json!({"annotations": {CLAIM_ANNOTATION: "{"}});
        let node = object(json!({"metadata": metadata, "spec": {"unschedulable": true}}));
        assert!(read(&node).claim.is_none() && read(&node).foreign().cordoned);
        assert_eq!(patch(&node, None).unwrap(), None);
    }
}
