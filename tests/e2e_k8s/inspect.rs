use minion_manager::{
    k8s::{Connection, Kube},
    model::FaultKind,
    reconcile::Store,
};
use serde_json::json;

use super::{relay::Relay, support::*};

fn within(namespace: &str, cluster: &str) -> Connection {
    Connection { namespace: Some(namespace.into()), ..connection(cluster) }
}

async fn lacking(kube: &Kube) -> Vec<String> {
    let rights = kube.probe_rights("default").await.unwrap();
    rights.into_iter().filter(|(_, allowed)| !allowed).map(|(right, _)| right).collect()
}

#[tokio::test]
async fn the_daemons_namespace_is_found() {
    let found = async |kube: Kube| kube.in_daemon_namespace().await.map(|kube| kube.namespace().to_owned());
    let admin = Admin::new().await;
    let save_in = async |namespace| {
        admin.namespace(namespace).await;
        laptop(within(namespace, "moved")).await.save(&"nodes".into(), &record(), None).await.unwrap();
    };
    assert_eq!(found(laptop(connection("moved")).await).await.unwrap(), "kube-system");
    save_in("here").await;
    assert_eq!(found(laptop(connection("moved")).await).await.unwrap(), "here");
    assert_eq!(found(laptop(within("given", "new")).await).await.unwrap(), "given");
    assert!(found(laptop(within("given", "moved")).await).await.unwrap_err().text.contains("records are in here"));
    let mut forbidden = config("KUBECONFIG").await;
    forbidden.default_namespace = "context".into();
    assert_eq!(found(Kube::connect_by(forbidden, connection("moved")).await.unwrap()).await.unwrap(), "context");
    save_in("there").await;
    assert!(found(laptop(connection("moved")).await).await.unwrap_err().text.contains("(here, there)"));
    assert_eq!(found(laptop(within("there", "moved")).await).await.unwrap(), "there");
}

#[tokio::test]
async fn the_manifest_grants_every_right() {
    for kube in [laptop(within("kube-system", "c")).await, daemon(connection("c")).await] {
        assert_eq!(lacking(&kube).await, [""; 0]);
    }
    assert_eq!(lacking(&daemon(within("default", "c")).await).await.len(), 8, "those on ConfigMaps and the Lease");
}

#[tokio::test]
async fn the_daemons_pods_tell_its_nodes_and_its_account() {
    let (admin, kube) = (Admin::new().await, laptop(within("custom", "c")).await);
    admin.namespace("custom").await;
    let metadata = json!({"name": "replica", "labels": {"app": "minion-manager"}});
    admin.pod("custom", metadata, json!({"nodeName": "host", "serviceAccountName": "robot"})).await;
    let binding = json!({
        "metadata": {"name": "robot"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "robot", "namespace": "custom"}],
    });
    admin.create("/apis/rbac.authorization.k8s.io/v1/namespaces/custom/rolebindings", binding).await;
    assert_eq!(kube.daemon_nodes().await, Ok(vec!["host".into()]));
    until("it has rights at home", async || !lacking(&kube).await.contains(&"list configmaps".into())).await;
    assert!(lacking(&kube).await.contains(&"patch nodes".into()));
}

#[tokio::test]
async fn upstreams_binding_is_noticed() {
    let kube = laptop(connection("c")).await;
    assert_eq!(kube.upstream_leftovers().await, [""; 0]);
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
    let binding = json!({"metadata": {"name": "mm-rolebinding"}, "roleRef": role});
    Admin::new().await.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await;
    assert_eq!(kube.upstream_leftovers().await, ["ClusterRoleBinding mm-rolebinding"]);
}

#[tokio::test]
async fn an_unreachable_server_is_one_line_with_a_remedy() {
    let (relay, config) = Relay::start().await;
    relay.set_down(true);
    let fault = Kube::connect_by(config, connection("c")).await.err().unwrap();
    assert_eq!((fault.kind, fault.text.lines().count()), (FaultKind::Transient, 1));
    assert!(fault.text.contains("at 127.0.0.1") && fault.text.contains("check the kubeconfig"), "{fault}");
}
