//! Kubernetes Events, sent in the background so that a slow API server never slows a pass.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::recommendations::{Receipt, Recommendations};
use crate::{
    k8s::{APP, Kube},
    model::{Fault, FaultKind, GroupName, GroupStatus, Notice, Recommendation, Timestamp},
};

/// Room for the first pass over 500 groups.
const QUEUE_LENGTH: usize = 4096;
const LONGEST_MESSAGE: usize = 1024;
const RETRIES: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

pub struct Events {
    queue: mpsc::Sender<Queued>,
    sender: JoinHandle<()>,
    recommendations: Recommendations,
}

struct Queued {
    group: GroupName,
    message: String,
    at: Timestamp,
    topic: Topic,
}

enum Topic {
    Notice { reason: &'static str, warning: bool },
    Recommendation(Receipt),
}

impl Events {
    pub fn start(kube: &Kube, event_namespace: String) -> Self {
        let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
        let sender = tokio::spawn(send_all(kube.clone(), event_namespace, queued));
        Self { queue, sender, recommendations: Recommendations::default() }
    }

    pub fn notify(&self, group: &GroupName, notice: &Notice) {
        let mut message = notice.to_string();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        let topic = Topic::Notice { reason: notice.name(), warning: notice.is_warning() };
        self.enqueue(Queued { group: group.clone(), message, at: Timestamp::now(), topic });
    }

    /// Sends what has changed, failed or grown old. A known group without a recommendation keeps its last one.
    pub fn recommend(&mut self, current: &[(GroupName, Recommendation)], known_groups: &[GroupStatus], now: Timestamp) {
        for (group, message, receipt) in self.recommendations.due(current, known_groups, now) {
            self.enqueue(Queued { group, message, at: now, topic: Topic::Recommendation(receipt) });
        }
    }

    /// Gives what is queued a moment to go out, which it can only while we lead.
    pub async fn finish(mut self) {
        drop(self.queue);
        if timeout(LONGEST_FLUSH, &mut self.sender).await.is_err() {
            self.sender.abort();
        }
    }

    fn enqueue(&self, queued: Queued) {
        if let Err(refused) = self.queue.try_send(queued) {
            tracing::debug!("an Event is dropped, as too many wait to be sent");
            refused.into_inner().give_up();
        }
    }
}

async fn send_all(kube: Kube, namespace: String, mut queue: mpsc::Receiver<Queued>) {
    let mut logged = None;
    while let Some(queued) = queue.recv().await {
        let fault = send(&kube, &namespace, &queued.event(&namespace)).await.err();
        if let Some(fault) = &fault {
            queued.give_up();
            if logged != Some(fault.kind) {
                tracing::warn!("Events are being dropped: {fault}");
            }
        }
        logged = fault.map(|fault| fault.kind);
    }
}

async fn send(kube: &Kube, namespace: &str, event: &Event) -> Result<(), Fault> {
    for _ in 0..RETRIES {
        match kube.create_event(namespace, event).await {
            // A conflict is a clash of generated names.
            Err(Fault { kind: FaultKind::Transient | FaultKind::Outdated, .. }) => sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
    kube.create_event(namespace, event).await
}

impl Queued {
    fn give_up(self) {
        if let Topic::Recommendation(receipt) = self.topic {
            receipt.fail();
        }
    }

    fn event(&self, namespace: &str) -> Event {
        let (prefix, kind, reason, warning) = match self.topic {
            Topic::Notice { reason, warning } => ("minion-manager-", "AutoScalingGroup", reason, warning),
            Topic::Recommendation(_) => ("spot-instance-update", "SpotPriceInfo", "SpotRecommendationGiven", false),
        };
        Event {
            metadata: ObjectMeta { generate_name: Some(prefix.into()), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                kind: Some(kind.into()),
                name: Some(self.group.to_string()),
                // The API server refuses an Event outside `default` whose object is not in the same namespace.
                namespace: Some(namespace.into()),
                ..ObjectReference::default()
            },
            reason: Some(reason.into()),
            message: Some(self.message.clone()),
            type_: Some(if warning { "Warning" } else { "Normal" }.into()),
            source: Some(EventSource { component: Some(APP.into()), host: None }),
            count: Some(1),
            first_timestamp: Some(Time(self.at)),
            last_timestamp: Some(Time(self.at)),
            ..Event::default()
        }
    }
}
