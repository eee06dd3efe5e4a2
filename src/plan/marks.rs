//! Which of our marks each node should bear.

use std::collections::BTreeMap;

use super::draft::Draft;
use crate::model::{Action, InstanceId, Intent, Marking, Method, Node, Phase, Replacement, Role};

/// `waiting` are the nodes whose turn is still to come.
pub fn write(draft: &mut Draft<'_, '_>, waiting: &[InstanceId], was_replacing: bool) {
    let claimed = draft.context.claimed_by(&draft.group.name);
    if claimed.is_empty() && draft.record.replacements.is_empty() && !draft.writes.split_on_its_way {
        return;
    }
    let marking = |role| Marking { group: draft.group.name.clone(), role, draining: false };
    let mut wanted: BTreeMap<&InstanceId, Option<Marking>> = claimed.iter().map(|(id, _)| (*id, None)).collect();

    // A trial that finds no spot taints nothing; between two replacements, the taints stay.
    let turns = || draft.record.replacements.iter().filter(|r| r.takes_a_turn() && r.method != Method::Discard);
    let moving_pods = turns().any(|replacement| !replacement.newcomers.is_empty() && !replacement.is_being_undone());
    let between = turns().next().is_some() || (was_replacing && draft.record.replacements.is_empty());
    for id in waiting {
        if moving_pods || (between && wanted.contains_key(id)) {
            wanted.insert(id, Some(marking(Role::Waiting)));
        }
    }
    for replacement in &draft.record.replacements {
        let role = Role::Newcomer { victim: replacement.victim.clone() };
        wanted.extend(replacement.newcomers.iter().map(|id| (id, Some(marking(role.clone())))));
    }
    for replacement in &draft.record.replacements {
        wanted.insert(&replacement.victim, Some(victim_marking(draft, replacement)));
    }

    if draft.writes.split_on_its_way && draft.record.replacements.is_empty() {
        let free = draft.fleet.iter().filter(|i| i.is_serving() && wanted.get(i.id()).is_none_or(Option::is_none));
        let keeper = free.max_by_key(|i| (wanted.contains_key(i.id()), i.machine.map(|machine| machine.launched)));
        let role = Role::Keeper { original: Box::new(draft.record.original.clone()) };
        wanted.extend(keeper.map(|keeper| (keeper.id(), Some(marking(role)))));
    }

    let mut changes = Vec::new();
    for (id, marking) in wanted {
        let Some(node) = draft.context.snapshot.nodes.get(id) else { continue };
        if !is_ending(draft, id) && node.marks.with(marking.as_ref()) != node.marks {
            let starting = draft.record.replacements.iter().any(|r| r.victim == *id && r.phase == Phase::Starting);
            changes.push((starting, Action::Mark(node.name.clone(), marking)));
        }
    }
    for (starting, change) in changes {
        match starting {
            // The mark is all that would explain the standby if the record were lost.
            true => draft.writes.preparation.push(change),
            false => draft.plan.sequences.push(vec![change]),
        }
    }
}

/// A node on its way out keeps its marks, so that nothing is scheduled to it again.
fn is_ending(draft: &Draft<'_, '_>, id: &InstanceId) -> bool {
    match draft.fleet.get(id) {
        Some(instance) => instance.member.lifecycle.is_ending() || draft.record.warned.contains_key(id),
        None => !draft.context.snapshot.machines.get(id).is_some_and(|machine| machine.alive),
    }
}

fn victim_marking(draft: &Draft<'_, '_>, replacement: &Replacement) -> Marking {
    let Replacement { started, method, market, aim, desired, .. } = *replacement;
    let max = draft.record.raised_max.map_or(draft.group.max, |raised| raised.theirs);
    let ours = &draft.record.protected;
    let theirs = draft.fleet.iter().filter(|instance| instance.member.protected && !ours.contains_key(instance.id()));
    let protected_by_others = (!ours.is_empty()).then(|| theirs.map(|instance| instance.id().clone()).collect());
    let intent = Intent {
        started,
        method,
        market,
        aim,
        desired,
        max,
        original: draft.record.original.clone(),
        protected_by_others,
    };
    let draining = replacement.is_draining();
    Marking { group: draft.group.name.clone(), role: Role::Victim(Box::new(intent)), draining }
}

/// The cordon of a node that AWS is taking, unless it is there already.
pub fn taken(draft: &Draft<'_, '_>, node: &Node) -> Option<Action> {
    let marking = Marking { group: draft.group.name.clone(), role: Role::Taken, draining: true };
    (node.marks.with(Some(&marking)) != node.marks).then(|| Action::Mark(node.name.clone(), Some(marking)))
}
