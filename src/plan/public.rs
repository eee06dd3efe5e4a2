//! The planner as programs outside this crate see it. These types are fixed, so they show only what they have room for.

use super::{
    cluster::decide,
    decision::{Decision, GroupDecision, Inputs, Queued, StoreChange},
};
use crate::model::{
    Action, Blocker, GroupName, InstanceId, Market, Need, News, Notice, Options, Reason, Recommendation, Record,
    Settings, Snapshot, Steps, Survey, Timestamp,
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
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.urgent.iter().chain(&self.sequences).flatten()
    }
}

pub fn plan(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    from_snapshot(snapshot, settings, now, false)
}

/// The same plan, and for each group all the nodes whose turn would come, which takes reading their pods.
pub fn forecast(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    from_snapshot(snapshot, settings, now, true)
}

fn from_snapshot(snapshot: &Snapshot, settings: &Settings, now: Timestamp, forecast: bool) -> Plan {
    decide(&Inputs { snapshot, survey: &Survey::default(), settings, options: &Options::default(), now, forecast })
        .into()
}

impl From<Decision> for Plan {
    fn from(decision: Decision) -> Self {
        let needs = decision.wants.iter().filter_map(|want| want.core().cloned()).collect();
        Self { groups: decision.groups.into_iter().map(Into::into).collect(), needs }
    }
}

impl From<GroupDecision> for GroupPlan {
    fn from(decision: GroupDecision) -> Self {
        let narrow = |steps: Steps| steps.iter().filter_map(|it| it.core().cloned()).collect();
        let taints = decision.taints.into_iter().map(|taint| vec![taint]);
        let turn = |Queued { instance, market, blocked, .. }| {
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
            notices: decision.news.into_iter().filter_map(News::into_core).collect(),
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
