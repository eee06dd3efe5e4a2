//! All that we remember of a group, and the changes that the planner's steps can ask for.

use std::collections::{BTreeMap, BTreeSet};

use super::{job::Job, jobs::Jobs};
use crate::model::{
    Bars, ControlNotes, Growth, InstanceId, Launch, Market, Notes, Proof, RaisedMax, Retreats, SpotSupply, Streak,
    Timestamp, Uid, workloads::Note,
};

/// The fields mean what those of [`crate::model::Record`] do.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub launches: Launches,
    pub control_plane: bool,
    pub hook: bool,
    pub aim: Option<Market>,
    pub spot: SpotSupply,
    pub trial: Option<Proof>,
    pub jobs: Jobs,
    /// The members when the latest job began; any other may be a job's new node.
    pub earlier_members: BTreeSet<InstanceId>,
    pub protected: BTreeMap<InstanceId, Timestamp>,
    pub raised_max: Option<RaisedMax>,
    pub failures: Option<Streak>,
    pub passed_over: Vec<InstanceId>,
    pub evicted: BTreeMap<Uid, u32>,
    pub overshoot: Option<u32>,
    pub warned: BTreeMap<InstanceId, Timestamp>,
    /// What is stored beside the record, except for what belongs to a job.
    pub notes: Notes,
}

/// The owner's launch settings, and ours.
#[derive(Clone, Debug, PartialEq)]
pub struct Launches {
    pub original: Launch,
    /// The settings last seen on the group, then any that we have sent since. Anything else is the owner's doing.
    pub expected: Vec<Launch>,
    /// When we last sent settings that we have not yet seen on the group.
    pub sent: Option<Timestamp>,
    pub reverts: Option<Streak>,
}

/// A change to the [`State`].
#[derive(Clone, Debug, PartialEq)]
pub enum Memo {
    Launches(Box<Launches>),
    Hook(bool),
    Aim(Market),
    Spot(SpotSupply),
    Trial(Option<Proof>),
    AddJob(Box<Job>),
    Jobs(Jobs),
    EarlierMembers(BTreeSet<InstanceId>),
    /// Another job may take this instance as its new node.
    Unassigned(InstanceId),
    Protected(BTreeMap<InstanceId, Timestamp>),
    AlsoProtected(InstanceId, Timestamp),
    ProtectionLifted(Timestamp),
    RaisedMax(Option<RaisedMax>),
    Failures(Option<Streak>),
    PassedOver(Vec<InstanceId>),
    Evicted(BTreeMap<Uid, u32>),
    Overshoot(Option<u32>),
    Warned(InstanceId, Timestamp),
    NoLongerWarned(InstanceId),
    CommittedBase(u32),
    Retreats(Retreats),
    Unjoined(BTreeSet<InstanceId>),
    GivenUp(InstanceId),
    NoLongerGivenUp(InstanceId),
    Bars(Bars),
    Control(Box<ControlNotes>),
    LastFailure(String),
    FailedDrain(InstanceId, String),
    /// What holds new launches back is over at this time.
    EndBackOffs(Timestamp),
    /// What holds drains back is over at this time.
    EndWaits(Timestamp),
    Growth(Option<Growth>),
    SettledDesired(Option<u32>),
    Workloads(Note),
    UnevenZones(Option<Timestamp>),
    ZoneSpread(Option<usize>),
}

impl State {
    pub fn apply(&mut self, memo: Memo) {
        match memo {
            Memo::Launches(launches) => self.launches = *launches,
            Memo::Hook(hook) => self.hook = hook,
            Memo::Aim(aim) => self.aim = Some(aim),
            Memo::Spot(spot) => self.spot = spot,
            Memo::Trial(trial) => self.trial = trial,
            Memo::AddJob(job) => self.jobs.push(*job),
            Memo::Jobs(jobs) => self.jobs = jobs,
            Memo::EarlierMembers(members) => self.earlier_members = members,
            Memo::Unassigned(id) => _ = self.earlier_members.remove(&id),
            Memo::Protected(protected) => self.protected = protected,
            Memo::AlsoProtected(id, at) => _ = self.protected.insert(id, at),
            Memo::ProtectionLifted(at) => self.notes.protection_lifted = Some(at),
            Memo::RaisedMax(raised) => self.raised_max = raised,
            Memo::Failures(failures) => self.failures = failures,
            Memo::PassedOver(instances) => self.passed_over = instances,
            Memo::Evicted(evicted) => self.evicted = evicted,
            Memo::Overshoot(desired) => self.overshoot = desired,
            Memo::Warned(id, at) => _ = self.warned.entry(id).or_insert(at),
            Memo::NoLongerWarned(id) => _ = self.warned.remove(&id),
            Memo::Unjoined(instances) => self.notes.unjoined = instances,
            Memo::GivenUp(id) => _ = self.notes.given_up.insert(id),
            Memo::NoLongerGivenUp(id) => _ = self.notes.given_up.remove(&id),
            Memo::Bars(bars) => self.notes.bars = bars,
            Memo::CommittedBase(base) => self.notes.committed_base = base,
            Memo::Retreats(retreats) => self.notes.retreats = retreats,
            Memo::Control(notes) => self.notes.control = *notes,
            Memo::LastFailure(cause) => self.notes.control.last_failure = Some(cause),
            Memo::FailedDrain(old, cause) => _ = self.notes.control.failed_drains.insert(old, cause),
            Memo::EndBackOffs(now) => self.end_back_offs(now),
            Memo::EndWaits(now) => self.end_waits(now),
            Memo::Growth(growth) => self.notes.growth = growth,
            Memo::Workloads(note) => self.notes.workloads.apply(note),
            Memo::UnevenZones(since) => self.notes.uneven_zones = since,
            Memo::ZoneSpread(spread) => self.notes.zone_spread = spread,
            Memo::SettledDesired(desired) => self.notes.settled_desired = desired,
        }
    }

    /// A hold and a retreat only lose their time, since their own steps know how to end them.
    fn end_back_offs(&mut self, now: Timestamp) {
        self.failures = None;
        self.spot.hold.iter_mut().for_each(|hold| hold.until = hold.until.min(now));
        self.notes.retreats.current.iter_mut().for_each(|retreat| retreat.until = retreat.until.min(now));
    }

    fn end_waits(&mut self, now: Timestamp) {
        self.evicted.clear();
        self.notes.workloads.retry();
        self.notes.bars = Bars::default();
        self.jobs.retry_deferred(now);
    }

    /// Whether something that we began to do to the group's instances or sizes is not finished.
    pub fn has_work(&self) -> bool {
        !self.jobs.is_empty()
            || !self.protected.is_empty()
            || self.overshoot.is_some()
            || self.raised_max.is_some()
            || !self.warned.is_empty()
    }

    /// The group is back on the owner's launch settings because ours did not work.
    pub fn is_retreating(&self) -> bool {
        self.notes.retreats.current.is_some()
    }
}
