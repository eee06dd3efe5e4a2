//! Reads the pods of nodes, then each budget and volume that they need, once.

use std::collections::{BTreeSet, HashMap};

use kube::api::ListParams;

use super::{
    Kube,
    calls::several,
    pod::{Draft, Guard},
    volume,
};
use crate::{
    model::{Fault, NodeName, Pod, Timestamp, Volume},
    reconcile::Answers,
};

/// Up to this size, going through all the pods costs the API server little.
const MOST_NODES_FOR_EXACT_LISTS: usize = 100;

/// A namespace and the name of a PersistentVolumeClaim.
type ClaimId<'a> = (&'a str, &'a str);

/// What cannot be read fails only the nodes that need it.
struct Lookups<'a> {
    guards: HashMap<&'a str, Result<Vec<Guard>, Fault>>,
    volumes: HashMap<ClaimId<'a>, Result<Volume, Fault>>,
}

fn claims(draft: &Draft) -> impl Iterator<Item = ClaimId<'_>> {
    draft.claims.iter().map(|claim| (draft.pod.id.namespace.as_str(), claim.as_str()))
}

impl Kube {
    /// For a list of pods by their node. Only the API server's cache has an index for that: before Kubernetes 1.31, or
    /// with an old etcd, an exact list goes through every pod of the cluster.
    pub(super) fn by_node(&self) -> ListParams {
        let is_large = self.shared.view.borrow().nodes.len() > MOST_NODES_FOR_EXACT_LISTS;
        if is_large { ListParams::default().match_any() } else { ListParams::default() }
    }

    pub(super) async fn pods_on(&self, nodes: &[NodeName], params: ListParams) -> Answers<NodeName, Vec<Pod>> {
        let listed: Vec<_> = several(nodes.iter().map(async |node| (node, self.drafts(node, &params).await))).await;
        let drafts = || listed.iter().flat_map(|(_, drafts)| drafts.iter().flatten());
        let budgeted = drafts().filter(|draft| draft.budgeted);
        let namespaces: BTreeSet<_> = budgeted.map(|draft| draft.pod.id.namespace.as_str()).collect();
        let claims: BTreeSet<_> = drafts().flat_map(claims).collect();
        let lookups = Lookups {
            guards: several(namespaces.into_iter().map(|it| async move { (it, self.guards(it).await) })).await,
            volumes: several(claims.into_iter().map(|it| async move { (it, self.volume(it).await) })).await,
        };
        let complete = |drafts: &Result<Vec<Draft>, Fault>| -> Result<Vec<Pod>, Fault> {
            drafts.as_ref().map_err(Fault::clone)?.iter().map(|draft| lookups.complete(draft)).collect()
        };
        listed.iter().map(|(node, drafts)| ((*node).clone(), complete(drafts).map(Some))).collect()
    }

    async fn drafts(&self, node: &NodeName, params: &ListParams) -> Result<Vec<Draft>, Fault> {
        let on_node = params.clone().fields(&format!("spec.nodeName={node}"));
        self.list(&self.everywhere(), on_node, |pod| Some(Draft::new(pod, Timestamp::now()))).await
    }

    async fn guards(&self, namespace: &str) -> Result<Vec<Guard>, Fault> {
        self.list(&self.within(namespace), ListParams::default(), Guard::new).await
    }

    /// A claim without a volume ties its pod to nothing.
    async fn volume(&self, (namespace, claim): ClaimId<'_>) -> Result<Volume, Fault> {
        Ok(self.persistent_volume(namespace, claim).await?.as_ref().map_or(Volume::Anywhere, volume::reach))
    }
}

impl Lookups<'_> {
    fn complete(&self, draft: &Draft) -> Result<Pod, Fault> {
        let budgets = match self.guards.get(draft.pod.id.namespace.as_str()) {
            Some(guards) if draft.budgeted => draft.budgets(guards.as_ref().map_err(Fault::clone)?),
            _ => Vec::new(),
        };
        let volumes = claims(draft).filter_map(|claim| self.volumes.get(&claim).cloned()).collect::<Result<_, _>>()?;
        Ok(Pod { budgets, volumes, ..draft.pod.clone() })
    }
}
