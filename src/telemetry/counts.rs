//! Counts each group's notices, for as long as the group exists.

use std::collections::{HashMap, HashSet};

use prometheus::{IntCounterVec, Result, core::Collector};

use super::registrar::Registrar;
use crate::model::{GroupName, GroupStatus, News, Notice};

pub(super) struct Counts {
    replacements: IntCounterVec,
    fallbacks: IntCounterVec,
    interruptions: IntCounterVec,
    failed_trials: IntCounterVec,
    owner_reverts: IntCounterVec,
    /// The groups that have series.
    groups: HashSet<GroupName>,
}

impl Counts {
    pub fn new(new: &Registrar) -> Result<Self> {
        Ok(Self {
            replacements: new.counters("replacements_total", &["group", "result"], "Node replacements by outcome.")?,
            fallbacks: new.counters("fallbacks_total", &["group", "reason"], "Fallbacks from spot to on-demand.")?,
            interruptions: new.counters(
                "interruptions_total",
                &["group", "kind"],
                "Spot warnings, rebalance recommendations and terminations by AWS.",
            )?,
            failed_trials: new.counters(
                "failed_trials_total",
                &["group"],
                "Failed attempts to move a group's first node to spot.",
            )?,
            owner_reverts: new.counters(
                "owner_reverts_total",
                &["group"],
                "Times that another tool restored a group's original launch settings.",
            )?,
            groups: HashSet::new(),
        })
    }

    pub fn add(&mut self, group: &GroupName, news: &News) {
        self.open(group);
        let group = group.as_str();
        if let Some(result) = news.replacement_result() {
            self.replacements.with_label_values(&[group, result]).inc();
        }
        let Some(notice) = news.notice() else { return };
        if let Some(kind) = notice.interruption_kind() {
            self.interruptions.with_label_values(&[group, kind]).inc();
        }
        match notice {
            Notice::FellBack(cause) => self.fallbacks.with_label_values(&[group, cause.label()]).inc(),
            Notice::TrialFailed(_) => self.failed_trials.with_label_values(&[group]).inc(),
            Notice::Reverted { .. } => self.owner_reverts.with_label_values(&[group]).inc(),
            _ => {}
        }
    }

    /// Opens the series of new groups, and removes those of groups that are gone.
    pub fn follow(&mut self, groups: &[GroupStatus]) {
        groups.iter().for_each(|group| self.open(&group.name));
        if self.groups.len() == groups.len() {
            return;
        }
        self.groups = groups.iter().map(|group| group.name.clone()).collect();
        for counters in
            [&self.replacements, &self.fallbacks, &self.interruptions, &self.failed_trials, &self.owner_reverts]
        {
            for series in counters.collect().iter().flat_map(|family| family.get_metric()) {
                let labels: HashMap<_, _> = series.get_label().iter().map(|pair| (pair.name(), pair.value())).collect();
                if labels.get("group").is_some_and(|&group| !self.groups.contains(&group.into())) {
                    // It fails only for a series that is not there.
                    counters.remove(&labels).ok();
                }
            }
        }
    }

    /// `increase()` misses the first event of a series that does not start at 0.
    fn open(&mut self, group: &GroupName) {
        if self.groups.insert(group.clone()) {
            self.failed_trials.with_label_values(&[group.as_str()]);
            self.owner_reverts.with_label_values(&[group.as_str()]);
        }
    }
}
