//! The planner: a pure function from a snapshot, the settings and a time to what should be written and why the rest
//! waits. The daemon, the previews, the demo, the backtest and the fault tests all call [`plan`].
//!
//! It keeps nothing between calls. A fact that it lacks is returned as a [`Need`] and treated as unknown, which never
//! permits a disruption; the caller reads it and plans again.

mod cleanup;
mod cluster;
mod decision;
mod draft;
mod fleet;
pub(crate) mod forced;
mod goal;
mod group;
mod market;
mod marks;
mod ownership;
mod recover;
mod replace;
mod shortage;
mod sizes;
mod stance;
pub(crate) mod stand_ins;
mod status;
mod switch;
mod taken;
mod timing;

pub(crate) use decision::*;
pub use status::{price, status};
pub(crate) use timing::READ_LAG;

use crate::model::{
    Action, Blocker, GroupName, InstanceId, Market, Need, Notice, Reason, Recommendation, Record, Settings, Snapshot,
    Timestamp,
};

#[derive(Debug, Default)]
pub struct Plan {
    /// One for each group that was read in this pass.
    pub groups: Vec<GroupPlan>,
    pub needs: Vec<Need>,
}

/// Writes that depend on one another: they are made in order, and the first failure ends them.
pub type Sequence = Vec<Action>;

#[derive(Debug)]
pub struct GroupPlan {
    pub name: GroupName,
    /// Drains of nodes that AWS is taking. They need no record, and wait for nothing.
    pub urgent: Vec<Sequence>,
    pub record: RecordChange,
    /// Made only once the record is stored.
    pub sequences: Vec<Sequence>,
    /// Told only once the record is stored, so that each is told once.
    pub notices: Vec<Notice>,
    pub reasons: Vec<Reason>,
    /// It has work under way, and should be read again soon.
    pub busy: bool,
    /// When a wait ends that nothing else would announce.
    pub wake: Option<Timestamp>,
    pub control_plane: bool,
    pub aim: Option<Market>,
    pub recommendation: Option<Recommendation>,
    /// Filled by [`forecast`] only.
    pub turns: Vec<Turn>,
}

#[derive(Debug, PartialEq)]
pub enum RecordChange {
    Keep,
    Save(Box<Record>),
    Delete,
}

/// A node that does not match, in the order in which we would replace them.
#[derive(Debug, PartialEq)]
pub struct Turn {
    pub instance: InstanceId,
    /// Its successor's market.
    pub market: Market,
    pub blocker: Option<Blocker>,
}

impl GroupPlan {
    fn new(name: GroupName) -> Self {
        Self {
            name,
            urgent: Vec::new(),
            record: RecordChange::Keep,
            sequences: Vec::new(),
            notices: Vec::new(),
            reasons: Vec::new(),
            busy: false,
            wake: None,
            control_plane: false,
            aim: None,
            recommendation: None,
            turns: Vec::new(),
        }
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.urgent.iter().chain(&self.sequences).flatten()
    }
}

pub fn plan(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    plan_groups(&cluster::Context::new(snapshot, settings, now, false))
}

/// The same plan, and for each group all the nodes whose turn would come, which takes reading their pods.
pub fn forecast(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    plan_groups(&cluster::Context::new(snapshot, settings, now, true))
}

fn plan_groups(context: &cluster::Context<'_>) -> Plan {
    let mut plan = Plan::default();
    let mut allowance = cluster::Allowance::new(context);
    for observed in context.snapshot.groups.values().filter(|observed| observed.fresh) {
        plan.groups.push(group::plan(context, observed, &mut allowance, &mut plan.needs));
    }
    if !context.settings.events_only {
        for name in &context.snapshot.deleted {
            plan.groups.push(cleanup::after_deletion(context, name, &mut plan.needs));
        }
    }
    plan.needs.sort();
    plan.needs.dedup();
    plan
}

pub(crate) fn decide(inputs: &Inputs<'_>) -> Decision {
    let Inputs { snapshot, settings, now, forecast, .. } = *inputs;
    let plan = plan_groups(&cluster::Context::new(snapshot, settings, now, forecast));
    let widen =
        |sequences: Vec<Sequence>| sequences.into_iter().map(|it| it.into_iter().map(Into::into).collect()).collect();
    let groups = plan.groups.into_iter().map(|plan| GroupDecision {
        urgent: widen(plan.urgent),
        store: match plan.record {
            RecordChange::Keep => StoreChange::Keep,
            RecordChange::Save(record) => StoreChange::Save(record, Box::default()),
            RecordChange::Delete => StoreChange::Delete,
        },
        sequences: widen(plan.sequences),
        news: plan.notices.into_iter().map(Into::into).collect(),
        waits: plan.reasons.into_iter().map(Into::into).collect(),
        busy: plan.busy,
        wake: plan.wake,
        control_plane: plan.control_plane,
        drains_interrupted: !settings.events_only && (settings.manage_control_plane || !plan.control_plane),
        aim: plan.aim,
        recommendation: plan.recommendation,
        queue: plan
            .turns
            .into_iter()
            .map(|Turn { instance, market, blocker }| Queued {
                blocked: blocker.map(|blocker| Reason::NodeBlocked(instance.as_str().into(), blocker).into()),
                instance,
                market,
            })
            .collect(),
        ..GroupDecision::new(plan.name)
    });
    Decision { groups: groups.collect(), wants: plan.needs.into_iter().map(Into::into).collect() }
}

impl From<Decision> for Plan {
    fn from(decision: Decision) -> Self {
        let needs = decision.wants.iter().filter_map(|want| want.core().cloned()).collect();
        Self { groups: decision.groups.into_iter().map(Into::into).collect(), needs }
    }
}

impl From<GroupDecision> for GroupPlan {
    fn from(decision: GroupDecision) -> Self {
        let narrow = |steps: crate::model::Steps| steps.iter().filter_map(|it| it.core().cloned()).collect();
        let taints = decision.taints.into_iter().map(|taint| vec![taint]);
        let turn = |Queued { instance, market, blocked }| {
            let blocker = blocked.and_then(|why| match why.core()? {
                Reason::NodeBlocked(_, blocker) => Some(blocker.clone()),
                _ => None,
            });
            Turn { instance, market, blocker }
        };
        Self {
            name: decision.name,
            urgent: decision.urgent.into_iter().map(narrow).collect(),
            record: match decision.store {
                StoreChange::Keep => RecordChange::Keep,
                StoreChange::Save(record, _) => RecordChange::Save(record),
                StoreChange::Delete => RecordChange::Delete,
            },
            sequences: decision.sequences.into_iter().chain(taints).map(narrow).collect(),
            notices: decision.news.into_iter().filter_map(crate::model::News::into_core).collect(),
            reasons: decision.waits.iter().filter_map(|wait| wait.why.core().cloned()).collect(),
            busy: decision.busy,
            wake: decision.wake,
            control_plane: decision.control_plane,
            aim: decision.aim,
            recommendation: decision.recommendation,
            turns: decision.queue.into_iter().map(turn).collect(),
        }
    }
}
