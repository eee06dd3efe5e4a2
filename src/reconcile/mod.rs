//! Observe, plan, act: one pass at a time, against anything that implements the ports.

mod execute;
mod gather;
mod inbox;
mod observe;
mod overview;
mod ports;
mod report;
mod standing;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
pub use ports::*;
pub use report::*;

use self::{inbox::Inbox, observe::Scope, standing::Standing};
use crate::{
    model::{Fault, GroupName, Market, Settings, SignedDuration, Snapshot, Timestamp, later, seconds},
    plan::{self, Plan},
};

/// How often a group with work under way is read.
const BUSY_INTERVAL: SignedDuration = seconds(5);

/// After a write, the next step can usually be taken as soon as it shows.
const FOLLOW_UP: SignedDuration = seconds(1);

/// Groups read or written at once: enough that a slow one holds no other up, few enough to leave cluster-autoscaler its
/// share of the account's API allowance.
const CONCURRENCY: usize = 8;

/// The outside world.
pub struct Ports<C, K, T> {
    pub cloud: C,
    pub cluster: K,
    pub clock: T,
}

pub struct Reconciler<C, K, T> {
    ports: Ports<C, K, T>,
    settings: Settings,
    state: State,
}

/// All that is kept between passes. None of it is needed for safety, so a new process starts with none.
#[derive(Default)]
struct State {
    snapshot: Snapshot,
    standings: BTreeMap<GroupName, Standing>,
    inbox: Inbox,
    /// Wishes to plan with as if they were tags.
    pretended: BTreeMap<GroupName, Market>,
    last_full: Option<Timestamp>,
    /// After a pass that failed, none is due before this.
    not_before: Option<Timestamp>,
    /// Kept here until a pass returns it, so that one that is cut short loses nothing.
    report: PassReport,
}

impl<C: Cloud, K: Cluster + Store, T: Clock> Reconciler<C, K, T> {
    pub fn new(ports: Ports<C, K, T>, cluster: &str, settings: Settings) -> Self {
        let snapshot = Snapshot { cluster: cluster.into(), ..Snapshot::default() };
        Self { ports, settings, state: State { snapshot, ..State::default() } }
    }

    /// Plans as if the group's tag held this wish. For previews.
    pub fn pretend(&mut self, group: GroupName, wish: Market) {
        self.state.pretended.insert(group, wish);
    }

    /// From now on, passes give these groups back to their owners and touch no other.
    pub fn release(&mut self, groups: BTreeSet<GroupName>) {
        self.state.snapshot.releasing = groups;
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.state.snapshot
    }

    /// When the next pass should begin.
    pub fn due(&self) -> Timestamp {
        let groups = self.state.standings.values().filter_map(|standing| standing.due);
        let due = groups.fold(self.full_pass_due(), Timestamp::min);
        self.state.not_before.map_or(due, |not_before| due.max(not_before))
    }

    fn full_pass_due(&self) -> Timestamp {
        let interval = if self.state.inbox.wants_full_pass() { FOLLOW_UP } else { self.settings.refresh_interval() };
        self.state.last_full.map_or(Timestamp::MIN, |last| later(last, interval))
    }

    /// Takes a queue message. True if it is a spot warning for a node of this cluster, which must not wait.
    pub fn deliver(&mut self, delivery: Delivery) -> bool {
        inbox::deliver(&mut self.state, delivery, self.ports.clock.now())
    }

    /// Reads every group and plans, and writes nothing.
    pub async fn preview(&mut self) -> Result<Plan, Fault> {
        let now = self.ports.clock.now();
        self.observe(now, Scope::All).await?;
        let plan = self.gather(now, true, plan::forecast).await;
        for group in &plan.groups {
            self.state.standings.entry(group.name.clone()).or_default().reasons.clone_from(&group.reasons);
        }
        Ok(plan)
    }

    /// One pass over all groups if that is due, and otherwise over those with work under way. It may be dropped at any
    /// point, like the process itself.
    pub async fn pass(&mut self) -> Result<PassReport, Fault> {
        let now = self.ports.clock.now();
        let releasing = !self.state.snapshot.releasing.is_empty();
        let urgent = self.state.inbox.take_urgency();
        let full = releasing || (now >= self.full_pass_due() && !urgent);
        let scope = if full {
            Scope::All
        } else if urgent {
            Scope::Warned
        } else {
            Scope::Due
        };
        self.state.not_before = None;
        if let Err(fault) = self.observe(now, scope).await {
            self.state.not_before =
                Some(later(self.ports.clock.now(), BUSY_INTERVAL.min(self.settings.refresh_interval())));
            return Err(fault);
        }
        let plan = self.gather(now, full, plan::plan).await;
        self.act(plan, now).await;
        inbox::settle(&mut self.state, full);
        if full {
            self.state.last_full = Some(now);
        }
        Ok(PassReport { full, ..std::mem::take(&mut self.state.report) })
    }

    async fn act(&mut self, plan: Plan, planned_at: Timestamp) {
        let Self { ports, state, .. } = self;
        let mut jobs = Vec::new();
        for plan in plan.groups {
            if plan.record == plan::RecordChange::Keep && plan.actions().next().is_none() {
                standing::conclude(state, plan, execute::Outcome::nothing_to_do(), planned_at, planned_at);
            } else {
                let revision = state.snapshot.records.get(&plan.name).map(|stored| stored.revision.clone());
                let refusals =
                    state.standings.get(&plan.name).map(|standing| standing.refusals.clone()).unwrap_or_default();
                jobs.push(execute::Job { plan, revision, refusals, planned_at });
            }
        }
        jobs.sort_by_key(|job| job.plan.urgent.is_empty());
        let ports = &*ports;
        let mut outcomes = stream::iter(jobs).map(|job| job.run(ports)).buffer_unordered(CONCURRENCY);
        while let Some((plan, outcome)) = outcomes.next().await {
            standing::conclude(state, plan, outcome, planned_at, ports.clock.now());
        }
    }
}
