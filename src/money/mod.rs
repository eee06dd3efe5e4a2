//! What spot would save (`estimate`), and what it has saved (`ledger` and `savings`). All of it is at list prices.

pub(crate) mod estimate;
pub(crate) mod ledger;
pub mod savings;

pub use ledger::LedgerStore;

pub(crate) const LIST_PRICES: &str =
    "All figures are at list prices, not billed: they leave out discounts, credits and tax, and cover instances only.";
