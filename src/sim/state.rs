//! The whole simulated world, and its clock.

use std::{
    cell::{Ref, RefCell, RefMut},
    collections::BTreeMap,
    rc::Rc,
};

use super::{
    Catalog, Cluster, Faults, Happening, Instance, Operator, Pools, Purchases, Quirks, ScalingGroup, Seconds, Shown,
    SpotMarket, Timings, timers::Timers,
};
use crate::model::{Annex, GroupName, InstanceId, Revision, Stored, Timestamp};

/// The start of every simulation: 2026-01-01 00:00 UTC.
const EPOCH: Seconds = 1_767_225_600;

/// The savings ledger: each part's revision and text, by its name.
pub type LedgerParts = BTreeMap<String, (Revision, String)>;

/// Sees each happening as it happens, with the world as it then is.
pub type Witness = Box<dyn FnMut(&State, &Happening)>;

/// Sees the world whenever it has moved on.
pub type StepWitness = Box<dyn FnMut(&State)>;

#[derive(Default)]
pub struct State {
    pub now: Seconds,
    pub timings: Timings,
    pub quirks: Quirks,
    pub faults: Faults,
    pub groups: Vec<ScalingGroup>,
    pub catalog: Catalog,
    pub spot: SpotMarket,
    pub pools: Pools,
    pub cluster: Cluster,
    pub records: BTreeMap<GroupName, Stored>,
    /// What is stored beside each record.
    pub annexes: BTreeMap<GroupName, Annex>,
    pub purchases: Purchases,
    pub ledger: LedgerParts,
    /// Records pass through their JSON form as they are saved.
    pub serialises_records: bool,
    /// None without an interruption queue.
    pub queue: Option<Vec<QueuedMessage>>,
    pub operator: Operator,
    pub witness: Option<Witness>,
    pub on_step: Option<StepWitness>,
    /// The calls made to AWS.
    pub calls: u64,
    /// Why each group waits, as of the daemon's last pass. Empty while it is down.
    pub shown: BTreeMap<GroupName, Vec<Shown>>,
    /// When the daemon told what of which group, by the Event's reason.
    pub announced: Vec<(Seconds, GroupName, &'static str)>,
    pub(super) timers: Timers,
    /// When something next happens by itself.
    pub(super) next_event: Seconds,
    pub(super) group_indices: BTreeMap<GroupName, usize>,
    pub(super) serial: u64,
}

pub struct QueuedMessage {
    pub(super) id: u64,
    pub(super) body: String,
    pub(super) visible_at: Seconds,
}

/// A handle on the simulated world. It is the cloud, the cluster, the store and the clock.
#[derive(Clone, Default)]
pub struct World(pub(super) Rc<RefCell<State>>);

impl World {
    pub fn look(&self) -> Ref<'_, State> {
        self.0.borrow()
    }

    /// Whatever is changed through this takes effect when time next moves.
    pub fn change(&self) -> RefMut<'_, State> {
        let mut state = self.0.borrow_mut();
        state.next_event = state.now;
        state
    }
}

impl State {
    pub fn timestamp(at: Seconds) -> Timestamp {
        Timestamp::from_second(EPOCH.saturating_add(at)).unwrap_or(Timestamp::MAX)
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Whether `at` has come. If not, the clock will stop there.
    pub(super) fn reached(&mut self, at: Seconds) -> bool {
        if at > self.now {
            self.next_event = self.next_event.min(at);
        }
        at <= self.now
    }

    /// Moves the clock, and lets everything happen that is due on the way.
    pub(super) fn advance_to(&mut self, end: Seconds) {
        while self.next_event <= end {
            self.now = self.now.max(self.next_event);
            self.next_event = Seconds::MAX;
            for group in 0..self.groups.len() {
                self.tick_group(group);
            }
            self.tick_cluster();
            self.show_step();
        }
        if end > self.now {
            self.now = end;
            self.show_step();
        }
    }

    fn show_step(&mut self) {
        if let Some(mut witness) = self.on_step.take() {
            witness(self);
            self.on_step = Some(witness);
        }
    }

    pub(super) fn tell(&mut self, happening: Happening) {
        if let Some(mut witness) = self.witness.take() {
            witness(self, &happening);
            self.witness = Some(witness);
        }
    }

    /// Sends an EventBridge event to the queue, if there is one.
    pub(super) fn notify(&mut self, kind: &str, key: &str, value: &str) {
        let (id, visible_at) = (self.next_serial(), self.now);
        if let Some(queue) = &mut self.queue {
            let body = serde_json::json!({"detail-type": kind, "detail": {key: value}}).to_string();
            queue.push(QueuedMessage { id, body, visible_at });
        }
    }

    pub fn group(&self, name: &str) -> Option<&ScalingGroup> {
        self.groups.get(*self.group_indices.get(&name.into())?)
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.groups.iter().flat_map(|group| &group.instances)
    }

    /// The indices of the instance's group, and of the instance in it.
    pub fn locate(&self, id: &InstanceId) -> Option<(usize, usize)> {
        // Instances are listed as they were launched, which is nearly always the order of their ids.
        let position = |ScalingGroup { instances, .. }: &ScalingGroup| {
            let found = instances.binary_search_by_key(&id, Instance::id).ok();
            found.or_else(|| instances.iter().position(|instance| instance.id() == id))
        };
        self.groups.iter().enumerate().find_map(|(index, group)| Some((index, position(group)?)))
    }
}
