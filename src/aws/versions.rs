//! The template versions that have been read. A version never changes.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::definition::Summary;

/// Callers ask about different sources at different times, so a version goes only once none has asked for this long.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);

/// By template id, since a name can be given to another template.
pub type VersionKey = (SmolStr, u64);

/// Each with the time when it was last asked for.
#[derive(Default)]
pub struct KnownVersions(Mutex<BTreeMap<VersionKey, (Summary, Instant)>>);

impl KnownVersions {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<VersionKey, (Summary, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &VersionKey) -> Option<Summary> {
        self.lock().get_mut(key).map(|(summary, asked)| {
            *asked = Instant::now();
            summary.clone()
        })
    }

    pub fn keep(&self, key: VersionKey, summary: Summary) {
        self.lock().insert(key, (summary, Instant::now()));
    }

    pub fn prune(&self) {
        self.lock().retain(|_, (_, asked)| asked.elapsed() < KEPT_FOR);
    }
}
