//! What the leader publishes for the commands: its flags, its reasons, and which requests it has taken.
//!
//! This is format 1. A new field needs a default. Nothing acts on it, so losing it costs only what is shown.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::flags::SharedFlags;
use crate::{
    model::{Fault, GroupName, InstanceId, Reason, Revision, Timestamp, Why},
    reconcile::Waiting,
};

const FORMAT: u64 = 1;
/// These limits keep it within the 1 MiB of a ConfigMap.
const MOST_WAITS: usize = 1000;
const LONGEST_MESSAGE_BYTES: usize = 600;
const MOST_REQUESTED: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bulletin {
    version: u64,
    /// As the Lease names it.
    pub leader: String,
    pub flags: SharedFlags,
    /// No voluntary work follows that the requests at this revision forbid.
    pub requests_taken: Option<Revision>,
    /// Why its last pass failed as a whole.
    pub trouble: Option<ToldWait>,
    /// Every group that it manages. None until it has read them.
    pub groups: Option<BTreeMap<GroupName, Vec<ToldWait>>>,
    /// The instances that it has seen a `replace` for, each with its group if that is one that it manages.
    pub requested: BTreeMap<InstanceId, Option<GroupName>>,
}

/// A wait in words, which a command of another version can still show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToldWait {
    pub reason: String,
    pub message: String,
    pub warning: bool,
    /// None if no leader has seen it.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl ToldWait {
    pub fn new(why: &Why, since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        Self { reason: why.label().into(), message: why.to_string(), warning: why.is_warning(), since, until }
    }

    fn shortened(mut self) -> Self {
        self.message.truncate(self.message.floor_char_boundary(LONGEST_MESSAGE_BYTES));
        self
    }

    /// An earlier leader may have seen it begin. A wait that gains a clause, as an overdue one does, is the same wait.
    fn take_start_from(&mut self, earlier: &[Self]) {
        let is_clause = |added: &str| added.is_empty() || added.starts_with(", ");
        let same = earlier.iter().find(|earlier| self.message.strip_prefix(&earlier.message).is_some_and(is_clause));
        self.since = self.since.into_iter().chain(same.and_then(|earlier| earlier.since)).min();
    }
}

impl Bulletin {
    pub fn new(leader: String, flags: SharedFlags) -> Self {
        Self { version: FORMAT, leader, flags, ..Self::default() }
    }

    /// Shows the last leader's groups until this one has read them, and keeps the start of the waits that go on.
    pub fn go_on_from(&mut self, earlier: Self) {
        if earlier.flags.cluster() != self.flags.cluster() {
            return;
        }
        for (name, waits) in self.groups.iter_mut().flatten() {
            waits.iter_mut().for_each(|wait| wait.take_start_from(earlier.waits_of(name)));
        }
        self.groups = self.groups.take().or(earlier.groups);
    }

    /// None if it is damaged or of another format.
    pub fn from_json(text: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|bulletin| bulletin.version == FORMAT)
    }

    pub fn waits_of(&self, group: &GroupName) -> &[ToldWait] {
        self.groups.as_ref().and_then(|groups| groups.get(group)).map_or(&[], Vec::as_slice)
    }

    pub fn tell_groups(&mut self, groups: Vec<(&GroupName, Vec<&Waiting>)>) {
        let waiting = groups.iter().filter(|(_, waits)| !waits.is_empty()).count();
        let most_each = (MOST_WAITS / waiting.max(1)).max(1);
        let tell = |name: &GroupName, wait: &Waiting| {
            let mut told = ToldWait::new(&wait.why, Some(wait.since), wait.until).shortened();
            told.take_start_from(self.waits_of(name));
            told
        };
        let groups = groups.into_iter().map(|(name, waits)| {
            let gravest = waits.into_iter().sorted_by_key(|wait| !wait.why.is_warning()).take(most_each);
            (name.clone(), gravest.map(|wait| tell(name, wait)).collect())
        });
        self.groups = Some(groups.collect());
    }

    pub fn tell_trouble(&mut self, fault: Option<&Fault>, now: Timestamp) {
        let since = self.trouble.as_ref().map_or(Some(now), |earlier| earlier.since);
        let why = fault.map(|fault| Why::from(Reason::ReadFailed(fault.text.clone())));
        self.trouble = why.map(|why| ToldWait::new(&why, since, None).shortened());
    }

    pub fn tell_requested(&mut self, requested: impl Iterator<Item = (InstanceId, Option<GroupName>)>) {
        self.requested = requested.take(MOST_REQUESTED).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::minutes;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn bulletin() -> Bulletin {
        Bulletin::new("a".into(), SharedFlags::default())
    }

    fn waiting(reason: Reason, minute: i64) -> Waiting {
        Waiting { why: reason.into(), since: NOW + minutes(minute), until: None }
    }

    #[test]
    fn a_wait_keeps_its_start_under_a_new_leader_until_it_ends() {
        let web = "web".into();
        let since = |bulletin: &mut Bulletin, seen_at: Option<i64>| {
            let wait = seen_at.map(|minute| waiting(Reason::Resizing, minute));
            bulletin.tell_groups(vec![(&web, wait.iter().collect())]);
            bulletin.waits_of(&web).first().and_then(|wait| wait.since)
        };
        let (mut first, mut second) = (bulletin(), bulletin());
        assert_eq!(since(&mut first, Some(0)), Some(NOW));
        second.go_on_from(Bulletin::from_json(&serde_json::to_string(&first).unwrap()).unwrap());
        assert_eq!(since(&mut second, Some(1)), Some(NOW));
        assert_eq!(since(&mut second, None), None);
        assert_eq!(since(&mut second, Some(3)), Some(NOW + minutes(3)));
    }

    #[test]
    fn a_wait_keeps_its_start_when_it_becomes_overdue() {
        let (web, mut bulletin) = ("web".into(), bulletin());
        for (overdue, minute) in [(false, 0), (true, 10), (true, 10)] {
            let why = Why::AwaitingWorkloads { workloads: "Deployment shop/web".into(), overdue };
            bulletin.tell_groups(vec![(&web, vec![&Waiting { why, since: NOW + minutes(minute), until: None }])]);
            assert_eq!(bulletin.waits_of(&web)[0].since, Some(NOW));
        }
    }

    #[test]
    fn the_largest_fleet_in_the_worst_trouble_fits_a_config_map_and_keeps_its_warnings() {
        let names: Vec<GroupName> = (0..500).map(|number| format!("{number:0>100}").into()).collect();
        let mut waits = vec![waiting(Reason::Draining("é".repeat(2000).into()), 0); 10];
        waits.push(waiting(Reason::WriteFailed("é".repeat(2000)), 0));
        let mut bulletin = bulletin();
        bulletin.tell_groups(names.iter().map(|name| (name, waits.iter().collect())).collect());
        bulletin.tell_requested((0..5000).map(|number| (format!("i-{number:017}").into(), Some(names[0].clone()))));
        assert!(serde_json::to_string(&bulletin).unwrap().len() < 1 << 20);
        assert!(names.iter().all(|name| bulletin.waits_of(name)[0].reason == "write_failed"));
    }
}
