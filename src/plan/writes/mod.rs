//! What goes with the writes that the steps have decided on (protection, max, marks and clean-up), and their order.

pub mod cleanup;
pub mod marks;
pub mod max;
pub mod order;
pub mod protection;
