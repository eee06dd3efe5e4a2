//! A group's jobs, with an index of the instances that they name.

use std::collections::BTreeSet;

use super::job::{Job, Retry};
use crate::model::{InstanceId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Jobs {
    list: Vec<Job>,
    old: BTreeSet<InstanceId>,
    new: BTreeSet<InstanceId>,
}

impl Jobs {
    pub fn iter(&self) -> std::slice::Iter<'_, Job> {
        self.list.iter()
    }

    pub fn get(&self, index: usize) -> Option<&Job> {
        self.list.get(index)
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Whether a job replaces this instance.
    pub fn is_old(&self, id: &InstanceId) -> bool {
        self.old.contains(id)
    }

    /// Whether this instance takes another's place.
    pub fn is_new(&self, id: &InstanceId) -> bool {
        self.new.contains(id)
    }

    pub fn names(&self, id: &InstanceId) -> bool {
        self.is_old(id) || self.is_new(id)
    }

    pub fn any_is_being_undone(&self) -> bool {
        self.iter().any(Job::is_being_undone)
    }

    /// No deferred node waits beyond `now`.
    pub fn retry_deferred(&mut self, now: Timestamp) {
        for job in &mut self.list {
            let sooner =
                job.stage.retry().and_then(|retry| job.stage.deferred(Retry { at: retry.at.min(now), ..retry }));
            job.stage = sooner.unwrap_or(job.stage);
        }
    }

    pub fn push(&mut self, job: Job) {
        self.index(&job);
        self.list.push(job);
    }

    /// Puts `job` in the place of the one at `index`, or with None removes that one.
    pub fn replace(&mut self, index: usize, job: Option<Job>) {
        if index >= self.list.len() {
            return;
        }
        let before = self.list.remove(index);
        self.old.remove(&before.old);
        for id in &before.new {
            self.new.remove(id);
        }
        if let Some(job) = job {
            self.index(&job);
            self.list.insert(index, job);
        }
    }

    fn index(&mut self, job: &Job) {
        self.old.insert(job.old.clone());
        self.new.extend(job.new.iter().cloned());
    }
}

impl FromIterator<Job> for Jobs {
    fn from_iter<T: IntoIterator<Item = Job>>(jobs: T) -> Self {
        let mut all = Self::default();
        jobs.into_iter().for_each(|job| all.push(job));
        all
    }
}
