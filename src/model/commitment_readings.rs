//! The last readings of commitments, and when the next is due.

use std::collections::BTreeSet;

use super::{
    CommitmentMode, CommitmentOptions, Commitments, Fault, InstanceType, SignedDuration, Timestamp, doubling, later,
    minutes,
};

/// While groups wait for a reading, a failed one is tried again this soon, and then ever more slowly.
const FIRST_RETRY: SignedDuration = minutes(1);
/// A missing right stays missing until somebody acts.
const DENIED_RETRY: SignedDuration = minutes(60);

#[derive(Clone, Debug, Default)]
pub(crate) struct CommitmentReadings {
    /// The last two good ones, the latest first.
    good: Vec<Commitments>,
    /// The types that the latest was asked about.
    types: BTreeSet<InstanceType>,
    /// Why the last try failed, and how many have in a row.
    failure: Option<(Fault, u32)>,
    next: Option<Timestamp>,
}

impl CommitmentReadings {
    pub fn good(&self) -> &[Commitments] {
        &self.good
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.failure.as_ref().map(|(fault, _)| fault)
    }

    /// Whether the latest good reading tells what would cover this type.
    pub fn knows(&self, instance_type: &InstanceType) -> bool {
        self.good.first().is_some_and(|latest| latest.plans.is_empty() || self.types.contains(instance_type))
    }

    pub fn is_due(&self, types: &BTreeSet<InstanceType>, now: Timestamp) -> bool {
        self.next.is_none_or(|next| next <= now) || (self.failure.is_none() && !types.iter().all(|it| self.knows(it)))
    }

    pub fn learn(
        &mut self,
        reading: Result<Commitments, Fault>,
        types: BTreeSet<InstanceType>,
        now: Timestamp,
        options: &CommitmentOptions,
    ) {
        let interval = options.refresh_interval;
        let wait = match reading {
            Ok(commitments) => {
                self.good.truncate(1);
                self.good.insert(0, commitments.in_force(now));
                (self.types, self.failure) = (types, None);
                interval
            }
            Err(fault) => {
                let failures = self.failure.as_ref().map_or(1, |(_, count)| count.saturating_add(1));
                let longest = if fault.kind.is_lasting() { interval.max(DENIED_RETRY) } else { interval };
                self.failure = Some((fault, failures));
                match options.mode {
                    CommitmentMode::Use => doubling(FIRST_RETRY.min(interval), failures, longest),
                    CommitmentMode::Warn | CommitmentMode::Off => longest,
                }
            }
        };
        self.next = Some(later(now, wait));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FaultKind;

    #[test]
    fn only_groups_that_wait_for_a_reading_hurry_the_next() {
        for (mode, interval, kind, expected) in [
            (CommitmentMode::Warn, 60, FaultKind::Transient, [0, 60, 120]),
            (CommitmentMode::Warn, 5, FaultKind::Denied, [0, 60, 120]),
            (CommitmentMode::Use, 60, FaultKind::Transient, [0, 1, 3]),
        ] {
            let options = CommitmentOptions { mode, refresh_interval: minutes(interval), ..Default::default() };
            let (mut readings, types) = (CommitmentReadings::default(), BTreeSet::from(["m5.large".into()]));
            let tries = (0..=120).filter(|minute| {
                let now = later(Timestamp::UNIX_EPOCH, minutes(*minute));
                let is_due = readings.is_due(&types, now);
                if is_due {
                    readings.learn(Err(Fault::new(kind, "no")), types.clone(), now, &options);
                }
                is_due
            });
            assert_eq!(tries.take(3).collect::<Vec<_>>(), expected);
        }
    }
}
