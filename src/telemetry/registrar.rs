//! Makes metrics and registers them.

use std::cell::RefCell;

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, Result, core::Collector};

/// Each metric gets a registry of its own: gathering copies every series, and all at once would take megabytes.
#[derive(Default)]
pub(super) struct Registrar(pub RefCell<Vec<Registry>>);

impl Registrar {
    pub fn gauges(&self, name: &str, labels: &[&str], help: &str) -> Result<GaugeVec> {
        self.add(GaugeVec::new(Opts::new(name, help), labels)?)
    }

    pub fn counters(&self, name: &str, labels: &[&str], help: &str) -> Result<IntCounterVec> {
        self.add(IntCounterVec::new(Opts::new(name, help), labels)?)
    }

    pub fn add<M: Collector + Clone + 'static>(&self, metric: M) -> Result<M> {
        let registry = Registry::new_custom(Some("minion_manager".into()), None)?;
        registry.register(Box::new(metric.clone()))?;
        self.0.borrow_mut().push(registry);
        Ok(metric)
    }
}
