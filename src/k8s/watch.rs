//! Keeps the [`View`] current. kube's `watcher` does not tell a quiet watch from a dead one, and we must know.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    Kube, faults,
    node::{Trimmed, trim},
    view::{Health, Version, View, gather},
};
use crate::model::{Fault, FaultKind, Nodes, Timestamp};

const WATCH: &str = "watch nodes";
/// The server ends each watch after this long, which shows that the connection was alive.
const WATCH_SECONDS: u32 = 20;
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const LONGEST_SYNC: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Each try lists every node, which is too much to do every second until somebody grants a right.
const DENIED_PAUSE: Duration = Duration::from_secs(10);

impl Kube {
    /// From now on nodes are read from a watch, which lasts as long as the runtime.
    pub fn watch_nodes(&self) {
        if self.shared.view.borrow().health == Health::Unwatched {
            self.set_health(Health::Syncing);
            tokio::spawn(self.clone().keep_watching());
        }
    }

    pub(super) async fn current_nodes(&self) -> Result<Arc<Nodes>, Fault> {
        let mut view = self.shared.view.subscribe();
        let synced = timeout(LONGEST_SYNC, view.wait_for(|view| view.health != Health::Syncing)).await;
        let seen = synced.ok().and_then(Result::ok).map(|view| (view.health.clone(), view.nodes.clone()));
        match seen {
            Some((Health::Current, nodes)) => Ok(nodes),
            Some((Health::Unwatched, _)) => Ok(Arc::new(self.list_nodes().await?.0)),
            Some((Health::Broken(fault), _)) => Err(fault),
            Some((Health::Syncing, _)) | None => Err(faults::silent("list nodes", LONGEST_SYNC)),
        }
    }

    pub(super) fn write_through(&self, node: &Node) {
        if self.shared.view.borrow().health != Health::Unwatched {
            self.show(node, View::written);
        }
    }

    async fn list_nodes(&self) -> Result<(Nodes, String), Fault> {
        let (mut nodes, now) = (Nodes::new(), Timestamp::now());
        let keep = |node: Node| trim(&node, now).into_iter().for_each(|node| gather(&mut nodes, node));
        let version = self.each(&self.everywhere(), ListParams::default(), keep).await?;
        Ok((nodes, version))
    }

    async fn keep_watching(self) {
        loop {
            let Err(fault) = self.list_and_watch().await;
            let pause = if fault.kind == FaultKind::Denied { DENIED_PAUSE } else { RETRY_PAUSE };
            // A version that has expired is routine: whoever asks waits for the new list.
            self.set_health(if fault.kind == FaultKind::Outdated { Health::Syncing } else { Health::Broken(fault) });
            sleep(pause).await;
        }
    }

    async fn list_and_watch(&self) -> Result<Infallible, Fault> {
        let (nodes, mut version) = self.list_nodes().await?;
        self.shared.view.send_modify(|view| view.listed(nodes, Version::of(&version), Timestamp::now()));
        loop {
            let began = Instant::now();
            version = self.watch_from(&version).await?;
            sleep_until(began + RETRY_PAUSE).await;
        }
    }

    /// Follows one watch to its end, and returns the version to go on from.
    async fn watch_from(&self, version: &str) -> Result<String, Fault> {
        let (api, params) = (self.everywhere::<Node>(), WatchParams::default().timeout(WATCH_SECONDS));
        let mut events = pin!(self.call(WATCH, api.watch(&params, version)).await?);
        self.set_health(Health::Current);
        let mut reached = version.to_owned();
        loop {
            let event = timeout(LONGEST_SILENCE, events.try_next()).await;
            let event = event.map_err(|_| faults::silent(WATCH, LONGEST_SILENCE))?;
            reached = match event.map_err(|error| faults::classify(WATCH, &error))? {
                None => return Ok(reached),
                Some(WatchEvent::Error(status)) => return Err(faults::classify(WATCH, &kube::Error::Api(status))),
                Some(WatchEvent::Bookmark(bookmark)) => bookmark.metadata.resource_version,
                Some(WatchEvent::Added(node) | WatchEvent::Modified(node)) => {
                    self.show(&node, View::changed);
                    node.metadata.resource_version.unwrap_or(reached)
                }
                Some(WatchEvent::Deleted(node)) => {
                    self.show(&node, |view, node, version, _| view.deleted(node, version));
                    node.metadata.resource_version.unwrap_or(reached)
                }
            };
        }
    }

    fn show(&self, node: &Node, update: fn(&mut View, Trimmed, Version, Timestamp)) {
        let now = Timestamp::now();
        let version = Version::of(node.metadata.resource_version.as_deref().unwrap_or_default());
        if let Some(node) = trim(node, now) {
            self.shared.view.send_modify(|view| update(view, node, version, now));
        }
    }

    fn set_health(&self, health: Health) {
        self.shared.view.send_modify(|view| view.health = health);
    }
}
