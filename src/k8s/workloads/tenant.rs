//! Trims a Kubernetes pod to what the scheduler looks at.

use k8s_openapi::api::core::v1::{self as core, PodAffinityTerm, PodSpec, TopologySpreadConstraint};
use kube::api::ObjectMeta;
use smol_str::SmolStr;

use super::{requests, selectors};
use crate::{
    k8s::{entry, pod},
    model::workloads::{
        DEPLOYMENT, HostPort, Labels, Needs, NodeSelector, PodTerm, Priority, REPLICA_SET, Requirement, Selector,
        Spread, Tenant, Toleration, WorkloadId,
    },
};

pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// None for a pod without a node.
pub fn trim(pod: core::Pod) -> Option<Tenant> {
    let (meta, mut spec) = (pod.metadata, pod.spec?);
    let (id, labels) = (pod::id(&meta), meta.labels.iter().flatten().collect());
    let claim = |volume: core::Volume| Some(volume.persistent_volume_claim?.claim_name.into());
    Some(Tenant {
        node: spec.node_name.take().filter(|name| !name.is_empty())?.into(),
        workload: workload(&meta),
        stays: pod::belongs_to_its_node(&meta),
        ready: pod.status.as_ref().is_some_and(pod::is_ready),
        priority: match spec.priority_class_name.as_deref() {
            Some("system-node-critical") => Priority::NodeCritical,
            Some("system-cluster-critical") => Priority::ClusterCritical,
            _ => Priority::Ordinary,
        },
        created: meta.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
        stops_by: meta.deletion_timestamp.as_ref().map(|time| time.0),
        restarted_at: entry(&meta.annotations, RESTARTED_AT).map(Into::into),
        claims: spec.volumes.take().into_iter().flatten().filter_map(claim).collect(),
        needs: needs(spec, &id.namespace, &labels),
        labels,
        id,
    })
}

/// A Deployment names each of its ReplicaSets after itself and the hash that the pods are labelled with.
pub fn workload(meta: &ObjectMeta) -> Option<WorkloadId> {
    let owner = pod::controller(meta)?;
    let hash = entry(&meta.labels, "pod-template-hash").filter(|_| owner.kind == REPLICA_SET);
    let (kind, name) = match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
        Some(deployment) => (DEPLOYMENT.into(), deployment.into()),
        None => (owner.kind.clone(), owner.name.clone()),
    };
    Some(WorkloadId { namespace: meta.namespace.as_deref()?.into(), kind, name })
}

fn needs(spec: PodSpec, namespace: &SmolStr, labels: &Labels) -> Needs {
    let (requests, ports) = (requests::of_pod(&spec), host_ports(&spec));
    let affinity = spec.affinity.unwrap_or_default();
    let by_labels = spec.node_selector.map(|wanted| {
        NodeSelector(vec![Selector::of(wanted.iter().map(|(key, value)| (key.as_str(), value.as_str())))])
    });
    let required = affinity.node_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution);
    let terms = |terms: Option<Vec<_>>| terms.into_iter().flatten().map(|term| pod_term(term, namespace)).collect();
    Needs {
        requests,
        ports,
        nodes: by_labels.into_iter().chain(required.map(selectors::of_nodes)).collect(),
        tolerations: spec.tolerations.into_iter().flatten().map(toleration).collect(),
        affinity: terms(affinity.pod_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution)),
        anti_affinity: terms(
            affinity.pod_anti_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution),
        ),
        spread: spec.topology_spread_constraints.into_iter().flatten().filter_map(|it| spread(it, labels)).collect(),
        inscrutable: spec.scheduler_name.is_some_and(|name| name != "default-scheduler")
            || spec.resource_claims.is_some_and(|claims| !claims.is_empty()),
    }
}

fn given(text: Option<String>) -> Option<SmolStr> {
    text.filter(|text| !text.is_empty()).map(Into::into)
}

fn host_ports(spec: &PodSpec) -> Vec<HostPort> {
    let sidecars = spec.init_containers.iter().flatten().filter(|container| requests::is_sidecar(container));
    let ports = sidecars.chain(&spec.containers).flat_map(|container| container.ports.iter().flatten());
    let on_host = |port: &core::ContainerPort| {
        Some(HostPort {
            number: port.host_port.filter(|number| *number > 0)?,
            protocol: port.protocol.as_deref().unwrap_or("TCP").into(),
            address: given(port.host_ip.clone()).filter(|address| address != "0.0.0.0"),
        })
    };
    ports.filter_map(on_host).collect()
}

fn toleration(toleration: core::Toleration) -> Toleration {
    let any_value = toleration.operator.as_deref() == Some("Exists");
    Toleration {
        key: given(toleration.key),
        value: (!any_value).then(|| toleration.value.unwrap_or_default().into()),
        effect: given(toleration.effect),
    }
}

/// The API server has already merged `matchLabelKeys` into the selector.
fn pod_term(term: PodAffinityTerm, own_namespace: &SmolStr) -> PodTerm {
    let mut namespaces: Vec<_> = term.namespaces.into_iter().flatten().map(SmolStr::from).collect();
    if namespaces.is_empty() && term.namespace_selector.is_none() {
        namespaces.push(own_namespace.clone());
    }
    PodTerm {
        topology: term.topology_key.into(),
        selector: term.label_selector.and_then(selectors::of_labels),
        namespaces,
        namespace_selector: term.namespace_selector.and_then(selectors::of_labels),
    }
}

fn spread(constraint: TopologySpreadConstraint, labels: &Labels) -> Option<Spread> {
    let keys = constraint.match_label_keys.iter().flatten();
    let alike = keys.filter_map(|key| Some(Requirement::equal(key, labels.get(key)?)));
    let selector = constraint.label_selector.and_then(selectors::of_labels);
    (constraint.when_unsatisfiable == "DoNotSchedule").then(|| Spread {
        topology: constraint.topology_key.into(),
        selector: selector.map(|given| Selector(given.0.into_iter().chain(alike).collect())).unwrap_or_default(),
        max_skew: constraint.max_skew.unsigned_abs(),
        min_domains: constraint.min_domains.map_or(1, i32::unsigned_abs),
        honours_affinity: constraint.node_affinity_policy.as_deref() != Some("Ignore"),
        honours_taints: constraint.node_taints_policy.as_deref() == Some("Honor"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::object;

    #[test]
    fn the_pods_of_a_deployment_belong_to_it_and_not_to_its_replica_set() {
        for (kind, name, labels, expected) in [
            ("ReplicaSet", "web-api-5d4f", json!({"pod-template-hash": "5d4f"}), "Deployment shop/web-api"),
            ("ReplicaSet", "web-5d4f", json!({"rollouts-pod-template-hash": "5d4f"}), "ReplicaSet shop/web-5d4f"),
            ("ReplicaSet", "web", json!({"pod-template-hash": "5d4f"}), "ReplicaSet shop/web"),
            ("CloneSet", "web-5d4f", json!({"pod-template-hash": "5d4f"}), "CloneSet shop/web-5d4f"),
        ] {
            let owners = json!([{"kind": kind, "name": name, "uid": "1", "controller": true}]);
            let meta = object(json!({"namespace": "shop", "labels": labels, "ownerReferences": owners}));
            assert_eq!(workload(&meta).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn another_scheduler_or_a_device_claim_cannot_be_judged() {
        for (spec, inscrutable) in [
            (json!({"schedulerName": "default-scheduler"}), false),
            (json!({"schedulerName": "volcano"}), true),
            (json!({"resourceClaims": [{"name": "gpu"}]}), true),
        ] {
            assert_eq!(needs(object(spec), &"shop".into(), &Labels::default()).inscrutable, inscrutable);
        }
    }
}
