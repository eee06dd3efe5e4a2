//! Promise 9: a group does not stay short of nodes that its owner's settings would have given it.

use minion_manager::{
    model::Market,
    sim::{Cause, Instance, Room, Seconds, State},
};

use super::{
    rule::{Case, Event, Rule, Verdict, require},
    terminations::lacking_a_node,
};
use crate::excuse::Excuse;

#[derive(Default)]
pub struct WorseOff {
    /// When the group was last no worse off, or last came a node closer to that.
    since: Seconds,
}

impl Rule for WorseOff {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        match event {
            Event::Ending(instance, Cause::Daemon) if !instance.joins => self.since = case.now,
            // AWS takes it before we could know that it will not join.
            Event::Ending(instance, Cause::SplitRebalance)
                if case.excuse(Excuse::StandbyFillsSplit, !instance.joins && case.world.quirks.standby_fills_split) =>
            {
                self.since = case.now;
            }
            Event::Launched(instance) if instance.joins => self.since = case.now,
            Event::Step if !is_worse_off(case) => self.since = case.now,
            Event::Step => {
                let timeout = case.settings.launch_timeout.max(case.settings.join_timeout).as_secs();
                // AWS may wait for its next try, once for our settings and once for the owner's.
                let due = self.since.max(case.account.touched_at()) + timeout + 2 * case.world.timings.retry;
                return require(!case.is_overdue_given(due, case.hindered_at() + timeout), || {
                    format!(
                        "promise 9: {} stays short of nodes that its owner's settings would launch",
                        case.group.name
                    )
                });
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_worse_off(case: Case) -> bool {
    let Case { group, account, .. } = case;
    if (group.ours_launch && group.ours_join) || !case.is_managed() || !owners_would_do(case) {
        return false;
    }
    // An instance that never joined has to stay under `not-terminate`, in a pause, with the owner's protection, and where
    // `terminations` forbids it.
    let quorum_is_at_risk = account.control_plane && lacking_a_node(case).next().is_some();
    let counts = |instance: &&Instance| {
        instance.is_alive()
            && instance.ending.is_none()
            && (instance.joins
                || !instance.is_ours
                || quorum_is_at_risk
                || account.protected.contains_key(instance.id())
                || account.wish().not_terminate
                || account.control.is_paused(case.now - 1))
    };
    let capacity: u32 = group.instances.iter().filter(counts).map(|instance| instance.member.weight).sum();
    capacity < group.desired.min(account.sizes.desired())
}

/// A shortage waits for `fallback-after`, and a `no-spot` group is never returned to spot.
fn owners_would_do(case: Case) -> bool {
    let Case { world, group, account, .. } = case;
    let own = world.catalog.resolve(&group.declared.source());
    let may_be_spot = match group.declared.mixed() {
        Some(policy) => policy.split.percent < 100,
        None => own.is_none_or(|own| own.purchase.market() == Market::Spot),
    };
    let overrides = group.declared.mixed().into_iter().flat_map(|policy| policy.overrides.iter());
    let mut types = overrides.map(|entry| &entry.instance_type).chain(own.map(|own| &own.instance_type)).flatten();
    let has_spot = State::ZONES.iter().all(|zone| world.room(&(*zone).into()) == Room::Unlimited);
    group.nodes_join
        && has_spot
        && !(may_be_spot && types.any(|name| world.has_a_limited_pool(name)))
        && (!may_be_spot || (account.wish().market == Some(Market::Spot) && group.launch != group.declared))
}
