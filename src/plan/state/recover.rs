//! Rebuilding a lost record from what we left on the group and on its nodes.

use super::{
    job::{Discard, Job, Removal, Sent, Stage, Standby, Surge, Undo},
    memory::State,
};
use crate::{
    model::{Cause, CopyName, InstanceId, Intent, Launch, Lifecycle, Method, MixedPolicy, Node, RaisedMax, Role},
    plan::view::{Instance, View},
};

pub enum Recovery {
    /// Nothing shows that the group ever had a record.
    Untouched(State),
    Rebuilt(State),
    /// What would tell cannot be read.
    Unknown,
    /// Only its launch time tells whether this instance is a replacement's new node.
    Unlisted(InstanceId),
}

/// `blank` is the state of a group that we have never touched.
pub fn from_marks(view: &View<'_>, blank: State) -> Recovery {
    let source = view.group.launch.source();
    let on_copy = CopyName::parse(source.name()).is_some();
    if !on_copy && view.claimed().is_empty() {
        return Recovery::Untouched(blank);
    }
    let mut state = blank.clone();
    if on_copy {
        let Some(copy) = view.blueprint(&source) else { return Recovery::Unknown };
        if let Some(origin) = copy.and_then(|copy| copy.origin.clone()) {
            state.launches.original = Launch::Plain(origin);
        }
    }
    for (id, node) in view.claimed() {
        match (node.marks.claim.as_ref().map(|claim| &claim.role), view.fleet.staying(id)) {
            (Some(Role::Victim(intent)), Some(old)) => match view.fleet.unlisted {
                Some(unlisted) => return Recovery::Unlisted(unlisted.clone()),
                None => state = with_job(view, state, old, node, intent),
            },
            (Some(Role::Keeper { original }), _) => {
                state.launches.original = noted_original(state.launches.original, original);
            }
            (Some(Role::Taken), Some(instance)) if instance.is(Lifecycle::Standby) => {
                state.warned.insert((*id).clone(), view.now);
            }
            _ => {}
        }
    }
    if !on_copy && !state.has_work() && state.launches.original == view.group.launch {
        return Recovery::Untouched(blank);
    }
    view.hooks().map_or(Recovery::Unknown, |hooks| Recovery::Rebuilt(State { hook: hooks.ours, ..state }))
}

fn with_job(view: &View<'_>, mut state: State, old: Instance<'_>, node: &Node, intent: &Intent) -> State {
    let earlier = view.fleet.iter().filter(|instance| instance.launched().is_some_and(|at| at < intent.started));
    state.earlier_members.extend(earlier.map(|instance| instance.id().clone()));
    state.launches.original = noted_original(state.launches.original, &intent.original);
    if let Some(theirs) = &intent.protected_by_others {
        let ours = view.fleet.iter().filter(|instance| instance.member.protected && !theirs.contains(instance.id()));
        state.protected.extend(ours.map(|instance| (instance.id().clone(), view.now)));
    }
    if view.group.max == intent.max.saturating_add(old.weight())
        && intent.desired.saturating_add(old.weight()) > intent.max
    {
        state.raised_max = Some(RaisedMax { theirs: intent.max, ours: view.group.max, at: view.now });
    }
    let is_its_new_node = |(id, node): &(&InstanceId, &Node)| {
        let role = &node.marks.claim.as_ref()?.role;
        matches!(role, Role::Newcomer { victim } if victim == old.id()).then(|| (*id).clone())
    };
    let new: Vec<_> = view.claimed().iter().filter_map(is_its_new_node).collect();
    // Its increase may have been taken back long ago, and a higher desired be somebody else's.
    let is_stale = new.is_empty() && view.has_passed(view.settings.join_timeout, intent.started);
    if intent.method == Method::Surge && old.is_counted() && is_stale {
        return state;
    }
    // Its new node may be the heavier, and the surplus must then stay protected until we have retired it.
    state.overshoot = state.overshoot.or(view.has_weights().then_some(intent.desired));
    state.jobs.push(Job {
        old: old.id().clone(),
        node: Some(node.name.clone()),
        weight: old.weight(),
        new,
        cause: Cause::default(),
        market: intent.market,
        aim: intent.aim,
        desired: intent.desired,
        already_unusable: Vec::new(),
        failed_drains: 0,
        slot_unasked: false,
        started: intent.started,
        entered: view.now,
        stage: stage(view, old, node, intent.method),
    });
    state
}

fn stage(view: &View<'_>, old: Instance<'_>, node: &Node, method: Method) -> Stage {
    let was_draining = node.marks.has_our_cordon();
    // Its termination may have been sent and not show yet, so it stays cordoned until it would.
    let maybe_terminating = Removal::Terminating(Sent { first: view.now, last: view.now });
    match (method, old.is_counted()) {
        (Method::TerminateFirst, _) => Stage::TerminateFirst(Removal::Draining),
        (Method::Discard, false) if was_draining => Stage::Discard(Discard::Removing(maybe_terminating)),
        (_, false) if was_draining => Stage::Standby(Standby::Removing(maybe_terminating)),
        (Method::Discard, _) => Stage::Discard(Discard::Entering { sent: view.now }),
        (_, false) => Stage::Standby(Standby::AwaitingNew),
        (Method::Surge, true) => Stage::Surge(Surge::RaisingDesired { sent: view.now }),
        // Its standby has not happened, has been undone, or does not show yet.
        (Method::Standby, true) => Stage::Standby(Standby::Undoing(Undo::Preparing)),
    }
}

/// A copy names its original, and the owner's own source is one. Only a mixed policy does not tell what it was.
fn noted_original(known: Launch, noted: &Launch) -> Launch {
    match (known, noted) {
        (Launch::Mixed(known), Launch::Mixed(theirs)) => {
            Launch::Mixed(MixedPolicy { template: known.template, ..theirs.clone() })
        }
        (Launch::Mixed(_), Launch::Plain(_)) => noted.clone(),
        (known @ Launch::Plain(_), _) => known,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Phase,
        plan::{
            fixture::{Scene, awaiting, template},
            state,
        },
    };

    fn recovered(scene: Scene) -> Recovery {
        scene.look(|at| from_marks(at.view, state::blank(&at.view.group.launch)))
    }

    #[test]
    fn a_group_had_a_record_only_if_something_of_ours_is_on_it() {
        assert!(matches!(recovered(Scene::new(2, "a:standby b:cordoned")), Recovery::Untouched(_)));
        let Recovery::Rebuilt(state) = recovered(Scene::new(1, "a:spot").on_our_spot_copy()) else { panic!() };
        assert_eq!(state.launches.original, template());
    }

    #[test]
    fn a_replacement_goes_on_from_where_its_old_node_shows_it_to_be() {
        for (members, new, phase) in
            [("a:standby b", &[][..], "awaiting"), ("a:standby:busy b c:spot", &["c"], "terminating")]
        {
            let scene = Scene::new(2, members).on_our_spot_copy().with_job(awaiting("a", new, 2)).with_marks_written();
            let Recovery::Rebuilt(state) = recovered(scene) else { panic!("{members}") };
            let phases: Vec<&str> = state.jobs.iter().map(|job| Phase::from(job.stage).into()).collect();
            assert_eq!(phases, [phase]);
        }
    }
}
