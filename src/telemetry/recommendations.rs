//! When a recommendation event is due, and what it says. instance-manager rolls its nodes if the spelling changes.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::model::{GroupName, GroupStatus, Recommendation, SignedDuration, Timestamp, minutes};

/// It is checked only after a pass, so this keeps the gap within 10 minutes at any refresh interval up to that.
const REPEAT_AFTER: SignedDuration = minutes(5);

#[derive(Default)]
pub(super) struct Recommendations(HashMap<GroupName, Last>);

struct Last {
    recommendation: Recommendation,
    /// None if it has yet to be sent.
    sent: Option<(Timestamp, Receipt)>,
}

/// Goes with an event, so that whoever fails to send it can say so.
#[derive(Clone, Default)]
pub(super) struct Receipt(Arc<AtomicBool>);

impl Receipt {
    pub fn fail(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn failed(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Recommendations {
    /// The messages to send now.
    pub fn due(
        &mut self,
        current: &[(GroupName, Recommendation)],
        known_groups: &[GroupStatus],
        now: Timestamp,
    ) -> Vec<(GroupName, String, Receipt)> {
        let known = known_groups.iter().map(|group| &group.name);
        let known: HashSet<_> = known.chain(current.iter().map(|(group, _)| group)).collect();
        self.0.retain(|group, _| known.contains(group));
        for &(ref group, recommendation) in current {
            if self.0.get(group).is_none_or(|last| last.recommendation != recommendation) {
                self.0.insert(group.clone(), Last { recommendation, sent: None });
            }
        }
        let stands = |(at, receipt): &(Timestamp, Receipt)| !receipt.failed() && now.duration_since(*at) < REPEAT_AFTER;
        let due = self.0.iter_mut().filter(|(_, last)| !last.sent.as_ref().is_some_and(stands));
        due.map(|(group, last)| {
            let (_, receipt) = last.sent.insert((now, Receipt::default()));
            (group.clone(), message(last.recommendation), receipt.clone())
        })
        .collect()
    }
}

fn message(Recommendation { use_spot, bid }: Recommendation) -> String {
    let price = match bid {
        Some(price) if price.dollars().is_integer() => format!("{price}.0"),
        Some(price) => price.to_string(),
        None => String::new(),
    };
    format!(r#"{{"apiVersion":"v1alpha1","spotPrice":"{price}","useSpot":{use_spot}}}"#)
}
