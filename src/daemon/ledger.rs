//! Keeps the ledger beside the passes, so that neither waits for the other.

use std::cell::RefCell;

use super::audience::Audience;
use crate::{
    model::{Fault, News, SignedDuration, Snapshot, Timestamp, later},
    money::{
        LedgerStore,
        ledger::{Meter, Writer, part::day_of},
    },
    reconcile::{Clock, Report},
};

/// What the passes add to.
pub(super) struct Counter(RefCell<Meter>);

impl Counter {
    pub fn new(refresh_interval: SignedDuration) -> Self {
        Self(RefCell::new(Meter::new(refresh_interval)))
    }

    pub fn count(&self, snapshot: &Snapshot, now: Timestamp, audience: &impl Audience) {
        audience.spent(&self.0.borrow_mut().observe(snapshot, now));
    }
}

pub(super) struct Bookkeeper {
    writer: Writer,
    interval: SignedDuration,
    is_failing: bool,
}

impl Bookkeeper {
    pub fn new(interval: SignedDuration) -> Self {
        Self { writer: Writer::default(), interval, is_failing: false }
    }

    /// It may be dropped at any point.
    pub async fn keep_writing(
        &mut self,
        counter: &Counter,
        store: &impl LedgerStore,
        clock: &impl Clock,
        audience: &impl Audience,
    ) {
        loop {
            clock.sleep_until(later(clock.now(), self.interval)).await;
            self.writer.add(counter.0.borrow_mut().take());
            let mut outcome = self.writer.write(store).await;
            if outcome.is_ok() {
                outcome = self.writer.prune(store, day_of(clock.now())).await;
            }
            self.tell(outcome, audience);
        }
    }

    /// At shutdown, counts and writes up to this moment.
    pub async fn close(
        &mut self,
        counter: &Counter,
        store: &impl LedgerStore,
        now: Timestamp,
        audience: &impl Audience,
    ) {
        counter.0.borrow_mut().advance(now);
        self.writer.add(counter.0.borrow_mut().take());
        let outcome = self.writer.write(store).await;
        self.tell(outcome, audience);
    }

    /// Failures in a row are told once.
    fn tell(&mut self, outcome: Result<(), Fault>, audience: &impl Audience) {
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        let failure = outcome.err().filter(|_| !was_failing).map(|fault| News::LedgerUnwritten(fault.text));
        let cluster_news = self.writer.troubles.drain(..).map(News::LedgerDamaged).chain(failure).collect();
        audience.tell(&Report { cluster_news, ..Report::default() });
    }
}
