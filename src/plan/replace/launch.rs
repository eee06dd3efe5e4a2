//! The first half of a replacement: making AWS launch a newcomer, and waiting until it is usable.

use super::{
    Step, another_is_resizing,
    blockers::{self, Hindrance},
    choose, drain, newcomers, overshoot, proof, undo,
};
use crate::{
    model::{Blocker, Lifecycle, Market, Method, Phase, Purpose, Reason, Replacement, Setback},
    plan::{
        draft::{Draft, Shift},
        fleet::Instance,
        sizes,
        stance::{self, Stance},
        timing::FIRST_TRY,
    },
};

pub fn start<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
) -> Step {
    let landed = match replacement.method {
        Method::Surge => newcomers::has_raised(draft, replacement),
        _ => !victim.is_counted(),
    };
    if landed {
        return Step::Go(Phase::Awaiting);
    }
    let discarding = replacement.method == Method::Discard;
    if !discarding && draft.history.standby_refused.as_ref() == Some(victim.id()) {
        // At once, since a mixed group's split has moved ahead of the standby and must go back.
        undo::tell(draft, replacement, Setback::Refused);
        return Step::End;
    }
    if replacement.method == Method::Surge && !draft.would_show(replacement.since) {
        draft.writes.resize_unseen = true;
        return Step::Stay;
    }
    // The time may have gone by with no daemon running, and a split written before may have drawn the newcomer already.
    let has_tried = draft.history.first_pass.is_some_and(|at| draft.context.has_passed(FIRST_TRY, at));
    let overdue = has_tried && draft.context.has_passed(draft.settings.join_timeout, replacement.started);
    let setback = match stance.goal() {
        _ if discarding => (victim.weight() > draft.fleet.surplus()).then_some(Setback::Cancelled),
        None => Some(Setback::Cancelled),
        Some(_) => cause_to_abandon(draft, stance, replacement).or(overdue.then_some(Setback::JoinTimeout)),
    };
    match setback {
        // Whether it is spare shows only once the warned instances have gone.
        None if discarding && victim.is_serving() && victim.weight() > draft.fleet.lasting_surplus() => {
            draft.wait(Reason::Resizing)
        }
        // The hook may be among the writes that a crash cut off.
        None if discarding || victim.warned || stance::clear_for_change(draft) => {
            send_first_write(draft, replacement, victim)
        }
        // Not sooner, since a write that was sent may yet show.
        Some(setback) if draft.would_show(replacement.since) => {
            if !discarding {
                undo::tell(draft, replacement, setback);
            }
            return Step::End;
        }
        _ => {}
    }
    Step::Stay
}

/// The write that makes AWS launch the newcomer; for a discard, the one that takes it out of the group's capacity.
pub fn send_first_write(draft: &mut Draft<'_, '_>, replacement: &mut Replacement, victim: Instance<'_>) {
    let has_split = draft.group.launch.mixed().is_some() && draft.purpose != Purpose::ManagedNodeGroup;
    if !victim.is(Lifecycle::InService)
        || draft.writes.shift.is_some()
        || (has_split && draft.fleet.unknown().is_some())
    {
        return;
    }
    // The split cannot be written ahead of a standby while desired is in motion.
    if has_split && replacement.method == Method::Standby && another_is_resizing(draft, Some(replacement)) {
        return;
    }
    replacement.since = draft.now;
    if replacement.method != Method::Discard {
        overshoot::expect(draft);
    }
    draft.writes.guarded |= has_split || draft.record.overshoot.is_some() || replacement.method != Method::Standby;
    replacement.desired = newcomers::owners_desired(draft);
    if replacement.method == Method::Surge {
        let raised = draft.group.desired + replacement.weight;
        sizes::make_room(draft, raised);
        draft.writes.desired = Some(raised);
    } else {
        draft.writes.standby.push(victim.id().clone());
    }
}

/// Why no newcomer should be launched for it any more.
fn cause_to_abandon(draft: &Draft<'_, '_>, stance: &Stance<'_>, replacement: &Replacement) -> Option<Setback> {
    let reclaimed = draft.record.warned.contains_key(&replacement.victim);
    if stance.stops_replacements() && !reclaimed {
        Some(Setback::Stopped)
    } else if replacement.market == Market::Spot && draft.record.spot.hold.is_some() {
        Some(Setback::NoSpot)
    } else {
        stance.goal().filter(|goal| goal.aim != replacement.aim).map(|_| Setback::Cancelled)
    }
}

pub fn wait<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
) -> Step {
    let surging = replacement.method == Method::Surge;
    let reclaimed = draft.record.warned.contains_key(victim.id());
    if stance.stops_replacements() && !reclaimed {
        return undo::give_up(draft, replacement, Setback::Stopped);
    }
    if surging && !victim.is_counted() {
        return undo::give_up(draft, replacement, Setback::Overtaken);
    }
    // cluster-autoscaler never lowers max, so this is the owner shrinking the group, and the victim's place is gone.
    if !surging
        && draft.group.max < replacement.desired
        && !newcomers::is_filled(draft, replacement)
        && draft.fleet.short() == 0
    {
        replacement.method = Method::Discard;
    }
    if replacement.method == Method::Discard {
        return Step::Go(Phase::Parked { until: draft.now, aside: false });
    }
    // Success is tested before the deadline, so that a restart does not undo a replacement that is ready.
    let overdue = draft.context.has_passed(draft.settings.join_timeout, replacement.since);
    if newcomers::is_covered(draft, replacement) && (surging || victim.is(Lifecycle::Standby)) {
        return proceed(draft, stance, replacement, victim, overdue);
    }
    draft.wait(Reason::AwaitingNewcomer(replacement.subject()));
    let unidentified = newcomers::strangers(draft).any(|stranger| stranger.machine.is_none());
    match cause_to_abandon(draft, stance, replacement) {
        Some(setback) if newcomers::is_wanting(draft, replacement) && !unidentified => {
            undo::give_up(draft, replacement, setback)
        }
        _ if overdue => undo::give_up(draft, replacement, Setback::JoinTimeout),
        _ => Step::Stay,
    }
}

/// The victim is covered.
fn proceed<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
    overdue: bool,
) -> Step {
    let surging = replacement.method == Method::Surge;
    let Some(goal) = stance.goal() else {
        return match (overdue, surging) {
            (false, _) => Step::Stay,
            (true, true) => undo::give_up(draft, replacement, Setback::Cancelled),
            (true, false) => Step::Go(Phase::Parked { until: draft.now, aside: true }),
        };
    };
    if surging && !has_taken_traffic(draft, replacement) {
        draft.wait(Reason::AwaitingNewcomer(replacement.subject()));
        return Step::Stay;
    }
    let victim = if surging { choose::in_newcomers_zone(draft, goal, replacement, victim) } else { Some(victim) };
    let Some(victim) = victim else { return Step::Stay };
    let hindrance = if victim.warned { None } else { blockers::hindrance(draft, replacement, victim) };
    match hindrance {
        // Only another try can bring a node to that zone, unless another replacement is about to.
        Some(Hindrance::Blocker(blocker @ Blocker::ZonalVolume(_)))
            if overdue || draft.record.replacements.len() == 1 =>
        {
            undo::give_up(draft, replacement, Setback::Blocked(blocker))
        }
        Some(_) if !overdue => Step::Stay,
        _ if surging && another_is_resizing(draft, Some(replacement)) => Step::Stay,
        _ if surging => Step::Go(Phase::SteppingAside),
        hindrance => {
            newcomers::accept_stand_ins(draft, replacement);
            proof::judge(draft, goal, replacement);
            match hindrance {
                None => drain::begin(draft, replacement),
                Some(hindrance) => {
                    Step::Go(Phase::Parked { until: draft.now, aside: matches!(hindrance, Hindrance::Blocker(_)) })
                }
            }
        }
    }
}

/// Whether the load balancer has had time to find the newcomers healthy.
fn has_taken_traffic(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    let wait = draft.settings.node_settle_time.saturating_add(draft.settings.load_balancer_drain_time);
    newcomers::own(draft, replacement).all(|newcomer| newcomer.has_been_fit(draft.context, wait))
}

/// Standby with a decrement takes the raise back, and unlike a termination it is safe to repeat.
pub fn step_aside<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
) -> Step {
    if !victim.is_counted() {
        replacement.method = Method::Standby;
        return Step::Go(Phase::Awaiting);
    }
    let wanted = stance.goal().is_some() && (victim.warned || !stance.stops_replacements());
    if !wanted || !newcomers::is_covered(draft, replacement) {
        return if draft.would_show(replacement.since) { Step::Go(Phase::Awaiting) } else { Step::Stay };
    }
    if draft.group.launch.mixed().is_none() || draft.fleet.unknown().is_none() {
        replacement.since = draft.now;
        draft.writes.guarded = true;
        // If somebody has taken the raise back already, or raised min to meet it, desired is theirs again.
        let taken_back = !newcomers::raise_stands(draft, replacement) && victim.weight() <= draft.fleet.surplus();
        if taken_back || draft.group.desired < draft.group.min + victim.weight() {
            draft.writes.standby.push(victim.id().clone());
        } else {
            draft.writes.shift = Some(Shift::StepAside(victim.id().clone()));
        }
    }
    Step::Stay
}
