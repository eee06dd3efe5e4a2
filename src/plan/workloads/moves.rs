//! The drains and evictions of the whole cluster, which each group's plan adds to in turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use crate::model::{Lifecycle, NodeName, Role, Snapshot, Uid};

/// It is cloned for each node that is judged, so its parts are copied only when they change.
#[derive(Clone, Debug, Default)]
pub struct Moves {
    /// The nodes that are being drained. Their pods have first claim on any room.
    pub(super) draining: Rc<BTreeSet<NodeName>>,
    /// The new nodes that take each old node's place.
    pub(super) successors: Rc<BTreeMap<NodeName, Vec<NodeName>>>,
    /// Nodes whose pods may stop at any moment, whatever we do.
    pub(super) doomed: Rc<BTreeSet<NodeName>>,
    /// The pods that this pass evicts.
    pub(super) evicted: Rc<BTreeSet<Uid>>,
}

impl Moves {
    pub fn new(snapshot: &Snapshot) -> Self {
        let records = || snapshot.records.values().filter_map(|stored| stored.record.as_ref().ok());
        let members = snapshot.groups.values().flat_map(|observed| &observed.group.members);
        let held = members.filter(|member| member.lifecycle == Lifecycle::Held).map(|member| &member.id);
        let interrupted = snapshot.warnings.iter().chain(records().flat_map(|record| record.warned.keys())).chain(held);
        let mut doomed: BTreeSet<_> = interrupted.filter_map(|id| Some(snapshot.nodes.get(id)?.name.clone())).collect();
        let (mut draining, mut successors) = (doomed.clone(), BTreeMap::<_, Vec<_>>::new());
        let drains = records().flat_map(|record| &record.replacements).filter(|it| it.is_draining());
        draining.extend(drains.filter_map(|it| it.node.clone()));
        for node in snapshot.nodes.values() {
            let claim = node.marks.claim.as_deref();
            if node.doomed || !node.ready || claim.is_some_and(|claim| claim.role == Role::Taken) {
                doomed.insert(node.name.clone());
            }
            if node.marks.has_our_cordon() {
                draining.insert(node.name.clone());
            }
            if let Some(Role::Newcomer { victim }) = claim.map(|claim| &claim.role)
                && let Some(old) = snapshot.nodes.get(victim)
            {
                successors.entry(old.name.clone()).or_default().push(node.name.clone());
            }
        }
        Self { draining: draining.into(), successors: successors.into(), doomed: doomed.into(), evicted: Rc::default() }
    }

    pub fn begin_drain(&mut self, node: NodeName, new_nodes: Vec<NodeName>) {
        if !self.draining.contains(&node) {
            Rc::make_mut(&mut self.draining).insert(node.clone());
        }
        if self.successors.get(&node).map_or(&[][..], Vec::as_slice) != new_nodes {
            Rc::make_mut(&mut self.successors).insert(node, new_nodes);
        }
    }

    pub fn evict(&mut self, pod: Uid) {
        Rc::make_mut(&mut self.evicted).insert(pod);
    }

    pub(super) fn is_leaving(&self, node: &NodeName) -> bool {
        self.draining.contains(node) || self.doomed.contains(node)
    }
}
