//! Promise 4: a process that found only the record would know that a write may have been made.

use minion_manager::model::{CloudWrite, Record};

use super::rule::{Case, Event, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse};

pub fn judge(case: Case, event: Event) -> Verdict {
    let Event::Writing(write) = event else { return Ok(()) };
    let needs_none = matches!(
        write,
        CloudWrite::DeleteCopy(_) | CloudWrite::Heartbeat(_) | CloudWrite::CompleteHook(_) | CloudWrite::RemoveHook
    );
    let record = case.world.records.get(&case.group.name).and_then(|stored| stored.record.as_ref().ok());
    let holds = needs_none
        || record.is_some_and(|record| describes(record, write))
        || case.excuse(Excuse::RecordLost, case.account.has_lost_record_since(case.now - BLIND_SPOT));
    require(holds, || format!("promise 4: no record describes: {write}"))
}

fn describes(record: &Record, write: &CloudWrite) -> bool {
    match write {
        CloudWrite::EnterStandby { instance: id, .. } | CloudWrite::ExitStandby(id) | CloudWrite::Terminate(id) => {
            record.warned.contains_key(id) || record.replacements.iter().any(|replacement| replacement.victim == *id)
        }
        CloudWrite::Protect(ids) => ids.iter().all(|id| record.protected.contains_key(id)),
        CloudWrite::Update(update) => {
            update.launch.as_ref().is_none_or(|change| record.expected.contains(&change.to))
                && (update.desired.is_none() || !record.replacements.is_empty() || record.overshoot.is_some())
        }
        CloudWrite::AddHook => record.hook,
        _ => true,
    }
}
