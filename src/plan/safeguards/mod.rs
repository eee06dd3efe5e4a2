//! The rules for workloads, applied to a group: what the gate, a drain and a preview ask of them, and what they remember.

mod awaited;
mod drainage;
mod labels;
mod obstruction;

pub use awaited::{awaiting, follow, forget_blocks};
pub use drainage::{Drainage, begin_drain, hook_awaits_volumes, note_claims, yet_to_leave};
pub use labels::market_labels;
pub use obstruction::{
    Obstruction, Successor, binding_pods, hindrance, impacts, moves, obstruction, occupancy, unprepared,
};
