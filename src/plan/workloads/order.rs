//! Which of a cordoned node's pods go next.

use super::{
    moves::Moves,
    reader::{Known, Reader, all},
    replicas::{Census, restartable},
};
use crate::model::{
    Pod, PodId,
    workloads::{Awaited, Occupancy, Priority, STATEFUL_SET, Taint, Tenant, WorkloadId},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// The scheduler may put it back, and is less likely to while the node is the fuller one.
    ToleratesCordon,
    Ordinary,
    /// The others may need it in order to stop cleanly.
    Critical,
}

fn tier(tenant: &Tenant) -> Tier {
    match tenant.priority {
        Priority::Ordinary if tenant.needs.tolerates(&Taint::CORDON) => Tier::ToleratesCordon,
        Priority::Ordinary => Tier::Ordinary,
        Priority::ClusterCritical | Priority::NodeCritical => Tier::Critical,
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Step {
    pub evict: Vec<PodId>,
    pub restart: Vec<WorkloadId>,
    /// Workloads whose pod stays until a successor is Ready.
    pub held: Vec<WorkloadId>,
    /// Those that the evictions take a Ready pod from.
    pub disturbed: Vec<Awaited>,
}

/// `pods` are those that are still on the node and must move.
pub fn voluntary(reader: &Reader<'_>, moves: &Moves, old: &Occupancy, pods: &[&Pod]) -> Known<Step> {
    let present = || pods.iter().filter_map(|pod| Some((*pod, old.tenant(&pod.id)?)));
    // Only a StatefulSet's pod has no successor yet while it stops.
    let is_placed =
        |it: &Tenant| tier(it) == Tier::ToleratesCordon && it.is_terminating() && !it.belongs_to(STATEFUL_SET);
    let stopping_early = present().any(|(_, tenant)| is_placed(tenant));
    let first = present().filter(|(_, tenant)| !is_placed(tenant)).map(|(_, tenant)| tier(tenant)).min();
    let first = first.filter(|first| !(stopping_early && *first == Tier::Critical));
    let due = present().filter(|(_, tenant)| tenant.awaits_eviction() && Some(tier(tenant)) == first);
    let due = all(due.map(|(pod, tenant)| {
        let (restartable, census) = (restartable(reader, tenant), Census::around(reader, tenant));
        Ok(Some((pod, tenant, restartable?, census?)))
    }))?;
    let (mut step, mut going) = (Step::default(), Vec::new());
    for (pod, tenant, restartable, census) in due {
        let workload = tenant.workload.clone();
        match restartable {
            Some(deployment) if deployment.restarted_at == tenant.restarted_at => step.restart.extend(workload),
            Some(_) => step.held.extend(workload),
            None if pod.budgets.is_empty() && census.is_some_and(|it| it.depends_on(&pod.id.uid, moves, &going)) => {
                step.held.extend(workload)
            }
            None => {
                going.push(&pod.id.uid);
                step.evict.push(pod.id.clone());
                let had = census.filter(|census| census.controller.is_some()).map(Census::ready);
                let (node, since) = (old.host.name.clone(), reader.now);
                step.disturbed.extend(workload.zip(had).map(|(workload, ready)| Awaited {
                    workload,
                    node,
                    ready,
                    since,
                }));
            }
        }
    }
    step.restart.sort();
    step.restart.dedup();
    Ok(step)
}
