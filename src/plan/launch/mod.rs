//! Changing what a group launches: copies, overrides and the on-demand split.

mod mixed;
mod plain;
mod split;
mod switch;
mod target;
mod wanted;

pub use split::describes_fleet;
pub use switch::{foresee_restore, is_restored, restore, switch};
pub use wanted::target;
