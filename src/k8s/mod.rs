//! The Kubernetes adapters: the cluster, the record store and the lease. They decide nothing.

mod calls;
mod cluster;
mod control;
mod election;
mod extras;
mod faults;
mod inspect;
mod lease;
mod ledger;
mod marks;
mod node;
mod pod;
mod pods;
mod rights;
mod store;
mod view;
mod volume;
mod watch;
mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Config, Resource};
pub use lease::Leadership;

use crate::{
    model::{Fault, FaultKind},
    reconcile::Fence,
};

/// The name of our Lease, service account and field manager, and the value of our labels.
pub(crate) const APP: &str = "minion-manager";
const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Connection {
    pub cluster: String,
    /// Where the records and the Lease are; by default the namespace of the kubeconfig or the service account.
    pub namespace: Option<String>,
    pub pod_name: Option<String>,
    pub fence: Fence,
}

#[derive(Clone)]
pub struct Kube {
    client: Client,
    cluster: String,
    namespace: Option<String>,
    pod_name: Option<String>,
    fence: Fence,
    timeout: Duration,
    shared: Arc<Shared>,
}

/// What all clones of a [`Kube`] remember.
#[derive(Default)]
struct Shared {
    view: tokio::sync::watch::Sender<view::View>,
    own_node: tokio::sync::Mutex<cluster::OwnNode>,
    /// The records without a group that have been logged.
    strays: tokio::sync::Mutex<BTreeSet<String>>,
}

impl Kube {
    /// Connects by the kubeconfig, or else by the pod's service account, and fails unless the API server answers.
    pub async fn connect(connection: Connection) -> Result<Self, Fault> {
        let config = Config::infer().await.map_err(|error| faults::unconfigured(&error))?;
        Self::connect_by(config, connection).await
    }

    pub async fn connect_by(mut config: Config, connection: Connection) -> Result<Self, Fault> {
        // Retries would keep an eviction that a budget refuses waiting for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let reach = format!("reach the Kubernetes API server at {}", config.cluster_url.host().unwrap_or_default());
        let client = Client::try_from(config).map_err(|error| faults::classify(&reach, &error))?;
        let kube = Self {
            client,
            cluster: connection.cluster,
            namespace: connection.namespace.filter(|namespace| !namespace.is_empty()),
            pod_name: connection.pod_name.filter(|name| !name.is_empty()),
            fence: connection.fence,
            timeout: CALL_TIMEOUT,
            shared: Arc::default(),
        };
        match kube.call(&reach, kube.client.apiserver_version()).await {
            Err(Fault { kind: FaultKind::Transient, text }) => Err(Fault::new(
                FaultKind::Transient,
                format!("{text}; check the kubeconfig's current context and the network path to it"),
            )),
            answer => answer.map(|_| kube),
        }
    }

    /// The namespace of the records and the Lease.
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(self.client.default_namespace())
    }

    fn everywhere<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    fn within<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    fn at_home<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        self.within(self.namespace())
    }
}

/// The value of a label or an annotation.
fn entry<'a>(map: &'a Option<BTreeMap<String, String>>, key: &str) -> Option<&'a str> {
    map.as_ref()?.get(key).map(String::as_str)
}

#[cfg(test)]
fn object<K: serde::de::DeserializeOwned>(json: serde_json::Value) -> K {
    serde_json::from_value(json).unwrap()
}
