//! One group's page of the ledger: what its owner, its operator and others have done to it.

use std::collections::{BTreeMap, BTreeSet};

use minion_manager::{
    model::{InstanceId, Market},
    sim::{GroupSpec, Instance, ScalingGroup, Seconds, Shape},
};

use super::{NEVER, control::Control, sizes::Sizes, work::Work};
use crate::{excuse::BLIND_SPOT, wish::Wish};

pub struct Account {
    pub shape: Shape,
    pub managed_node_group: bool,
    pub control_plane: bool,
    pub sizes: Sizes,
    pub work: Work,
    pub control: Control,
    /// Other people's marks, and when they were set.
    pub cordoned: BTreeSet<InstanceId>,
    pub protected: BTreeMap<InstanceId, Seconds>,
    pub in_standby: BTreeMap<InstanceId, Seconds>,
    pub published_at: Seconds,
    /// When the owner's tool put its launch settings back in a way that the daemon can see.
    pub reapplied: Vec<Seconds>,
    /// The names of the copies that the daemon has made for it.
    pub copies: BTreeSet<String>,
    /// The owner replaced their launch configuration, and the daemon, on a read from just before, wrote over that.
    pub source_overwritten: bool,
    /// Until when the calls for this group alone are denied or hang.
    pub obstructed_until: Seconds,
    pub calls_hang: bool,
    pub record_lost_at: Option<Seconds>,
    /// It was lost while the group had a mixed policy, which does not tell what the owner's settings were.
    pub owners_settings_lost: bool,
    pub record_unreadable: bool,
    /// The instances that were protected or in standby as the record was lost.
    pub orphans: BTreeSet<InstanceId>,
    /// The tags, and since when.
    wishes: Vec<(Seconds, Wish)>,
    /// When somebody else did something to the group.
    touches: Vec<Seconds>,
    /// When an operator last asked the daemon for something, which changes nothing in AWS.
    pub asked_at: Seconds,
    /// Capacity that became unusable through no doing of the daemon's: when, and how much.
    losses: Vec<(Seconds, u32)>,
}

impl Account {
    pub fn new(spec: &GroupSpec) -> Self {
        let has_tag = |key: &str| spec.tags.iter().any(|(present, _)| present == key);
        Self {
            shape: spec.shape,
            managed_node_group: has_tag("eks:nodegroup-name"),
            control_plane: has_tag("k8s.io/role/control-plane"),
            sizes: Sizes::new(spec),
            work: Work::default(),
            control: Control::default(),
            cordoned: BTreeSet::new(),
            protected: BTreeMap::new(),
            in_standby: BTreeMap::new(),
            published_at: NEVER,
            reapplied: Vec::new(),
            copies: BTreeSet::new(),
            source_overwritten: false,
            obstructed_until: NEVER,
            calls_hang: false,
            record_lost_at: None,
            owners_settings_lost: false,
            record_unreadable: false,
            orphans: BTreeSet::new(),
            wishes: Vec::new(),
            touches: Vec::new(),
            asked_at: NEVER,
            losses: Vec::new(),
        }
    }

    pub fn wish(&self) -> &Wish {
        &self.wishes.last().unwrap().1
    }

    /// The tags that have been in force at some moment since `time`.
    pub fn wishes_since(&self, time: Seconds) -> impl Iterator<Item = &Wish> {
        let first = self.wishes.iter().rposition(|(since, _)| *since < time).unwrap_or(0);
        self.wishes[first..].iter().map(|(_, wish)| wish)
    }

    pub fn retag(&mut self, now: Seconds, wish: Wish) {
        self.sizes.retagged(now, &wish);
        self.wishes.push((now, wish));
        self.touch(now);
    }

    pub fn touch(&mut self, now: Seconds) {
        self.touches.push(now);
        self.work.awaited.clear();
    }

    pub fn ask(&mut self, now: Seconds) {
        self.asked_at = now;
        self.work.awaited.clear();
    }

    pub fn touched_at(&self) -> Seconds {
        self.touches.last().copied().unwrap_or(NEVER).max(self.asked_at)
    }

    pub fn touches_since(&self, time: Seconds) -> usize {
        self.touches.iter().filter(|at| **at >= time).count()
    }

    pub fn lose(&mut self, now: Seconds, weight: u32) {
        self.losses.push((now, weight));
        self.work.awaited.clear();
    }

    pub fn lost_at(&self) -> Seconds {
        self.losses.last().map_or(NEVER, |(at, _)| *at)
    }

    pub fn unseen_losses(&self, now: Seconds) -> u32 {
        self.losses.iter().filter(|(at, _)| now - at <= BLIND_SPOT).map(|(_, weight)| weight).sum()
    }

    pub fn lose_record(&mut self, now: Seconds) {
        self.record_lost_at = Some(now);
        self.sizes.record_lost(now);
        self.touch(now);
    }

    pub fn has_lost_record_since(&self, time: Seconds) -> bool {
        self.record_lost_at.is_some_and(|at| at >= time)
    }

    pub fn is_in_our_standby(&self, instance: &Instance) -> bool {
        !instance.is_counted()
            && instance.ending.is_none()
            && self.work.set_aside.contains_key(instance.id())
            && !self.in_standby.contains_key(instance.id())
    }

    pub fn has_our_protection(&self, group: &ScalingGroup) -> bool {
        group.instances.iter().any(|it| it.member.protected && !self.protected.contains_key(it.id()))
    }

    /// Follows what a stop or a lost record would leave behind.
    pub fn follow(&mut self, now: Seconds, group: &ScalingGroup) {
        let in_standby = group.instances.iter().filter(|i| self.is_in_our_standby(i)).map(|i| i.member.weight).sum();
        self.sizes.follow(now, group, in_standby);
        if self.has_lost_record_since(now - BLIND_SPOT) {
            let marked = group.instances.iter().filter(|i| i.member.protected || !i.is_counted());
            self.orphans.extend(marked.map(|instance| instance.id().clone()));
        }
    }

    /// The on-demand base and percentage that the group should end with while spot is `cheap` or not.
    pub fn share(&self, cheap: bool) -> (u32, u32) {
        let (base, percent) = match self.shape {
            Shape::Mixed(split) => (split.base, split.percent),
            _ => (0, 0),
        };
        let wish = self.wish();
        match wish.market {
            _ if self.managed_node_group => (base, percent),
            Some(Market::Spot) if cheap => (wish.base.unwrap_or(base), wish.percent.unwrap_or(percent % 100)),
            _ => (base, 100),
        }
    }

    pub fn on_demand_wanted(&self, cheap: bool, desired: u32) -> u32 {
        let (base, percent) = self.share(cheap);
        desired - desired.saturating_sub(base) * (100 - percent) / 100
    }
}
