use std::time::{Duration, Instant};

use minion_manager::k8s::{Kube, Leadership};
use tokio::time::sleep;

use super::{relay::Relay, support::*};

const LEASE: Duration = Duration::from_secs(4);

fn campaign(kube: &Kube, identity: &'static str) -> Leadership {
    let (leadership, kube) = (Leadership::new(LEASE), kube.clone());
    let campaigner = leadership.clone();
    tokio::spawn(async move { campaigner.campaign(&kube, identity.into()).await });
    leadership
}

/// One test, since the service account may hold only one Lease.
#[tokio::test]
async fn one_replica_leads_through_lost_replies_outages_and_handovers() {
    let ((relay, relayed), direct) = (Relay::with_daemon().await, daemon(connection("c")).await);
    let term = |replica: &Leadership| *replica.term().borrow();
    let first = campaign(&relayed, "first");
    until("the first leads", async || term(&first).is_some()).await;
    let (second, first_term) = (campaign(&direct, "second"), term(&first));

    relay.lose_a_reply();
    sleep(LEASE + LEASE / 2).await;
    assert_eq!((term(&first), term(&second)), (first_term, None));
    assert_eq!(direct.leader().await, Ok(Some("first".into())));

    relay.set_down(true);
    until("the second takes over", async || {
        let (first, second) = (first.fence()(), second.fence()());
        assert!(!(first && second), "both may write");
        second
    })
    .await;
    assert_eq!(term(&first), None);

    relay.set_down(false);
    let resigned = Instant::now();
    second.resign(&direct).await;
    assert!(!second.fence()() && term(&second).is_none());
    until("the first leads again", async || term(&first) > first_term).await;
    assert!(resigned.elapsed() < LEASE, "the lease had to expire");

    first.resign(&relayed).await;
    assert_eq!(direct.leader().await, Ok(None));
}
