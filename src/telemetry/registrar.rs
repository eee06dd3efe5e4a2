//! Makes metrics and registers them.

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, Result, core::Collector};

pub(super) struct Registrar(pub Registry);

impl Registrar {
    pub fn gauges(&self, name: &str, labels: &[&str], help: &str) -> Result<GaugeVec> {
        self.add(GaugeVec::new(Opts::new(name, help), labels)?)
    }

    pub fn counters(&self, name: &str, labels: &[&str], help: &str) -> Result<IntCounterVec> {
        self.add(IntCounterVec::new(Opts::new(name, help), labels)?)
    }

    pub fn add<M: Collector + Clone + 'static>(&self, metric: M) -> Result<M> {
        self.0.register(Box::new(metric.clone()))?;
        Ok(metric)
    }
}
