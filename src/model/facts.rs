//! Things that are read only when the planner asks, and then kept for a while.

use std::collections::BTreeMap;

use super::{Fault, SignedDuration, Timestamp};

/// One read's outcome. `Ok(None)` means that the thing does not exist; a fault means that we do not know.
pub type Answer<V> = Result<Option<V>, Fault>;

#[derive(Clone, Debug)]
pub struct Facts<K, V> {
    entries: BTreeMap<K, Entry<V>>,
}

#[derive(Clone, Debug)]
struct Entry<V> {
    answer: Answer<V>,
    answered: Timestamp,
    asked: Timestamp,
    /// Hidden from the planner, so that it asks again if it still cares.
    due: bool,
}

impl<K, V> Default for Facts<K, V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new() }
    }
}

impl<K: Ord, V> Facts<K, V> {
    /// None until it has been read.
    pub fn get(&self, key: &K) -> Option<&Answer<V>> {
        self.entries.get(key).filter(|entry| !entry.due).map(|entry| &entry.answer)
    }

    /// The value, if it was read and exists.
    pub fn value(&self, key: &K) -> Option<&V> {
        self.get(key)?.as_ref().ok()?.as_ref()
    }

    /// The value even if it is due to be read again, which a pass does only for the groups that it reads.
    pub(crate) fn last_known(&self, key: &K) -> Option<&V> {
        self.entries.get(key)?.answer.as_ref().ok()?.as_ref()
    }

    /// Every known value, with the time when it was read.
    pub fn values(&self) -> impl Iterator<Item = (&K, &V, Timestamp)> {
        self.entries
            .iter()
            .filter_map(|(key, entry)| Some((key, entry.answer.as_ref().ok()?.as_ref()?, entry.answered)))
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.entries.values().filter_map(|entry| entry.answer.as_ref().err())
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Stores an answer. A fault leaves the last good value in place, while that is no older than `trusted_for`.
    pub fn learn(&mut self, key: K, answer: Answer<V>, now: Timestamp, trusted_for: SignedDuration) {
        match self.entries.get_mut(&key) {
            Some(old) if answer.is_err() && old.answer.is_ok() && now.duration_since(old.answered) <= trusted_for => {
                (old.asked, old.due) = (now, false);
            }
            _ => drop(self.entries.insert(key, Entry { answer, answered: now, asked: now, due: false })),
        }
    }

    /// Hides what was asked for longer ago than its lifetime. That is given the key, and whether the read found a value.
    pub fn expire(&mut self, now: Timestamp, lifetime: impl Fn(&K, bool) -> SignedDuration) {
        for (key, entry) in &mut self.entries {
            let found = matches!(entry.answer, Ok(Some(_))) && entry.answered == entry.asked;
            entry.due = now.duration_since(entry.asked) >= lifetime(key, found);
        }
    }

    /// Forgets what has expired and was not asked for again.
    pub fn sweep(&mut self) {
        self.entries.retain(|_, entry| !entry.due);
    }

    pub fn forget(&mut self, key: &K) {
        self.entries.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FaultKind, later, minutes};

    #[test]
    fn the_last_good_value_outlives_a_failed_read_but_not_for_ever() {
        let (mut facts, start) = (Facts::default(), Timestamp::UNIX_EPOCH);
        let throttled = || Err(Fault::new(FaultKind::Transient, "throttled"));
        facts.learn("m5", Ok(Some(96)), start, minutes(60));
        facts.expire(later(start, minutes(5)), |_, _| minutes(5));
        assert_eq!(facts.get(&"m5"), None);
        facts.learn("m5", throttled(), later(start, minutes(5)), minutes(60));
        assert_eq!(facts.value(&"m5"), Some(&96));
        facts.learn("m5", throttled(), later(start, minutes(61)), minutes(60));
        assert_eq!(facts.get(&"m5"), Some(&throttled()));
    }
}
