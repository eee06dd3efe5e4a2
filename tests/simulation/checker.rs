//! Holds each happening to the promises, from the world's own state. It knows nothing of how the planner decides.

use std::collections::BTreeMap;

use minion_manager::{
    model::{CloudWrite, GroupName, InstanceId, Launch, Lifecycle, Market, Method, Notice, Record, Settings},
    sim::{Cause, Happening, Instance, ScalingGroup, Seconds, State},
};

use crate::ledger::{Account, BLIND_SPOT, Wish};

/// How long after a fault or somebody else's change the daemon may still be catching up.
const RECOVERY: Seconds = 150;

pub struct Checker {
    pub accounts: Vec<Account>,
    pub violation: Option<String>,
    /// Since when, and whether spot is cheap in it.
    pub calm: Option<(Seconds, bool)>,
    /// The wish has been reached, so nothing more may be changed.
    pub settled: bool,
    pub launches: u32,
    pub evictions: u32,
    /// What the daemon has said, and when.
    pub told: Vec<(Seconds, Notice)>,
    /// When the daemon was last kept from acting.
    pub hindered_at: Seconds,
    settings: Settings,
    /// The group that is being written to, as it was just before.
    before: Summary,
    /// The groups whose surplus a write of the daemon's made, and when.
    our_surplus: BTreeMap<usize, Seconds>,
}

#[derive(Default)]
struct Summary {
    desired: u32,
    has_surplus: bool,
    has_target: bool,
    is_on_owners_source: bool,
}

type Verdict = Result<(), String>;

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(complaint()) }
}

impl Checker {
    pub fn new(settings: Settings) -> Self {
        Self {
            accounts: Vec::new(),
            violation: None,
            calm: None,
            settled: false,
            launches: 0,
            evictions: 0,
            told: Vec::new(),
            hindered_at: Seconds::MIN / 2,
            settings,
            before: Summary::default(),
            our_surplus: BTreeMap::new(),
        }
    }

    pub fn object(&mut self, now: Seconds, complaint: String) {
        self.violation.get_or_insert(format!("at {now} s: {complaint}"));
    }

    pub fn hinder_until(&mut self, time: Seconds) {
        self.hindered_at = self.hindered_at.max(time);
    }

    pub fn see(&mut self, state: &State, happening: &Happening) {
        let group = |name: &GroupName| state.groups.iter().position(|group| group.name == *name).unwrap();
        let instance = |id| state.locate(id).map(|(at, index)| (at, &state.groups[at].instances[index])).unwrap();
        let verdict = match happening {
            Happening::Writing(name, write) => self.writing(state, group(name), write),
            Happening::Written(name, write) => self.written(state, group(name), write),
            Happening::Evicting(id, workload) => {
                self.evictions += 1;
                self.evicting(state, instance(id), *workload)
            }
            Happening::Told(_, notice) => {
                self.told.push((state.now, notice.clone()));
                Ok(())
            }
            Happening::Ending(id, cause) => self.ending(state, instance(id), *cause),
            Happening::Stopping(id, cause) => self.stopping(state, instance(id), *cause),
            Happening::Warned(id) => {
                self.lose(state, instance(id));
                Ok(())
            }
            Happening::Launched(name, ..) => {
                self.launches += 1;
                let (at, alive) =
                    (group(name), state.groups[group(name)].instances.iter().filter(|i| i.is_alive()).count());
                // A launch of AWS's own rebalancing, in mid-replacement, is a node that an undo must make room for.
                let record = record_of(state, name);
                let (group, replacing) =
                    (&state.groups[at], record.is_some_and(|record| !record.replacements.is_empty()));
                let rebalancing = group.capacity(None) - group.instances.last().unwrap().member.weight >= group.desired;
                self.accounts[at].sizes_excused |= rebalancing && replacing;
                if replacing && !rebalancing && summarise(state, group).has_surplus {
                    // A newcomer of ours that is heavier than its victim.
                    self.our_surplus.insert(at, state.now);
                }
                let doubled = self.accounts[at].control_plane && alive > 1 && self.is_undisturbed(state, at);
                require(!doubled, || format!("the control-plane group {name} has two instances"))
            }
            Happening::Fault(_) => {
                self.hinder_until(state.now);
                Ok(())
            }
            _ => Ok(()),
        };
        if let Err(complaint) = verdict {
            self.object(state.now, complaint);
        }
    }

    pub fn lose(&mut self, state: &State, (at, instance): (usize, &Instance)) {
        self.accounts[at].losses.push((state.now, instance.member.weight));
        self.accounts[at].touched_at = state.now;
    }

    fn is_undisturbed(&self, state: &State, at: usize) -> bool {
        let (account, group) = (&self.accounts[at], &state.groups[at]);
        let managed = account.wish.market.is_some()
            && !account.wish.misspelt
            && !group.refreshing
            && !group.traits.launch_suspended;
        let readable = state.records.get(&group.name).is_none_or(|stored| stored.record.is_ok())
            && !state.faults.prices_unreachable;
        managed && readable && state.now - self.hindered_at.max(account.touched_at) > RECOVERY
    }

    /// Whether the tag has long enough been as `holds` says that the daemon must have seen it.
    fn has_been_tagged(&self, state: &State, at: usize, holds: impl Fn(&Wish) -> bool) -> bool {
        let account = &self.accounts[at];
        holds(&account.wish) && (account.tagged_at == 0 || state.now - account.tagged_at > BLIND_SPOT)
    }

    fn writing(&mut self, state: &State, at: usize, write: &CloudWrite) -> Verdict {
        let (group, account) = (&state.groups[at], &self.accounts[at]);
        self.before = summarise(state, group);
        let tidying =
            matches!(write, CloudWrite::DeleteCopy(_) | CloudWrite::Heartbeat(_) | CloudWrite::CompleteHook(_));
        require(!self.settled || tidying || account.record_lost, || {
            format!("promise 7: nothing has changed, and yet: {write}")
        })?;
        let record = record_of(state, &group.name);
        require(
            record.is_some_and(|record| describes(record, write)) || tidying || *write == CloudWrite::RemoveHook,
            || format!("promise 4: no record describes: {write}"),
        )?;
        match write {
            CloudWrite::DeleteCopy(copy) => {
                require(copy.name().starts_with("minion-manager-"), || {
                    format!("promise 3: the owner's {copy} is deleted")
                })?;
                require(group.launch.source().name() != copy.name(), || format!("the copy in use is deleted: {copy}"))
            }
            CloudWrite::Unprotect(ids) => {
                require(account.record_lost || !ids.iter().any(|id| account.protected.contains(id)), || {
                    "promise 3: the owner's protection is lifted".into()
                })
            }
            CloudWrite::ExitStandby(id) | CloudWrite::Terminate(id) if account.in_standby.contains(id) => {
                let taken = find(group, id).is_some_and(|instance| instance.warned.is_some());
                require(taken || account.record_lost, || {
                    format!("promise 3: somebody else's standby is touched: {write}")
                })
            }
            CloudWrite::Update(update) => {
                let Some(change) = &update.launch else { return Ok(()) };
                let split = |launch: &Launch| launch.mixed().map(|policy| policy.split);
                let same_market =
                    change.from.source() == change.to.source() && split(&change.from) == split(&change.to);
                require(same_market || !account.managed_node_group, || {
                    "a managed node group's market is changed".into()
                })?;
                let hooked =
                    group.hooks.ours || group.hooks.others || account.control_plane || account.managed_node_group;
                require(hooked || change.from.source() == change.to.source(), || {
                    "the group is switched without a drain hook".into()
                })
            }
            _ => Ok(()),
        }
    }

    fn written(&mut self, state: &State, at: usize, write: &CloudWrite) -> Verdict {
        let (group, now) = (&state.groups[at], summarise(state, &state.groups[at]));
        if now.desired != self.before.desired || matches!(write, CloudWrite::Update(update) if update.desired.is_some())
        {
            self.accounts[at].daemon_resized(state.now);
        }
        if matches!(write, CloudWrite::Protect(_) | CloudWrite::EnterStandby { .. }) {
            self.accounts[at].daemon_relied_on_desired(state.now);
        }
        if let CloudWrite::Update(update) = write
            && update.launch.as_ref().is_some_and(|change| change.from.source() != group.declared.source())
            && self.before.is_on_owners_source
            && !now.is_on_owners_source
        {
            let account = &mut self.accounts[at];
            account.new_source_overwritten |= state.now - account.published_at <= state.quirks.read_lag;
        }
        // A surge's raise may never have been sent, and then one of the owner's from just before passes for it.
        let mut replacements = record_of(state, &group.name).into_iter().flat_map(|record| &record.replacements);
        let raises = || self.accounts[at].desired.windows(2).filter(|pair| pair[1].1 > pair[0].1).map(|pair| pair[1].0);
        let follows = |started, at| (State::timestamp(at)..=State::timestamp(at + BLIND_SPOT)).contains(started);
        let mistaken = replacements.any(|r| r.method == Method::Surge && raises().any(|at| follows(&r.started, at)));
        self.accounts[at].sizes_excused |= mistaken;
        if now.has_surplus && !self.before.has_surplus {
            self.our_surplus.insert(at, state.now);
        } else if !now.has_surplus {
            self.our_surplus.remove(&at);
        }
        let excused = self.recent_losses(state, at) > 0 || self.before.desired == 0;
        require(!group.traits.load_balanced || now.has_target || !self.before.has_target || excused, || {
            format!("the load balancer loses its last target: {write}")
        })?;
        match write {
            // Without a decrement, one that leaves no gap was a spare.
            CloudWrite::EnterStandby { decrement: false, .. } if group.capacity(None) >= group.desired => Ok(()),
            CloudWrite::EnterStandby { instance, .. } => self.set_aside(state, at, find(group, instance).unwrap()),
            _ => Ok(()),
        }
    }

    /// A node with pods is put in standby: there must be a reason to replace it.
    fn set_aside(&self, state: &State, at: usize, instance: &Instance) -> Verdict {
        let (group, account, id) = (&state.groups[at], &self.accounts[at], instance.id());
        let record = record_of(state, &group.name);
        let is_discarded = record
            .iter()
            .flat_map(|record| &record.replacements)
            .any(|r| r.victim == *id && r.method == Method::Discard);
        let was_spare_a_moment_ago = is_discarded
            && (self.recent_losses(state, at) > 0 || account.least_desired(state.now) < account.owners_desired());
        if instance.warned.is_some() || was_spare_a_moment_ago {
            return Ok(());
        }
        let forbidden = self.has_been_tagged(state, at, |wish| wish.stops_replacements() || wish.misspelt);
        require(!forbidden || group.capacity(None) >= group.desired, || {
            format!("promise 5: {id} is set aside against its group's tags")
        })?;
        let Some((_, cheap)) =
            self.calm.filter(|(since, _)| state.now - self.hindered_at.max(*since) > RECOVERY && !account.record_lost)
        else {
            return Ok(());
        };
        let on_demand = group.capacity(Some(Market::OnDemand))
            + if instance.market == Market::OnDemand { instance.member.weight } else { 0 };
        let wanted = account.on_demand_wanted(cheap, group.desired);
        let wrong_market = match instance.market {
            Market::OnDemand => on_demand > wanted,
            Market::Spot => on_demand < wanted || account.share(cheap).1 == 100,
        };
        let in_flux = group.traits.load_balanced || account.wish.surge.is_some();
        let share_in_flux = in_flux && wanted > 0 && account.share(cheap).1 < 100;
        require(wrong_market || share_in_flux || !is_as_wished(state, at, account, instance), || {
            format!("{id} is replaced needlessly")
        })
    }

    fn recent_losses(&self, state: &State, at: usize) -> u32 {
        self.accounts[at]
            .losses
            .iter()
            .filter(|(when, _)| state.now - when <= BLIND_SPOT)
            .map(|(_, weight)| weight)
            .sum()
    }

    fn evicting(&self, state: &State, (at, victim): (usize, &Instance), workload: usize) -> Verdict {
        let (group, account, id) = (&state.groups[at], &self.accounts[at], victim.id());
        require(state.cluster.nodes[id].marks.flags.cordoned, || format!("{id} is drained without a cordon"))?;
        if victim.warned.is_some() || victim.ending.is_some() {
            return Ok(());
        }
        let forbidden = self.has_been_tagged(state, at, |wish| wish.stops_replacements() || wish.misspelt);
        require(!forbidden, || format!("promise 5: {id} is drained against its group's tags"))?;
        let workload = &state.cluster.workloads[workload];
        require(!workload.pinned, || format!("a pod that must not be disrupted is evicted from {id}"))?;
        if account.control_plane {
            return Ok(());
        }
        let has_settled = |instance: &Instance| {
            instance.joined.is_some_and(|joined| state.now - joined >= self.settings.node_settle_time.as_secs())
        };
        let others = || {
            group.instances.iter().filter(|other| {
                let drained = state.cluster.nodes.get(other.id()).is_some_and(|node| node.marks.flags.cordoned);
                other.id() != id
                    && other.is_alive()
                    && other.ending.is_none()
                    && (!drained || account.cordoned.contains(other.id()))
            })
        };
        let written_off = |instance: &Instance| state.now - instance.launched >= self.settings.join_timeout.as_secs();
        let usable: u32 =
            others().filter(|other| has_settled(other) || written_off(other)).map(|other| other.member.weight).sum();
        // Where the ledger has lost count, the owner's desired is the group's less the raises on record.
        let record = record_of(state, &group.name).filter(|_| account.sizes_excused);
        let surges = record
            .iter()
            .flat_map(|record| &record.replacements)
            .filter(|r| r.method == Method::Surge || r.is_being_undone());
        let desired = surges.fold(group.desired, |desired, surge| desired.saturating_sub(surge.weight));
        let least = account.least_desired(state.now);
        let just_asked_for = account.owners_desired() - least;
        let (lost, needed) = (self.recent_losses(state, at), least.min(desired.saturating_sub(just_asked_for)));
        require(usable + lost >= needed, || {
            format!("promise 2: a pod is evicted from {id} with {usable} of {needed} usable")
        })?;
        let has_home = workload
            .zone
            .as_ref()
            .is_none_or(|zone| others().any(|other| has_settled(other) && other.member.zone == *zone));
        require(has_home || lost > 0, || format!("a pod is evicted from {id} with no other node in its volume's zone"))
    }

    fn ending(&mut self, state: &State, (at, instance): (usize, &Instance), cause: Cause) -> Verdict {
        let (id, busy) = (instance.id(), state.cluster.pods_on(instance.id()) > 0);
        let account = &self.accounts[at];
        let verdict = match cause {
            Cause::Daemon if !instance.is_alive() => Ok(()),
            Cause::Daemon => {
                require(!busy, || format!("promise 1: the daemon terminates {id} with pods on it"))?;
                let attached = state.cluster.has_volumes_on(id) && instance.warned.is_none();
                require(!attached, || format!("{id} is terminated with a volume attached"))?;
                self.keeps_quorum(state, at, id)
            }
            Cause::ScaleIn => {
                let ours = self
                    .our_surplus
                    .get(&at)
                    .is_some_and(|since| account.touched_at.max(account.rebalanced_at) < since - BLIND_SPOT)
                    && !account.record_lost;
                require(!(busy && ours), || {
                    format!("promise 1: a write of ours makes AWS scale in {id}, which has pods")
                })
            }
            // If standby fills the split, AWS rebalances whatever we write, and the hook is all that we have.
            Cause::SplitRebalance if !state.quirks.standby_fills_split => {
                require(!(busy && self.is_undisturbed(state, at)), || {
                    format!("promise 1: our split makes AWS replace {id}, which has pods")
                })
            }
            _ => Ok(()),
        };

        if cause == Cause::SplitRebalance {
            self.accounts[at].rebalanced_at = state.now;
        }
        if cause != Cause::Daemon {
            self.accounts[at].losses.push((state.now, instance.member.weight));
        }
        verdict
    }

    fn keeps_quorum(&self, state: &State, at: usize, victim: &InstanceId) -> Verdict {
        let plane = || (0..self.accounts.len()).filter(|at| self.accounts[*at].control_plane);
        let is_up = |at: &usize| {
            state.groups[*at].instances.iter().any(|i| i.id() != victim && i.is_alive() && i.joined.is_some())
        };
        let up = plane().filter(|at| is_up(at) || self.recent_losses(state, *at) > 0).count();
        require(!self.accounts[at].control_plane || up + 1 >= plane().count(), || {
            format!("terminating {victim} puts quorum at risk")
        })
    }

    fn stopping(&mut self, state: &State, (at, instance): (usize, &Instance), cause: Cause) -> Verdict {
        if cause == Cause::Reclaim {
            self.lose(state, (at, instance));
        }
        let Some((since, _)) =
            instance.ending.filter(|_| state.cluster.pods_on(instance.id()) > 0 && cause != Cause::Reclaim)
        else {
            return Ok(());
        };
        let readable = state.records.get(&state.groups[at].name).is_none_or(|stored| stored.record.is_ok());
        let could_drain = instance.member.lifecycle == Lifecycle::Held
            && state.groups[at].hooks.ours
            && readable
            && self.hindered_at < since;
        let gave_up_early = could_drain && state.now - since < self.settings.drain_timeout.as_secs();
        require(cause != Cause::Daemon && !gave_up_early, || {
            format!("promise 1: {} stops with pods on it", instance.id())
        })
    }
}

fn record_of<'a>(state: &'a State, group: &GroupName) -> Option<&'a Record> {
    state.records.get(group)?.record.as_ref().ok()
}

fn find<'a>(group: &'a ScalingGroup, id: &InstanceId) -> Option<&'a Instance> {
    group.instances.iter().find(|instance| instance.id() == id)
}

fn summarise(state: &State, group: &ScalingGroup) -> Summary {
    let surplus = group.capacity(None).saturating_sub(group.desired);
    let is_target = |instance: &Instance| {
        instance.is_counted() && state.cluster.nodes.get(instance.id()).is_some_and(|node| node.ready)
    };
    Summary {
        desired: group.desired,
        has_surplus: group.instances.iter().any(|instance| instance.is_counted() && instance.member.weight <= surplus),
        has_target: group.instances.iter().any(is_target),
        is_on_owners_source: group.launch.source() == group.declared.source(),
    }
}

/// Whether a process that found only this record would know that the write may have been made.
fn describes(record: &Record, write: &CloudWrite) -> bool {
    let names =
        |id| record.warned.contains_key(id) || record.replacements.iter().any(|replacement| replacement.victim == *id);
    match write {
        CloudWrite::EnterStandby { instance: id, .. } | CloudWrite::ExitStandby(id) | CloudWrite::Terminate(id) => {
            names(id)
        }
        CloudWrite::Protect(ids) => ids.iter().all(|id| record.protected.contains_key(id)),
        CloudWrite::Update(update) => {
            update.launch.as_ref().is_none_or(|change| record.expected.contains(&change.to))
                && (update.desired.is_none() || !record.replacements.is_empty() || record.overshoot.is_some())
        }
        CloudWrite::AddHook => record.hook,
        _ => true,
    }
}

/// Of the wanted type and image, whatever its market.
pub fn is_as_wished(state: &State, at: usize, account: &Account, instance: &Instance) -> bool {
    let current = state.catalog.resolve(&state.groups[at].declared.source()).map(|blueprint| &blueprint.content);
    let up_to_date = !account.wish.roll_outdated || account.managed_node_group || current == Some(&instance.content);
    up_to_date
        && (account.wish.types.is_empty() || account.wish.types.contains(&instance.member.instance_type.as_str()))
}
