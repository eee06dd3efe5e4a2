//! What the owner and the operator have asked of each group, kept apart from anything that the daemon knows.

use std::collections::BTreeSet;

use minion_manager::{
    model::{InstanceId, Market},
    sim::{GroupSpec, Seconds, Shape},
};

/// The longest that the daemon may act on what it has read: a lagging read, then a plan's lifetime.
pub const BLIND_SPOT: Seconds = 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wish {
    /// None: untagged.
    pub market: Option<Market>,
    pub misspelt: bool,
    pub not_terminate: bool,
    pub base: Option<u32>,
    pub percent: Option<u32>,
    pub types: Vec<&'static str>,
    pub roll_outdated: bool,
    pub surge: Option<u32>,
    pub fallback_after: Option<&'static str>,
}

impl Wish {
    pub fn of(market: Market) -> Self {
        Self { market: Some(market), ..Self::default() }
    }

    pub fn stops_replacements(&self) -> bool {
        self.market.is_none() || self.not_terminate
    }

    pub fn tags(&self) -> [(&'static str, Option<String>); 8] {
        let wish = self.market.map(|market| match market {
            _ if self.misspelt => "use-sopt",
            Market::Spot => "use-spot",
            Market::OnDemand => "no-spot",
        });
        [
            ("", wish.map(String::from)),
            ("/not-terminate", self.not_terminate.then(|| "true".into())),
            ("/on-demand-base", self.base.map(|base| base.to_string())),
            ("/on-demand-percent", self.percent.map(|percent| format!("{percent}%"))),
            ("/instance-types", (!self.types.is_empty()).then(|| self.types.join(", "))),
            ("/roll-outdated", self.roll_outdated.then(|| "yes".into())),
            ("/max-surge", self.surge.map(|surge| surge.to_string())),
            ("/fallback-after", self.fallback_after.map(String::from)),
        ]
    }
}

pub struct Account {
    pub wish: Wish,
    pub tagged_at: Seconds,
    /// When somebody else last did something to the group.
    pub touched_at: Seconds,
    pub published_at: Seconds,
    /// When AWS last replaced one of its nodes to meet its split.
    pub rebalanced_at: Seconds,
    pub shape: Shape,
    pub managed_node_group: bool,
    pub control_plane: bool,
    pub max: u32,
    /// The owner's desired capacity, and since when.
    pub desired: Vec<(Seconds, u32)>,
    pub daemon_resized_at: Option<Seconds>,
    /// Desired cannot be accounted for: AWS has no compare-and-set and two wrote it at once, or the operator said stop.
    pub sizes_excused: bool,
    pub record_lost: bool,
    /// The owner replaced their launch configuration, and the daemon, on a read from just before, wrote over that.
    pub new_source_overwritten: bool,
    /// Other people's marks.
    pub cordoned: BTreeSet<InstanceId>,
    pub protected: BTreeSet<InstanceId>,
    pub in_standby: BTreeSet<InstanceId>,
    /// Capacity that has just become unusable through no doing of the daemon's: when, and how much.
    pub losses: Vec<(Seconds, u32)>,
}

impl Account {
    pub fn new(spec: &GroupSpec) -> Self {
        let has_tag = |key: &str| spec.tags.iter().any(|(present, _)| present == key);
        Self {
            wish: Wish::default(),
            tagged_at: 0,
            touched_at: 0,
            published_at: Seconds::MIN / 2,
            rebalanced_at: Seconds::MIN / 2,
            shape: spec.shape,
            managed_node_group: has_tag("eks:nodegroup-name"),
            control_plane: has_tag("k8s.io/role/control-plane"),
            max: spec.max,
            desired: vec![(Seconds::MIN, spec.desired)],
            daemon_resized_at: None,
            sizes_excused: false,
            record_lost: false,
            new_source_overwritten: false,
            cordoned: BTreeSet::new(),
            protected: BTreeSet::new(),
            in_standby: BTreeSet::new(),
            losses: Vec::new(),
        }
    }

    pub fn owners_desired(&self) -> u32 {
        self.desired.last().unwrap().1
    }

    /// The least that the owner has asked for within the daemon's blind spot.
    pub fn least_desired(&self, now: Seconds) -> u32 {
        let first = self.desired.iter().rposition(|(since, _)| *since < now - BLIND_SPOT).unwrap();
        self.desired[first..].iter().map(|(_, desired)| *desired).min().unwrap()
    }

    pub fn resized(&mut self, now: Seconds, before: u32, after: u32) {
        if before != after {
            self.sizes_excused |=
                before != self.owners_desired() || self.daemon_resized_at.is_some_and(|at| now - at <= BLIND_SPOT);
            self.desired.push((now, (self.owners_desired() + after).saturating_sub(before)));
        }
    }

    pub fn daemon_resized(&mut self, now: Seconds) {
        self.daemon_resized_at = Some(now);
        self.daemon_relied_on_desired(now);
    }

    pub fn daemon_relied_on_desired(&mut self, now: Seconds) {
        self.sizes_excused |= self.desired.last().unwrap().0 >= now - BLIND_SPOT;
    }

    /// The on-demand base and percentage that the group should end with while spot is `cheap` or not.
    pub fn share(&self, cheap: bool) -> (u32, u32) {
        let (base, percent) = match self.shape {
            Shape::Mixed(split) => (split.base, split.percent),
            _ => (0, 0),
        };
        match self.wish.market {
            _ if self.managed_node_group => (base, percent),
            Some(Market::Spot) if cheap => (self.wish.base.unwrap_or(base), self.wish.percent.unwrap_or(percent % 100)),
            _ => (base, 100),
        }
    }

    pub fn on_demand_wanted(&self, cheap: bool, desired: u32) -> u32 {
        let (base, percent) = self.share(cheap);
        desired - desired.saturating_sub(base) * (100 - percent) / 100
    }
}
