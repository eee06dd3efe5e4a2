//! The simulated nodes, pods and controllers as the rules for workloads read them.

use smol_str::SmolStr;

use super::{Cluster, Instance, SimPod, State};
use crate::model::{
    Answer, Fault, FaultKind, NodeName,
    workloads::{
        Attached, CPU, ClaimId, Controller, DEPLOYMENT, Disk, HOSTNAME, Host, INSTANCE_TYPE, JOB, Labels, Needs,
        NodeSelector, Occupancy, PODS, Priority, Replicas, Resources, Selector, Tenant, WorkloadId, ZONE,
    },
};

const GROUP: &str = "group";
const LICENCE: (&str, &str) = ("licence", "yes");

impl State {
    fn host(&self, group: usize, instance: &Instance) -> Option<Host> {
        let node = self.cluster.nodes.get(instance.id())?;
        let labels = [
            (HOSTNAME, node.name.as_str()),
            (ZONE, instance.member.zone.as_str()),
            (INSTANCE_TYPE, instance.member.instance_type.as_str()),
            (GROUP, self.groups[group].name.as_str()),
        ];
        Some(Host {
            name: node.name.clone(),
            labels: labels
                .into_iter()
                .chain(self.cluster.licensed.contains(instance.id()).then_some(LICENCE))
                .collect(),
            taints: Vec::new(),
            allocatable: Resources::from_iter([(CPU, self.cpu_of(instance)), (PODS, u64::MAX)]),
            open: node.ready && !node.marks.flags.cordoned && !node.doomed,
            kept_by: None,
        })
    }

    fn members(&self) -> impl Iterator<Item = (usize, &Instance)> {
        self.groups.iter().enumerate().flat_map(|(at, group)| group.instances.iter().map(move |it| (at, it)))
    }

    pub(super) fn hosts(&self) -> Vec<Host> {
        self.members().filter_map(|(group, instance)| self.host(group, instance)).collect()
    }

    pub(super) fn occupancy(&self, node: &NodeName) -> Option<Occupancy> {
        let id = Cluster::instance_of(node);
        let (group, index) = self.locate(&id)?;
        let instance = &self.groups[group].instances[index];
        let tenants = self.cluster.pods.iter().filter(|pod| pod.is_on(&id)).map(|pod| self.tenant(pod, node)).collect();
        Some(Occupancy { host: self.host(group, instance)?, tenants })
    }

    fn tenant(&self, pod: &SimPod, node: &NodeName) -> Tenant {
        let (workload, habits) = (&self.cluster.workloads[pod.workload], self.cluster.habits(pod.workload));
        let id = self.cluster.pod_id(pod);
        let kind = if habits.job_until.is_some() { JOB } else { DEPLOYMENT };
        let owner = WorkloadId { namespace: id.namespace.clone(), kind: kind.into(), name: workload.name.clone() };
        let own_group = (!habits.roams).then(|| (GROUP, self.groups[workload.group].name.as_str()));
        let selector = Selector::of(own_group.into_iter().chain(habits.licensed.then_some(LICENCE)));
        Tenant {
            node: node.clone(),
            labels: Labels::default(),
            workload: workload.replicas.map(|_| owner),
            stays: false,
            ready: self.is_ready(pod),
            priority: Priority::Ordinary,
            created: Self::timestamp(pod.place.as_ref().map_or(0, |(_, since)| *since)),
            stops_by: pod.evicted.map(|at| Self::timestamp(at + self.timings.pod_stop)),
            restarted_at: None,
            claims: workload.zone.iter().map(|_| id.name.clone()).collect(),
            needs: Needs {
                requests: Resources::from_iter([(CPU, habits.cpu)]),
                nodes: vec![NodeSelector(vec![selector])],
                inscrutable: workload.replicas.is_none(),
                ..Needs::default()
            },
            id,
        }
    }

    fn workload_named(&self, name: &str) -> Option<usize> {
        self.cluster.workloads.iter().position(|workload| workload.name == name)
    }

    /// Each pod has a claim and a volume of its own name.
    pub(super) fn disk(&self, claim: &ClaimId) -> Option<Disk> {
        let (workload, _) = claim.name.rsplit_once('-')?;
        let zone = &self.cluster.workloads[self.workload_named(workload)?].zone;
        let nodes = zone.iter().map(|zone| NodeSelector(vec![Selector::of([(ZONE, zone.as_str())])])).collect();
        Some(Disk { name: claim.name.clone(), nodes, exclusive: true })
    }

    /// Only the volumes that are being detached, since no other is asked about.
    pub(super) fn attached(&self) -> Attached {
        let mut attached = Attached::new();
        for (instance, volume, _) in &self.cluster.detaching {
            if let Some(node) = self.cluster.nodes.get(instance) {
                attached.entry(node.name.clone()).or_default().push(SmolStr::clone(volume));
            }
        }
        attached
    }

    pub(super) fn controller(&self, workload: &WorkloadId) -> Answer<Controller> {
        if self.cluster.old_rights {
            return Err(Fault::new(FaultKind::Denied, "cannot get deployments: it is forbidden"));
        }
        let wanted = self.workload_named(&workload.name).and_then(|at| self.cluster.workloads[at].replicas);
        Ok(wanted.map(|wanted| Controller { wanted, ..Controller::default() }))
    }

    pub(super) fn replicas(&self, workload: &WorkloadId) -> Option<Replicas> {
        let at = self.workload_named(&workload.name)?;
        let with_node = |pod: &SimPod| {
            Some((self.cluster.pod_id(pod).uid, self.cluster.nodes.get(&pod.place.as_ref()?.0)?.name.clone()))
        };
        Some(Replicas {
            present: self.cluster.pods.iter().filter(|pod| pod.workload == at).map(|_| 1).sum(),
            ready: self.ready_pods(at).filter_map(with_node).collect(),
            partial: false,
        })
    }
}
