//! Promise 6: a group that is not as tagged, and is not being written to, shows a reason.

use minion_manager::{model::Market, sim::Seconds};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::{
    excuse::{BLIND_SPOT, Excuse, REACTION},
    ledger::NEVER,
};

/// Long enough for a write to show, and for the pass after that.
const LONGEST_SILENCE: Seconds = 15;

#[derive(Default)]
pub struct Reasons {
    /// When the group was last as tagged.
    matched_at: Seconds,
    /// The same, but for an on-demand share that was lost with the record.
    matched_but_for_share_at: Seconds,
    explained_at: Seconds,
}

impl Rule for Reasons {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        if !matches!(event, Event::Step) {
            return Ok(());
        }
        if case.world.shown.get(&case.group.name).is_some_and(|reasons| !reasons.is_empty()) {
            self.explained_at = case.now;
        }
        if is_as_tagged(case) {
            let has_share = has_wished_share(case);
            if has_share {
                self.matched_at = case.now;
            }
            if has_share || is_share_forgotten(case) {
                self.matched_but_for_share_at = case.now;
            }
        }
        let is_explained_since = |matched_at: Seconds| {
            let known_since = matched_at.max(case.account.touched_at()) + BLIND_SPOT;
            case.now - known_since.max(self.explained_at).max(case.account.work.written_at) <= LONGEST_SILENCE
        };
        let holds = is_explained_since(self.matched_at)
            || case.excuse(Excuse::Hindered, case.now - case.held_up_at() <= REACTION)
            || case.excuse(Excuse::SourceOverwritten, case.account.source_overwritten)
            || case.excuse(Excuse::RecordLost, is_explained_since(self.matched_but_for_share_at));
        require(holds, || format!("promise 6: {} is not as tagged, and shows no reason", case.group.name))
    }
}

/// Whatever spot costs: that it is too dear is a reason like any other.
fn has_wished_share(case: Case) -> bool {
    let (group, account) = (case.group, case.account);
    let staying = || group.instances.iter().filter(|it| it.is_counted() && it.warned.is_none());
    let capacity: u32 = staying().map(|it| it.member.weight).sum();
    let on_demand: u32 = staying().filter(|it| it.market == Market::OnDemand).map(|it| it.member.weight).sum();
    // What AWS has yet to launch or take may be of either market.
    let least = on_demand.saturating_sub(capacity.saturating_sub(group.desired));
    let most = on_demand + group.desired.saturating_sub(capacity);
    let may_come_right = || {
        let wanted = account.on_demand_wanted(true, group.desired);
        wanted.abs_diff(wanted.clamp(least, most)) < case.heaviest()
    };
    account.wish().market.is_none()
        || account.managed_node_group
        || if group.capacity(None) == group.desired { case.runs_wished_markets(true) } else { may_come_right() }
}

/// With the record went a mixed group's share, until its owner's tool has run again.
fn is_share_forgotten(case: Case) -> bool {
    let account = case.account;
    let may_be_lost = account.owners_settings_lost || case.group.launch.mixed().is_some();
    may_be_lost && account.has_lost_record_since(account.reapplied.last().map_or(NEVER, |at| at - BLIND_SPOT))
}

/// In everything but its markets.
fn is_as_tagged(case: Case) -> bool {
    let (group, account) = (case.group, case.account);
    let is_set_aside = |instance| account.is_in_our_standby(instance) && instance.warned.is_none();
    let has_wished_nodes =
        || group.instances.iter().filter(|i| i.is_counted() && i.warned.is_none()).all(|i| case.is_as_wished(i));
    account.wish().market.is_none()
        || (!account.wish().misspelt && !group.instances.iter().any(is_set_aside) && has_wished_nodes())
}
