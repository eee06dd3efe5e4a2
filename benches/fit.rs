//! The time and memory of finding homes for one node's thirty pods, with every pod of the cluster in view. That is the
//! worst case: the daemon reads only the pods that those thirty care about.
//!
//! `cargo bench --no-default-features --bench fit`. Memory is read from `/proc`, on Linux only.

mod memory;

use std::time::Instant;

use minion_manager::{
    model::workloads::Namespaces,
    plan::fit::{Mover, Scene, Site},
    sim::crowd,
};

/// From small to large, so that each peak of memory is its own.
const NODES: [usize; 3] = [50, 500, 5_000];

fn main() {
    println!("{:>7} {:>8} {:>10} {:>10}", "nodes", "pods", "ms", "MiB added");
    let before = memory::kib("VmRSS");
    for nodes in NODES {
        let cluster = crowd(nodes);
        let (old, others) = cluster.split_first().expect("there are nodes");
        let movers: Vec<_> = old.tenants.iter().map(|tenant| Mover::new(tenant, Vec::new())).collect();
        let (began, namespaces) = (Instant::now(), Namespaces::new());
        let sites = others.iter().map(|node| Site::open(&node.host, &node.tenants)).collect();
        let placed = Scene::whole(sites, &namespaces).place(&movers).expect("the pods fit");
        let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
        assert_eq!(placed.len(), movers.len());
        println!("{nodes:>7} {:>8} {milliseconds:>10.1} {:>10}", nodes * movers.len(), memory::mib_added(before));
    }
}
