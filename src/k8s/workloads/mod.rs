//! Reads what the rules for workloads ask about, trimming each object as its page arrives.

mod controller;
mod host;
mod requests;
mod selectors;
mod tenant;

use std::{collections::HashSet, ops::ControlFlow};

use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet, StatefulSet},
    core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod, Service},
    networking::v1::Ingress,
    storage::v1::VolumeAttachment,
};
use kube::{Api, api::ListParams, core::PartialObjectMeta};
use serde_json::json;
use smol_str::SmolStr;

use super::{Kube, calls::Object, pod::UNFINISHED};
use crate::model::{
    Answer, Fault, FaultKind, Market, NodeName, Timestamp,
    workloads::{
        Attached, ClaimId, Controller, DEPLOYMENT, Disk, HOSTNAME, Host, MARKET_LABEL, Namespaces, Needs, Occupancy,
        Peers, REPLICA_SET, Replicas, STATEFUL_SET, Selector, Tenant, WorkloadId, market_label,
    },
};

/// No more pods than these are read to judge one affinity or spread.
const MOST_PEERS: usize = 3000;
/// With this many Ready pods, a workload is in no danger of losing its last.
const ENOUGH_READY: usize = 200;

fn unfinished(selector: &Selector) -> ListParams {
    ListParams::default().fields(UNFINISHED).labels(&selector.to_string())
}

fn stop_if(enough: bool) -> ControlFlow<()> {
    if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Kube {
    pub(super) async fn read_occupancy(&self, name: &NodeName) -> Answer<Occupancy> {
        let Some(node) = self.get(&self.everywhere::<Node>(), name.as_str()).await? else { return Ok(None) };
        let host = host::trim(&node, |text| text.into());
        let on_node = self.by_node().fields(&format!("spec.nodeName={name},{UNFINISHED}"));
        Ok(Some(Occupancy { host, tenants: self.list(&self.everywhere(), on_node, tenant::trim).await? }))
    }

    pub(super) async fn read_hosts(&self) -> Answer<Vec<Host>> {
        // Nodes share most of their labels, so each text is kept once.
        let mut texts = HashSet::<SmolStr>::new();
        let mut share = |text: &str| {
            texts.get(text).cloned().unwrap_or_else(|| {
                let text = SmolStr::from(text);
                texts.extend(text.is_heap_allocated().then(|| text.clone()));
                text
            })
        };
        let trim = |node: Node| Some(host::trim(&node, &mut share));
        self.list(&self.everywhere(), ListParams::default(), trim).await.map(Some)
    }

    pub(super) async fn read_peers(&self, peers: &Peers) -> Answer<Vec<Tenant>> {
        let (api, selector): (Api<Pod>, _) = match peers {
            Peers::Selected(Some(namespace), selector) => (self.within(namespace), selector.clone()),
            Peers::Selected(None, selector) => (self.everywhere(), selector.clone()),
            Peers::Repelling => (self.everywhere(), Selector::default()),
        };
        let (mut found, mut seen) = (Vec::new(), 0);
        let is_wanted = |peer: &Tenant| {
            *peers != Peers::Repelling || peer.needs.anti_affinity.iter().any(|term| term.topology != HOSTNAME)
        };
        let take = |pod| {
            found.extend(tenant::trim(pod).filter(is_wanted).map(|peer| Tenant {
                needs: Needs { anti_affinity: peer.needs.anti_affinity, ..Needs::default() },
                claims: Vec::new(),
                ..peer
            }));
            seen += 1;
            stop_if(seen > MOST_PEERS)
        };
        _ = self.scan(&api, unfinished(&selector), take).await?;
        Ok((seen <= MOST_PEERS || *peers == Peers::Repelling).then_some(found))
    }

    pub(super) async fn read_namespaces(&self) -> Answer<Namespaces> {
        let trim = |it: PartialObjectMeta<Namespace>| {
            Some((it.metadata.name?.into(), it.metadata.labels.unwrap_or_default().into_iter().collect()))
        };
        self.list(&self.everywhere(), ListParams::default(), trim).await.map(Some)
    }

    /// None for a claim that is not bound.
    pub(super) async fn persistent_volume(&self, namespace: &str, claim: &str) -> Answer<PersistentVolume> {
        let claim = self.get(&self.within::<PersistentVolumeClaim>(namespace), claim).await?;
        match claim.and_then(|claim| claim.spec?.volume_name).filter(|name| !name.is_empty()) {
            Some(name) => self.get(&self.everywhere(), &name).await,
            None => Ok(None),
        }
    }

    pub(super) async fn read_disk(&self, claim: &ClaimId) -> Answer<Disk> {
        Ok(self.persistent_volume(&claim.namespace, &claim.name).await?.map(host::disk))
    }

    pub(super) async fn read_attached(&self) -> Answer<Attached> {
        let mut attached = Attached::new();
        let note = |VolumeAttachment { spec, .. }| {
            attached
                .entry(spec.node_name.into())
                .or_default()
                .extend(spec.source.persistent_volume_name.map(Into::into))
        };
        self.each(&self.everywhere(), ListParams::default(), note).await?;
        Ok(Some(attached))
    }

    pub(super) async fn read_controller(&self, workload: &WorkloadId) -> Answer<Controller> {
        let WorkloadId { namespace, kind, name } = workload;
        Ok(match kind.as_str() {
            DEPLOYMENT => self.get(&self.within::<Deployment>(namespace), name).await?.and_then(controller::deployment),
            REPLICA_SET => {
                self.get(&self.within::<ReplicaSet>(namespace), name).await?.and_then(controller::replica_set)
            }
            STATEFUL_SET => {
                self.get(&self.within::<StatefulSet>(namespace), name).await?.and_then(controller::stateful_set)
            }
            _ => None,
        })
    }

    pub(super) async fn read_replicas(&self, workload: &WorkloadId, selector: &Selector) -> Answer<Replicas> {
        let mut replicas = Replicas::default();
        let count = |pod: Pod| {
            if tenant::workload(&pod.metadata).as_ref() == Some(workload) {
                replicas.present += 1;
                let serving = tenant::trim(pod).filter(|pod| pod.ready && !pod.is_terminating());
                replicas.ready.extend(serving.map(|pod| (pod.id.uid, pod.node)));
                replicas.partial = replicas.ready.len() >= ENOUGH_READY;
            }
            stop_if(replicas.partial)
        };
        _ = self.scan(&self.within(&workload.namespace), unfinished(selector), count).await?;
        Ok(Some(replicas))
    }

    pub(super) async fn read_load_balancers(&self) -> Answer<bool> {
        let is_balancer =
            |service: Service| service.spec.and_then(|spec| spec.type_).as_deref() == Some("LoadBalancer");
        Ok(Some(self.any(|_: PartialObjectMeta<Ingress>| true).await? || self.any(is_balancer).await?))
    }

    async fn any<K: Object>(&self, test: impl Fn(K) -> bool) -> Result<bool, Fault> {
        let stop_at_one = |object| stop_if(test(object));
        Ok(self.scan(&self.everywhere(), ListParams::default(), stop_at_one).await?.is_break())
    }

    pub(super) async fn write_restart(&self, workload: &WorkloadId) -> Result<(), Fault> {
        let annotations = json!({tenant::RESTARTED_AT: format!("{:.0}", Timestamp::now())});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        let done = self.merge(&self.within::<Deployment>(&workload.namespace), &workload.name, patch).await;
        done.map(drop).map_err(|fault| match fault.kind {
            FaultKind::Denied => Fault::new(fault.kind, fault.text.replace("mm.yaml", "restart-rights.yaml")),
            _ => fault,
        })
    }

    pub(super) async fn write_market_label(&self, node: &NodeName, market: Option<Market>) -> Result<(), Fault> {
        let patch = json!({"metadata": {"labels": {MARKET_LABEL: market.map(market_label)}}});
        self.write_through(&self.merge(&self.everywhere::<Node>(), node.as_str(), patch).await?);
        Ok(())
    }
}
