//! Nothing is voluntarily evicted during a pause, and no voluntary replacement starts outside the window.

use super::rule::{Case, Event, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse};

pub fn judge(case: Case, event: Event) -> Verdict {
    match event {
        Event::Evicting(old, _) if old.warned.is_none() && old.ending.is_none() => {
            let asked_at = case.all_groups().map(|any| any.account.asked_at).max().unwrap();
            let is_unseen = || !case.world.operator.is_heard() && !case.is_overdue(asked_at);
            require(!case.account.control.is_paused(case.now) || case.excuse(Excuse::UnseenTag, is_unseen()), || {
                format!("a pod is evicted from {} during a pause", old.id())
            })
        }
        Event::Written(_) => match case.account.work.awaited.back() {
            Some((since, old)) if *since == case.now && !case.account.wish().stops_replacements() => {
                // Behind a load balancer the first write does not name the old node.
                let mut candidates =
                    case.group.instances.iter().filter(|it| old.as_ref().is_none_or(|old| old == it.id()));
                require(candidates.any(|old| case.is_requested(old)) || is_in_window(case) || case.is_unseen(1), || {
                    format!("a replacement starts in {} outside its window", case.group.name)
                })
            }
            _ => Ok(()),
        },
        // A control plane's replacement begins with the cordon.
        Event::Step if case.account.control_plane => {
            let mut begun = case.account.work.draining.iter().filter(|(_, since)| **since == case.now);
            let is_voluntary = begun.any(|(id, _)| !case.world.operator.has_asked_to_replace(id));
            require(!is_voluntary || is_in_window(case), || "a control-plane node is drained outside its window".into())
        }
        _ => Ok(()),
    }
}

fn is_in_window(case: Case) -> bool {
    let control = &case.account.control;
    let was_allowed = |read_at| control.is_open(read_at, read_at) || control.is_open(case.now, read_at);
    control.is_open(case.now, case.now)
        || case.excuse(Excuse::UnseenTag, (case.now - BLIND_SPOT - 1..case.now).any(was_allowed))
}
