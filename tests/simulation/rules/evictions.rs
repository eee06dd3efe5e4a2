//! Promises 2 and 5: what must hold before a pod is evicted from a node that AWS is not taking.

use minion_manager::sim::Instance;

use super::rule::{Case, Event, Verdict, require};
use crate::{
    excuse::{BLIND_SPOT, Excuse},
    ledger::is_usable,
};

pub fn judge(case: Case, event: Event) -> Verdict {
    let Event::Evicting(old, workload) = event else { return Ok(()) };
    let (id, workload) = (old.id(), &case.world.cluster.workloads[workload]);
    require(case.world.cluster.nodes[id].marks.flags.cordoned, || format!("{id} is drained without a cordon"))?;
    if old.warned.is_some() || old.ending.is_some() {
        return Ok(());
    }
    require(case.may_disrupt(old), || format!("promise 5: {id} is drained against its group's tags"))?;
    let is_new_pin = || case.excuse(Excuse::UnseenTag, case.now - case.ledger.pinned_at <= BLIND_SPOT);
    require(!workload.pinned || is_new_pin(), || format!("a pod that must not be disrupted is evicted from {id}"))?;
    if case.account.control_plane {
        return Ok(());
    }
    has_capacity_without(case, old)
}

fn has_capacity_without(case: Case, old: &Instance) -> Verdict {
    let start = case.account.work.set_aside.get(old.id());
    let (mut usable, mut unusable) = (0, 0);
    for other in case.group.instances.iter().filter(|other| other.id() != old.id()) {
        let is_left_out = other.is_counted() && start.is_some_and(|start| start.unusable.contains(other.id()));
        if is_left_out || is_usable(case.world, case.settings, other) {
            usable += other.member.weight;
        } else if other.is_counted() {
            unusable += other.member.weight;
        }
    }
    let sizes = &case.account.sizes;
    let needed = sizes.desired();
    let missing = needed.saturating_sub(usable);
    // With the record went the list of the members that were unusable at the start.
    let is_forgotten =
        || missing <= unusable && start.is_some_and(|start| case.account.has_lost_record_since(start.at));
    // A race misleads the replacement that is under way, which may have begun with somebody else's standby. Later ones
    // go by what it has left of desired.
    let began = start.map(|start| &start.at).or_else(|| case.account.in_standby.get(old.id())).unwrap_or(&case.now);
    let raced = sizes.raced_since(began - BLIND_SPOT).max(sizes.lost_in_races());
    require(case.is_unseen_or_raced(missing, raced) || case.excuse(Excuse::RecordLost, is_forgotten()), || {
        format!("promise 2: a pod is evicted from {} with {usable} of {needed} usable", old.id())
    })
}
