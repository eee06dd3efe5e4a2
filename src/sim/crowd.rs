//! A cluster that is full of demanding pods, for measuring the fit.

use smol_str::format_smolstr;

use super::State;
use crate::model::{
    PodId, Timestamp,
    workloads::{
        CPU, DEPLOYMENT, HOSTNAME, Host, Labels, MEMORY, Needs, Occupancy, PODS, PodTerm, Priority, Resources,
        Selector, Spread, Tenant, WorkloadId, ZONE,
    },
};

const PODS_A_NODE: usize = 30;
const REPLICAS: usize = 30;
const GIB: u64 = Resources::UNIT << 30;

/// Nodes of thirty pods. Each pod avoids its workload's other nodes, and is spread over the zones with them.
pub fn crowd(nodes: usize) -> Vec<Occupancy> {
    let occupancy = |node| {
        let host = host(node);
        Occupancy { tenants: (0..PODS_A_NODE).map(|place| tenant(&host, node, place)).collect(), host }
    };
    (0..nodes).map(occupancy).collect()
}

fn host(node: usize) -> Host {
    let name = format_smolstr!("node-{node}");
    Host {
        labels: Labels::from_iter([(HOSTNAME, name.as_str()), (ZONE, State::ZONES[node % State::ZONES.len()])]),
        name: name.as_str().into(),
        taints: Vec::new(),
        allocatable: Resources::from_iter([(CPU, 4000), (MEMORY, 16 * GIB), (PODS, 110 * Resources::UNIT)]),
        open: true,
        kept_by: None,
    }
}

fn tenant(host: &Host, node: usize, place: usize) -> Tenant {
    let app = format_smolstr!("app-{}-{place}", node / REPLICAS);
    let (name, own_kind) = (format_smolstr!("{app}-{node}"), Selector::of([("app", app.as_str())]));
    let apart = PodTerm {
        topology: HOSTNAME.into(),
        selector: Some(own_kind.clone()),
        namespaces: vec!["shop".into()],
        namespace_selector: None,
    };
    let even = Spread {
        topology: ZONE.into(),
        selector: own_kind,
        max_skew: 1,
        min_domains: 1,
        honours_affinity: true,
        honours_taints: false,
    };
    Tenant {
        id: PodId { namespace: "shop".into(), uid: name.as_str().into(), name },
        node: host.name.clone(),
        labels: Labels::from_iter([("app", app.as_str())]),
        workload: Some(WorkloadId { namespace: "shop".into(), kind: DEPLOYMENT.into(), name: app }),
        stays: false,
        ready: true,
        priority: Priority::Ordinary,
        created: Timestamp::UNIX_EPOCH,
        stops_by: None,
        restarted_at: None,
        claims: Vec::new(),
        needs: Needs {
            requests: Resources::from_iter([(CPU, 100), (MEMORY, GIB / 4)]),
            anti_affinity: vec![apart],
            spread: vec![even],
            ..Needs::default()
        },
    }
}
