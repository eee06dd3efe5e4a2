//! Spot prices, present and past.

use std::{collections::BTreeMap, time::SystemTime};

use itertools::Itertools;

use super::{
    Aws,
    calls::{Call, ask_in_batches, each_page},
    ec2::{Billing, MOST_FILTER_VALUES, one_of},
    timestamp,
};
use crate::{
    model::{Fault, InstanceType, Platform, Price, Product, Timestamp, Zone, ZonePrices},
    reconcile::Answers,
};

pub const DESCRIBE_SPOT_PRICES: Call = Call("ec2:DescribeSpotPriceHistory");

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    at: Timestamp,
    instance_type: InstanceType,
    zone: Zone,
    /// None where AWS lists zero.
    price: Option<Price>,
}

impl Aws {
    /// Oldest first. Each zone starts with the price that held at `since`, which was set before it.
    pub async fn spot_history(
        &self,
        product: &Product,
        since: Timestamp,
    ) -> Result<Vec<(Timestamp, Zone, Price)>, Fault> {
        let changes = changes(self, product.platform, &[&product.instance_type], since.into()).await?;
        Ok(changes.into_iter().filter_map(|change| Some((change.at, change.zone, change.price?))).collect())
    }
}

pub async fn prices(aws: &Aws, products: &[Product]) -> Answers<Product, ZonePrices> {
    let mut answers = Vec::with_capacity(products.len());
    for platform in products.iter().map(|product| product.platform).sorted().dedup() {
        let products = products.iter().filter(|product| product.platform == platform).cloned().collect_vec();
        let ask = async |batch: &[Product]| current(aws, platform, batch).await;
        answers.extend(ask_in_batches(&products, MOST_FILTER_VALUES, ask).await);
    }
    answers
}

async fn current(aws: &Aws, platform: Platform, products: &[Product]) -> Result<BTreeMap<Product, ZonePrices>, Fault> {
    let types = products.iter().map(|product| &product.instance_type).collect_vec();
    let mut prices = BTreeMap::<_, ZonePrices>::new();
    for Change { instance_type, zone, price, .. } in changes(aws, platform, &types, SystemTime::now()).await? {
        let zones = prices.entry(Product { instance_type, platform }).or_default();
        match price {
            Some(price) => zones.insert(zone, price),
            None => zones.remove(&zone),
        };
    }
    prices.retain(|_, zones| !zones.is_empty());
    Ok(prices)
}

/// Oldest first. AWS adds the last change before `since`, and keeps no order.
async fn changes(
    aws: &Aws,
    platform: Platform,
    types: &[&InstanceType],
    since: SystemTime,
) -> Result<Vec<Change>, Fault> {
    let Some(Billing { spot_product, .. }) = Billing::of(platform) else { return Ok(Vec::new()) };
    let request = (aws.clients.ec2.describe_spot_price_history())
        .filters(one_of("instance-type", types))
        .product_descriptions(spot_product)
        .product_descriptions(format!("{spot_product} (Amazon VPC)"))
        .start_time(since.into());
    let mut changes = Vec::new();
    each_page(async |token| {
        let page = aws.calls.send(DESCRIBE_SPOT_PRICES, request.clone().set_next_token(token).send()).await?;
        changes.extend(page.spot_price_history().iter().filter_map(|row| {
            Some(Change {
                at: timestamp(row.timestamp()?)?,
                instance_type: row.instance_type()?.as_str().into(),
                zone: row.availability_zone()?.into(),
                price: row.spot_price()?.parse().ok(),
            })
        }));
        Ok(page.next_token)
    })
    .await?;
    changes.sort();
    changes.dedup();
    Ok(changes)
}
