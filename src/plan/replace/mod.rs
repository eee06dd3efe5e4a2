//! Replacing a node. Each replacement is a recorded phase with a deadline, and moves on only when the effect of its
//! last write has been seen.

mod blockers;
mod choose;
mod drain;
mod launch;
mod newcomers;
mod overshoot;
mod proof;
mod start;
mod undo;

pub use newcomers::{credit_newcomers, gaps, owners_desired, planned_gaps};
pub use overshoot::settle_overshoot;
pub use start::{record, start, start_for_last_target};

use super::{draft::Draft, fleet::Instance, stance::Stance};
use crate::model::{Lifecycle, Method, Notice, Phase, Replacement, Setback};

/// What a phase does in one pass.
enum Step {
    Stay,
    /// Enter another phase, which then takes its own step.
    Go(Phase),
    End,
}

/// More than the longest chain of phases that one pass can go through.
const MOST_STEPS: usize = 6;

pub fn advance<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'a>) {
    let mut index = 0;
    while let Some(mut replacement) = draft.record.replacements.get(index).cloned() {
        let mut ended = false;
        for _ in 0..MOST_STEPS {
            match step(draft, stance, &mut replacement) {
                Step::Stay => break,
                Step::Go(phase) => (replacement.phase, replacement.since) = (phase, draft.now),
                Step::End => {
                    ended = true;
                    break;
                }
            }
        }
        if ended {
            draft.record.replacements.remove(index);
        } else if let Some(slot) = draft.record.replacements.get_mut(index) {
            *slot = replacement;
            index += 1;
        }
    }
}

fn step<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'a>, replacement: &mut Replacement) -> Step {
    if let Phase::Withdrawing { from, to, sent } = replacement.phase {
        return undo::withdraw(draft, replacement, from, to, sent);
    }
    let Some(victim) = draft.fleet.staying(&replacement.victim) else { return victim_is_gone(draft, replacement) };
    replacement.node = victim.node.map(|node| node.name.clone()).or(replacement.node.take());
    if is_overtaken(draft, replacement, victim) {
        if !victim.is_counted() {
            draft.record.warned.entry(victim.id().clone()).or_insert(draft.now);
        }
        draft.tell(Notice::ReplacementFailed(replacement.subject(), Setback::Overtaken));
        return Step::End;
    }
    match replacement.phase {
        Phase::Starting => launch::start(draft, stance, replacement, victim),
        Phase::Awaiting => launch::wait(draft, stance, replacement, victim),
        Phase::SteppingAside => launch::step_aside(draft, stance, replacement, victim),
        Phase::Draining | Phase::Terminating { .. } => drain::drain(draft, stance, replacement, victim),
        Phase::Parked { until, .. } => drain::park(draft, stance, replacement, victim, until),
        Phase::Returning { desired } => undo::bring_back(draft, stance, replacement, victim, desired),
        Phase::Withdrawing { .. } => Step::Stay,
    }
}

fn victim_is_gone(draft: &mut Draft<'_, '_>, replacement: &mut Replacement) -> Step {
    match (replacement.phase, replacement.method) {
        (Phase::Returning { desired: Some(before) }, _) => return undo::after_loss(draft, replacement, before),
        (Phase::Terminating { .. }, Method::Discard) | (Phase::Returning { .. }, _) => {}
        (Phase::Terminating { .. }, _) => draft.tell(Notice::Replaced(replacement.subject())),
        // The raise of desired outlives the victim, and may not show yet.
        (Phase::Starting, Method::Surge) if newcomers::has_raised(draft, replacement) => {
            return Step::Go(Phase::Awaiting);
        }
        (Phase::Starting, Method::Surge) if !draft.would_show(replacement.since) => {
            return Step::Stay;
        }
        (Phase::Awaiting | Phase::SteppingAside, Method::Surge) => {
            return undo::give_up(draft, replacement, Setback::Overtaken);
        }
        _ => draft.tell(Notice::ReplacementFailed(replacement.subject(), Setback::Overtaken)),
    }
    Step::End
}

/// AWS is reclaiming the victim, it has died in standby, or somebody else has put it back in service. A replacement
/// that has desired to account for goes on all the same.
fn is_overtaken(draft: &Draft<'_, '_>, replacement: &Replacement, victim: Instance<'_>) -> bool {
    let taken = draft.record.warned.contains_key(victim.id()) || (victim.is(Lifecycle::Standby) && victim.is_dead());
    match (replacement.method, replacement.phase) {
        (Method::Surge, _) | (_, Phase::Terminating { .. }) => false,
        (_, Phase::Returning { desired: Some(_) }) => {
            taken && !victim.is_counted() && draft.would_show(replacement.since)
        }
        (Method::TerminateFirst, _) | (_, Phase::Starting | Phase::Returning { .. }) => taken,
        _ => taken || victim.is_counted(),
    }
}

/// Only one replacement at a time writes desired, so that each can tell its own change from anybody else's.
fn another_is_resizing(draft: &Draft<'_, '_>, replacement: Option<&Replacement>) -> bool {
    let others =
        draft.record.replacements.iter().filter(|other| replacement.is_none_or(|own| own.victim != other.victim));
    let mut resizing = others.map(|other| match other.phase {
        Phase::Starting => matches!(other.method, Method::Surge | Method::Discard),
        Phase::SteppingAside | Phase::Returning { desired: Some(_) } | Phase::Withdrawing { .. } => true,
        _ => false,
    });
    draft.writes.desired.is_some() || draft.writes.shift.is_some() || resizing.any(|resizing| resizing)
}
