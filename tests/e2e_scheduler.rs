//! The fit against a real kube-scheduler, on seeded clusters. `tests/e2e/run scheduler` starts the servers.
//!
//! Each cluster has a node `old` with pods that must move. We read it as the daemon does and judge, and then those pods
//! are made again without a node. Where we found each a node, the scheduler must accept that very node. Where we found
//! none, it must fail too.

mod e2e_scheduler {
    pub mod clusters;
}
#[allow(dead_code)]
#[path = "e2e_k8s/support.rs"]
mod support;

use std::{collections::BTreeMap, time::Duration};

use e2e_scheduler::clusters::{self, NAMESPACES, Sketch};
use futures_util::future::join_all;
use minion_manager::{
    k8s::Kube,
    model::workloads::{Misfit, Occupancy},
    plan::fit::{Mover, Scene, Site},
    reconcile::Cluster,
};
use serde_json::{Value, json};
use support::Admin;

const NODES: &str = "/api/v1/nodes";
const RULES: [&str; 10] = [
    "NodeSelector",
    "Volume",
    "Taint",
    "Resource",
    "PodLimit",
    "HostPort",
    "Affinity",
    "AntiAffinity",
    "Repelled",
    "Spread",
];

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn collection(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods", pod["metadata"]["namespace"].as_str().unwrap())
}

async fn remove(admin: &Admin, pod: &Value) {
    admin.delete(&collection(pod), name(pod)).await;
}

/// Makes the pod, and returns the node that the scheduler gives it, or its refusal.
async fn schedule(admin: &Admin, pod: &Value) -> Result<String, String> {
    admin.create(&collection(pod), pod.clone()).await;
    for _ in 0..4000 {
        let seen = admin.get(&collection(pod), name(pod)).await;
        if let Some(node) = seen["spec"]["nodeName"].as_str() {
            return Ok(node.into());
        }
        if seen["status"]["conditions"][0]["reason"] == "Unschedulable" {
            remove(admin, pod).await;
            return Err(seen["status"]["conditions"][0]["message"].to_string());
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the scheduler never judged {}", name(pod));
}

/// The scheduler learns of nodes in order, so once it knows one made just now, it knows all that came before.
async fn catch_up(admin: &Admin, seed: u64) {
    let (node, pod) = clusters::probe(seed);
    admin.create(NODES, node.clone()).await;
    while schedule(admin, &pod).await.is_err() {}
    remove(admin, &pod).await;
    admin.delete(NODES, name(&node)).await;
}

/// The node for each pod by its name, in the order in which they fit.
async fn judge(kube: &Kube) -> Result<Vec<(String, String)>, Misfit> {
    let hosts = kube.hosts().await.unwrap().unwrap();
    let read = join_all(hosts.iter().map(|host| kube.occupancy(&host.name))).await;
    let nodes: Vec<Occupancy> = read.into_iter().map(|node| node.unwrap().unwrap()).collect();
    let (mut sites, mut leaving) = (Vec::new(), Vec::new());
    for Occupancy { host, tenants, .. } in &nodes {
        if host.name.as_str() == "old" {
            sites.push(Site::closed(host, []));
            for tenant in tenants {
                let disks = join_all(tenant.claim_ids().map(async |claim| kube.disk(&claim).await.unwrap().unwrap()));
                leaving.push((tenant, disks.await));
            }
        } else {
            sites.push(if host.open { Site::open(host, tenants) } else { Site::closed(host, tenants) });
        }
    }
    let movers: Vec<_> = leaving.iter().map(|(tenant, disks)| Mover::new(tenant, disks.iter().collect())).collect();
    let namespaces = kube.namespaces().await.unwrap().unwrap();
    let placed = Scene::whole(sites, &namespaces).place(&movers)?;
    Ok(placed
        .iter()
        .map(|(mover, site)| (mover.tenant.id.name.to_string(), nodes[*site].host.name.to_string()))
        .collect())
}

/// Whether the scheduler places them all, given another try for as long as any pod finds a node.
async fn scheduler_places(admin: &Admin, pods: &[Value]) -> bool {
    let mut left: Vec<_> = pods.iter().collect();
    loop {
        let mut refused = Vec::new();
        for pod in &left {
            refused.extend(schedule(admin, pod).await.is_err().then_some(*pod));
        }
        if refused.is_empty() || refused.len() == left.len() {
            return refused.is_empty();
        }
        left = refused;
    }
}

#[tokio::test]
async fn the_fit_agrees_with_the_scheduler() {
    let count: u64 = std::env::var("E2E_CLUSTERS").map_or(60, |count| count.parse().unwrap());
    let (admin, kube) = (Admin::new().await, support::daemon(support::connection("fit")).await);
    for (path, object) in clusters::fixtures() {
        admin.create(&path, object).await;
    }
    let (mut fitted, mut wrongly_blocked, mut blocked_by) = (0, Vec::new(), BTreeMap::<_, u64>::new());
    for seed in 0..count {
        let Sketch { nodes, residents, leaving } = clusters::sketch(seed);
        let on_old = leaving.iter().cloned().map(|mut pod| {
            pod["spec"]["nodeName"] = json!("old");
            pod
        });
        join_all(nodes.iter().map(|node| admin.create(NODES, node.clone()))).await;
        join_all(residents.into_iter().chain(on_old).map(async |pod| admin.create(&collection(&pod), pod).await)).await;
        let verdict = judge(&kube).await;
        join_all(leaving.iter().map(|pod| remove(&admin, pod))).await;
        catch_up(&admin, seed).await;
        match verdict {
            Ok(placed) => {
                fitted += 1;
                for (pod, node) in placed {
                    let pod = clusters::preferring(leaving.iter().find(|it| name(it) == pod).unwrap(), &node);
                    assert_eq!(schedule(&admin, &pod).await, Ok(node), "seed {seed}: {pod}");
                }
            }
            Err(misfit) if scheduler_places(&admin, &leaving).await => wrongly_blocked.push((seed, misfit.to_string())),
            Err(misfit) => {
                let rule = format!("{:?}", misfit.rule);
                *blocked_by.entry(rule.split('(').next().unwrap().to_owned()).or_default() += 1;
            }
        }
        for namespace in NAMESPACES {
            let pods = admin.list(&format!("/api/v1/namespaces/{namespace}/pods")).await;
            join_all(pods.iter().map(|pod| remove(&admin, pod))).await;
        }
        join_all(nodes.iter().map(|node| admin.delete(NODES, name(node)))).await;
    }
    println!(
        "{count} clusters: {fitted} fit, {} wrongly blocked, rightly blocked {blocked_by:?}",
        wrongly_blocked.len()
    );
    assert!(wrongly_blocked.len() * 100 < fitted + wrongly_blocked.len(), "{wrongly_blocked:#?}");
    assert!((count / 4..=count * 3 / 4).contains(&(fitted as u64)), "one answer is rare");
    let unused: Vec<_> = RULES.iter().filter(|rule| !blocked_by.contains_key(**rule)).collect();
    assert!(count < 500 || unused.is_empty(), "no cluster was blocked by {unused:?}");
}
