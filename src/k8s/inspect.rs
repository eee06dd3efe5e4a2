//! What the commands that run on a laptop ask about the daemon. Nothing here changes the cluster.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod, PodSpec},
    rbac::v1::ClusterRoleBinding,
};
use kube::{ResourceExt, api::ListParams, core::PartialObjectMeta};

use super::{
    APP, Kube,
    calls::{Object, several},
    election::holder,
    pod::{UNFINISHED, live_owner},
    store::records_of,
};
use crate::model::{Fault, FaultKind, NodeName, Timestamp, Uid, later, seconds};

const USUAL_NAMESPACE: &str = "kube-system";
const UPSTREAM_BINDING: &str = "mm-rolebinding";

/// None if the caller lacks the right to ask.
pub(super) fn if_allowed<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(fault) if fault.kind == FaultKind::Denied => Ok(None),
        answer => answer.map(Some),
    }
}

impl Kube {
    /// Unless a namespace was given, moves to that of this cluster's records, or else of the Lease.
    pub async fn in_daemon_namespace(mut self) -> Result<Self, Fault> {
        if self.namespace.is_some() {
            return self.refuse_if_daemon_is_elsewhere().await.map(|()| self);
        }
        let by_records = self.namespace_of::<ConfigMap>(records_of(&self.cluster)).await;
        let by_lease = || self.namespace_of::<Lease>(ListParams::default().fields(&format!("metadata.name={APP}")));
        self.namespace = match if_allowed(by_records)? {
            Some(Some(namespace)) => Some(namespace),
            Some(None) => if_allowed(by_lease().await)?.map(|found| found.unwrap_or_else(|| USUAL_NAMESPACE.into())),
            None => match if_allowed(by_lease().await)? {
                Some(found) => found,
                None => self.usual_namespace_if_led().await?,
            },
        };
        Ok(self)
    }

    /// For a caller who may look only into single namespaces: the usual one, unless their own has the Lease.
    async fn usual_namespace_if_led(&self) -> Result<Option<String>, Fault> {
        for namespace in [self.namespace(), USUAL_NAMESPACE] {
            if if_allowed(self.get(&self.within::<Lease>(namespace), APP).await)?.flatten().is_some() {
                return Ok(Some(namespace.into()));
            }
        }
        Ok(None)
    }

    /// The holder of the Lease, unless it has expired by this machine's clock.
    pub async fn leader(&self) -> Result<Option<String>, Fault> {
        let lease = self.get(&self.at_home::<Lease>(), APP).await?;
        Ok(lease.and_then(|lease| {
            let spec = lease.spec?;
            let expires = later(spec.renew_time.as_ref()?.0, seconds(spec.lease_duration_seconds?.into()));
            holder(&spec).filter(|_| Timestamp::now() < expires).map(str::to_owned)
        }))
    }

    /// The node of each of the daemon's pods.
    pub async fn daemon_nodes(&self) -> Result<Vec<NodeName>, Fault> {
        Ok(self.daemon_pods().await?.into_iter().filter_map(|pod| pod.node_name.map(NodeName::from)).collect())
    }

    /// What keikoproj/minion-manager has left in the cluster, as far as the caller can see.
    pub async fn upstream_leftovers(&self) -> Vec<String> {
        let binding = self.get(&self.everywhere::<ClusterRoleBinding>(), UPSTREAM_BINDING).await;
        binding.ok().flatten().map(|_| format!("ClusterRoleBinding {UPSTREAM_BINDING}")).into_iter().collect()
    }

    /// How many pods each controller in these namespaces has, without those that have finished or are terminating.
    pub async fn replicas(&self, namespaces: &BTreeSet<&str>) -> Result<BTreeMap<Uid, usize>, Fault> {
        let owners_in = async |namespace: &&str| -> Result<Vec<Uid>, Fault> {
            self.list(&self.within(namespace), ListParams::default().fields(UNFINISHED), live_owner).await
        };
        let listed: Vec<_> = several(namespaces.iter().map(owners_in)).await;
        listed.into_iter().flatten_ok().process_results(|owners| owners.counts().into_iter().collect())
    }

    /// In the wrong namespace, `release` would see no leader and no records, and work against the daemon.
    async fn refuse_if_daemon_is_elsewhere(&self) -> Result<(), Fault> {
        let homes = if_allowed(self.namespaces_of::<ConfigMap>(records_of(&self.cluster)).await)?.unwrap_or_default();
        let given = self.namespace();
        if homes.is_empty() || homes.contains(given) || self.get(&self.at_home::<Lease>(), APP).await?.is_some() {
            return Ok(());
        }
        let found = format!("POD_NAMESPACE is {given}, but this cluster's records are in {}", homes.iter().join(", "));
        Err(Fault::new(FaultKind::Refused, format!("{found}: correct it or unset it")))
    }

    async fn namespaces_of<K: Object>(&self, which: ListParams) -> Result<BTreeSet<String>, Fault> {
        self.list(&self.everywhere::<PartialObjectMeta<K>>(), which, |object| object.namespace()).await
    }

    async fn namespace_of<K: Object>(&self, which: ListParams) -> Result<Option<String>, Fault> {
        self.namespaces_of::<K>(which).await?.into_iter().at_most_one().map_err(|mut namespaces| {
            let found = format!("{APP} has {} in several namespaces ({})", K::plural(&()), namespaces.join(", "));
            Fault::new(FaultKind::Refused, format!("{found}: set POD_NAMESPACE to the daemon's"))
        })
    }

    pub(super) async fn daemon_pods(&self) -> Result<Vec<PodSpec>, Fault> {
        let ours = ListParams::default().labels(&format!("app={APP}"));
        self.list(&self.at_home(), ours.fields(UNFINISHED), |pod: Pod| pod.spec).await
    }
}
