//! The drains and evictions of the whole cluster, which each group's plan adds to in turn.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Lifecycle, NodeName, Role, Snapshot, Uid};

#[derive(Clone, Debug, Default)]
pub struct Moves {
    /// The nodes that are being drained. Their pods have first claim on any room.
    pub(super) draining: BTreeSet<NodeName>,
    /// The new nodes that take each old node's place.
    pub(super) successors: BTreeMap<NodeName, Vec<NodeName>>,
    /// Nodes whose pods may stop at any moment, whatever we do.
    pub(super) doomed: BTreeSet<NodeName>,
    /// The pods that this pass evicts.
    pub(super) evicted: BTreeSet<Uid>,
}

impl Moves {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut moves = Self::default();
        let records = || snapshot.records.values().filter_map(|stored| stored.record.as_ref().ok());
        let members = snapshot.groups.values().flat_map(|observed| &observed.group.members);
        let held = members.filter(|member| member.lifecycle == Lifecycle::Held).map(|member| &member.id);
        let interrupted = snapshot.warnings.iter().chain(records().flat_map(|record| record.warned.keys())).chain(held);
        moves.doomed.extend(interrupted.filter_map(|id| Some(snapshot.nodes.get(id)?.name.clone())));
        moves.draining.clone_from(&moves.doomed);
        let drains = records().flat_map(|record| &record.replacements).filter(|it| it.is_draining());
        moves.draining.extend(drains.filter_map(|it| it.node.clone()));
        for node in snapshot.nodes.values() {
            let claim = node.marks.claim.as_deref();
            if node.doomed || !node.ready || claim.is_some_and(|claim| claim.role == Role::Taken) {
                moves.doomed.insert(node.name.clone());
            }
            if claim.is_some_and(|claim| claim.set.cordoned) {
                moves.draining.insert(node.name.clone());
            }
            if let Some(Role::Newcomer { victim }) = claim.map(|claim| &claim.role)
                && let Some(old) = snapshot.nodes.get(victim)
            {
                moves.successors.entry(old.name.clone()).or_default().push(node.name.clone());
            }
        }
        moves
    }

    pub fn begin_drain(&mut self, node: NodeName, new_nodes: Vec<NodeName>) {
        self.draining.insert(node.clone());
        self.successors.insert(node, new_nodes);
    }

    pub fn evict(&mut self, pod: Uid) {
        self.evicted.insert(pod);
    }

    pub(super) fn is_leaving(&self, node: &NodeName) -> bool {
        self.draining.contains(node) || self.doomed.contains(node)
    }
}
