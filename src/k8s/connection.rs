//! The connection to the API server, which all the adapters share.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Config, Resource};

use super::{faults, view};
use crate::{
    model::{Fault, FaultKind, NodeName},
    reconcile::Fence,
};

/// The name of our Lease, service account and field manager, and the value of our labels.
pub(crate) const APP: &str = "minion-manager";
pub(super) const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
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
    pub(super) client: Client,
    pub(super) cluster: String,
    pub(super) namespace: Option<String>,
    pub(super) pod_name: Option<String>,
    pub(super) fence: Fence,
    pub(super) timeout: Duration,
    pub(super) shared: Arc<Shared>,
}

/// What all clones of a [`Kube`] remember.
#[derive(Default)]
pub(super) struct Shared {
    pub(super) view: tokio::sync::watch::Sender<view::View>,
    pub(super) own_node: tokio::sync::Mutex<OwnNode>,
    /// The records without a group that have been logged.
    pub(super) strays: tokio::sync::Mutex<BTreeSet<String>>,
}

#[derive(Default)]
pub(super) struct OwnNode {
    pub name: Option<NodeName>,
    pub asked: Option<Instant>,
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

    pub(super) fn everywhere<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    pub(super) fn within<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        namespace: &str,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub(super) fn at_home<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        self.within(self.namespace())
    }
}
