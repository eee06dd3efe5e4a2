//! A mixed policy's split. AWS replaces nodes by itself, undrained, when the fleet differs from it, so the split always
//! describes the fleet as it will be after this pass, and moves towards the wanted share one node at a time.

use crate::{
    model::{Lifecycle, Market, Method, Phase, Reason, Split},
    plan::{
        draft::{Draft, Shift},
        fleet::Instance,
        goal::Goal,
        replace,
    },
};

/// The group once this pass's writes have taken effect.
struct Projection {
    desired: u32,
    on_demand: u32,
    spot: u32,
}

/// None while EC2 does not list an instance. Without a goal, the split only follows the fleet.
pub fn next(draft: &mut Draft<'_, '_>, goal: Option<&Goal<'_>>) -> Option<Split> {
    if let Some(unknown) = draft.fleet.unknown() {
        draft.wait(Reason::InstanceUnknown(unknown.id().clone()));
        draft.plan.busy = true;
        return None;
    }
    let share = goal.map(|goal| goal.share(draft));
    let wanted = share.map(|share| share.on_demand(replace::owners_desired(draft)));
    let Projection { desired, on_demand, spot } = project(draft, wanted);
    let gaps = replace::planned_gaps(draft, desired.saturating_sub(on_demand + spot));
    let committed = on_demand + gaps.on_demand;
    let max = draft.writes.max.unwrap_or(draft.group.max);
    let fitting = |split: Split| Split { base: split.base.min(max), ..split };
    let exactly = |base| fitting(Split { base, percent: 0 });

    let (Some(goal), Some(share), Some(wanted)) = (goal, share, wanted) else {
        let known = [draft.group.launch.mixed(), draft.record.original.mixed()]
            .into_iter()
            .flatten()
            .map(|policy| policy.split);
        let fits = |split: &Split| is_within_a_node(draft, split.on_demand(desired), committed, gaps.real);
        return Some(known.map(fitting).find(fits).unwrap_or(exactly(committed)));
    };
    if goal.is_falling_back(draft) {
        draft.writes.split_on_its_way = true;
        // Only with no spot node left can every launch be on-demand without AWS replacing one.
        let all_on_demand =
            Split { percent: 100, base: draft.record.original.mixed().map_or(0, |policy| policy.split.base) };
        return Some(if spot + gaps.spot == 0 { fitting(all_on_demand) } else { exactly(committed + gaps.real) });
    }
    let still_leaving = surging_on_demand(draft);
    let next = committed + gaps.real.min(wanted.saturating_sub(committed.saturating_sub(still_leaving)));
    let borrowed =
        desired != replace::owners_desired(draft) || draft.record.replacements.iter().any(|r| r.is_being_undone());
    let spot_must_go = share.percent == 100 && spot + gaps.spot > 0;
    let arrived = !borrowed && !spot_must_go && is_within_a_node(draft, wanted, next, 0);
    if spot_must_go && goal.policy.not_terminate {
        draft.wait(Reason::SpotNodesKept);
    }
    draft.writes.split_on_its_way =
        !arrived && !goal.policy.not_terminate && draft.context.record(&draft.group.name).is_some();
    Some(if arrived { fitting(share) } else { exactly(next) })
}

fn project(draft: &Draft<'_, '_>, wanted: Option<u32>) -> Projection {
    let writes = &draft.writes;
    let mut desired = writes.desired.unwrap_or(draft.group.desired);
    let (returning, stepping_aside) = match &writes.shift {
        Some(Shift::Return(id)) => (draft.fleet.get(id), None),
        Some(Shift::StepAside(id)) => (None, draft.fleet.get(id)),
        None => (None, None),
    };
    desired = (desired + returning.map_or(0, |i| i.weight())).saturating_sub(stepping_aside.map_or(0, |i| i.weight()));
    let leaves = |instance: &Instance<'_>| {
        let id = instance.id();
        let discarded = draft
            .record
            .replacements
            .iter()
            .any(|r| matches!(r.phase, Phase::Withdrawing { .. }) && r.newcomers.contains(id));
        (discarded && draft.fleet.capacity > desired)
            || writes.standby.contains(id)
            || writes.warned.contains(id)
            || writes.terminate.as_ref() == Some(id)
            || stepping_aside.is_some_and(|victim| victim.id() == id)
    };
    let staying = || draft.fleet.counted().filter(|instance| !leaves(instance)).chain(returning);
    let capacity: u32 = staying().map(|instance| instance.weight()).sum();
    let mut on_demand: u32 = staying().filter(Instance::is_on_demand).map(|instance| instance.weight()).sum();
    let spot = capacity - on_demand;

    // AWS is about to scale in. It should take on-demand instances where they are too many, or where it launched them
    // on a split that we had no time to correct and our protection shields all the others.
    let floor = if draft.record.protected.is_empty() { wanted.unwrap_or(on_demand) } else { 0 };
    let mut surplus = capacity.saturating_sub(desired);
    for instance in staying().filter(|instance| instance.is_on_demand() && !instance.member.protected) {
        let will_be_protected = writes.guarded && instance.node.is_some();
        if instance.weight() <= surplus && on_demand - instance.weight() >= floor && !will_be_protected {
            surplus -= instance.weight();
            on_demand -= instance.weight();
        }
    }
    Projection { desired, on_demand, spot }
}

/// On-demand victims that still count, because they serve behind a load balancer until their newcomers do.
fn surging_on_demand(draft: &Draft<'_, '_>) -> u32 {
    let surging = draft.record.replacements.iter().filter(|r| r.method == Method::Surge && !r.is_being_undone());
    let stepping_aside = |id| matches!(&draft.writes.shift, Some(Shift::StepAside(victim)) if victim == id);
    let victims = surging.filter(|r| !stepping_aside(&r.victim)).filter_map(|r| draft.fleet.get(&r.victim));
    victims.filter(|victim| victim.is_counted() && victim.is_on_demand()).map(|victim| victim.weight()).sum()
}

/// Whether AWS, wanting `target` on-demand units, is content with `on_demand` and up to `short` more. With weights it
/// overshoots, and does not remove an instance that would take it below the target.
fn is_within_a_node(draft: &Draft<'_, '_>, target: u32, on_demand: u32, short: u32) -> bool {
    let weights =
        draft.fleet.counted().filter(|instance| instance.market() == Some(Market::OnDemand)).map(|i| i.weight());
    target <= on_demand + short && on_demand < target + weights.min().unwrap_or(1)
}

pub fn describes(draft: &Draft<'_, '_>, split: Split) -> bool {
    is_within_a_node(draft, split.on_demand(draft.group.desired), draft.fleet.on_demand(), draft.fleet.short())
}

/// Victims return to service, and their newcomers stay.
pub fn describes_once_undone(draft: &Draft<'_, '_>, split: Split) -> bool {
    let returning = |instance: &Instance<'_>| draft.is_victim(instance.id()) && instance.is(Lifecycle::Standby);
    let staying = || draft.fleet.iter().filter(|instance| instance.is_counted() || returning(instance));
    let capacity: u32 = staying().map(|instance| instance.weight()).sum();
    let on_demand = staying().filter(Instance::is_on_demand).map(|instance| instance.weight()).sum();
    let desired = replace::owners_desired(draft) + draft.record.growth_if_stopped();
    is_within_a_node(draft, split.on_demand(desired), on_demand, desired.saturating_sub(capacity))
}

/// Whether the group, as it was read, gives AWS no reason to replace a node.
pub fn split_describes_fleet(draft: &Draft<'_, '_>) -> bool {
    let scaling_in = draft.fleet.surplus() > 0;
    draft
        .group
        .launch
        .mixed()
        .is_none_or(|policy| draft.fleet.unknown().is_none() && (scaling_in || describes(draft, policy.split)))
}
