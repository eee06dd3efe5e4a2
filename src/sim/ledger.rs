//! The ledger's parts, in memory.

use super::{World, trouble::Call};
use crate::{
    model::{Fault, FaultKind, Revision},
    money::LedgerStore,
};

/// What a ConfigMap can hold.
const MOST_BYTES: usize = 1024 * 1024;

impl LedgerStore for World {
    async fn part_names(&self) -> Result<Vec<String>, Fault> {
        self.read(Call::Records, |state| state.ledger.keys().cloned().collect()).await
    }

    async fn part(&self, name: &str) -> Result<Option<(Revision, String)>, Fault> {
        self.read(Call::Records, |state| state.ledger.get(name).cloned()).await
    }

    async fn save_part(&self, name: &str, text: String, revision: Option<&Revision>) -> Result<(), Fault> {
        self.alter(Call::Save, None, |state| {
            if state.ledger.get(name).map(|(revision, _)| revision) != revision {
                return Err(Fault::new(FaultKind::Outdated, "the part has changed"));
            }
            if text.len() > MOST_BYTES {
                return Err(Fault::new(FaultKind::Refused, "the part is too large"));
            }
            state.ledger.insert(name.into(), (state.faults.writes.to_string().into(), text));
            Ok(())
        })
        .await
    }

    async fn delete_part(&self, name: &str) -> Result<(), Fault> {
        self.alter(Call::Save, None, |state| {
            state.ledger.remove(name);
            Ok(())
        })
        .await
    }

    fn locate_part(&self, name: &str) -> String {
        format!("the ledger's part {name}")
    }
}
