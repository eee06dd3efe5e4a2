//! Behind a load balancer. Standby leaves the balancer at once, so desired is raised instead, and the old node enters
//! standby only when the new one takes traffic.

use super::{next::Next, opening, undo};
use crate::{
    model::{Lifecycle, Reason, Setback, Timestamp},
    plan::{
        admission::{Ask, Gate, Refusal},
        desired::{Goal, due},
        effects::{Effects, Shift, Write},
        room,
        safeguards::{self, Successor},
        situation::Situation,
        state::{Job, Lower, Memo, Stage, Standby, Surge},
        view::Instance,
    },
};

/// While a job's increase is known not to have been written, any rise of desired is somebody else's.
pub fn follow_unwritten_increase(at: Situation<'_>) -> Effects {
    let Some(&sent) = at.view.survey.desired_unwritten.get(&at.view.group.name) else { return Effects::none() };
    let is_unwritten = |job: &Job| job.stage == Stage::Surge(Surge::RaisingDesired { sent });
    let follow = |job: &Job| Job {
        desired: if is_unwritten(job) { at.capacity.owners_desired } else { job.desired },
        ..job.clone()
    };
    at.state.jobs.iter().any(is_unwritten).then(|| Memo::Jobs(at.state.jobs.iter().map(follow).collect())).into()
}

pub fn raising_desired(gate: &Gate<'_>, job: Job, old: Instance<'_>, sent: Timestamp) -> Next {
    let view = gate.at.view;
    if gate.at.capacity.shows_increase(&job) {
        opening::has_shown(job, Stage::Surge(Surge::AwaitingNew))
    } else if view.is_past_read_lag(sent) {
        opening::pursue(gate, job, old, send)
    } else {
        Next::in_progress(view, job).with(Write::DesiredUnseen)
    }
}

pub fn send(at: Situation<'_>, job: Job, old: Instance<'_>) -> (Job, Effects) {
    let view = at.view;
    if !old.is(Lifecycle::InService) || at.pending.shift.is_some() || view.split_is_unknown() {
        return (job, Effects::none());
    }
    let raised = view.group.desired + job.weight;
    let effects = room::expect_overshoot(at).and(Write::NeedsProtection).and(room::under_max(at, raised));
    let stage = Stage::Surge(Surge::RaisingDesired { sent: view.now });
    (Job { stage, desired: at.capacity.owners_desired, ..job }, effects.and(Write::Desired(raised)))
}

pub fn awaiting_new(gate: &Gate<'_>, job: Job, old: Instance<'_>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    if opening::is_stopped(gate, &job) {
        return undo::give_up(gate, job, Setback::Stopped);
    } else if !old.is_counted() {
        return undo::give_up(gate, job, Setback::Overtaken);
    } else if !at.capacity.can_spare(&job) {
        return opening::await_new_node(gate, job);
    }
    let is_overdue = view.now >= job.deadline(view.settings);
    let goal = if old.warned { gate.mode.goal() } else { gate.mode.active_goal() };
    match goal {
        None if is_overdue => undo::give_up(gate, job, Setback::Cancelled),
        Some(goal) if has_taken_traffic(at, &job) => match in_new_nodes_zone(gate, goal, &job, old) {
            Some(old) => ready_to_leave(gate, Job { old: old.id().clone(), node: Some(old.name()), ..job }, old),
            None => Next::in_progress(view, job),
        },
        _ => {
            let reason = Reason::AwaitingNewcomer(job.subject());
            Next::wait(view, job, reason)
        }
    }
}

fn ready_to_leave(gate: &Gate<'_>, job: Job, old: Instance<'_>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    let is_overdue = view.now >= job.deadline(view.settings);
    // The drain asks again. This only keeps a node that could not be drained from leaving the balancer too soon.
    match if old.warned { None } else { gate.admit(Ask::Drain { job: &job, old }).err() } {
        Some(Refusal::NoHome(blocker)) if is_overdue || at.state.jobs.len() == 1 => {
            undo::give_up_on_blocker(gate, job, old, *blocker)
        }
        Some(Refusal::Workloads(obstruction)) if undo::is_due(at, &obstruction, is_overdue) => {
            undo::give_up_on_workloads(gate, job, *obstruction)
        }
        Some(refusal) if !is_overdue => Next::in_progress(view, job).with(refusal.explain(old)),
        _ if at.another_is_resizing(Some(&job)) => Next::in_progress(view, job),
        _ => Next::go(view, job, Stage::Surge(Surge::LeavingBalancer { sent: view.now, lowering_from: None })),
    }
}

/// Whether the load balancer has had time to find the new nodes healthy.
fn has_taken_traffic(at: Situation<'_>, job: &Job) -> bool {
    let wait = at.view.settings.node_settle_time.saturating_add(at.view.settings.load_balancer_drain_time);
    at.capacity.new_nodes(job).all(|new| new.has_been_fit(at.view.now, wait))
}

/// The new node lands in the emptiest zone. Retiring a node of that zone, if one will do, leaves AWS no reason to
/// rebalance zones. None while the pods of that node are being read.
fn in_new_nodes_zone<'a>(gate: &Gate<'a>, goal: &Goal, job: &Job, old: Instance<'a>) -> Option<Instance<'a>> {
    let (at, view) = (gate.at, gate.at.view);
    let zone = at.capacity.new_nodes(job).next().map(|new| &new.member.zone);
    if old.warned || zone.is_none_or(|zone| *zone == old.member.zone) {
        return Some(old);
    }
    let traits = |it: &Instance<'_>| (it.weight(), it.market(), due::cause(view, goal, *it), due::is_covered(goal, it));
    let is_alike = |other: &Instance<'_>| traits(other) == traits(&old);
    for other in
        view.fleet.iter().filter(|other| other.is_serving() && Some(&other.member.zone) == zone && is_alike(other))
    {
        let is_free = !at.state.jobs.names(other.id()) && !view.runs_the_daemon(other);
        if is_free && safeguards::hindrance(at, goal, &gate.others.moves, other, Successor::Of(job))?.is_none() {
            return Some(other);
        }
    }
    Some(old)
}

/// The old node enters standby, and our increase of desired is taken back. `lowering_from` is as in the stage.
pub fn leaving_balancer(
    gate: &Gate<'_>,
    job: Job,
    old: Instance<'_>,
    sent: Timestamp,
    lowering_from: Option<u32>,
) -> Next {
    let (at, view, group) = (gate.at, gate.at.view, gate.at.view.group);
    if !old.is_counted() {
        return Next::go(view, job, Stage::Standby(Standby::AwaitingNew));
    }
    let is_lowered = lowering_from.is_some_and(|from| group.desired < from);
    let lowering_is_unseen = lowering_from.is_some() && !is_lowered && !view.is_past_read_lag(sent);
    if lowering_is_unseen {
        return Next::in_progress(view, job).with(Write::DesiredUnseen);
    }
    let is_refused = view.history.standby_refused.as_ref() == Some(old.id());
    let is_overdue = view.has_had_a_try() && view.now >= job.deadline(view.settings);
    let is_wanted = if old.warned { gate.mode.goal().is_some() } else { gate.mode.may_remove(gate.at.view, &job) };
    let setback = if is_refused { Some(Setback::Refused) } else { is_overdue.then_some(Setback::JoinTimeout) };
    if setback.is_some() || !is_wanted || !at.capacity.can_spare(&job) {
        return match setback {
            _ if !is_refused && !view.is_past_read_lag(sent) => Next::in_progress(view, job),
            _ if is_lowered => without_increase(gate, job, setback.unwrap_or(Setback::Cancelled)),
            Some(setback) => undo::give_up(gate, job, setback),
            None => Next::go(view, job, Stage::Surge(Surge::AwaitingNew)),
        };
    }
    if let Some(unlisted) = view.fleet.unlisted.filter(|_| group.launch.mixed().is_some()) {
        return Next::wait(view, job, Reason::InstanceUnknown(unlisted.clone()));
    }
    // If somebody has taken the increase back already, or raised min to meet it, desired is theirs again.
    let is_taken_back = is_lowered || (!at.capacity.increase_stands(&job) && old.weight() <= view.fleet.surplus());
    let standby = Effects::of(Write::Standby(job.old.clone()));
    let (writes, lowering_from) = if is_taken_back || group.desired < group.min + old.weight() {
        (standby, lowering_from.filter(|_| is_lowered))
    } else if view.has_split() {
        // Desired and the base go down in one call, so that no crash leaves a split that AWS would launch for.
        (standby.and(Write::Desired(group.desired - old.weight())), Some(group.desired))
    } else {
        // Unlike a termination, this is safe to repeat.
        (Write::Shift(Shift::StandbyWithDecrement(job.old.clone())).into(), None)
    };
    let stage = Stage::Surge(Surge::LeavingBalancer { sent: view.now, lowering_from });
    Next::in_progress(view, Job { stage, ..job }).with(Write::NeedsProtection).with(writes)
}

/// The old node has gone after we sent a desired below `from`.
pub fn after_loss(gate: &Gate<'_>, job: Job, sent: Timestamp, from: u32) -> Next {
    let view = gate.at.view;
    if view.group.desired < from {
        without_increase(gate, job, Setback::Overtaken)
    } else if view.is_past_read_lag(sent) {
        undo::give_up(gate, job, Setback::Overtaken)
    } else {
        Next::in_progress(view, job).with(Write::DesiredUnseen)
    }
}

/// Desired is the owner's again, so all that is left of the undo is to retire new nodes that are spare.
fn without_increase(gate: &Gate<'_>, job: Job, setback: Setback) -> Next {
    let (view, told) = (gate.at.view, undo::tell(gate, &job, setback));
    let lower = Lower { from: view.group.desired, to: view.group.desired, sent: None };
    // The next pass first assigns it whatever its increase has drawn, of either market.
    // The node that has become spare may be none of the job's.
    let overshoot = Memo::Overshoot(Some(gate.at.capacity.owners_desired.max(job.desired)));
    let job = job.enter(Stage::Surge(Surge::LoweringDesired(lower)), view.now);
    Next::in_progress(view, job).with(told).with(overshoot)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, at, job, mixed};

    #[test]
    fn a_node_stays_ours_to_retire_when_desired_is_lowered_and_its_standby_never_follows() {
        let stage = Stage::Surge(Surge::LeavingBalancer { sent: at(0), lowering_from: Some(3) });
        let scene = Scene::new(2, "a b c").launching(mixed(0, 100), mixed(3, 0));
        assert_eq!(scene.with_job(Job { entered: at(0), ..job("a", stage) }).next_state().overshoot, Some(2));

        // Another job's increase is no part of the size to return to.
        let stage = Stage::Surge(Surge::LeavingBalancer { sent: at(0), lowering_from: Some(4) });
        let scene = Scene::new(3, "a b c d:booting").launching(mixed(0, 100), mixed(4, 0));
        let other = Job { new: vec!["d".into()], ..job("b", Stage::Surge(Surge::AwaitingNew)) };
        let scene = scene.with_job(Job { entered: at(0), ..job("a", stage) }).with_job(other);
        assert_eq!(scene.next_state().overshoot, Some(2));
    }
}
