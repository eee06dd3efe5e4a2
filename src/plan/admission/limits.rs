//! How many nodes go at once: in a group, in the cluster and in the control plane.

use super::{
    commons::Usage,
    request::{Ask, Refusal, Request, Verdict, require},
};
use crate::{
    model::{Amount, InstanceId, Purpose, Reason, Why},
    plan::{
        desired::{Goal, trial},
        view::View,
    },
};

/// A pass reads the pods of this many nodes in their order, and of about as many more by turns.
const NODES_READ_AT_ONCE: usize = 100;

/// In nodes.
pub fn max_surge(view: &View<'_>, goal: &Goal) -> u32 {
    let nodes = || view.fleet.counted().map(|_| 1).sum();
    match goal.policy().max_surge.unwrap_or(view.settings.max_surge) {
        Amount::Count(count) => count,
        share => share.of(nodes()),
    }
}

pub fn group_has_a_slot(request: &Request<'_>) -> Verdict {
    let (view, state) = (request.at.view, request.at.state);
    let goes_alone = request.start().is_some_and(|start| {
        !trial::is_proven(state, start.market)
            || view.purpose == Purpose::ControlPlane
            || view.runs_the_daemon(request.node)
    });
    // A stuck job frees its slot in the cluster, but not in its own group.
    let slots = request.other_jobs().filter(|job| job.has_slot()).map(|_| 1).sum();
    let usage = Usage { slots, ..own_usage(request) };
    require(fits(request, usage, if goes_alone { 1 } else { max_surge(view, request.goal) }), Why::SurgeLimit)
}

pub fn cluster_has_a_slot(request: &Request<'_>) -> Verdict {
    require(fits(request, request.others.usage + own_usage(request), request.others.limit), Reason::ConcurrencyLimit)
}

fn own_usage(request: &Request<'_>) -> Usage {
    Usage::of(request.other_jobs(), request.at.view.settings, request.at.view.now)
}

/// A job keeps the slot that it was given. One that came unasked, like a spare node's, is no right to drain.
fn fits(request: &Request<'_>, usage: Usage, limit: u32) -> bool {
    match request.ask {
        Ask::Start(_) => usage.slots < limit,
        Ask::Drain { job, .. } => {
            usage.drains < limit && ((job.has_slot() && !job.slot_unasked && !job.is_discard()) || usage.slots < limit)
        }
    }
}

pub fn control_plane_is_free(request: &Request<'_>) -> Verdict {
    let is_control_plane = request.at.view.purpose == Purpose::ControlPlane;
    require(!is_control_plane || request.others.control_plane_is_free, Reason::ControlPlaneBusy)
}

/// The pod lists that one round may ask for grow with those that have been read. So blocked nodes take few rounds to
/// get past, while a fleet with nothing blocked has hardly more read than can start.
pub fn pods_may_be_read(request: &Request<'_>) -> Verdict {
    let (view, pods) = (request.at.view, &request.at.view.snapshot.details.pods);
    let limit = request.others.limit as usize;
    let pass = view.now.as_second().unsigned_abs() / u64::from(view.settings.refresh_interval_seconds.max(1));
    if pods.get(&request.node.name()).is_some() {
        Ok(())
    } else if pods.count() >= limit + NODES_READ_AT_ONCE
        && !is_looked_at(request.node.id(), view.snapshot.nodes.len(), pass)
    {
        Err(Refusal::node(Reason::ConcurrencyLimit))
    } else {
        require(view.cluster.pod_lists_wanted() < pods.count().max(limit), Reason::ConcurrencyLimit)
    }
}

/// Where thousands of nodes are blocked, as by Jobs, all their pods would not fit in memory. So they take turns.
fn is_looked_at(id: &InstanceId, nodes: usize, pass: u64) -> bool {
    let turns = nodes.div_ceil(NODES_READ_AT_ONCE).max(1) as u64;
    let place = id.as_str().bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    place % turns == pass % turns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_of_the_largest_cluster_has_its_turn_and_no_pass_has_many() {
        let mut rng = fastrand::Rng::with_seed(1);
        let nodes: Vec<InstanceId> = (0..5000).map(|_| format!("i-{:017x}", rng.u64(..)).into()).collect();
        let looked_at = |pass| nodes.iter().filter(|id| is_looked_at(id, nodes.len(), pass)).count();
        assert_eq!((0..50).map(looked_at).sum::<usize>(), nodes.len());
        assert!((0..50).all(|pass| looked_at(pass) < 2 * NODES_READ_AT_ONCE));
    }
}
