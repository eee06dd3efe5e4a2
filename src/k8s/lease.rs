//! Runs the [`Election`] against the API server.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::api::coordination::v1::Lease;
use tokio::{sync::watch, time::sleep_until};

use super::{APP, Kube, election::Election};
use crate::{
    model::{Fault, FaultKind, Timestamp},
    reconcile::Fence,
};

/// A Lease counts in whole seconds.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Leadership {
    duration: Duration,
    election: Arc<Mutex<Election>>,
    term: watch::Sender<Option<u64>>,
}

impl Leadership {
    pub fn new(lease_duration: Duration) -> Self {
        let duration = lease_duration.max(SHORTEST_LEASE);
        Self { duration, election: Arc::new(Mutex::new(Election::new(duration))), term: watch::Sender::new(None) }
    }

    /// It reads the clock each time, so it is already closed when the process wakes from a freeze.
    pub fn fence(&self) -> Fence {
        let leadership = self.clone();
        Arc::new(move || leadership.election().term(Instant::now()).is_some())
    }

    /// None while following. Whatever was learnt in an earlier term may be out of date.
    pub fn term(&self) -> watch::Receiver<Option<u64>> {
        self.term.subscribe()
    }

    /// Takes the lease when it is free and keeps it, until the future is dropped.
    pub async fn campaign(&self, kube: &Kube, identity: String) {
        tokio::join!(self.announce_lapses(), self.keep_trying(self.client(kube), identity));
    }

    /// Stops leading for good, and frees the lease for the other replica.
    pub async fn resign(&self, kube: &Kube) {
        self.election().resign();
        self.announce();
        let kube = self.client(kube);
        let released = match self.release(&kube).await {
            // Our last renewal was still on its way.
            Err(fault) if fault.kind == FaultKind::Outdated => self.release(&kube).await,
            released => released,
        };
        if let Err(fault) = released {
            tracing::warn!("the lease is left to expire: {fault}");
        }
    }

    async fn keep_trying(&self, kube: Kube, identity: String) {
        let mut logged = None;
        loop {
            let began = Instant::now();
            // A conflict only means that the other replica was quicker.
            let fault = self.try_once(&kube, &identity).await.err().filter(|fault| fault.kind != FaultKind::Outdated);
            if let Some(fault) = fault.as_ref().filter(|&fault| logged.as_ref() != Some(fault)) {
                tracing::warn!("no replica acts without the Lease {}/{APP}: {fault}", kube.namespace());
            }
            logged = fault;
            self.announce();
            sleep_until((began + self.pause()).into()).await;
        }
    }

    async fn try_once(&self, kube: &Kube, identity: &str) -> Result<(), Fault> {
        let api = kube.at_home::<Lease>();
        let (mut metadata, found) = match kube.get(&api, APP).await? {
            Some(lease) => (lease.metadata, Some(lease.spec.unwrap_or_default())),
            None => Default::default(),
        };
        metadata.name = Some(APP.into());
        let sent = Instant::now();
        let spec = self.election().decide(found.as_ref(), identity, sent, Timestamp::now());
        if spec.is_some() {
            kube.put(&api, &Lease { metadata, spec }).await?;
            self.election().confirm(sent, Instant::now());
        }
        Ok(())
    }

    async fn release(&self, kube: &Kube) -> Result<(), Fault> {
        let api = kube.at_home::<Lease>();
        let Some(mut lease) = kube.get(&api, APP).await? else { return Ok(()) };
        let Some(spec) = lease.spec.as_mut().filter(|spec| self.election().is_ours(spec)) else { return Ok(()) };
        spec.holder_identity = None;
        kube.put(&api, &lease).await.map(drop)
    }

    /// Ends the term on time even while a renewal hangs.
    async fn announce_lapses(&self) {
        loop {
            let now = Instant::now();
            self.announce();
            let end = self.election().leads_until().filter(|end| *end > now);
            sleep_until(end.unwrap_or(now + self.pause()).into()).await;
        }
    }

    fn announce(&self) {
        let term = self.election().term(Instant::now());
        if self.term.send_if_modified(|announced| mem::replace(announced, term) != term) {
            match term {
                Some(term) => tracing::info!(term, "this replica leads"),
                None => tracing::info!("this replica no longer leads"),
            }
        }
    }

    /// With [`Self::client`]'s timeout, it leaves time for another try after a call that hangs.
    fn pause(&self) -> Duration {
        (self.duration / 8).min(LONGEST_PAUSE)
    }

    /// The Lease is the one thing that is written without holding it.
    fn client(&self, kube: &Kube) -> Kube {
        Kube { fence: Arc::new(|| true), timeout: kube.timeout.min(self.duration / 3), ..kube.clone() }
    }

    fn election(&self) -> MutexGuard<'_, Election> {
        self.election.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
