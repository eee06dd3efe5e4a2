//! Nodes and pods for the table tests, and a cluster that answers what the rules ask.

use super::{Known, Reader, Unknown};
use crate::model::{Fault, FaultKind, Node, NodeMarks, Nodes, Pod, PodId, SignedDuration, Timestamp, workloads::*};

pub const GIB: u64 = Resources::UNIT << 30;

/// Two cores, 8 GiB and ten pods, in zone a.
pub fn host(name: &str, labels: &[(&str, &str)]) -> Host {
    let mut all = Labels::from_iter([(HOSTNAME, name), (ZONE, "a")]);
    labels.iter().for_each(|(key, value)| all.set(key, Some(value)));
    let allocatable = Resources::from_iter([(CPU, 2000), (MEMORY, 8 * GIB), (PODS, 10_000)]);
    Host { name: name.into(), labels: all, taints: Vec::new(), allocatable, open: true, kept_by: None }
}

pub fn node(name: &str, tenants: impl IntoIterator<Item = Tenant>) -> Occupancy {
    let tenants = tenants.into_iter().map(|tenant| Tenant { node: name.into(), ..tenant }).collect();
    Occupancy { host: host(name, &[]), tenants }
}

pub fn labelled(mut node: Occupancy, key: &str, value: &str) -> Occupancy {
    node.host.labels.set(key, Some(value));
    node
}

pub fn taint(key: &str) -> Taint {
    Taint { key: key.into(), ..Taint::CORDON }
}

pub fn workload(name: &str) -> WorkloadId {
    WorkloadId { namespace: "shop".into(), kind: DEPLOYMENT.into(), name: name.into() }
}

/// A Ready pod without demands. `web-1` belongs to the Deployment `web`.
pub fn tenant(name: &str) -> Tenant {
    let app = name.split('-').next().unwrap();
    Tenant {
        id: PodId { namespace: "shop".into(), name: name.into(), uid: name.into() },
        node: "".into(),
        labels: Labels::from_iter([("app", app)]),
        workload: Some(workload(app)),
        stays: false,
        ready: true,
        priority: Priority::Ordinary,
        created: Timestamp::UNIX_EPOCH,
        stops_by: None,
        restarted_at: None,
        claims: Vec::new(),
        needs: Needs::default(),
    }
}

pub fn changed(name: &str, change: impl FnOnce(&mut Tenant)) -> Tenant {
    let mut tenant = tenant(name);
    change(&mut tenant);
    tenant
}

pub fn daemon(name: &str) -> Tenant {
    changed(name, |it| it.stays = true)
}

pub fn using(name: &str, millicores: u64) -> Tenant {
    changed(name, |it| it.needs.requests.set(CPU, millicores))
}

pub fn selecting(key: &str, value: &str) -> NodeSelector {
    NodeSelector(vec![Selector::of([(key, value)])])
}

pub fn term(app: &str, topology: &str) -> PodTerm {
    let selector = Some(Selector::of([("app", app)]));
    PodTerm { topology: topology.into(), selector, namespaces: vec!["shop".into()], namespace_selector: None }
}

pub fn spread(app: &str, topology: &str) -> Spread {
    let (topology, selector) = (topology.into(), Selector::of([("app", app)]));
    Spread { topology, selector, max_skew: 1, min_domains: 1, honours_affinity: true, honours_taints: false }
}

/// The node's pods as a drain reads them, without budgets.
pub fn pods(node: &Occupancy) -> Vec<Pod> {
    let pod = |tenant: &Tenant| Pod {
        id: tenant.id.clone(),
        owner: None,
        stays: tenant.stays,
        terminating: tenant.is_terminating(),
        pinned_by: None,
        budgets: Vec::new(),
        volumes: Vec::new(),
    };
    node.tenants.iter().map(pod).collect()
}

#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<Occupancy>,
    /// Any other workload wants as many pods as it has.
    pub controllers: Vec<(WorkloadId, Controller)>,
    /// Each is bound to the claim of its own name.
    pub disks: Vec<Disk>,
    pub attached: Attached,
    pub load_balancers: bool,
    /// We have only the rights of version 0.1.
    pub old_rights: bool,
    pub flags: WorkloadFlags,
    pub now: Timestamp,
}

impl Cluster {
    pub fn of(nodes: impl IntoIterator<Item = Occupancy>) -> Self {
        Self { nodes: nodes.into_iter().collect(), ..Self::default() }
    }

    /// Runs the rule until it has all that it asks for. Returns its verdict, and what was read.
    pub fn judge<T>(&self, rule: impl Fn(&Reader<'_>) -> Known<T>) -> (T, Vec<Query>) {
        let (mut facts, mut read) = (WorkloadFacts { answered: true, ..WorkloadFacts::default() }, Vec::new());
        let watched = |node: &Occupancy| Node {
            name: node.host.name.clone(),
            ready: true,
            fit_since: None,
            control_plane: false,
            doomed: false,
            scheduled_for_update: false,
            volumes_attached: 0,
            marks: NodeMarks::default(),
        };
        let nodes: Nodes = self.nodes.iter().map(|node| (node.host.name.as_str().into(), watched(node))).collect();
        loop {
            let reader = Reader::new(&facts, &self.flags, &nodes, self.now);
            match rule(&reader) {
                Ok(verdict) => return (verdict, read),
                Err(unknown) => assert_eq!(unknown, Unknown::Unread),
            }
            for query in reader.take_queries() {
                self.answer(&mut facts, query.clone());
                read.push(query);
            }
        }
    }

    fn tenants(&self) -> impl Iterator<Item = &Tenant> {
        self.nodes.iter().flat_map(|node| &node.tenants)
    }

    fn if_allowed<T>(&self, value: T) -> Result<Option<T>, Fault> {
        if self.old_rights { Err(Fault::new(FaultKind::Denied, "forbidden")) } else { Ok(Some(value)) }
    }

    fn answer(&self, facts: &mut WorkloadFacts, query: Query) {
        let (now, trust) = (self.now, SignedDuration::ZERO);
        let pods_of = |workload: &WorkloadId| -> Vec<_> {
            self.tenants().filter(|tenant| tenant.workload.as_ref() == Some(workload)).collect()
        };
        match query {
            Query::Occupancy(name) => {
                let node = self.nodes.iter().find(|node| node.host.name == name).cloned();
                facts.occupancy.learn(name, Ok(node), now, trust)
            }
            Query::Hosts => {
                facts.hosts.learn((), Ok(Some(self.nodes.iter().map(|it| it.host.clone()).collect())), now, trust)
            }
            Query::Peers(peers) => {
                let found = self.tenants().filter(|tenant| match &peers {
                    Peers::Selected(_, selector) => selector.matches(&tenant.labels),
                    Peers::Repelling => !tenant.needs.anti_affinity.is_empty(),
                });
                let found = found.cloned().collect();
                facts.peers.learn(peers, Ok(Some(found)), now, trust)
            }
            Query::Namespaces => facts.namespaces.learn((), self.if_allowed(Namespaces::new()), now, trust),
            Query::Disk(claim) => {
                let disk = self.disks.iter().find(|disk| disk.name == claim.name).cloned();
                facts.disks.learn(claim, Ok(disk), now, trust)
            }
            Query::Attached => facts.attached.learn((), Ok(Some(self.attached.clone())), now, trust),
            Query::Controller(workload) => {
                let given = self.controllers.iter().find(|(id, _)| *id == workload).map(|(_, it)| it.clone());
                let usual =
                    Controller { wanted: pods_of(&workload).len() as u32, surges: true, ..Controller::default() };
                facts.controllers.learn(workload, self.if_allowed(given.unwrap_or(usual)), now, trust)
            }
            Query::Replicas(workload, selector) => {
                let pods = pods_of(&workload);
                let ready = pods.iter().filter(|pod| pod.ready && !pod.is_terminating());
                let ready = ready.map(|pod| (pod.id.uid.clone(), pod.node.clone())).collect();
                let replicas = Replicas { present: pods.len() as u32, ready, partial: false };
                facts.replicas.learn((workload, selector), Ok(Some(replicas)), now, trust)
            }
            Query::LoadBalancers => facts.load_balancers.learn((), self.if_allowed(self.load_balancers), now, trust),
        }
    }
}
