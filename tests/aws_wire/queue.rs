//! The interruption queue.

use minion_manager::{model::FaultKind, reconcile::Delivery};
use serde_json::json;

use crate::server::{Reply, Server};

#[tokio::test]
async fn messages_come_by_long_poll_on_a_task_of_their_own() {
    let message = json!({ "MessageId": "m", "ReceiptHandle": "r", "Body": "{}" });
    let server = Server::new(move |_| Reply::Json(json!({ "Messages": [message] }))).await;
    let queue = server.aws.queue("q");
    let received = tokio::spawn(async move { queue.receive().await }).await.unwrap();
    assert_eq!(received, Ok(vec![Delivery { id: "m".into(), receipt: "r".into(), body: "{}".into() }]));
    let request = json!({ "QueueUrl": "q", "MaxNumberOfMessages": 10, "VisibilityTimeout": 10, "WaitTimeSeconds": 20 });
    assert_eq!(server.requests()[0].json, request);
}

#[tokio::test]
async fn a_failed_entry_is_reported_after_every_batch_of_ten_is_sent() {
    let failed = json!({ "Id": "0", "Code": "InternalError", "SenderFault": false });
    let server = Server::new(move |_| Reply::Json(json!({ "Successful": [], "Failed": [failed] }))).await;
    let (queue, receipts) = (server.aws.queue("q"), Vec::from_iter((0..21).map(|n| format!("r{n}"))));
    let deleted = tokio::spawn(async move { queue.delete(&receipts).await }).await.unwrap();
    assert_eq!(deleted.unwrap_err().kind, FaultKind::Transient);
    let sizes: Vec<_> = server.requests().iter().map(|r| r.json["Entries"].as_array().unwrap().len()).collect();
    assert_eq!(sizes, [10, 10, 1]);
}

#[tokio::test]
async fn a_missing_queue_and_a_missing_right_name_their_remedies() {
    let server = Server::new(|request| match request.action.as_str() {
        "GetQueueAttributes" => Reply::refusal("QueueDoesNotExist", "No such queue."),
        _ => Reply::Error(403, "AccessDenied", "No.".into()),
    })
    .await;
    let queue = server.aws.queue("q");
    assert!(queue.probe().await.unwrap_err().text.contains("check --interruption-queue"));
    assert!(queue.delete(&["r".into()]).await.unwrap_err().text.contains("allow sqs:DeleteMessage as"));
}
