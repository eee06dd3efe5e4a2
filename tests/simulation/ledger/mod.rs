//! What everybody has asked for and done, as seen from outside the daemon.

mod account;
mod control;
mod sizes;
mod work;

pub use account::Account;
use minion_manager::{model::Settings, sim::Seconds};
pub use work::{Slot, is_usable};

use crate::excuse::Excuses;

/// Before anything happened, and safe to subtract from.
pub const NEVER: Seconds = Seconds::MIN / 2;

pub struct Ledger {
    pub settings: Settings,
    /// One for each group, in the world's order.
    pub accounts: Vec<Account>,
    pub excuses: Excuses,
    /// When the daemon was last down, or failed in a call that any group may have needed.
    pub hindered_at: Seconds,
    /// The same, leaving out what only AWS did.
    pub cut_off_at: Seconds,
    /// How long it is down after a crash, if the run says.
    pub restart_delay: Seconds,
    /// When somebody last marked running pods as not to be disrupted.
    pub pinned_at: Seconds,
    /// Since when, and whether spot is cheap in it.
    pub calm: Option<(Seconds, bool)>,
    /// The wish has been reached, so nothing more may be changed.
    pub settled: bool,
}

impl Ledger {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            accounts: Vec::new(),
            excuses: Excuses::default(),
            hindered_at: NEVER,
            cut_off_at: NEVER,
            restart_delay: 0,
            pinned_at: NEVER,
            calm: None,
            settled: false,
        }
    }

    pub fn hinder_until(&mut self, time: Seconds) {
        self.hindered_at = self.hindered_at.max(time);
    }

    /// The daemon can do nothing at all.
    pub fn cut_off_until(&mut self, time: Seconds) {
        self.cut_off_at = self.cut_off_at.max(time);
        self.hinder_until(time);
    }
}
