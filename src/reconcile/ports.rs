//! What the outside world must provide. `aws` and `k8s` implement these traits for real, and `sim` in memory.

// Everything runs on one thread, so the futures need not be Send.
#![allow(async_fn_in_trait)]

use std::{collections::BTreeMap, sync::Arc};

use crate::model::{
    Annex, Answer, Blueprint, CloudWrite, Commitments, ExtrasByNode, Fault, FaultKind, Group, GroupName, Hooks, Image,
    ImageDemands, ImageId, InstanceId, InstanceType, LaunchDemands, LaunchFailure, Lookalikes, Machine, Market,
    Marking, NodeName, Nodes, Pod, PodId, Price, Product, Record, Revision, Source, Stored, StoredRequests, Timestamp,
    TypeDetails, TypeInfo, Uid, ZonePrices,
    workloads::{self, WorkloadId},
};

/// Calls of one kind made at once: enough that a slow one holds no other up, few enough to leave cluster-autoscaler its
/// share of the account's API allowance.
pub(crate) const CONCURRENCY: usize = 8;

/// The outside world.
pub struct Ports<C, K, T> {
    pub cloud: C,
    pub cluster: K,
    pub clock: T,
}

/// One answer for each key that was asked for, in any order, so that one key's trouble does not hide the others.
pub type Answers<K, V> = Vec<(K, Answer<V>)>;

#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// Of groups, the region's that have our wish tag. Of records, this cluster's.
    All,
    /// Those that do not exist are left out.
    Named(&'a [GroupName]),
}

pub trait Cloud {
    async fn groups(&self, which: Selection<'_>) -> Result<Vec<Group>, Fault>;
    /// The cluster's groups that lack our wish tag, without their members.
    async fn untagged_groups(&self, _cluster: &str) -> Result<Vec<Group>, Fault> {
        Ok(Vec::new())
    }
    /// Instances that EC2 does not list are left out.
    async fn machines(&self, instances: &[InstanceId]) -> Result<Vec<(InstanceId, Machine)>, Fault>;
    async fn blueprints(&self, sources: &[Source]) -> Answers<Source, Blueprint>;
    /// Every launch configuration and template in the region whose name is that of a copy.
    async fn copies(&self) -> Result<Vec<Source>, Fault>;
    async fn images(&self, images: &[ImageId]) -> Answers<ImageId, Image>;
    async fn instance_types(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeInfo>;
    async fn type_details(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeDetails> {
        untold(types)
    }
    async fn lookalikes(&self, types: &[InstanceType]) -> Answers<InstanceType, Lookalikes> {
        untold(types)
    }
    async fn launch_demands(&self, sources: &[Source]) -> Answers<Source, LaunchDemands> {
        untold(sources)
    }
    async fn image_demands(&self, images: &[ImageId]) -> Answers<ImageId, ImageDemands> {
        untold(images)
    }
    async fn spot_prices(&self, products: &[Product]) -> Answers<Product, ZonePrices>;
    async fn on_demand_prices(&self, products: &[Product]) -> Answers<Product, Price>;
    async fn hooks(&self, group: &GroupName) -> Result<Hooks, Fault>;
    /// Whether an instance refresh is under way.
    async fn refreshing(&self, group: &GroupName) -> Result<bool, Fault>;
    /// Newest first.
    async fn launch_failures(&self, group: &GroupName, since: Timestamp) -> Result<Vec<LaunchFailure>, Fault>;
    /// A whole reading or none. The plans have rates for these types, and for those that run on-demand.
    async fn commitments(&self, _types: &[InstanceType]) -> Result<Commitments, Fault> {
        Err(Fault::new(FaultKind::Refused, "this cloud does not tell of commitments"))
    }
    /// Removing what is gone already, and completing a hook that no longer holds the instance, succeed.
    async fn write(&self, group: &GroupName, write: &CloudWrite) -> Result<(), Fault>;
}

/// From a cloud that cannot tell. Nothing is chosen by what is not found.
fn untold<K: Clone, V>(keys: &[K]) -> Answers<K, V> {
    keys.iter().map(|key| (key.clone(), Ok(None))).collect()
}

pub trait Cluster {
    /// Shows our own writes at once, and fails rather than show a view that may be out of date.
    async fn nodes(&self) -> Result<Arc<Nodes>, Fault>;
    /// Of the nodes as [`Self::nodes`] last showed them, or later.
    fn node_extras(&self) -> Arc<ExtrasByNode> {
        Arc::default()
    }
    /// The node that this process runs on, if it runs in the cluster.
    async fn own_node(&self) -> Option<NodeName>;
    /// Always a fresh read. A node without pods has an empty list.
    async fn pods(&self, nodes: &[NodeName]) -> Answers<NodeName, Vec<Pod>>;
    /// The same, where an answer that is a moment old will do.
    async fn recent_pods(&self, nodes: &[NodeName]) -> Answers<NodeName, Vec<Pod>> {
        self.pods(nodes).await
    }
    /// How many pods without a node each controller has.
    async fn unscheduled(&self) -> Result<BTreeMap<Uid, u32>, Fault>;
    /// How many VolumeAttachments each node has.
    async fn attachments(&self) -> Result<BTreeMap<NodeName, u32>, Fault>;
    /// Applies [`crate::model::NodeMarks::with`] to the node as it is now. Unmarking a node that is gone succeeds.
    async fn mark(&self, node: &NodeName, marking: Option<&Marking>) -> Result<(), Fault>;
    /// Evicting a pod that is gone succeeds; a budget's refusal is [`crate::model::FaultKind::Outdated`].
    async fn evict(&self, pod: &PodId) -> Result<(), Fault>;

    // What the rules for workloads read. A rule whose facts are answered with None does not apply.

    /// The node and its unfinished pods, as the scheduler sees them.
    async fn occupancy(&self, _node: &NodeName) -> Answer<workloads::Occupancy> {
        Ok(None)
    }
    /// Every node, whether or not it is an EC2 instance.
    async fn hosts(&self) -> Answer<Vec<workloads::Host>> {
        Ok(None)
    }
    /// Of their needs, only their anti-affinity. None if they are too many to read.
    async fn peers(&self, _which: &workloads::Peers) -> Answer<Vec<workloads::Tenant>> {
        Ok(None)
    }
    async fn namespaces(&self) -> Answer<workloads::Namespaces> {
        Ok(None)
    }
    async fn disk(&self, _claim: &workloads::ClaimId) -> Answer<workloads::Disk> {
        Ok(None)
    }
    async fn attached(&self) -> Answer<workloads::Attached> {
        Ok(None)
    }
    async fn controller(&self, _workload: &WorkloadId) -> Answer<workloads::Controller> {
        Ok(None)
    }
    /// Always a fresh read of the pods themselves.
    async fn replicas_of(&self, _workload: &WorkloadId, _among: &workloads::Selector) -> Answer<workloads::Replicas> {
        Ok(None)
    }
    /// Whether there is a Service of type `LoadBalancer`, or an Ingress.
    async fn has_load_balancers(&self) -> Answer<bool> {
        Ok(None)
    }
    /// As `kubectl rollout restart` does.
    async fn restart(&self, deployment: &WorkloadId) -> Result<(), Fault> {
        Err(Fault::new(FaultKind::Refused, format!("this cluster cannot restart {deployment}")))
    }
    /// Sets our market label, or with None removes it.
    async fn label_market(&self, node: &NodeName, _market: Option<Market>) -> Result<(), Fault> {
        Err(Fault::new(FaultKind::Refused, format!("this cluster cannot label {node}")))
    }
}

pub trait Store {
    /// What operators have asked for. Always a fresh read.
    async fn requests(&self) -> Result<StoredRequests, Fault> {
        Ok(StoredRequests::default())
    }
    /// Always a fresh read.
    async fn records(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored)>, Fault>;
    /// Fails as outdated unless the record is still at `revision`, or with None does not exist.
    async fn save(&self, group: &GroupName, record: &Record, revision: Option<&Revision>) -> Result<Revision, Fault>;
    async fn delete(&self, group: &GroupName, revision: &Revision) -> Result<(), Fault>;

    /// [`Self::records`], each with what is stored beside it. By default nothing is.
    async fn records_with_annexes(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored, Annex)>, Fault> {
        Ok(self.records(which).await?.into_iter().map(|(group, stored)| (group, stored, Annex::default())).collect())
    }

    /// [`Self::save`], with the annex in the same write. By default the annex is lost, which costs only time.
    async fn save_with_annex(
        &self,
        group: &GroupName,
        record: &Record,
        _annex: &Annex,
        revision: Option<&Revision>,
    ) -> Result<Revision, Fault> {
        self.save(group, record, revision).await
    }
}

/// One receipt of a queue message.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    /// The same for every receipt of a message.
    pub id: String,
    pub receipt: String,
    pub body: String,
}

pub trait Clock {
    fn now(&self) -> Timestamp;

    /// Ends once that time has come. By default it never does, and a pass then waits for its slowest read.
    async fn sleep_until(&self, _time: Timestamp)
    where
        Self: Sized,
    {
        std::future::pending().await
    }
}

/// Asked before every write: whether this process may still act.
pub type Fence = Arc<dyn Fn() -> bool + Send + Sync>;
