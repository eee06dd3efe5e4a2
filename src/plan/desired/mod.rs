//! What a group should become: its market, types and on-demand share, and which nodes are due, and why.

mod committed;
pub mod due;
mod failures;
mod goal;
mod market;
pub mod mode;
pub mod operator;
pub mod retreat;
pub mod shortage;
pub mod trial;
mod types;

pub use goal::Goal;
pub use market::ask_for_running_costs;
pub use mode::Mode;
