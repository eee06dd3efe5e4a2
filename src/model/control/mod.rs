//! What lets an operator decide when nodes move.

mod notes;
mod requests;
mod window;

pub(crate) use notes::ControlNotes;
pub use requests::*;
pub use window::Window;
