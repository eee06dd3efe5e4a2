//! An operator's requests, as the commands would store them.

use std::{collections::BTreeSet, rc::Rc};

use crate::{
    daemon::Bell,
    model::{InstanceId, Requests, Revision, StoredRequests, UnreadableRequests},
};

#[derive(Default)]
pub struct Operator {
    pub(super) stored: StoredRequests,
    /// The revision that the daemon would publish as taken.
    pub(super) taken: Option<Revision>,
    /// The nodes that have the annotation which asks for their replacement.
    pub(super) to_replace: BTreeSet<InstanceId>,
    pub(super) bell: Rc<Bell>,
    writes: u64,
}

impl Operator {
    /// Damaged requests are written anew.
    pub fn ask(&mut self, change: impl FnOnce(&mut Requests)) {
        let mut requests = self.stored.requests.clone().unwrap_or_default();
        change(&mut requests);
        self.store(Ok(requests));
    }

    pub fn damage_requests(&mut self) {
        self.store(Err(UnreadableRequests::Damaged("it is not JSON".into())));
    }

    pub fn ask_to_replace(&mut self, instance: InstanceId) {
        self.to_replace.insert(instance);
        self.bell.ring();
    }

    pub fn has_asked_to_replace(&self, instance: &InstanceId) -> bool {
        self.to_replace.contains(instance)
    }

    /// Whether the latest command has returned.
    pub fn is_heard(&self) -> bool {
        self.taken == self.stored.revision
    }

    fn store(&mut self, requests: Result<Requests, UnreadableRequests>) {
        self.writes += 1;
        self.stored = StoredRequests { revision: Some(self.writes.to_string().into()), requests };
        self.bell.ring();
    }
}
