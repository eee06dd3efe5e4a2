//! Nodes that AWS is taking, by a spot warning or a termination. We have no veto, and drain them in the time that we get.

use super::{
    Sequence,
    draft::{Draft, termination},
    fleet::Instance,
    marks, replace,
    stance::{self, Stance},
    timing::{HEARTBEAT_INTERVAL, WARNING_LIFETIME},
};
use crate::model::{Action, CloudWrite, Lifecycle, Market, Method, Notice, Phase, Pod, Purpose, Reason, Role, some_of};

pub fn note_warnings(draft: &mut Draft<'_, '_>, stance: &Stance<'_>) {
    let fleet = draft.fleet;
    draft.record.warned.retain(|id, _| fleet.get(id).is_some_and(|instance| !instance.is(Lifecycle::Leaving)));
    if stance.is_untagged() || !stance::has_our_nodes(draft) {
        return;
    }
    for instance in fleet.iter().filter(|instance| instance.warned && !instance.is(Lifecycle::Leaving)) {
        if !draft.record.warned.contains_key(instance.id()) {
            draft.record.warned.insert(instance.id().clone(), draft.now);
            draft.tell(Notice::SpotWarning(instance.id().clone()));
        }
    }
}

pub fn serve<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'_>) {
    for instance in draft.fleet.iter() {
        if instance.is(Lifecycle::Held) && serve_hook(draft, instance) {
            continue;
        }
        match draft.record.warned.get(instance.id()) {
            Some(since) if draft.context.has_passed(WARNING_LIFETIME, *since) && !instance.is_dead() => {
                reprieve(draft, instance)
            }
            Some(_) => serve_warning(draft, stance, instance),
            None if instance.is(Lifecycle::Standby) && !draft.is_victim(instance.id()) => {
                draft.wait(Reason::UnexplainedStandby(instance.id().clone()));
            }
            None => {}
        }
    }
}

/// Draining needs no record: the mark on a warned node remembers the warning.
pub fn serve_without_record(draft: &mut Draft<'_, '_>) {
    for instance in draft.fleet.iter().filter(|instance| !instance.is(Lifecycle::Leaving)) {
        let claim = instance.node.and_then(|node| node.marks.claim.as_ref());
        let warned =
            (instance.warned && stance::has_our_nodes(draft)) || claim.is_some_and(|claim| claim.role == Role::Taken);
        if !(instance.is(Lifecycle::Held) && serve_hook(draft, instance)) && warned {
            let (sequence, _) = drain(draft, instance);
            push_urgent(draft, sequence);
            draft.plan.busy = true;
        }
    }
}

/// The cordon and the evictions, and the pods that are still to go. Only budgets hold a pod now; the API server keeps them.
fn drain<'a>(draft: &mut Draft<'a, '_>, instance: Instance<'a>) -> (Sequence, Option<Vec<&'a Pod>>) {
    let Some(node) = instance.node.filter(|_| !instance.is_dead()) else { return (Vec::new(), Some(Vec::new())) };
    let pods = draft.pods(&node.name).map(|pods| pods.iter().filter(|pod| pod.must_move()).collect::<Vec<_>>());
    let evictions = pods.iter().flatten().filter(|pod| !pod.terminating).map(|pod| Action::Evict(pod.id.clone()));
    if pods.as_ref().is_none_or(|pods| !pods.is_empty()) {
        draft.wait(Reason::Draining(node.name.clone()));
    }
    (marks::taken(draft, node).into_iter().chain(evictions).collect(), pods)
}

fn push_urgent(draft: &mut Draft<'_, '_>, sequence: Sequence) {
    if !sequence.is_empty() {
        draft.plan.urgent.push(sequence);
    }
}

/// False if it is not our hook that holds the instance.
fn serve_hook<'a>(draft: &mut Draft<'a, '_>, instance: Instance<'a>) -> bool {
    let id = instance.id();
    let Some(held) = draft.history.held.get(id).filter(|held| !held.completed) else { return false };
    if !draft.hooks().is_some_and(|hooks| hooks.ours) {
        return false;
    }
    draft.plan.busy = true;
    let (mut sequence, pods) = drain(draft, instance);
    let complete = Action::Cloud(CloudWrite::CompleteHook(id.clone()));
    let timed_out = draft.context.has_passed(draft.settings.drain_timeout, held.since);
    match pods {
        Some(pods) if pods.is_empty() => {
            sequence.extend((!instance.is_dead()).then(|| Action::ConfirmEmpty(id.clone())));
            sequence.push(complete);
        }
        Some(pods) if timed_out => {
            draft.tell(Notice::HookTimedOut { instance: id.clone(), pods: some_of(pods.iter().map(|pod| &pod.id)) });
            push_urgent(draft, vec![complete]);
        }
        _ if held.heartbeat.is_none_or(|last| draft.context.has_passed(HEARTBEAT_INTERVAL, last)) => {
            if held.heartbeat.is_none() {
                draft.tell(Notice::HookHolds(id.clone()));
            }
            push_urgent(draft, vec![Action::Cloud(CloudWrite::Heartbeat(id.clone()))]);
        }
        _ => {}
    }
    push_urgent(draft, sequence);
    true
}

fn serve_warning<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'_>, instance: Instance<'a>) {
    let id = instance.id();
    let (sequence, pods) = drain(draft, instance);
    push_urgent(draft, sequence);
    if draft.is_victim(id) {
        return;
    }
    let serving: u32 = draft.fleet.iter().filter(Instance::is_serving).map(|instance| instance.weight()).sum();
    match instance.member.lifecycle {
        // Standby has no health checks, so the group would list it for ever.
        Lifecycle::Standby if instance.is_dead() => draft.write(CloudWrite::Terminate(id.clone())),
        Lifecycle::Standby if pods.is_some_and(|pods| pods.is_empty()) && serving >= draft.group.desired => {
            draft.plan.sequences.push(termination(id.clone()));
        }
        // With CapacityRebalance AWS has launched already, and a control plane must never have two instances.
        Lifecycle::InService if draft.group.traits.capacity_rebalance || draft.purpose == Purpose::ControlPlane => {}
        Lifecycle::InService => match stance.goal() {
            None => {}
            Some(goal) if draft.group.traits.load_balanced && serving == 0 && !keeps_a_target(draft) => {
                replace::start_for_last_target(draft, goal, instance)
            }
            Some(_) => draft.writes.warned.push(id.clone()),
        },
        _ => {}
    }
}

/// Whether another node that is Ready stays behind the load balancer, as the victim of a surge.
fn keeps_a_target(draft: &Draft<'_, '_>) -> bool {
    let surging = draft.record.replacements.iter().filter(|replacement| replacement.method == Method::Surge);
    let mut victims = surging.filter_map(|replacement| draft.fleet.get(&replacement.victim));
    victims.any(|victim| victim.is(Lifecycle::InService) && victim.node.is_some_and(|node| node.ready))
}

/// The reclaim has not come. A node that we put in standby is now an ordinary victim.
fn reprieve(draft: &mut Draft<'_, '_>, instance: Instance<'_>) {
    draft.record.warned.remove(instance.id());
    if instance.is(Lifecycle::Standby) && !draft.is_victim(instance.id()) {
        let aim = draft.record.aim.or(instance.market()).unwrap_or(Market::Spot);
        replace::record(draft, instance, Method::Standby, Phase::Awaiting, aim, aim);
    }
}
