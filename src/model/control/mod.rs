//! What lets an operator decide when nodes move.

mod requests;
mod window;

pub use requests::*;
pub use window::Window;
