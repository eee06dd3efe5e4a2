//! Trims a Kubernetes pod to ours.

use std::collections::BTreeMap;

use k8s_openapi::api::{core::v1 as core, policy::v1::PodDisruptionBudget};
use kube::{
    api::ObjectMeta,
    core::{PartialObjectMeta, Selector, SelectorExt},
};

use super::entry;
use crate::model::{
    Budget, Owner, Pod, PodId, Timestamp, Uid, later, parse_duration, parse_switch, workloads::DAEMON_SET,
};

/// A field selector.
pub(super) const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

const KEEP: &str = "k8s-minion-manager/keep";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const DO_NOT_EVICT: &str = "karpenter.sh/do-not-evict";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// A pod without its budgets and volumes, and what it takes to find them.
pub(super) struct Draft {
    pub pod: Pod,
    /// Its PersistentVolumeClaims. That of a generic ephemeral volume goes with the pod, and counts only if that stays.
    pub claims: Vec<String>,
    /// Whether the Eviction API would look at budgets.
    pub budgeted: bool,
    labels: BTreeMap<String, String>,
    ready: bool,
}

/// A PodDisruptionBudget.
pub(super) struct Guard {
    budget: Budget,
    selector: Selector,
    /// Pods that are not Ready may go without using the budget.
    frees_unready: bool,
}

pub(super) fn controller(meta: &ObjectMeta) -> Option<Owner> {
    let owner = meta.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    Some(Owner { kind: owner.kind.as_str().into(), name: owner.name.as_str().into(), uid: owner.uid.as_str().into() })
}

/// Its controller, unless it is terminating.
pub(super) fn live_owner(pod: PartialObjectMeta<core::Pod>) -> Option<Uid> {
    controller(&pod.metadata).filter(|_| pod.metadata.deletion_timestamp.is_none()).map(|owner| owner.uid)
}

pub(super) fn id(meta: &ObjectMeta) -> PodId {
    PodId {
        namespace: meta.namespace.as_deref().unwrap_or_default().into(),
        name: meta.name.as_deref().unwrap_or_default().into(),
        uid: meta.uid.as_deref().unwrap_or_default().into(),
    }
}

/// A DaemonSet or mirror pod.
pub(super) fn belongs_to_its_node(meta: &ObjectMeta) -> bool {
    entry(&meta.annotations, "kubernetes.io/config.mirror").is_some()
        || controller(meta).is_some_and(|owner| owner.kind == DAEMON_SET)
}

pub(super) fn is_ready(status: &core::PodStatus) -> bool {
    status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True")
}

impl Draft {
    pub fn new(pod: core::Pod, now: Timestamp) -> Self {
        let (meta, status) = (pod.metadata, pod.status.unwrap_or_default());
        let finished = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        let owner = controller(&meta);
        let stays = finished || belongs_to_its_node(&meta);
        let terminating = meta.deletion_timestamp.is_some();
        let pinned_by = pinned_by(&meta, status.start_time.as_ref().map(|time| time.0), now).filter(|_| !finished);
        let volumes = pod.spec.and_then(|spec| spec.volumes).filter(|_| !finished).unwrap_or_default();
        let id = id(&meta);
        let claim = |volume: core::Volume| {
            let ephemeral = volume.ephemeral.filter(|_| stays).map(|_| format!("{}-{}", id.name, volume.name));
            volume.persistent_volume_claim.map(|claim| claim.claim_name).or(ephemeral)
        };
        let claims = volumes.into_iter().filter_map(claim).collect();
        Self {
            pod: Pod { id, owner, stays, terminating, pinned_by, budgets: Vec::new(), volumes: Vec::new() },
            claims,
            budgeted: !stays && !terminating && status.phase.as_deref() != Some("Pending"),
            labels: meta.labels.unwrap_or_default(),
            ready: is_ready(&status),
        }
    }

    /// Those of its namespace's budgets that its eviction must pass.
    pub fn budgets(&self, guards: &[Guard]) -> Vec<Budget> {
        let matching: Vec<_> = guards.iter().filter(|guard| guard.selector.matches(&self.labels)).collect();
        match matching.as_slice() {
            [only] if only.frees_unready && !self.ready => Vec::new(),
            guards => guards.iter().map(|guard| guard.budget.clone()).collect(),
        }
    }
}

/// The key by which a pod or a node asks to be left alone. Ours may also be a label, which is easier to set at launch.
pub(super) fn kept_by(meta: &ObjectMeta, started: Option<Timestamp>, now: Timestamp) -> Option<&'static str> {
    let in_force = |value: &str| match parse_duration(value) {
        Ok(duration) => started.is_none_or(|started| now < later(started, duration)),
        Err(_) => value.trim().is_empty() || parse_switch(value) != Ok(false),
    };
    let annotations = [DO_NOT_DISRUPT, DO_NOT_EVICT, KEEP].map(|key| (key, entry(&meta.annotations, key)));
    let mut marks = annotations.into_iter().chain([(KEEP, entry(&meta.labels, KEEP))]);
    marks.find(|(_, value)| value.is_some_and(in_force)).map(|(key, _)| key)
}

fn pinned_by(meta: &ObjectMeta, started: Option<Timestamp>, now: Timestamp) -> Option<&'static str> {
    let safe_to_evict = entry(&meta.annotations, SAFE_TO_EVICT).map(|value| value.trim().to_ascii_lowercase());
    kept_by(meta, started, now).or(match safe_to_evict.as_deref() {
        Some("false") => Some("cluster-autoscaler.kubernetes.io/safe-to-evict=false"),
        Some("on-completion") => Some("cluster-autoscaler.kubernetes.io/safe-to-evict=on-completion"),
        _ => None,
    })
}

impl Guard {
    /// None if it selects no pod, as with a missing or invalid selector.
    pub fn new(budget: PodDisruptionBudget) -> Option<Self> {
        let spec = budget.spec?;
        let status = budget.status.filter(|status| status.observed_generation >= budget.metadata.generation);
        let status = status.unwrap_or_default();
        let healthy = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        Some(Self {
            budget: Budget {
                name: budget.metadata.name?.into(),
                disruptions_allowed: status.disruptions_allowed.try_into().unwrap_or(0),
            },
            selector: spec.selector?.try_into().ok()?,
            frees_unready: healthy || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::object;

    /// A pod that started ten minutes ago.
    fn draft(metadata: Value, phase: &str, ready: &str) -> Draft {
        let conditions = json!([{"type": "Ready", "status": ready}]);
        let status = json!({"phase": phase, "startTime": Timestamp::UNIX_EPOCH, "conditions": conditions});
        Draft::new(object(json!({"metadata": metadata, "status": status})), Timestamp::from_second(600).unwrap())
    }

    fn guard(spec: Value, observed_generation: i64, healthy: i32) -> Option<Guard> {
        let status = json!({
            "observedGeneration": observed_generation, "disruptionsAllowed": 1,
            "currentHealthy": healthy, "desiredHealthy": 2, "expectedPods": 3,
        });
        Guard::new(object(json!({"metadata": {"name": "b", "generation": 2}, "spec": spec, "status": status})))
    }

    fn allowed(ready: &str, guard: Option<Guard>) -> Vec<u32> {
        let budgets = draft(json!({"labels": {"app": "web"}}), "Running", ready).budgets(guard.as_slice());
        budgets.iter().map(|budget| budget.disruptions_allowed).collect()
    }

    #[test]
    fn annotations_pin_a_pod_while_they_are_in_force() {
        for (key, value, pinned) in [
            (DO_NOT_DISRUPT, "true", true),
            (DO_NOT_DISRUPT, "false", false),
            (DO_NOT_DISRUPT, "30m", true),
            (DO_NOT_DISRUPT, "5m", false),
            (DO_NOT_DISRUPT, "please", true),
            (DO_NOT_EVICT, "true", true),
            (KEEP, " True ", true),
            (KEEP, "no", false),
            (SAFE_TO_EVICT, "False", true),
            (SAFE_TO_EVICT, "on-completion", true),
            (SAFE_TO_EVICT, "true", false),
        ] {
            let pin = |phase| draft(json!({"annotations": {key: value}}), phase, "True").pod.pinned_by;
            assert_eq!(pin("Running").is_some_and(|pin| pin.starts_with(key)), pinned, "{key}={value}");
            assert_eq!(pin("Succeeded"), None);
        }
    }

    #[test]
    fn a_drain_leaves_daemon_set_mirror_and_finished_pods() {
        let owned = |kind| json!({"ownerReferences": [{"kind": kind, "name": "o", "uid": "1", "controller": true}]});
        for (metadata, phase, stays, budgeted) in [
            (owned("ReplicaSet"), "Running", false, true),
            (owned("ReplicaSet"), "Pending", false, false),
            (owned("DaemonSet"), "Running", true, false),
            (owned("Job"), "Failed", true, false),
            (json!({"annotations": {"kubernetes.io/config.mirror": "x"}}), "Running", true, false),
            (json!({"deletionTimestamp": Timestamp::UNIX_EPOCH}), "Running", false, false),
        ] {
            let draft = draft(metadata.clone(), phase, "True");
            assert_eq!((draft.pod.stays, draft.budgeted), (stays, budgeted), "{metadata} {phase}");
        }
    }

    #[test]
    fn a_pod_that_stays_counts_every_volume_that_it_keeps_attached() {
        let volumes = json!([
            {"name": "data", "persistentVolumeClaim": {"claimName": "shared"}},
            {"name": "scratch", "ephemeral": {}},
            {"name": "tmp", "emptyDir": {}},
        ]);
        let claims = |kind| {
            let owners = json!([{"kind": kind, "name": "o", "uid": "1", "controller": true}]);
            let pod = json!({"metadata": {"name": "p", "ownerReferences": owners}, "spec": {"volumes": volumes}});
            Draft::new(object(pod), Timestamp::UNIX_EPOCH).claims
        };
        assert_eq!(claims("DaemonSet"), ["shared", "p-scratch"]);
        assert_eq!(claims("ReplicaSet"), ["shared"]);
    }

    #[test]
    fn budgets_apply_as_the_eviction_api_applies_them() {
        let web = || json!({"selector": {"matchLabels": {"app": "web"}}});
        assert_eq!(allowed("True", guard(web(), 2, 3)), [1]);
        assert_eq!(allowed("True", guard(web(), 1, 3)), [0], "its status is behind");
        assert_eq!(allowed("True", guard(json!({"selector": {}}), 2, 3)), [1]);
        assert_eq!(allowed("False", guard(web(), 2, 1)), [1]);
        for (ready, guard) in [
            ("True", guard(json!({}), 2, 3)),
            ("True", guard(json!({"selector": {"matchLabels": {"app": "db"}}}), 2, 3)),
            ("False", guard(web(), 2, 2)),
            ("False", guard(json!({"selector": {}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}), 2, 0)),
        ] {
            assert!(allowed(ready, guard).is_empty());
        }
    }
}
