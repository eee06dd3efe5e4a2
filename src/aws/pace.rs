//! The pace of calls to Auto Scaling and EC2, whose allowance the account's other tools share.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use governor::{
    Quota, RateLimiter,
    clock::{Clock, DefaultClock},
    middleware::NoOpMiddleware,
    state::{InMemoryState, NotKeyed},
};

/// The SDK makes three attempts at a call that is throttled, so after one each call counts for as many.
const THROTTLED_COST: u32 = 3;
/// That lasts for as many calls as this many seconds allow at the full pace.
const THROTTLED_SECONDS: u32 = 3;

pub struct Pace<C: Clock = DefaultClock> {
    limiter: RateLimiter<NotKeyed, InMemoryState, C, NoOpMiddleware<C::Instant>>,
    per_second: NonZeroU32,
    /// How many of the coming calls are slowed.
    slowed: AtomicU32,
    /// Calls go in the order in which they came, so that the most pressing groups of a pass stay first.
    line: tokio::sync::Mutex<()>,
}

impl<C: Clock> Pace<C> {
    pub fn new(per_second: NonZeroU32, clock: C) -> Self {
        let limiter = RateLimiter::direct_with_clock(Quota::per_second(per_second), clock);
        Self { limiter, per_second, slowed: AtomicU32::new(0), line: tokio::sync::Mutex::default() }
    }

    pub fn note_throttling(&self) {
        self.slowed.store(self.per_second.get().saturating_mul(THROTTLED_SECONDS), Relaxed);
    }

    pub async fn turn<F: Future>(&self, sleep: impl Fn(Duration) -> F) {
        let _first_in_line = self.line.lock().await;
        let is_slowed = self.slowed.fetch_update(Relaxed, Relaxed, |calls| calls.checked_sub(1)).is_ok();
        for _ in 0..if is_slowed { THROTTLED_COST } else { 1 } {
            while let Err(early) = self.limiter.check() {
                sleep(early.wait_time_from(self.limiter.clock().now())).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use governor::clock::FakeRelativeClock;

    use super::*;

    async fn seconds_for(pace: &Pace<FakeRelativeClock>, calls: u32) -> f64 {
        let clock = pace.limiter.clock();
        let began = Duration::from(clock.now());
        for _ in 0..calls {
            pace.turn(async |wait| clock.advance(wait)).await;
        }
        (Duration::from(clock.now()) - began).as_secs_f64()
    }

    #[tokio::test]
    async fn calls_keep_to_the_pace_and_slow_down_for_a_while_after_throttling() {
        let pace = Pace::new(NonZeroU32::new(20).unwrap(), FakeRelativeClock::default());
        assert_eq!(seconds_for(&pace, 20).await, 0.0);
        assert_eq!(seconds_for(&pace, 200).await, 10.0);
        pace.note_throttling();
        assert_eq!(seconds_for(&pace, 60).await, 9.0);
        assert_eq!(seconds_for(&pace, 60).await, 3.0);
    }
}
