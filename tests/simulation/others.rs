//! What everybody but the daemon does to a group, each entered in the ledger. Storms and scenarios are written in these.

use minion_manager::{
    model::{InstanceId, UnreadableRecord},
    sim::{Call, Effect, Seconds, State, Trouble},
};

use crate::{excuse::BLIND_SPOT, rules::Case, run::Run, wish::Wish};

/// A write that was denied is tried again within this time.
const LONGEST_REFUSAL_WAIT: Seconds = 300;

impl Run {
    pub fn touch(&self, at: usize, what: impl FnOnce() -> String) {
        self.world().note(|| format!("group {at}: {}", what()));
        self.account(at).touch(self.sim.now());
    }

    pub fn ask(&self, at: usize, what: impl FnOnce() -> String) {
        self.world().note(|| format!("group {at}: {}", what()));
        self.account(at).ask(self.sim.now());
    }

    pub fn set_wish(&self, at: usize, wish: Wish) {
        self.world().note(|| format!("group {at} is tagged {wish:?}"));
        for (option, value) in wish.tags() {
            self.world().set_tag(at, option, value.as_deref());
        }
        self.account(at).retag(self.sim.now(), wish);
    }

    /// Somebody else changes desired, by whatever means `write` uses.
    pub fn resize(&self, at: usize, write: impl FnOnce(&mut State)) {
        let (now, before) = (self.sim.now(), self.world().groups[at].desired);
        self.account(at).touch(now);
        write(&mut self.world());
        let (world, mut account) = (self.sim.world.look(), self.account(at));
        let set_aside = world.groups[at].instances.iter().any(|instance| account.is_in_our_standby(instance));
        account.sizes.resized(now, before, world.groups[at].desired, set_aside);
    }

    /// A node at a time.
    pub fn autoscaler_adds(&self, at: usize, nodes: i32) {
        for _ in 0..nodes.abs() {
            let desired = self.world().groups[at].desired.saturating_add_signed(nodes.signum()).max(1);
            self.world().note(|| format!("group {at}: the autoscaler asks for {desired}"));
            self.resize(at, |world| world.set_desired(at, desired));
        }
    }

    pub fn autoscaler_removes(&self, at: usize, id: &InstanceId) {
        self.world().note(|| format!("group {at}: the autoscaler removes {id}"));
        self.resize(at, |world| _ = world.remove_with_decrement(id));
    }

    pub fn owner_applies(&self, at: usize) {
        self.touch(at, || "the owner's tool puts its launch settings back".into());
        // The daemon sees only the fields that change, and cannot tell the change from one that it has just made or tried.
        let is_visible = {
            let (world, checker) = (self.sim.world.look(), self.checker());
            let case = Case::new(&world, &checker.ledger, at);
            let busy_at = case.hindered_at().max(case.account.work.written_at);
            let splits = case.group.launch.mixed().zip(case.group.declared.mixed()).map(|(a, b)| (a.split, b.split));
            let differs = splits.map_or(case.group.launch != case.group.declared, |(ours, theirs)| {
                ours.base != theirs.base && ours.percent != theirs.percent
            });
            differs && case.now - busy_at > BLIND_SPOT
        };
        if is_visible {
            self.account(at).reapplied.push(self.sim.now());
        }
        self.world().apply_declared(at);
    }

    pub fn owner_resets_max(&self, at: usize) {
        self.world().note(|| format!("group {at}: the owner's tool puts its max back"));
        let max = self.account(at).sizes.max;
        self.resize(at, |world| {
            world.groups[at].max = max;
            world.set_desired(at, world.groups[at].desired);
        });
    }

    pub fn owner_publishes(&self, at: usize) {
        self.touch(at, || "the owner publishes a new image".into());
        self.account(at).published_at = self.sim.now();
        self.world().publish_image(at);
    }

    pub fn owner_protects(&self, at: usize, id: &InstanceId) {
        self.touch(at, || format!("the owner protects {id}"));
        let (_, index) = self.world().locate(id).unwrap();
        self.world().groups[at].instances[index].member.protected = true;
        self.account(at).protected.insert(id.clone(), self.sim.now());
    }

    pub fn somebody_cordons(&self, at: usize, id: &InstanceId) {
        self.touch(at, || format!("somebody cordons {id}"));
        self.world().cluster.change_node(id, |node| node.marks.flags.cordoned = true);
        self.lose(at, id);
        self.account(at).cordoned.insert(id.clone());
    }

    pub fn somebody_uses_standby(&self, at: usize, id: &InstanceId) {
        self.world().note(|| format!("group {at}: somebody puts {id} in standby"));
        let mut accepted = false;
        self.resize(at, |world| accepted = world.set_standby(id, true));
        if accepted {
            self.lose(at, id);
            self.account(at).in_standby.insert(id.clone(), self.sim.now());
        }
    }

    fn lose(&self, at: usize, id: &InstanceId) {
        let weight = self.world().instances().find(|instance| instance.id() == id).unwrap().member.weight;
        self.account(at).lose(self.sim.now(), weight);
    }

    /// With no harm named, it is deleted.
    pub fn harm_record(&self, at: usize, harm: Option<UnreadableRecord>) {
        self.touch(at, || format!("its record is lost or harmed: {harm:?}"));
        let mut world = self.world();
        let name = world.groups[at].name.clone();
        let Some(mut stored) = world.records.remove(&name) else { return };
        let mut account = self.account(at);
        account.lose_record(world.now);
        account.owners_settings_lost |= world.groups[at].launch.mixed().is_some();
        account.record_unreadable = harm.is_some();
        if let Some(harm) = harm {
            (stored.record, stored.revision) = (Err(harm), "harmed".into());
            world.records.insert(name, stored);
        }
    }

    /// Until the trouble's end, and as long again: the wait after a refused write doubles.
    pub fn trouble_aws(&self, trouble: Trouble, duration: Seconds) {
        let until = self.sim.now() + duration;
        self.world().note(|| format!("for {duration} s: {trouble:?}"));
        self.checker().ledger.hinder_until(if trouble.effect == Effect::Denied { until + duration } else { until });
        self.world().faults.troubles.push(trouble.until(until));
    }

    /// These calls fail for one group alone, until `end_obstructions`.
    pub fn obstruct(&self, at: usize, effect: Effect, calls: &[Call]) {
        self.world().note(|| format!("group {at}: {effect:?}: {calls:?}"));
        let trouble = Trouble::new(effect, calls).in_group(self.world().groups[at].name.clone());
        self.world().faults.troubles.push(trouble);
        let mut account = self.account(at);
        account.obstructed_until = Seconds::MAX / 2;
        account.calls_hang |= effect == Effect::Hangs;
    }

    pub fn end_obstructions(&self) {
        self.world().note(|| "every group's calls work again".into());
        self.world().faults.troubles.retain(|trouble| trouble.group.is_none());
        for account in &mut self.checker().ledger.accounts {
            account.obstructed_until = account.obstructed_until.min(self.sim.now() + LONGEST_REFUSAL_WAIT);
        }
    }

    pub fn kill_daemon(&mut self, downtime: Seconds) {
        self.sim.kill(downtime);
        self.checker().ledger.cut_off_until(self.sim.now() + downtime);
    }
}
