//! The [`Store`] port: one ConfigMap a group. Its name, labels and annotation are stored data.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};

use super::{APP, Kube, MANAGED_BY_LABEL, calls::several, entry};
use crate::{
    model::{Annex, Digest, Fault, FaultKind, GroupName, Record, Revision, Stored, StoredRequests},
    reconcile::{Selection, Store},
};

/// Holds a digest, since a cluster's name need not be a legal label value.
const CLUSTER_LABEL: &str = "k8s-minion-manager/cluster";
const GROUP_ANNOTATION: &str = "k8s-minion-manager/group";
/// More records than this are cheaper to list than to get one by one.
const MOST_GETS: usize = 40;

fn name(cluster: &str, group: &GroupName) -> String {
    format!("{APP}-{}-{}", group.slug(), group.digest(cluster))
}

pub(super) fn records_of(cluster: &str) -> ListParams {
    ListParams::default().labels(&format!("{MANAGED_BY_LABEL}={APP},{CLUSTER_LABEL}={}", Digest::of([cluster])))
}

/// Gives a ConfigMap everything by which we find it.
fn addressed(mut map: ConfigMap, cluster: &str, group: &GroupName) -> ConfigMap {
    map.metadata.name = Some(name(cluster, group));
    map.labels_mut().insert(MANAGED_BY_LABEL.into(), APP.into());
    map.labels_mut().insert(CLUSTER_LABEL.into(), Digest::of([cluster]).to_string());
    map.annotations_mut().insert(GROUP_ANNOTATION.into(), group.to_string());
    map
}

/// The annotation must agree with the name, or a backup under another name would pass for the record.
fn group_of(map: &ConfigMap, cluster: &str) -> Option<GroupName> {
    let group = entry(&map.metadata.annotations, GROUP_ANNOTATION).map(GroupName::from);
    group.filter(|group| name(cluster, group) == map.name_any())
}

fn revision_of(map: &ConfigMap) -> Revision {
    map.resource_version().unwrap_or_default().into()
}

fn stored(group: GroupName, map: ConfigMap) -> (GroupName, Stored, Annex) {
    let revision = revision_of(&map);
    let (record, annex) = Annex::unpack(map.data.unwrap_or_default());
    (group, Stored { revision, record }, annex)
}

impl Store for Kube {
    async fn requests(&self) -> Result<StoredRequests, Fault> {
        self.read_requests().await
    }

    async fn records(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored)>, Fault> {
        Ok(self.records_with_annexes(which).await?.into_iter().map(|(group, stored, _)| (group, stored)).collect())
    }

    async fn records_with_annexes(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored, Annex)>, Fault> {
        let (api, cluster) = (self.at_home::<ConfigMap>(), &self.cluster);
        match which {
            Selection::All => self.all_records().await,
            Selection::Named(groups) if groups.len() <= MOST_GETS => {
                let get = async |group: &GroupName| {
                    Ok(self.get(&api, &name(cluster, group)).await?.map(|map| stored(group.clone(), map)))
                };
                let found: Vec<_> = several(groups.iter().map(get)).await;
                found.into_iter().filter_map(Result::transpose).collect()
            }
            Selection::Named(groups) => {
                let wanted: HashMap<_, _> = groups.iter().map(|group| (name(cluster, group), group)).collect();
                let keep = |map: ConfigMap| wanted.get(&map.name_any()).map(|&group| stored(group.clone(), map));
                self.list(&api, records_of(cluster), keep).await
            }
        }
    }

    async fn save(&self, group: &GroupName, record: &Record, revision: Option<&Revision>) -> Result<Revision, Fault> {
        self.save_with_annex(group, record, &Annex::default(), revision).await
    }

    async fn save_with_annex(
        &self,
        group: &GroupName,
        record: &Record,
        annex: &Annex,
        revision: Option<&Revision>,
    ) -> Result<Revision, Fault> {
        let mut map = addressed(ConfigMap::default(), &self.cluster, group);
        map.metadata.resource_version = revision.map(Revision::to_string);
        map.data = Some(annex.pack(record)?);
        let saved = self.put(&self.at_home(), &map).await;
        if revision.is_none() && saved.as_ref().is_err_and(|fault| fault.kind == FaultKind::Outdated) {
            self.readdress(group).await?;
        }
        saved.map(|map| revision_of(&map))
    }

    async fn delete(&self, group: &GroupName, revision: &Revision) -> Result<(), Fault> {
        let preconditions = Some(Preconditions { resource_version: Some(revision.to_string()), uid: None });
        let params = DeleteParams { preconditions, ..DeleteParams::default() };
        let (api, name) = (self.at_home::<ConfigMap>(), name(&self.cluster, group));
        self.write("delete configmaps", api.delete_opt(&name, &params)).await.map(drop)
    }
}

impl Kube {
    async fn all_records(&self) -> Result<Vec<(GroupName, Stored, Annex)>, Fault> {
        let mut strays = self.shared.strays.lock().await;
        let read = |map: ConfigMap| {
            let group = group_of(&map, &self.cluster);
            if group.is_none() && strays.insert(map.name_any()) {
                tracing::warn!(
                    configmap = map.name_any(),
                    "a record is passed over, as its annotation {GROUP_ANNOTATION} is missing or does not fit its \
                     name: set it to the group's name, or delete the ConfigMap if it is a copy"
                );
            }
            Some(stored(group?, map))
        };
        self.list(&self.at_home(), records_of(&self.cluster), read).await
    }

    /// A record that has lost its labels or annotation is not listed, yet stands in the way of a new one. Putting them
    /// back lets the next pass read it.
    async fn readdress(&self, group: &GroupName) -> Result<(), Fault> {
        let api = self.at_home::<ConfigMap>();
        let Some(found) = self.get(&api, &name(&self.cluster, group)).await? else { return Ok(()) };
        let mended = addressed(found.clone(), &self.cluster, group);
        if mended != found {
            self.put(&api, &mended).await?;
            tracing::warn!(group = group.as_str(), "the record had lost its labels or annotation, which are put back");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{k8s::object, model::UnreadableRecord};

    #[test]
    fn where_a_record_is_stored_never_changes() {
        let map = addressed(ConfigMap::default(), "prod", &"nodes".into());
        // printf 'prod\0' | sha256sum
        let metadata = json!({
            "name": "minion-manager-nodes-b7e822775c1e",
            "labels": {"app.kubernetes.io/managed-by": "minion-manager", "k8s-minion-manager/cluster": "60fa1c1686ac"},
            "annotations": {"k8s-minion-manager/group": "nodes"},
        });
        assert_eq!(json!(map.metadata), metadata);
        assert_eq!(name("prod", &"日本".into()), "minion-manager--fefb51fede73");
        let newer = object(json!({"data": {"record.json": r#"{"version": 99}"#}}));
        assert_eq!(stored("nodes".into(), newer).1.record, Err(UnreadableRecord::Newer(99)));
    }

    #[test]
    fn a_missing_key_is_damage() {
        assert!(matches!(stored("nodes".into(), ConfigMap::default()).1.record, Err(UnreadableRecord::Damaged(_))));
    }

    #[test]
    fn a_backup_is_not_the_record() {
        let mut map = addressed(ConfigMap::default(), "prod", &"nodes".into());
        assert_eq!(group_of(&map, "prod"), Some("nodes".into()));
        map.metadata.name = Some("backup".into());
        assert_eq!(group_of(&map, "prod"), None);
    }
}
