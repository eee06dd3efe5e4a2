//! What every step of the planner is given: the group as it was read, and what the steps before it have decided.

use super::{
    capacity::Capacity,
    effects::Effects,
    pending::Pending,
    state::{Job, Memo, Removal, Stage, State, ownership},
    timing::{LATEST_SHOWING, SURE_TO_LAST},
    view::{Instance, View},
};
use crate::model::{Cause, Market, Why};

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub view: &'a View<'a>,
    pub state: &'a State,
    pub pending: &'a Pending,
    pub capacity: Capacity<'a>,
}

impl<'a> Situation<'a> {
    /// Protection of ours that still shows may have been lifted a moment ago.
    pub fn is_protected(&self, instance: Instance<'_>) -> bool {
        instance.member.protected && !(self.state.protected.contains_key(instance.id()) && self.may_just_have_lifted())
    }

    /// A new process assumes that its predecessor has, unless the notes say when that last happened.
    fn may_just_have_lifted(&self) -> bool {
        let view = self.view;
        let notes = view.cluster.notes(&view.group.name).filter(|notes| !notes.jobs.is_empty());
        view.history.unprotected.is_some_and(|at| !view.is_past_read_lag(at))
            && notes.is_none_or(|notes| notes.protection_lifted.is_some_and(|at| !view.has_passed(LATEST_SHOWING, at)))
    }

    pub fn is_protected_by_owner(&self, instance: Instance<'_>) -> bool {
        instance.member.protected && !self.state.protected.contains_key(instance.id())
    }

    /// Whether a load balancer will still have this instance as a target when a slow write of ours lands.
    pub fn stays_a_target(&self, instance: Instance<'_>) -> bool {
        let (view, id) = (self.view, instance.id());
        let is_spare = || self.state.jobs.iter().any(|job| job.is_discard() && job.old == *id);
        let is_about_to_be_reclaimed = self.state.warned.get(id).is_some_and(|at| view.has_passed(SURE_TO_LAST, *at));
        let may_be_leaving = view.survey.unseen_standby.contains_key(id) || self.pending.takes_out(id);
        instance.is_counted() && instance.is_ready() && !(may_be_leaving || is_about_to_be_reclaimed || is_spare())
    }

    /// Whether the group has an on-demand split, in settings that we have changed.
    pub fn has_our_split(&self) -> bool {
        self.view.has_split() && !ownership::same(&self.view.group.launch, &self.state.launches.original)
    }

    /// Members that have come since the latest job began, and take nobody's place.
    pub fn unassigned(&self) -> impl Iterator<Item = Instance<'a>> {
        let state = self.state;
        let is_new = move |instance: &Instance<'_>| !state.earlier_members.contains(instance.id());
        self.view.fleet.counted().filter(is_new).filter(move |i| !i.warned && !state.jobs.names(i.id()))
    }

    /// Only one job at a time writes desired, so that each can tell its own change from anybody else's.
    pub fn another_is_resizing(&self, own: Option<&Job>) -> bool {
        let mut others = self.state.jobs.iter().filter(|other| own.is_none_or(|own| own.old != other.old));
        self.pending.moves_desired() || others.any(Job::is_resizing)
    }

    /// While a job's standby or termination may yet show, the split that went with it stays, and cannot follow desired.
    pub fn split_awaits_a_departure(&self) -> bool {
        let sent = |job: &Job| match job.stage {
            Stage::TerminateFirst(Removal::Terminating(sent)) => Some(sent.last),
            _ => job.is_starting().then(|| job.last_sent()),
        };
        let is_unseen = |job: &Job| {
            sent(job).is_some_and(|sent| !self.view.is_past_read_lag(sent))
                && self.view.fleet.get(&job.old).is_some_and(|old| old.is_counted())
        };
        self.view.has_split() && self.state.jobs.iter().any(is_unseen)
    }

    /// A job that begins now. `market` is the new node's, and `aim` the group's chosen market.
    pub fn new_job(&self, old: Instance<'_>, stage: Stage, cause: Cause, market: Market, aim: Market) -> Job {
        let view = self.view;
        let is_lost =
            |it: &Instance<'_>| !it.usable && !it.warned && !view.is_joining(*it) && !self.state.jobs.is_new(it.id());
        Job {
            old: old.id().clone(),
            node: old.node.map(|node| node.name.clone()),
            weight: old.weight(),
            new: Vec::new(),
            cause,
            market,
            aim,
            desired: self.capacity.owners_desired,
            already_unusable: view.fleet.counted().filter(is_lost).map(|instance| instance.id().clone()).collect(),
            failed_drains: 0,
            slot_unasked: false,
            started: view.now,
            entered: view.now,
            stage,
        }
    }

    /// From now on, only a member that comes later can be a job's new node.
    pub fn note_members(&self) -> Memo {
        Memo::EarlierMembers(self.view.fleet.iter().map(|instance| instance.id().clone()).collect())
    }

    /// Adds a job that takes over from something already under way.
    pub fn adopt(&self, job: Job) -> Effects {
        Effects::of(self.state.jobs.is_empty().then(|| self.note_members()))
            .and(Why::Replacing(job.subject()))
            .and(Memo::AddJob(Box::new(job)))
    }
}
