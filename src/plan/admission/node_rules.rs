//! The rules that one node and its pods must pass.

use super::request::{Ask, Refusal, Request, Verdict, require};
use crate::{
    model::{Blocker, Reason},
    plan::{
        drain,
        safeguards::{self, Obstruction, Successor},
    },
};

pub fn node_is_free(request: &Request<'_>) -> Verdict {
    // A node that fails once its replacement has begun may as well go.
    let is_obstacle = |blocker: &Blocker| *blocker != Blocker::NotReady || request.start().is_some();
    request.unless_blocked(drain::node_blocker(request.at, request.goal, request.node).filter(is_obstacle))
}

pub fn pods_can_go(request: &Request<'_>) -> Verdict {
    let pods = safeguards::binding_pods(request.at.view, request.goal, request.node).ok_or(Refusal::Unknown)?;
    request.unless_blocked(drain::pod_blocker(&pods))
}

/// An instance that has yet to join cannot be cordoned, and a Pending pod would land on it the moment that it does.
pub fn no_pod_is_about_to_land(request: &Request<'_>) -> Verdict {
    let (view, spare) = (request.at.view, request.node);
    if spare.node.is_some() || spare.is_dead() || !view.is_joining(spare) {
        return Ok(());
    }
    require(drain::unscheduled(view).ok_or(Refusal::Unknown)?.is_empty(), Reason::Resizing)
}

pub fn new_nodes_are_prepared(request: &Request<'_>) -> Verdict {
    request.job().map_or(Ok(()), |job| unless_obstructed(safeguards::unprepared(request.at, job, request.node)))
}

pub fn workloads_can_go(request: &Request<'_>) -> Verdict {
    let successor = match request.ask {
        Ask::Start(start) => Successor::Expected(start.market),
        Ask::Drain { job, .. } => Successor::Of(job),
    };
    unless_obstructed(safeguards::obstruction(request.at, request.goal, &request.others.moves, request.node, successor))
}

fn unless_obstructed(verdict: Option<Option<Obstruction>>) -> Verdict {
    verdict.ok_or(Refusal::Unknown)?.map_or(Ok(()), |obstruction| Err(Refusal::Workloads(Box::new(obstruction))))
}

/// Only where the cluster cannot tell enough to judge the whole fit.
pub fn volumes_have_a_node(request: &Request<'_>) -> Verdict {
    if safeguards::occupancy(request.at.view, request.node).ok_or(Refusal::Unknown)?.is_some() {
        return Ok(());
    }
    let pods = request.at.view.pods_on(request.node).ok_or(Refusal::Unknown)?;
    let stranded = request.job().and_then(|job| drain::stranded_pod(request.at, job, pods));
    stranded.map_or(Ok(()), |blocker| Err(Refusal::NoHome(Box::new(blocker))))
}
