//! When the operator has said that a group's nodes may move.

use std::ops::Range;

use minion_manager::sim::Seconds;

const DAY: Seconds = 24 * 3600;

#[derive(Default)]
pub struct Control {
    /// By the cluster's pause, and by its own.
    pub paused_until: [Seconds; 2],
    /// When the replacement of one of its nodes was first asked for.
    pub first_request: Option<Seconds>,
    pub has_max_age: bool,
    pub retried_at: Option<Seconds>,
    /// Since when it has had each window, as that is open on the first day. None is always open.
    windows: Vec<(Seconds, Option<Range<Seconds>>)>,
}

impl Control {
    pub fn is_paused(&self, time: Seconds) -> bool {
        self.paused_until.iter().any(|until| time < *until)
    }

    pub fn set_window(&mut self, now: Seconds, open: Option<Range<Seconds>>) {
        self.windows.push((now, open));
    }

    pub fn has_window(&self) -> bool {
        self.windows.last().is_some_and(|(_, open)| open.is_some())
    }

    /// By the window that the group had at `tagged_at`.
    pub fn is_open(&self, time: Seconds, tagged_at: Seconds) -> bool {
        let open = self.windows.iter().rfind(|(since, _)| *since <= tagged_at).and_then(|(_, open)| open.as_ref());
        open.is_none_or(|open| (time - open.start).rem_euclid(DAY) < open.end - open.start)
    }
}
