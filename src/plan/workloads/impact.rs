//! What draining a node would do to its workloads, for previews.

use itertools::Itertools;

use super::{
    reader::{Known, Reader, all},
    replicas::{Census, restartable},
};
use crate::model::{
    Pod,
    workloads::{Impact, Occupancy},
};

pub fn of_drain(reader: &Reader<'_>, old: &Occupancy, pods: &[Pod]) -> Known<Vec<Impact>> {
    let serving = old.to_evict().filter(|tenant| tenant.ready).map(|tenant| (tenant, tenant.workload.clone()));
    let one_of_each = serving.sorted_by(|one, other| one.1.cmp(&other.1)).dedup_by(|one, other| one.1 == other.1);
    all(one_of_each.map(|(tenant, workload)| {
        let (restartable, census) = (restartable(reader, tenant), Census::around(reader, tenant)?);
        let Some((workload, census)) = workload.zip(census) else { return Ok(None) };
        let budget = pods.iter().find(|pod| pod.id == tenant.id).and_then(|pod| pod.budgets.first());
        Ok(match restartable? {
            Some(_) => Some(Impact::Restarted(workload)),
            None if census.replicas.ready.iter().any(|(_, node)| *node != old.host.name) => None,
            None if census.wanted() <= 1 => Some(Impact::OnlyReplica(workload)),
            None if budget.is_some_and(|it| it.disruptions_allowed >= census.ready()) => {
                Some(Impact::AllAtOnce(workload))
            }
            None => Some(Impact::OneByOne(workload)),
        })
    }))
}
