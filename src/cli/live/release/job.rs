//! The passes of a release, apart from their timing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use itertools::Itertools;

use super::handover::Handover;
use crate::{
    model::{Fault, FaultKind, GroupName, Notice, Reason, Source},
    plan::release::Refusal,
    reconcile::{Clock, Cloud, Cluster, PassReport, Reconciler, Store},
};

pub struct Job<C, K, T> {
    reconciler: Reconciler<C, K, T>,
    /// The groups that are not released yet.
    left: BTreeSet<GroupName>,
    /// The groups that cannot be, and why. They hold no other up.
    given_up: BTreeMap<GroupName, String>,
    waiting: Vec<(GroupName, Reason)>,
    fault: Option<Fault>,
}

impl<C: Cloud, K: Cluster + Store, T: Clock> Job<C, K, T> {
    pub fn new(reconciler: Reconciler<C, K, T>, groups: BTreeSet<GroupName>) -> Self {
        Self { reconciler, left: groups, given_up: BTreeMap::new(), waiting: Vec::new(), fault: None }
    }

    pub async fn survey(&mut self, copies: &[Source], daemon_leads: bool) -> Result<Vec<Handover>, Fault> {
        // With no group to release, the reconciler would manage them all.
        if self.left.is_empty() {
            return Ok(Vec::new());
        }
        self.reconciler.release(self.left.clone());
        let plan = self.reconciler.forecast().await?;
        Ok(plan.groups.iter().map(|plan| Handover::new(&self.reconciler.memory, plan, copies, daemon_leads)).collect())
    }

    /// One pass, and what it has to tell. None once a fresh read shows nothing left to do.
    pub async fn step(&mut self) -> anyhow::Result<Option<Vec<(GroupName, Notice)>>> {
        let outcome = self.try_step().await;
        // The daemon may be tidying the same group, so a conflict is only a reason for another pass.
        let may_pass = |fault: &&Fault| matches!(fault.kind, FaultKind::Transient | FaultKind::Outdated);
        self.fault = outcome.as_ref().err().and_then(|error| error.downcast_ref()).filter(may_pass).cloned();
        if self.fault.is_some() { Ok(Some(Vec::new())) } else { outcome }
    }

    async fn try_step(&mut self) -> anyhow::Result<Option<Vec<(GroupName, Notice)>>> {
        let groups = self.survey(&[], false).await?;
        // An undo is never left half done. A read that lags can show a copy that is already gone.
        for Handover { name, refusal, .. } in groups.iter().filter(|group| !group.is_in_motion) {
            if let Some(refusal) = refusal.as_ref().filter(|refusal| **refusal != Refusal::OriginalUnknown) {
                self.given_up.insert(name.clone(), refusal.to_string());
            }
        }
        let left = groups.into_iter().filter(|group| !group.is_done && !self.given_up.contains_key(&group.name));
        self.left = left.map(|group| group.name).collect();
        if self.left.is_empty() {
            ensure!(self.given_up.is_empty(), "not released: {}", self.hindrances());
            return Ok(None);
        }
        self.reconciler.release(self.left.clone());
        let PassReport { mut notices, denied, .. } = self.reconciler.pass().await?;
        self.given_up.extend(denied.into_iter().map(|(group, fault)| (group, fault.text)));
        notices.retain(|(_, notice)| !matches!(notice, Notice::Waiting(_)));
        let groups = self.reconciler.overview().groups.into_iter();
        let waiting = groups.flat_map(|group| group.waiting.into_iter().map(move |why| (group.name.clone(), why)));
        let before = std::mem::replace(&mut self.waiting, waiting.collect());
        let news = self.waiting.iter().filter(|wait| !before.contains(wait)).cloned();
        notices.extend(news.map(|(group, reason)| (group, Notice::Waiting(reason))));
        Ok(Some(notices))
    }

    pub fn hindrances(&self) -> String {
        let of = |name: &GroupName| match self
            .waiting
            .iter()
            .filter(|(group, _)| group == name)
            .map(|(_, why)| why)
            .join(", ")
        {
            reasons if reasons.is_empty() => format!("{name} is not done"),
            reasons => format!("{name}: {reasons}"),
        };
        let given_up = self.given_up.iter().map(|(name, why)| format!("{name}: {why}"));
        given_up.chain(self.left.iter().map(of)).chain(self.fault.iter().map(Fault::to_string)).join("; ")
    }
}
