//! The cluster: nodes, workloads, a scheduler, disruption budgets and volumes.

use std::sync::Arc;

use smol_str::{SmolStr, format_smolstr};

use super::{Happening, Seconds, State};
use crate::model::{
    Budget, Fault, FaultKind, InstanceId, Node, NodeMarks, NodeName, Nodes, Owner, Pod, PodId, Uid, Volume, Zone,
};

#[derive(Default)]
pub struct Cluster {
    pub nodes: Arc<Nodes>,
    pub workloads: Vec<Workload>,
    /// The node that the daemon runs on.
    pub own_node: Option<NodeName>,
    pods: Vec<SimPod>,
    /// Volumes of pods that are gone, and until when they stay attached.
    detaching: Vec<(InstanceId, Seconds)>,
    /// A pod may be missing, or able to get a node.
    unsettled: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub name: SmolStr,
    /// The index of the group whose nodes it runs on.
    pub group: usize,
    /// With None, each node has a pod of its own that is not started again elsewhere.
    pub replicas: Option<u32>,
    /// Its disruption budget's `maxUnavailable`.
    pub budget: Option<u32>,
    /// Annotated `karpenter.sh/do-not-disrupt`.
    pub pinned: bool,
    /// Its pods do not stop when they are evicted.
    pub stuck: bool,
    /// Where its volume is.
    pub zone: Option<Zone>,
}

struct SimPod {
    serial: u64,
    workload: usize,
    /// Its instance, and when it was scheduled there.
    place: Option<(InstanceId, Seconds)>,
    evicted: Option<Seconds>,
}

impl SimPod {
    fn is_on(&self, id: &InstanceId) -> bool {
        self.place.as_ref().is_some_and(|(instance, _)| instance == id)
    }
}

impl Cluster {
    pub fn add_workload(&mut self, workload: Workload) -> usize {
        self.workloads.push(workload);
        self.unsettled = true;
        self.workloads.len() - 1
    }

    pub fn change_workloads(&mut self, change: impl FnMut(&mut Workload)) {
        self.workloads.iter_mut().for_each(change);
        self.unsettled = true;
    }

    pub fn pods_on(&self, id: &InstanceId) -> usize {
        self.pods.iter().filter(|pod| pod.is_on(id)).count()
    }

    pub fn instances_of(&self, workload: usize) -> impl Iterator<Item = &InstanceId> {
        self.pods.iter().filter(move |pod| pod.workload == workload).filter_map(|pod| Some(&pod.place.as_ref()?.0))
    }

    pub fn has_volumes_on(&self, id: &InstanceId) -> bool {
        self.detaching.iter().any(|(instance, _)| instance == id)
    }

    pub fn change_node(&mut self, id: &InstanceId, change: impl FnOnce(&mut Node)) {
        if self.nodes.contains_key(id) {
            Arc::make_mut(&mut self.nodes).get_mut(id).map(change);
            self.unsettled = true;
        }
    }

    /// The instance has stopped: its pods are gone and its node is no longer Ready.
    pub(super) fn lose(&mut self, id: &InstanceId) {
        self.pods.retain(|pod| !pod.is_on(id));
        self.change_node(id, |node| (node.ready, node.fit_since) = (false, None));
    }

    pub(super) fn forget(&mut self, id: &InstanceId) {
        if self.nodes.contains_key(id) {
            Arc::make_mut(&mut self.nodes).remove(id);
        }
    }

    pub(super) fn instance_of(node: &NodeName) -> InstanceId {
        node.as_str().replacen("node-", "i-", 1).into()
    }

    pub(super) fn unscheduled(&self) -> impl Iterator<Item = Uid> {
        self.pods.iter().filter(|pod| pod.place.is_none()).map(|pod| self.workloads[pod.workload].name.as_str().into())
    }

    pub(super) fn attachments(&self) -> impl Iterator<Item = NodeName> {
        self.detaching.iter().filter_map(|(id, _)| Some(self.nodes.get(id)?.name.clone()))
    }
}

impl State {
    pub(super) fn join(&mut self, at: usize, index: usize) {
        let instance = &mut self.groups[at].instances[index];
        instance.joined = Some(self.now);
        let id = instance.id().clone();
        let node = Node {
            name: id.as_str().replacen("i-", "node-", 1).into(),
            ready: true,
            fit_since: Some(Self::timestamp(self.now)),
            control_plane: false,
            doomed: false,
            scheduled_for_update: false,
            volumes_attached: 0,
            marks: NodeMarks::default(),
        };
        Arc::make_mut(&mut self.cluster.nodes).insert(id.clone(), node);
        for workload in 0..self.cluster.workloads.len() {
            if matches!(self.cluster.workloads[workload], Workload { replicas: None, group, .. } if group == at) {
                let (serial, place) = (self.next_serial(), Some((id.clone(), self.now)));
                self.cluster.pods.push(SimPod { serial, workload, place, evicted: None });
            }
        }
        self.cluster.unsettled = true;
        self.tell(Happening::Joined(id));
    }

    pub(super) fn tick_cluster(&mut self) {
        let mut index = 0;
        while let Some(&SimPod { workload, evicted, .. }) = self.cluster.pods.get(index) {
            let Workload { stuck, ref zone, .. } = self.cluster.workloads[workload];
            let has_volume = zone.is_some();
            if evicted.is_some_and(|evicted| !stuck && self.reached(evicted + self.timings.pod_stop)) {
                let place = self.cluster.pods.remove(index).place.filter(|_| has_volume);
                self.cluster.detaching.extend(place.map(|(id, _)| (id, self.now + self.timings.volume_detach)));
            } else {
                index += 1;
            }
        }
        let detaching = std::mem::take(&mut self.cluster.detaching);
        self.cluster.detaching = detaching.into_iter().filter(|(_, until)| !self.reached(*until)).collect();
        if std::mem::take(&mut self.cluster.unsettled) {
            self.start_missing_pods();
            self.schedule();
        }
    }

    fn start_missing_pods(&mut self) {
        for workload in 0..self.cluster.workloads.len() {
            let Some(replicas) = self.cluster.workloads[workload].replicas else { continue };
            let present =
                self.cluster.pods.iter().filter(|pod| pod.workload == workload && pod.evicted.is_none()).count();
            for _ in present..replicas as usize {
                let serial = self.next_serial();
                self.cluster.pods.push(SimPod { serial, workload, place: None, evicted: None });
            }
        }
    }

    /// To the emptiest node that is Ready and schedulable, and without a soft taint if there is one.
    fn schedule(&mut self) {
        for index in 0..self.cluster.pods.len() {
            let cluster = &self.cluster;
            let Some(pod) = cluster.pods.get(index).filter(|pod| pod.place.is_none()) else { continue };
            let workload = &cluster.workloads[pod.workload];
            let in_reach = self.groups[workload.group]
                .instances
                .iter()
                .filter(|i| workload.zone.as_ref().is_none_or(|zone| *zone == i.member.zone));
            let nodes = in_reach.filter_map(|instance| Some((instance.id(), cluster.nodes.get(instance.id())?)));
            let open = nodes.filter(|(_, node)| node.ready && !node.marks.flags.cordoned && !node.doomed);
            let best = open.min_by_key(|(id, node)| (node.marks.waiting_taint, cluster.pods_on(id)));
            self.cluster.pods[index].place = best.map(|(id, _)| (id.clone(), self.now));
        }
    }

    fn disruptions_allowed(&self, workload: usize) -> Option<u32> {
        let Workload { budget, replicas, .. } = self.cluster.workloads[workload];
        let is_running = |pod: &&SimPod| {
            pod.evicted.is_none()
                && pod.place.as_ref().is_some_and(|(_, since)| since + self.timings.pod_start <= self.now)
        };
        let running: u32 =
            self.cluster.pods.iter().filter(|pod| pod.workload == workload).filter(is_running).map(|_| 1).sum();
        Some(budget?.saturating_sub(replicas.unwrap_or(0).saturating_sub(running)))
    }

    pub(super) fn pods_of(&self, node: &NodeName) -> Vec<Pod> {
        let id = Cluster::instance_of(node);
        let describe = |pod: &SimPod| {
            let workload = &self.cluster.workloads[pod.workload];
            let name = format_smolstr!("{}-{}", workload.name, pod.serial);
            let budget = self
                .disruptions_allowed(pod.workload)
                .map(|disruptions_allowed| Budget { name: workload.name.clone(), disruptions_allowed });
            Pod {
                id: PodId { namespace: "default".into(), uid: name.as_str().into(), name },
                owner: Some(Owner {
                    kind: "ReplicaSet".into(),
                    name: workload.name.clone(),
                    uid: workload.name.as_str().into(),
                }),
                stays: false,
                terminating: pod.evicted.is_some(),
                pinned_by: workload.pinned.then_some("karpenter.sh/do-not-disrupt"),
                budgets: budget.into_iter().collect(),
                volumes: workload.zone.iter().map(|zone| Volume::InZones(vec![zone.clone()])).collect(),
            }
        };
        self.cluster.pods.iter().filter(|pod| pod.is_on(&id)).map(describe).collect()
    }

    pub(super) fn evict(&mut self, pod: &PodId) -> Result<(), Fault> {
        let serial = pod.name.rsplit('-').next().and_then(|serial| serial.parse().ok());
        let Some(index) = self.cluster.pods.iter().position(|pod| Some(pod.serial) == serial && pod.evicted.is_none())
        else {
            return Ok(());
        };
        let SimPod { workload, ref place, .. } = self.cluster.pods[index];
        if self.disruptions_allowed(workload) == Some(0) {
            return Err(Fault::new(FaultKind::Outdated, "the eviction would violate the pod's disruption budget"));
        }
        if let Some((instance, _)) = place.clone() {
            self.tell(Happening::Evicting(instance, workload));
        }
        self.cluster.pods[index].evicted = Some(self.now);
        self.cluster.unsettled = true;
        Ok(())
    }
}
