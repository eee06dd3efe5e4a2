//! Where the Pricing API is, and how fast it may be asked.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use aws_config::Region;
use aws_sdk_pricing::{Client, config::Builder};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use itertools::Itertools;

use crate::model::{Price, Product};

/// AWS allows an account a burst of 10 calls, and 5 a second after that.
const RATE: Quota = Quota::per_second(NonZeroU32::new(4).unwrap()).allow_burst(NonZeroU32::new(8).unwrap());

pub struct Pricing {
    pub settings: Builder,
    /// None where AWS has no Pricing endpoint.
    pub client: Option<Client>,
    pub limiter: DefaultDirectRateLimiter,
    /// Many prices take longer at that rate than a pass waits, and the next must not have to begin again.
    unclaimed: Mutex<BTreeMap<Product, (Option<Price>, Instant)>>,
}

impl Pricing {
    pub fn new(settings: Builder, endpoint_region: Option<&str>) -> Self {
        let client = |region: &str| Client::from_conf(settings.clone().region(Region::new(region.to_owned())).build());
        Self {
            client: endpoint_region.map(client),
            settings,
            limiter: RateLimiter::direct(RATE),
            unclaimed: Mutex::default(),
        }
    }

    pub fn unclaimed(&self) -> MutexGuard<'_, BTreeMap<Product, (Option<Price>, Instant)>> {
        self.unclaimed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct PriceList {
    /// None in GovCloud.
    pub endpoint_region: Option<&'static str>,
    /// None where we do not know it.
    currency: Option<&'static str>,
}

impl PriceList {
    pub fn of(region: &str) -> Self {
        let (endpoint_region, currency) = match region.split('-').collect_vec().as_slice() {
            ["cn", ..] => (Some("cn-northwest-1"), Some("CNY")),
            ["eusc", ..] => (Some("eusc-de-east-1"), None),
            [_, "iso", ..] => (Some("us-iso-east-1"), None),
            [_, "isob", ..] => (Some("us-isob-east-1"), None),
            [_, "isoe", ..] => (Some("eu-isoe-west-1"), None),
            [_, "isof", ..] => (Some("us-isof-south-1"), None),
            [_, _, _, _] => (None, None),
            ["eu" | "af" | "me" | "il", ..] => (Some("eu-central-1"), Some("USD")),
            ["ap", ..] => (Some("ap-south-1"), Some("USD")),
            _ => (Some("us-east-1"), Some("USD")),
        };
        Self { endpoint_region, currency }
    }

    /// Of prices by currency. Where ours is not known, only a single currency can be the one that spot is in.
    pub fn pick(&self, mut listed: BTreeMap<String, BTreeSet<Price>>) -> BTreeSet<Price> {
        match self.currency {
            Some(currency) => listed.remove(currency),
            None => listed.into_values().exactly_one().ok(),
        }
        .unwrap_or_default()
    }
}
