//! Kubernetes Events, sent in the background so that a slow API server never slows a pass.

use std::{panic::AssertUnwindSafe, time::Duration};

use backon::{ConstantBuilder, Retryable};
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};

use super::recommendations::{Receipt, Recommendations};
use crate::{
    k8s::{APP, Kube},
    model::{Fault, FaultKind, GroupName, GroupStatus, News, NodeName, Notice, Recommendation, Timestamp},
    reconcile::Report,
};

/// Room for the first pass over 500 groups.
const QUEUE_LENGTH: usize = 4096;
const LONGEST_MESSAGE: usize = 1024;
const RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_secs(2)).with_max_times(3);
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

pub struct Events {
    /// Only read, so a panic cannot leave it half changed. Callers may rely on `Events` being unwind-safe.
    kube: AssertUnwindSafe<Kube>,
    queue: mpsc::Sender<Queued>,
    sender: JoinHandle<()>,
    recommendations: Recommendations,
}

struct Queued {
    subject: Subject,
    message: String,
    at: Timestamp,
    topic: Topic,
}

enum Subject {
    Group(GroupName),
    Node(NodeName),
    Daemon,
}

enum Topic {
    Notice { reason: &'static str, warning: bool },
    Recommendation(Receipt),
}

impl Events {
    pub fn start(kube: &Kube, event_namespace: String) -> Self {
        let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
        let sender = tokio::spawn(send_all(kube.clone(), event_namespace, queued));
        Self { kube: AssertUnwindSafe(kube.clone()), queue, sender, recommendations: Recommendations::default() }
    }

    pub fn notify(&self, group: &GroupName, notice: &Notice) {
        self.announce(Subject::Group(group.clone()), &notice.clone().into());
    }

    pub(crate) fn tell(&self, report: &Report) {
        for (group, news) in &report.news {
            self.announce(Subject::Group(group.clone()), news);
            // An instance that never joined goes by its id, and has no Node to tell.
            if let Some(node) = news.node().filter(|node| !self.kube.lacks_node(node)) {
                self.announce(Subject::Node(node.clone()), news);
            }
        }
        report.cluster_news.iter().for_each(|news| self.announce(Subject::Daemon, news));
    }

    fn announce(&self, subject: Subject, news: &News) {
        let mut message = news.to_string();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        let topic = Topic::Notice { reason: news.name(), warning: news.is_warning() };
        self.enqueue(Queued { subject, message, at: Timestamp::now(), topic });
    }

    /// Sends what has changed, failed or grown old. A known group without a recommendation keeps its last one.
    pub fn recommend(&mut self, current: &[(GroupName, Recommendation)], known_groups: &[GroupStatus], now: Timestamp) {
        for (group, message, receipt) in self.recommendations.due(current, known_groups, now) {
            let (subject, topic) = (Subject::Group(group), Topic::Recommendation(receipt));
            self.enqueue(Queued { subject, message, at: now, topic });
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
        let event = queued.event(&namespace);
        // Kubernetes keeps the Events of objects that have no namespace in `default`.
        let namespace = event.involved_object.namespace.as_deref().unwrap_or("default");
        // A conflict is a clash of generated names.
        let may_pass = |fault: &Fault| matches!(fault.kind, FaultKind::Transient | FaultKind::Outdated);
        let fault = (|| kube.create_event(namespace, &event)).retry(RETRIES).when(may_pass).await.err();
        if let Some(fault) = &fault {
            queued.give_up();
            if logged != Some(fault.kind) {
                tracing::warn!("Events are being dropped: {fault}");
            }
        }
        logged = fault.map(|fault| fault.kind);
    }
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
        // The API server refuses an Event outside `default` whose object is not in the same namespace.
        let (kind, name, namespace, uid) = match &self.subject {
            Subject::Group(group) => (kind, group.as_str(), Some(namespace), None),
            // The kubelet too gives a node's name as its UID, and `kubectl describe node` looks for that.
            Subject::Node(node) => ("Node", node.as_str(), None, Some(node.to_string())),
            Subject::Daemon => ("Deployment", APP, Some(namespace), None),
        };
        Event {
            metadata: ObjectMeta { generate_name: Some(prefix.into()), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                kind: Some(kind.into()),
                name: Some(name.into()),
                namespace: namespace.map(Into::into),
                uid,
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
