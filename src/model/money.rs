//! Markets and prices.

use std::{fmt, str::FromStr};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Market {
    Spot,
    OnDemand,
}

/// Dollars an hour. Never zero: AWS lists zero where it has no price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Price(Decimal);

impl Price {
    /// Far beyond any instance's price in either direction, and near enough that sums and ratios cannot overflow.
    const LEAST: Decimal = Decimal::from_parts(1, 0, 0, false, 8);
    const MOST: Decimal = Decimal::from_parts(1_000_000, 0, 0, false, 0);

    pub fn new(dollars: Decimal) -> Option<Self> {
        (Self::LEAST..=Self::MOST).contains(&dollars).then(|| Self(dollars.normalize()))
    }

    pub fn dollars(self) -> Decimal {
        self.0
    }

    pub fn percent_of(self, other: Self) -> Decimal {
        self.0 * Decimal::ONE_HUNDRED / other.0
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected dollars an hour, above zero, such as 0.096")]
pub struct NotAPrice;

impl FromStr for Price {
    type Err = NotAPrice;

    fn from_str(text: &str) -> Result<Self, NotAPrice> {
        text.parse().ok().and_then(Self::new).ok_or(NotAPrice)
    }
}

impl TryFrom<String> for Price {
    type Error = NotAPrice;

    fn try_from(text: String) -> Result<Self, NotAPrice> {
        text.parse()
    }
}

impl From<Price> for String {
    fn from(price: Price) -> Self {
        price.to_string()
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
