//! On-demand list prices, from the Pricing API.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use aws_sdk_pricing::{
    Client,
    types::{Filter, FilterType},
};
use itertools::Itertools;
use serde::Deserialize;

use super::{
    Aws,
    calls::{Call, ask_each, each_page},
    ec2::Billing,
    faults,
    pricing::PriceList,
};
use crate::{
    model::{Answer, Fault, FaultKind, Price, Product},
    reconcile::Answers,
};

pub const GET_PRODUCTS: Call = Call("pricing:GetProducts");

/// How long an answer waits for a caller who was interrupted to ask again.
const UNCLAIMED_FOR: Duration = Duration::from_secs(10 * 60);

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
    aws.pricing.unclaimed().retain(|_, (_, read)| read.elapsed() < UNCLAIMED_FOR);
    let answers = ask_each(products, async |product| {
        let known = aws.pricing.unclaimed().get(product).copied();
        if let Some((price, _)) = known {
            return Ok(price);
        }
        let price = price(aws, product).await?;
        aws.pricing.unclaimed().insert(product.clone(), (price, Instant::now()));
        Ok(price)
    });
    let answers = answers.await;
    aws.pricing.unclaimed().retain(|product, _| !products.contains(product));
    answers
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

pub fn endpoint(aws: &Aws) -> Result<&Client, Fault> {
    aws.pricing.client.as_ref().ok_or_else(|| {
        let text = format!("AWS has no Pricing API for {}; pass --ignore-prices to follow the tags alone", aws.region);
        Fault::new(FaultKind::Refused, text)
    })
}

async fn listed(aws: &Aws, instance_type: &str, operation: &str, tenancy: &str) -> Result<BTreeSet<Price>, Fault> {
    let client = endpoint(aws)?;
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
    let mut prices = BTreeMap::<_, BTreeSet<_>>::new();
    each_page(async |token| {
        aws.pricing.limiter.until_ready().await;
        let page = aws.calls.send(GET_PRODUCTS, request.clone().set_next_token(token).send()).await?;
        for text in page.price_list() {
            let document: Document = serde_json::from_str(text).map_err(|_| faults::unreadable(GET_PRODUCTS))?;
            let dimensions =
                document.terms.on_demand.into_values().flat_map(|term| term.price_dimensions.into_values());
            for (currency, price) in dimensions.flat_map(|dimension| dimension.price_per_unit) {
                prices.entry(currency).or_default().extend(price.parse::<Price>());
            }
        }
        Ok(page.next_token)
    })
    .await?;
    Ok(PriceList::of(aws.region()).pick(prices))
}
