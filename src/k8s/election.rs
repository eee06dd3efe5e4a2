//! The rules of leader election, free of I/O and clocks. Another replica's timestamps are never compared with ours.

use std::time::{Duration, Instant};

use k8s_openapi::{api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime};

use crate::model::Timestamp;

pub(super) struct Election {
    duration: Duration,
    /// The holder and `acquireTime` that we last wrote. The time tells us from another process of the same name.
    claim: Option<(String, MicroTime)>,
    rival: Option<Rival>,
    /// When the last successful renewal was sent.
    renewed: Option<Instant>,
    terms: u64,
    resigned: bool,
}

/// Somebody else's lease, and since when we have seen it unchanged.
struct Rival {
    /// None once the Lease has been deleted from under them.
    lease: Option<LeaseSpec>,
    since: Instant,
    duration: Duration,
}

pub(super) fn holder(lease: &LeaseSpec) -> Option<&str> {
    lease.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Election {
    pub fn new(duration: Duration) -> Self {
        Self { duration, claim: None, rival: None, renewed: None, terms: 0, resigned: false }
    }

    /// The last third of the lease is left for writes that are under way to land.
    pub fn leads_until(&self) -> Option<Instant> {
        self.renewed.map(|sent| sent + self.duration * 2 / 3)
    }

    pub fn term(&self, now: Instant) -> Option<u64> {
        self.leads_until().is_some_and(|until| now < until).then_some(self.terms)
    }

    pub fn is_ours(&self, lease: &LeaseSpec) -> bool {
        let claim = self.claim.as_ref();
        claim.is_some_and(|(name, time)| holder(lease) == Some(name) && lease.acquire_time.as_ref() == Some(time))
    }

    /// What to write over the lease that was just read, if anything.
    pub fn decide(
        &mut self,
        found: Option<&LeaseSpec>,
        identity: &str,
        now: Instant,
        wall: Timestamp,
    ) -> Option<LeaseSpec> {
        if self.resigned {
            return None;
        }
        // The API server keeps microseconds.
        let stamp = MicroTime(Timestamp::from_microsecond(wall.as_microsecond()).unwrap_or(wall));
        let mut lease = found.cloned().unwrap_or_default();
        if self.is_ours(&lease) {
            self.rival = None;
        } else {
            self.renewed = None;
            self.note_rival(found, now);
            if self.rival.as_ref().is_some_and(|rival| now.duration_since(rival.since) < rival.duration) {
                return None;
            }
            self.claim = Some((identity.into(), stamp.clone()));
            lease.holder_identity = Some(identity.into());
            lease.acquire_time = Some(stamp.clone());
            lease.lease_transitions = Some(lease.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        lease.renew_time = Some(stamp);
        lease.lease_duration_seconds = Some(self.duration.as_millis().div_ceil(1000).try_into().unwrap_or(i32::MAX));
        Some(lease)
    }

    /// The write that was sent at `sent` has gone through.
    pub fn confirm(&mut self, sent: Instant, now: Instant) {
        if !self.resigned {
            self.terms += u64::from(self.term(now).is_none());
            self.renewed = Some(sent);
        }
    }

    pub fn resign(&mut self) {
        (self.resigned, self.renewed) = (true, None);
    }

    fn note_rival(&mut self, found: Option<&LeaseSpec>, now: Instant) {
        if self.rival.as_ref().is_some_and(|rival| rival.lease.as_ref() == found) {
            return;
        }
        self.rival = match found {
            // Its holder leads on until it finds out.
            None => self.rival.take().map(|rival| Rival { lease: None, since: now, ..rival }),
            Some(lease) => holder(lease).map(|_| {
                let theirs = lease.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
                let duration = theirs.map_or(self.duration, Duration::from_secs);
                Rival { lease: Some(lease.clone()), since: now, duration }
            }),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    fn at(second: u64) -> Instant {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        *START + Duration::from_secs(second)
    }

    fn replica(seconds: u64) -> Election {
        Election::new(Duration::from_secs(seconds))
    }

    /// Every replica has the same name, which must not matter.
    fn decide(replica: &mut Election, found: Option<&LeaseSpec>, second: u64) -> Option<LeaseSpec> {
        replica.decide(found, "pod", at(second), Timestamp::new(second.try_into().unwrap(), 1234).unwrap())
    }

    fn leader() -> (Election, LeaseSpec) {
        let mut leader = replica(15);
        let lease = decide(&mut leader, None, 0).unwrap();
        assert_eq!(leader.term(at(0)), None, "it leads before its write is confirmed");
        leader.confirm(at(0), at(3));
        (leader, lease)
    }

    #[test]
    fn leadership_lasts_two_thirds_of_the_lease_from_the_sending() {
        let (leader, _) = leader();
        assert_eq!([9, 10].map(|second| leader.term(at(second))), [Some(1), None]);
    }

    #[test]
    fn a_rival_waits_out_the_holders_duration_from_the_last_change_it_saw() {
        let ((mut leader, lease), mut rival) = (leader(), replica(4));
        assert_eq!(decide(&mut rival, Some(&lease), 1), None);
        let lease = decide(&mut leader, Some(&lease), 5).unwrap();
        assert_eq!([6, 20].map(|second| decide(&mut rival, Some(&lease), second)), [None, None]);
        let taken = decide(&mut rival, Some(&lease), 21).unwrap();
        assert_eq!((taken.lease_transitions, taken.lease_duration_seconds), (Some(1), Some(4)));
    }

    #[test]
    fn a_lost_reply_costs_neither_the_lease_nor_the_term() {
        let (mut leader, lease) = leader();
        let unconfirmed = decide(&mut leader, Some(&lease), 4).unwrap();
        assert!(decide(&mut leader, Some(&unconfirmed), 8).is_some());
        leader.confirm(at(8), at(8));
        assert_eq!(leader.term(at(17)), Some(1));
    }

    #[test]
    fn any_lapse_starts_a_new_term() {
        let (mut leader, _) = leader();
        leader.confirm(at(9), at(11));
        assert_eq!(leader.term(at(11)), Some(2));
    }

    #[test]
    fn seeing_another_holder_ends_the_term_at_once() {
        let (mut leader, lease) = leader();
        let theirs = LeaseSpec { holder_identity: Some("other".into()), ..lease };
        assert_eq!((decide(&mut leader, Some(&theirs), 4), leader.term(at(4))), (None, None));
    }

    #[test]
    fn a_lease_given_up_is_free_but_a_deleted_one_is_waited_out() {
        let (_, lease) = leader();
        let given_up = LeaseSpec { holder_identity: None, ..lease.clone() };
        for (found, free) in [(Some(&given_up), true), (None, false)] {
            let mut rival = replica(15);
            decide(&mut rival, Some(&lease), 1);
            assert_eq!(decide(&mut rival, found, 2).is_some(), free);
            assert!(decide(&mut rival, found, 17).is_some());
        }
    }

    #[test]
    fn a_renewal_under_way_does_not_undo_a_resignation() {
        let (mut leader, lease) = leader();
        leader.resign();
        leader.confirm(at(4), at(4));
        assert_eq!((leader.term(at(4)), decide(&mut leader, Some(&lease), 5)), (None, None));
    }
}
