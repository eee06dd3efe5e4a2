//! No state outlives its deadline.

use minion_manager::{model::Lifecycle, sim::Seconds};

use super::rule::{Case, Event, Verdict, require};
use crate::excuse::{Excuse, REACTION};

/// How long a termination that was sent may yet show.
const WRITE_LIFETIME: Seconds = 120;

pub fn judge(case: Case, event: Event) -> Verdict {
    // A group whose record cannot be read is left as it is, and says so.
    if !matches!(event, Event::Step) || case.account.record_unreadable {
        return Ok(());
    }
    cordons(case)?;
    new_nodes(case)?;
    raise(case)?;
    hook(case)
}

/// An uncordon needs no write to AWS, so it is due even while the group's writes are denied. A termination that
/// a fault has held up gets its whole time afterwards.
fn cordons(case: Case) -> Verdict {
    let longest = case.settings.drain_timeout.as_secs() + WRITE_LIFETIME;
    case.account.work.draining.iter().try_for_each(|(id, since)| {
        let is_late = case.is_overdue_given(since + longest, case.held_up_at() + WRITE_LIFETIME)
            && !case.excuse(Excuse::RecordLost, case.account.has_lost_record_since(*since));
        require(!is_late, || format!("deadline: {id} stays cordoned"))
    })
}

fn new_nodes(case: Case) -> Verdict {
    let Case { account, .. } = case;
    // After somebody else's change it is not known which replacement a new node is for, so the time starts again.
    let stalled = account.work.unanswered.values().map(|since| account.touched_at().max(account.lost_at()).max(*since));
    let oldest = account.work.awaited.front().map(|(since, _)| *since).into_iter().chain(stalled).min();
    // An old node that cannot be protected does not return into a surplus until the undo has had its time too.
    // The end of that surplus is a change like any other, which the daemon has time to answer.
    let had_surplus = case.account.work.surplus_at.is_some_and(|at| case.now - at <= REACTION);
    let is_exposed = !case.world.quirks.standby_can_be_protected && had_surplus;
    let longest = case.settings.join_timeout.as_secs() * if is_exposed { 2 } else { 1 };
    // A replacement that is rebuilt from its marks has its whole time again, from when the daemon could rebuild it.
    let is_rebuilt = || {
        let has_lost_record = account.work.unanswered.values().any(|since| account.has_lost_record_since(*since));
        has_lost_record && case.now - case.hindered_at() <= longest + REACTION
    };
    let is_late = case.is_managed() && oldest.is_some_and(|since| case.is_overdue(since + longest));
    require(!is_late || case.excuse(Excuse::RecordLost, is_rebuilt()), || {
        format!("deadline: {} still waits for a new node", case.group.name)
    })
}

/// The new node has `--join-timeout` to come, and the undo as long again.
fn raise(case: Case) -> Verdict {
    let sizes = &case.account.sizes;
    let raise = case.group.desired.saturating_sub(sizes.desired());
    let longest = 2 * case.settings.join_timeout.as_secs();
    let due = sizes.daemon_at.max(case.account.touched_at()) + longest;
    // Giving back what a stop has added takes a drain, which a pause forbids.
    let was_paused = case.account.control.is_paused((case.now - longest).max(0));
    let leeway = sizes.leeway().chain(was_paused.then_some((Excuse::Stopped, sizes.last_stops_growth)));
    let holds = raise == 0 || !case.is_managed() || !case.is_overdue(due) || case.ledger.excuses.cover(raise, leeway);
    require(holds, || format!("deadline: the desired capacity of {} stays raised", case.group.name))
}

/// The daemon counts from when it first sees the instance, and so does each new process.
fn hook(case: Case) -> Verdict {
    let held = case.group.instances.iter().filter(|instance| instance.member.lifecycle == Lifecycle::Held);
    held.filter_map(|instance| Some((instance.id(), instance.ending?.0))).try_for_each(|(id, since)| {
        let timeout = case.settings.drain_timeout.as_secs();
        let is_late = case.is_managed()
            && case.is_overdue_given(since.max(case.account.touched_at()) + timeout, case.hindered_at() + timeout);
        require(!is_late, || format!("deadline: our hook still holds {id}"))
    })
}
