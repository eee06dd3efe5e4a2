//! `max-surge` and `--max-concurrent`, at every step.

use minion_manager::{model::Amount, sim::Seconds};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse, REACTION};

/// One pass may start a replacement and uncordon the node whose slot it takes, in either order.
const ONE_PASS: Seconds = 5;

#[derive(Default)]
pub struct Limits {
    exceeded_since: Option<Seconds>,
}

impl Rule for Limits {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        let is_drain = matches!(event, Event::Evicting(old, _) if case.account.work.draining.contains_key(old.id()));
        if !is_drain && !matches!(event, Event::Step) {
            return Ok(());
        }
        let Err(complaint) = within_surge(case).and_then(|()| within_concurrency(case)) else {
            self.exceeded_since = None;
            return Ok(());
        };
        let since = *self.exceeded_since.get_or_insert(case.now);
        let is_unread =
            |other: Case| other.account.record_unreadable || other.account.has_lost_record_since(since - REACTION);
        let holds = (!is_drain && case.now - since <= ONE_PASS)
            // The uncordon may be the write that failed.
            || case.excuse(Excuse::Hindered, case.now - case.ledger.hindered_at <= REACTION)
            || case.excuse(Excuse::RecordLost, case.all_groups().any(is_unread));
        require(holds, || complaint)
    }
}

fn slots(case: Case<'_>) -> impl Iterator<Item = Seconds> {
    case.account.work.slots(case.now, case.settings)
}

/// Lowering the tag stops no replacement that has begun.
fn within_surge(case: Case) -> Verdict {
    let Some(first) = slots(case).min() else { return Ok(()) };
    let default = case.settings.max_surge.of(case.group.instances.len() as u32);
    let limit = case.account.wishes_since(first - BLIND_SPOT).map(|wish| wish.surge.unwrap_or(default)).max();
    let (taken, limit) = (slots(case).count() as u32, limit.unwrap_or(default));
    require(taken <= limit, || {
        format!("{taken} nodes of {} are being replaced, and max-surge is {limit}", case.group.name)
    })
}

fn within_concurrency(case: Case) -> Verdict {
    let nodes = case.world.cluster.nodes.len() as u32;
    let limit =
        case.settings.max_concurrent.map_or(Amount::Percent(10).of(nodes).clamp(5, 20), |limit| limit.of(nodes));
    let taken = case.all_groups().flat_map(slots).count() as u32;
    require(taken <= limit, || format!("{taken} nodes are being replaced, and --max-concurrent is {limit}"))
}
