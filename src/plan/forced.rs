//! The drain of a node that AWS is taking. The daemon makes it beside its passes, from these facts alone.

use crate::model::{GroupName, Marking, Pod, Role};

/// The cordon. The mark also remembers the warning, for the planner and for the next leader.
pub fn marking(group: GroupName) -> Marking {
    Marking { group, role: Role::Taken, draining: true }
}

/// The node's pods to evict now. Only budgets hold one back, and the API server keeps those.
pub fn to_evict(pods: &[Pod]) -> impl Iterator<Item = &Pod> {
    pods.iter().filter(|pod| pod.must_move() && !pod.terminating)
}
