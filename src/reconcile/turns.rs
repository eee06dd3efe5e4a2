//! Which groups a pass serves when more have work than its calls to AWS could be made for in time. The others stay due.

use std::collections::BTreeSet;

use super::{gather, memory::Memory};
use crate::{
    model::{GroupName, Lifecycle, Timestamp},
    plan::Decision,
};

/// One in so many turns goes to whichever group has waited longest, so that none starves.
const PATIENT_SHARE: usize = 4;

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// AWS is taking a node, or the group is short and may have to fall back.
    LosingNodes,
    UnderWay,
    Ordinary,
}

pub(super) fn priority(memory: &Memory, name: &GroupName) -> Priority {
    let record = memory.snapshot.records.get(name).and_then(|stored| stored.record.as_ref().ok());
    let is_losing = memory.snapshot.groups.get(name).map(|observed| &observed.group).is_some_and(|group| {
        group.capacity() < group.desired || group.members.iter().any(|member| member.lifecycle == Lifecycle::Held)
    });
    if is_losing || memory.standings.get(name).is_some_and(|standing| standing.announced.is_some()) {
        Priority::LosingNodes
    } else if record.is_some_and(|record| record.has_work()) {
        Priority::UnderWay
    } else {
        Priority::Ordinary
    }
}

/// Keeps `most` of the groups, and returns the others.
pub(super) fn choose(memory: &Memory, groups: &mut Vec<GroupName>, most: usize, now: Timestamp) -> Vec<GroupName> {
    if groups.len() <= most {
        return Vec::new();
    }
    let due = |name: &GroupName| memory.standings.get(name).and_then(|it| it.due).map_or(now, |due| due.min(now));
    groups.sort_by_cached_key(|name| (priority(memory, name), due(name)));
    let by_priority = most - most.div_ceil(PATIENT_SHARE).min(most.saturating_sub(1));
    groups[by_priority..].sort_by_cached_key(due);
    groups.split_off(most)
}

/// The groups that have been given a turn in this pass.
pub(super) struct Turns {
    most: usize,
    given: BTreeSet<GroupName>,
}

impl Turns {
    pub fn new(most: usize) -> Self {
        Self { most, given: BTreeSet::new() }
    }

    /// Takes the groups out of this pass that need AWS and get no turn. True if there are any: the plan is then void.
    pub fn put_off_the_rest(&mut self, memory: &mut Memory, decision: &mut Decision, now: Timestamp) -> bool {
        if self.given.is_empty() && decision.groups.len() <= self.most {
            return false;
        }
        let asking: BTreeSet<_> = decision.wants.iter().filter_map(gather::charged_to).collect();
        // Control-plane groups are judged together, and a deleted group is planned only in a full pass.
        let may_wait = decision.groups.iter().filter(|group| {
            !group.control_plane && !self.given.contains(&group.name) && !memory.snapshot.deleted.contains(&group.name)
        });
        let needy: Vec<_> = may_wait
            .filter(|group| asking.contains(&group.name) || group.operations().any(|it| it.cloud().is_some()))
            .map(|group| group.name.clone())
            .collect();
        let rest = self.give(memory, needy, now);
        decision.wants.retain(|want| gather::charged_to(want).is_none_or(|group| !rest.contains(group)));
        rest.iter().for_each(|name| put_off(memory, name, now));
        !rest.is_empty()
    }

    /// Returns the groups that get no turn. One that is losing nodes may show its need only in a later round of reads,
    /// when the turns have gone, so there are half as many again for those.
    fn give(&mut self, memory: &Memory, mut needy: Vec<GroupName>, now: Timestamp) -> BTreeSet<GroupName> {
        if !self.given.is_empty() {
            let reserve = self.most.saturating_add(self.most / 2).saturating_sub(self.given.len());
            let losing = needy.extract_if(.., |name| priority(memory, name) == Priority::LosingNodes);
            self.given.extend(losing.take(reserve));
        }
        let rest = choose(memory, &mut needy, self.most.saturating_sub(self.given.len()), now);
        self.given.extend(needy);
        rest.into_iter().collect()
    }
}

pub(super) fn put_off(memory: &mut Memory, name: &GroupName, now: Timestamp) {
    memory.snapshot.groups.get_mut(name).into_iter().for_each(|observed| observed.fresh = false);
    memory.standings.entry(name.clone()).or_default().put_off(now);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Settings, later, seconds};

    #[test]
    fn a_group_that_loses_nodes_gets_a_turn_even_after_the_others_have_taken_theirs() {
        let (mut memory, mut turns, now) = (Memory::new("c", Settings::DEFAULT), Turns::new(2), Timestamp::UNIX_EPOCH);
        memory.standings.entry("losing".into()).or_default().announced = Some(now);
        assert!(turns.give(&memory, vec!["a".into(), "b".into()], now).is_empty());
        assert_eq!(turns.give(&memory, vec!["c".into(), "losing".into()], now), ["c".into()].into());
    }

    #[test]
    fn groups_that_lose_nodes_go_first_and_leave_a_turn_for_the_longest_waiting() {
        let (mut memory, at) = (Memory::new("c", Settings::DEFAULT), |s| later(Timestamp::UNIX_EPOCH, seconds(s)));
        let mut groups: Vec<GroupName> = ["old", "older", "a", "b", "c", "d"].map(Into::into).into();
        for (name, due) in groups.iter().zip([2, 1, 13, 12, 11, 10]) {
            let standing = memory.standings.entry(name.clone()).or_default();
            (standing.due, standing.announced) = (Some(at(due)), (due >= 10).then(|| at(due)));
        }
        let rest = choose(&memory, &mut groups, 4, at(20));
        assert_eq!(groups, ["d", "c", "b", "older"].map(GroupName::from));
        assert_eq!(rest, ["old", "a"].map(GroupName::from));
    }
}
