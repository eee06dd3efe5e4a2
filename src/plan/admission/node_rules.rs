//! The rules that one node and its pods must pass.

use super::request::{Refusal, Request, Verdict};
use crate::{model::Blocker, plan::drain};

pub fn node_is_free(request: &Request<'_>) -> Verdict {
    // A node that fails once its replacement has begun may as well go.
    let is_obstacle = |blocker: &Blocker| *blocker != Blocker::NotReady || request.start().is_some();
    request.unless_blocked(drain::node_blocker(request.at, request.node).filter(is_obstacle))
}

pub fn pods_can_go(request: &Request<'_>) -> Verdict {
    request.unless_blocked(drain::pod_blocker(request.at.view.pods_on(request.node).ok_or(Refusal::Unknown)?))
}

pub fn volumes_have_a_node(request: &Request<'_>) -> Verdict {
    let pods = request.at.view.pods_on(request.node).ok_or(Refusal::Unknown)?;
    let stranded = request.job().and_then(|job| drain::stranded_pod(request.at, job, pods));
    stranded.map_or(Ok(()), |blocker| Err(Refusal::NoHome(Box::new(blocker))))
}
