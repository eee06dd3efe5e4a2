//! On-demand list prices, from the Pricing API.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_pricing::types::{Filter, FilterType};
use itertools::Itertools;
use serde::Deserialize;

use super::{
    Aws,
    calls::{Call, ask_each, each_page},
    ec2::Billing,
    faults,
};
use crate::{
    model::{Answer, Fault, FaultKind, Price, Product},
    reconcile::Answers,
};

pub const GET_PRODUCTS: Call = Call("pricing:GetProducts");

/// Where a region's prices are asked for. Any endpoint of a partition has the prices of all its regions.
#[derive(Clone, Copy)]
pub struct PriceList {
    pub endpoint_region: &'static str,
    currency: &'static str,
}

impl PriceList {
    pub fn of(region: &str) -> Option<Self> {
        let (endpoint_region, currency) = match region.split('-').collect_vec().as_slice() {
            ["cn", ..] => ("cn-northwest-1", "CNY"),
            // GovCloud and the isolated and sovereign partitions.
            ["eusc", ..] | [_, _, _, _] => return None,
            ["eu" | "af" | "me" | "il", ..] => ("eu-central-1", "USD"),
            ["ap", ..] => ("ap-south-1", "USD"),
            _ => ("us-east-1", "USD"),
        };
        Some(Self { endpoint_region, currency })
    }
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    terms: Terms,
}

#[derive(Default, Deserialize)]
struct Terms {
    #[serde(default, rename = "OnDemand")]
    on_demand: BTreeMap<String, Term>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    price_per_unit: BTreeMap<String, String>,
}

pub async fn prices(aws: &Aws, products: &[Product]) -> Answers<Product, Price> {
    ask_each(products, async |product| price(aws, product).await).await
}

pub async fn price(aws: &Aws, product: &Product) -> Answer<Price> {
    let Some(Billing { operation, .. }) = Billing::of(product.platform) else { return Ok(None) };
    let instance_type = product.instance_type.as_str();
    let mut prices = listed(aws, instance_type, operation, "Shared").await?;
    // Bare metal is never shared, and may be listed only as dedicated.
    if prices.is_empty() && instance_type.contains(".metal") {
        prices = listed(aws, instance_type, operation, "Dedicated").await?;
    }
    prices.into_iter().at_most_one().map_err(|prices| {
        let (prices, platform) = (prices.take(3).join(", "), product.platform);
        let cause = format!("lists several prices for {instance_type} on {platform} ({prices})");
        Fault::new(FaultKind::Refused, format!("{GET_PRODUCTS} {cause}; --ignore-prices follows the tags alone"))
    })
}

pub fn endpoint(aws: &Aws) -> Result<&(aws_sdk_pricing::Client, PriceList), Fault> {
    aws.clients.pricing.as_ref().ok_or_else(|| {
        let text = format!("AWS has no Pricing API for {}; pass --ignore-prices to follow the tags alone", aws.region);
        Fault::new(FaultKind::Refused, text)
    })
}

async fn listed(aws: &Aws, instance_type: &str, operation: &str, tenancy: &str) -> Result<BTreeSet<Price>, Fault> {
    let (client, PriceList { currency, .. }) = endpoint(aws)?;
    let filters = [
        ("regionCode", aws.region()),
        ("instanceType", instance_type),
        ("operation", operation),
        ("tenancy", tenancy),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
    ];
    let filter = |(field, value)| Filter::builder().r#type(FilterType::TermMatch).field(field).value(value).build();
    let filters = filters.into_iter().flat_map(filter).collect();
    let request = client.get_products().service_code("AmazonEC2").set_filters(Some(filters));
    let mut prices = BTreeSet::new();
    each_page(async |token| {
        let page = aws.calls.send(GET_PRODUCTS, request.clone().set_next_token(token).send()).await.map_err(advise)?;
        for text in page.price_list() {
            let document: Document = serde_json::from_str(text).map_err(|_| faults::unreadable(GET_PRODUCTS))?;
            let dimensions = document.terms.on_demand.values().flat_map(|term| term.price_dimensions.values());
            prices.extend(dimensions.filter_map(|d| d.price_per_unit.get(*currency)?.parse::<Price>().ok()));
        }
        Ok(page.next_token)
    })
    .await?;
    Ok(prices)
}

fn advise(mut fault: Fault) -> Fault {
    if fault.kind == FaultKind::Transient {
        fault.text.push_str("; where the Pricing API cannot be reached, pass --ignore-prices");
    }
    fault
}
