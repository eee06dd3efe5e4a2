use minion_manager::{
    model::{Notice, Reason, Recommendation, Timestamp},
    telemetry::Events,
};
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn a_long_notice_about_any_group_becomes_an_event() {
    let (admin, group) = (Admin::new().await, "Nodes (EU)/é");
    admin.namespace("notices").await;
    let events = Events::start(&daemon(connection("c")).await, "notices".into());
    events.notify(&group.into(), &Notice::Waiting(Reason::ReadFailed("日".repeat(500))));
    events.finish().await;
    let [event] = admin.list("/api/v1/namespaces/notices/events").await.try_into().unwrap();
    assert_eq!(event["involvedObject"], json!({"kind": "AutoScalingGroup", "name": group, "namespace": "notices"}));
    assert_eq!([&event["reason"], &event["type"], &event["message"]], ["Waiting", "Warning", &"日".repeat(341)]);
}

#[tokio::test]
async fn a_recommendation_is_upstreams_event_and_is_tried_until_it_is_sent() {
    let (admin, path) = (Admin::new().await, "/api/v1/namespaces/advice/events");
    let mut events = Events::start(&daemon(connection("c")).await, "advice".into());
    let advice = [("nodes".into(), Recommendation { use_spot: true, bid: "0.096".parse().ok() })];
    let now: Timestamp = "2026-01-02T03:04:05Z".parse().unwrap();
    events.recommend(&advice, &[], now);
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    admin.namespace("advice").await;
    until("it is sent", async || {
        events.recommend(&advice, &[], now);
        !admin.list(path).await.is_empty()
    })
    .await;
    events.finish().await;
    let [event] = admin.list(path).await.try_into().unwrap();
    assert_eq!(event["metadata"]["generateName"], "spot-instance-update");
    let expected = json!({
        "involvedObject": {"kind": "SpotPriceInfo", "name": "nodes", "namespace": "advice"},
        "reason": "SpotRecommendationGiven", "type": "Normal", "count": 1, "source": {"component": "minion-manager"},
        "firstTimestamp": now, "lastTimestamp": now,
        "message": r#"{"apiVersion":"v1alpha1","spotPrice":"0.096","useSpot":true}"#,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&event[field], value, "{field}");
    }
}
