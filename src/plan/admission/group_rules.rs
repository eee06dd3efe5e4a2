//! The rules that hold for all of a group's nodes alike.

use super::request::{Refusal, Request, Verdict, require, wait_for};
use crate::{
    model::{Reason, Why, doubling, later},
    plan::{desired::trial, drain, safeguards, situation::Situation, timing::LONGEST_BACKOFF},
};

/// A group with this many nodes serving from standby has a problem that more of them would not solve.
const MOST_DEFERRED: usize = 3;

pub fn voluntary_work_goes_on(request: &Request<'_>) -> Verdict {
    request.goal.standstill.clone().map_or(Ok(()), |wait| require(false, wait))
}

/// A replacement that is under way finishes at any hour, and so does the removal of a spare node.
pub fn window_is_open(request: &Request<'_>) -> Verdict {
    let is_new_try =
        request.job().is_none_or(|job| !job.is_discard() && (job.stage.retry().is_some() || job.failed_drains > 0));
    let closed = request.goal.closed_window.as_ref().filter(|_| is_new_try && !request.is_requested());
    closed.map_or(Ok(()), |wait| require(false, wait.clone()))
}

pub fn spot_is_not_backed_off(request: &Request<'_>) -> Verdict {
    let Some(hold) = request.at.state.spot.hold else { return Ok(()) };
    let (goal, state) = (request.goal, request.at.state);
    // A sick node need not wait for spot: its successor is on-demand.
    require(goal.is_falling_back(state) && request.is_requested(), goal.reason_for(state, hold))
}

pub fn our_settings_are_in_place(request: &Request<'_>) -> Verdict {
    match request.at.state.notes.retreats.current {
        Some(retreat) => require(false, Why::OwnersSettings(retreat.cause)),
        None => require(request.start().is_none_or(|start| start.settings_are_in_place), Why::Switching),
    }
}

pub fn failures_are_waited_out(request: &Request<'_>) -> Verdict {
    let wait = |count| doubling(request.at.view.settings.retry_after, count, LONGEST_BACKOFF);
    let why = Why::with_cause(Reason::BackingOff, request.at.state.notes.control.last_failure.as_ref());
    wait_for(request, request.at.state.failures.map(|it| later(it.last, wait(it.count))), why)
}

pub fn trial_is_over(request: &Request<'_>) -> Verdict {
    let end = trial::ends(request.at);
    wait_for(request, end, Reason::Soaking)?;
    // Its time is up, but it is still taking the old node's pods.
    require(end.is_none(), Why::SurgeLimit)
}

pub fn few_nodes_are_deferred(request: &Request<'_>) -> Verdict {
    require(request.other_jobs().filter(|job| !job.has_slot()).count() < MOST_DEFERRED, Reason::TooManyParked)
}

pub fn every_instance_is_known(request: &Request<'_>) -> Verdict {
    request.at.view.fleet.unlisted.map_or(Ok(()), |id| require(false, Reason::InstanceUnknown(id.clone())))
}

pub fn size_is_at_rest(request: &Request<'_>) -> Verdict {
    let at = request.at;
    require(!request.is_resizing.get_or_init(|| is_resizing(at)), Reason::Resizing)?;
    let is_unseen = at.state.jobs.iter().any(|job| job.is_being_undone() || job.is_starting());
    require(
        !is_unseen && !at.pending.moves_desired() && !request.other_jobs().any(|job| job.is_resizing()),
        Why::SurgeLimit,
    )
}

/// Whether AWS is launching or removing instances for anybody but our jobs.
fn is_resizing(at: Situation<'_>) -> bool {
    let (view, fleet) = (at.view, &at.view.fleet);
    // What AWS could have scaled in all this time, and has not, it is going to keep.
    let since = view.survey.surplus_since.get(&view.group.name);
    let keeps_surplus = since.is_some_and(|since| view.has_passed(view.settings.join_timeout, *since));
    at.capacity.shortfall.real > 0
        || fleet.counted().any(|instance| {
            let is_kept = || if instance.member.protected { at.is_protected_by_owner(instance) } else { keeps_surplus };
            let may_be_scaled_in = instance.weight() <= fleet.surplus() && !is_kept();
            instance.warned
                || may_be_scaled_in
                || (at.view.is_joining(instance) && !at.state.jobs.is_new(instance.id()))
        })
}

pub fn cluster_is_healthy(request: &Request<'_>) -> Verdict {
    let is_the_cure = request.is_requested() && request.node.node.is_some_and(|node| !node.ready);
    require(!request.at.view.cluster.is_unhealthy(is_the_cure.into()), Reason::ClusterUnhealthy)
}

pub fn successors_are_ready(request: &Request<'_>) -> Verdict {
    safeguards::awaiting(request.at).ok_or(Refusal::Unknown)?.map_or(Ok(()), |wait| require(false, wait))
}

pub fn evicted_pods_have_nodes(request: &Request<'_>) -> Verdict {
    require(drain::evicted_without_a_node(request.at).ok_or(Refusal::Unknown)?.is_empty(), Reason::PodsUnschedulable)
}
