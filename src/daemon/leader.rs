//! One term of a leader.

use std::{future::pending, num::NonZeroU32};

use futures_util::{
    FutureExt,
    future::{Shared, join, join4},
};

use super::{
    audience::Audience,
    drains::{Drainer, Drains},
    ledger::{Bookkeeper, Counter},
    mail::{Mail, Queue},
    near_misses,
};
use crate::{
    model::{SignedDuration, later, seconds},
    money::LedgerStore,
    reconcile::{Clock, Cloud, Cluster, Interruptions, Passes, Reconciler, Store, unless},
};

/// The default pace of calls to AWS.
pub const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();

/// Once a pass has been reading or writing for this long, the forced drains that passes began no longer wait for it.
const STALLED: SignedDuration = seconds(2);

pub struct Leader<C, K, T, Q, A> {
    pub reconciler: Reconciler<C, K, T>,
    pub audience: A,
    queue: Option<Q>,
    groups_a_pass: usize,
    mail: Mail,
    drains: Drains,
    interruptions: Interruptions,
    ledger: Option<(Counter, Bookkeeper)>,
}

impl<C: Cloud, K: Cluster + Store + LedgerStore, T: Clock, Q: Queue, A: Audience> Leader<C, K, T, Q, A> {
    pub fn new(reconciler: Reconciler<C, K, T>, queue: Option<Q>, audience: A, calls_per_second: NonZeroU32) -> Self {
        // A group's turn takes up to six calls, so a pass stays within ten seconds: a third of its plan's lifetime.
        let groups_a_pass = usize::try_from(calls_per_second.get()).unwrap_or(usize::MAX).saturating_mul(10) / 6;
        Self {
            queue: queue.filter(|_| !reconciler.memory.settings.events_only),
            reconciler,
            audience,
            groups_a_pass,
            mail: Mail::default(),
            drains: Drains::default(),
            interruptions: Interruptions::default(),
            ledger: None,
        }
    }

    /// Keeps the ledger, and writes it this often.
    pub fn with_ledger(self, interval: Option<SignedDuration>) -> Self {
        let settings = &self.reconciler.memory.settings;
        let interval = interval.filter(|_| !settings.events_only);
        let ledger = interval.map(|interval| (Counter::new(settings.refresh_interval()), Bookkeeper::new(interval)));
        Self { ledger, ..self }
    }

    /// Leads until `stop`. Reads are then dropped, and the writes that have begun are finished. It may also be dropped
    /// at any point, like the process itself, and may be called again either way.
    pub async fn lead(&mut self, stop: impl Future<Output = ()>) {
        let Self { reconciler: Reconciler { ports, memory }, audience, queue, mail, drains, interruptions, .. } = self;
        let (ports, audience, mail, drains, interruptions) = (&*ports, &*audience, &*mail, &*drains, &*interruptions);
        let (clock, stop, may_write) = (&ports.clock, stop.shared(), !memory.settings.events_only);
        let post = async {
            if let Some(queue) = queue {
                let warn = |instance| drains.warn(instance, clock.now());
                join(mail.keep_receiving(queue, clock, audience, warn), mail.keep_deleting(queue)).await;
            }
        };
        let drainer = Drainer { cluster: &ports.cluster, clock, audience, drains, interruptions, stop: stop.clone() };
        let forced_drains = async {
            if may_write {
                drainer.run().await;
            }
        };
        let (cluster, interval) = (memory.snapshot.cluster.clone(), memory.settings.refresh_interval());
        let lookout = near_misses::keep_looking(&ports.cloud, clock, audience, &cluster, interval);
        let (counter, bookkeeper) = self.ledger.as_mut().map(|(counter, bookkeeper)| (&*counter, bookkeeper)).unzip();
        let bookkeeping = async {
            if let Some((counter, bookkeeper)) = counter.zip(bookkeeper) {
                unless(stop.clone(), bookkeeper.keep_writing(counter, &ports.cluster, clock, audience)).await;
                bookkeeper.close(counter, &ports.cluster, clock.now(), audience).await;
            }
        };
        let passes = Passes::new(ports, memory, interruptions, self.groups_a_pass);
        let passes = keep_passing(passes, clock, audience, mail, drains, counter, &stop);
        join4(unless(stop.clone(), join(post, lookout)), forced_drains, passes, bookkeeping).await;
    }
}

async fn keep_passing<C: Cloud, K: Cluster + Store, T: Clock>(
    mut passes: Passes<'_, C, K, T>,
    clock: &T,
    audience: &impl Audience,
    mail: &Mail,
    drains: &Drains,
    counter: Option<&Counter>,
    stop: &Shared<impl Future<Output = ()>>,
) {
    let is_stopping = || stop.peek().is_some();
    while !is_stopping() {
        audience.alive();
        let began = clock.now();
        for letter in mail.take_letters() {
            passes.memory.accept(letter, began);
        }
        if audience.request().now_or_never().is_some() {
            passes.memory.hurry();
        }
        let due = passes.memory.due();
        if due > began {
            let pause = unless(stop.clone(), unless(mail.arrival(), clock.sleep_until(due)));
            if passes.rest(unless(audience.request(), pause)).await.is_none() {
                passes.memory.hurry();
            }
            continue;
        }
        let watch = async || {
            clock.sleep_until(later(clock.now(), STALLED)).await;
            drains.take_over();
            pending().await
        };
        let Some(planned) = unless(stop.clone(), unless(watch(), passes.plan())).await.flatten() else { break };
        let fault = match planned {
            Ok(planned) => {
                unless(watch(), passes.act(planned, is_stopping)).await;
                counter.inspect(|counter| counter.count(&passes.memory.snapshot, clock.now(), audience));
                None
            }
            Err(fault) => {
                drains.take_over();
                Some(fault)
            }
        };
        let report = passes.memory.take_report();
        audience.tell(&report);
        audience.show(passes.memory, fault.as_ref().map_or(Ok((&report, clock.now().duration_since(began))), Err));
        mail.delete(report);
    }
    passes.finish_writes().await;
}
