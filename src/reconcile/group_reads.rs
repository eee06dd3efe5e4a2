//! The reads that are for one group alone. If those hang, waiting in every round would make all the other groups' plans
//! stale, so that group is waited for only briefly for a while.

use super::{
    memory::Memory,
    ports::Clock,
    reads::{Place, Round, late, unless},
};
use crate::model::{Fault, GroupName, Held, SignedDuration, Timestamp, later, seconds};

const BRIEF_WAIT: SignedDuration = seconds(2);
/// Then it gets a whole round again, in case its reads are only slow.
const HANG_MEMORY: SignedDuration = seconds(40);

pub(super) struct GroupReads<'m, 'a, T> {
    pub memory: &'m Memory,
    pub clock: &'a T,
}

impl<'a, T: Clock> GroupReads<'_, 'a, T> {
    pub fn ask<V: 'static>(
        &self,
        round: &mut Round<'_, 'a>,
        what: &'static str,
        group: GroupName,
        place: Place<GroupName, V>,
        read: impl AsyncFnOnce(&GroupName) -> Result<V, Fault> + 'a,
    ) {
        let (clock, now, name) = (self.clock, self.clock.now(), group.clone());
        let groups = &self.memory.snapshot.groups;
        // The drain of an instance in a lifecycle hook needs these reads, and they may only be throttled.
        let is_draining =
            |held: &Held| !held.completed && now.duration_since(held.since) < self.memory.settings.drain_timeout;
        let holds_an_instance = groups.get(&group).is_some_and(|it| it.history.held.values().any(is_draining));
        let is_brief = self.has_hung(&group, now) && groups.len() > 1 && !holds_an_instance;
        round.at_end(Box::new(move |memory| {
            if place(memory).get(&name).is_none() {
                memory.standings.entry(name).or_default().read_hung = Some(now);
            }
        }));
        round.one(what, group, place, async move |group| match is_brief {
            true => unless(clock.sleep_until(later(clock.now(), BRIEF_WAIT)), read(group))
                .await
                .ok_or_else(|| late(what))?,
            false => read(group).await,
        });
    }

    fn has_hung(&self, group: &GroupName, now: Timestamp) -> bool {
        let hung = self.memory.standings.get(group).and_then(|standing| standing.read_hung);
        hung.is_some_and(|at| now.duration_since(at) < HANG_MEMORY)
    }
}
