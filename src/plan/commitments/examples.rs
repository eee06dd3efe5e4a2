//! Commitments and instances in a few words, for the tests.

use itertools::Itertools;
use rust_decimal::Decimal;

use crate::model::{Commitments, Platform, Price, Product, Reservation, SavingsPlan, Tenancy, Usage};

const LIST_CENTS: [(&str, i64); 4] = [("m5.large", 10), ("m5.xlarge", 20), ("m5.4xlarge", 80), ("c5.large", 8)];
const WINDOWS_CENTS: i64 = 10;

/// A type, then any of: a zone of one letter, `windows`, `dedicated`.
pub fn usage(text: &str) -> Usage {
    let words = text.split(' ').collect_vec();
    let platform = if words.contains(&"windows") { Platform::Windows } else { Platform::Linux };
    Usage {
        product: Product { instance_type: words[0].into(), platform },
        tenancy: if words.contains(&"dedicated") { Tenancy::Dedicated } else { Tenancy::Shared },
        zone: words.iter().find(|word| word.len() == 1).map(|zone| (*zone).into()),
    }
}

pub fn list_price(product: &Product) -> Option<Price> {
    price(product, 100)
}

fn price(product: &Product, percent: i64) -> Option<Price> {
    let (_, cents) = LIST_CENTS.iter().find(|(name, _)| *name == product.instance_type.as_str())?;
    let licence = if product.platform == Platform::Windows { WINDOWS_CENTS } else { 0 };
    Price::new(Decimal::new(cents * percent + licence * 100, 4))
}

/// `2 m5.large a` is a reservation, `$1` a Compute plan at 70% of list, and `$1 m5` an EC2 Instance plan at 60%.
pub fn commitments(bought: &[&str]) -> Commitments {
    let mut all = Commitments { metal_vcpus: [("m5.metal".into(), 96)].into(), ..Commitments::default() };
    for text in bought {
        let (amount, rest) = text.split_once(' ').unwrap_or((text, ""));
        if let Some(dollars) = amount.strip_prefix('$') {
            let products = LIST_CENTS.iter().cartesian_product([Platform::Linux, Platform::Windows]);
            let rates = products.map(|((name, _), platform)| {
                let product = Product { instance_type: (*name).into(), platform };
                let rate = price(&product, if rest.is_empty() { 70 } else { 60 }).unwrap();
                ((product, Tenancy::Shared), rate)
            });
            let family = (!rest.is_empty()).then(|| rest.into());
            all.plans.push(SavingsPlan { family, hourly: dollars.parse().unwrap(), rates: rates.collect(), end: None });
        } else {
            let Usage { product, tenancy, zone } = usage(rest);
            all.reservations.push(Reservation { product, tenancy, zone, count: amount.parse().unwrap(), end: None });
        }
    }
    all
}
