//! Promise 8: a pod is evicted only when it has somewhere to go, a workload of several replicas keeps one Ready, and the
//! group's next drain waits for the successors of the last.

use std::collections::BTreeSet;

use minion_manager::{
    model::InstanceId,
    sim::{Instance, Seconds, SimPod},
};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse};

#[derive(Default)]
pub struct Workloads {
    /// The nodes that the daemon drains of its own accord.
    draining: BTreeSet<InstanceId>,
    disturbed: Vec<Disturbance>,
}

/// A workload has lost a Ready pod to such a drain.
struct Disturbance {
    workload: usize,
    had: usize,
    node: InstanceId,
    began: Seconds,
    /// When that node was last being drained.
    ended: Seconds,
}

impl Rule for Workloads {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        match event {
            Event::Step => self.follow(case),
            Event::Evicting(old, _) if !is_taken(old) => {
                let pod = case.world.cluster.being_evicted().unwrap();
                self.note(case, old, pod);
                let is_job = case.world.cluster.habits(pod.workload).job_until.is_some();
                require(!is_job, || format!("a Job's pod is evicted from {} before --job-wait is over", old.id()))?;
                has_somewhere_to_go(case, old, pod)?;
                leaves_one_ready(case, old, pod)
            }
            _ => Ok(()),
        }
    }
}

fn is_taken(instance: &Instance) -> bool {
    instance.warned.is_some() || instance.ending.is_some()
}

fn may_have_missed_a_loss(case: Case) -> bool {
    case.excuse(Excuse::UnseenLoss, case.all_groups().any(|any| any.account.unseen_losses(case.now) > 0))
}

/// Whether it had its node before the daemon can last have looked.
fn is_settled(case: Case, pod: &SimPod) -> bool {
    pod.place.as_ref().is_some_and(|(_, since)| case.now - since > BLIND_SPOT)
}

/// Where the scheduler puts the pods that went just before is not the daemon's choice, so those take no room here.
fn has_somewhere_to_go(case: Case, old: &Instance, pod: &SimPod) -> Verdict {
    let world = case.world;
    let is_home = |other: &Instance| {
        world.cluster.nodes.get(other.id()).is_some_and(|node| node.ready && !node.marks.flags.cordoned)
            && world.has_room(other, pod.workload, |present| is_settled(case, present))
    };
    require(
        case.account.control_plane || world.reach_of(pod.workload).any(is_home) || may_have_missed_a_loss(case),
        || format!("promise 8: a pod is evicted from {} with nowhere to go", old.id()),
    )
}

fn leaves_one_ready(case: Case, old: &Instance, pod: &SimPod) -> Verdict {
    let (world, workload) = (case.world, &case.world.cluster.workloads[pod.workload]);
    let is_last = workload.budget.is_none()
        && workload.replicas > Some(1)
        && world.ready_pods(pod.workload).all(|ready| ready.serial == pod.serial);
    let was_ready = |by: Seconds| world.ready_at(pod).is_some_and(|at| at <= by);
    let holds = !(is_last && was_ready(case.now))
        || may_have_missed_a_loss(case)
        || case.excuse(Excuse::UnseenStart, !was_ready(case.now - BLIND_SPOT));
    require(holds, || format!("promise 8: {} loses its last Ready pod on {}", workload.name, old.id()))
}

impl Workloads {
    fn note(&mut self, case: Case, old: &Instance, pod: &SimPod) {
        let was_ready = |pod: &SimPod| case.world.ready_at(pod).is_some_and(|at| case.now - at > BLIND_SPOT);
        // Without the new rights the daemon cannot read what a workload wants, and does not wait for it.
        if was_ready(pod) && !case.world.cluster.old_rights {
            let had = case.world.ready_pods(pod.workload).filter(|pod| was_ready(pod)).count();
            let (workload, node) = (pod.workload, old.id().clone());
            self.disturbed.push(Disturbance { workload, had, node, began: case.now, ended: case.now });
        }
    }

    fn follow(&mut self, case: Case) -> Verdict {
        let world = case.world;
        let is_drained = |instance: &&Instance| {
            let claim = world.cluster.nodes.get(instance.id()).and_then(|node| node.marks.claim.as_ref());
            claim.is_some_and(|claim| claim.set.cordoned) && !is_taken(instance)
        };
        let draining = case.group.instances.iter().filter(is_drained).map(|instance| instance.id().clone()).collect();
        let before = std::mem::replace(&mut self.draining, draining);
        let is_tagged_since = |time| case.account.wishes_since(time).all(|wish| wish.market.is_some());
        self.disturbed.retain_mut(|it| {
            it.ended = if before.contains(&it.node) { case.now } else { it.ended };
            // `retry` is the operator's way to end this wait.
            let is_waived = case.account.control.retried_at.is_some_and(|at| at >= it.began - BLIND_SPOT);
            world.ready_pods(it.workload).count() < it.had && is_tagged_since(it.began - BLIND_SPOT) && !is_waived
        });
        let is_busy = |id: &&InstanceId| world.cluster.pods().iter().any(|pod| pod.is_on(id) && is_settled(case, pod));
        let Some(next) = self.draining.difference(&before).find(is_busy) else { return Ok(()) };
        // Drains that overlap are permitted together, though one's cordon may be written late.
        let unrecovered = self.disturbed.iter().filter(|it| case.now - it.ended > BLIND_SPOT).find(|it| {
            !case.excuse(Excuse::RecordLost, case.account.has_lost_record_since(it.began))
                && !case.excuse(Excuse::Hindered, case.is_just_hindered_since(it.ended))
        });
        unrecovered.map_or(Ok(()), |it| {
            let name = &world.cluster.workloads[it.workload].name;
            Err(format!("promise 8: {next} is drained before {name} has recovered from the drain of {}", it.node))
        })
    }
}
