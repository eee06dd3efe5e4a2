//! Each live instance's last hourly prices, which serialise as keikoproj/minion-manager's JSON.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::{Serialize, Serializer};

use crate::model::{GroupStatus, InstanceId, Market, NodeStatus, Timestamp};

const HOURS: usize = 24;
const MICROSECONDS_AN_HOUR: i64 = 3_600_000_000;

#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct PriceHistory(BTreeMap<InstanceId, Prices>);

#[derive(Default)]
struct Prices {
    spot: bool,
    samples: VecDeque<Sample>,
}

/// Sixteen bytes, so that a day of 5,000 instances takes 2 MiB.
#[derive(Clone, Copy)]
struct Sample {
    microsecond: i64,
    dollars: f64,
}

impl PriceHistory {
    pub fn note(&mut self, groups: &[GroupStatus], now: Timestamp) {
        let nodes = || groups.iter().flat_map(|group| &group.nodes);
        for node in nodes() {
            self.0.entry(node.instance.clone()).or_default().note(node, now.as_microsecond());
        }
        let live: HashSet<_> = nodes().map(|node| &node.instance).collect();
        // Built anew, the map takes half the memory.
        self.0 = std::mem::take(&mut self.0).into_iter().filter(|(instance, _)| live.contains(instance)).collect();
    }
}

impl Prices {
    fn note(&mut self, node: &NodeStatus, microsecond: i64) {
        let due = self.samples.back().is_none_or(|last| microsecond - last.microsecond >= MICROSECONDS_AN_HOUR);
        let Some(dollars) = node.price.filter(|_| due).and_then(|price| price.dollars().try_into().ok()) else {
            return;
        };
        if self.samples.len() == HOURS {
            self.samples.pop_front();
        }
        self.spot = node.market == Some(Market::Spot);
        self.samples.reserve_exact(1);
        self.samples.push_back(Sample { microsecond, dollars });
    }
}

/// Upstream passes a spot price on as EC2 spells it.
#[derive(Serialize)]
#[serde(untagged)]
enum Spelling {
    Spot(String),
    OnDemand(f64),
}

impl Serialize for Prices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.samples.iter().map(|&Sample { microsecond, dollars }| {
            let time = Timestamp::from_microsecond(microsecond).unwrap_or_default();
            let price = if self.spot { Spelling::Spot(format!("{dollars:.6}")) } else { Spelling::OnDemand(dollars) };
            BTreeMap::from([(time.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string(), price)])
        }))
    }
}
