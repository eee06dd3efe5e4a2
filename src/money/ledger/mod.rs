//! The ledger of what each tagged group spent on each UTC day, and what it would have spent on-demand.
//!
//! The leader's `meter` counts from pass to pass, and its `writer` adds the counts to the stored `part`s.

pub(crate) mod figures;
mod meter;
pub(crate) mod part;
pub(crate) mod reader;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use meter::Meter;
pub use store::LedgerStore;
pub(crate) use writer::Writer;
