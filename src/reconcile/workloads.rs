//! Reading what the rules for workloads ask about.

use super::{memory::Memory, ports::Cluster, reads::Round};
use crate::model::{
    Facts, Fault, FaultKind, News, SignedDuration, Timestamp,
    workloads::{Query, WorkloadFacts},
};

/// The list of all nodes is kept this long for each of them: next to no time in a small cluster, and 50 s in the largest.
const HOSTS_LIFETIME_PER_NODE: SignedDuration = SignedDuration::from_millis(10);

pub(super) fn ask<'a>(round: &mut Round<'_, 'a>, cluster: &'a impl Cluster, query: Query) {
    macro_rules! read {
        ($what:literal, $facts:ident[$key:expr], $read:expr) => {
            round.one_if_any($what, $key, |memory| &mut memory.survey.workloads.$facts, $read)
        };
    }
    match query {
        Query::Occupancy(node) => {
            read!("a node and its pods", occupancy[node], async move |it| cluster.occupancy(it).await)
        }
        Query::Peers(which) => read!("the pods of an affinity", peers[which], async move |it| cluster.peers(it).await),
        Query::Namespaces => read!("the namespaces", namespaces[()], async move |()| cluster.namespaces().await),
        Query::Disk(claim) => read!("a pod's volume", disks[claim], async move |it| cluster.disk(it).await),
        Query::Attached => read!("the attached volumes", attached[()], async move |()| cluster.attached().await),
        Query::Controller(id) => read!("a workload", controllers[id], async move |it| cluster.controller(it).await),
        Query::Replicas(id, among) => {
            read!("a workload's pods", replicas[(id, among)], async move |(id, among)| cluster
                .replicas_of(id, among)
                .await)
        }
        Query::LoadBalancers => {
            read!("the Services and Ingresses", load_balancers[()], async move |()| cluster.has_load_balancers().await)
        }
        Query::Hosts => round.lasting(
            "the list of all nodes",
            vec![()],
            SignedDuration::ZERO,
            |memory| &mut memory.survey.workloads.hosts,
            async move |_| vec![((), cluster.hosts().await)],
        ),
    }
}

/// Before a pass.
pub(super) fn expire(memory: &mut Memory, now: Timestamp) {
    let WorkloadFacts { mut hosts, reported, .. } = std::mem::take(&mut memory.survey.workloads);
    let nodes = i32::try_from(memory.snapshot.nodes.len()).unwrap_or(i32::MAX);
    hosts.expire(now, |(), found| HOSTS_LIFETIME_PER_NODE.saturating_mul(if found { nodes } else { 0 }));
    hosts.sweep();
    memory.survey.workloads = WorkloadFacts { answered: true, hosts, reported, ..WorkloadFacts::default() };
}

/// The planner does without the rights that version 0.1 did not need, so no wait tells of them. This does, once each.
pub(super) fn report_missing_rights(memory: &mut Memory) {
    fn denied<K: Ord, V>(facts: &Facts<K, V>) -> impl Iterator<Item = &Fault> {
        facts.faults().filter(|fault| fault.kind == FaultKind::Denied)
    }
    let WorkloadFacts { controllers, namespaces, load_balancers, reported, .. } = &mut memory.survey.workloads;
    for fault in denied(controllers).chain(denied(namespaces)).chain(denied(load_balancers)) {
        // The rest of the text names the object.
        let attempt = fault.text.split(':').next().unwrap_or_default();
        if reported.insert(attempt.into()) {
            memory.report.cluster_news.push(News::MissingRight(attempt.into()));
        }
    }
}
