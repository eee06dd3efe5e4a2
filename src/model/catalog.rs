//! What AWS says about launch settings, images, instance types and prices.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use smol_str::SmolStr;

use super::{Digest, ImageId, InstanceType, Market, Price, Source, Zone};

/// What we need to know of a launch configuration or a template version. User data never leaves the adapter.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    /// With any alias resolved to a version number.
    pub source: Source,
    pub instance_type: Option<InstanceType>,
    /// None for an SSM alias.
    pub image: Option<ImageId>,
    pub purchase: Purchase,
    /// It targets a capacity reservation or a capacity block.
    pub reserved: bool,
    /// Of everything but the name, the market options and our own tags: nodes of equal content are equally up to date.
    pub content: Digest,
    /// Of everything but the name.
    pub exact: Digest,
    /// For a copy of ours, what it stands in for.
    pub origin: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purchase {
    OnDemand,
    Spot { max_price: Option<Price> },
}

impl Purchase {
    pub fn market(self) -> Market {
        match self {
            Self::OnDemand => Market::OnDemand,
            Self::Spot { .. } => Market::Spot,
        }
    }

    pub fn max_price(self) -> Option<Price> {
        match self {
            Self::OnDemand => None,
            Self::Spot { max_price } => max_price,
        }
    }
}

/// The operating system, as far as it changes a price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Platform {
    #[default]
    Linux,
    Windows,
    RedHat,
    Suse,
    UbuntuPro,
    /// One that we cannot price, such as Windows with SQL Server.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Product {
    pub instance_type: InstanceType,
    pub platform: Platform,
}

pub type ZonePrices = BTreeMap<Zone, Price>;

/// Of the zones that have a value. A group spreads its nodes evenly, so this is what one of them can expect.
pub(crate) fn mean_over_zones(zones: &[Zone], value: impl Fn(&Zone) -> Option<Decimal>) -> Option<Decimal> {
    let (sum, count) =
        zones.iter().filter_map(value).fold((Decimal::ZERO, 0), |(sum, count), value| (sum + value, count + 1));
    sum.checked_div(count.into())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub architecture: SmolStr,
    pub platform: Platform,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeInfo {
    pub architectures: Vec<SmolStr>,
    pub vcpus: u32,
    pub memory_mib: u64,
    pub gpus: u32,
    /// As many as its network interfaces have addresses for.
    pub pods: u32,
}
