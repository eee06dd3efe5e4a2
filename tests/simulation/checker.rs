//! Watches the world: it keeps the ledger, and puts each happening before the rules of its group.

use minion_manager::{
    model::{CloudWrite, GroupName, InstanceId, Notice, Settings},
    sim::{Cause, GroupSpec, Happening, Seconds, State},
};

use crate::{
    excuse::BLIND_SPOT,
    ledger::{Account, Ledger},
    rules::{self, Case, Event, Rule},
};

/// Of a read of a group.
const LONGEST_LAG: Seconds = 10;

pub struct Checker {
    pub ledger: Ledger,
    pub violation: Option<String>,
    pub launches: u32,
    pub evictions: u32,
    /// What the daemon has said, and when.
    pub told: Vec<(Seconds, Notice)>,
    rules: Vec<Vec<Box<dyn Rule>>>,
    before: Before,
}

/// The group that is being written to, as it was just before.
#[derive(Clone, Copy, Default)]
struct Before {
    desired: u32,
    had_owners_source: bool,
    had_owners_launch: bool,
}

impl Checker {
    pub fn new(settings: Settings) -> Self {
        Self {
            ledger: Ledger::new(settings),
            violation: None,
            launches: 0,
            evictions: 0,
            told: Vec::new(),
            rules: Vec::new(),
            before: Before::default(),
        }
    }

    pub fn add_group(&mut self, spec: &GroupSpec) {
        self.ledger.accounts.push(Account::new(spec));
        self.rules.push(rules::all());
    }

    pub fn object(&mut self, now: Seconds, complaint: &str) {
        self.violation.get_or_insert_with(|| format!("at {now} s: {complaint}"));
    }

    pub fn step(&mut self, world: &State) {
        if world.now < world.faults.api_server_down_until {
            self.ledger.cut_off_until(world.now);
        }
        if world.faults.prices_unreachable {
            self.ledger.hinder_until(world.now + self.ledger.settings.price_refresh_interval.as_secs());
        }
        (0..self.rules.len()).for_each(|at| self.follow(world, at));
        for at in 0..self.rules.len() {
            if Case::new(world, &self.ledger, at).hindered_at() >= world.now {
                self.hindered(world, at);
            }
            let is_at_rest = Case::new(world, &self.ledger, at).is_at_rest();
            self.ledger.accounts[at].sizes.let_races_lapse(world.now, &world.groups[at], is_at_rest);
            self.judge(world, at, Event::Step);
        }
    }

    pub fn see(&mut self, world: &State, happening: &Happening) {
        let group = |name: &GroupName| world.groups.iter().position(|group| group.name == *name).unwrap();
        let find =
            |id: &InstanceId| world.locate(id).map(|(at, index)| (at, &world.groups[at].instances[index])).unwrap();
        match happening {
            Happening::Writing(name, write) => {
                let at = group(name);
                self.before = Before {
                    desired: world.groups[at].desired,
                    had_owners_source: is_on_owners_source(world, at),
                    had_owners_launch: world.groups[at].launch == world.groups[at].declared,
                };
                self.judge(world, at, Event::Writing(write));
            }
            Happening::Written(name, write) => self.written(world, group(name), write),
            Happening::Launched(_, id, ..) => {
                let (at, instance) = find(id);
                let (group, account) = (&world.groups[at], &mut self.ledger.accounts[at]);
                // AWS's own rebalancing, in mid-replacement, adds a node that an undo must make room for.
                let is_rebalancing = group.capacity(None) - instance.member.weight >= group.desired;
                let is_replacing = group.desired != account.sizes.desired()
                    || group.instances.iter().any(|instance| account.is_in_our_standby(instance))
                    || (account.wish().stops_replacements() && account.has_our_protection(group));
                if is_rebalancing && is_replacing {
                    account.sizes.race(world.now);
                }
                self.launches += 1;
                self.judge(world, at, Event::Launched(instance));
            }
            Happening::Joined(id) => {
                let (at, instance) = find(id);
                self.ledger.accounts[at].work.joined(instance.member.weight);
            }
            Happening::Evicting(id, workload) => {
                let (at, instance) = find(id);
                self.evictions += 1;
                self.follow(world, at);
                self.judge(world, at, Event::Evicting(instance, *workload));
            }
            Happening::Ending(id, cause) => {
                let (at, instance) = find(id);
                self.judge(world, at, Event::Ending(instance, *cause));
                if *cause != Cause::Daemon {
                    self.ledger.accounts[at].lose(world.now, instance.member.weight);
                }
            }
            Happening::Stopping(id, cause) => {
                let (at, instance) = find(id);
                self.judge(world, at, Event::Stopping(instance, *cause));
                if *cause == Cause::Reclaim {
                    let unannounced =
                        if instance.warned.is_some() && world.queue.is_some() { 0 } else { instance.member.weight };
                    self.reclaimed(world.now, at, unannounced);
                }
            }
            Happening::Warned(id) => {
                let (at, instance) = find(id);
                self.reclaimed(world.now, at, if world.queue.is_some() { instance.member.weight } else { 0 });
            }
            Happening::Told(_, notice) => self.told.push((world.now, notice.clone())),
            Happening::Fault(what) => self.fault(world, what),
            Happening::LaunchFailed(name) => self.judge(world, group(name), Event::LaunchFailed),
            Happening::Note(_) => {}
        }
    }

    fn judge(&mut self, world: &State, at: usize, event: Event) {
        let case = Case::new(world, &self.ledger, at);
        if let Err(complaint) = self.rules[at].iter_mut().try_for_each(|rule| rule.judge(case, event)) {
            self.object(world.now, &complaint);
        }
    }

    fn follow(&mut self, world: &State, at: usize) {
        let account = &mut self.ledger.accounts[at];
        account.work.follow(world, &world.groups[at], &account.cordoned);
        account.follow(world.now, &world.groups[at]);
    }

    fn reclaimed(&mut self, now: Seconds, at: usize, weight: u32) {
        self.ledger.accounts[at].sizes.reclaimed(now);
        self.ledger.accounts[at].lose(now, weight);
        self.ledger.accounts[at].touch(now);
    }

    fn written(&mut self, world: &State, at: usize, write: &CloudWrite) {
        let (group, account) = (&world.groups[at], &mut self.ledger.accounts[at]);
        let Before { desired, had_owners_source, had_owners_launch } = self.before;
        account.work.written(world, &self.ledger.settings, at, write, desired);
        let gap = group.desired.saturating_sub(group.capacity(None));
        if let CloudWrite::EnterStandby { instance, .. } = write
            && (1..=account.sizes.unseen_raise(world.now)).contains(&gap)
        {
            account.work.seemed_spare.insert(instance.clone());
        }
        let relies_on_desired = match write {
            CloudWrite::Update(update) => update.desired.is_some(),
            other => matches!(other, CloudWrite::Protect(_) | CloudWrite::EnterStandby { .. }),
        };
        if relies_on_desired || group.desired != desired {
            account.sizes.daemon_relies_on_desired(world.now);
        }
        // Their standby, which met ours, had lowered desired.
        if matches!(write, CloudWrite::ExitStandby(id) if account.in_standby.contains_key(id)) {
            account.sizes.race(world.now);
        }
        if let CloudWrite::Update(update) = write {
            account.source_overwritten |= had_owners_source
                && !is_on_owners_source(world, at)
                && update.launch.as_ref().is_some_and(|change| change.from.source() != group.declared.source())
                && world.now - account.published_at <= BLIND_SPOT;
            let overwrites =
                had_owners_launch && update.launch.as_ref().is_some_and(|change| change.from != group.declared);
            account.reapplied.retain(|at| !overwrites || world.now - at > BLIND_SPOT);
        }
        if let CloudWrite::EnsureCopy(spec) = write {
            account.copies.insert(spec.copy.name().to_string());
        }
        self.judge(world, at, Event::Written(write));
    }

    fn fault(&mut self, world: &State, what: &str) {
        let is_one_groups = what.starts_with("one group: ");
        if what.starts_with("AWS: ") {
            self.ledger.hinder_until(world.now);
        } else if what == "the daemon crashes" {
            self.ledger.cut_off_until(world.now + self.ledger.restart_delay);
        } else if !is_one_groups {
            self.ledger.cut_off_until(world.now);
        }
        for at in 0..self.rules.len() {
            if !is_one_groups || self.ledger.accounts[at].obstructed_until >= world.now {
                self.hindered(world, at);
            }
        }
    }

    fn hindered(&mut self, world: &State, at: usize) {
        let (group, account) = (&world.groups[at], &mut self.ledger.accounts[at]);
        // A change of desired may have been recorded and not sent, and then somebody else's passes for it.
        if group.traits.load_balanced || group.instances.iter().any(|instance| account.is_in_our_standby(instance)) {
            account.sizes.daemon_relies_on_desired(world.now);
        }
        // One that was sent cannot be seen to have worked until the daemon is back.
        if world.now - account.sizes.daemon_at <= LONGEST_LAG {
            account.sizes.daemon_relies_on_desired(self.ledger.hindered_at);
        }
        self.judge(world, at, Event::Fault);
    }
}

fn is_on_owners_source(world: &State, at: usize) -> bool {
    world.groups[at].launch.source() == world.groups[at].declared.source()
}
