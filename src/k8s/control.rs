//! What passes between an operator's commands and the leader: two ConfigMaps beside the Lease, and a node annotation.
//! The ConfigMaps' names and keys are stored data.

use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Node},
};
use kube::ResourceExt;
use serde_json::json;

use super::{APP, Kube, MANAGED_BY_LABEL, entry};
use crate::model::{
    Fault, FaultKind, NodeName, REPLACE_ANNOTATION, Requests, Revision, StoredRequests, Timestamp, UnreadableRequests,
};

/// A ConfigMap with one key.
struct Document {
    name: &'static str,
    key: &'static str,
}

const REQUESTS: Document = Document { name: "minion-manager-requests", key: "requests.json" };
const BULLETIN: Document = Document { name: "minion-manager-status", key: "status.json" };

impl Document {
    /// Without the cluster's label, by which it would be listed as a group's record.
    fn holding(&self, text: String, revision: Option<String>) -> ConfigMap {
        let mut map = ConfigMap { data: Some([(self.key.into(), text)].into()), ..ConfigMap::default() };
        map.metadata.name = Some(self.name.into());
        map.metadata.resource_version = revision;
        map.labels_mut().insert(MANAGED_BY_LABEL.into(), APP.into());
        map
    }
}

fn stored_requests(map: &ConfigMap) -> StoredRequests {
    let missing = || UnreadableRequests::Damaged(format!("it has no {}", REQUESTS.key));
    let requests = entry(&map.data, REQUESTS.key).ok_or_else(missing).and_then(Requests::from_json);
    StoredRequests { revision: map.resource_version().map(Revision::from), requests }
}

impl Kube {
    pub(super) async fn read_requests(&self) -> Result<StoredRequests, Fault> {
        Ok(self.get(&self.at_home(), REQUESTS.name).await?.as_ref().map(stored_requests).unwrap_or_default())
    }

    /// Fails as outdated unless the requests are still at `revision`.
    pub(crate) async fn save_requests(
        &self,
        requests: &Requests,
        revision: Option<&Revision>,
    ) -> Result<Revision, Fault> {
        let unwritable = |error| Fault::new(FaultKind::Refused, format!("cannot encode the requests: {error}"));
        let text = requests.to_json(Timestamp::now()).map_err(unwritable)?;
        let saved = self.put(&self.at_home(), &REQUESTS.holding(text, revision.map(Revision::to_string))).await?;
        Ok(saved.resource_version().unwrap_or_default().into())
    }

    /// What a leader has last published.
    pub(crate) async fn bulletin(&self) -> Result<Option<String>, Fault> {
        let map = self.get(&self.at_home::<ConfigMap>(), BULLETIN.name).await?;
        Ok(map.and_then(|map| map.data?.remove(BULLETIN.key)))
    }

    pub(crate) async fn publish(&self, bulletin: String) -> Result<(), Fault> {
        let api = self.at_home::<ConfigMap>();
        let revision = self.get(&api, BULLETIN.name).await?.and_then(|map| map.resource_version());
        self.put(&api, &BULLETIN.holding(bulletin, revision)).await.map(drop)
    }

    /// When a leader last renewed the Lease, by that leader's clock.
    pub(crate) async fn lease_renewed(&self) -> Result<Option<Timestamp>, Fault> {
        let lease = self.get(&self.at_home::<Lease>(), APP).await?;
        Ok(lease.and_then(|lease| Some(lease.spec?.renew_time?.0)))
    }

    /// Sets the annotation that asks for a node's replacement, or takes it off.
    pub(crate) async fn ask_to_replace(&self, node: &NodeName, wanted: bool) -> Result<(), Fault> {
        let patch = json!({"metadata": {"annotations": {REPLACE_ANNOTATION: wanted.then_some("true")}}});
        self.merge(&self.everywhere::<Node>(), node.as_str(), patch).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_requests_are_stored_never_changes() {
        let map = REQUESTS.holding(r#"{"version": 1}"#.into(), Some("7".into()));
        let labels = json!({"app.kubernetes.io/managed-by": "minion-manager"});
        assert_eq!(
            json!(map.metadata),
            json!({"name": "minion-manager-requests", "resourceVersion": "7", "labels": labels})
        );
        assert_eq!(json!(map.data), json!({"requests.json": r#"{"version": 1}"#}));
        assert!(stored_requests(&map).requests.is_ok());
        assert!(stored_requests(&ConfigMap::default()).requests.is_err());
    }
}
