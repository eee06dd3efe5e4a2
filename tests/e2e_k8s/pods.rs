use minion_manager::{
    k8s::{Connection, Kube},
    model::{Budget, FaultKind, Pod, PodId, Volume},
    reconcile::Cluster,
};
use serde_json::{Value, json};

use super::support::*;

fn owned(name: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": name, "controller": true});
    json!({"name": name, "labels": {"app": name}, "ownerReferences": [owner]})
}

/// A budget over a whole namespace, with the status that its controller would give it.
async fn budget(admin: &Admin, namespace: &str, name: &str, allowed: u32) {
    let path = format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets");
    admin.create(&path, json!({"metadata": {"name": name}, "spec": {"selector": {}, "minAvailable": 1}})).await;
    let status = json!({
        "observedGeneration": 1, "disruptionsAllowed": allowed,
        "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed,
    });
    admin.set_status(&path, name, status).await;
}

async fn pods_on(kube: &Kube, node: &str) -> Vec<Pod> {
    kube.pods(&[node.into()]).await.remove(0).1.unwrap().unwrap()
}

#[tokio::test]
async fn pods_come_with_their_budgets_and_volumes() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    admin.namespace("stateful").await;
    budget(&admin, "stateful", "all", 1).await;
    let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a"]});
    let volume = json!({
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": {"driver": "ebs", "volumeHandle": "v"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
    });
    admin.create("/api/v1/persistentvolumes", json!({"metadata": {"name": "disk"}, "spec": volume})).await;
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": "disk"});
    let claim = json!({"metadata": {"name": "data"}, "spec": claim});
    admin.create("/api/v1/namespaces/stateful/persistentvolumeclaims", claim).await;
    let mounts = ["data", "missing"].map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    admin.pod("stateful", owned("db"), json!({"nodeName": "db-node", "volumes": mounts})).await;

    let [pod] = pods_on(&kube, "db-node").await.try_into().unwrap();
    assert_eq!((pod.id.to_string(), pod.owner.unwrap().uid, pod.stays), ("stateful/db".into(), "db".into(), false));
    assert_eq!(pod.budgets, [Budget { name: "all".into(), disruptions_allowed: 1 }]);
    assert_eq!(pod.volumes, [Volume::InZones(vec!["a".into()]), Volume::Anywhere]);
    assert_eq!(pods_on(&kube, "empty-node").await, []);
}

#[tokio::test]
async fn an_eviction_heeds_budgets_and_the_uid() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    admin.namespace("evict").await;
    admin.pod("evict", owned("web"), json!({"nodeName": "web-node"})).await;
    let id = pods_on(&kube, "web-node").await.remove(0).id;
    for (name, kind) in [("one", FaultKind::Outdated), ("two", FaultKind::Refused)] {
        budget(&admin, "evict", name, 0).await;
        assert_eq!(kube.evict(&id).await.unwrap_err().kind, kind);
    }
    for name in ["one", "two"] {
        admin.delete("/apis/policy/v1/namespaces/evict/poddisruptionbudgets", name).await;
    }
    assert_eq!(kube.evict(&PodId { uid: "predecessor".into(), ..id.clone() }).await, Ok(()));
    assert!(!pods_on(&kube, "web-node").await[0].terminating);
    assert_eq!(kube.evict(&id).await, Ok(()));
    assert!(pods_on(&kube, "web-node").await[0].terminating);
    admin.delete("/api/v1/namespaces/evict/pods", "web").await;
    assert_eq!(kube.evict(&id).await, Ok(()));
}

#[tokio::test]
async fn only_pods_without_a_node_are_unscheduled() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    admin.pod("default", owned("homeless"), json!({})).await;
    admin.pod("default", owned("housed"), json!({"nodeName": "house"})).await;
    assert_eq!(kube.unscheduled().await, Ok([("homeless".into(), 1)].into()));
}

#[tokio::test]
async fn attachments_are_counted_by_node() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    for (name, node) in [("x", "a"), ("y", "a"), ("z", "b")] {
        let spec = json!({"attacher": "ebs", "nodeName": node, "source": {"persistentVolumeName": name}});
        admin
            .create("/apis/storage.k8s.io/v1/volumeattachments", json!({"metadata": {"name": name}, "spec": spec}))
            .await;
    }
    assert_eq!(kube.attachments().await, Ok([("a".into(), 2), ("b".into(), 1)].into()));
}

#[tokio::test]
async fn our_own_pod_is_not_asked_for_again_and_again() {
    let named = || Connection { pod_name: Some("me".into()), ..connection("c") };
    let early = daemon(named()).await;
    assert_eq!(early.own_node().await, None);
    Admin::new().await.pod("kube-system", json!({"name": "me"}), json!({"nodeName": "home"})).await;
    assert_eq!((early.own_node().await, daemon(named()).await.own_node().await), (None, Some("home".into())));
}
