//! The leader as a command sees it from outside.

use std::time::Duration;

use anyhow::ensure;
use tokio::time::{Instant, sleep};

use super::bulletin::Bulletin;
use crate::{
    k8s::Kube,
    model::{Fault, FaultKind, SignedDuration, Timestamp},
};

const POLL: Duration = Duration::from_millis(300);
/// A leader renews its Lease at least every two seconds.
const RENEWAL: Duration = Duration::from_millis(2500);

#[derive(Default)]
pub struct Leader {
    /// None while no daemon leads.
    pub name: Option<String>,
    pub last_seen: Option<Timestamp>,
    /// It may be that of an earlier leader.
    pub bulletin: Option<Bulletin>,
}

impl Leader {
    pub async fn find(kube: &Kube) -> Result<Self, Fault> {
        let (name, last_seen, bulletin) = tokio::try_join!(kube.leader(), kube.lease_renewed(), read_bulletin(kube))?;
        Ok(Self { name, last_seen, bulletin })
    }
}

/// None also for a caller who may not read it.
pub async fn read_bulletin(kube: &Kube) -> Result<Option<Bulletin>, Fault> {
    match kube.bulletin().await {
        Err(fault) if fault.kind == FaultKind::Denied => Ok(None),
        text => Ok(text?.as_deref().and_then(Bulletin::from_json)),
    }
}

/// Waits for a bulletin that shows a request to be taken. None if no daemon leads: the next reads the requests before
/// it does anything.
pub async fn await_taking(
    kube: &Kube,
    patience: SignedDuration,
    is_taken: impl AsyncFn(&Bulletin) -> Result<bool, Fault>,
) -> anyhow::Result<Option<Bulletin>> {
    let deadline = Instant::now() + patience.unsigned_abs();
    loop {
        let leader = Leader::find(kube).await?;
        if let Some(bulletin) = leader.bulletin
            && is_taken(&bulletin).await?
        {
            return Ok(Some(bulletin));
        }
        if leader.name.is_none() && !is_renewed(kube, leader.last_seen).await? {
            return Ok(None);
        }
        ensure!(
            Instant::now() < deadline,
            "the request is stored, but the leader has not confirmed it within {patience:#}, so it may not be in \
             effect; a daemon of version 0.1 or with --events-only ignores requests. See `kubectl -n {} logs \
             deploy/minion-manager`",
            kube.namespace()
        );
        sleep(POLL).await;
    }
}

/// A Lease also looks expired from a machine whose clock runs ahead.
async fn is_renewed(kube: &Kube, last_seen: Option<Timestamp>) -> Result<bool, Fault> {
    if last_seen.is_none() {
        return Ok(false);
    }
    sleep(RENEWAL).await;
    Ok(kube.lease_renewed().await? != last_seen)
}

pub fn nobody_leads(kube: &Kube) -> String {
    format!(
        "No daemon leads in the namespace {}. The request is stored, and the next leader will follow it.",
        kube.namespace()
    )
}
