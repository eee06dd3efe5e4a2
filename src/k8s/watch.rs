//! Keeps the view of the nodes current.
//!
//! kube's `watcher` lists, resumes and reconnects, but its events do not tell a quiet watch from a dead one, and we
//! must know. So it gets a client that sees each of its requests.

use std::{
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::StreamExt;
use http::{Request, Response};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client,
    api::ListParams,
    client::Body,
    runtime::watcher::{self, Event, watcher},
};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    Kube,
    calls::PAGE_SIZE,
    extras, faults,
    node::trim,
    view::{Health, Listing, Seen, Version},
};
use crate::model::{ExtrasByNode, Fault, FaultKind, NodeName, Nodes, Timestamp};

const LIST: &str = "list nodes";
const WATCH: &str = "watch nodes";
/// The server ends each watch after this long, which shows that the connection was alive.
const WATCH_SECONDS: u32 = 20;
/// A watch that is not ended by this much later is dead. `watcher` gives it up after 5 seconds.
const OVERDUE: Duration = Duration::from_secs(4);
const LONGEST_SYNC: Duration = Duration::from_secs(30);
/// A proxy that ends every watch at once must not make us ask without pause.
const LEAST_BETWEEN_WATCHES: Duration = Duration::from_secs(1);
/// The server sends what a resumed watch has missed at once, but does not say when it is done.
const CATCH_UP: Duration = Duration::from_secs(1);
/// Nothing is decided while the watch is down, so the longest pause is short. Jitter adds up to as much again.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(8))
    .with_jitter()
    .without_max_times();
/// After this long without a failure, the pauses begin again at the shortest.
const RECOVERED_AFTER: Duration = Duration::from_secs(60);

/// None unless it is an EC2 instance.
fn see(node: &Node) -> Option<Seen> {
    let version = Version::of(node.metadata.resource_version.as_deref().unwrap_or_default());
    trim(node, Timestamp::now()).map(|(instance, trimmed)| Seen {
        instance,
        node: trimmed,
        extras: extras::read(node),
        version,
    })
}

impl Kube {
    /// From now on nodes are read from a watch, which lasts as long as the runtime.
    pub fn watch_nodes(&self) {
        self.watch_nodes_in_turns_of(WATCH_SECONDS);
    }

    fn watch_nodes_in_turns_of(&self, seconds: u32) {
        if self.health() == Health::Unwatched {
            self.set_health(Health::Syncing);
            tokio::spawn(self.clone().keep_watching(seconds));
        }
    }

    pub(super) async fn current_nodes(&self) -> Result<Arc<Nodes>, Fault> {
        if self.health() == Health::Unwatched {
            return self.list_nodes().await;
        }
        timeout(LONGEST_SYNC, self.watched_nodes()).await.unwrap_or_else(|_| Err(faults::silent(LIST, LONGEST_SYNC)))
    }

    /// Whether a working watch shows no node of this name. It asks nothing of the API server.
    pub(crate) fn lacks_node(&self, name: &NodeName) -> bool {
        let view = self.shared.view.borrow();
        matches!(view.health, Health::Current(_)) && view.nodes.values().all(|node| node.name != *name)
    }

    pub(super) fn current_extras(&self) -> Arc<ExtrasByNode> {
        self.shared.view.borrow().extras.clone()
    }

    pub(super) fn write_through(&self, node: &Node) {
        if let Some(seen) = see(node).filter(|_| self.health() != Health::Unwatched) {
            self.shared.view.send_modify(|view| view.written(seen, Timestamp::now()));
        }
    }

    async fn list_nodes(&self) -> Result<Arc<Nodes>, Fault> {
        let mut listing = Listing::default();
        let add = |node| see(&node).into_iter().for_each(|seen| listing.add(seen));
        self.each(&self.everywhere(), ListParams::default(), add).await?;
        self.shared.view.send_modify(|view| view.extras = Arc::new(listing.extras));
        Ok(Arc::new(listing.nodes))
    }

    async fn watched_nodes(&self) -> Result<Arc<Nodes>, Fault> {
        let mut changes = self.shared.view.subscribe();
        loop {
            match self.health() {
                Health::Broken(fault) => return Err(fault),
                Health::Current(from) if from > Instant::now() => sleep_until(from).await,
                Health::Current(_) => return Ok(self.shared.view.borrow().nodes.clone()),
                Health::Syncing | Health::Unwatched => drop(changes.changed().await),
            }
        }
    }

    async fn keep_watching(self, seconds: u32) {
        let config = watcher::Config::default().timeout(seconds).page_size(PAGE_SIZE);
        let longest_watch = Duration::from_secs(seconds.into()) + OVERDUE;
        // kube's own back-off starts afresh with every list, even one that fails.
        let (mut pauses, mut failed) = (PAUSES.build(), Instant::now());
        loop {
            let mut events = pin!(watcher(Api::<Node>::all(self.observed_client(longest_watch)), config.clone()));
            let mut listing = Listing::default();
            while let Some(event) = events.next().await {
                let Err(fault) = event.map(|event| self.take_in(event, &mut listing)).map_err(classify) else {
                    continue;
                };
                // A version that has expired is routine: whoever asks waits for the new list.
                let expired = fault.kind == FaultKind::Outdated;
                self.set_health(if expired { Health::Syncing } else { Health::Broken(fault) });
                if std::mem::replace(&mut failed, Instant::now()).elapsed() > RECOVERED_AFTER {
                    pauses = PAUSES.build();
                }
                sleep(pauses.next().unwrap_or_default()).await;
                // `watcher` would keep asking for that version where the refusal is an HTTP status.
                if expired {
                    break;
                }
            }
        }
    }

    fn take_in(&self, event: Event<Node>, listing: &mut Listing) {
        let (view, now) = (&self.shared.view, Timestamp::now());
        match event {
            Event::Init => *listing = Listing::default(),
            Event::InitApply(node) => see(&node).into_iter().for_each(|seen| listing.add(seen)),
            Event::InitDone => view.send_modify(|view| view.listed(std::mem::take(listing), now)),
            Event::Apply(node) => {
                see(&node).into_iter().for_each(|seen| view.send_modify(|view| view.changed(seen, now)))
            }
            Event::Delete(node) => see(&node).into_iter().for_each(|seen| view.send_modify(|view| view.deleted(seen))),
        }
    }

    /// Gives each request a time limit, and tells the view's health from how the watches go.
    fn observed_client(&self, longest_watch: Duration) -> Client {
        let (kube, last_opened) = (self.clone(), Arc::new(Mutex::new(None)));
        let service = tower::service_fn(move |request: Request<Body>| {
            let (kube, last_opened) = (kube.clone(), Arc::clone(&last_opened));
            async move {
                let opened = || last_opened.lock().unwrap_or_else(PoisonError::into_inner);
                if !request.uri().query().is_some_and(|query| query.contains("watch=true")) {
                    return kube.read_page(request).await;
                }
                let before = *opened();
                let reply = kube.open_watch(request, before, longest_watch).await;
                *opened() = Some(Instant::now());
                reply
            }
        });
        Client::new(service, self.namespace())
    }

    async fn read_page(&self, request: Request<Body>) -> Result<Response<Body>, Fault> {
        self.call(LIST, async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok(Response::from_parts(head, body.collect_bytes().await?.into()))
        })
        .await
    }

    async fn open_watch(
        &self,
        request: Request<Body>,
        last_opened: Option<Instant>,
        longest_watch: Duration,
    ) -> Result<Response<Body>, Fault> {
        if let Some(opened) = last_opened {
            if opened.elapsed() > longest_watch && matches!(self.health(), Health::Current(_)) {
                self.set_health(Health::Broken(faults::silent(WATCH, longest_watch)));
            }
            sleep_until(opened + LEAST_BETWEEN_WATCHES).await;
        }
        let reply = self.call(WATCH, self.client.send(request)).await?;
        match self.health() {
            _ if !reply.status().is_success() => {}
            Health::Current(_) => {}
            Health::Broken(_) => self.set_health(Health::Current(Instant::now() + CATCH_UP)),
            Health::Syncing | Health::Unwatched => self.set_health(Health::Current(Instant::now())),
        }
        Ok(reply)
    }

    fn health(&self) -> Health {
        self.shared.view.borrow().health.clone()
    }

    fn set_health(&self, health: Health) {
        self.shared.view.send_modify(|view| view.health = health);
    }
}

fn classify(error: watcher::Error) -> Fault {
    let (operation, error) = match error {
        watcher::Error::InitialListFailed(error) => (LIST, error),
        watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error) => (WATCH, error),
        watcher::Error::WatchError(status) => (WATCH, kube::Error::Api(status)),
        watcher::Error::NoResourceVersion => {
            return Fault::new(FaultKind::Transient, format!("cannot {WATCH}: {error}"));
        }
    };
    let ours = if let kube::Error::Service(cause) = &error { cause.downcast_ref::<Fault>() } else { None };
    ours.cloned().unwrap_or_else(|| faults::classify(operation, &error))
}

#[cfg(test)]
mod tests;
