//! The interruption queue as the leader's loop wants it: one that never fails.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::{Instant, sleep_until};

use crate::{aws, daemon::Queue, model::FaultKind, reconcile::Delivery};

/// A warning gives two minutes, so a queue that fails is never left alone for long.
const BACK_OFF: ExponentialBuilder =
    ExponentialBuilder::new().with_max_delay(Duration::from_secs(5)).with_jitter().without_max_times();
/// For a queue that answers "nothing" without the long poll's wait.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);

pub struct Mail(pub aws::Queue);

impl Queue for Mail {
    async fn receive(&self) -> Vec<Delivery> {
        let (began, mut logged) = (Instant::now(), None);
        let receive = (|| self.0.receive()).retry(BACK_OFF).notify(|fault, _| {
            if logged.replace(fault.clone()).as_ref() != Some(fault) {
                tracing::warn!("spot warnings are not being received: {fault}");
            }
        });
        let deliveries = receive.await.unwrap_or_default();
        if logged.is_some() {
            tracing::info!("the interruption queue is read again");
        }
        if deliveries.is_empty() {
            sleep_until(began + SHORTEST_EMPTY_POLL).await;
        }
        deliveries
    }

    async fn delete(&self, receipts: Vec<String>) {
        match self.0.delete(&receipts).await {
            Err(fault) if fault.kind != FaultKind::NotLeader => tracing::warn!("messages stay on the queue: {fault}"),
            _ => {}
        }
    }
}
