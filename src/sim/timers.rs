//! Futures that wait on the virtual clock.

use std::{
    future::poll_fn,
    task::{Poll, Waker},
};

use super::{Seconds, World};

#[derive(Default)]
pub(super) struct Timers {
    /// A [`super::Simulation`] is polling, and will move the clock. Otherwise a call that takes time moves it itself.
    pub driven: bool,
    sleepers: Vec<(Seconds, Waker)>,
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

impl World {
    pub(super) async fn sleep(&self, until: Seconds) {
        poll_fn(|context| {
            let state = &mut *self.0.borrow_mut();
            if state.now >= until {
                return Poll::Ready(());
            }
            let Timers { driven, sleepers, .. } = &mut state.timers;
            if *driven && !sleepers.iter().any(|(at, sleeper)| *at == until && sleeper.will_wake(context.waker())) {
                sleepers.push((until, context.waker().clone()));
            }
            Poll::Pending
        })
        .await;
    }

    pub(super) async fn take_time(&self, duration: Seconds) {
        if duration > 0 {
            let (until, driven) = (self.look().now + duration, self.look().timers.driven);
            if driven { self.sleep(until).await } else { self.0.borrow_mut().advance_to(until) }
        }
    }
}
