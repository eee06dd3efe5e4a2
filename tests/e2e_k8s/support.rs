use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::{
    Client, Config,
    api::{DeleteParams, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::Request,
};
use minion_manager::{
    k8s::{Connection, Kube},
    model::{Launch, Record, Source},
};
use serde_json::{Value, json};

pub fn connection(cluster: &str) -> Connection {
    Connection { cluster: cluster.into(), namespace: None, pod_name: None, fence: Arc::new(|| true) }
}

/// The kubeconfig that a variable names, and never the caller's own cluster by default.
pub async fn config(variable: &str) -> Config {
    let path = std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: use tests/e2e/run k8s"));
    Config::from_custom_kubeconfig(Kubeconfig::read_from(path).unwrap(), &KubeConfigOptions::default()).await.unwrap()
}

pub async fn daemon(connection: Connection) -> Kube {
    assert!(std::env::var_os("E2E_ADMIN_KUBECONFIG").is_some(), "use tests/e2e/run k8s");
    Kube::connect_by(config("KUBECONFIG").await, connection).await.unwrap()
}

pub async fn laptop(connection: Connection) -> Kube {
    Kube::connect_by(config("E2E_ADMIN_KUBECONFIG").await, connection).await.unwrap()
}

pub fn record() -> Record {
    Record::new(Launch::Plain(Source::Configuration("nodes".into())))
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(20), "not within 20 s: {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Sets the scene, by the paths of collections.
pub struct Admin(Client);

impl Admin {
    pub async fn new() -> Self {
        Self(config("E2E_ADMIN_KUBECONFIG").await.try_into().unwrap())
    }

    pub async fn create(&self, path: &str, object: Value) -> Value {
        let request = Request::new(path).create(&PostParams::default(), object.to_string().into());
        self.0.request(request.unwrap()).await.unwrap()
    }

    pub async fn get(&self, path: &str, name: &str) -> Value {
        self.0.request(Request::new(path).get(name, &Default::default()).unwrap()).await.unwrap()
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        let list: Value = self.0.request(Request::new(path).list(&Default::default()).unwrap()).await.unwrap();
        list["items"].as_array().unwrap().clone()
    }

    pub async fn patch(&self, path: &str, name: &str, patch: Value) {
        let request = Request::new(path).patch(name, &PatchParams::default(), &Patch::Merge(patch));
        self.0.request_text(request.unwrap()).await.unwrap();
    }

    pub async fn set_status(&self, path: &str, name: &str, status: Value) {
        let patch = Patch::Merge(json!({"status": status}));
        let request = Request::new(path).patch_subresource("status", name, &PatchParams::default(), &patch);
        self.0.request_text(request.unwrap()).await.unwrap();
    }

    pub async fn delete(&self, path: &str, name: &str) {
        let request = Request::new(path).delete(name, &DeleteParams::default().grace_period(0));
        self.0.request_text(request.unwrap()).await.unwrap();
    }

    pub async fn namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
    }

    /// A running, Ready pod. `spec` lacks only its containers.
    pub async fn pod(&self, namespace: &str, metadata: Value, mut spec: Value) {
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        spec["containers"] = json!([{"name": "main", "image": "main"}]);
        self.create(&path, json!({"metadata": metadata, "spec": spec})).await;
        if spec["nodeName"].is_string() {
            let running = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            self.set_status(&path, metadata["name"].as_str().unwrap(), running).await;
        }
    }
}
