//! What the cluster does: nodes join, pods are scheduled and stop, and disruption budgets hold evictions back.

use std::sync::Arc;

use super::{Cluster, Happening, Instance, Seconds, SimPod, State, Workload};
use crate::model::{Budget, Fault, FaultKind, Node, NodeMarks, NodeName, Owner, Pod, PodId, Volume};

impl State {
    pub(super) fn join(&mut self, at: usize, index: usize) {
        let instance = &mut self.groups[at].instances[index];
        instance.joined = Some(self.now);
        let id = instance.id().clone();
        let node = Node {
            name: id.as_str().replacen("i-", "node-", 1).into(),
            ready: true,
            fit_since: Some(Self::timestamp(self.now)),
            control_plane: self.groups[at].tags.contains_key("k8s.io/role/control-plane"),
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
            let is_done = self.cluster.habits(workload).job_until.is_some_and(|end| self.reached(end));
            if is_done || evicted.is_some_and(|evicted| !stuck && self.reached(evicted + self.timings.pod_stop)) {
                let pod = self.cluster.pods.remove(index);
                let (name, until) = (self.cluster.pod_id(&pod).name, self.now + self.timings.volume_detach);
                self.cluster.detaching.extend(pod.place.filter(|_| has_volume).map(|(id, _)| (id, name, until)));
                self.cluster.unsettled |= self.cluster.habits(workload).cpu > 0;
            } else {
                index += 1;
            }
        }
        let detaching = std::mem::take(&mut self.cluster.detaching);
        self.cluster.detaching = detaching.into_iter().filter(|(.., until)| !self.reached(*until)).collect();
        if std::mem::take(&mut self.cluster.unsettled) {
            self.start_missing_pods();
            self.schedule();
        }
    }

    fn start_missing_pods(&mut self) {
        for workload in 0..self.cluster.workloads.len() {
            let is_done = self.cluster.habits(workload).job_until.is_some_and(|end| self.reached(end));
            let Some(replicas) = self.cluster.workloads[workload].replicas.filter(|_| !is_done) else { continue };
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
            let in_reach = self.reach_of(pod.workload).filter(|it| self.has_room(it, pod.workload, |_| true));
            let nodes = in_reach.filter_map(|instance| Some((instance.id(), cluster.nodes.get(instance.id())?)));
            let open = nodes.filter(|(_, node)| node.ready && !node.marks.flags.cordoned && !node.doomed);
            let best = open.min_by_key(|(id, node)| (node.marks.waiting_taint, cluster.pods_on(id)));
            self.cluster.pods[index].place = best.map(|(id, _)| (id.clone(), self.now));
        }
    }

    /// The instances that a workload's selectors and volume allow.
    pub fn reach_of(&self, workload: usize) -> impl Iterator<Item = &Instance> {
        let (Workload { group, zone, .. }, habits) = (&self.cluster.workloads[workload], self.cluster.habits(workload));
        let groups = if habits.roams { &self.groups[..] } else { &self.groups[*group..=*group] };
        groups.iter().flat_map(|group| &group.instances).filter(move |instance| {
            zone.as_ref().is_none_or(|zone| *zone == instance.member.zone)
                && (!habits.licensed || self.cluster.licensed.contains(instance.id()))
        })
    }

    /// In thousandths of a core.
    pub(super) fn cpu_of(&self, instance: &Instance) -> u64 {
        self.catalog.types.get(&instance.member.instance_type).map_or(0, |(size, _)| u64::from(size.vcpus) * 1000)
    }

    /// Whether one more of the workload's pods fits beside those of the instance's that `counts`.
    pub fn has_room(&self, instance: &Instance, workload: usize, counts: impl Fn(&SimPod) -> bool) -> bool {
        let present = self.cluster.pods.iter().filter(|pod| pod.is_on(instance.id()) && counts(pod));
        let cpu = |workload| self.cluster.habits(workload).cpu;
        cpu(workload) == 0 || present.map(|pod| cpu(pod.workload)).sum::<u64>() + cpu(workload) <= self.cpu_of(instance)
    }

    /// When it becomes Ready, if it has a node.
    pub fn ready_at(&self, pod: &SimPod) -> Option<Seconds> {
        let warm_up = self.cluster.habits(pod.workload).warm_up;
        Some((pod.place.as_ref()?.1 + self.timings.pod_start).saturating_add(warm_up))
    }

    pub fn is_ready(&self, pod: &SimPod) -> bool {
        pod.evicted.is_none() && self.ready_at(pod).is_some_and(|at| at <= self.now)
    }

    pub fn ready_pods(&self, workload: usize) -> impl Iterator<Item = &SimPod> {
        self.cluster.pods.iter().filter(move |pod| pod.workload == workload && self.is_ready(pod))
    }

    fn disruptions_allowed(&self, workload: usize) -> Option<u32> {
        let Workload { budget, replicas, .. } = self.cluster.workloads[workload];
        let running = || self.ready_pods(workload).map(|_| 1).sum();
        Some(budget?.saturating_sub(replicas.unwrap_or(0).saturating_sub(running())))
    }

    pub(super) fn pods_of(&self, node: &NodeName) -> Vec<Pod> {
        let id = Cluster::instance_of(node);
        let describe = |pod: &SimPod| {
            let workload = &self.cluster.workloads[pod.workload];
            let budget = self
                .disruptions_allowed(pod.workload)
                .map(|disruptions_allowed| Budget { name: workload.name.clone(), disruptions_allowed });
            Pod {
                id: self.cluster.pod_id(pod),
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
        let SimPod { serial, workload, ref place, .. } = self.cluster.pods[index];
        if self.disruptions_allowed(workload) == Some(0) {
            return Err(Fault::new(FaultKind::Outdated, "the eviction would violate the pod's disruption budget"));
        }
        if let Some((instance, _)) = place.clone() {
            self.cluster.last_evicted = serial;
            self.tell(Happening::Evicting(instance, workload));
        }
        self.cluster.pods[index].evicted = Some(self.now);
        self.cluster.unsettled = true;
        Ok(())
    }
}
