//! Other instance types that keep a group on spot while its owner's type is dry.
//!
//! `suitable` says which types could stand in, `candidates` gathers the facts for that, `list` picks among them by
//! price, `bars` keeps out those that did not join, and `reference` says which price a node's saving is measured by.

pub(super) mod bars;
mod candidates;
mod list;
mod reference;
mod suitable;

pub(super) use candidates::hint;
#[cfg(feature = "live")]
pub(crate) use candidates::listed_entries;
pub(super) use list::StandIns;
pub(super) use reference::ask_for_reference;
pub(crate) use reference::list_price;
#[cfg(feature = "live")]
pub(crate) use reference::reference_type;
#[cfg(feature = "live")]
pub(crate) use suitable::{Needs, sift};
