//! What the commands that run on a laptop ask about the daemon. Nothing here changes the cluster.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use itertools::Itertools;
use k8s_openapi::api::{
    authorization::v1::{
        ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
        SubjectAccessReviewSpec,
    },
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod, PodSpec},
    rbac::v1::ClusterRoleBinding,
};
use kube::{
    ResourceExt,
    api::{ListParams, PostParams},
    core::PartialObjectMeta,
};

use super::{
    APP, Kube,
    calls::{Object, several},
    election::holder,
    pod::controller,
    store::records_of,
};
use crate::model::{Fault, FaultKind, NodeName, Timestamp, Uid, later, seconds};

const USUAL_NAMESPACE: &str = "kube-system";
const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
const UPSTREAM_BINDING: &str = "mm-rolebinding";

#[derive(Clone, Copy)]
enum Scope {
    Cluster,
    Events,
    Home,
    /// Only the object that has our name.
    Own,
}

/// Every right that the daemon uses: API group, resource, verbs and where.
const RIGHTS: [(&str, &str, &[&str], Scope); 11] = [
    ("", "nodes", &["get", "list", "watch", "patch"], Scope::Cluster),
    ("", "pods", &["get", "list"], Scope::Cluster),
    ("", "pods/eviction", &["create"], Scope::Cluster),
    ("policy", "poddisruptionbudgets", &["list"], Scope::Cluster),
    ("", "persistentvolumeclaims", &["get"], Scope::Cluster),
    ("", "persistentvolumes", &["get"], Scope::Cluster),
    ("storage.k8s.io", "volumeattachments", &["list"], Scope::Cluster),
    ("", "events", &["create"], Scope::Events),
    ("", "configmaps", &["get", "list", "create", "update", "delete"], Scope::Home),
    ("coordination.k8s.io", "leases", &["create"], Scope::Home),
    ("coordination.k8s.io", "leases", &["get", "update"], Scope::Own),
];

/// None if the caller lacks the right to ask.
fn if_allowed<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(fault) if fault.kind == FaultKind::Denied => Ok(None),
        answer => answer.map(Some),
    }
}

impl Kube {
    /// Unless a namespace was given, moves to that of this cluster's records, or else of the Lease.
    pub async fn in_daemon_namespace(mut self) -> Result<Self, Fault> {
        if self.namespace.is_some() {
            return Ok(self);
        }
        let by_records = self.namespace_of::<ConfigMap>(records_of(&self.cluster)).await;
        let by_lease = || self.namespace_of::<Lease>(ListParams::default().fields(&format!("metadata.name={APP}")));
        self.namespace = match if_allowed(by_records)? {
            Some(Some(namespace)) => Some(namespace),
            Some(None) => if_allowed(by_lease().await)?.map(|found| found.unwrap_or_else(|| USUAL_NAMESPACE.into())),
            None => if_allowed(by_lease().await)?.flatten(),
        };
        Ok(self)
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

    /// Each right that the daemon needs, such as "patch nodes", and whether its service account has it. A caller who
    /// may not ask about others is told about their own rights.
    pub async fn probe_rights(&self, event_namespace: &str) -> Result<Vec<(String, bool)>, Fault> {
        let pods = if_allowed(self.daemon_pods().await)?.unwrap_or_default();
        let account = pods.into_iter().find_map(|pod| pod.service_account_name).unwrap_or_else(|| APP.into());
        let mut probes = Vec::new();
        for (group, path, verbs, scope) in RIGHTS {
            let mut parts = path.split('/').map(str::to_owned);
            let target = ResourceAttributes {
                group: Some(group.into()),
                resource: parts.next(),
                subresource: parts.next(),
                namespace: match scope {
                    Scope::Cluster => None,
                    Scope::Events => Some(event_namespace.into()),
                    Scope::Home | Scope::Own => Some(self.namespace().into()),
                },
                name: matches!(scope, Scope::Own).then(|| APP.into()),
                ..ResourceAttributes::default()
            };
            for &verb in verbs {
                let allowed = self.may(&account, ResourceAttributes { verb: Some(verb.into()), ..target.clone() });
                probes.push(async move { Ok((format!("{verb} {path}"), allowed.await?)) });
            }
        }
        try_join_all(probes).await
    }

    /// What keikoproj/minion-manager has left in the cluster, as far as the caller can see.
    pub async fn upstream_leftovers(&self) -> Vec<String> {
        let binding = self.get(&self.everywhere::<ClusterRoleBinding>(), UPSTREAM_BINDING).await;
        binding.ok().flatten().map(|_| format!("ClusterRoleBinding {UPSTREAM_BINDING}")).into_iter().collect()
    }

    /// How many pods each controller in these namespaces has, without those that have finished or are terminating.
    pub async fn replicas(&self, namespaces: &BTreeSet<&str>) -> Result<BTreeMap<Uid, usize>, Fault> {
        let owner = |pod: PartialObjectMeta<Pod>| {
            controller(&pod.metadata).filter(|_| pod.metadata.deletion_timestamp.is_none()).map(|owner| owner.uid)
        };
        let owners_in = async |namespace: &&str| -> Result<Vec<Uid>, Fault> {
            self.list(&self.within(namespace), ListParams::default().fields(UNFINISHED), owner).await
        };
        let listed: Vec<_> = several(namespaces.iter().map(owners_in)).await;
        listed.into_iter().flatten_ok().process_results(|owners| owners.counts().into_iter().collect())
    }

    async fn namespace_of<K: Object>(&self, which: ListParams) -> Result<Option<String>, Fault> {
        let api = self.everywhere::<PartialObjectMeta<K>>();
        let namespaces: BTreeSet<_> = self.list(&api, which, |object| object.namespace()).await?;
        namespaces.into_iter().at_most_one().map_err(|mut namespaces| {
            let found = format!("{APP} has {} in several namespaces ({})", K::plural(&()), namespaces.join(", "));
            Fault::new(FaultKind::Refused, format!("{found}: set POD_NAMESPACE to the daemon's"))
        })
    }

    async fn daemon_pods(&self) -> Result<Vec<PodSpec>, Fault> {
        let ours = ListParams::default().labels(&format!("app={APP}"));
        self.list(&self.at_home(), ours.fields(UNFINISHED), |pod: Pod| pod.spec).await
    }

    async fn may(&self, account: &str, attributes: ResourceAttributes) -> Result<bool, Fault> {
        let (namespace, resource_attributes) = (self.namespace(), Some(attributes));
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        let spec = SubjectAccessReviewSpec {
            user: Some(format!("system:serviceaccount:{namespace}:{account}")),
            groups: Some(groups.map(String::from).into()),
            resource_attributes: resource_attributes.clone(),
            ..Default::default()
        };
        let status = match if_allowed(self.review(SubjectAccessReview { spec, ..Default::default() }).await)? {
            Some(review) => review.status,
            None => {
                let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
                self.review(SelfSubjectAccessReview { spec, ..Default::default() }).await?.status
            }
        };
        Ok(status.is_some_and(|status| status.allowed))
    }

    /// A review is created, but never stored, so it needs no fence.
    async fn review<K: Object>(&self, review: K) -> Result<K, Fault> {
        let operation = format!("create {}", K::plural(&()));
        self.call(&operation, self.everywhere().create(&PostParams::default(), &review)).await
    }
}
