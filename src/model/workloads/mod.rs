//! Pods and nodes as the scheduler sees them, and the workloads that the pods belong to. All of it is read only while
//! there is a node to replace.

mod controller;
mod facts;
mod flags;
mod host;
mod labels;
mod market;
mod notes;
mod obstacle;
mod resources;
mod tenant;

pub use controller::*;
pub use facts::*;
pub use flags::*;
pub use host::*;
pub use labels::*;
pub use market::*;
pub(crate) use notes::*;
pub use obstacle::*;
pub use resources::*;
pub use tenant::*;
