//! Asks the API server whether the daemon has the RBAC rights that it uses.

use futures_util::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kube::api::PostParams;

use super::{APP, Kube, calls::Object, inspect::if_allowed};
use crate::model::Fault;

#[derive(Clone, Copy)]
enum Scope {
    Cluster,
    Events,
    Home,
    /// Only the object that has our name.
    Own,
}

/// API group, resource, verbs and where.
type Right = (&'static str, &'static str, &'static [&'static str], Scope);

/// Every right that the daemon uses, whatever its flags.
const RIGHTS: &[Right] = &[
    ("", "nodes", &["get", "list", "watch", "patch"], Scope::Cluster),
    ("", "pods", &["get", "list"], Scope::Cluster),
    ("", "pods/eviction", &["create"], Scope::Cluster),
    ("policy", "poddisruptionbudgets", &["list"], Scope::Cluster),
    ("", "persistentvolumeclaims", &["get"], Scope::Cluster),
    ("", "persistentvolumes", &["get"], Scope::Cluster),
    ("storage.k8s.io", "volumeattachments", &["list"], Scope::Cluster),
    ("apps", "deployments", &["get"], Scope::Cluster),
    ("apps", "replicasets", &["get"], Scope::Cluster),
    ("apps", "statefulsets", &["get"], Scope::Cluster),
    ("", "services", &["list"], Scope::Cluster),
    ("networking.k8s.io", "ingresses", &["list"], Scope::Cluster),
    ("", "namespaces", &["list"], Scope::Cluster),
    ("", "events", &["create"], Scope::Events),
    ("", "configmaps", &["get", "list", "create", "update", "delete"], Scope::Home),
    ("coordination.k8s.io", "leases", &["create"], Scope::Home),
    ("coordination.k8s.io", "leases", &["get", "update"], Scope::Own),
];

impl Kube {
    /// Each right that the daemon needs, such as "patch nodes", and whether its service account has it. A caller who
    /// may not ask about others is told about their own rights.
    pub async fn probe_rights(&self, event_namespace: &str) -> Result<Vec<(String, bool)>, Fault> {
        self.probe(RIGHTS, event_namespace).await
    }

    /// Whether it has the right that `--restart-single-replicas` needs.
    pub(crate) async fn may_restart(&self) -> Result<bool, Fault> {
        let probes = self.probe(&[("apps", "deployments", &["patch"], Scope::Cluster)], self.namespace()).await?;
        Ok(probes.iter().all(|(_, granted)| *granted))
    }

    async fn probe(&self, rights: &[Right], event_namespace: &str) -> Result<Vec<(String, bool)>, Fault> {
        let pods = if_allowed(self.daemon_pods().await)?.unwrap_or_default();
        let account = pods.into_iter().find_map(|pod| pod.service_account_name).unwrap_or_else(|| APP.into());
        let mut probes = Vec::new();
        for &(group, path, verbs, scope) in rights {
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
