//! All that is kept between passes. None of it is needed for safety, so a new process starts with none.

use std::collections::BTreeMap;

use super::{
    inbox::{Inbox, Letter},
    report::Report,
    standing::{QUIET_TIME, Standing, Waiting},
};
use crate::{
    model::{
        Annex, Fault, GroupName, Idle, News, Options, Reason, Settings, SignedDuration, Snapshot, Stored,
        StoredRequests, Survey, Tags, Timestamp, later, seconds,
    },
    plan::Inputs,
};

/// How often a group with work under way is read.
pub(super) const BUSY_INTERVAL: SignedDuration = seconds(5);

/// After a write, the next step can usually be taken as soon as it shows.
pub(super) const FOLLOW_UP: SignedDuration = seconds(1);

pub(crate) struct Memory {
    pub settings: Settings,
    pub options: Options,
    pub snapshot: Snapshot,
    pub survey: Survey,
    /// What spot leaves idle, for the groups that leave any. None until commitments have been read.
    pub idle_commitments: Option<BTreeMap<GroupName, Idle>>,
    pub(super) standings: BTreeMap<GroupName, Standing>,
    pub(super) inbox: Inbox,
    /// Tags to plan with as if the groups had them.
    pub pretended: BTreeMap<GroupName, Tags>,
    pub(super) last_full: Option<Timestamp>,
    /// After a pass that failed, none is due before this.
    not_before: Option<Timestamp>,
    /// Why the last pass could not read the groups. Every group waits for it.
    outage: Option<Waiting>,
    last_failure: Option<Timestamp>,
    /// EC2 will not describe instances until somebody mends the cause.
    pub(super) ec2_refusal: Option<Fault>,
    /// Its last description of instances failed for a passing cause, which has been logged.
    pub(super) ec2_is_failing: bool,
    /// Kept here until it is taken, so that a pass that is cut short loses nothing.
    pub(super) report: Report,
}

impl Memory {
    pub(super) fn new(cluster: &str, settings: Settings) -> Self {
        Self {
            settings,
            options: Options::default(),
            snapshot: Snapshot { cluster: cluster.into(), ..Snapshot::default() },
            survey: Survey::default(),
            idle_commitments: None,
            standings: BTreeMap::new(),
            inbox: Inbox::default(),
            pretended: BTreeMap::new(),
            last_full: None,
            not_before: None,
            outage: None,
            last_failure: None,
            ec2_refusal: None,
            ec2_is_failing: false,
            report: Report::default(),
        }
    }

    pub fn inputs(&self, now: Timestamp, forecast: bool) -> Inputs<'_> {
        let Self { snapshot, survey, settings, options, .. } = self;
        Inputs { snapshot, survey, settings, options, now, forecast }
    }

    /// Why the group waits, as of the latest pass over it.
    pub fn waits(&self, group: &GroupName) -> impl Iterator<Item = &Waiting> + use<'_> {
        self.standings.get(group).into_iter().flat_map(|standing| &standing.waits).chain(&self.outage)
    }

    /// When the next pass should begin.
    pub fn due(&self) -> Timestamp {
        let groups = self.standings.values().filter_map(|standing| standing.due);
        let due = groups.fold(self.full_pass_due(), Timestamp::min);
        self.not_before.map_or(due, |not_before| due.max(not_before))
    }

    pub(super) fn full_pass_due(&self) -> Timestamp {
        let interval = if self.inbox.wants_full_pass() { FOLLOW_UP } else { self.settings.refresh_interval() };
        self.last_full.map_or(Timestamp::MIN, |last| later(last, interval))
    }

    /// Takes a queue message. True if it is a new spot warning for a node of this cluster.
    pub fn accept(&mut self, letter: Letter, now: Timestamp) -> bool {
        self.inbox.accept(letter, &mut self.snapshot, &mut self.standings, &mut self.report, now)
    }

    /// Makes a pass over all groups due now.
    pub fn hurry(&mut self) {
        self.last_full = None;
    }

    /// A change is for all groups to see, and a `retry` also ends the wait after a write that was refused.
    pub(super) fn follow_requests(&mut self, stored: StoredRequests) {
        if stored.revision == self.survey.requests.revision {
            return;
        }
        let before = std::mem::replace(&mut self.survey.requests, stored);
        for (name, standing) in &mut self.standings {
            if self.survey.requests.retry_of(name) != before.retry_of(name) {
                standing.earlier.refused.clear();
            }
        }
        self.hurry();
    }

    pub fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }

    pub(super) fn note_outage(&mut self, fault: &Fault, now: Timestamp) {
        if self.last_failure.replace(now).is_none_or(|last| now.duration_since(last) >= QUIET_TIME) {
            self.report.cluster_news.push(News::GroupsUnreadable(fault.text.clone()));
        }
        let since = self.outage.as_ref().map_or(now, |outage| outage.since);
        self.outage = Some(Waiting { why: Reason::ReadFailed(fault.text.clone()).into(), since, until: None });
        self.not_before = Some(later(now, BUSY_INTERVAL.min(self.settings.refresh_interval())));
    }

    pub(super) fn end_outage(&mut self) {
        (self.outage, self.not_before) = (None, None);
    }

    pub(super) fn keep_record(&mut self, group: GroupName, stored: Stored, annex: Annex) {
        if annex == Annex::default() {
            self.survey.annexes.remove(&group);
        } else {
            self.survey.annexes.insert(group.clone(), annex);
        }
        self.snapshot.records.insert(group, stored);
    }

    pub(super) fn forget_record(&mut self, group: &GroupName) {
        self.survey.annexes.remove(group);
        self.snapshot.records.remove(group);
    }
}
