//! Promises 5 and 7: nothing is written, and no node is set aside, without a cause.

use minion_manager::{
    model::{CloudWrite, Market},
    sim::Instance,
};

use super::rule::{Case, Event, Verdict, require};
use crate::excuse::{Excuse, REACTION};

pub fn judge(case: Case, event: Event) -> Verdict {
    match event {
        Event::Writing(CloudWrite::DeleteCopy(_) | CloudWrite::Heartbeat(_) | CloudWrite::CompleteHook(_)) => Ok(()),
        Event::Writing(write) => {
            require(!case.ledger.settled, || format!("promise 7: nothing has changed, and yet: {write}"))
        }
        Event::Written(CloudWrite::EnterStandby { instance, .. }) => {
            case.instance(instance).filter(|old| old.warned.is_none()).map_or(Ok(()), |old| set_aside(case, old))
        }
        _ => Ok(()),
    }
}

/// A standby that leaves no gap retires a spare, or ends a surge that has had its new node.
fn set_aside(case: Case, old: &Instance) -> Verdict {
    let (id, gap) = (old.id(), case.group.desired.saturating_sub(case.group.capacity(None)));
    let is_spare = || case.is_unseen(gap.min(old.member.weight));
    require(case.may_disrupt(old) || is_spare(), || format!("promise 5: {id} is set aside against its group's tags"))?;
    let Some((since, cheap)) = case.ledger.calm else { return Ok(()) };
    // With the record went a mixed group's share, until its owner's tool has run again.
    let is_forgotten = || {
        let awaits_owner = case.group.declared.mixed().is_some() && case.account.touched_at() <= since;
        case.excuse(Excuse::RecordLost, awaits_owner && case.account.record_lost_at.is_some())
    };
    // A price takes a minute to be read, and a replacement that was recorded before is carried out.
    let knows = case.is_overdue(since.max(case.account.touched_at()) + REACTION);
    require(
        !knows || !case.is_as_wished(old) || is_of_wrong_market(case, old, cheap) || is_spare() || is_forgotten(),
        || format!("{id} is replaced needlessly"),
    )
}

fn is_of_wrong_market(case: Case, old: &Instance, cheap: bool) -> bool {
    let on_demand = case.group.capacity(Some(Market::OnDemand));
    let wanted = case.account.on_demand_wanted(cheap, case.group.desired);
    match old.market {
        Market::OnDemand => on_demand + old.member.weight > wanted,
        Market::Spot => on_demand < wanted || case.account.share(cheap).1 == 100,
    }
}
