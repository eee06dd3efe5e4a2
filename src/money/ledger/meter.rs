//! Turns what the leader sees, pass by pass, into sheets that wait to be written.

use std::{collections::BTreeMap, mem, sync::Arc};

use super::{
    figures::Figures,
    part::{Sheet, day_of, digest, end_of, millis_between},
};
use crate::{
    model::{Digest, GroupName, SignedDuration, Snapshot, TAG, Tags, Timestamp, clusters_named, seconds},
    plan::spending,
};

/// How late a pass may be, beyond the refresh interval, before the time since the last one counts as unobserved.
const LATE: SignedDuration = seconds(60);

#[derive(Default)]
pub(crate) struct Unwritten {
    /// Oldest first.
    pub(super) sheets: Vec<Sheet>,
    /// The tags that the sheets refer to.
    pub(super) tags: BTreeMap<Digest, Arc<Tags>>,
}

struct Rate {
    tags: Arc<Tags>,
    digest: Digest,
    hourly: Figures,
}

/// What a group spends at one pass is taken to hold until the next.
pub(crate) struct Meter {
    longest_gap: SignedDuration,
    counted_until: Option<Timestamp>,
    rates: BTreeMap<GroupName, Rate>,
    unwritten: Unwritten,
}

impl Meter {
    pub fn new(refresh_interval: SignedDuration) -> Self {
        let longest_gap = refresh_interval.saturating_add(LATE);
        Self { longest_gap, counted_until: None, rates: BTreeMap::new(), unwritten: Unwritten::default() }
    }

    /// After each pass that could read the groups. Returns what each has spent since the one before.
    pub fn observe(&mut self, snapshot: &Snapshot, now: Timestamp) -> Vec<(GroupName, Figures)> {
        let elapsed = self.advance(now);
        let before = self.read(snapshot);
        let spent = |group| before.get(group).map(|rate: &Rate| rate.hourly.over(elapsed)).unwrap_or_default();
        self.rates.keys().map(|group| (group.clone(), spent(group))).collect()
    }

    pub fn take(&mut self) -> Unwritten {
        mem::take(&mut self.unwritten)
    }

    /// Counts the time since the last call, and returns it in milliseconds.
    pub fn advance(&mut self, now: Timestamp) -> u64 {
        let mut from = self.counted_until.filter(|last| now.duration_since(*last) <= self.longest_gap).unwrap_or(now);
        // A clock that is put back must not make us count the same time again.
        self.counted_until = Some(from.max(now));
        let elapsed = millis_between(from, now);
        while from < now {
            let until = now.min(end_of(day_of(from)));
            self.book(from, until);
            from = until;
        }
        elapsed
    }

    fn book(&mut self, from: Timestamp, until: Timestamp) {
        let Unwritten { sheets, tags } = &mut self.unwritten;
        let open = sheets.pop_if(|last| last.day() == day_of(from));
        let (mut sheet, millis) = (open.unwrap_or_else(|| Sheet::starting(from)), millis_between(from, until));
        for (group, rate) in self.rates.iter().filter(|(_, rate)| rate.hourly != Figures::default()) {
            sheet.add(group, &rate.digest, rate.hourly.over(millis));
            tags.insert(rate.digest.clone(), rate.tags.clone());
        }
        (sheet.until, sheet.observed_millis) = (until, sheet.observed_millis + millis);
        sheets.push(sheet);
    }

    /// Takes the rates that hold from now on, and returns those that held so far.
    fn read(&mut self, snapshot: &Snapshot) -> BTreeMap<GroupName, Rate> {
        let is_tagged =
            |tags: &Tags| tags.contains_key(TAG) && clusters_named(tags).any(|cluster| cluster == snapshot.cluster);
        let groups = snapshot.groups.values().map(|observed| &observed.group).filter(|group| is_tagged(&group.tags));
        let rates = groups.map(|group| {
            let known = self.rates.get(&group.name).filter(|rate| rate.tags == group.tags);
            let digest = known.map_or_else(|| digest(&group.tags), |rate| rate.digest.clone());
            let hourly = Figures::of_an_hour(&spending(snapshot, group));
            (group.name.clone(), Rate { tags: group.tags.clone(), digest, hourly })
        });
        let rates = rates.collect();
        mem::replace(&mut self.rates, rates)
    }
}
