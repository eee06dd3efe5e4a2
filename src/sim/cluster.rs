//! The cluster: its nodes, workloads, pods and volumes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use smol_str::{SmolStr, format_smolstr};

use super::Seconds;
use crate::model::{InstanceId, Node, NodeName, Nodes, PodId, Uid, Zone};

#[derive(Default)]
pub struct Cluster {
    pub nodes: Arc<Nodes>,
    pub workloads: Vec<Workload>,
    /// The node that the daemon runs on.
    pub own_node: Option<NodeName>,
    /// The daemon has only the RBAC rights of version 0.1.
    pub old_rights: bool,
    pub(super) pods: Vec<SimPod>,
    /// For the workloads that have any, by index.
    pub(super) habits: BTreeMap<usize, Habits>,
    /// The nodes that somebody has labelled by hand.
    pub(super) licensed: BTreeSet<InstanceId>,
    /// The serial number of the pod whose eviction was last accepted.
    pub(super) last_evicted: u64,
    /// Volumes of pods that are gone, by the pod's name, and until when they stay attached.
    pub(super) detaching: Vec<(InstanceId, SmolStr, Seconds)>,
    /// A pod may be missing, or able to get a node.
    pub(super) unsettled: bool,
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

/// More about a [`Workload`], whose fields are fixed.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Habits {
    /// What each pod requests, in thousandths of a core.
    pub cpu: u64,
    /// It selects a label that only nodes labelled by hand have.
    pub licensed: bool,
    /// It runs on the nodes of every group.
    pub roams: bool,
    /// How much longer than others its pods take to become Ready.
    pub warm_up: Seconds,
    /// It is a Job, which is done at this time.
    pub job_until: Option<Seconds>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SimPod {
    pub serial: u64,
    pub workload: usize,
    /// Its instance, and when it was scheduled there.
    pub place: Option<(InstanceId, Seconds)>,
    pub evicted: Option<Seconds>,
}

impl SimPod {
    pub fn is_on(&self, id: &InstanceId) -> bool {
        self.place.as_ref().is_some_and(|(instance, _)| instance == id)
    }
}

impl Cluster {
    pub fn add_workload(&mut self, workload: Workload) -> usize {
        self.workloads.push(workload);
        self.unsettled = true;
        self.workloads.len() - 1
    }

    pub fn habits(&self, workload: usize) -> Habits {
        self.habits.get(&workload).copied().unwrap_or_default()
    }

    pub fn change_habits(&mut self, workload: usize, change: impl FnOnce(&mut Habits)) {
        change(self.habits.entry(workload).or_default());
        self.unsettled = true;
    }

    /// Labels the node by hand.
    pub fn license(&mut self, id: InstanceId) {
        self.licensed.insert(id);
        self.unsettled = true;
    }

    pub fn pods(&self) -> &[SimPod] {
        &self.pods
    }

    /// The pod that a [`Happening::Evicting`] is about.
    pub fn being_evicted(&self) -> Option<&SimPod> {
        self.pods.iter().find(|pod| pod.serial == self.last_evicted)
    }

    pub(super) fn pod_id(&self, pod: &SimPod) -> PodId {
        let name = format_smolstr!("{}-{}", self.workloads[pod.workload].name, pod.serial);
        PodId { namespace: "default".into(), uid: name.as_str().into(), name }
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
        self.detaching.iter().any(|(instance, ..)| instance == id)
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
        self.detaching.iter().filter_map(|(id, ..)| Some(self.nodes.get(id)?.name.clone()))
    }
}
