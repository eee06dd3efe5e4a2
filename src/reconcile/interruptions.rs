//! What the passes and the forced drains beside them must know of each other.

use std::{cell::RefCell, collections::BTreeMap};

use crate::{
    model::{GroupName, InstanceId, Node, NodeName, Record, Settings, SignedDuration, Snapshot, Timestamp, minutes},
    plan::Decision,
};

/// Far longer than an instance outlives its warning.
const TOLD_FOR: SignedDuration = minutes(10);

#[derive(Default)]
pub(crate) struct Interruptions {
    roster: RefCell<Roster>,
    /// The warned nodes that are being drained beside the passes.
    draining: RefCell<BTreeMap<NodeName, GroupName>>,
    told: RefCell<BTreeMap<InstanceId, Timestamp>>,
}

/// Whose instance is whose.
#[derive(Default)]
struct Roster {
    groups: BTreeMap<GroupName, Members>,
    /// It comes from AWS. Until then it has only what our records name.
    complete: bool,
}

#[derive(Default)]
struct Members {
    instances: Vec<InstanceId>,
    ours_to_drain: bool,
}

impl Interruptions {
    /// The group of a node that is ours to drain when AWS takes it.
    pub fn group_of(&self, instance: &InstanceId, node: &Node) -> Option<GroupName> {
        let roster = self.roster.borrow();
        if let Some((name, members)) = roster.groups.iter().find(|(_, members)| members.instances.contains(instance)) {
            return members.ours_to_drain.then(|| name.clone());
        }
        let claimed = &node.marks.claim.as_ref().filter(|_| !roster.complete)?.group;
        roster.groups.get(claimed).is_none_or(|members| members.ours_to_drain).then(|| claimed.clone())
    }

    /// Until the answer is dropped, no pass uncordons the node or evicts from it.
    pub fn begin_drain(&self, node: NodeName, group: GroupName) -> impl Drop + use<'_> {
        struct Drain<'a>(&'a Interruptions, NodeName);

        impl Drop for Drain<'_> {
            fn drop(&mut self) {
                self.0.draining.borrow_mut().remove(&self.1);
            }
        }

        self.draining.borrow_mut().insert(node.clone(), group);
        Drain(self, node)
    }

    /// True for whoever first comes to tell of this instance's warning.
    pub fn is_untold(&self, instance: &InstanceId, now: Timestamp) -> bool {
        let mut told = self.told.borrow_mut();
        told.retain(|_, at| now.duration_since(*at) < TOLD_FOR);
        told.insert(instance.clone(), now).is_none()
    }

    pub(super) fn drained_for(&self, node: &NodeName) -> Option<GroupName> {
        self.draining.borrow().get(node).cloned()
    }

    pub(super) fn drained_nodes(&self) -> Vec<NodeName> {
        self.draining.borrow().keys().cloned().collect()
    }

    /// For a new leader, which may not be able to read AWS for a while.
    pub(super) fn recall(&self, snapshot: &Snapshot, settings: &Settings) {
        let mut roster = self.roster.borrow_mut();
        if roster.complete {
            return;
        }
        let members = |record: &Record| Members {
            instances: instances_named(record).cloned().collect(),
            ours_to_drain: settings.manage_control_plane || !record.control_plane,
        };
        let readable = snapshot.records.iter().filter_map(|(name, stored)| Some((name, stored.record.as_ref().ok()?)));
        roster.groups = readable.map(|(name, record)| (name.clone(), members(record))).collect();
    }

    /// Takes in the groups that were just read. False if a plan has yet to say whether one of them is ours to drain.
    pub(super) fn follow_groups(&self, snapshot: &Snapshot) -> bool {
        let mut roster = self.roster.borrow_mut();
        let mut all_known = roster.complete;
        for (name, observed) in snapshot.groups.iter().filter(|(_, observed)| observed.fresh) {
            all_known &= roster.groups.contains_key(name);
            let (known, listed) = (roster.groups.entry(name.clone()).or_default(), &observed.group.members);
            let listed = || listed.iter().map(|member| &member.id);
            if observed.group.traits.unreadable.is_none() && !listed().eq(&known.instances) {
                known.instances = listed().cloned().collect();
            }
        }
        if roster.groups.len() > snapshot.groups.len() {
            roster.groups.retain(|name, _| snapshot.groups.contains_key(name));
        }
        roster.complete = true;
        all_known
    }

    pub(super) fn follow_plan(&self, decision: &Decision) {
        let mut roster = self.roster.borrow_mut();
        for group in &decision.groups {
            if let Some(members) = roster.groups.get_mut(&group.name) {
                members.ours_to_drain = group.drains_interrupted;
            }
        }
    }
}

fn instances_named(record: &Record) -> impl Iterator<Item = &InstanceId> {
    let replaced = record.replacements.iter().flat_map(|it| it.newcomers.iter().chain([&it.victim]));
    let on_trial = record.proof.iter().flat_map(|trial| &trial.soaking);
    let others = record.veterans.iter().chain(record.protected.keys()).chain(record.warned.keys());
    replaced.chain(on_trial).chain(others).chain(&record.passed_over)
}
