//! The planner's timing constants. Those that an operator can set are in [`crate::model::Settings`].

use crate::model::{SignedDuration, minutes, seconds};

/// How far Auto Scaling's reads are taken to lag its writes. Until then, not seeing a write proves nothing.
pub const READ_LAG: SignedDuration = seconds(10);

/// A new process needs this long to wait out its predecessor's write, repeat it, and see it.
pub const FIRST_TRY: SignedDuration = READ_LAG.saturating_mul(2);

/// A plan's lifetime, a call's, and the read lag: a write that was planned longer ago shows if it was made.
pub const LATEST_SHOWING: SignedDuration = seconds(70);

/// Longer than any call with its retries: a write that has not shown by then never will.
pub const WRITE_LIFETIME: SignedDuration = minutes(2);

/// A trial that finds no spot costs only a few calls, while each minute on on-demand costs money.
pub const LONGEST_SPOT_BACKOFF: SignedDuration = minutes(10);

/// After this many spot back-offs in a row, some six hours, spot is not about to return, and they grow a little longer:
/// a group that it never fills then makes fewer than a hundred trials a day.
pub const DROUGHT_BACKOFFS: u32 = 36;
pub const DROUGHT_BACKOFF: SignedDuration = minutes(15);

/// A control plane's trial terminates a node first, so it is made this many times less often.
pub const CONTROL_PLANE_BACKOFF_FACTOR: i32 = 10;

/// A failed replacement costs a launch or a round of evictions; once an hour is tolerable for as long as it takes.
pub const LONGEST_BACKOFF: SignedDuration = minutes(60);

/// An instance that has been without a node for this much longer than --join-timeout may have had one that somebody
/// deleted, and so is not ours to judge.
pub const NEVER_JOINED_MEMORY: SignedDuration = minutes(60);

/// Five heartbeats fit in the hook's timeout, so several may be lost. AWS allows a hundred in all.
pub const HEARTBEAT_INTERVAL: SignedDuration = seconds(60);

/// For this long after its warning is sent, an instance outlasts any write that is planned. It is counted from when the
/// warning is seen, which is later if the message has waited in the queue.
pub const SURE_TO_LAST: SignedDuration = minutes(2).saturating_sub(LATEST_SHOWING);

/// A warning comes two minutes ahead. An instance that outlives it by this much is not being reclaimed after all.
pub const WARNING_LIFETIME: SignedDuration = minutes(10);

/// Owners' tools commonly run daily, so reverts up to a day apart are one streak.
pub const REVERT_MEMORY: SignedDuration = minutes(25 * 60);
