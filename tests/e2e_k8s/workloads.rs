use minion_manager::{
    model::{FaultKind, Market, NodeName},
    reconcile::Cluster,
};
use serde_json::json;

use super::support::{Admin, connection, daemon, laptop};

const NODES: &str = "/api/v1/nodes";

#[tokio::test]
async fn a_deployments_pods_are_counted_and_only_the_extra_right_restarts_it() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    admin.namespace("counted").await;
    admin.create(NODES, json!({"metadata": {"name": "counted"}})).await;
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "c", "image": "c"}]}});
    let spec = json!({"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    admin
        .create("/apis/apps/v1/namespaces/counted/deployments", json!({"metadata": {"name": "web"}, "spec": spec}))
        .await;
    for (name, set, hash, node) in [
        ("old", "web-aa", "aa", json!("counted")),
        ("new", "web-bb", "bb", json!("elsewhere")),
        ("pending", "web-bb", "bb", json!(null)),
        ("canary", "canary-cc", "cc", json!("elsewhere")),
    ] {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": set, "controller": true});
        let metadata =
            json!({"name": name, "labels": {"app": "web", "pod-template-hash": hash}, "ownerReferences": [owner]});
        admin.pod("counted", metadata, json!({"nodeName": node})).await;
    }
    let node = kube.occupancy(&"counted".into()).await.unwrap().unwrap();
    let web = node.tenants[0].workload.as_ref().unwrap();
    let controller = kube.controller(web).await.unwrap().unwrap();
    let replicas = kube.replicas_of(web, &controller.selector).await.unwrap().unwrap();
    assert_eq!((controller.wanted, replicas.present, replicas.ready.len()), (3, 3, 2));

    let refusal = kube.restart(web).await.unwrap_err();
    assert!(refusal.kind == FaultKind::Denied && refusal.text.contains("restart-rights.yaml"), "{refusal}");
    laptop(connection("c")).await.restart(web).await.unwrap();
    assert!(controller.restarted_at.is_none() && kube.controller(web).await.unwrap().unwrap().restarted_at.is_some());
}

#[tokio::test]
async fn a_load_balancer_service_is_noticed() {
    let (admin, kube) = (Admin::new().await, daemon(connection("c")).await);
    assert_eq!(kube.has_load_balancers().await, Ok(Some(false)));
    let service = json!({"metadata": {"name": "edge"}, "spec": {"type": "LoadBalancer", "ports": [{"port": 443}]}});
    admin.create("/api/v1/namespaces/default/services", service).await;
    assert_eq!(kube.has_load_balancers().await, Ok(Some(true)));
}

#[tokio::test]
async fn the_market_label_comes_and_goes_alone() {
    let (admin, kube, node) = (Admin::new().await, daemon(connection("c")).await, NodeName::from("labelled"));
    admin.create(NODES, json!({"metadata": {"name": node, "labels": {"pool": "edge"}}})).await;
    for (market, labels) in [
        (Some(Market::OnDemand), json!({"pool": "edge", "k8s-minion-manager/market": "on-demand"})),
        (None, json!({"pool": "edge"})),
    ] {
        kube.label_market(&node, market).await.unwrap();
        assert_eq!(admin.get(NODES, node.as_str()).await["metadata"]["labels"], labels);
    }
}
