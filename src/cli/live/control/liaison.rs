//! The leader's side: it looks out for requests between passes, and publishes what it knows whenever that changes.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use tokio::{select, sync::watch, time::sleep};

use super::{bulletin::Bulletin, flags::SharedFlags, leader::read_bulletin};
use crate::{
    daemon::Bell,
    k8s::Kube,
    model::{ExtrasByNode, Fault, FaultKind, InstanceId, ReplaceRequest, TAG, Timestamp},
    reconcile::{Cluster, Memory, Store},
};

/// Polled, so that the daemon needs no right to watch ConfigMaps.
const POLL: Duration = Duration::from_secs(1);
const LEAST_BETWEEN_WRITES: Duration = Duration::from_millis(500);
const AFTER_A_FAILED_WRITE: Duration = Duration::from_secs(5);

pub struct Liaison {
    kube: Kube,
    draft: watch::Sender<Bulletin>,
    /// Rings when a request has changed.
    pub bell: Bell,
}

impl Liaison {
    pub fn new(kube: Kube, leader: String, flags: SharedFlags) -> Self {
        Self { kube, draft: watch::Sender::new(Bulletin::new(leader, flags)), bell: Bell::default() }
    }

    pub async fn run(&self) -> Infallible {
        select! {
            never = self.keep_publishing() => never,
            never = self.keep_looking() => never,
        }
    }

    /// Passes follow one another, so by now no write is left of one that had not read these requests.
    pub fn pass_ended(&self, memory: &Memory, was_full: Result<bool, &Fault>) {
        self.draft.send_if_modified(|bulletin| {
            let before = bulletin.clone();
            bulletin.tell_trouble(was_full.err(), Timestamp::now());
            if was_full.is_ok() {
                bulletin.tell_groups(
                    memory.snapshot.groups.keys().map(|name| (name, memory.waits(name).collect())).collect(),
                );
            }
            // The commands check names against the groups, so those must be as new as the request.
            if was_full != Ok(false) {
                bulletin.requests_taken.clone_from(&memory.survey.requests.revision);
            }
            if was_full == Ok(true) {
                let group_of = |id: &InstanceId| {
                    let mut groups = memory.snapshot.groups.values().map(|observed| &observed.group);
                    groups
                        .find(|group| group.tags.contains_key(TAG) && group.member(id).is_some())
                        .map(|group| group.name.clone())
                };
                bulletin.tell_requested(to_replace(&memory.survey.node_extras).map(|id| (id.clone(), group_of(id))));
            }
            *bulletin != before
        });
    }

    async fn keep_publishing(&self) -> Infallible {
        if let Ok(Some(earlier)) = read_bulletin(&self.kube).await {
            self.draft.send_modify(|bulletin| bulletin.go_on_from(earlier));
        }
        let (mut drafts, mut logged) = (self.draft.subscribe(), None);
        loop {
            let text = serde_json::to_string(&*drafts.borrow_and_update());
            let fault = match text {
                Ok(text) => self.kube.publish(text).await.err(),
                Err(error) => Some(Fault::new(FaultKind::Refused, error.to_string())),
            };
            if let Some(fault) = fault.as_ref().filter(|&fault| logged.as_ref() != Some(fault)) {
                tracing::warn!("the commands cannot see this daemon's flags and reasons: {fault}");
            }
            logged = fault;
            if logged.is_some() {
                sleep(AFTER_A_FAILED_WRITE).await;
            } else {
                // It fails only without a sender, and we hold that.
                drafts.changed().await.ok();
                sleep(LEAST_BETWEEN_WRITES).await;
            }
        }
    }

    /// A read that fails is left to the next pass, which makes the same and tells of it.
    async fn keep_looking(&self) -> Infallible {
        let mut seen = None;
        loop {
            if let Ok(stored) = self.kube.requests().await {
                let nodes: BTreeSet<_> = to_replace(&self.kube.node_extras()).cloned().collect();
                let now = (stored.revision, nodes);
                let is_new = |(revision, nodes): &(_, _)| *revision != now.0 || !now.1.is_subset(nodes);
                if seen.as_ref().is_none_or(is_new) && now != Default::default() {
                    self.bell.ring();
                }
                seen = Some(now);
            }
            sleep(POLL).await;
        }
    }
}

fn to_replace(extras: &ExtrasByNode) -> impl Iterator<Item = &InstanceId> {
    extras.iter().filter(|(_, extras)| extras.replace == ReplaceRequest::Made).map(|(id, _)| id)
}
