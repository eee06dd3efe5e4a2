//! How [`NodeMarks`] are spelt on a node.

use k8s_openapi::api::core::v1::{Node, Taint};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::entry;
use crate::model::{CLAIM_ANNOTATION, Claim, Flags, Marking, NodeMarks, WAITING_TAINT};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const EXCLUDED_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// Version 0.1 writes no number and ignores ours. A new field needs a default; any other change needs a new number.
const CLAIM_FORMAT: u64 = 1;

/// The claim annotation.
#[derive(Serialize, Deserialize)]
struct StoredClaim {
    version: Option<u64>,
    #[serde(flatten)]
    claim: Claim,
    /// What a newer version has written, carried through.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

fn stored_claim(node: &Node) -> Option<StoredClaim> {
    let stored: StoredClaim = serde_json::from_str(entry(&node.metadata.annotations, CLAIM_ANNOTATION)?).ok()?;
    stored.version.is_none_or(|version| version == CLAIM_FORMAT).then_some(stored)
}

pub(super) fn has_unreadable_claim(node: &Node) -> bool {
    entry(&node.metadata.annotations, CLAIM_ANNOTATION).is_some() && stored_claim(node).is_none()
}

pub(super) fn taints(node: &Node) -> &[Taint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

pub(super) fn read(node: &Node) -> NodeMarks {
    let meta = &node.metadata;
    NodeMarks {
        flags: Flags {
            cordoned: node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true)),
            scale_down_disabled: entry(&meta.annotations, SCALE_DOWN_DISABLED) == Some("true"),
            excluded_from_load_balancers: entry(&meta.labels, EXCLUDED_FROM_LOAD_BALANCERS).is_some(),
        },
        waiting_taint: taints(node).iter().any(|taint| taint.key == WAITING_TAINT),
        claim: stored_claim(node).map(|stored| Box::new(stored.claim)),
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
        let unknown = stored_claim(node).map(|stored| stored.unknown).unwrap_or_default();
        let stored = new.claim.map(|claim| StoredClaim { version: Some(CLAIM_FORMAT), claim: *claim, unknown });
        let claim = stored.as_ref().map(serde_json::to_string).transpose()?;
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
        let claim = r#"{"version":1,"group":"nodes","role":"taken","set":{"cordoned":true,"scale_down_disabled":true,"excluded_from_load_balancers":false}}"#;
        let expected = json!({
            "metadata": {"resourceVersion": "7", "annotations": {CLAIM_ANNOTATION: claim, SCALE_DOWN_DISABLED: "true"}},
            "spec": {"unschedulable": true},
        });
        assert_eq!(patch(&node, Some(&marking)).unwrap(), Some(expected));
        assert_eq!(patch(&node, None).unwrap(), None);
    }

    fn claimed(claim: impl ToString) -> Node {
        let metadata = json!({"annotations": {CLAIM_ANNOTATION: claim.to_string()}});
        object(json!({"metadata": metadata, "spec": {"unschedulable": true}}))
    }

    fn released_claim() -> Value {
        let set = Flags { cordoned: true, ..Flags::default() };
        json!(Claim { group: "nodes".into(), role: Role::Newcomer { victim: "i-1".into() }, set })
    }

    #[test]
    fn a_claim_keeps_what_we_do_not_know_and_still_reads_as_version_0_1_reads_it() {
        let mut claim = released_claim();
        assert!(!read(&claimed(&claim)).foreign().cordoned && !has_unreadable_claim(&claimed(&claim)));
        claim["later"] = json!({"a": [1]});
        let marking = Marking { group: "nodes".into(), role: Role::Taken, draining: true };
        let patch = patch(&claimed(claim), Some(&marking)).unwrap().unwrap();
        let written = patch["metadata"]["annotations"][CLAIM_ANNOTATION].as_str().unwrap();
        assert_eq!(serde_json::from_str::<Claim>(written).unwrap().role, Role::Taken);
        assert_eq!(serde_json::from_str::<Value>(written).unwrap()["later"], json!({"a": [1]}));
        assert_eq!(written.matches("group").count(), 1);
    }

    #[test]
    fn an_unreadable_claim_is_reported_and_owns_no_cordon() {
        let mut newer = released_claim();
        newer["version"] = json!(2);
        for node in [claimed("{"), claimed(newer)] {
            assert!(has_unreadable_claim(&node) && read(&node).claim.is_none() && read(&node).foreign().cordoned);
            assert_eq!(patch(&node, None).unwrap(), None);
        }
        assert!(!has_unreadable_claim(&Node::default()));
    }
}
