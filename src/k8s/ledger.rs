//! The [`LedgerStore`] port: one ConfigMap a part. Its name, labels and key are stored data.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams},
    core::PartialObjectMeta,
};

use super::{APP, Kube};
use crate::{
    model::{Digest, Fault, Revision},
    money::LedgerStore,
};

/// Holds the cluster's digest. A part has none of a record's labels, so that no pass over the records reads it.
const LEDGER_LABEL: &str = "k8s-minion-manager/ledger";
const PART_KEY: &str = "ledger.json";

fn prefix(cluster: &str) -> String {
    format!("{APP}-ledger-{}-", Digest::of([cluster]))
}

fn config_map(cluster: &str, part: &str, text: String) -> ConfigMap {
    let mut map = ConfigMap { data: Some([(PART_KEY.into(), text)].into()), ..ConfigMap::default() };
    map.metadata.name = Some(prefix(cluster) + part);
    map.labels_mut().insert(LEDGER_LABEL.into(), Digest::of([cluster]).to_string());
    map
}

pub(super) fn ledger_of(cluster: &str) -> ListParams {
    ListParams::default().labels(&format!("{LEDGER_LABEL}={}", Digest::of([cluster])))
}

impl LedgerStore for Kube {
    async fn part_names(&self) -> Result<Vec<String>, Fault> {
        let prefix = prefix(&self.cluster);
        let part = |map: PartialObjectMeta<ConfigMap>| Some(map.name_any().strip_prefix(&prefix)?.to_owned());
        self.list(&self.at_home(), ledger_of(&self.cluster), part).await
    }

    async fn part(&self, name: &str) -> Result<Option<(Revision, String)>, Fault> {
        let found = self.get(&self.at_home::<ConfigMap>(), &(prefix(&self.cluster) + name)).await?;
        Ok(found.map(|map| {
            let revision = map.resource_version().unwrap_or_default().into();
            (revision, map.data.and_then(|mut data| data.remove(PART_KEY)).unwrap_or_default())
        }))
    }

    async fn save_part(&self, name: &str, text: String, revision: Option<&Revision>) -> Result<(), Fault> {
        let mut map = config_map(&self.cluster, name, text);
        map.metadata.resource_version = revision.map(Revision::to_string);
        self.put(&self.at_home(), &map).await.map(drop)
    }

    async fn delete_part(&self, name: &str) -> Result<(), Fault> {
        let (api, name) = (self.at_home::<ConfigMap>(), prefix(&self.cluster) + name);
        self.write("delete configmaps", api.delete_opt(&name, &DeleteParams::default())).await.map(drop)
    }

    fn locate_part(&self, name: &str) -> String {
        format!("the ledger's ConfigMap {}/{}{name}", self.namespace(), prefix(&self.cluster))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn where_a_part_is_stored_never_changes() {
        let map = config_map("prod", "2026-12-27-1", "{}".into());
        let metadata = json!({
            "name": "minion-manager-ledger-60fa1c1686ac-2026-12-27-1",
            "labels": {"k8s-minion-manager/ledger": "60fa1c1686ac"},
        });
        assert_eq!((json!(map.metadata), json!(map.data)), (metadata, json!({"ledger.json": "{}"})));
    }
}
