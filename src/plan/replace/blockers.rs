//! What keeps a node from being drained.

use std::collections::BTreeMap;

use crate::{
    model::{Blocker, Method, Need, Pod, Reason, Replacement, Uid, Volume},
    plan::{draft::Draft, fleet::Instance},
};

/// What can be told without reading the node's pods.
pub fn of_node(draft: &Draft<'_, '_>, instance: Instance<'_>) -> Option<Blocker> {
    match instance.node {
        _ if instance.member.protected && !draft.record.protected.contains_key(instance.id()) => {
            Some(Blocker::Protected)
        }
        Some(node) if node.marks.foreign().cordoned || node.doomed => Some(Blocker::Cordoned),
        Some(node) if node.ready => None,
        _ => Some(Blocker::NotReady),
    }
}

/// What no waiting would cure, and so ends even a drain that has begun.
pub fn lasting(pods: &[Pod]) -> Option<Blocker> {
    to_evict(pods).find_map(|pod| match pod.pinned_by {
        Some(annotation) => Some(Blocker::Pinned(pod.id.clone(), annotation)),
        None if pod.owner.is_none() => Some(Blocker::NoController(pod.id.clone())),
        None if pod.budgets.len() > 1 => Some(Blocker::TwoBudgets(pod.id.clone())),
        None => pod.volumes.contains(&Volume::OnThisNode).then(|| Blocker::LocalVolume(pod.id.clone())),
    })
}

pub fn of_pods(pods: &[Pod]) -> Option<Blocker> {
    lasting(pods).or_else(|| {
        to_evict(pods).find_map(|pod| {
            let spent = pod.budgets.iter().find(|budget| budget.disruptions_allowed == 0)?;
            Some(Blocker::Budget(pod.id.clone(), spent.name.clone()))
        })
    })
}

/// Only the group's own nodes count: another group's may have taints or labels that the pod cannot live with.
pub fn stranded(draft: &Draft<'_, '_>, replacement: &Replacement, pods: &[Pod]) -> Option<Blocker> {
    if replacement.method == Method::TerminateFirst {
        return None;
    }
    let homes = || draft.fleet.iter().filter(|instance| instance.is_serving() && !draft.is_victim(instance.id()));
    let has_no_home = |volume: &Volume| matches!(volume, Volume::InZones(zones) if !homes().any(|home| zones.contains(&home.member.zone)));
    to_evict(pods).find(|pod| pod.volumes.iter().any(has_no_home)).map(|pod| Blocker::ZonalVolume(pod.id.clone()))
}

pub fn to_evict(pods: &[Pod]) -> impl Iterator<Item = &Pod> {
    pods.iter().filter(|pod| pod.must_move() && !pod.terminating)
}

/// Whether the brakes that apply to every new drain are off. If not, the plan says which holds.
pub fn brakes_are_off(draft: &mut Draft<'_, '_>) -> bool {
    if draft.context.unhealthy {
        draft.wait(Reason::ClusterUnhealthy);
        return false;
    }
    evicted_pods_have_nodes(draft)
}

fn unscheduled<'a>(draft: &mut Draft<'a, '_>) -> Option<&'a BTreeMap<Uid, u32>> {
    draft.look_up(&draft.context.snapshot.details.unscheduled, &(), || Need::Unscheduled)?
}

/// A replica that had no node before the drain is not one that we made homeless.
pub fn remember_evicted(draft: &mut Draft<'_, '_>, pods: &[Pod]) {
    for owner in to_evict(pods).filter_map(|pod| pod.owner.as_ref()) {
        if !draft.record.evicted.contains_key(&owner.uid) {
            let before = unscheduled(draft).and_then(|counts| counts.get(&owner.uid)).copied().unwrap_or(0);
            draft.record.evicted.insert(owner.uid.clone(), before);
        }
    }
}

fn evicted_pods_have_nodes(draft: &mut Draft<'_, '_>) -> bool {
    if draft.record.evicted.is_empty() {
        return true;
    }
    let Some(unscheduled) = unscheduled(draft) else { return false };
    let has_more = |owner: &Uid, before: u32| unscheduled.get(owner).is_some_and(|now| *now > before);
    let homeless = draft.record.evicted.iter().any(|(owner, before)| has_more(owner, *before));
    // A StatefulSet makes its new pod only once the old one is gone, so nothing is forgotten while a drain goes on.
    let stored = draft.context.record(&draft.group.name);
    if stored.is_none_or(|record| !record.replacements.iter().any(Replacement::is_draining)) {
        draft.record.evicted.retain(|owner, before| has_more(owner, *before));
    }
    if homeless {
        draft.plan.busy = true;
        draft.wait(Reason::PodsUnschedulable);
    }
    !homeless
}

/// Why a victim that is covered cannot be drained now.
pub enum Hindrance {
    Blocker(Blocker),
    /// A brake, a pause or a failed read; the plan says which.
    Other,
}

pub fn hindrance<'a>(draft: &mut Draft<'a, '_>, replacement: &Replacement, victim: Instance<'a>) -> Option<Hindrance> {
    let Some(pods) = draft.pods_if_any(replacement.node.as_ref()) else { return Some(Hindrance::Other) };
    if !pods.iter().any(Pod::must_move) && replacement.method == Method::Discard {
        return None;
    }
    let of_node = of_node(draft, victim).filter(|blocker| *blocker != Blocker::NotReady);
    if let Some(blocker) = of_node.or_else(|| stranded(draft, replacement, pods)).or_else(|| of_pods(pods)) {
        draft.wait(Reason::NodeBlocked(replacement.subject(), blocker.clone()));
        return Some(Hindrance::Blocker(blocker));
    }
    (!brakes_are_off(draft)).then_some(Hindrance::Other)
}
