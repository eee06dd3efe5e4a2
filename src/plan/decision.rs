//! What the planner is given, and what it answers.

use crate::model::{
    Cause, GroupName, InstanceId, Market, News, Notes, Operation, Options, Recommendation, Record, Settings, Shortlist,
    Snapshot, Steps, Survey, Timestamp, Wait, Want, Why, workloads::Impact,
};

#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub snapshot: &'a Snapshot,
    pub survey: &'a Survey,
    pub settings: &'a Settings,
    pub options: &'a Options,
    pub now: Timestamp,
    /// Also list all the nodes that would be replaced, which takes reading their pods.
    pub forecast: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Decision {
    /// One for each group that was read in this pass.
    pub groups: Vec<GroupDecision>,
    pub wants: Vec<Want>,
}

#[derive(Debug)]
pub(crate) struct GroupDecision {
    pub name: GroupName,
    /// Drains of nodes that AWS is taking. They need no record, and wait for nothing.
    pub urgent: Vec<Steps>,
    pub store: StoreChange,
    /// Made only once the record is stored.
    pub sequences: Vec<Steps>,
    /// Marks that nothing depends on. They come last, several at once.
    pub taints: Vec<Operation>,
    /// Told only once the record is stored, so that each is told once.
    pub news: Vec<News>,
    pub waits: Vec<Wait>,
    /// It has work under way, and should be read again soon.
    pub busy: bool,
    /// When a wait ends that nothing else would announce.
    pub wake: Option<Timestamp>,
    pub control_plane: bool,
    /// Its nodes are ours to drain when they get a spot warning.
    pub drains_interrupted: bool,
    /// The market that the tag and the prices call for.
    pub aim: Option<Market>,
    pub recommendation: Option<Recommendation>,
    /// Filled in a forecast only.
    pub queue: Vec<Queued>,
    /// In a forecast only, for a group that is to have stand-in types.
    pub stand_ins: Option<Shortlist>,
    /// The instances of older launch settings than the owner's present ones. Filled in a forecast only.
    pub outdated: Vec<InstanceId>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum StoreChange {
    Keep,
    Save(Box<Record>, Box<Notes>),
    Delete,
}

/// A node that is due to be replaced, in the order in which we would replace them.
#[derive(Debug, PartialEq)]
pub(crate) struct Queued {
    pub instance: InstanceId,
    /// The new node's market.
    pub market: Market,
    pub cause: Cause,
    pub blocked: Option<Why>,
    /// What its drain would do to workloads.
    pub impacts: Vec<Impact>,
}

impl GroupDecision {
    pub fn new(name: GroupName) -> Self {
        Self {
            name,
            urgent: Vec::new(),
            store: StoreChange::Keep,
            sequences: Vec::new(),
            taints: Vec::new(),
            news: Vec::new(),
            waits: Vec::new(),
            busy: false,
            wake: None,
            control_plane: false,
            drains_interrupted: false,
            aim: None,
            recommendation: None,
            queue: Vec::new(),
            stand_ins: None,
            outdated: Vec::new(),
        }
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.urgent.iter().chain(&self.sequences).flatten().chain(&self.taints)
    }
}
