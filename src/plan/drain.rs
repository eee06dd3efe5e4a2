//! What keeps a node from being drained, and what a drain evicts and waits for.

use std::collections::BTreeMap;

use super::{
    desired::Goal,
    effects::Effects,
    situation::Situation,
    state::{Job, Memo},
    view::{Instance, View},
};
use crate::model::{Action, Blocker, CloudWrite, InstanceId, Need, Pod, Steps, Uid, Volume};

/// What can be told without reading the node's pods.
pub fn node_blocker(at: Situation<'_>, goal: &Goal, instance: Instance<'_>) -> Option<Blocker> {
    match instance.node {
        _ if is_held_by_protection(at, goal, instance) => Some(Blocker::Protected),
        Some(node) if node.marks.foreign().cordoned || node.doomed => Some(Blocker::Cordoned),
        Some(node) if node.ready || at.view.is_requested(instance.id()) => None,
        _ => Some(Blocker::NotReady),
    }
}

pub fn is_held_by_protection(at: Situation<'_>, goal: &Goal, instance: Instance<'_>) -> bool {
    at.is_protected_by_owner(instance) && !goal.wishes.replace_protected
}

/// What no waiting would cure, and so ends even a drain that has begun.
pub fn lasting_blocker(pods: &[Pod]) -> Option<Blocker> {
    to_evict(pods).find_map(|pod| match pod.pinned_by {
        Some(annotation) => Some(Blocker::Pinned(pod.id.clone(), annotation)),
        None if pod.owner.is_none() => Some(Blocker::NoController(pod.id.clone())),
        None if pod.budgets.len() > 1 => Some(Blocker::TwoBudgets(pod.id.clone())),
        None => pod.volumes.contains(&Volume::OnThisNode).then(|| Blocker::LocalVolume(pod.id.clone())),
    })
}

pub fn pod_blocker(pods: &[Pod]) -> Option<Blocker> {
    lasting_blocker(pods).or_else(|| {
        to_evict(pods).find_map(|pod| {
            let spent = pod.budgets.iter().find(|budget| budget.disruptions_allowed == 0)?;
            Some(Blocker::Budget(pod.id.clone(), spent.name.clone()))
        })
    })
}

/// A pod whose volume is in a zone with no node for it. Only the group's own nodes count: another group's may have
/// taints or labels that the pod cannot live with.
pub fn stranded_pod(at: Situation<'_>, job: &Job, pods: &[Pod]) -> Option<Blocker> {
    if job.terminates_first() {
        return None;
    }
    let homes = || at.view.fleet.iter().filter(|home| home.is_serving() && !at.state.jobs.is_old(home.id()));
    let has_no_home = |volume: &Volume| match volume {
        Volume::InZones(zones) => !homes().any(|home| zones.contains(&home.member.zone)),
        Volume::Anywhere | Volume::OnThisNode => false,
    };
    to_evict(pods).find(|pod| pod.volumes.iter().any(has_no_home)).map(|pod| Blocker::ZonalVolume(pod.id.clone()))
}

pub fn is_empty(pods: &[Pod]) -> bool {
    !pods.iter().any(Pod::must_move)
}

fn to_evict(pods: &[Pod]) -> impl Iterator<Item = &Pod> {
    pods.iter().filter(|pod| pod.must_move() && !pod.terminating)
}

pub fn evictions(pods: &[Pod]) -> Steps {
    to_evict(pods).map(|pod| Action::Evict(pod.id.clone()).into()).collect()
}

pub fn termination(instance: &InstanceId) -> Steps {
    vec![Action::ConfirmEmpty(instance.clone()).into(), CloudWrite::Terminate(instance.clone()).into()]
}

/// Terminating an instance with a volume still attached delays the pod that needs it by minutes.
pub fn volumes_are_detached(view: &View<'_>, instance: Instance<'_>, staying: &[Pod]) -> bool {
    let Some(node) = instance.node else { return true };
    let attachments = view.look_up(&view.snapshot.details.attachments, &(), || Need::Attachments);
    let Some(Some(attachments)) = attachments else { return false };
    let attached = node.volumes_attached.max(attachments.get(&node.name).copied().unwrap_or(0));
    attached as usize <= staying.iter().map(|pod| pod.volumes.len()).sum()
}

/// How many pods of each controller have no node.
pub fn unscheduled<'a>(view: &View<'a>) -> Option<&'a BTreeMap<Uid, u32>> {
    view.look_up(&view.snapshot.details.unscheduled, &(), || Need::Unscheduled)?
}

/// A replica that had no node before the drain is not one that we left without one.
pub fn remember_evicted(at: Situation<'_>, pods: &[Pod]) -> Effects {
    let mut evicted = at.state.evicted.clone();
    for owner in to_evict(pods).filter_map(|pod| pod.owner.as_ref()) {
        let before = || unscheduled(at.view).and_then(|counts| counts.get(&owner.uid)).copied().unwrap_or(0);
        evicted.entry(owner.uid.clone()).or_insert_with(before);
    }
    Memo::Evicted(evicted).into()
}

/// The controllers that have more pods without a node than before we evicted any of theirs. None while unknown.
pub fn evicted_without_a_node(at: Situation<'_>) -> Option<BTreeMap<Uid, u32>> {
    let mut evicted = at.state.evicted.clone();
    if !evicted.is_empty() {
        let unscheduled = unscheduled(at.view)?;
        evicted.retain(|owner, before| unscheduled.get(owner).is_some_and(|now| now > before));
    }
    Some(evicted)
}

/// A StatefulSet makes its new pod only once the old one is gone, so nothing is forgotten while a drain goes on.
pub fn forget_rescheduled(at: Situation<'_>) -> Effects {
    if at.state.evicted.is_empty() || at.state.jobs.iter().any(Job::is_draining) {
        return Effects::none();
    }
    evicted_without_a_node(at).map(Memo::Evicted).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Budget, plan::fixture::pod};

    #[test]
    fn a_spent_budget_keeps_a_drain_from_starting_and_the_other_blockers_end_one() {
        let budget = |disruptions_allowed| Budget { name: "web".into(), disruptions_allowed };
        for (pod, blocks, ends) in [
            (pod(), false, false),
            (Pod { budgets: vec![budget(1)], ..pod() }, false, false),
            (Pod { budgets: vec![budget(0)], ..pod() }, true, false),
            (Pod { budgets: vec![budget(1), budget(1)], ..pod() }, true, true),
            (Pod { owner: None, ..pod() }, true, true),
            (Pod { volumes: vec![Volume::OnThisNode], ..pod() }, true, true),
            (Pod { pinned_by: Some("keep"), ..pod() }, true, true),
            (Pod { pinned_by: Some("keep"), terminating: true, ..pod() }, false, false),
            (Pod { owner: None, stays: true, ..pod() }, false, false),
        ] {
            let pods = [pod];
            assert_eq!((pod_blocker(&pods).is_some(), lasting_blocker(&pods).is_some()), (blocks, ends), "{pods:?}");
        }
    }
}
