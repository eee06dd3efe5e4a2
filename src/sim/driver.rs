//! Running the real reconciler against the simulated world.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use super::{CLUSTER, Happening, Seconds, State, World};
use crate::{
    model::Settings,
    reconcile::{Delivery, Ports, Reconciler},
};

/// How long SQS hides a message that has been received and not deleted.
const VISIBILITY: Seconds = 30;

pub type Daemon = Reconciler<World, World, World>;

pub struct Simulation {
    pub world: World,
    /// How long after a crash the next process takes over.
    pub restart_delay: Seconds,
    /// None for a world without a daemon.
    settings: Option<Settings>,
    daemon: Option<Daemon>,
    starts_at: Seconds,
}

impl Simulation {
    pub fn new(world: World, settings: Option<Settings>) -> Self {
        Self { world, restart_delay: 15, settings, daemon: None, starts_at: 0 }
    }

    pub fn now(&self) -> Seconds {
        self.world.look().now
    }

    pub fn daemon(&mut self) -> Option<&mut Daemon> {
        self.daemon.as_mut()
    }

    /// Kills the daemon; a new process starts after `downtime`.
    pub fn kill(&mut self, downtime: Seconds) {
        self.world.change().tell(Happening::Fault("the daemon is down"));
        (self.daemon, self.starts_at) = (None, self.now() + downtime);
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
            let next = {
                let mut state = self.world.0.borrow_mut();
                let next = self.next_turn(&state).min(state.next_event).min(end);
                state.advance_to(next);
                state.now
            };
            if self.daemon.is_none() && next >= self.starts_at {
                let ports = Ports { cloud: self.world.clone(), cluster: self.world.clone(), clock: self.world.clone() };
                self.daemon = self.settings.clone().map(|settings| Reconciler::new(ports, CLUSTER, settings));
            }
            self.deliver();
            if self.daemon.as_ref().is_some_and(|daemon| daemon.due() <= State::timestamp(next)) {
                self.pass();
            } else if next >= end {
                return;
            }
        }
    }

    /// When the daemon next has something to do.
    fn next_turn(&self, state: &State) -> Seconds {
        let Some(daemon) = &self.daemon else {
            return if self.settings.is_some() { self.starts_at } else { Seconds::MAX };
        };
        let due = daemon.due().duration_since(State::timestamp(0));
        let due = due.as_secs() + Seconds::from(due.subsec_nanos() > 0);
        state.queue.iter().flatten().map(|message| message.visible_at).fold(due, Seconds::min)
    }

    fn deliver(&mut self) {
        let Some(daemon) = &mut self.daemon else { return };
        let deliveries: Vec<_> = {
            let state = &mut *self.world.0.borrow_mut();
            let visible = state.queue.iter_mut().flatten().filter(|message| message.visible_at <= state.now);
            let receive = |message: &mut super::QueuedMessage| {
                message.visible_at = state.now + VISIBILITY;
                Delivery { id: message.id.to_string(), receipt: message.id.to_string(), body: message.body.clone() }
            };
            visible.map(receive).collect()
        };
        for delivery in deliveries {
            daemon.deliver(delivery);
        }
    }

    fn pass(&mut self) {
        let Some(daemon) = &mut self.daemon else { return };
        let report = Self::finish(daemon.pass());
        let mut state = self.world.0.borrow_mut();
        if std::mem::take(&mut state.faults.crashed) {
            drop(state);
            return self.kill(self.restart_delay);
        }
        let Ok(report) = report else { return };
        for (receipt, _) in report.finished_messages {
            state.queue.iter_mut().for_each(|queue| queue.retain(|message| message.id.to_string() != receipt));
        }
        for (group, notice) in report.notices {
            state.tell(Happening::Told(group, notice));
        }
    }

    /// The simulated world never keeps a call waiting, so its futures need no runtime.
    pub fn finish<T>(future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return output;
            }
        }
    }
}
