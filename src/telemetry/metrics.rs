//! The registries, and the metrics of the process itself.

use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Registry, Result};
use strum::IntoEnumIterator;

use super::{counts::Counts, dollars::Dollars, fleet::FleetGauges, registrar::Registrar};
use crate::model::Disposal;

const PASS_SECONDS: [f64; 11] = [0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

pub(super) struct Metrics {
    pub registries: Vec<Registry>,
    pub fleet: FleetGauges,
    pub counts: Counts,
    pub dollars: Dollars,
    pub leader: IntGauge,
    pub last_success: IntGauge,
    pub groups_unreadable: IntGauge,
    pub pass_duration: Histogram,
    pub pass_failures: IntCounter,
    pub aws_calls: IntCounterVec,
    pub aws_errors: IntCounterVec,
    pub queue_messages: IntCounterVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let new = Registrar::default();
        let pass_duration = HistogramOpts::new("pass_duration_seconds", "How long the passes that finished took.");
        let metrics = Self {
            fleet: FleetGauges::new(&new)?,
            counts: Counts::new(&new)?,
            dollars: Dollars::new(&new)?,
            leader: new.add(IntGauge::new("leader", "1 on the replica that acts, 0 on the others.")?)?,
            last_success: new.add(IntGauge::new(
                "last_success_timestamp_seconds",
                "When the leader last finished a pass over all groups; 0 before that and on a follower.",
            )?)?,
            groups_unreadable: new.add(IntGauge::new(
                "groups_unreadable",
                "1 while the leader's passes fail, as they cannot read the groups, the nodes or the records.",
            )?)?,
            pass_duration: new.add(Histogram::with_opts(pass_duration.buckets(PASS_SECONDS.into()))?)?,
            pass_failures: new.add(IntCounter::new("pass_failures_total", "Passes that failed as a whole.")?)?,
            aws_calls: new.counters("aws_calls_total", &["service", "operation"], "Calls to AWS.")?,
            aws_errors: new.counters(
                "aws_errors_total",
                &["service", "operation", "class"],
                "Calls to AWS that failed.",
            )?,
            queue_messages: new.counters(
                "queue_messages_total",
                &["outcome"],
                "Messages from the interruption queue that were dealt with.",
            )?,
            registries: new.0.take(),
        };
        for outcome in Disposal::iter() {
            metrics.queue_messages.with_label_values::<&str>(&[outcome.into()]);
        }
        Ok(metrics)
    }
}
