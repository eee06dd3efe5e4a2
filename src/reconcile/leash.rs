//! A group whose write to AWS hangs must not hold up the other groups' passes. Its writes go on beside them, and the
//! group is not planned again until they have ended.

use std::cell::Cell;

use crate::model::{Fault, FaultKind};

/// What a pass and one group's writes know of each other.
#[derive(Default)]
pub(super) struct Leash {
    calls_to_aws: Cell<usize>,
    is_left_behind: Cell<bool>,
    has_ended: Cell<bool>,
}

impl Leash {
    pub async fn while_calling_aws<T>(&self, call: impl Future<Output = T>) -> T {
        self.calls_to_aws.update(|calls| calls + 1);
        let reply = call.await;
        self.calls_to_aws.update(|calls| calls - 1);
        reply
    }

    /// False unless they are waiting for AWS: other plans must know the outcome of an eviction, or of saving a record.
    pub fn leave_behind(&self) -> bool {
        self.is_left_behind.set(self.calls_to_aws.get() > 0);
        self.is_left_behind.get()
    }

    /// Before a write that other groups' plans must know of.
    pub fn check_pass_waits(&self) -> Result<(), Fault> {
        match self.is_left_behind.get() {
            true => Err(Fault::new(FaultKind::Outdated, "AWS was so slow that the other groups have gone ahead")),
            false => Ok(()),
        }
    }

    pub fn end(&self) {
        self.has_ended.set(true);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }
}
