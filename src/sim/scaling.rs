//! What an Auto Scaling group does unasked: launching, scaling in, and rebalancing its split and its zones.

use itertools::Itertools;

use super::{Cause, Happening, Instance, Quirks, ScalingGroup, Seconds, State, spot::WARNING_TIME};
use crate::model::{CopyName, HOOK_TIMEOUT_SECONDS, Launch, LaunchFailure, Lifecycle, Market, Member, Override, Zone};

/// How long zones stay uneven before the group evens them out.
const ZONE_PATIENCE: Seconds = 90;
/// How long somebody else's termination hook holds an instance.
const OTHER_HOOK: Seconds = 40;

/// As when an account's policy forbids spot. It is no shortage.
const FORBIDDEN: &str = "You are not authorized to perform this operation. Launching EC2 instance failed.";

impl State {
    pub(super) fn tick_group(&mut self, at: usize) {
        for index in 0..self.groups[at].instances.len() {
            self.age(at, index);
        }
        let (now, vanish, nodes) = (self.now, self.timings.vanish, &mut self.cluster);
        self.groups[at].instances.retain(|instance| {
            let vanished = instance.stopped.is_some_and(|stopped| now >= stopped + vanish);
            if vanished {
                nodes.forget(instance.id());
            }
            // Standby has no health checks: the group never notices a death there.
            !vanished || instance.member.lifecycle != Lifecycle::Leaving
        });
        self.scale(at);
        self.groups[at].publish(now, self.quirks.read_lag);
    }

    fn age(&mut self, at: usize, index: usize) {
        let Instance { warned, stopped, changes_at, holds, joins, joined, launched, ending, .. } =
            self.groups[at].instances[index];
        let lifecycle = self.groups[at].instances[index].member.lifecycle;
        let next = match lifecycle {
            Lifecycle::Pending => Some(Lifecycle::InService),
            Lifecycle::Changing => Some(Lifecycle::Standby),
            _ => None,
        };
        if let Some(next) = next.filter(|_| self.reached(changes_at)) {
            self.groups[at].instances[index].member.lifecycle = next;
        }
        if let Some(stopped) = stopped {
            self.reached(stopped + self.timings.vanish);
        } else if warned.is_some_and(|warned| self.reached(warned + WARNING_TIME)) {
            self.stop(at, index, Cause::Reclaim);
        } else if let Some((_, cause)) = ending {
            if holds.into_iter().flatten().max().is_none_or(|until| self.reached(until)) {
                self.stop(at, index, cause);
            }
        } else if joins && joined.is_none() && self.reached(launched + self.timings.join) {
            self.join(at, index);
        }
    }

    fn scale(&mut self, at: usize) {
        while self.groups[at].capacity(None) < self.groups[at].desired {
            self.groups[at].scaling.unease = None;
            if !self.try_launch(at, None) {
                return;
            }
        }
        let group = &mut self.groups[at];
        let surplus = group.capacity(None) - group.desired;
        let removable =
            group.instances.iter().any(|instance| instance.is_counted() && instance.member.weight <= surplus);
        if !removable {
            group.scaling.rebalancing = None;
        }
        let Some(cause) = (if removable { Some(Cause::ScaleIn) } else { imbalance(group, self.quirks) }) else {
            (group.scaling.unease, group.scaling.retry_at) = (None, None);
            return;
        };
        let since = group.scaling.unease.filter(|(_, earlier)| *earlier == cause).map_or(self.now, |(since, _)| since);
        group.scaling.unease = Some((since, cause));
        let patience = match cause {
            Cause::SplitRebalance => self.quirks.split_patience,
            Cause::ZoneRebalance => ZONE_PATIENCE,
            _ => self.quirks.scale_in_delay,
        };
        if !self.reached(since + patience) || self.groups[at].traits.terminate_suspended {
            return;
        }
        if removable {
            self.scale_in(at, surplus);
        } else {
            let zone = (cause == Cause::ZoneRebalance).then(|| self.zones_by_load(at).remove(0));
            if self.try_launch(at, zone) {
                self.groups[at].scaling.rebalancing = Some(cause);
            }
        }
    }

    /// By market, then by zone, then the oldest: the one most likely to have pods.
    fn scale_in(&mut self, at: usize, surplus: u32) {
        let group = &self.groups[at];
        let cause = group.scaling.rebalancing.unwrap_or(Cause::ScaleIn);
        if cause != Cause::ScaleIn
            && group.instances.iter().any(|instance| instance.member.lifecycle == Lifecycle::Pending)
        {
            return;
        }
        let on_demand = on_demand(group, self.quirks);
        let fits_split = |instance: &Instance| {
            group.on_demand_target().is_some_and(|target| match instance.market {
                Market::OnDemand => on_demand - instance.member.weight < target,
                Market::Spot => group.instances.iter().any(|other| {
                    other.is_counted() && other.market == Market::OnDemand && on_demand >= target + other.member.weight
                }),
            })
        };
        let has_misfit = group.instances.iter().any(|i| i.is_counted() && i.member.weight <= surplus && !fits_split(i));
        let wants_more = group.on_demand_target().is_some_and(|target| on_demand < target)
            || group.instances.iter().any(|i| i.is_counted() && i.market == Market::OnDemand && !fits_split(i));
        if cause == Cause::SplitRebalance && !has_misfit && wants_more {
            // The node that must go is heavier than what has been launched for it so far.
            self.try_launch(at, None);
            return;
        }
        let fullest = group.zones.iter().map(|zone| load(group, zone, false)).max();
        let overrides_protection = cause == Cause::SplitRebalance && !self.quirks.protection_holds;
        let candidates = group.instances.iter().enumerate().filter(|(_, instance)| {
            instance.member.lifecycle == Lifecycle::InService
                && instance.member.weight <= surplus
                && (!instance.member.protected || overrides_protection)
                && (cause != Cause::ZoneRebalance || Some(load(group, &instance.member.zone, false)) == fullest)
                && !(cause == Cause::SplitRebalance && has_misfit && fits_split(instance))
        });
        let chosen = candidates
            .min_by_key(|(_, i)| (fits_split(i), std::cmp::Reverse(load(group, &i.member.zone, false)), i.launched));
        if let Some((index, _)) = chosen {
            self.terminate(at, index, cause);
            self.next_event = self.now;
        }
    }

    fn try_launch(&mut self, at: usize, only_in: Option<Zone>) -> bool {
        let group = &self.groups[at];
        if group.traits.launch_suspended || group.scaling.retry_at.is_some_and(|retry| !self.reached(retry)) {
            return false;
        }
        let zones = only_in.map_or_else(|| self.zones_by_load(at), |zone| vec![zone]);
        let Err(message) = self.launch(at, &zones) else {
            self.groups[at].scaling.retry_at = None;
            return true;
        };
        let (retry, name) = (self.now + self.timings.retry, self.groups[at].name.clone());
        self.groups[at].scaling.retry_at = Some(retry);
        self.reached(retry);
        self.tell(Happening::LaunchFailed(name.clone()));
        if !self.quirks.fails_silently || message == FORBIDDEN {
            let failure = LaunchFailure { at: Self::timestamp(self.now), message: message.into() };
            let failures = &mut self.groups[at].failures;
            failures.insert(0, failure);
            failures.truncate(10);
            self.notify("EC2 Instance Launch Unsuccessful", "AutoScalingGroupName", name.as_str());
        }
        false
    }

    pub(super) fn zones_by_load(&self, at: usize) -> Vec<Zone> {
        let group = &self.groups[at];
        let mut zones = group.zones.to_vec();
        if self.quirks.standby_fills_zone {
            zones.reverse();
        }
        zones.sort_by_key(|zone| load(group, zone, self.quirks.standby_fills_zone));
        zones
    }

    pub(super) fn launch(&mut self, at: usize, zones: &[Zone]) -> Result<(), &'static str> {
        let group = &self.groups[at];
        let blueprint = self.catalog.resolve(&group.launch.source()).ok_or("The launch template does not exist.")?;
        let own_type = [Override { instance_type: blueprint.instance_type.clone(), ..Override::default() }];
        let (market, cap, overrides) = match &group.launch {
            Launch::Plain(_) => (blueprint.purchase.market(), blueprint.purchase.max_price(), &own_type[..]),
            Launch::Mixed(policy) => {
                let short_of_on_demand = Some(on_demand(group, self.quirks)) < group.on_demand_target();
                // At 100%, even a launch beyond desired is on-demand.
                let market =
                    if short_of_on_demand || policy.split.percent == 100 { Market::OnDemand } else { Market::Spot };
                (market, policy.max_price, if policy.overrides.is_empty() { &own_type[..] } else { &policy.overrides })
            }
        };
        let mut refusal = "The group has no zone or no instance type.";
        let mut pools = zones.iter().flat_map(|zone| {
            let types =
                overrides.iter().filter_map(move |entry| Some((zone, entry.instance_type.as_ref()?, entry.weight)));
            types.sorted_by_key(|(_, name, _)| self.launch_rank(name, zone).filter(|_| market == Market::Spot))
        });
        let pool = pools.find(|(zone, instance_type, _)| {
            market == Market::OnDemand || self.spot_refusal(instance_type, zone, cap).map(|why| refusal = why).is_none()
        });
        let (zone, instance_type, weight) = pool.ok_or(refusal)?;
        let is_ours = !group.is_owners(market, instance_type);
        if is_ours && !group.ours_launch {
            return Err(FORBIDDEN);
        }
        let content = CopyName::parse(blueprint.source.name())
            .map_or_else(|| blueprint.content.clone(), |copy| copy.content.into());
        let member = Member {
            id: format!("i-{:05x}", self.serial + 1).into(),
            instance_type: instance_type.clone(),
            zone: zone.clone(),
            lifecycle: Lifecycle::Pending,
            weight: weight.unwrap_or(1),
            protected: false,
            source: Some(blueprint.source.clone()),
        };
        let happening = Happening::Launched(group.name.clone(), member.id.clone(), market, zone.clone());
        let instance = Instance {
            market,
            content,
            launched: self.now,
            joins: !self.pools.never_join.contains(&member.instance_type)
                && group.nodes_join
                && (group.ours_join || !is_ours),
            member,
            is_ours,
            joined: None,
            warned: None,
            ending: None,
            stopped: None,
            changes_at: self.now + self.timings.boot,
            holds: [None; 2],
        };
        self.serial += 1;
        self.reached(instance.changes_at.min(self.now + self.timings.join).max(self.now + 1));
        self.groups[at].instances.push(instance);
        self.tell(happening);
        Ok(())
    }

    /// Termination through the group, which its hooks may hold up.
    pub(super) fn terminate(&mut self, at: usize, index: usize, cause: Cause) {
        let (now, hooks, name) = (self.now, self.groups[at].hooks, self.groups[at].name.clone());
        if self.groups[at].instances[index].ending.is_some() {
            return;
        }
        self.tell(Happening::Ending(self.groups[at].instances[index].id().clone(), cause));
        let instance = &mut self.groups[at].instances[index];
        instance.ending = Some((now, cause));
        instance.member.lifecycle = Lifecycle::Leaving;
        if instance.is_alive() && (hooks.ours || hooks.others) {
            instance.member.lifecycle = Lifecycle::Held;
            instance.holds = [
                hooks.ours.then_some(now + Seconds::from(HOOK_TIMEOUT_SECONDS)),
                hooks.others.then_some(now + OTHER_HOOK),
            ];
            if hooks.ours {
                self.notify("EC2 Instance-terminate Lifecycle Action", "AutoScalingGroupName", name.as_str());
            }
        } else {
            self.stop(at, index, cause);
        }
    }

    pub(super) fn stop(&mut self, at: usize, index: usize, cause: Cause) {
        let id = self.groups[at].instances[index].id().clone();
        if !self.groups[at].instances[index].is_alive() {
            return;
        }
        self.tell(Happening::Stopping(id.clone(), cause));
        let instance = &mut self.groups[at].instances[index];
        instance.stopped = Some(self.now);
        if !matches!(instance.member.lifecycle, Lifecycle::Standby | Lifecycle::Changing) {
            instance.member.lifecycle = Lifecycle::Leaving;
        }
        self.cluster.lose(&id);
        self.reached(self.now + self.timings.vanish.max(1));
    }
}

/// The on-demand capacity that the group holds against its split.
fn on_demand(group: &ScalingGroup, quirks: Quirks) -> u32 {
    let counts = |instance: &&Instance| {
        instance.is_counted() || (quirks.standby_fills_split && instance.member.lifecycle == Lifecycle::Standby)
    };
    group
        .instances
        .iter()
        .filter(counts)
        .filter(|instance| instance.market == Market::OnDemand)
        .map(|instance| instance.member.weight)
        .sum()
}

fn load(group: &ScalingGroup, zone: &Zone, with_standby: bool) -> usize {
    let counts = |instance: &&Instance| instance.is_counted() || (with_standby && instance.ending.is_none());
    group.instances.iter().filter(counts).filter(|instance| instance.member.zone == *zone).count()
}

/// The reason that a full group has to replace an instance by itself.
fn imbalance(group: &ScalingGroup, quirks: Quirks) -> Option<Cause> {
    if let Some(target) = group.on_demand_target() {
        let heaviest = group.instances.iter().map(|instance| instance.member.weight).max().unwrap_or(1);
        let shielded = group.instances.iter().all(|instance| instance.member.protected || !instance.is_counted());
        let held_back = shielded && quirks.protection_holds && !quirks.launches_despite_protection;
        if on_demand(group, quirks).abs_diff(target) >= heaviest && !held_back {
            return Some(Cause::SplitRebalance);
        }
    }
    let loads = || group.zones.iter().map(|zone| load(group, zone, false));
    (group.rebalances_zones && loads().max() >= loads().min().map(|least| least + 2)).then_some(Cause::ZoneRebalance)
}
