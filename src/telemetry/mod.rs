//! What the daemon tells: metrics and probes over HTTP, Kubernetes Events, and the log.

mod counts;
mod dollars;
mod events;
mod fleet;
mod history;
mod http;
mod logging;
mod metrics;
mod recommendations;
mod registrar;
#[cfg(test)]
mod tests;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub use events::Events;
pub use logging::{LogFormat, init_logging};

use self::{history::PriceHistory, metrics::Metrics};
use crate::{
    model::{Fault, FaultKind, GroupName, GroupStatus, News, Timestamp},
    money::ledger::figures::Figures,
    reconcile::{Memory, Overview, PassReport, Report},
};

/// Longer than a pass in which call after call times out: a restart would not cure an outage.
const LONGEST_PASS: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Telemetry(Arc<Mutex<State>>);

struct State {
    metrics: Metrics,
    history: PriceHistory,
    leader: bool,
    ready: bool,
    alive: Instant,
    longest_silence: Duration,
    /// Why the last pass failed, if it did.
    failure: Option<Fault>,
}

impl Telemetry {
    /// It starts as a follower that is not ready.
    pub fn new(refresh_interval: Duration) -> Result<Self, prometheus::Error> {
        Ok(Self(Arc::new(Mutex::new(State {
            metrics: Metrics::new()?,
            history: PriceHistory::default(),
            leader: false,
            ready: false,
            alive: Instant::now(),
            longest_silence: LONGEST_PASS.saturating_add(refresh_interval),
            failure: None,
        }))))
    }

    pub fn aws_call(&self, service: &str, operation: &str, error: Option<FaultKind>) {
        let metrics = &self.state().metrics;
        metrics.aws_calls.with_label_values(&[service, operation]).inc();
        if let Some(class) = error {
            metrics.aws_errors.with_label_values(&[service, operation, class.into()]).inc();
        }
    }

    /// A follower tells nothing of the fleet, so that a sum over the replicas counts nothing twice.
    pub fn set_leader(&self, leader: bool) {
        let mut state = self.state();
        state.leader = leader;
        state.metrics.leader.set(leader.into());
        if !leader {
            state.metrics.fleet.clear();
            state.metrics.dollars.show_idle(None);
            state.metrics.last_success.set(0);
            state.metrics.groups_unreadable.set(0);
            state.failure = None;
        }
    }

    pub fn pass_done(&self, report: &PassReport, took: Duration, now: Timestamp) {
        self.pass_ended(report.full, took, now);
        self.tell(&report.into());
    }

    pub(crate) fn pass_ended(&self, full: bool, took: Duration, now: Timestamp) {
        let state = &mut *self.state();
        state.metrics.pass_duration.observe(took.as_secs_f64());
        if full && state.leader {
            state.metrics.last_success.set(now.as_second());
        }
        state.metrics.groups_unreadable.set(0);
        if state.failure.take().is_some() {
            tracing::info!("the groups are read again");
        }
    }

    /// The same fault is logged only once in a row.
    pub fn pass_failed(&self, fault: &Fault) {
        let state = &mut *self.state();
        state.metrics.pass_failures.inc();
        state.metrics.groups_unreadable.set(state.leader.into());
        if state.failure.replace(fault.clone()).as_ref() != Some(fault) {
            tracing::warn!("the pass failed: {fault}");
        }
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.state().failure.is_some()
    }

    /// Counts and logs what has happened.
    pub(crate) fn tell(&self, report: &Report) {
        let metrics = &mut self.state().metrics;
        for (_, disposal) in &report.finished_messages {
            metrics.queue_messages.with_label_values::<&str>(&[disposal.into()]).inc();
        }
        for (group, news) in &report.news {
            metrics.counts.add(group, news);
            log(Some(group), news);
        }
        report.cluster_news.iter().for_each(|news| log(None, news));
    }

    /// Replaces what is told of the fleet. A follower ignores it.
    pub fn publish(&self, overview: &Overview, now: Timestamp) {
        let state = &mut *self.state();
        if state.leader {
            state.metrics.fleet.show(overview, now);
            state.metrics.counts.follow(&overview.groups);
            state.history.note(&overview.groups, now);
        }
    }

    /// Replaces what is told of these groups, and leaves the others as they are.
    pub(crate) fn publish_groups(&self, groups: &[GroupStatus], now: Timestamp) {
        let state = self.state();
        if state.leader {
            groups.iter().for_each(|group| state.metrics.fleet.replace_group(group, now));
        }
    }

    /// Once these groups are published.
    pub(crate) fn publish_waits(&self, groups: &[GroupStatus], memory: &Memory) {
        let state = self.state();
        if state.leader {
            state.metrics.fleet.show_waits(groups, memory);
            state.metrics.dollars.show_idle(memory.idle_commitments.as_ref().map(|idle| idle.values().copied().sum()));
        }
    }

    pub(crate) fn spent(&self, spent: &[(GroupName, Figures)]) {
        self.state().metrics.dollars.add(spent);
    }

    /// The loop is turning, whether it leads or follows.
    pub fn alive(&self) {
        self.state().alive = Instant::now();
    }

    pub fn set_ready(&self, ready: bool) {
        self.state().ready = ready;
    }

    fn is_healthy(&self, now: Instant) -> bool {
        let state = self.state();
        now.duration_since(state.alive) <= state.longest_silence
    }

    fn exposition(&self) -> Result<String, prometheus::Error> {
        let mut text = String::new();
        for registry in &self.state().metrics.registries {
            prometheus::TextEncoder::new().encode_utf8(&registry.gather(), &mut text)?;
        }
        Ok(text)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn log(group: Option<&GroupName>, news: &News) {
    let (group, event) = (group.map(GroupName::as_str), news.name());
    if news.is_warning() {
        tracing::warn!(group, event, "{news}");
    } else {
        tracing::info!(group, event, "{news}");
    }
}
