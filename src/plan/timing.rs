//! The planner's timing constants. Those that an operator can set are in [`crate::model::Settings`].

use crate::model::{SignedDuration, minutes, seconds};

/// How far Auto Scaling's reads are taken to lag its writes. Until then, not seeing a write proves nothing.
pub const READ_LAG: SignedDuration = seconds(10);

/// A new process needs this long to wait out its predecessor's write, repeat it, and see it.
pub const FIRST_TRY: SignedDuration = READ_LAG.saturating_mul(2);

/// Longer than any call with its retries: a write that has not shown by then never will.
pub const WRITE_LIFETIME: SignedDuration = minutes(2);

/// A fruitless trial costs only a few calls, while each minute on on-demand costs money.
pub const LONGEST_HOLD: SignedDuration = minutes(10);

/// After this many holds in a row, some six hours, spot is not about to return, and holds grow a little longer: a group
/// that it never fills then makes fewer than a hundred trials a day.
pub const DROUGHT_STRIKES: u32 = 36;
pub const DROUGHT_HOLD: SignedDuration = minutes(15);

/// A control plane's trial terminates a node first, so it is made this many times less often.
pub const CONTROL_PLANE_HOLD_FACTOR: i32 = 10;

/// A failed replacement costs a launch or a round of evictions; once an hour is tolerable for as long as it takes.
pub const LONGEST_BACKOFF: SignedDuration = minutes(60);

/// Five heartbeats fit in the hook's timeout, so several may be lost. AWS allows a hundred in all.
pub const HEARTBEAT_INTERVAL: SignedDuration = seconds(60);

/// A warning comes two minutes ahead. An instance that outlives it by this much is not being reclaimed after all.
pub const WARNING_LIFETIME: SignedDuration = minutes(10);

/// Owners' tools commonly run daily, so reverts up to a day apart are one streak.
pub const REVERT_MEMORY: SignedDuration = minutes(25 * 60);
