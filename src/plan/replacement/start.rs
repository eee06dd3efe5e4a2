//! Beginning the replacements that the gate permits.

use super::{standby, surge};
use crate::{
    model::{Blocker, Cause, InstanceId, Market, News, Notice, Purpose, Reason, Wait, Why},
    plan::{
        admission::{Ask, Gate, Permit, Refusal, Start, max_surge},
        decision::Queued,
        desired::{
            Goal,
            due::{self, Balance, Due},
            operator, retreat,
        },
        drain,
        effects::{Effect, Effects},
        safeguards::{self, Successor},
        situation::Situation,
        state::{Job, Memo, Removal, Stage, Standby, Surge},
        view::Instance,
    },
};

/// Blocked nodes beyond these are skipped without being named.
const MOST_NAMED: usize = 10;

#[derive(Default)]
pub struct Starts {
    pub effects: Effects,
    /// The nodes that were due.
    pub due: Vec<InstanceId>,
    /// Filled in a forecast only.
    pub queue: Vec<Queued>,
}

/// `settings_are_in_place` tells whether a launch now would be what a replacement wants.
pub fn replacements(gate: &Gate<'_>, goal: &Goal, settings_are_in_place: bool) -> Starts {
    let (at, view) = (gate.at, gate.at.view);
    let balance = Balance::new(at, goal);
    let mut due = if goal.decided { due::nodes(at, goal, balance) } else { Vec::new() };
    if due.is_empty() {
        let forget = || {
            Effects::of(Memo::Evicted(Default::default()))
                .and(Memo::PassedOver(Vec::new()))
                .and(safeguards::forget_blocks(at))
        };
        let is_starting = goal.decided && at.state.jobs.is_empty() && due::one_is_starting(at, goal, balance);
        let effects = Effects::of(view.fleet.unlisted.map(|id| Reason::InstanceUnknown(id.clone())))
            .and(is_starting.then_some(Reason::Resizing));
        return Starts { effects: effects.and(at.state.jobs.is_empty().then(forget)), ..Starts::default() };
    }
    let kept = keep_only_requested(&mut due, goal.policy().not_terminate.then(|| Reason::NotTerminate.into()));
    // The forecast also has the nodes that wait for the window.
    let queue = if view.cluster.inputs.forecast { forecast(gate, goal, &due, balance) } else { Vec::new() };
    let kept = kept.and(keep_only_requested(&mut due, goal.closed_window.clone()));
    let warnings: Effects = goal.type_warnings.iter().filter(|_| !due.is_empty()).cloned().collect();
    Starts {
        effects: kept.and(warnings).and(take_turns(gate, goal, &due, balance, settings_are_in_place)),
        queue,
        due: due.iter().map(|due| due.instance.id().clone()).collect(),
    }
}

/// With a reason to hold nodes back, leaves those that somebody has asked to have replaced.
fn keep_only_requested(due: &mut Vec<Due<'_>>, why: Option<Wait>) -> Effects {
    let before = due.len();
    due.retain(|due| why.is_none() || due.cause == Cause::Requested);
    why.filter(|_| due.len() < before).map(operator::wait_out).into()
}

fn take_turns(
    gate: &Gate<'_>,
    goal: &Goal,
    due: &[Due<'_>],
    mut balance: Balance,
    settings_are_in_place: bool,
) -> Effects {
    let (at, view) = (gate.at, gate.at.view);
    let (mut effects, mut started, mut blocked, mut unread) = (Effects::none(), Vec::new(), 0, 0);
    for &due in due {
        let Some(market) = balance.successor(due) else { continue };
        let market = if goal.is_falling_back(at.state) { Market::OnDemand } else { market };
        if (due.cause, market) == (Cause::Market, Market::OnDemand) && share_is_unsure(at, balance, &started) {
            continue;
        }
        let wants_before = view.cluster.wants_noted();
        match gate.admit(Ask::Start(Start { due, market, settings_are_in_place, alongside: &started })) {
            // A node that comes earlier in the order may yet turn out free.
            Ok(_) if unread > 0 => break,
            Ok(permit) => {
                let (job, opening) = begin(at, goal, due, market, permit);
                effects.add(opening);
                started.push(job);
                balance = balance.after_replacing(due.instance, market);
            }
            Err(refusal @ Refusal::Group(_)) => {
                effects.add(ends_soon(&refusal).then_some(Effect::Busy));
                effects.add(refusal.explain(due.instance));
                break;
            }
            Err(Refusal::Unknown) => {
                // Facts are read only for as many nodes as could start, or as have turned out blocked.
                unread += usize::from(view.cluster.wants_noted() > wants_before);
                if unread >= blocked.max(max_surge(view, goal) as usize) {
                    break;
                }
            }
            Err(refusal) => {
                blocked += 1;
                effects.add(if blocked <= MOST_NAMED { refusal.explain(due.instance) } else { refusal.notes() });
            }
        }
    }
    effects.and(record(at, started))
}

/// An on-demand node that has yet to come may be heavier than the one that it replaces, and fill the share by itself.
fn share_is_unsure(at: Situation<'_>, balance: Balance, started: &[Job]) -> bool {
    let is_coming = |job: &Job| {
        let awaits_launch = (job.is_starting() || job.is_awaiting_new()) && at.capacity.assigned(job) == 0;
        job.market == Market::OnDemand && !job.is_discard() && awaits_launch
    };
    matches!(balance, Balance::Share { .. })
        && (at.view.group.launch.has_weights() || at.view.group.traits.sized_by_attribute)
        && at.state.jobs.iter().chain(started).any(is_coming)
}

fn ends_soon(refusal: &Refusal) -> bool {
    let Refusal::Group(wait) = refusal else { return false };
    matches!(wait.why, Why::Core(Reason::Resizing | Reason::InstanceUnknown(_) | Reason::PodsUnschedulable))
}

fn begin(
    at: Situation<'_>,
    goal: &Goal,
    Due { instance, cause }: Due<'_>,
    market: Market,
    permit: Permit,
) -> (Job, Effects) {
    let (view, sent) = (at.view, at.view.now);
    let job = |stage| at.new_job(instance, stage, cause, market, goal.aim);
    let (job, write) = if view.purpose == Purpose::ControlPlane {
        (job(Stage::TerminateFirst(Removal::Draining)), Effects::none())
    } else if view.group.traits.load_balanced {
        surge::send(at, job(Stage::Surge(Surge::RaisingDesired { sent })), instance)
    } else {
        standby::send(at, job(Stage::Standby(Standby::Entering { sent })), instance)
    };
    let effects = permit.redeem().and(announce(&job)).and(write);
    (job, effects)
}

fn announce(job: &Job) -> Effects {
    let notice = Notice::ReplacementStarted { node: job.subject(), market: job.market };
    Effects::of(News::Explained { notice, detail: job.cause.to_string() }).and(Why::Replacing(job.subject()))
}

fn record(at: Situation<'_>, started: Vec<Job>) -> Effects {
    let members = (!started.is_empty()).then(|| at.note_members());
    members.into_iter().chain(started.into_iter().map(|job| Memo::AddJob(Box::new(job)))).collect()
}

/// Standby would take a warned instance from its load balancer two minutes before AWS does, so the last target is
/// replaced by a surge.
pub fn for_last_target(at: Situation<'_>, goal: &Goal, warned: Instance<'_>) -> Effects {
    let market = if goal.is_falling_back(at.state) { Market::OnDemand } else { goal.aim };
    // During a spot back-off it would be given up at once, and with a surplus its successor has come already.
    let is_fruitless =
        (market == Market::Spot && at.state.spot.hold.is_some()) || warned.weight() <= at.view.fleet.surplus();
    if is_fruitless || at.another_is_resizing(None) {
        return Effects::none();
    }
    let stage = Stage::Surge(Surge::RaisingDesired { sent: at.view.now });
    let (job, write) = surge::send(at, at.new_job(warned, stage, Cause::Interrupted, market, goal.aim), warned);
    announce(&job).and(write).and(record(at, vec![job]))
}

/// An instance that never became a node runs nothing, so it goes at once and asks no gate.
pub fn for_never_joined(at: Situation<'_>, goal: &Goal, settings_are_in_place: bool) -> Effects {
    // What failed before the return to the owner's settings says nothing of those.
    let returned = at.state.notes.retreats.current.map(|retreat| retreat.since);
    let last_failure = at.state.failures.map(|failures| failures.last).filter(|last| Some(*last) > returned);
    let has_failed_lately = last_failure.is_some_and(|last| !at.view.has_passed(at.view.settings.retry_after, last));
    if !settings_are_in_place || has_failed_lately || at.another_is_resizing(None) {
        return Effects::none();
    }
    let keeps_quorum = |instance: &Instance<'_>| {
        at.view.purpose != Purpose::ControlPlane || at.view.cluster.control_plane.can_spare(*instance)
    };
    let replace = |instance: Instance<'_>| {
        if drain::is_held_by_protection(at, goal, instance) {
            return Reason::NodeBlocked(instance.name(), Blocker::Protected).into();
        }
        let due = Due { instance, cause: Cause::NeverJoined };
        let wanted =
            Balance::new(at, goal).successor(due).filter(|_| goal.launches_spot && !goal.is_falling_back(at.state));
        let market = wanted.unwrap_or(Market::OnDemand);
        let job = at.new_job(instance, Stage::TerminateFirst(Removal::Draining), Cause::NeverJoined, market, goal.aim);
        announce(&job).and(Memo::GivenUp(job.old.clone())).and(at.adopt(job))
    };
    retreat::to_replace(at, goal).into_iter().filter(keeps_quorum).map(replace).collect()
}

/// Every replacement to come, as if nothing but blockers held the group up.
fn forecast(gate: &Gate<'_>, goal: &Goal, due: &[Due<'_>], mut balance: Balance) -> Vec<Queued> {
    let mut queue = Vec::new();
    for due @ &Due { instance, cause } in due {
        let Some(market) = balance.successor(*due) else { continue };
        let blocked =
            safeguards::hindrance(gate.at, goal, &gate.others.moves, instance, Successor::Expected(market)).flatten();
        let mut impacts = Vec::new();
        if blocked.is_none() {
            balance = balance.after_replacing(instance, market);
            impacts = safeguards::impacts(gate.at.view, instance);
        }
        queue.push(Queued { instance: instance.id().clone(), market, cause, blocked, impacts });
    }
    queue
}

#[cfg(test)]
mod tests {
    use crate::plan::fixture::{Scene, writes};

    #[test]
    fn the_first_write_depends_on_whether_the_group_has_a_load_balancer() {
        for (balanced, last) in [(false, "put a in standby"), (true, "set desired to 3")] {
            let mut scene = Scene::new(2, "a b:spot").on_our_spot_copy();
            scene.group().traits.load_balanced = balanced;
            assert_eq!(writes(&scene.decide()).last().map(String::as_str), Some(last));
        }
    }

    #[test]
    fn under_not_terminate_only_a_requested_node_is_replaced() {
        for (members, replaced) in [("a b", ""), ("a b:requested", "b")] {
            let scene = Scene::new(2, members).on_our_spot_copy().tagged("/not-terminate", "true");
            assert_eq!(scene.next_state().jobs.iter().map(|job| job.old.as_str()).collect::<String>(), replaced);
        }
    }
}
