//! Whether another replacement may begin, and beginning it.

use super::{
    another_is_resizing, blockers,
    choose::{self, Balance, Candidate},
    launch, newcomers, proof,
};
use crate::{
    model::{InstanceId, Market, Method, Notice, Phase, Purpose, Reason, Replacement, doubling, later},
    plan::{
        Turn, cluster::Allowance, draft::Draft, fleet::Instance, goal::Goal, stance, switch::Target,
        timing::LONGEST_BACKOFF,
    },
};

/// A group with this many nodes serving from standby has a problem that more of them would not solve.
const MOST_PARKED: usize = 3;

/// Blocked nodes beyond these are skipped without being named.
const MOST_NAMED: usize = 10;

/// Starts what may start, and returns the nodes that still wait for their turn.
pub fn start<'a>(
    draft: &mut Draft<'a, '_>,
    goal: &Goal<'a>,
    target: Option<&Target>,
    allowance: &mut Allowance,
) -> Vec<InstanceId> {
    let balance = Balance::new(draft, goal);
    let candidates = if goal.priced { choose::candidates(draft, goal, balance) } else { Vec::new() };
    if candidates.is_empty() {
        if let Some(unknown) = draft.fleet.unknown() {
            draft.wait(Reason::InstanceUnknown(unknown.id().clone()));
        }
        if draft.record.replacements.is_empty() {
            draft.record.evicted.clear();
            draft.record.passed_over.clear();
        }
        return Vec::new();
    }
    if goal.policy.not_terminate {
        draft.wait(Reason::NotTerminate);
        return Vec::new();
    }
    goal.type_warnings.iter().for_each(|warning| draft.wait(warning.clone()));
    if draft.context.forecasting {
        forecast(draft, &candidates, balance);
    }
    if is_ready(draft, target) {
        take_turns(draft, goal, &candidates, balance, allowance);
    }
    candidates.iter().map(|candidate| candidate.instance.id().clone()).collect()
}

/// Whether the group is at rest enough to begin a replacement. If not, the plan says why.
fn is_ready(draft: &mut Draft<'_, '_>, target: Option<&Target>) -> bool {
    if draft.record.spot.hold.is_some() || !target.is_some_and(|target| target.is_in_place(draft)) {
        return false;
    }
    let record = &draft.record;
    let backoff = record
        .failures
        .map(|streak| later(streak.last, doubling(draft.settings.retry_after, streak.count, LONGEST_BACKOFF)));
    if let Some(end) = backoff.filter(|end| *end > draft.now) {
        draft.wait_until(end, Reason::BackingOff);
    } else if let Some(end) = proof::soak_ends(draft) {
        if end > draft.now {
            draft.wait_until(end, Reason::Soaking);
        }
    } else if record.replacements.iter().filter(|replacement| !replacement.takes_a_turn()).count() >= MOST_PARKED {
        draft.wait(Reason::TooManyParked);
    } else if let Some(unknown) = draft.fleet.unknown() {
        draft.plan.busy = true;
        draft.wait(Reason::InstanceUnknown(unknown.id().clone()));
    } else if is_resizing(draft) {
        draft.plan.busy = true;
        draft.wait(Reason::Resizing);
    } else {
        return !draft.record.replacements.iter().any(|r| r.is_being_undone() || r.phase == Phase::Starting);
    }
    false
}

/// Whether AWS is launching or removing instances for anybody but our replacements.
fn is_resizing(draft: &Draft<'_, '_>) -> bool {
    let is_owners =
        |instance: &Instance<'_>| instance.member.protected && !draft.record.protected.contains_key(instance.id());
    newcomers::gaps(draft).real > 0
        || draft.fleet.counted().any(|instance| {
            let may_be_scaled_in = instance.weight() <= draft.fleet.surplus() && !is_owners(&instance);
            instance.warned
                || may_be_scaled_in
                || (newcomers::is_joining(draft, instance) && !draft.is_newcomer(instance.id()))
        })
}

fn take_turns<'a>(
    draft: &mut Draft<'a, '_>,
    goal: &Goal<'a>,
    candidates: &[Candidate<'a>],
    mut balance: Balance,
    allowance: &mut Allowance,
) {
    let method = match draft.purpose {
        Purpose::ControlPlane => Method::TerminateFirst,
        _ if draft.group.traits.load_balanced => Method::Surge,
        _ => Method::Standby,
    };
    let nodes = draft.fleet.counted().map(|_| 1).sum();
    let surge = goal.policy.max_surge.unwrap_or(draft.settings.max_surge).of(nodes);
    let mut under_way = draft.record.turns_taken();
    let (mut named, mut read, mut unread) = (0, 0, 0);
    for candidate in candidates {
        let Some(market) = balance.successor(*candidate) else { continue };
        let instance = candidate.instance;
        let alone = !proof::is_proven(draft, market)
            || method == Method::TerminateFirst
            || choose::is_own_node(draft, instance);
        let room = if alone { 1 } else { surge }.saturating_sub(under_way);
        if room == 0 || another_is_resizing(draft, None) {
            return;
        }
        let mut blocker = blockers::of_node(draft, instance);
        if blocker.is_none() {
            if !may_start(draft, method, allowance) {
                return;
            }
            // Pods are read only for as many nodes as could start, and for as many again as have turned out blocked.
            let is_read = draft.context.snapshot.details.pods.get(&instance.name()).is_some();
            if !is_read && (unread >= room.max(read) || allowance.lookups == 0) {
                return draft.wait(Reason::ConcurrencyLimit);
            }
            let pods = draft.pods(&instance.name());
            if !is_read {
                (unread, allowance.lookups) = (unread + 1, allowance.lookups - 1);
            }
            let Some(pods) = pods else { continue };
            read += 1;
            blocker = blockers::of_pods(pods);
        }
        if let Some(blocker) = blocker {
            named += 1;
            if named <= MOST_NAMED {
                draft.wait(Reason::NodeBlocked(instance.name(), blocker));
            }
            continue;
        }
        if unread > 0 || !stance::clear_for_change(draft) {
            return;
        }
        begin(draft, instance, method, market, goal.aim);
        balance.replace(instance, market);
        under_way += 1;
        allowance.under_way += 1;
        allowance.control_plane &= method != Method::TerminateFirst;
    }
}

fn may_start(draft: &mut Draft<'_, '_>, method: Method, allowance: &Allowance) -> bool {
    if method == Method::TerminateFirst && !allowance.control_plane {
        draft.wait(Reason::ControlPlaneBusy);
    } else if allowance.is_used_up() {
        draft.wait(Reason::ConcurrencyLimit);
    } else {
        return blockers::brakes_are_off(draft);
    }
    false
}

fn begin(draft: &mut Draft<'_, '_>, victim: Instance<'_>, method: Method, market: Market, aim: Market) {
    draft.tell(Notice::ReplacementStarted { node: victim.name(), market });
    let phase = if method == Method::TerminateFirst { Phase::Draining } else { Phase::Starting };
    let mut replacement = new(draft, victim, method, phase, market, aim);
    if phase == Phase::Starting {
        launch::send_first_write(draft, &mut replacement, victim);
    }
    draft.record.veterans = draft.fleet.iter().map(|instance| instance.id().clone()).collect();
    draft.record.replacements.push(replacement);
}

/// Standby would take a warned instance from its load balancer two minutes before AWS does, so the last target is
/// replaced by a surge.
pub fn start_for_last_target(draft: &mut Draft<'_, '_>, goal: &Goal<'_>, victim: Instance<'_>) {
    let market = if goal.is_falling_back(draft) { Market::OnDemand } else { goal.aim };
    // During a hold it would be given up at once, and with a surplus its successor has come already.
    let is_fruitless =
        (market == Market::Spot && draft.record.spot.hold.is_some()) || victim.weight() <= draft.fleet.surplus();
    if !is_fruitless && !another_is_resizing(draft, None) {
        begin(draft, victim, Method::Surge, market, goal.aim);
    }
}

/// Adds a replacement that takes over from something already under way.
pub fn record(
    draft: &mut Draft<'_, '_>,
    victim: Instance<'_>,
    method: Method,
    phase: Phase,
    market: Market,
    aim: Market,
) {
    if draft.record.replacements.is_empty() {
        draft.record.veterans = draft.fleet.iter().map(|instance| instance.id().clone()).collect();
    }
    let replacement = new(draft, victim, method, phase, market, aim);
    draft.record.replacements.push(replacement);
}

fn new(
    draft: &Draft<'_, '_>,
    victim: Instance<'_>,
    method: Method,
    phase: Phase,
    market: Market,
    aim: Market,
) -> Replacement {
    Replacement {
        victim: victim.id().clone(),
        node: victim.node.map(|node| node.name.clone()),
        weight: victim.weight(),
        method,
        market,
        aim,
        desired: newcomers::owners_desired(draft),
        started: draft.now,
        phase,
        since: draft.now,
        newcomers: Vec::new(),
        excused: newcomers::excusable(draft),
        failed_drains: 0,
    }
}

/// Every turn to come, as if nothing but blockers held the group up.
fn forecast<'a>(draft: &mut Draft<'a, '_>, candidates: &[Candidate<'a>], mut balance: Balance) {
    for candidate in candidates {
        let Some(market) = balance.successor(*candidate) else { continue };
        let instance = candidate.instance;
        let blocker = blockers::of_node(draft, instance).or_else(|| blockers::of_pods(draft.pods(&instance.name())?));
        if blocker.is_none() {
            balance.replace(instance, market);
        }
        draft.plan.turns.push(Turn { instance: instance.id().clone(), market, blocker });
    }
}
