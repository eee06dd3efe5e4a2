//! The [`Cluster`] port.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::{core::v1 as core, storage::v1::VolumeAttachment};
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};

use super::{Kube, marks, pod::live_owner};
use crate::{
    model::{
        Answer, ExtrasByNode, Fault, FaultKind, Market, Marking, NodeName, Nodes, Pod, PodId, Uid, tally,
        workloads::{
            Attached, ClaimId, Controller, Disk, Host, Namespaces, Occupancy, Peers, Replicas, Selector, Tenant,
            WorkloadId,
        },
    },
    reconcile::{Answers, Cluster},
};

/// The kubelet and the controllers write to nodes too, and most of all to new ones.
const MARK_RETRIES: usize = 4;
const OWN_NODE_RETRY: Duration = Duration::from_secs(60);

impl Cluster for Kube {
    async fn nodes(&self) -> Result<Arc<Nodes>, Fault> {
        self.current_nodes().await
    }

    fn node_extras(&self) -> Arc<ExtrasByNode> {
        self.current_extras()
    }

    async fn own_node(&self) -> Option<NodeName> {
        let pod_name = self.pod_name.as_ref()?;
        let mut own = self.shared.own_node.lock().await;
        if own.name.is_none() && own.asked.is_none_or(|asked| asked.elapsed() >= OWN_NODE_RETRY) {
            own.asked = Some(Instant::now());
            match self.get(&self.at_home::<core::Pod>(), pod_name).await {
                Ok(pod) => own.name = pod.and_then(|pod| pod.spec?.node_name).map(NodeName::from),
                Err(fault) => tracing::warn!("this pod's node is unknown, so it may not be replaced last: {fault}"),
            }
        }
        own.name.clone()
    }

    async fn pods(&self, nodes: &[NodeName]) -> Answers<NodeName, Vec<Pod>> {
        self.pods_on(nodes, ListParams::default()).await
    }

    async fn recent_pods(&self, nodes: &[NodeName]) -> Answers<NodeName, Vec<Pod>> {
        self.pods_on(nodes, self.by_node()).await
    }

    async fn unscheduled(&self) -> Result<BTreeMap<Uid, u32>, Fault> {
        let waiting = self.by_node().fields("spec.nodeName=,status.phase=Pending");
        let owners: Vec<_> = self.list(&self.everywhere(), waiting, live_owner).await?;
        Ok(tally(owners))
    }

    async fn attachments(&self) -> Result<BTreeMap<NodeName, u32>, Fault> {
        let mut counts = BTreeMap::new();
        let count = |attachment: VolumeAttachment| *counts.entry(attachment.spec.node_name.into()).or_default() += 1;
        self.each(&self.everywhere(), ListParams::default(), count).await?;
        Ok(counts)
    }

    async fn mark(&self, node: &NodeName, marking: Option<&Marking>) -> Result<(), Fault> {
        for _ in 0..MARK_RETRIES {
            match self.mark_once(node, marking).await {
                Err(fault) if fault.kind == FaultKind::Outdated => {}
                outcome => return outcome,
            }
        }
        self.mark_once(node, marking).await
    }

    async fn evict(&self, pod: &PodId) -> Result<(), Fault> {
        let api = self.within::<core::Pod>(&pod.namespace);
        let preconditions = Some(Preconditions { uid: Some(pod.uid.to_string()), resource_version: None });
        let delete_options = Some(DeleteParams { preconditions, ..DeleteParams::default() });
        let params = EvictParams { delete_options, ..EvictParams::default() };
        match self.write("create pods/eviction", api.evict(&pod.name, &params)).await {
            // The refusal may be about a successor of the same name.
            Err(fault) if fault.kind == FaultKind::Outdated => {
                let present = self.get(&api, &pod.name).await?.and_then(|pod| pod.metadata.uid);
                if present.as_deref() == Some(pod.uid.as_str()) { Err(fault) } else { Ok(()) }
            }
            outcome => outcome.map(drop),
        }
    }

    async fn occupancy(&self, node: &NodeName) -> Answer<Occupancy> {
        self.read_occupancy(node).await
    }

    async fn hosts(&self) -> Answer<Vec<Host>> {
        self.read_hosts().await
    }

    async fn peers(&self, which: &Peers) -> Answer<Vec<Tenant>> {
        self.read_peers(which).await
    }

    async fn namespaces(&self) -> Answer<Namespaces> {
        self.read_namespaces().await
    }

    async fn disk(&self, claim: &ClaimId) -> Answer<Disk> {
        self.read_disk(claim).await
    }

    async fn attached(&self) -> Answer<Attached> {
        self.read_attached().await
    }

    async fn controller(&self, workload: &WorkloadId) -> Answer<Controller> {
        self.read_controller(workload).await
    }

    async fn replicas_of(&self, workload: &WorkloadId, among: &Selector) -> Answer<Replicas> {
        self.read_replicas(workload, among).await
    }

    async fn has_load_balancers(&self) -> Answer<bool> {
        self.read_load_balancers().await
    }

    async fn restart(&self, deployment: &WorkloadId) -> Result<(), Fault> {
        self.write_restart(deployment).await
    }

    async fn label_market(&self, node: &NodeName, market: Option<Market>) -> Result<(), Fault> {
        self.write_market_label(node, market).await
    }
}

impl Kube {
    async fn mark_once(&self, name: &NodeName, marking: Option<&Marking>) -> Result<(), Fault> {
        let api = self.everywhere::<core::Node>();
        let failure = |kind, cause: &str| Fault::new(kind, format!("cannot mark {name}: {cause}"));
        let Some(mut node) = self.get(&api, name.as_str()).await? else {
            return marking.map_or(Ok(()), |_| Err(failure(FaultKind::Outdated, "the node is gone")));
        };
        let patch = marks::patch(&node, marking).map_err(|error| failure(FaultKind::Refused, &error.to_string()))?;
        if let Some(patch) = patch {
            node = self.merge(&api, name.as_str(), patch).await?;
        }
        self.write_through(&node);
        Ok(())
    }
}
