//! Whoever waits on the virtual clock.

use std::task::Waker;

use super::Seconds;

#[derive(Default)]
pub(super) struct Timers {
    /// A [`super::Simulation`] is polling, and will move the clock. Otherwise a call that takes time moves it itself.
    pub driven: bool,
    pub sleepers: Vec<(Seconds, Waker)>,
    /// Waits for a message on the queue.
    pub receiver: Option<Waker>,
}

impl Timers {
    pub fn next(&self) -> Seconds {
        self.sleepers.iter().map(|(at, _)| *at).min().unwrap_or(Seconds::MAX)
    }

    pub fn wake_due(&mut self, now: Seconds) {
        self.sleepers.extract_if(.., |(at, _)| *at <= now).for_each(|(_, sleeper)| sleeper.wake());
    }
}
