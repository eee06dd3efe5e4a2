//! What we would have saved on a past history: the files that tell it, and the figures and the page that come of it.

pub mod capacity;
mod input;
pub mod outcome;
pub mod prices;
pub mod report;

pub use input::InputError;
