//! What spot would save, from what AWS alone can tell: each `group` by itself, and the `whole` less idle commitments.

mod group;
mod prices;
mod report;
#[cfg(test)]
mod tests;
mod whole;

pub(crate) use group::Account;
pub(crate) use prices::weighted_means;
pub(crate) use whole::Estimate;
