//! Queue messages, from their receipt until they may be deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::{Delivery, State};
use crate::model::{Disposal, GroupName, InstanceId, Message, Notice, Snapshot, Timestamp};

/// With this many messages waiting for a full pass, it is not put off any longer.
const CROWDED: usize = 1000;

#[derive(Default)]
pub struct Inbox {
    /// By message id, since one that waits for long is received again.
    letters: BTreeMap<String, Letter>,
    /// A known group has a warning, so the next pass must not be a slow one.
    urgent: bool,
    /// A node of the cluster has a warning, and is in none of the groups as last read.
    unplaced: bool,
}

struct Letter {
    receipt: String,
    matter: Matter,
}

enum Matter {
    Warning { instance: InstanceId, duplicate: bool },
    Change(GroupName),
    Closed(Disposal),
}

impl Inbox {
    pub fn wants_full_pass(&self) -> bool {
        self.unplaced || self.letters.len() >= CROWDED
    }

    pub fn take_urgency(&mut self) -> bool {
        std::mem::take(&mut self.urgent)
    }
}

pub fn deliver(state: &mut State, Delivery { id, receipt, body }: Delivery, now: Timestamp) -> bool {
    if let Some(letter) = state.inbox.letters.get_mut(&id) {
        letter.receipt = receipt;
        return false;
    }
    let mut wake = |group: &GroupName| {
        state
            .standings
            .get_mut(group)
            .map(|standing| (standing.due, standing.announced) = (Some(now), Some(now)))
            .is_some()
    };
    let mut pressing = false;
    let matter = match Message::parse(&body) {
        Ok(Message::SpotWarning(instance)) => {
            let group = group_of(&state.snapshot, &instance);
            let recorded = group.is_some_and(|group| is_recorded(&state.snapshot, group, &instance));
            let placed = group.is_some_and(&mut wake);
            let duplicate = recorded || !state.snapshot.warnings.insert(instance.clone());
            pressing = !duplicate && (placed || state.snapshot.nodes.contains_key(&instance));
            state.inbox.urgent |= placed;
            state.inbox.unplaced |= pressing && !placed;
            Matter::Warning { instance, duplicate }
        }
        Ok(Message::RebalanceRecommendation(instance)) => match group_of(&state.snapshot, &instance) {
            Some(group) => {
                state.report.notices.push((group.clone(), Notice::RebalanceRecommended(instance)));
                Matter::Closed(Disposal::Ignored)
            }
            None => Matter::Closed(Disposal::Foreign),
        },
        Ok(Message::GroupChanged(group)) if wake(&group) => Matter::Change(group),
        Ok(Message::GroupChanged(_)) => Matter::Closed(Disposal::Foreign),
        Ok(Message::Test) => Matter::Closed(Disposal::Test),
        Ok(Message::Unrelated) => Matter::Closed(Disposal::Ignored),
        Err(unreadable) => {
            tracing::warn!(message_id = %id, "dropping a queue message: {unreadable}");
            Matter::Closed(Disposal::Unreadable)
        }
    };
    state.inbox.letters.insert(id, Letter { receipt, matter });
    pressing
}

/// After a pass: closes the messages that it has dealt with. A warning is dealt with once a stored record holds it.
pub fn settle(state: &mut State, full: bool) {
    let State { inbox, snapshot, standings, report, .. } = state;
    inbox.unplaced &= !full;
    let was_planned = |group: &GroupName| {
        snapshot.groups.get(group).is_none_or(|observed| observed.fresh)
            && standings.get(group).is_none_or(|standing| !standing.unrecorded)
    };
    let mut open = BTreeSet::new();
    inbox.letters.retain(|_, letter| {
        let disposal = match &letter.matter {
            Matter::Closed(disposal) => Some(*disposal),
            Matter::Change(group) => was_planned(group).then_some(Disposal::Handled),
            Matter::Warning { instance, duplicate } => match group_of(snapshot, instance) {
                Some(group) if is_recorded(snapshot, group, instance) => {
                    Some(if *duplicate { Disposal::Duplicate } else { Disposal::Handled })
                }
                Some(group) => was_planned(group).then_some(Disposal::Ignored),
                None => full.then_some(Disposal::Foreign),
            },
        };
        match (disposal, &letter.matter) {
            (Some(disposal), _) => report.finished_messages.push((letter.receipt.clone(), disposal)),
            (None, Matter::Warning { instance, .. }) => drop(open.insert(instance.clone())),
            (None, _) => {}
        }
        disposal.is_none()
    });
    snapshot.warnings = open;
}

fn group_of<'a>(snapshot: &'a Snapshot, instance: &InstanceId) -> Option<&'a GroupName> {
    snapshot
        .groups
        .values()
        .map(|observed| &observed.group)
        .find(|group| group.member(instance).is_some())
        .map(|group| &group.name)
}

fn is_recorded(snapshot: &Snapshot, group: &GroupName, instance: &InstanceId) -> bool {
    snapshot
        .records
        .get(group)
        .and_then(|stored| stored.record.as_ref().ok())
        .is_some_and(|record| record.warned.contains_key(instance))
}
