//! Running the leader's real loop against the simulated world, on its virtual clock.

use std::{
    future::poll_fn,
    num::NonZeroU32,
    pin::pin,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures_util::{FutureExt, future::LocalBoxFuture};

use super::{CLUSTER, Happening, Seconds, State, World, timers::Timers};
use crate::{
    daemon::{Bell, CALLS_PER_SECOND, Leader},
    model::{Options, Settings, SignedDuration},
    reconcile::{Ports, Reconciler, unless},
};

pub type Daemon = Reconciler<World, World, World>;

type SimulatedLeader = Box<Leader<World, World, World, World, World>>;

pub struct Simulation {
    pub world: World,
    /// How long after a crash the next process takes over.
    pub restart_delay: Seconds,
    /// Sets how many groups a pass serves, from the next process on. The calls themselves are not paced.
    pub aws_calls_per_second: NonZeroU32,
    /// With one, the daemon keeps its ledger, from the next process on.
    pub ledger_interval: Option<SignedDuration>,
    /// From the next process on.
    pub options: Options,
    /// None for a world without a daemon.
    settings: Option<Settings>,
    process: Process,
    woken: Arc<Woken>,
    waker: Waker,
}

enum Process {
    Down {
        until: Seconds,
    },
    /// Between two calls of its loop.
    Halted(SimulatedLeader),
    Leading {
        work: LocalBoxFuture<'static, SimulatedLeader>,
        stop: Rc<Bell>,
    },
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Simulation {
    pub fn new(world: World, settings: Option<Settings>) -> Self {
        let woken = Arc::<Woken>::default();
        Self {
            world,
            restart_delay: 15,
            aws_calls_per_second: CALLS_PER_SECOND,
            ledger_interval: None,
            settings,
            options: Options::default(),
            process: Process::Down { until: 0 },
            waker: woken.clone().into(),
            woken,
        }
    }

    /// From the next process on.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    pub fn now(&self) -> Seconds {
        self.world.look().now
    }

    /// None while it is down. Time passes if it first has writes to finish.
    pub fn daemon(&mut self) -> Option<&mut Daemon> {
        while let Process::Leading { stop, .. } = &self.process {
            stop.ring();
            if !self.poll() {
                self.move_clock(Seconds::MAX);
            }
        }
        match &mut self.process {
            Process::Halted(leader) => Some(&mut leader.reconciler),
            _ => None,
        }
    }

    /// Kills the daemon; a new process starts after `downtime`.
    pub fn kill(&mut self, downtime: Seconds) {
        self.process = Process::Down { until: self.now() + downtime };
        let mut state = self.world.change();
        state.timers = Timers::default();
        state.shown.clear();
        state.tell(Happening::Fault("the daemon is down"));
    }

    pub fn run_for(&mut self, duration: Seconds) {
        self.run_until(self.now() + duration);
    }

    /// Runs until `done` holds, looking every few seconds, or for `most`. Returns whether it held.
    pub fn run_till(&mut self, most: Seconds, mut done: impl FnMut(&State) -> bool) -> bool {
        let end = self.now() + most;
        while !done(&self.world.look()) {
            if self.now() >= end {
                return false;
            }
            self.run_for(5);
        }
        true
    }

    pub fn run_until(&mut self, end: Seconds) {
        loop {
            self.move_clock(end);
            self.start_if_due();
            if !self.poll() && self.now() >= end {
                return;
            }
        }
    }

    /// To the next moment at which anything happens, and wakes whoever waits for it.
    fn move_clock(&mut self, end: Seconds) {
        let state = &mut *self.world.0.borrow_mut();
        let (message, timer) = (state.next_message(), state.timers.next());
        let turn = match self.process {
            Process::Down { until } => self.settings.as_ref().map_or(Seconds::MAX, |_| until),
            Process::Leading { .. } if !self.woken.0.load(Ordering::Relaxed) => message.min(timer),
            _ => state.now,
        };
        state.advance_to(turn.min(state.next_event).min(end).max(state.now));
        if timer <= state.now {
            state.timers.wake_due(state.now);
        }
        if state.next_message() <= state.now {
            state.timers.receiver.take().into_iter().for_each(Waker::wake);
        }
    }

    fn start_if_due(&mut self) {
        if let (Process::Down { until }, Some(settings)) = (&self.process, &self.settings)
            && self.now() >= *until
        {
            let world = || self.world.clone();
            let ports = Ports { cloud: world(), cluster: world(), clock: world() };
            let reconciler = Reconciler::new(ports, CLUSTER, settings.clone()).with_options(self.options.clone());
            let leader = Leader::new(reconciler, Some(world()), world(), self.aws_calls_per_second);
            self.process = Process::Halted(Box::new(leader.with_ledger(self.ledger_interval)));
        }
        if matches!(self.process, Process::Halted(_))
            && let Process::Halted(mut leader) = std::mem::replace(&mut self.process, Process::Down { until: 0 })
        {
            let (world, stop) = (self.world.clone(), Rc::<Bell>::default());
            let bell = stop.clone();
            let work = async move {
                // It is asked whenever the loop waits, as the call that sets it then does.
                let is_cancelled = || std::mem::take(&mut world.0.borrow_mut().faults.cancelled);
                let cancelled = poll_fn(|_| if is_cancelled() { Poll::Ready(()) } else { Poll::Pending });
                if unless(cancelled, leader.lead(bell.rung())).await.is_none() {
                    world.take_time(1).await;
                }
                leader
            };
            self.process = Process::Leading { work: work.boxed_local(), stop };
            self.waker.wake_by_ref();
        }
    }

    /// Lets the daemon run until it waits. False if it had nothing to do.
    fn poll(&mut self) -> bool {
        let Process::Leading { work, .. } = &mut self.process else { return false };
        if !self.woken.0.swap(false, Ordering::Relaxed) {
            return false;
        }
        self.world.0.borrow_mut().timers.driven = true;
        let outcome = work.poll_unpin(&mut Context::from_waker(&self.waker));
        self.world.0.borrow_mut().timers.driven = false;
        if let Poll::Ready(leader) = outcome {
            self.process = Process::Halted(leader);
            self.world.0.borrow_mut().timers = Timers::default();
        }
        let crashed = std::mem::take(&mut self.world.0.borrow_mut().faults.crashed);
        if crashed {
            self.kill(self.restart_delay);
        }
        true
    }

    /// Runs a future that uses the simulated ports outside a simulation. A call that takes time moves the clock.
    pub fn finish<T>(future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return output;
            }
        }
    }
}
