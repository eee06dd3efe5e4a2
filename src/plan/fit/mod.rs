//! Whether pods fit on other nodes, by the scheduler's hard rules. It knows nothing of groups or drains.

mod neighbours;
mod search;
mod site;
#[cfg(test)]
mod tests;

pub use search::Scene;
pub use site::{Mover, Site};
