//! Rebuilding a lost record from what we left on the group and on its nodes.

use super::draft::Draft;
use crate::model::{
    CopyName, InstanceId, Intent, Launch, Lifecycle, Method, MixedPolicy, Node, Notice, Phase, RaisedMax, Record,
    Replacement, Role,
};

/// Whether there was anything to rebuild from. None while what would tell cannot be read.
pub fn from_marks(draft: &mut Draft<'_, '_>) -> Option<bool> {
    let source = draft.group.launch.source();
    let on_copy = CopyName::parse(source.name()).is_some();
    if on_copy && let Some(origin) = draft.blueprint(&source)?.and_then(|copy| copy.origin.clone()) {
        draft.record.original = Launch::Plain(origin);
    }
    let claimed = draft.context.claimed_by(&draft.group.name);
    for (id, node) in claimed {
        match node.marks.claim.as_ref().map(|claim| &claim.role) {
            Some(Role::Victim(intent)) => resume(draft, id, node, intent),
            Some(Role::Keeper { original }) => adopt_original(&mut draft.record, original),
            Some(Role::Taken) if draft.fleet.get(id).is_some_and(|instance| instance.is(Lifecycle::Standby)) => {
                draft.record.warned.insert((*id).clone(), draft.now);
            }
            _ => {}
        }
    }
    let rebuilt = on_copy || draft.record.has_work() || draft.record.original != draft.group.launch;
    if rebuilt {
        draft.record.hook = draft.hooks()?.ours;
        draft.tell(Notice::RecordRebuilt);
    }
    Some(rebuilt)
}

fn resume(draft: &mut Draft<'_, '_>, id: &InstanceId, node: &Node, intent: &Intent) {
    let Some(victim) = draft.fleet.staying(id) else { return };
    let was_draining = node.marks.claim.as_ref().is_some_and(|claim| claim.set.cordoned);
    // Its termination may have been sent and not show yet, so it stays cordoned until it would.
    let maybe_terminating = Phase::Terminating { at: draft.now };
    let (method, phase) = match (intent.method, victim.is_counted()) {
        (Method::TerminateFirst, _) => (Method::TerminateFirst, Phase::Draining),
        (Method::Discard, false) if was_draining => (Method::Discard, maybe_terminating),
        (_, false) if was_draining => (Method::Standby, maybe_terminating),
        (Method::Discard, _) => (Method::Discard, Phase::Starting),
        (_, false) => (Method::Standby, Phase::Awaiting),
        (Method::Surge, true) => (Method::Surge, Phase::Starting),
        // Its standby has not happened, has been undone, or does not show yet.
        (Method::Standby, true) => (Method::Standby, Phase::Returning { desired: None }),
    };
    let credited = |(newcomer, node): &(&InstanceId, &Node)| {
        let role = &node.marks.claim.as_ref()?.role;
        matches!(role, Role::Newcomer { victim } if victim == id).then(|| (*newcomer).clone())
    };
    let newcomers = draft.context.claimed_by(&draft.group.name).iter().filter_map(credited).collect();
    let veterans =
        draft.fleet.iter().filter(|instance| instance.machine.is_some_and(|machine| machine.launched < intent.started));
    let record = &mut draft.record;
    record.veterans.extend(veterans.map(|instance| instance.id().clone()));
    adopt_original(record, &intent.original);
    if let Some(theirs) = &intent.protected_by_others {
        let ours = draft.fleet.iter().filter(|instance| instance.member.protected && !theirs.contains(instance.id()));
        record.protected.extend(ours.map(|instance| (instance.id().clone(), draft.now)));
    }
    if draft.group.max == intent.max.saturating_add(victim.weight())
        && intent.desired.saturating_add(victim.weight()) > intent.max
    {
        record.raised_max = Some(RaisedMax { theirs: intent.max, ours: draft.group.max, at: draft.now });
    }
    record.replacements.push(Replacement {
        victim: id.clone(),
        node: Some(node.name.clone()),
        weight: victim.weight(),
        method,
        market: intent.market,
        aim: intent.aim,
        desired: intent.desired,
        started: intent.started,
        phase,
        since: draft.now,
        newcomers,
        excused: Vec::new(),
        failed_drains: 0,
    });
}

/// A copy names its original, and the owner's own source is one. Only a mixed policy does not tell what it was.
fn adopt_original(record: &mut Record, noted: &Launch) {
    match (noted, &mut record.original) {
        (Launch::Mixed(theirs), Launch::Mixed(policy)) => {
            *policy = MixedPolicy { template: policy.template.clone(), ..theirs.clone() }
        }
        (Launch::Plain(_), Launch::Mixed(_)) => record.original = noted.clone(),
        (_, Launch::Plain(_)) => {}
    }
}
