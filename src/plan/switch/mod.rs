//! Changing what a group launches.

mod mixed;
mod plain;
mod split;
mod types;

pub use split::split_describes_fleet;
pub use types::overrides;

use super::{
    draft::Draft,
    goal::Goal,
    ownership::{same, same_but_for_split},
    replace,
    stance::{self, Stance},
};
use crate::model::{Action, CloudWrite, CopySpec, Launch, LaunchChange, Market, MixedPolicy, Purpose, Reason, Source};

/// Unconfirmed settings pile up only while every write fails; the oldest of them have long since had their chance.
const MOST_EXPECTED: usize = 8;

/// What the group should launch from. A mixed policy's split is settled last, when this pass's other writes are known.
pub struct Target {
    launch: Launch,
    /// The copy that `launch` refers to, if it is not in use yet.
    copy: Option<CopySpec>,
}

impl Target {
    /// Whether a launch now would be what a replacement wants.
    pub fn is_in_place(&self, draft: &Draft<'_, '_>) -> bool {
        let unseen_write = draft.record.sent.is_some_and(|sent| !draft.would_show(sent));
        !unseen_write && is_same_but_for_split(&self.launch, &draft.group.launch)
    }
}

fn is_same_but_for_split(one: &Launch, other: &Launch) -> bool {
    match (one, other) {
        (Launch::Mixed(one), Launch::Mixed(other)) => same_but_for_split(one, other),
        _ => one == other,
    }
}

/// None if the launch settings are to stay as they are.
pub fn target(draft: &Draft<'_, '_>, goal: &Goal<'_>) -> Option<Target> {
    if goal.copy_is_lost {
        // A copy made again has a new id, so the group must be pointed at it anew in any case.
        return Some(Target { launch: Launch::Plain(draft.record.original.source()), copy: None });
    }
    let falling_back = goal.is_falling_back(draft);
    let is_mixed = draft.record.original.mixed().is_some() || goal.needs_mixed_policy();
    if !goal.priced && (is_mixed || draft.group.launch.mixed().is_some()) {
        // Without prices nothing changes, except that a shortage is still met.
        if !falling_back || draft.group.launch.mixed().is_some() {
            return None;
        }
    } else if is_mixed {
        return Some(mixed::target(draft, goal));
    }
    let market = match goal.priced {
        _ if falling_back || (!goal.priced && !goal.launches_spot) => Market::OnDemand,
        true => goal.aim,
        false => Market::Spot,
    };
    // A gap that our own standby made is closed by its undo, and only then may the market change.
    let gaps = replace::gaps(draft);
    let gap_for_the_other = if market == Market::Spot { gaps.on_demand } else { gaps.spot };
    let withdrawing = draft.record.replacements.iter().any(|replacement| replacement.is_being_undone());
    let keeps_market = goal.launches_spot == (market == Market::Spot);
    (keeps_market || (gap_for_the_other == 0 && !withdrawing)).then(|| plain::target(draft, goal, market))?
}

pub fn write(draft: &mut Draft<'_, '_>, stance: &Stance<'_>, target: Option<Target>, was_replacing: bool) {
    if draft.writes.resize_unseen {
        return;
    }
    let current = &draft.group.launch;
    // While we move instances the split must follow them, whatever else has happened to the group.
    let upkeep = was_replacing
        || !draft.record.replacements.is_empty()
        || !draft.record.protected.is_empty()
        || draft.writes.max.is_some();
    let unchanged = || Target { launch: current.clone(), copy: None };
    let mut target = target.unwrap_or_else(unchanged);
    let mut cleared = false;
    if !is_same_but_for_split(&target.launch, current) {
        cleared = stance::clear_for_change(draft);
        if !cleared {
            target = unchanged();
        }
    }
    if let Launch::Mixed(policy) = &mut target.launch
        && draft.purpose != Purpose::ManagedNodeGroup
    {
        let goal = stance.goal().filter(|goal| goal.priced || goal.is_falling_back(draft));
        if goal.is_none() && !upkeep {
            return;
        }
        let Some(split) = split::next(draft, goal) else { return };
        policy.split = split;
    }
    if !same(&target.launch, current) && (cleared || upkeep || stance::clear_for_change(draft)) {
        if let Some(goal) = stance.goal().filter(|_| !is_same_but_for_split(&target.launch, current)) {
            goal.type_warnings.iter().for_each(|warning| draft.wait(warning.clone()));
        }
        send(draft, target);
    }
}

/// Points the group at the owner's settings again, unless AWS would answer by replacing nodes.
pub fn restore(draft: &mut Draft<'_, '_>) {
    let original = draft.record.original.clone();
    match draft.blueprint(&original.source()) {
        None => return,
        Some(None) => return draft.wait(Reason::SourceMissing(original.source())),
        Some(Some(_)) => {}
    }
    if let Launch::Mixed(MixedPolicy { split, .. }) = original {
        if let Some(unknown) = draft.fleet.unknown() {
            return draft.wait(Reason::InstanceUnknown(unknown.id().clone()));
        }
        if !split::describes(draft, split) {
            return draft.wait(Reason::ReleaseUnsafe(split));
        }
    }
    send(draft, Target { launch: original, copy: None });
}

/// Says now, while nothing has been written, if `restore` will refuse once the replacements are undone.
pub fn foresee_restore(draft: &mut Draft<'_, '_>) {
    if let Some(split) = draft.record.original.mixed().map(|policy| policy.split)
        && draft.purpose != Purpose::ManagedNodeGroup
        && draft.fleet.unknown().is_none()
        && !split::describes_once_undone(draft, split)
    {
        draft.wait(Reason::ReleaseUnsafe(split));
    }
}

fn send(draft: &mut Draft<'_, '_>, Target { launch, copy }: Target) {
    let from = draft.group.launch.clone();
    let to = match (&from, launch) {
        // Overrides can be emptied only by way of a plain template, which replaces nothing. The next pass goes on.
        (Launch::Mixed(from), Launch::Mixed(to)) if to.overrides.is_empty() && !from.overrides.is_empty() => {
            Launch::Plain(Source::Template(to.template))
        }
        (_, to) => to,
    };
    if let Some(spec) = copy.filter(|spec| spec.copy != from.source()) {
        draft.writes.preparation.push(Action::Cloud(CloudWrite::EnsureCopy(Box::new(spec))));
    }
    let record = &mut draft.record;
    if record.expected.last() != Some(&to) {
        if record.expected.len() >= MOST_EXPECTED {
            record.expected.remove(1);
        }
        record.expected.push(to.clone());
    }
    record.sent = Some(draft.now);
    draft.writes.launch = Some(LaunchChange { from, to });
}
