//! A simulated region and cluster on a virtual clock, behind the same ports as AWS and Kubernetes.
//!
//! Where AWS's behaviour is not verified it is a [`Quirks`] setting, whose default is the harsher reading. The
//! simulation shares the model's types with the planner, and none of its logic.

mod actors;
mod autoscaling;
mod cluster;
mod commitments;
mod driver;
mod faults;
mod journal;
mod ledger;
mod operator;
mod pools;
mod ports;
mod region;
mod scaling;
mod setup;
mod spot;
mod surroundings;
mod timers;
mod trouble;
mod workloads;

use std::{
    cell::{Ref, RefCell, RefMut},
    collections::BTreeMap,
    rc::Rc,
};

pub use cluster::{Cluster, Habits, SimPod, Workload};
pub use commitments::Purchases;
pub use driver::{Daemon, Simulation};
pub use faults::{CrashPoint, Faults};
pub use journal::{Cause, Happening};
pub use ledger::LedgerParts;
pub use operator::Operator;
pub use pools::Pools;
pub use region::{Catalog, Instance, ScalingGroup};
pub use setup::{CLUSTER, GroupSpec, Shape};
pub use spot::{Room, SpotMarket};
pub use surroundings::Shown;
pub use trouble::{Call, Effect, Trouble};

use crate::model::{Annex, GroupName, Stored, Timestamp};

/// Seconds since the simulation began.
pub type Seconds = i64;

/// The start of every simulation: 2026-01-01 00:00 UTC.
const EPOCH: Seconds = 1_767_225_600;

/// How long things take, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// From launch to `InService`.
    pub boot: Seconds,
    /// From launch to a Ready node.
    pub join: Seconds,
    pub pod_start: Seconds,
    pub pod_stop: Seconds,
    pub volume_detach: Seconds,
    /// From an instance's stop until its group and the cluster forget it.
    pub vanish: Seconds,
    /// Until a failed launch is tried again.
    pub retry: Seconds,
}

impl Default for Timings {
    fn default() -> Self {
        Self { boot: 30, join: 120, pod_start: 5, pod_stop: 30, volume_detach: 10, vanish: 5, retry: 60 }
    }
}

/// What is not known of AWS.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Scale-in protection holds back a mixed group's own replacement of nodes.
    pub protection_holds: bool,
    /// It launches the replacement even if protection will keep it from terminating anything.
    pub launches_despite_protection: bool,
    /// How long a mixed group puts up with a fleet that differs from its split.
    pub split_patience: Seconds,
    /// How long a surplus lasts before the group scales in.
    pub scale_in_delay: Seconds,
    /// An instance in standby still counts for its zone, so that its replacement lands elsewhere.
    pub standby_fills_zone: bool,
    pub standby_can_be_protected: bool,
    /// An on-demand instance in standby still counts towards the split. Not a default, since no order of writes helps.
    pub standby_fills_split: bool,
    /// Standby is refused at min even without a decrement. Not a default either: such a group could never change.
    pub standby_needs_room: bool,
    /// Launch settings cannot be changed during an instance refresh.
    pub refresh_locks_settings: bool,
    /// How long `EnteringStandby` lasts, and `Pending` after an exit from standby.
    pub standby_delay: Seconds,
    /// How soon after a change a failing group tries again; None if the change makes no difference.
    pub retry_after_change: Option<Seconds>,
    /// The most by which a read of a group lags behind the group.
    pub read_lag: Seconds,
    /// How long EC2 does not list a new instance.
    pub ec2_lag: Seconds,
    /// A spot launch fails without a scaling activity.
    pub fails_silently: bool,
}

impl Default for Quirks {
    fn default() -> Self {
        Self {
            protection_holds: false,
            launches_despite_protection: true,
            standby_fills_split: false,
            standby_needs_room: false,
            refresh_locks_settings: true,
            split_patience: 10,
            scale_in_delay: 0,
            standby_fills_zone: false,
            standby_can_be_protected: false,
            standby_delay: 2,
            retry_after_change: None,
            read_lag: 3,
            ec2_lag: 4,
            fails_silently: false,
        }
    }
}

/// Sees each happening as it happens, with the world as it then is.
pub type Witness = Box<dyn FnMut(&State, &Happening)>;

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
    /// The calls made to AWS.
    pub calls: u64,
    /// Why each group waits, as of the daemon's last pass. Empty while it is down.
    pub shown: BTreeMap<GroupName, Vec<Shown>>,
    /// When the daemon told what of which group, by the Event's reason.
    pub announced: Vec<(Seconds, GroupName, &'static str)>,
    timers: timers::Timers,
    /// When something next happens by itself.
    next_event: Seconds,
    group_indices: BTreeMap<GroupName, usize>,
    serial: u64,
}

pub struct QueuedMessage {
    id: u64,
    body: String,
    visible_at: Seconds,
}

/// A handle on the simulated world. It is the cloud, the cluster, the store and the clock.
#[derive(Clone, Default)]
pub struct World(Rc<RefCell<State>>);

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

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Whether `at` has come. If not, the clock will stop there.
    fn reached(&mut self, at: Seconds) -> bool {
        if at > self.now {
            self.next_event = self.next_event.min(at);
        }
        at <= self.now
    }

    /// Moves the clock, and lets everything happen that is due on the way.
    fn advance_to(&mut self, end: Seconds) {
        while self.next_event <= end {
            self.now = self.now.max(self.next_event);
            self.next_event = Seconds::MAX;
            for group in 0..self.groups.len() {
                self.tick_group(group);
            }
            self.tick_cluster();
        }
        self.now = self.now.max(end);
    }

    fn tell(&mut self, happening: Happening) {
        if let Some(mut witness) = self.witness.take() {
            witness(self, &happening);
            self.witness = Some(witness);
        }
    }

    /// Sends an EventBridge event to the queue, if there is one.
    fn notify(&mut self, kind: &str, key: &str, value: &str) {
        let (id, visible_at) = (self.next_serial(), self.now);
        if let Some(queue) = &mut self.queue {
            let body = serde_json::json!({"detail-type": kind, "detail": {key: value}}).to_string();
            queue.push(QueuedMessage { id, body, visible_at });
        }
    }
}
