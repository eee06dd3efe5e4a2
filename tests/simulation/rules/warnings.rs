//! The first eviction follows a spot warning within seconds, whatever AWS does, while the API server answers.

use std::collections::{BTreeMap, BTreeSet};

use minion_manager::{
    model::InstanceId,
    sim::{Instance, Seconds},
};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse, REACTION};

const FIRST_EVICTION: Seconds = 5;

#[derive(Default)]
pub struct Warnings {
    /// The running process has certainly read the group as it was then.
    read_at: Option<Seconds>,
    /// A new process learns which groups it drains for from its first read, so the time runs from then.
    first_read_at: Option<Seconds>,
    /// Warned instances with a pod that could be evicted, and since when.
    waiting: BTreeMap<InstanceId, Seconds>,
    served: BTreeSet<InstanceId>,
    record_unreadable_at: Option<Seconds>,
}

impl Rule for Warnings {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        match event {
            Event::Evicting(instance, _) if instance.warned.is_some() => _ = self.served.insert(instance.id().clone()),
            Event::Step if case.world.queue.is_some() => {
                self.follow_reads(case);
                let mut warned = case.group.instances.iter().filter(|instance| instance.warned.is_some());
                return warned.try_for_each(|instance| self.is_served_in_time(case, instance));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Warnings {
    fn follow_reads(&mut self, case: Case) {
        let is_unhindered = case.now - case.hindered_at() > REACTION;
        let read_at = self.read_at.filter(|_| !is_unhindered).unwrap_or(case.now - BLIND_SPOT);
        self.read_at = case.world.shown.contains_key(&case.group.name).then_some(read_at);
        self.first_read_at = self.read_at.map(|_| self.first_read_at.unwrap_or(case.now));
        if case.account.record_unreadable {
            self.record_unreadable_at = Some(case.now);
        }
    }

    fn is_served_in_time(&mut self, case: Case, instance: &Instance) -> Verdict {
        let id = instance.id();
        let mut wishes = case.account.wishes_since(instance.warned.unwrap_or(case.now));
        let is_ours = wishes.all(|wish| wish.market.is_some());
        if !is_ours || self.served.contains(id) || !case.world.can_evict_from(id) {
            self.waiting.remove(id);
            return Ok(());
        }
        let since = *self.waiting.entry(id.clone()).or_insert(case.now);
        let is_recent = |time: Seconds| case.now - time <= FIRST_EVICTION;
        if is_recent(since) || case.excuse(Excuse::Hindered, self.first_read_at.is_some_and(is_recent)) {
            return Ok(());
        }
        let is_known = self.read_at.is_some_and(|read_at| {
            instance.launched <= read_at
                && case.account.wishes_since(read_at).all(|wish| wish.market.is_some())
                && !case.account.has_lost_record_since(read_at)
        });
        let holds = case.excuse(Excuse::Hindered, case.now - case.ledger.cut_off_at <= REACTION)
            || case.excuse(Excuse::UnseenNode, !is_known)
            || case.excuse(Excuse::RecordLost, self.record_unreadable_at.is_some_and(is_recent));
        require(holds, || format!("no pod is evicted from {id} within {FIRST_EVICTION} s of its warning"))
    }
}
