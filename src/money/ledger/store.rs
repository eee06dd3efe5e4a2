//! Where the ledger is kept. `k8s` provides it for real, and `sim` in memory.

// Everything runs on one thread, so the futures need not be Send.
#![allow(async_fn_in_trait)]

use crate::model::{Fault, Revision};

/// Texts under names such as `2026-12-27-1`.
pub trait LedgerStore {
    async fn part_names(&self) -> Result<Vec<String>, Fault>;
    /// Always a fresh read.
    async fn part(&self, name: &str) -> Result<Option<(Revision, String)>, Fault>;
    /// Fails as outdated unless the part is still at `revision`, or with None does not exist.
    async fn save_part(&self, name: &str, text: String, revision: Option<&Revision>) -> Result<(), Fault>;
    async fn delete_part(&self, name: &str) -> Result<(), Fault>;
    /// Where an operator finds the part.
    fn locate_part(&self, name: &str) -> String;
}
