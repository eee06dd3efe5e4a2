//! What the process runs on: its runtime, its clock, and the variables that its pod sets.

use std::env;

use anyhow::Context;

use crate::{model::Timestamp, reconcile::Clock};

pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not keep the process.
    runtime.shutdown_background();
    outcome
}

pub struct WallClock;

impl Clock for WallClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep_until(&self, time: Timestamp) {
        tokio::time::sleep(time.duration_since(self.now()).try_into().unwrap_or_default()).await;
    }
}

pub fn pod_name() -> Option<String> {
    variable("POD_NAME")
}

pub fn event_namespace() -> String {
    variable("EVENT_NAMESPACE").unwrap_or_else(|| "default".into())
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
