use std::sync::Arc;

use minion_manager::{
    k8s::Connection,
    model::{FaultKind, GroupName, Record, Stored},
    reconcile::{Selection, Store},
};
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn a_record_is_written_only_over_the_revision_that_was_read() {
    let (kube, group) = (daemon(connection("revisions")).await, GroupName::from("日本 / ?"));
    let changed = Record { hook: true, ..record() };
    let first = kube.save(&group, &record(), None).await.unwrap();
    let second = kube.save(&group, &changed, Some(&first)).await.unwrap();
    for stale in [None, Some(&first)] {
        assert_eq!(kube.save(&group, &record(), stale).await.unwrap_err().kind, FaultKind::Outdated);
    }
    assert_eq!(kube.delete(&group, &first).await.unwrap_err().kind, FaultKind::Outdated);
    let follower = daemon(Connection { fence: Arc::new(|| false), ..connection("revisions") }).await;
    assert_eq!(follower.save(&group, &record(), Some(&second)).await.unwrap_err().kind, FaultKind::NotLeader);
    assert_eq!(follower.delete(&group, &second).await.unwrap_err().kind, FaultKind::NotLeader);
    let stored = Stored { revision: second.clone(), record: Ok(changed) };
    assert_eq!(kube.records(Selection::All).await.unwrap(), [(group.clone(), stored)]);

    for _ in 0..2 {
        assert_eq!(kube.delete(&group, &second).await, Ok(()));
    }
    assert_eq!(kube.save(&group, &record(), Some(&second)).await.unwrap_err().kind, FaultKind::Outdated);
    assert_eq!(kube.records(Selection::All).await.unwrap(), []);
}

#[tokio::test]
async fn few_many_or_all_records_are_read_and_only_this_clusters() {
    let (kube, other) = (daemon(connection("many")).await, daemon(connection("other")).await);
    let groups: Vec<GroupName> = (0..112).map(|n| format!("{n}-{}", "long".repeat(60)).into()).collect();
    other.save(&groups[0], &record(), None).await.unwrap();
    for group in &groups[1..] {
        kube.save(group, &record(), None).await.unwrap();
    }
    for (which, count) in
        [(Selection::Named(&groups[..3]), 2), (Selection::Named(&groups[..50]), 49), (Selection::All, 111)]
    {
        assert_eq!(kube.records(which).await.unwrap().len(), count);
    }
}

#[tokio::test]
async fn a_record_that_lost_its_address_is_found_again() {
    let (admin, kube, group) = (Admin::new().await, daemon(connection("lost")).await, GroupName::from("nodes"));
    let (name, original) =
        (format!("minion-manager-nodes-{}", group.digest("lost")), Record { hook: true, ..record() });
    kube.save(&group, &original, None).await.unwrap();
    for part in ["annotations", "labels"] {
        admin.patch("/api/v1/namespaces/kube-system/configmaps", &name, json!({"metadata": {part: null}})).await;
        assert_eq!(kube.records(Selection::All).await.unwrap(), []);
        assert_eq!(kube.save(&group, &record(), None).await.unwrap_err().kind, FaultKind::Outdated);
        assert_eq!(kube.records(Selection::All).await.unwrap()[0].1.record.as_ref(), Ok(&original));
    }
}

#[tokio::test]
async fn a_missing_right_is_named() {
    let kube = daemon(Connection { namespace: Some("default".into()), ..connection("c") }).await;
    let fault = kube.records(Selection::All).await.unwrap_err();
    assert!(
        fault.kind == FaultKind::Denied && fault.text.contains("grant the permission to list configmaps"),
        "{fault}"
    );
}
