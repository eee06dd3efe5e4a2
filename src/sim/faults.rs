//! What goes wrong between the daemon and the world.

use super::{Seconds, Trouble};

/// The chances are for each call.
pub struct Faults {
    pub rng: fastrand::Rng,
    pub throttle: f32,
    pub hang: f32,
    pub lose_reply: f32,
    /// Before or after a write.
    pub crash: f32,
    pub crash_at: Option<CrashPoint>,
    /// The leader's work is dropped while it waits for the reply, and begun again a second later with all that it remembers.
    pub cancel: f32,
    pub troubles: Vec<Trouble>,
    /// Every process dies after its first write that changes a group.
    pub crash_loop: bool,
    pub api_server_down_until: Seconds,
    pub prices_unreachable: bool,
    pub aws_writes_denied: bool,
    /// Pods can be listed, but not with their budgets.
    pub budgets_unreadable: bool,
    /// The writes that the daemon has tried, to AWS and to Kubernetes.
    pub writes: u32,
    /// The daemon is dead, and nothing more of its pass gets out.
    pub(super) crashed: bool,
    pub(super) cancelled: bool,
}

/// Around the write of this number, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrashPoint {
    Before(u32),
    After(u32),
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            rng: fastrand::Rng::with_seed(0),
            throttle: 0.0,
            hang: 0.0,
            lose_reply: 0.0,
            crash: 0.0,
            crash_at: None,
            cancel: 0.0,
            troubles: Vec::new(),
            crash_loop: false,
            api_server_down_until: 0,
            prices_unreachable: false,
            aws_writes_denied: false,
            budgets_unreadable: false,
            writes: 0,
            crashed: false,
            cancelled: false,
        }
    }
}
