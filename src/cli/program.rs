//! The name under which the program is run.

pub const PROGRAM: &str = env!("CARGO_PKG_NAME");
