//! What was saved: the ledger added up over a `period` into a `statement`, which `words` and `report` then tell.

mod period;
mod report;
mod statement;
mod words;

pub use period::Period;
pub(crate) use period::{parse_day, parse_month};
pub use statement::{By, Statement};
pub(crate) use words::Amounts;
