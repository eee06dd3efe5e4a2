use std::sync::Arc;

use minion_manager::{
    k8s::{Connection, Kube},
    model::{FaultKind, Marking, Node, Role, Timestamp},
    reconcile::Cluster,
};
use serde_json::{Value, json};

use super::{relay::Relay, support::*};

const NODES: &str = "/api/v1/nodes";
const READY_SINCE: &str = "2020-01-01T00:00:00Z";

async fn join(admin: &Admin, name: &str, taints: Value) -> Value {
    let node = json!({
        "metadata": {"name": name, "labels": {"team": "a"}, "annotations": {"note": "theirs"}},
        "spec": {"providerID": format!("aws:///zone/i-{name}"), "taints": taints},
        "status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": READY_SINCE}]},
    });
    admin.create(NODES, node).await
}

async fn shown(kube: &Kube, name: &str) -> Option<Node> {
    kube.nodes().await.unwrap().get(&format!("i-{name}").into()).cloned()
}

fn marking(role: Role, draining: bool) -> Marking {
    Marking { group: "nodes".into(), role, draining }
}

#[tokio::test]
async fn every_page_is_read_with_and_without_a_watch() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    for n in 0..230 {
        join(&admin, &format!("paged-{n}"), json!([])).await;
    }
    for _ in 0..2 {
        let nodes = kube.nodes().await.unwrap();
        let paged = nodes.values().filter(|node| node.name.as_str().starts_with("paged-"));
        assert_eq!(paged.filter(|node| node.fit_since == READY_SINCE.parse().ok()).count(), 230);
        kube.watch_nodes();
    }
}

#[tokio::test]
async fn a_large_clusters_recent_pods_come_whole_from_the_cache() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    admin.namespace("cached").await;
    for n in 0..105 {
        join(&admin, &format!("cached-{n}"), json!([])).await;
        admin.pod("cached", json!({"name": format!("pod-{n}")}), json!({"nodeName": "cached-0"})).await;
    }
    kube.watch_nodes();
    assert!(kube.nodes().await.unwrap().len() > 100);
    let count = async || kube.recent_pods(&["cached-0".into()]).await.remove(0).1.unwrap().unwrap().len();
    until("every pod shows", async || count().await == 105).await;
}

#[tokio::test]
async fn the_watch_follows_a_node_from_joining_to_leaving() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    kube.watch_nodes();
    assert_eq!(shown(&kube, "life").await, None);
    join(&admin, "life", json!([{"key": "node.cilium.io/agent-not-ready", "effect": "NoSchedule"}])).await;
    until("it joins", async || shown(&kube, "life").await.is_some_and(|node| node.fit_since.is_none())).await;
    let untainted = Timestamp::now();
    admin.patch(NODES, "life", json!({"spec": {"taints": []}})).await;
    until("it is fit", async || shown(&kube, "life").await.unwrap().fit_since >= Some(untainted)).await;
    admin.delete(NODES, "life").await;
    until("it leaves", async || shown(&kube, "life").await.is_none()).await;
}

#[tokio::test]
async fn marks_show_at_once_and_leave_no_trace() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    let before = join(&admin, "marked", json!([{"key": "dedicated", "value": "db", "effect": "NoSchedule"}])).await;
    kube.watch_nodes();
    let mut marks = shown(&kube, "marked").await.unwrap().marks;
    for marking in [Some(marking(Role::Waiting, false)), Some(marking(Role::Taken, true)), None] {
        kube.mark(&"marked".into(), marking.as_ref()).await.unwrap();
        marks = marks.with(marking.as_ref());
        assert_eq!(shown(&kube, "marked").await.unwrap().marks, marks);
        let written = admin.get(NODES, "marked").await;
        kube.mark(&"marked".into(), marking.as_ref()).await.unwrap();
        assert_eq!(admin.get(NODES, "marked").await, written, "marking again writes again");
    }
    let after = admin.get(NODES, "marked").await;
    for part in ["/spec", "/metadata/labels", "/metadata/annotations"] {
        assert_eq!(after.pointer(part), before.pointer(part));
    }
}

#[tokio::test]
async fn marking_needs_the_node_and_the_lease() {
    let (kube, drain) = (daemon(connection("c")).await, marking(Role::Taken, true));
    assert_eq!(kube.mark(&"absent".into(), None).await, Ok(()));
    assert_eq!(kube.mark(&"absent".into(), Some(&drain)).await.unwrap_err().kind, FaultKind::Outdated);
    join(&Admin::new().await, "fenced", json!([])).await;
    let follower = daemon(Connection { fence: Arc::new(|| false), ..connection("c") }).await;
    assert_eq!(follower.mark(&"fenced".into(), Some(&drain)).await.unwrap_err().kind, FaultKind::NotLeader);
    assert_eq!(shown(&kube, "fenced").await.unwrap().marks, Default::default());
}

#[tokio::test]
async fn a_broken_watch_shows_nothing_until_it_has_caught_up() {
    let (admin, (relay, kube)) = (Admin::new().await, Relay::with_daemon().await);
    join(&admin, "missed", json!([])).await;
    kube.watch_nodes();
    assert!(shown(&kube, "missed").await.is_some());
    relay.set_down(true);
    until("reads fail", async || kube.nodes().await.is_err_and(|fault| fault.kind == FaultKind::Transient)).await;
    admin.delete(NODES, "missed").await;
    relay.set_down(false);
    until("reads work", async || kube.nodes().await.is_ok()).await;
    assert_eq!(shown(&kube, "missed").await, None);
}
