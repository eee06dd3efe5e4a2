//! A call on its way between the daemon and the world: the time that it takes, and the faults that strike it.

use std::{
    future::{pending, poll_fn},
    task::Poll,
};

use super::{Call, CrashPoint, Effect, Happening, Seconds, State, World, timers::Timers};
use crate::model::{Fault, FaultKind, GroupName};

/// How long a call hangs before the client gives it up.
const AWS_TIMEOUT: Seconds = 30;
const KUBERNETES_TIMEOUT: Seconds = 15;

/// What becomes of one call.
#[derive(Default)]
struct Fate {
    /// The time that it takes to get there, and its reply to get back.
    there: Seconds,
    back: Seconds,
    /// It does not get through.
    refusal: Option<Fault>,
    /// No reply comes, whether or not it gets through.
    hang: Option<&'static str>,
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

    /// Makes a call, with all that can go wrong around it. `group` is the one that it is about, if only one.
    pub(super) async fn call<T>(
        &self,
        call: Call,
        group: Option<&GroupName>,
        serve: impl FnOnce(&mut State) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Fate { there, back, refusal, hang } = self.0.borrow_mut().fate(call, group);
        self.take_time(there).await;
        let reply = refusal.map_or_else(|| serve(&mut self.0.borrow_mut()), Err);
        if self.0.borrow_mut().is_cancelled() {
            return pending().await;
        }
        self.take_time(back).await;
        hang.map_or(reply, |what| Err(self.0.borrow_mut().fail(FaultKind::Transient, what)))
    }
}

impl State {
    fn strikes(&mut self, chance: f32) -> bool {
        chance >= 1.0 || (chance > 0.0 && self.faults.rng.f32() < chance)
    }

    fn fail(&mut self, kind: FaultKind, what: &'static str) -> Fault {
        self.tell(Happening::Fault(what));
        Fault::new(kind, what)
    }

    fn fate(&mut self, call: Call, group: Option<&GroupName>) -> Fate {
        self.calls += u64::from(call.is_to_aws());
        let refused = |fault| Fate { refusal: Some(fault), ..Fate::default() };
        if self.faults.crashed {
            return refused(Fault::new(FaultKind::NotLeader, "the daemon is dead"));
        } else if !call.is_to_aws() && self.now < self.faults.api_server_down_until {
            return refused(self.fail(FaultKind::Transient, "the API server is away"));
        } else if self.strikes(self.faults.throttle) {
            return refused(self.fail(FaultKind::Transient, "a call is throttled"));
        } else if self.strikes(self.faults.hang) {
            return self.hang(call, "a call hangs");
        } else if self.faults.aws_writes_denied && Call::AWS_WRITES.contains(&call) {
            return refused(Fault::new(FaultKind::Denied, "the right to write is missing"));
        }
        let mut duration = 0;
        for index in 0..self.faults.troubles.len() {
            let trouble = &self.faults.troubles[index];
            let (effect, chance, what) = (trouble.effect, trouble.chance, trouble.text(call));
            if trouble.covers(call, group, self.now) && self.strikes(chance) {
                match effect {
                    Effect::Denied => return refused(self.fail(FaultKind::Denied, what)),
                    Effect::Throttled => return refused(self.fail(FaultKind::Transient, what)),
                    Effect::Hangs => return self.hang(call, what),
                    Effect::Takes { .. } if call == Call::Nodes => {}
                    Effect::Takes { least, most } => duration += self.faults.rng.i64(least..=most.max(least)),
                }
            }
        }
        let there = if duration > 0 { self.faults.rng.i64(0..=duration) } else { 0 };
        Fate { there, back: duration - there, ..Fate::default() }
    }

    /// A witness is told when it begins and when it ends.
    fn hang(&mut self, call: Call, what: &'static str) -> Fate {
        let fault = self.fail(FaultKind::Transient, what);
        let back = if call.is_to_aws() { AWS_TIMEOUT } else { KUBERNETES_TIMEOUT };
        Fate { there: 0, back, refusal: self.faults.rng.bool().then_some(fault), hang: Some(what) }
    }

    fn is_cancelled(&mut self) -> bool {
        if self.timers.driven && !self.faults.cancelled && self.strikes(self.faults.cancel) {
            self.faults.cancelled = true;
            self.tell(Happening::Fault("a pass is cancelled"));
            return true;
        }
        false
    }

    fn crash_if_due(&mut self, point: CrashPoint) -> Result<(), Fault> {
        if self.faults.crash_at == Some(point) || self.strikes(self.faults.crash) {
            self.faults.crashed = true;
            return Err(self.fail(FaultKind::Transient, "the daemon crashes"));
        }
        Ok(())
    }

    /// Makes a write that has got through. The world answers at once.
    pub(super) fn write<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.faults.crashed {
            return Err(Fault::new(FaultKind::NotLeader, "the daemon is dead"));
        }
        let number = self.faults.writes;
        self.faults.writes += 1;
        self.crash_if_due(CrashPoint::Before(number))?;
        let result = write(self);
        self.crash_if_due(CrashPoint::After(number))?;
        if self.strikes(self.faults.lose_reply) {
            return Err(self.fail(FaultKind::Transient, "a reply is lost"));
        }
        result
    }
}
