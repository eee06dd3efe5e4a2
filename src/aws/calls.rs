//! What all calls share: reporting, paging, and asking about many things at once.

use std::{collections::BTreeMap, error::Error, num::NonZeroU32, sync::Arc, time::Duration};

use aws_sdk_autoscaling::error::{ProvideErrorMetadata, SdkError};
use futures_util::future::join_all;
use governor::clock::DefaultClock;

pub use super::call::Call;
use super::{
    faults::{self, Harmless},
    pace::Pace,
};
use crate::{
    model::{Answer, Fault, FaultKind},
    reconcile::Answers,
};

/// Told of each call once its retries are over: the service, the operation, and how it failed if it did.
pub type CallObserver = Arc<dyn Fn(&str, &str, Option<FaultKind>) + Send + Sync>;

/// Well within every service's burst allowance, which the account's other tools share.
const AT_ONCE: usize = 5;

/// Time for a throttled read and its retry. The next pass asks again.
const BRIEF: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Calls {
    observer: CallObserver,
    pace: Option<Arc<Pace>>,
}

// The SDK's futures are large, so they are boxed before any future of ours can come to hold them.
impl Calls {
    pub fn new(observer: CallObserver) -> Self {
        Self { observer, pace: None }
    }

    pub fn paced(self, per_second: NonZeroU32) -> Self {
        Self { pace: Some(Arc::new(Pace::new(per_second, DefaultClock::default()))), ..self }
    }

    pub fn send<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        call: Call,
        reply: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> impl Future<Output = Result<T, Fault>> {
        let reply = Box::pin(reply);
        async move { self.report(call, self.in_turn(call, reply).await) }
    }

    /// For a read about one group, which all the others of its pass wait for.
    pub fn send_briefly<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        call: Call,
        reply: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> impl Future<Output = Result<T, Fault>> {
        let reply = Box::pin(reply);
        self.send(call, async { tokio::time::timeout(BRIEF, reply).await.map_err(SdkError::timeout_error)? })
    }

    /// For a write that moves desired or max. If the group's sizes do not allow it, they have changed since our read.
    pub fn send_resize<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        call: Call,
        reply: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> impl Future<Output = Result<T, Fault>> {
        let reply = Box::pin(reply);
        async move {
            let reply = self.in_turn(call, reply).await;
            self.observe(call, reply.map_err(|error| faults::classify_resize(call, &error)))
        }
    }

    /// None if AWS refuses in the way that is expected.
    pub fn send_expecting<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        call: Call,
        expected: Harmless,
        reply: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> impl Future<Output = Answer<T>> {
        let reply = Box::pin(reply);
        async move {
            match self.in_turn(call, reply).await {
                Err(error) if expected.matches(&error) => self.report::<_, E>(call, Ok(None)),
                reply => self.report(call, reply.map(Some)),
            }
        }
    }

    /// Spot warnings never wait for a turn, and Pricing has a pace of its own.
    async fn in_turn<T, E: ProvideErrorMetadata>(
        &self,
        call: Call,
        reply: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> Result<T, SdkError<E>> {
        let is_shared = matches!(call.service_and_operation(), ("autoscaling" | "ec2", _));
        let Some(pace) = self.pace.as_ref().filter(|_| is_shared) else { return reply.await };
        pace.turn(tokio::time::sleep).await;
        let reply = reply.await;
        if reply.as_ref().is_err_and(faults::is_throttled) {
            pace.note_throttling();
        }
        reply
    }

    fn report<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        call: Call,
        reply: Result<T, SdkError<E>>,
    ) -> Result<T, Fault> {
        self.observe(call, reply.map_err(|error| faults::classify(call, &error)))
    }

    fn observe<T>(&self, call: Call, reply: Result<T, Fault>) -> Result<T, Fault> {
        let (service, operation) = call.service_and_operation();
        (self.observer)(service, operation, reply.as_ref().err().map(|fault| fault.kind));
        reply
    }
}

/// `read` takes a page's token and gives the next. The SDK's paginators cannot show a page's XML.
pub async fn each_page(
    mut read: impl AsyncFnMut(Option<String>) -> Result<Option<String>, Fault>,
) -> Result<(), Fault> {
    let mut token = None;
    loop {
        match read(token.clone()).await? {
            Some(next) if !next.is_empty() && token.as_ref() != Some(&next) => token = Some(next),
            _ => return Ok(()),
        }
    }
}

/// For calls that take up to `most` keys and leave out those that do not exist.
pub async fn ask_in_batches<K: Clone + Ord, V: Clone>(
    keys: &[K],
    most: usize,
    ask: impl AsyncFn(&[K]) -> Result<BTreeMap<K, V>, Fault>,
) -> Answers<K, V> {
    let mut answers = Vec::with_capacity(keys.len());
    for batch in keys.chunks(most) {
        let found = ask(batch).await;
        let answer = |key| found.as_ref().map(|found| found.get(key).cloned()).map_err(Fault::clone);
        answers.extend(batch.iter().map(|key| (key.clone(), answer(key))));
    }
    answers
}

/// For calls that take one key. Once a whole round finds the service out of reach, the other keys get that fault
/// unasked, so that the wait does not grow with their number.
pub async fn ask_each<K: Clone, V>(keys: &[K], ask: impl AsyncFn(&K) -> Answer<V>) -> Answers<K, V> {
    let mut answers = Vec::with_capacity(keys.len());
    for round in keys.chunks(AT_ONCE) {
        let replies = join_all(round.iter().map(|key| ask(key))).await;
        let outages = replies.iter().map(|reply| reply.as_ref().err().filter(|f| f.kind == FaultKind::Transient));
        let outage = outages.collect::<Option<Vec<_>>>().and_then(|mut faults| faults.pop().cloned());
        answers.extend(round.iter().cloned().zip(replies));
        if let Some(fault) = outage {
            answers.extend(keys.iter().skip(answers.len()).map(|key| (key.clone(), Err(fault.clone()))));
            break;
        }
    }
    answers
}
