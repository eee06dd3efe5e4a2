//! Looks facts up, and notes those that have yet to be read.

use std::cell::RefCell;

use crate::model::{
    Facts, Fault, FaultKind, NodeName, Nodes, Timestamp,
    workloads::{
        Attached, ClaimId, Controller, Disk, Host, Namespaces, Occupancy, Peers, Query, Replicas, Selector, Tenant,
        WorkloadFacts, WorkloadFlags, WorkloadId,
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum Unknown {
    /// It has been asked for, and the planner runs again once it is there.
    Unread,
    Failed(Fault),
}

pub type Known<T> = Result<T, Unknown>;

pub struct Reader<'a> {
    facts: &'a WorkloadFacts,
    pub flags: &'a WorkloadFlags,
    pub nodes: &'a Nodes,
    pub now: Timestamp,
    asked: RefCell<Vec<Query>>,
}

/// Makes every look-up before it fails, so that all that is missing is read in one round.
pub fn all<T>(look_ups: impl IntoIterator<Item = Known<Option<T>>>) -> Known<Vec<T>> {
    let answers: Vec<_> = look_ups.into_iter().collect();
    answers.into_iter().filter_map(Result::transpose).collect()
}

/// For rights that version 0.1 did not need: somebody who has upgraded only the image lacks them.
fn unless_denied<T>(answer: Known<Option<T>>, otherwise: Option<T>) -> Known<Option<T>> {
    match answer {
        Err(Unknown::Failed(Fault { kind: FaultKind::Denied, .. })) => Ok(otherwise),
        answer => answer,
    }
}

impl<'a> Reader<'a> {
    pub fn new(facts: &'a WorkloadFacts, flags: &'a WorkloadFlags, nodes: &'a Nodes, now: Timestamp) -> Self {
        Self { facts, flags, nodes, now, asked: RefCell::default() }
    }

    /// How many look-ups have found nothing so far.
    pub fn queries_noted(&self) -> usize {
        self.asked.borrow().len()
    }

    pub fn take_queries(&self) -> Vec<Query> {
        self.asked.take()
    }

    fn look_up<K: Ord, V>(
        &self,
        facts: &'a Facts<K, V>,
        key: K,
        query: impl FnOnce(K) -> Query,
    ) -> Known<Option<&'a V>> {
        match facts.get(&key) {
            Some(answer) => answer.as_ref().map(Option::as_ref).map_err(|fault| Unknown::Failed(fault.clone())),
            None if self.facts.answered => {
                self.asked.borrow_mut().push(query(key));
                Err(Unknown::Unread)
            }
            None => Ok(None),
        }
    }

    pub fn occupancy(&self, node: &NodeName) -> Known<Option<&'a Occupancy>> {
        self.look_up(&self.facts.occupancy, node.clone(), Query::Occupancy)
    }

    pub(super) fn has_read(&self, node: &NodeName) -> bool {
        self.facts.occupancy.get(node).is_some()
    }

    pub(super) fn nodes_read(&self) -> usize {
        self.facts.occupancy.count()
    }

    pub(super) fn hosts(&self) -> Known<&'a [Host]> {
        Ok(self.look_up(&self.facts.hosts, (), |()| Query::Hosts)?.map_or(&[], Vec::as_slice))
    }

    pub(super) fn peers(&self, peers: Peers) -> Known<Option<&'a Vec<Tenant>>> {
        self.look_up(&self.facts.peers, peers, Query::Peers)
    }

    pub(super) fn namespaces(&self) -> Known<Option<&'a Namespaces>> {
        unless_denied(self.look_up(&self.facts.namespaces, (), |()| Query::Namespaces), None)
    }

    pub(super) fn disks(&self, claims: impl IntoIterator<Item = ClaimId>) -> Known<Vec<&'a Disk>> {
        all(claims.into_iter().map(|claim| self.look_up(&self.facts.disks, claim, Query::Disk)))
    }

    pub(super) fn attached(&self) -> Known<Option<&'a Attached>> {
        self.look_up(&self.facts.attached, (), |()| Query::Attached)
    }

    pub(super) fn controller(&self, workload: &WorkloadId) -> Known<Option<&'a Controller>> {
        unless_denied(self.look_up(&self.facts.controllers, workload.clone(), Query::Controller), None)
    }

    pub(super) fn replicas(&self, workload: &WorkloadId, selector: Selector) -> Known<Option<&'a Replicas>> {
        let query = |(workload, selector)| Query::Replicas(workload, selector);
        self.look_up(&self.facts.replicas, (workload.clone(), selector), query)
    }

    /// Without the right to look, we suppose so: that costs only a short wait.
    pub(super) fn has_load_balancers(&self) -> Known<bool> {
        let answer = self.look_up(&self.facts.load_balancers, (), |()| Query::LoadBalancers);
        Ok(unless_denied(answer, Some(&true))? == Some(&true))
    }
}
