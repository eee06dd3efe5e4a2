//! Which of our marks each node should bear.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    model::{Action, Claim, Flags, InstanceId, Intent, Marking, Node, Role, Why},
    plan::{
        effects::{Effects, Write},
        situation::Situation,
        state::Job,
    },
};

/// The taints of a large group are spread over passes, so that they never use up a plan's lifetime.
const MOST_TAINTS: usize = 50;

/// A node's role, and whether it is being drained.
type Part = (Role, bool);

/// `due` are the nodes whose turn is still to come, and `was_replacing` tells whether the pass began with a job.
pub fn update(at: Situation<'_>, due: &[InstanceId], was_replacing: bool) -> Effects {
    let view = at.view;
    let (mut effects, mut taints) = (Effects::none(), 0);
    let mut wanted = wanted(at, due, was_replacing);
    // In a large group most nodes only wait, and are marked so already.
    for (id, node) in view.claimed() {
        if is_marked_as_waiting(node) && wanted.get(id) == Some(&Some((Role::Waiting, false))) {
            wanted.remove(id);
        }
    }
    for (id, part) in wanted.into_iter().sorted_unstable_by_key(|(id, _)| *id) {
        let Some(node) = view.snapshot.nodes.get(id).filter(|_| !is_ending(at, id)) else { continue };
        let marking = part.map(|(role, draining)| Marking { group: view.group.name.clone(), role, draining });
        if node.marks.with(marking.as_ref()) == node.marks {
            continue;
        }
        let roles = [node.marks.claim.as_ref().map(|claim| &claim.role), marking.as_ref().map(|marking| &marking.role)];
        let is_taint = roles.into_iter().flatten().all(|role| *role == Role::Waiting);
        let mark = Action::Mark(node.name.clone(), marking);
        if is_taint {
            taints += 1;
            effects.add((taints <= MOST_TAINTS).then(|| Write::Taint(mark.into())));
        } else if at.state.jobs.iter().any(|job| job.old == *id && job.is_starting()) {
            // The mark is all that would explain the standby if the record were lost.
            effects.add(Write::Prepare(mark.into()));
        } else {
            effects.add(Write::alone(mark));
        }
    }
    let unreadable = view.survey.unreadable_claims.iter().filter_map(|id| view.fleet.get(id));
    effects.and(unreadable.map(|instance| Why::UnreadableClaim(instance.name())).collect::<Effects>())
}

fn is_marked_as_waiting(Node { marks, .. }: &Node) -> bool {
    let is_only_waiting = |claim: &Claim| claim.role == Role::Waiting && claim.set == Flags::default();
    marks.waiting_taint && marks.claim.as_deref().is_some_and(is_only_waiting)
}

/// None for a node that is to lose our marks.
fn wanted<'a>(at: Situation<'a>, due: &'a [InstanceId], was_replacing: bool) -> HashMap<&'a InstanceId, Option<Part>> {
    let (jobs, fleet) = (&at.state.jobs, &at.view.fleet);
    let mut wanted: HashMap<_, _> = at.view.claimed().iter().map(|(id, _)| (*id, None)).collect();
    // A trial that finds no spot taints nothing; between two replacements, the taints stay.
    let replacements = || jobs.iter().filter(|job| job.has_slot() && !job.is_discard());
    let is_moving_pods = replacements().any(|job| !job.new.is_empty() && !job.is_being_undone());
    let is_between = replacements().next().is_some() || (was_replacing && jobs.is_empty());
    for id in due {
        if is_moving_pods || (is_between && wanted.contains_key(id)) {
            wanted.insert(id, Some((Role::Waiting, false)));
        }
    }
    for job in jobs.iter() {
        wanted.extend(job.new.iter().map(|id| (id, Some((Role::Newcomer { victim: job.old.clone() }, false)))));
    }
    let theirs = (!jobs.is_empty() && !at.state.protected.is_empty())
        .then(|| fleet.iter().filter(|it| at.is_protected_by_owner(*it)).map(|it| it.id().clone()).collect::<Vec<_>>());
    for job in jobs.iter() {
        wanted.insert(&job.old, Some((Role::Victim(Box::new(intent(at, job, theirs.clone()))), job.is_draining())));
    }
    if at.pending.split_on_its_way && jobs.is_empty() {
        let free = fleet.iter().filter(|it| it.is_serving() && wanted.get(it.id()).is_none_or(Option::is_none));
        let keeper = free.max_by_key(|instance| (wanted.contains_key(instance.id()), instance.launched()));
        let role = Role::Keeper { original: Box::new(at.state.launches.original.clone()) };
        wanted.extend(keeper.map(|keeper| (keeper.id(), Some((role, false)))));
    }
    wanted
}

/// A node on its way out keeps its marks, so that nothing is scheduled to it again.
fn is_ending(at: Situation<'_>, id: &InstanceId) -> bool {
    match at.view.fleet.get(id) {
        Some(instance) => instance.member.lifecycle.is_ending() || at.state.warned.contains_key(id),
        None => !at.view.snapshot.machines.get(id).is_some_and(|machine| machine.alive),
    }
}

fn intent(at: Situation<'_>, job: &Job, protected_by_others: Option<Vec<InstanceId>>) -> Intent {
    let Job { started, market, aim, desired, .. } = *job;
    let max = at.state.raised_max.map_or(at.view.group.max, |raised| raised.theirs);
    let (method, original) = (job.stage.into(), at.state.launches.original.clone());
    Intent { started, method, market, aim, desired, max, original, protected_by_others }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, awaiting, labels};

    #[test]
    fn a_large_groups_taints_come_last_and_a_few_at_a_time() {
        let members = format!("a:standby b:spot:booting {}", (0..200).map(|n| format!("n{n}")).join(" "));
        let decision = Scene::new(201, &members).on_our_spot_copy().with_job(awaiting("a", &["b"], 201)).decide();
        assert_eq!((decision.taints.len(), decision.sequences.len()), (MOST_TAINTS, 2));
    }

    #[test]
    fn a_claim_that_cannot_be_read_is_reported() {
        let mut scene = Scene::new(1, "a:spot").on_our_spot_copy();
        scene.survey.unreadable_claims.insert("a".into());
        assert_eq!(labels(&scene.decide()), ["unreadable_claim"]);
    }
}
