//! Forced drains. They need only Kubernetes, so each runs by itself and waits for no call to AWS, no pass and no other
//! node. The passes see to the node's replacement.

use std::{cell::RefCell, collections::BTreeMap, future::ready};

use futures_util::{StreamExt, future::join, stream};

use super::{audience::Audience, bell::Bell};
use crate::{
    model::{
        Fault, FaultKind, GroupName, InstanceId, News, Node, NodeName, Notice, PodId, Role, SignedDuration, Timestamp,
        later, minutes, seconds,
    },
    plan::forced,
    reconcile::{CONCURRENCY, Clock, Cluster, Interruptions, Report, unless},
};

/// A warning gives two minutes. A node that outlives it by this much is left to the passes.
const LIFETIME: SignedDuration = minutes(3);
/// After a call that failed, and while we do not know whose node it is.
const RETRY_PAUSE: SignedDuration = seconds(1);
/// While pods are left, which a budget may let go at any moment.
const EVICTION_PAUSE: SignedDuration = seconds(2);
/// Once none is: a pod that tolerates the cordon may still come.
const WATCH_PAUSE: SignedDuration = seconds(5);
/// For the read that tells which pods are critical. Without it they all go at once.
const PRIORITIES_WAIT: SignedDuration = seconds(1);
/// As many as the largest cluster has nodes. A warning beyond that comes again.
const MOST_DRAINS: usize = 5000;

/// The nodes that AWS is taking.
#[derive(Default)]
pub struct Drains {
    wanted: RefCell<BTreeMap<InstanceId, Wanted>>,
    new_drain: Bell,
    passes_stalled: Bell,
}

#[derive(Clone, Copy)]
struct Wanted {
    since: Timestamp,
    /// Otherwise only the node's mark tells of it, and the drain ends if a pass takes that off.
    warned: bool,
    begun: bool,
}

impl Drains {
    pub fn warn(&self, instance: InstanceId, now: Timestamp) {
        self.want(instance, true, now);
    }

    /// Goes on with the drains that passes have begun, since they cannot just now.
    pub fn take_over(&self) {
        self.passes_stalled.ring();
    }

    fn want(&self, instance: InstanceId, warned: bool, now: Timestamp) {
        let mut wanted = self.wanted.borrow_mut();
        if wanted.len() < MOST_DRAINS {
            wanted.entry(instance).or_insert(Wanted { since: now, warned, begun: false }).warned |= warned;
            self.new_drain.ring();
        }
    }

    async fn next(&self) -> InstanceId {
        loop {
            if let Some((instance, wanted)) = self.wanted.borrow_mut().iter_mut().find(|(_, wanted)| !wanted.begun) {
                wanted.begun = true;
                return instance.clone();
            }
            self.new_drain.rung().await;
        }
    }
}

pub struct Drainer<'a, K, T, A, S> {
    pub cluster: &'a K,
    pub clock: &'a T,
    pub audience: &'a A,
    pub drains: &'a Drains,
    pub interruptions: &'a Interruptions,
    pub stop: S,
}

impl<K: Cluster, T: Clock, A: Audience, S: Future<Output = ()> + Clone> Drainer<'_, K, T, A, S> {
    /// Ends after `stop`, once the calls in flight have: Kubernetes refuses a pod for two minutes if its eviction is
    /// dropped halfway.
    pub async fn run(&self) {
        self.drains.wanted.borrow_mut().values_mut().for_each(|wanted| wanted.begun = false);
        let instances = stream::repeat(()).then(|()| self.drains.next()).take_until(self.stop.clone());
        let drains = instances.for_each_concurrent(None, |instance| self.drain(instance));
        join(drains, unless(self.stop.clone(), self.keep_taking_over())).await;
    }

    async fn keep_taking_over(&self) {
        loop {
            self.drains.passes_stalled.rung().await;
            let Ok(nodes) = self.cluster.nodes().await else { continue };
            for (instance, _) in nodes.iter().filter(|(_, node)| is_taken(node)) {
                self.drains.want(instance.clone(), false, self.clock.now());
            }
        }
    }

    async fn drain(&self, instance: InstanceId) {
        let (mut guard, mut logged) = (None, None);
        loop {
            let wanted = self.drains.wanted.borrow().get(&instance).copied();
            let Some(wanted) = wanted.filter(|it| self.clock.now().duration_since(it.since) < LIFETIME) else { break };
            let begin = |node: &NodeName, group: &GroupName| {
                guard.get_or_insert_with(|| self.interruptions.begin_drain(node.clone(), group.clone()));
            };
            let pause = match self.step(&instance, wanted, begin).await {
                Ok(Some(pause)) => pause,
                // The warning may have come during this step.
                Ok(None) if self.drains.wanted.borrow().get(&instance).is_some_and(|it| it.warned != wanted.warned) => {
                    continue;
                }
                // An instance that is warned while it boots may yet become a node, and get pods.
                Ok(None) if wanted.warned && guard.is_none() => EVICTION_PAUSE,
                Ok(None) => break,
                Err(fault) => {
                    if logged.replace(fault.kind) != Some(fault.kind) {
                        tracing::warn!(%instance, "the drain of a node that AWS is taking is held up: {fault}");
                    }
                    RETRY_PAUSE
                }
            };
            if unless(self.stop.clone(), self.clock.sleep_until(later(self.clock.now(), pause))).await.is_none() {
                return;
            }
        }
        self.drains.wanted.borrow_mut().remove(&instance);
    }

    /// The pause before the next step, or None after the last.
    async fn step(
        &self,
        instance: &InstanceId,
        Wanted { since, warned, .. }: Wanted,
        begin: impl FnOnce(&NodeName, &GroupName),
    ) -> Result<Option<SignedDuration>, Fault> {
        let node = self.cluster.nodes().await?.get(instance).cloned();
        let Some(node) = node.filter(|node| warned || is_taken(node)) else { return Ok(None) };
        let Some(group) = self.interruptions.group_of(instance, &node) else {
            return Ok(warned.then_some(RETRY_PAUSE));
        };
        if warned {
            begin(&node.name, &group);
            self.cordon(instance, &node, group).await?;
        }
        let is_empty = self.evict(&node.name, later(since, forced::CRITICAL_PODS_WAIT)).await?;
        Ok(if is_empty { warned.then_some(WATCH_PAUSE) } else { Some(EVICTION_PAUSE) })
    }

    async fn cordon(&self, instance: &InstanceId, node: &Node, group: GroupName) -> Result<(), Fault> {
        if is_taken(node) && node.marks.flags.cordoned {
            return Ok(());
        }
        if self.interruptions.is_untold(instance, self.clock.now()) {
            let (notice, detail) = (Notice::SpotWarning(instance.clone()), format!("that is the node {}", node.name));
            let news = vec![(group.clone(), News::Explained { notice, detail })];
            self.audience.tell(&Report { news, ..Report::default() });
        }
        self.cluster.mark(&node.name, Some(&forced::marking(group))).await
    }

    /// True if the node had no pod left that must move.
    async fn evict(&self, node: &NodeName, critical_pods_go: Timestamp) -> Result<bool, Fault> {
        let now = self.clock.now();
        let priorities = async {
            let limit = (now < critical_pods_go).then(|| self.clock.sleep_until(later(now, PRIORITIES_WAIT)))?;
            unless(limit, self.cluster.occupancy(node)).await?.ok()?
        };
        let (mut pods, occupancy) = join(self.cluster.recent_pods(std::slice::from_ref(node)), priorities).await;
        match pods.pop().map_or(Ok(None), |(_, pods)| pods) {
            Ok(pods) => {
                let pods = pods.unwrap_or_default();
                self.evict_all(forced::to_evict(&pods, occupancy.as_ref()).map(|pod| &pod.id)).await?;
                Ok(!pods.iter().any(|pod| pod.must_move()))
            }
            // That read takes in budgets and volumes too, and this drain can do without those.
            Err(fault) => {
                let occupancy = if occupancy.is_some() { occupancy } else { self.cluster.occupancy(node).await? };
                let has_time = now < critical_pods_go;
                self.evict_all(occupancy.iter().flat_map(|node| forced::tenants_to_evict(node, has_time))).await?;
                Err(fault)
            }
        }
    }

    async fn evict_all(&self, pods: impl Iterator<Item = &PodId>) -> Result<(), Fault> {
        let evictions = stream::iter(pods).map(|pod| self.cluster.evict(pod));
        // A budget's refusal is no fault, and no fault cuts another eviction short.
        let faults = evictions.buffer_unordered(CONCURRENCY).filter_map(|result| ready(result.err()));
        let mut faults: Vec<_> = faults.filter(|fault| ready(fault.kind != FaultKind::Outdated)).collect().await;
        faults.pop().map_or(Ok(()), Err)
    }
}

fn is_taken(node: &Node) -> bool {
    node.marks.claim.as_ref().is_some_and(|claim| claim.role == Role::Taken)
}
