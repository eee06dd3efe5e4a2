//! The interruption queue, read and emptied in the background for as long as a term lasts.

use std::{future::pending, time::Duration};

use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    aws::Queue,
    model::{FaultKind, SignedDuration, doubling, seconds},
    reconcile::Delivery,
};

const CHANNEL_LENGTH: usize = 64;
/// A warning gives two minutes, so a queue that fails is never left alone for long.
const LONGEST_BACK_OFF: SignedDuration = seconds(10);
/// For a queue that answers "nothing" without the long poll's wait.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);

pub struct Mail {
    deliveries: mpsc::Receiver<Delivery>,
    receipts: mpsc::Sender<Vec<String>>,
    /// Dropping it ends them.
    _tasks: JoinSet<()>,
}

impl Mail {
    /// Without a queue, nothing ever arrives.
    pub fn start(queue: Option<Queue>) -> Self {
        let (arrivals, deliveries) = mpsc::channel(CHANNEL_LENGTH);
        let (receipts, finished) = mpsc::channel(CHANNEL_LENGTH);
        let mut tasks = JoinSet::new();
        if let Some(queue) = queue {
            tasks.spawn(keep_receiving(queue.clone(), arrivals));
            tasks.spawn(keep_deleting(queue, finished));
        }
        Self { deliveries, receipts, _tasks: tasks }
    }

    pub async fn next(&mut self) -> Delivery {
        match self.deliveries.recv().await {
            Some(delivery) => delivery,
            None => pending().await,
        }
    }

    pub fn arrived(&mut self) -> impl Iterator<Item = Delivery> {
        std::iter::from_fn(|| self.deliveries.try_recv().ok())
    }

    /// Never waits: a message that is not deleted comes again, and is known for a duplicate.
    pub fn delete(&self, receipts: Vec<String>) {
        if !receipts.is_empty() {
            self.receipts.try_send(receipts).ok();
        }
    }
}

async fn keep_receiving(queue: Queue, arrivals: mpsc::Sender<Delivery>) {
    let (mut failures, mut logged) = (0_u32, None);
    loop {
        let began = Instant::now();
        match queue.receive().await {
            Ok(deliveries) => {
                if logged.take().is_some() {
                    tracing::info!("the interruption queue is read again");
                }
                failures = 0;
                if deliveries.is_empty() {
                    sleep_until(began + SHORTEST_EMPTY_POLL).await;
                }
                for delivery in deliveries {
                    let Ok(()) = arrivals.send(delivery).await else { return };
                }
            }
            Err(fault) => {
                if logged.as_ref() != Some(&fault) {
                    tracing::warn!("spot warnings are not being received: {fault}");
                }
                (failures, logged) = (failures.saturating_add(1), Some(fault));
                sleep(doubling(seconds(1), failures, LONGEST_BACK_OFF).unsigned_abs()).await;
            }
        }
    }
}

async fn keep_deleting(queue: Queue, mut finished: mpsc::Receiver<Vec<String>>) {
    while let Some(receipts) = finished.recv().await {
        match queue.delete(&receipts).await {
            Err(fault) if fault.kind != FaultKind::NotLeader => tracing::warn!("messages stay on the queue: {fault}"),
            _ => {}
        }
    }
}
