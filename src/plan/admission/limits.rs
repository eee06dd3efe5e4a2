//! How many nodes go at once: in a group, in the cluster and in the control plane.

use super::{
    commons::Usage,
    request::{Ask, Request, Verdict, require},
};
use crate::{
    model::{Amount, Purpose, Reason, Why},
    plan::{
        desired::{Goal, trial},
        view::View,
    },
};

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

/// A job can come by its slot unasked, as when it has lost its new node, so the drains are counted as well.
fn fits(request: &Request<'_>, usage: Usage, limit: u32) -> bool {
    match request.ask {
        Ask::Start(_) => usage.slots < limit,
        Ask::Drain { job, .. } => usage.drains < limit && (job.has_slot() || usage.slots < limit),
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
    let most = pods.count().max(request.others.limit as usize);
    require(
        pods.get(&request.node.name()).is_some() || view.cluster.pod_lists_wanted() < most,
        Reason::ConcurrencyLimit,
    )
}
