//! The replacements under way in a group, as its writes and its nodes show them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use minion_manager::{
    model::{CloudWrite, InstanceId, Settings},
    sim::{Instance, ScalingGroup, Seconds, State},
};

#[derive(Default)]
pub struct Work {
    /// The instances that the daemon has put in standby.
    pub set_aside: BTreeMap<InstanceId, Start>,
    /// The voluntary replacements that have had no new node, oldest first: when each began, and its old node if that is
    /// known. It is emptied whenever anything else happens to the group, so it never has too many.
    pub awaited: VecDeque<(Seconds, Option<InstanceId>)>,
    /// Those of them that are in standby, and since when. Unlike that list, it outlasts others' changes.
    pub unanswered: BTreeMap<InstanceId, Seconds>,
    /// The nodes that the daemon has cordoned and AWS is not taking, and since when.
    pub draining: BTreeMap<InstanceId, Seconds>,
    /// The instances whose standby left a gap only because of a raise that the daemon may not have seen.
    pub seemed_spare: BTreeSet<InstanceId>,
    /// When the group was last above desired.
    pub surplus_at: Option<Seconds>,
    /// When it last wrote to the group.
    pub written_at: Seconds,
    /// Behind a load balancer a replacement begins with a raise of desired, long before its standby.
    last_raise: Option<Start>,
    /// The raises that no standby has followed yet.
    open_raises: u32,
    /// What the daemon has added to desired and not taken back.
    raised: u32,
}

#[derive(Clone)]
pub struct Start {
    pub at: Seconds,
    /// The members that were unusable then, and not just young.
    pub unusable: BTreeSet<InstanceId>,
}

#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub began: Seconds,
    /// Its old node, once that is cordoned.
    pub cordoned: Option<&'a InstanceId>,
    /// It waits for a new node, but may have been meant to retire a spare one.
    pub seemed_spare: bool,
}

impl Work {
    pub fn written(&mut self, world: &State, settings: &Settings, at: usize, write: &CloudWrite, desired_before: u32) {
        let (group, now) = (&world.groups[at], world.now);
        let start = || {
            let is_lost = |instance: &&Instance| {
                let is_young = now - instance.launched < settings.join_timeout.as_secs();
                is_cordoned(world, instance) || !(is_young || is_usable(world, settings, instance))
            };
            Start { at: now, unusable: group.instances.iter().filter(is_lost).map(|i| i.id().clone()).collect() }
        };
        let is_voluntary = group.instances.iter().all(|instance| instance.warned.is_none());
        let leaves_a_gap = group.capacity(None) < group.desired;
        self.written_at = now;
        self.raised = (self.raised + group.desired).saturating_sub(desired_before);
        // Nodes that were given up together return to service one after another.
        if matches!(write, CloudWrite::ExitStandby(id) if self.unanswered.contains_key(id)) {
            self.unanswered.values_mut().for_each(|since| *since = now);
        }
        match write {
            CloudWrite::Update(_) if group.desired > desired_before && group.traits.load_balanced => {
                self.last_raise = Some(start());
                self.open_raises += 1;
                self.awaited.extend((is_voluntary && leaves_a_gap).then_some((now, None)));
            }
            CloudWrite::EnterStandby { instance, .. } => {
                // A spare came after the raise or has none of its own, and its removal begins now.
                let launched = group.instances.iter().find(|it| it.id() == instance).unwrap().launched;
                let raise = self.last_raise.clone().filter(|raise| launched < raise.at && self.open_raises > 0);
                self.open_raises -= u32::from(raise.is_some());
                if leaves_a_gap {
                    self.seemed_spare.remove(instance);
                }
                self.set_aside.insert(instance.clone(), raise.unwrap_or_else(start));
                let begins = is_voluntary && leaves_a_gap && !group.traits.load_balanced;
                self.awaited.extend(begins.then(|| (now, Some(instance.clone()))));
                self.unanswered.extend(begins.then(|| (instance.clone(), now)));
            }
            _ if group.desired != desired_before => self.awaited.clear(),
            _ => {}
        }
    }

    pub fn joined(&mut self, weight: u32) {
        self.unanswered.clear();
        self.awaited.drain(..self.awaited.len().min(weight as usize));
    }

    pub fn follow(&mut self, world: &State, group: &ScalingGroup, others_cordons: &BTreeSet<InstanceId>) {
        if group.capacity(None) > group.desired {
            self.surplus_at = Some(world.now);
        } else if self.raised == 0 {
            // A raise that was undone gets no standby, and must not be matched with a later one.
            self.open_raises = 0;
        }
        let drained = group.instances.iter().filter(|instance| {
            let is_taken = instance.warned.is_some() || instance.ending.is_some() || !instance.is_alive();
            !is_taken && is_cordoned(world, instance) && !others_cordons.contains(instance.id())
        });
        let since = |id: &InstanceId| self.draining.get(id).copied().unwrap_or(world.now);
        self.draining = drained.map(|instance| (instance.id().clone(), since(instance.id()))).collect();
        let joined = group.instances.iter().filter(|instance| instance.is_counted() && instance.joined.is_some());
        if joined.map(|instance| instance.member.weight).sum::<u32>() >= group.desired {
            self.awaited.clear();
            self.unanswered.clear();
        }
        // An instance with no node is removed without a cordon.
        let stays = |old: &InstanceId| group.instances.iter().any(|it| it.id() == old && it.ending.is_none());
        self.awaited.retain(|(_, old)| old.as_ref().is_none_or(|old| stays(old) && !self.draining.contains_key(old)));
        let is_parked = |it: &Instance| !it.is_counted() && it.warned.is_none() && it.ending.is_none();
        self.unanswered.retain(|old, _| {
            group.instances.iter().any(|it| it.id() == old && is_parked(it)) && !self.draining.contains_key(old)
        });
    }

    /// The replacements that certainly take up a slot.
    pub fn slots(&self, now: Seconds, settings: &Settings) -> impl Iterator<Item = Slot<'_>> {
        let awaited = self.awaited.iter().filter(move |(at, _)| now - at < settings.join_timeout.as_secs());
        let draining = self.draining.iter().map(|(id, since)| Slot {
            began: self.set_aside.get(id).map_or(*since, |start| start.at),
            cordoned: Some(id),
            seemed_spare: false,
        });
        draining.chain(awaited.map(|(began, old)| Slot {
            began: *began,
            cordoned: None,
            seemed_spare: old.as_ref().is_some_and(|old| self.seemed_spare.contains(old)),
        }))
    }
}

fn is_cordoned(world: &State, instance: &Instance) -> bool {
    world.cluster.nodes.get(instance.id()).is_some_and(|node| node.marks.flags.cordoned)
}

/// Whether pods can go to it and stay. Without a queue, nobody learns of a warning.
pub fn is_usable(world: &State, settings: &Settings, instance: &Instance) -> bool {
    instance.is_alive()
        && instance.ending.is_none()
        && (instance.warned.is_none() || world.queue.is_none())
        && instance.joined.is_some_and(|joined| world.now - joined >= settings.node_settle_time.as_secs())
        && world.cluster.nodes.get(instance.id()).is_some_and(|node| node.ready && !node.marks.flags.cordoned)
}
