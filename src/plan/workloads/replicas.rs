//! A pod among its workload's other pods: whether it is the last Ready one, or the only one.

use super::{
    moves::Moves,
    reader::{Known, Reader},
};
use crate::model::{
    Uid,
    workloads::{Controller, DEPLOYMENT, HOSTNAME, JOB, Replicas, Selector, Tenant, WorkloadId},
};

/// Labels that all the pods of a workload commonly share. They narrow the search when its own selector is unknown.
const SHARED_LABELS: [&str; 4] = ["app", "app.kubernetes.io/instance", "app.kubernetes.io/name", "k8s-app"];

#[derive(Clone, Copy)]
pub(super) struct Census<'a> {
    /// None if its wishes cannot be read.
    pub controller: Option<&'a Controller>,
    pub replicas: &'a Replicas,
}

impl<'a> Census<'a> {
    /// None for a pod that serves nobody, and for one of a Job.
    pub fn around(reader: &Reader<'a>, tenant: &Tenant) -> Known<Option<Self>> {
        let Some(workload) = tenant.workload.as_ref().filter(|it| tenant.ready && it.kind != JOB) else {
            return Ok(None);
        };
        let controller = reader.controller(workload)?;
        let shared = || Selector::of(tenant.labels.iter().filter(|(key, _)| SHARED_LABELS.contains(key)));
        let selector = controller.map_or_else(shared, |controller| controller.selector.clone());
        Ok(reader.replicas(workload, selector)?.map(|replicas| Self { controller, replicas }))
    }

    /// None if its wishes cannot be read.
    pub fn of(reader: &Reader<'a>, workload: &WorkloadId) -> Known<Option<Self>> {
        let controller = reader.controller(workload)?;
        let Some(Controller { selector, .. }) = controller else { return Ok(None) };
        Ok(reader.replicas(workload, selector.clone())?.map(|replicas| Self { controller, replicas }))
    }

    pub fn wanted(self) -> u32 {
        self.controller.map_or(self.replicas.present, |controller| controller.wanted)
    }

    pub fn ready(self) -> u32 {
        let reported = self.controller.filter(|_| self.replicas.partial).map_or(0, |controller| controller.ready);
        reported.max(self.replicas.ready.len().try_into().unwrap_or(u32::MAX))
    }

    /// Whether a workload of several replicas would have no Ready pod left to count on, once `going` have gone too.
    pub fn depends_on(self, pod: &Uid, moves: &Moves, going: &[&Uid]) -> bool {
        let is_going = |uid: &Uid| uid == pod || going.contains(&uid) || moves.evicted.contains(uid);
        self.wanted() > 1 && self.replicas.ready.iter().all(|(uid, node)| is_going(uid) || moves.doomed.contains(node))
    }
}

/// The pod's Deployment, if the pod is moved by restarting that. Its new pod must be able to run beside it.
pub fn restartable<'a>(reader: &Reader<'a>, tenant: &Tenant) -> Known<Option<&'a Controller>> {
    let may_surge = reader.flags.restart_single_replicas
        && tenant.ready
        && tenant.needs.anti_affinity.iter().all(|term| {
            term.topology == HOSTNAME || !term.selector.as_ref().is_some_and(|it| it.matches(&tenant.labels))
        });
    let Some(workload) = tenant.workload.as_ref().filter(|it| may_surge && it.kind == DEPLOYMENT) else {
        return Ok(None);
    };
    let (controller, disks) = (reader.controller(workload), reader.disks(tenant.claim_ids()));
    let shares_disks = !disks?.iter().any(|disk| disk.exclusive);
    Ok(controller?.filter(|controller| controller.wanted == 1 && controller.surges && shares_disks))
}
