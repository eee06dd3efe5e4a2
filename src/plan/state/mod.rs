//! What we remember of a group, in types that have no meaningless values, and its way to and from the stored record.

mod job;
mod jobs;
mod memory;
pub mod ownership;
pub mod recover;
mod wire;

pub use job::{Discard, Job, Lower, Removal, Retry, Sent, Stage, Standby, Surge, Undo};
pub use jobs::Jobs;
pub use memory::{Memo, State};
pub use wire::{blank, load, load_jobs, store};
