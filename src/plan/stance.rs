//! Whether a group is ours to change.

use super::{draft::Draft, fleet::Fleet, goal::Goal};
use crate::model::{
    Action, CloudWrite, GroupTraits, Market, Need, Policy, Purpose, Reason, Record, TAG, clusters_named,
};

pub enum Stance<'a> {
    Manage(Box<Goal<'a>>),
    /// Left alone for a reason that the plan gives. What is under way goes no further.
    Pause,
    /// The tag is gone: what is under way is undone.
    Withdraw,
    /// `release` is giving it back to its owner.
    Release,
}

impl<'a> Stance<'a> {
    pub fn goal(&self) -> Option<&Goal<'a>> {
        match self {
            Self::Manage(goal) => Some(goal),
            _ => None,
        }
    }

    pub fn is_untagged(&self) -> bool {
        matches!(self, Self::Withdraw | Self::Release)
    }

    pub fn stops_replacements(&self) -> bool {
        self.is_untagged() || self.goal().is_some_and(|goal| goal.policy.not_terminate)
    }
}

pub fn purpose(fleet: &Fleet<'_>, record: Option<&Record>) -> Purpose {
    let labelled = || fleet.iter().any(|instance| instance.node.is_some_and(|node| node.control_plane));
    match Purpose::from_tags(&fleet.group.tags) {
        Purpose::Workers if record.is_some_and(|record| record.control_plane) || labelled() => Purpose::ControlPlane,
        purpose => purpose,
    }
}

pub fn decide<'a>(draft: &mut Draft<'a, '_>) -> Stance<'a> {
    let (snapshot, group) = (draft.context.snapshot, draft.group);
    if snapshot.releasing.contains(&group.name) {
        return Stance::Release;
    }
    if !group.tags.contains_key(TAG) || !clusters_named(&group.tags).any(|cluster| cluster == snapshot.cluster) {
        return Stance::Withdraw;
    }
    let policy = match Policy::from_tags(&group.tags) {
        Some(Ok(policy)) => policy,
        Some(Err(unreadable)) => return pause(draft, Reason::UnreadableTag(unreadable)),
        None => return Stance::Withdraw,
    };
    let obstacle = obstacle(draft);
    let goal = Goal::new(draft, policy);
    if let Some(reason) = obstacle {
        return pause(draft, reason);
    }
    let Some(mut goal) = goal else { return Stance::Pause };
    if goal.blueprint.reserved {
        return pause(draft, Reason::CapacityReservation);
    }
    if group.traits.warm_pool && goal.policy.wish == Market::Spot {
        return pause(draft, Reason::WarmPool);
    }
    if goal.resolve_types(draft).is_none() {
        return Stance::Pause;
    }
    if goal.priced {
        draft.record.aim = Some(goal.aim);
    }
    Stance::Manage(Box::new(goal))
}

fn pause<'a>(draft: &mut Draft<'_, '_>, reason: Reason) -> Stance<'a> {
    draft.wait(reason);
    Stance::Pause
}

/// Whether the group's nodes are ours to drain when AWS takes them, even while the group is left alone.
pub fn has_our_nodes(draft: &Draft<'_, '_>) -> bool {
    match draft.purpose {
        Purpose::Workers | Purpose::ManagedNodeGroup => true,
        Purpose::ControlPlane => draft.settings.manage_control_plane && draft.context.control_plane.size >= 3,
        Purpose::InstanceManager | Purpose::NotNodes => false,
    }
}

fn obstacle(draft: &Draft<'_, '_>) -> Option<Reason> {
    let GroupTraits { deleting, operated, segmented, reserved, launch_suspended, terminate_suspended, .. } =
        draft.group.traits;
    let control_plane = draft.purpose == Purpose::ControlPlane;
    // A group that we have changed before keeps our care while its only nodes are still booting.
    let strangers = draft.context.record(&draft.group.name).is_none()
        && draft.fleet.capacity > 0
        && draft.fleet.iter().all(|instance| instance.node.is_none());
    let obstacles = [
        (draft.purpose == Purpose::InstanceManager, Reason::InstanceManager),
        (draft.settings.events_only, Reason::EventsOnly),
        (control_plane && !draft.settings.manage_control_plane, Reason::ControlPlane),
        (control_plane && draft.context.control_plane.size < 3, Reason::ControlPlaneTooSmall),
        (draft.purpose == Purpose::NotNodes || strangers, Reason::NotNodes),
        (deleting, Reason::Deleting),
        (operated, Reason::Operator),
        (segmented, Reason::DistributionSegments),
        (reserved, Reason::CapacityReservation),
        (launch_suspended, Reason::Suspended("Launch")),
        (terminate_suspended, Reason::Suspended("Terminate")),
    ];
    obstacles.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

/// The last check before a change begins, made only then because it costs calls: nobody else is rolling the group,
/// and it has a termination hook or is about to get ours.
pub fn clear_for_change(draft: &mut Draft<'_, '_>) -> bool {
    let name = &draft.group.name;
    let takes_hook = draft.purpose == Purpose::Workers && !draft.settings.no_drain_hook;
    let hooks = takes_hook.then(|| draft.hooks());
    let refreshing = draft.look_up(&draft.context.snapshot.details.refreshing, name, || Need::Refreshing(name.clone()));
    if draft.fleet.iter().any(|instance| instance.node.is_some_and(|node| node.scheduled_for_update)) {
        draft.wait(Reason::RolledByOthers("kOps"));
        return false;
    }
    match (refreshing, hooks) {
        (Some(Some(true)), _) => {
            draft.wait(Reason::RolledByOthers("an instance refresh"));
            false
        }
        (None, _) | (_, Some(None)) => false,
        (_, None) => true,
        (_, Some(Some(hooks))) => {
            let add = Action::Cloud(CloudWrite::AddHook);
            if !hooks.ours && !hooks.others && !draft.writes.preparation.contains(&add) {
                draft.writes.preparation.push(add);
            }
            draft.record.hook |= hooks.ours || !hooks.others;
            true
        }
    }
}
