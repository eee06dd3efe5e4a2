//! The dollars that the ledger counts, and the commitments that spot leaves idle.

use std::collections::BTreeSet;

use prometheus::{CounterVec, GaugeVec, Opts, Result};

use super::registrar::Registrar;
use crate::{
    model::{GroupName, Idle},
    money::ledger::figures::{Figures, dollars},
};

pub(super) struct Dollars {
    cost: CounterVec,
    list_cost: CounterVec,
    idle: GaugeVec,
    /// The groups that have series.
    groups: BTreeSet<GroupName>,
}

impl Dollars {
    pub fn new(new: &Registrar) -> Result<Self> {
        let counters = |name, help| new.add(CounterVec::new(Opts::new(name, help), &["group"])?);
        Ok(Self {
            cost: counters("cost_dollars_total", "What a group's instances have cost, at list prices.")?,
            list_cost: counters(
                "list_cost_dollars_total",
                "What the same capacity would have cost on-demand, at list prices.",
            )?,
            idle: new.gauges(
                "idle_commitment_dollars",
                &[],
                "The usage an hour, at list prices, that commitments would cover if it were not spot.",
            )?,
            groups: BTreeSet::new(),
        })
    }

    /// Given every tagged group, and removes the series of any other.
    pub fn add(&mut self, spent: &[(GroupName, Figures)]) {
        let groups = spent.iter().map(|(group, _)| group.clone()).collect();
        for gone in self.groups.difference(&groups) {
            // It fails only for a series that is not there.
            [&self.cost, &self.list_cost]
                .iter()
                .for_each(|counters| _ = counters.remove_label_values(&[gone.as_str()]));
        }
        self.groups = groups;
        for (group, figures) in spent {
            self.cost.with_label_values(&[group.as_str()]).inc_by(dollars(figures.cost_nanos));
            self.list_cost.with_label_values(&[group.as_str()]).inc_by(dollars(figures.list_cost_nanos));
        }
    }

    /// What is unknown has no series.
    pub fn show_idle(&self, idle: Option<Idle>) {
        self.idle.reset();
        if let Some(dollars) = idle.and_then(|idle| f64::try_from(idle.dollars?).ok()) {
            self.idle.with_label_values::<&str>(&[]).set(dollars);
        }
    }
}
