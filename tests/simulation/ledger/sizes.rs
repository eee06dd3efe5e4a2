//! The desired and max that the owner has asked for, and by how much a group may end off them.

use minion_manager::sim::{GroupSpec, ScalingGroup, Seconds};

use super::NEVER;
use crate::{
    excuse::{BLIND_SPOT, Excuse, REACTION},
    wish::Wish,
};

pub struct Sizes {
    pub max: u32,
    /// When the daemon last moved desired or relied on it, or may have been about to.
    pub daemon_at: Seconds,
    /// For how many nodes a replacement was asked for.
    pub requests: u32,
    /// The owner's desired capacity, and since when.
    asked: Vec<(Seconds, u32)>,
    /// Other people's changes that are not known to have met one of ours.
    unopposed: Vec<Seconds>,
    /// When each race was run, since the group was last seen to have come to no harm.
    races: Vec<Seconds>,
    /// The most that desired has been below the owner's since then.
    dip: u32,
    /// When the group was last not at rest at its owner's size.
    unsettled_at: Seconds,

    /// The weight of the heaviest node so far.
    node: u32,
    stop: Option<Interruption>,
    /// What the latest stop added, which a pause keeps from being given back.
    pub last_stops_growth: u32,
    /// Those that cannot be made good.
    interruptions: Vec<Interruption>,
}

/// Something that keeps the replacements under way from being finished.
#[derive(Clone, Copy)]
struct Interruption {
    excuse: Excuse,
    at: Seconds,
    /// The capacity that they had added within the blind spot.
    growth: u32,
}

impl Sizes {
    pub fn new(spec: &GroupSpec) -> Self {
        Self {
            max: spec.max,
            daemon_at: NEVER,
            requests: 0,
            asked: vec![(NEVER, spec.desired)],
            unopposed: Vec::new(),
            races: Vec::new(),
            unsettled_at: NEVER,
            dip: 0,
            node: 1,
            stop: None,
            last_stops_growth: 0,
            interruptions: Vec::new(),
        }
    }

    pub fn desired(&self) -> u32 {
        self.asked.last().unwrap().1
    }

    /// By how much the owner has raised desired within the daemon's blind spot.
    pub fn unseen_raise(&self, now: Seconds) -> u32 {
        let first = self.asked.iter().rposition(|(since, _)| *since < now - BLIND_SPOT).unwrap();
        self.desired() - self.asked[first..].iter().map(|(_, desired)| *desired).min().unwrap()
    }

    /// Somebody else has moved desired, a race for each node. Lowering it while a node is set aside can take that node's place away.
    pub fn resized(&mut self, now: Seconds, before: u32, after: u32, a_node_is_set_aside: bool) {
        if before == after {
            return;
        }
        // They have written desired as a stop had left it, so it is theirs.
        self.interruptions.extend(self.stop.filter(|stop| stop.growth > 0 && before > self.desired()));
        let nodes = before.abs_diff(after).div_ceil(self.node);
        if before != self.desired() || now - self.daemon_at <= BLIND_SPOT || (a_node_is_set_aside && after < before) {
            (0..nodes).for_each(|_| self.race(now));
        } else {
            self.unopposed.extend((0..nodes).map(|_| now));
        }
        self.asked.push((now, (self.desired() + after).saturating_sub(before)));
    }

    pub fn daemon_relies_on_desired(&mut self, now: Seconds) {
        self.daemon_at = self.daemon_at.max(now);
        std::mem::take(&mut self.unopposed).iter().filter(|at| now - *at <= BLIND_SPOT).for_each(|_| self.race(now));
    }

    pub fn race(&mut self, now: Seconds) {
        self.races.push(now);
        self.unsettled_at = now;
    }

    pub fn retagged(&mut self, now: Seconds, wish: &Wish) {
        let stop = || Interruption { excuse: Excuse::Stopped, at: now, growth: 0 };
        if wish.market.is_none() {
            self.interruptions.push(stop());
        }
        self.last_stops_growth = self.stop.map_or(self.last_stops_growth, |stop| stop.growth);
        self.stop = wish.not_terminate.then(|| self.stop.take().unwrap_or_else(stop));
    }

    /// A node that AWS takes is replaced under `not-terminate` too, and may leave a spare that has to stay.
    pub fn reclaimed(&mut self, now: Seconds) {
        self.stop.iter_mut().for_each(|stop| stop.at = now);
    }

    pub fn record_lost(&mut self, now: Seconds) {
        self.interruptions.push(Interruption { excuse: Excuse::RecordLost, at: now, growth: 0 });
    }

    pub fn follow(&mut self, now: Seconds, group: &ScalingGroup, in_standby: u32) {
        self.node = group.instances.iter().map(|instance| instance.member.weight).fold(self.node, u32::max);
        self.dip = self.dip.max(self.desired().saturating_sub(group.desired));
        let added = (group.desired.max(group.capacity(None)) + in_standby).saturating_sub(self.desired());
        let growth = added.max(group.max.saturating_sub(self.max)).next_multiple_of(self.node);
        for interruption in self.interruptions.iter_mut().chain(&mut self.stop).filter(|i| now - i.at <= BLIND_SPOT) {
            interruption.growth = interruption.growth.max(growth);
        }
    }

    /// By how much the races since `time` may have misled the daemon about the owner's desired.
    pub fn raced_since(&self, time: Seconds) -> u32 {
        self.races.iter().filter(|at| **at >= time).count() as u32 * self.node
    }

    /// How much of the owner's desired races have really taken away.
    pub fn lost_in_races(&self) -> u32 {
        self.raced_since(NEVER).min(self.dip)
    }

    /// Races are over once the daemon has been free to act, and has left the group at its owner's size.
    pub fn let_races_lapse(&mut self, now: Seconds, group: &ScalingGroup, is_at_rest: bool) {
        if !is_at_rest || (group.desired, group.max) != (self.desired(), self.max) {
            self.unsettled_at = now;
        } else if now - self.unsettled_at > REACTION {
            self.races.clear();
            self.dip = 0;
        }
    }

    /// By how much desired and max may differ from the owner's, and why.
    pub fn leeway(&self) -> impl Iterator<Item = (Excuse, u32)> {
        // A request is carried out under `not-terminate`, where no other node may go for a heavier new one.
        let heavier = self.stop.iter().map(|stop| (stop.excuse, self.requests * (self.node - 1)));
        let raced = (Excuse::ResizedTogether, self.raced_since(NEVER));
        self.interruptions.iter().chain(&self.stop).map(|i| (i.excuse, i.growth)).chain(heavier).chain([raced])
    }
}

#[test]
fn a_race_excuses_only_what_it_has_taken_from_desired() {
    use minion_manager::sim::Shape;

    let spec = GroupSpec::new("nodes", Shape::Template, 4);
    let run = crate::run::Run::new(crate::run::brisk_settings(), false);
    run.add_serving(spec.clone(), Wish::default());
    let group = &mut run.world().groups[0];
    for (desired_over_time, lost) in [
        (&[(10, 4)][..], 0),
        (&[(10, 3), (5000, 3)], 1),
        (&[(10, 1)], 1),
        (&[(10, 3), (30, 4)], 1),
        (&[(10, 3), (80, 4)], 0),
        (&[(10, 4), (50, 3)], 1),
        (&[(10, 4), (70, 4), (200, 3)], 0),
    ] {
        let mut sizes = Sizes::new(&spec);
        sizes.race(0);
        for (now, desired) in desired_over_time {
            group.desired = *desired;
            sizes.follow(*now, group, 0);
            sizes.let_races_lapse(*now, group, true);
        }
        assert_eq!(sizes.lost_in_races(), lost, "{desired_over_time:?}");
    }
}
