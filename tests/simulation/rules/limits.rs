//! `max-surge` and `--max-concurrent`, at every step.

use minion_manager::{
    model::Amount,
    sim::{Instance, Seconds},
};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::{
    excuse::{BLIND_SPOT, Excuse, REACTION},
    ledger::Slot,
};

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
        let Err(complaint) = within_limits(case, &|_, _| false) else {
            self.exceeded_since = None;
            return Ok(());
        };
        let since = *self.exceeded_since.get_or_insert(case.now);
        let holds_without = |is_left_out: LeftOut| within_limits(case, is_left_out).is_ok();
        let is_one_pass = !is_drain && case.now - since <= ONE_PASS;
        // The uncordon may be the write that failed.
        let is_hindered = case.now - case.ledger.hindered_at <= REACTION;
        let is_unaccounted = |group: Case, slot: Slot| {
            is_forgotten(group, slot) || ((is_one_pass || is_hindered) && awaits_uncordon(group, slot))
        };
        let holds = case.excuse(Excuse::SlotHandedOver, is_one_pass && holds_without(&awaits_uncordon))
            || case.excuse(Excuse::Hindered, is_hindered && holds_without(&awaits_uncordon))
            || case.excuse(Excuse::UnseenResize, holds_without(&|_, slot| slot.seemed_spare))
            || case.excuse(Excuse::RecordLost, holds_without(&is_unaccounted));
        require(holds, || complaint)
    }
}

/// Which slots of which group are not counted.
type LeftOut<'a> = &'a dyn Fn(Case, Slot) -> bool;

/// Its old node is in service, or has had its time to drain.
fn awaits_uncordon(case: Case, slot: Slot) -> bool {
    slot.cordoned.is_some_and(|id| {
        case.instance(id).is_some_and(Instance::is_counted)
            || case.now - case.account.work.draining[id] >= case.settings.drain_timeout.as_secs() - BLIND_SPOT
    })
}

fn is_forgotten(case: Case, slot: Slot) -> bool {
    case.account.record_unreadable || case.account.has_lost_record_since(slot.began - BLIND_SPOT)
}

fn slots<'a>(case: Case<'a>, is_left_out: LeftOut<'a>) -> impl Iterator<Item = Slot<'a>> {
    case.account.work.slots(case.now, case.settings).filter(move |slot| !is_left_out(case, *slot))
}

fn within_limits(case: Case, is_left_out: LeftOut) -> Verdict {
    within_surge(case, is_left_out).and_then(|()| within_concurrency(case, is_left_out))
}

/// Lowering the tag stops no replacement that has begun.
fn within_surge(case: Case, is_left_out: LeftOut) -> Verdict {
    let Some(first) = slots(case, is_left_out).map(|slot| slot.began).min() else { return Ok(()) };
    let default = case.settings.max_surge.of(case.group.instances.len() as u32);
    let limit = case.account.wishes_since(first - BLIND_SPOT).map(|wish| wish.surge.unwrap_or(default)).max();
    let (taken, limit) = (slots(case, is_left_out).count() as u32, limit.unwrap_or(default));
    require(taken <= limit, || {
        format!("{taken} nodes of {} are being replaced, and max-surge is {limit}", case.group.name)
    })
}

fn within_concurrency(case: Case, is_left_out: LeftOut) -> Verdict {
    let nodes = case.world.cluster.nodes.len() as u32;
    let limit =
        case.settings.max_concurrent.map_or(Amount::Percent(10).of(nodes).clamp(5, 20), |limit| limit.of(nodes));
    let taken = case.all_groups().flat_map(|group| slots(group, is_left_out)).count() as u32;
    require(taken <= limit, || format!("{taken} nodes are being replaced, and --max-concurrent is {limit}"))
}
