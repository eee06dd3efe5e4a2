//! The one record that we store for a group. Every step is written here before it is taken.
//!
//! This is format 1. A new field needs a default; any other change needs a new format number and a migration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Digest, InstanceId, InstanceType, Launch, Market, NodeName, Revision, ShortageCause, Timestamp, Uid};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The launch settings as the owner wrote them.
    pub original: Launch,
    /// The settings last seen on the group, then any that we have sent since. Anything else is the owner's doing.
    pub expected: Vec<Launch>,
    /// When we last sent launch settings that we have not yet seen on the group.
    pub sent: Option<Timestamp>,
    /// Remembered because a label cannot tell while the group's only node is being replaced.
    pub control_plane: bool,
    /// How often in a row the owner's tool has put their settings back, and when last.
    pub reverts: Option<Streak>,
    /// The group has, or is about to get, our drain hook.
    pub hook: bool,
    /// The market that the tag and the prices last called for.
    pub aim: Option<Market>,
    pub spot: SpotSupply,
    pub proof: Option<Proof>,
    pub replacements: Vec<Replacement>,
    /// The members when the latest replacement began; any other is a possible new node.
    pub veterans: BTreeSet<InstanceId>,
    /// The instances whose scale-in protection is ours, and when we set it.
    pub protected: BTreeMap<InstanceId, Timestamp>,
    pub raised_max: Option<RaisedMax>,
    /// Replacements that failed in a row.
    pub failures: Option<Streak>,
    /// The old nodes of those failures, which now wait behind the other nodes.
    pub passed_over: Vec<InstanceId>,
    /// The controllers of pods that we evicted, until those pods have a node again, each with the number of its pods
    /// that had no node beforehand.
    pub evicted: BTreeMap<Uid, u32>,
    /// With weights, our new nodes can overshoot desired by a whole node. A surplus is our doing while desired stays
    /// at or above this.
    pub overshoot: Option<u32>,
    /// Spot warnings, and when we learnt of them.
    pub warned: BTreeMap<InstanceId, Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub count: u32,
    pub last: Timestamp,
}

impl Streak {
    pub fn extended(streak: Option<Self>, now: Timestamp) -> Self {
        Self { count: streak.map_or(1, |streak| streak.count.saturating_add(1)), last: now }
    }
}

/// What we know of spot running out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpotSupply {
    /// A launch that the group needed has failed, and its patience is running.
    pub shortage: Option<Shortage>,
    pub hold: Option<Hold>,
    /// Spot back-offs since a spot node last lived through its trial; each doubles the next.
    pub strikes: u32,
    /// When the last back-off ended.
    pub resumed: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortage {
    pub since: Timestamp,
    pub cause: ShortageCause,
}

/// A pause before spot is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub since: Timestamp,
    pub until: Timestamp,
    pub cause: ShortageCause,
    /// Meanwhile the group launches on-demand.
    pub fallback: bool,
}

/// The one node that shows a change to work before others follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub change: Change,
    pub market: Market,
    /// The trial node, until it has lived long enough.
    pub soaking: Option<InstanceId>,
}

/// What new nodes are to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub aim: Market,
    pub instance_types: Vec<InstanceType>,
    pub content: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RaisedMax {
    pub theirs: u32,
    pub ours: u32,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replacement {
    pub victim: InstanceId,
    pub node: Option<NodeName>,
    pub weight: u32,
    pub method: Method,
    /// The new node's market.
    pub market: Market,
    /// The group's chosen market at the start.
    pub aim: Market,
    /// The group's desired capacity at the start, without any increase of ours.
    pub desired: u32,
    pub started: Timestamp,
    pub phase: Phase,
    /// When the phase began.
    pub since: Timestamp,
    pub newcomers: Vec<InstanceId>,
    /// Members that were unusable before we began, and so are not waited for.
    pub excused: Vec<InstanceId>,
    pub failed_drains: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The old node enters standby, and AWS fills the shortfall.
    Standby,
    /// Behind a load balancer: desired is raised, and the old node serves until its new node does.
    Surge,
    /// A control plane: the old node goes before its replacement comes.
    TerminateFirst,
    /// The node is the spare new one of a replacement that was undone, and needs no successor.
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    /// The write that makes AWS launch a new node is due, or not yet seen.
    Starting,
    Awaiting,
    /// A surge's old node is leaving its load balancer, and taking our increase of desired with it.
    SteppingAside,
    Draining,
    /// The old node serves on from standby. One that is `aside` lets other nodes take their turn.
    Parked {
        until: Timestamp,
        aside: bool,
    },
    /// The node was empty, and its termination was last sent `at`.
    Terminating {
        at: Timestamp,
    },
    /// The undo's first half: the old node leaves standby. `desired` is the group's from just before that.
    Returning {
        desired: Option<u32>,
    },
    /// The undo's second half: desired goes down again, if it still is what our writes left it at.
    Withdrawing {
        from: u32,
        to: u32,
        sent: Option<Timestamp>,
    },
}

impl Replacement {
    /// Whether the group has a node too many if the old node stays.
    pub fn leaves_a_spare(&self) -> bool {
        !self.newcomers.is_empty() || self.method == Method::Discard
    }

    pub fn takes_a_turn(&self) -> bool {
        !matches!(self.phase, Phase::Parked { aside: true, .. })
    }

    pub fn is_draining(&self) -> bool {
        matches!(self.phase, Phase::Draining | Phase::Terminating { .. })
    }

    pub fn is_being_undone(&self) -> bool {
        matches!(self.phase, Phase::Returning { .. } | Phase::Withdrawing { .. })
    }

    /// The old node's node, or its instance if it never had one.
    pub fn subject(&self) -> NodeName {
        self.node.clone().unwrap_or_else(|| self.victim.as_str().into())
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum UnreadableRecord {
    #[error("has format {0}, which only a newer minion-manager reads: upgrade again")]
    Newer(u64),
    #[error("is damaged ({0}): restore it, or delete it to have it rebuilt")]
    Damaged(String),
}

/// A group's record as the store holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub revision: Revision,
    pub record: Result<Record, UnreadableRecord>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u64,
    #[serde(flatten)]
    record: &'a Record,
}

#[derive(Deserialize)]
struct Header {
    version: u64,
}

impl Record {
    pub fn new(original: Launch) -> Self {
        Self {
            expected: vec![original.clone()],
            original,
            sent: None,
            control_plane: false,
            reverts: None,
            hook: false,
            aim: None,
            spot: SpotSupply::default(),
            proof: None,
            replacements: Vec::new(),
            veterans: BTreeSet::new(),
            protected: BTreeMap::new(),
            raised_max: None,
            failures: None,
            passed_over: Vec::new(),
            evicted: BTreeMap::new(),
            overshoot: None,
            warned: BTreeMap::new(),
        }
    }

    /// Whether something that we began to do to the group's instances or sizes is not finished.
    pub fn has_work(&self) -> bool {
        !self.replacements.is_empty()
            || !self.protected.is_empty()
            || self.overshoot.is_some()
            || self.raised_max.is_some()
            || !self.warned.is_empty()
    }

    /// By how much desired ends above the owner's if every replacement is stopped now, since nothing is terminated then.
    pub fn growth_if_stopped(&self) -> u32 {
        self.replacements.iter().filter(|r| r.leaves_a_spare()).map(|replacement| replacement.weight).sum()
    }

    /// The replacements that count against `max-surge` and `--max-concurrent`.
    pub fn turns_taken(&self) -> u32 {
        self.replacements.iter().filter(|replacement| replacement.takes_a_turn()).map(|_| 1).sum()
    }

    pub fn to_json(&self) -> Result<String, serde_json::Error> {
        serde_json::to_string(&Versioned { version: FORMAT, record: self })
    }

    pub fn from_json(text: &str) -> Result<Self, UnreadableRecord> {
        // serde's own message can quote the text, which is not ours to repeat in an Event.
        let damaged = |error: serde_json::Error| {
            let kind = if error.is_data() { "a field is missing or of the wrong type" } else { "it is not JSON" };
            UnreadableRecord::Damaged(format!("{kind}, at line {} column {}", error.line(), error.column()))
        };
        match serde_json::from_str::<Header>(text).map_err(damaged)?.version {
            FORMAT => serde_json::from_str(text).map_err(damaged),
            0 => Err(UnreadableRecord::Damaged("there is no format 0".into())),
            newer => Err(UnreadableRecord::Newer(newer)),
        }
    }
}
