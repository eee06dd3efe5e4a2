//! Reads with a time limit, so that one that hangs does not cost every group its pass. What is late is unknown.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll},
};

use futures_util::{
    FutureExt, StreamExt,
    future::{Either, LocalBoxFuture, MaybeDone, maybe_done, select},
    stream,
};

use super::{
    memory::Memory,
    ports::{Answers, CONCURRENCY},
};
use crate::model::{Answer, Facts, Fault, FaultKind, SignedDuration, Timestamp};

/// Puts what a read has found in its place.
pub(super) type Finding = Box<dyn FnOnce(&mut Memory)>;

/// Where the facts of one kind are kept.
pub(super) type Place<K, V> = fn(&mut Memory) -> &mut Facts<K, V>;

/// None if `end` comes first.
pub(crate) async fn unless<T>(end: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(end)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}

pub(super) fn late(what: &str) -> Fault {
    Fault::new(FaultKind::Transient, format!("{what} could not be read in time"))
}

/// Reads of facts that outlive a pass, by what they read. One that is late goes on, for a later pass to use: it may
/// only be large.
#[derive(Default)]
pub(super) struct SlowReads<'a>(Vec<(&'static str, MaybeDone<LocalBoxFuture<'a, Finding>>)>);

impl<'a> SlowReads<'a> {
    /// False, and nothing begins, while one of its kind goes on.
    pub fn begin(&mut self, what: &'static str, read: LocalBoxFuture<'a, Finding>) -> bool {
        let is_new = !self.0.iter().any(|(kind, _)| *kind == what);
        self.0.extend(is_new.then(|| (what, maybe_done(read))));
        is_new
    }

    /// Beside any others of its kind.
    pub fn add(&mut self, what: &'static str, work: LocalBoxFuture<'a, Finding>) {
        self.0.push((what, maybe_done(work)));
    }

    /// Lets them go on while `work` lasts.
    pub async fn beside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _ = self.poll(context, |_| true);
            work.as_mut().poll(context)
        })
        .await
    }

    pub async fn finish(&mut self, awaited: impl Fn(&'static str) -> bool) {
        poll_fn(|context| self.poll(context, &awaited)).await;
    }

    fn poll(&mut self, context: &mut Context<'_>, awaited: impl Fn(&'static str) -> bool) -> Poll<()> {
        let mut outcome = Poll::Ready(());
        for (what, read) in &mut self.0 {
            if read.poll_unpin(context).is_pending() && awaited(what) {
                outcome = Poll::Pending;
            }
        }
        outcome
    }

    /// Hands over what has been found so far.
    pub fn deliver(&mut self, memory: &mut Memory) {
        self.0.retain_mut(|(_, read)| Pin::new(read).take_output().map(|finding| finding(memory)).is_none());
    }

    pub fn abandon(&mut self, what: &str) {
        self.0.retain(|(kind, _)| *kind != what);
    }
}

/// Reads that are made together. `what` names a kind of fact, as in "lifecycle hooks could not be read in time".
pub(super) struct Round<'r, 'a> {
    now: Timestamp,
    slow: &'r mut SlowReads<'a>,
    awaited: Vec<&'static str>,
    brief: BTreeMap<&'static str, Vec<LocalBoxFuture<'a, Finding>>>,
    if_late: Vec<Finding>,
}

impl<'r, 'a> Round<'r, 'a> {
    pub fn new(slow: &'r mut SlowReads<'a>, now: Timestamp) -> Self {
        Self { now, slow, awaited: Vec::new(), brief: BTreeMap::new(), if_late: Vec::new() }
    }

    /// One fact that holds for this pass only. The read is dropped if it is late.
    pub fn one<K: Clone + Ord + 'static, V: 'static>(
        &mut self,
        what: &'static str,
        key: K,
        place: Place<K, V>,
        read: impl AsyncFnOnce(&K) -> Result<V, Fault> + 'a,
    ) {
        self.one_if_any(what, key, place, async move |key| read(key).await.map(Some));
    }

    /// The same, of something that may not exist.
    pub fn one_if_any<K: Clone + Ord + 'static, V: 'static>(
        &mut self,
        what: &'static str,
        key: K,
        place: Place<K, V>,
        read: impl AsyncFnOnce(&K) -> Answer<V> + 'a,
    ) {
        let asked = key.clone();
        let answers = async move {
            let answer = read(&asked).await;
            vec![(asked, answer)]
        };
        let read = self.learning(what, vec![key], SignedDuration::ZERO, place, answers);
        self.brief.entry(what).or_default().push(read);
    }

    /// Several such facts, in one read.
    pub fn many<K: Clone + Ord + 'static, V: 'static>(
        &mut self,
        what: &'static str,
        keys: Vec<K>,
        place: Place<K, V>,
        read: impl AsyncFnOnce(&[K]) -> Answers<K, V> + 'a,
    ) {
        if !keys.is_empty() {
            let read = self.learning(what, keys.clone(), SignedDuration::ZERO, place, async move { read(&keys).await });
            self.brief.entry(what).or_default().push(read);
        }
    }

    /// Facts that outlive the pass. While their read fails or is late, the last good value serves for `trusted_for`.
    pub fn lasting<K: Clone + Ord + 'static, V: 'static>(
        &mut self,
        what: &'static str,
        keys: Vec<K>,
        trusted_for: SignedDuration,
        place: Place<K, V>,
        read: impl AsyncFnOnce(&[K]) -> Answers<K, V> + 'a,
    ) {
        if !keys.is_empty() {
            let read = self.learning(what, keys.clone(), trusted_for, place, async move { read(&keys).await });
            self.slowly(what, read);
        }
    }

    /// Begins a read that goes on if it is late, unless one of its kind still does.
    pub fn slowly(&mut self, what: &'static str, read: LocalBoxFuture<'a, Finding>) {
        if self.slow.begin(what, read) {
            self.awaited.push(what);
        }
    }

    /// Runs when the round ends, before the reads that are asked for after this are given up as late.
    pub fn at_end(&mut self, note: Finding) {
        self.if_late.push(note);
    }

    fn learning<K: Ord + 'static, V: 'static>(
        &mut self,
        what: &'static str,
        keys: Vec<K>,
        trusted_for: SignedDuration,
        place: Place<K, V>,
        answers: impl Future<Output = Answers<K, V>> + 'a,
    ) -> LocalBoxFuture<'a, Finding> {
        let now = self.now;
        self.if_late.push(Box::new(move |memory| {
            let facts = place(memory);
            for key in keys {
                if facts.get(&key).is_none() {
                    facts.learn(key, Err(late(what)), now, trusted_for);
                }
            }
        }));
        let learn = move |answers: Answers<K, V>| -> Finding {
            Box::new(move |memory| {
                answers.into_iter().for_each(|(key, answer)| place(memory).learn(key, answer, now, trusted_for));
            })
        };
        answers.map(learn).boxed_local()
    }

    pub async fn finish(self, memory: &mut Memory, deadline: impl Future<Output = ()>) {
        let Self { slow, awaited, brief, if_late, .. } = self;
        let kinds = brief.into_values().map(|reads| stream::iter(reads).buffer_unordered(CONCURRENCY));
        let mut findings = stream::select_all(kinds);
        let all = async {
            while let Some(finding) = slow.beside(findings.next()).await {
                finding(memory);
            }
            slow.finish(|what| awaited.contains(&what)).await;
        };
        unless(deadline, all).await;
        slow.deliver(memory);
        if_late.into_iter().for_each(|give_up| give_up(memory));
    }
}

#[cfg(test)]
mod tests {
    use std::{
        cell::Cell,
        future::{pending, ready},
    };

    use super::*;
    use crate::{
        model::{GroupName, Settings},
        sim::Simulation,
    };

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn place(memory: &mut Memory) -> &mut Facts<GroupName, bool> {
        &mut memory.snapshot.details.refreshing
    }

    #[test]
    fn what_is_late_is_unknown_and_the_rest_of_its_round_is_kept() {
        let (mut memory, mut slow) = (Memory::new("c", Settings::DEFAULT), SlowReads::default());
        let mut round = Round::new(&mut slow, NOW);
        round.one("refreshes", "hanging".into(), place, async |_| pending().await);
        round.one("refreshes", "quick".into(), place, async |_| Ok(true));
        Simulation::finish(round.finish(&mut memory, ready(())));
        assert_eq!(place(&mut memory).value(&"quick".into()), Some(&true));
        let late = Fault::new(FaultKind::Transient, "refreshes could not be read in time");
        assert_eq!(place(&mut memory).get(&"hanging".into()), Some(&Err(late)));
    }

    #[test]
    fn a_lasting_read_that_is_late_goes_on_and_is_not_begun_twice() {
        let (begun, answered) = (&Cell::new(0), &Cell::new(false));
        let (mut memory, mut slow) = (Memory::new("c", Settings::DEFAULT), SlowReads::default());
        for _ in 0..3 {
            let mut round = Round::new(&mut slow, NOW);
            round.lasting("refreshes", vec!["slow".into()], SignedDuration::ZERO, place, async move |keys| {
                begun.set(begun.get() + 1);
                poll_fn(|_| if answered.get() { Poll::Ready(()) } else { Poll::Pending }).await;
                vec![(keys[0].clone(), Ok(Some(true)))]
            });
            Simulation::finish(round.finish(&mut memory, ready(())));
        }
        assert_eq!((begun.get(), place(&mut memory).value(&"slow".into())), (1, None));
        answered.set(true);
        Simulation::finish(slow.beside(ready(())));
        slow.deliver(&mut memory);
        assert_eq!(place(&mut memory).value(&"slow".into()), Some(&true));
    }
}
