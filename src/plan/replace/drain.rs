//! The second half of a replacement: draining the victim and terminating it. A drain that fails ends in an uncordon.

use super::{
    Step,
    blockers::{self, Hindrance},
    newcomers, undo,
};
use crate::{
    model::{
        Action, Lifecycle, Method, Need, Notice, Phase, Pod, Reason, Replacement, Setback, Timestamp, doubling, later,
        seconds, some_of,
    },
    plan::{
        draft::{Draft, termination},
        fleet::Instance,
        stance::Stance,
        timing::LONGEST_BACKOFF,
    },
};

/// After this many failed drains a node lets the others take their turn.
const DRAINS_PER_TURN: u32 = 3;

pub fn begin(draft: &mut Draft<'_, '_>, replacement: &Replacement) -> Step {
    draft.tell(Notice::DrainStarted(replacement.subject()));
    Step::Go(Phase::Draining)
}

pub fn drain<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
) -> Step {
    let active = stance.goal().is_some() && !stance.stops_replacements();
    let pods = draft.pods_if_any(replacement.node.as_ref());
    let cordoned = victim.node.is_none_or(|node| node.marks.flags.cordoned);
    let empty = pods.is_some_and(|pods| !pods.iter().any(Pod::must_move));
    let covered = newcomers::is_covered(draft, replacement) || (empty && replacement.method == Method::Discard);
    if active && covered && cordoned && empty && volumes_are_detached(draft, victim, pods.unwrap_or_default()) {
        terminate(draft, replacement);
        return Step::Stay;
    }
    if let Phase::Terminating { at } = replacement.phase {
        // A termination that was sent may yet show, and no pod must come to the node meanwhile.
        if !draft.would_show(at) {
            return Step::Stay;
        }
        replacement.phase = Phase::Draining;
    }
    if stance.stops_replacements() {
        return undo::give_up(draft, replacement, Setback::Stopped);
    }
    if !active {
        return set_aside(replacement, draft.now);
    }
    if !newcomers::is_filled(draft, replacement) {
        return Step::Go(Phase::Awaiting);
    }
    let known = pods.unwrap_or_default();
    if let Some(blocker) = blockers::lasting(known) {
        return fail(draft, replacement, blocker.to_string());
    }
    if draft.context.has_passed(draft.settings.drain_timeout, replacement.since) {
        let cause = match pods {
            None => "its pods could not be read".into(),
            Some(_) if !covered => "the group has too little usable capacity for its pods".into(),
            Some(pods) if !empty => format!(
                "--drain-timeout is over, and it still runs {}",
                some_of(pods.iter().filter(|pod| pod.must_move()).map(|pod| &pod.id))
            ),
            Some(_) if !cordoned => "it could not be cordoned".into(),
            Some(_) => "--drain-timeout is over, and its volumes are still attached".into(),
        };
        return fail(draft, replacement, cause);
    }
    draft.wait(Reason::Draining(replacement.subject()));
    // The pods were read after the cordon was seen, so none can have come since.
    if cordoned && covered && blockers::stranded(draft, replacement, known).is_none() {
        let evictions: Vec<_> = blockers::to_evict(known).map(|pod| Action::Evict(pod.id.clone())).collect();
        blockers::remember_evicted(draft, known);
        draft.plan.sequences.extend((!evictions.is_empty()).then_some(evictions));
    }
    Step::Stay
}

/// Terminating an instance with a volume still attached delays the pod that needs it by minutes.
fn volumes_are_detached(draft: &mut Draft<'_, '_>, victim: Instance<'_>, staying: &[Pod]) -> bool {
    let Some(node) = victim.node else { return true };
    let attachments = &draft.context.snapshot.details.attachments;
    let Some(Some(attachments)) = draft.look_up(attachments, &(), || Need::Attachments) else { return false };
    let attached = node.volumes_attached.max(attachments.get(&node.name).copied().unwrap_or(0));
    attached as usize <= staying.iter().map(|pod| pod.volumes.len()).sum()
}

fn terminate(draft: &mut Draft<'_, '_>, replacement: &mut Replacement) {
    replacement.phase = Phase::Terminating { at: draft.now };
    if replacement.method == Method::TerminateFirst {
        draft.writes.guarded |= draft.group.launch.mixed().is_some();
        draft.writes.terminate = Some(replacement.victim.clone());
    } else {
        draft.plan.sequences.push(termination(replacement.victim.clone()));
    }
}

fn fail(draft: &mut Draft<'_, '_>, replacement: &mut Replacement, cause: String) -> Step {
    draft.tell(Notice::DrainFailed { node: replacement.subject(), cause });
    replacement.failed_drains = replacement.failed_drains.saturating_add(1);
    if replacement.method == Method::TerminateFirst {
        undo::back_off(draft, replacement);
    }
    let wait = doubling(draft.settings.retry_after, replacement.failed_drains, LONGEST_BACKOFF);
    // Some wait is always due, so that the uncordon is written before the next cordon.
    set_aside(replacement, later(draft.now, wait.max(seconds(1))))
}

/// The victim stays in standby: its newcomer may hold pods by now, so leaving standby would grow the group for good.
fn set_aside(replacement: &Replacement, until: Timestamp) -> Step {
    match replacement.method {
        Method::TerminateFirst => Step::End,
        _ => Step::Go(Phase::Parked { until, aside: replacement.failed_drains >= DRAINS_PER_TURN }),
    }
}

pub fn park<'a>(
    draft: &mut Draft<'a, '_>,
    stance: &Stance<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
    until: Timestamp,
) -> Step {
    if stance.stops_replacements() {
        return undo::give_up(draft, replacement, Setback::Stopped);
    }
    if !newcomers::is_filled(draft, replacement) {
        return Step::Go(Phase::Awaiting);
    }
    let hindrance = match stance.goal() {
        Some(_) => blockers::hindrance(draft, replacement, victim),
        None => Some(Hindrance::Other),
    };
    let due = draft.now >= until && victim.is(Lifecycle::Standby);
    if due && hindrance.is_none() {
        replacement.excused = newcomers::excusable(draft);
        if replacement.method == Method::Discard || newcomers::is_covered(draft, replacement) {
            return begin(draft, replacement);
        }
    }
    let blocked = matches!(hindrance, Some(Hindrance::Blocker(_)));
    let aside = blocked || stance.goal().is_none() || replacement.failed_drains >= DRAINS_PER_TURN;
    replacement.phase = Phase::Parked { until, aside };
    draft.wait(Reason::ServingFromStandby(replacement.subject()));
    Step::Stay
}
