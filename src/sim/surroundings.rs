//! The simulated world as the leader's loop sees it: its queue, and whom it tells what it does.

use std::{future::poll_fn, task::Poll};

use super::{Happening, QueuedMessage, Seconds, Shown, State, World};
use crate::{
    daemon::{Audience, Queue},
    model::{Fault, SignedDuration},
    reconcile::{Delivery, Memory, Report, Waiting},
};

/// How long SQS hides a message that has been received and not deleted.
const VISIBILITY: Seconds = 10;

impl State {
    /// When the daemon, if it listens, will next receive a message.
    pub(super) fn next_message(&self) -> Seconds {
        let messages = self.queue.iter().flatten().filter(|_| self.timers.receiver.is_some());
        messages.map(|message| message.visible_at).min().unwrap_or(Seconds::MAX)
    }
}

impl Queue for World {
    async fn receive(&self) -> Vec<Delivery> {
        poll_fn(|context| {
            let state = &mut *self.0.borrow_mut();
            let visible = state.queue.iter_mut().flatten().filter(|message| message.visible_at <= state.now);
            let receive = |message: &mut QueuedMessage| {
                message.visible_at = state.now + VISIBILITY;
                Delivery { id: message.id.to_string(), receipt: message.id.to_string(), body: message.body.clone() }
            };
            let deliveries: Vec<_> = visible.map(receive).collect();
            if !deliveries.is_empty() {
                return Poll::Ready(deliveries);
            }
            state.timers.receiver.get_or_insert_with(|| context.waker().clone()).clone_from(context.waker());
            Poll::Pending
        })
        .await
    }

    async fn delete(&self, receipts: Vec<String>) {
        let state = &mut *self.0.borrow_mut();
        if let Some(queue) = state.queue.as_mut().filter(|_| !state.faults.crashed) {
            queue.retain(|message| !receipts.contains(&message.id.to_string()));
        }
    }
}

impl Audience for World {
    async fn request(&self) {
        let bell = self.look().operator.bell.clone();
        bell.rung().await;
    }

    fn tell(&self, report: &Report) {
        let state = &mut *self.0.borrow_mut();
        if state.faults.crashed {
            return;
        }
        for (group, news) in &report.news {
            state.announced.push((state.now, group.clone(), news.name()));
            state.tell(match news.clone().into_core() {
                Some(notice) => Happening::Told(group.clone(), notice),
                None => Happening::Note(format!("{group}: the daemon says: {news}")),
            });
        }
        for news in &report.cluster_news {
            state.tell(Happening::Note(format!("the daemon says: {news}")));
        }
    }

    fn show(&self, memory: &Memory, _: Result<(&Report, SignedDuration), &Fault>) {
        self.0.borrow_mut().operator.taken.clone_from(&memory.survey.requests.revision);
        let shown = &mut self.0.borrow_mut().shown;
        shown.retain(|group, _| memory.snapshot.groups.contains_key(group));
        for group in memory.snapshot.groups.keys() {
            let shown = shown.entry(group.clone()).or_default();
            if !memory.waits(group).eq(shown.iter().map(|shown| &shown.wait)) {
                let show = |wait: &Waiting| Shown {
                    label: wait.why.label(),
                    warning: wait.why.is_warning(),
                    wait: wait.clone(),
                };
                *shown = memory.waits(group).map(show).collect();
            }
        }
    }
}
