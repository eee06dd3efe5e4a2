//! The watch against a server on loopback, with watches of one second.

use std::{collections::BTreeMap, convert::Infallible};

use axum::{
    Router,
    body::Body,
    http::{StatusCode, Uri},
};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::{k8s::Connection, model::CLAIM_ANNOTATION, reconcile::Cluster};

enum Reply {
    Events(Vec<Value>),
    /// The watch is accepted, and then neither speaks nor ends.
    Silence,
    Status(u16),
    None,
}

fn node(number: u32, annotations: Value) -> Value {
    let metadata =
        json!({"name": format!("n{number}"), "resourceVersion": number.to_string(), "annotations": annotations});
    json!({"metadata": metadata, "spec": {"providerID": format!("i-{number}")}})
}

/// Lists show node 1. Watches get `replies` in turn, and then silence. Also gives each request: "list" or "watch VERSION".
async fn watching(replies: Vec<Reply>) -> (Kube, UnboundedReceiver<String>) {
    let (replies, (log, requests)) = (Arc::new(Mutex::new(replies.into_iter())), unbounded_channel());
    let answer = move |uri: Uri| async move {
        let query: BTreeMap<_, _> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
        let whole = |json: Value| (StatusCode::OK, Body::from(json.to_string()));
        if uri.path() == "/version" {
            return whole(json!({}));
        }
        if !query.contains_key("watch") {
            log.send("list".into()).unwrap();
            return whole(json!({"metadata": {"resourceVersion": "1"}, "items": [node(1, json!({}))]}));
        }
        log.send(format!("watch {}", query["resourceVersion"])).unwrap();
        let reply = replies.lock().unwrap().next().unwrap_or(Reply::Silence);
        match reply {
            Reply::Events(events) => {
                (StatusCode::OK, events.iter().map(|it| format!("{it}\n")).collect::<String>().into())
            }
            Reply::Silence => (StatusCode::OK, Body::from_stream(stream::pending::<Result<String, Infallible>>())),
            Reply::Status(code) => (code.try_into().unwrap(), whole(json!({"status": "Failure", "code": code})).1),
            Reply::None => std::future::pending().await,
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    let connection = Connection { cluster: "c".into(), namespace: None, pod_name: None, fence: Arc::new(|| false) };
    let kube = Kube::connect_by(config, connection).await.unwrap();
    kube.watch_nodes_in_turns_of(1);
    (kube, requests)
}

async fn expect(requests: &mut UnboundedReceiver<String>, expected: &[&str]) {
    for expected in expected {
        assert_eq!(&requests.recv().await.unwrap(), expected);
    }
}

async fn recovered(kube: &Kube) -> Arc<Nodes> {
    kube.shared.view.subscribe().wait_for(|view| matches!(view.health, Health::Current(_))).await.unwrap();
    kube.nodes().await.unwrap()
}

#[tokio::test]
async fn a_dead_watch_shows_no_nodes() {
    let (kube, mut requests) = watching(vec![Reply::Silence, Reply::None]).await;
    assert_eq!(kube.nodes().await.unwrap().len(), 1);
    expect(&mut requests, &["list", "watch 1", "watch 1"]).await;
    let fault = kube.nodes().await.unwrap_err();
    assert!(fault.kind == FaultKind::Transient && fault.text.starts_with("cannot watch nodes"), "{fault}");
}

#[tokio::test]
async fn a_quiet_watch_stays_current() {
    let (kube, mut requests) = watching(vec![Reply::Events(Vec::new()), Reply::None]).await;
    expect(&mut requests, &["list", "watch 1", "watch 1"]).await;
    assert_eq!(kube.nodes().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_failing_watch_is_resumed_without_a_list_after_growing_pauses() {
    let added = json!({"type": "ADDED", "object": node(2, json!({CLAIM_ANNOTATION: "{"}))});
    let began = Instant::now();
    let (kube, mut requests) = watching(vec![Reply::Status(503), Reply::Status(503), Reply::Events(vec![added])]).await;
    expect(&mut requests, &["list", "watch 1", "watch 1"]).await;
    assert_eq!(kube.nodes().await.unwrap_err().kind, FaultKind::Transient);
    assert_eq!(recovered(&kube).await.len(), 2);
    assert!(began.elapsed() >= Duration::from_millis(1500) + CATCH_UP);
    assert!(kube.node_extras()[&"i-2".into()].unreadable_claim && kube.node_extras().len() == 1);
    expect(&mut requests, &["watch 1", "watch 2"]).await;
}

#[tokio::test]
async fn an_expired_version_is_no_failure_and_leads_to_a_new_list() {
    let gone = json!({"type": "ERROR", "object": {"status": "Failure", "code": 410}});
    let (kube, mut requests) = watching(vec![Reply::Status(410), Reply::Events(vec![gone])]).await;
    assert_eq!(kube.nodes().await.unwrap().len(), 1);
    expect(&mut requests, &["list", "watch 1", "list", "watch 1", "list"]).await;
    assert_eq!(kube.nodes().await.unwrap().len(), 1);
}

#[tokio::test]
async fn only_a_working_watch_says_that_a_node_does_not_exist() {
    let (kube, _requests) = watching(Vec::new()).await;
    let lacks = || ["n1", "i-2"].map(|name| kube.lacks_node(&name.into()));
    assert_eq!(lacks(), [false, false]);
    recovered(&kube).await;
    assert_eq!(lacks(), [false, true]);
}
