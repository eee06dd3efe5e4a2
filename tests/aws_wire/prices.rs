//! Spot and on-demand prices.

use std::{sync::Arc, time::Instant};

use minion_manager::{model::*, reconcile::Cloud};
use serde_json::json;

use crate::{
    server::{Reply, Request, Server},
    xml::items,
};

fn product(instance_type: &str, platform: Platform) -> Product {
    Product { instance_type: instance_type.into(), platform }
}

fn linux(instance_type: &str) -> Product {
    product(instance_type, Platform::Linux)
}

fn price(text: &str) -> Price {
    text.parse().unwrap()
}

/// Two pages of Linux prices in no order, and one price for Windows.
async fn spot_market() -> Server {
    Server::new(|request| {
        let (rows, next): (&[_], _) = match (request.get("ProductDescription.1"), request.get("NextToken")) {
            (Some("Windows"), _) => (&[("a", 1, "0.2")], ""),
            (_, None) => (&[("a", 3, "0.030"), ("b", 1, "0.05"), ("c", 4, "0.000000")], "more"),
            _ => (&[("a", 2, "0.09"), ("b", 5, "0.04"), ("c", 1, "0.01")], ""),
        };
        let rows = rows.iter().map(|(zone, day, price)| {
            format!(
                "<instanceType>m5.large</instanceType><availabilityZone>{zone}</availabilityZone>
                 <spotPrice>{price}</spotPrice><timestamp>2026-01-0{day}T00:00:00.000Z</timestamp>"
            )
        });
        Reply::Xml(format!("{}<nextToken>{next}</nextToken>", items("spotPriceHistorySet", rows)))
    })
    .await
}

#[tokio::test]
async fn the_newest_spot_price_of_each_zone_counts_with_one_paged_call_a_platform() {
    let server = spot_market().await;
    let (products, expected): (Vec<_>, Vec<_>) = [
        (linux("m5.large"), Some([("a".into(), price("0.03")), ("b".into(), price("0.04"))].into())),
        (linux("m5.typo"), None),
        (product("m5.large", Platform::Windows), Some([("a".into(), price("0.2"))].into())),
        (product("m5.large", Platform::Other), None),
    ]
    .into_iter()
    .map(|(product, prices)| (product.clone(), (product, Ok(prices))))
    .unzip();
    assert_eq!(server.aws.spot_prices(&products).await, expected);
    let requests = server.requests();
    assert_eq!(requests.len(), 3);
    assert_eq!(requests[0].values("Filter."), ["instance-type", "m5.large", "m5.typo"]);
    assert_eq!(requests[0].values("ProductDescription."), ["Linux/UNIX", "Linux/UNIX (Amazon VPC)"]);
}

#[tokio::test]
async fn spot_history_comes_oldest_first() {
    let server = spot_market().await;
    let history = server.aws.spot_history(&linux("m5.large"), "2026-01-02T00:00:00Z".parse().unwrap()).await.unwrap();
    let history: Vec<_> = history.iter().map(|(_, zone, price)| format!("{zone} {price}")).collect();
    assert_eq!(history, ["b 0.05", "c 0.01", "a 0.09", "a 0.03", "b 0.04"]);
    assert_eq!(server.requests()[0].get("StartTime"), Some("2026-01-02T00:00:00Z"));
}

fn filter<'a>(request: &'a Request, field: &str) -> &'a str {
    let filters = request.json["Filters"].as_array().unwrap();
    filters.iter().find(|filter| filter["Field"] == field).unwrap()["Value"].as_str().unwrap()
}

fn price_list(currency: &str, prices: &[&str]) -> Reply {
    let term =
        |price| json!({ "sku.term": { "priceDimensions": { "rate": { "pricePerUnit": { currency: price } } } } });
    let listed = prices.iter().map(|price| json!({ "terms": { "OnDemand": term(*price), "Reserved": term("0.01") } }));
    let reserved_only = json!({ "terms": { "Reserved": term("0.01") } });
    Reply::Json(json!({ "PriceList": listed.chain([reserved_only]).map(|item| item.to_string()).collect::<Vec<_>>() }))
}

#[tokio::test]
async fn an_on_demand_price_is_the_one_that_is_not_zero() {
    let server = Server::new(|request| {
        assert_eq!((filter(request, "capacitystatus"), filter(request, "marketoption")), ("Used", "OnDemand"));
        let prices: &[_] = match ["instanceType", "operation", "tenancy"].map(|field| filter(request, field)) {
            ["m5.large", "RunInstances", "Shared"] => &["0.0000000000", "0.0960000000", "0.096"],
            ["m5.large", "RunInstances:0002", "Shared"] => &["0.188"],
            ["m5.metal", _, "Dedicated"] => &["4.608"],
            ["c5.large", ..] => &["0.085", "0.09"],
            _ => &[],
        };
        price_list("USD", prices)
    })
    .await;
    let (products, expected): (Vec<_>, Vec<_>) = [
        (linux("m5.large"), Ok(Some(price("0.096")))),
        (product("m5.large", Platform::Windows), Ok(Some(price("0.188")))),
        (product("m5.large", Platform::Other), Ok(None)),
        (linux("c5.large"), Err(FaultKind::Refused)),
        (linux("m5.typo"), Ok(None)),
        (linux("m5.metal"), Ok(Some(price("4.608")))),
    ]
    .into_iter()
    .unzip();
    let answers = server.aws.on_demand_prices(&products).await;
    assert_eq!(answers.into_iter().map(|(_, answer)| answer.map_err(|f| f.kind)).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn each_region_asks_the_nearest_endpoint_of_its_partition() {
    for (region, endpoint, currency) in [
        ("us-west-2", "us-east-1", "USD"),
        ("eu-north-1", "eu-central-1", "USD"),
        ("ap-northeast-1", "ap-south-1", "USD"),
        ("cn-north-1", "cn-northwest-1", "CNY"),
        ("eusc-de-east-1", "eusc-de-east-1", "EUR"),
        ("us-iso-west-1", "us-iso-east-1", "USD"),
        ("us-isob-east-1", "us-isob-east-1", "USD"),
        ("eu-isoe-west-1", "eu-isoe-west-1", "GBP"),
        ("us-isof-east-1", "us-isof-south-1", "USD"),
    ] {
        let server = Server::with(Some(region), Arc::new(|| true), |_| price_list(currency, &["0.5"])).await.unwrap();
        assert_eq!(server.aws.on_demand_prices(&[linux("m5.large")]).await[0].1, Ok(Some(price("0.5"))));
        let request = server.requests().remove(0);
        assert_eq!((request.region.as_str(), filter(&request, "regionCode")), (endpoint, region));
    }
}

#[tokio::test]
async fn govcloud_has_no_prices_and_says_what_to_do() {
    let server = Server::with(Some("us-gov-west-1"), Arc::new(|| true), |_| Reply::empty()).await.unwrap();
    let fault = server.aws.on_demand_prices(&[linux("m5.large")]).await.remove(0).1.unwrap_err();
    assert!(fault.text.contains("--ignore-prices"), "{fault}");
    assert!(server.requests().is_empty());
    assert!(server.aws.probe_rights().await.contains(&("pricing:GetProducts", Err(fault))));
}

#[tokio::test]
async fn an_unreachable_price_list_is_not_asked_for_every_type() {
    let server = Server::new(|_| Reply::Lost).await;
    let products: Vec<_> = (0..40).map(|n| linux(&format!("m{n}.large"))).collect();
    let answers = server.aws.on_demand_prices(&products).await;
    assert!(answers.iter().map(|(product, _)| product).eq(&products));
    assert!(answers.iter().all(|(_, answer)| answer.as_ref().is_err_and(|f| f.text.contains("--ignore-prices"))));
    assert_eq!(server.observed().len(), 5);
}

#[tokio::test]
async fn two_currencies_give_no_price_where_we_do_not_know_ours() {
    let both =
        json!({"terms": {"OnDemand": {"t": {"priceDimensions": {"r": {"pricePerUnit": {"EUR": "1", "USD": "2"}}}}}}});
    for (region, expected) in [("eusc-de-east-1", None), ("eu-west-1", Some(price("2")))] {
        let list = json!({"PriceList": [both.to_string()]});
        let server = Server::with(Some(region), Arc::new(|| true), move |_| Reply::Json(list.clone())).await.unwrap();
        assert_eq!(server.aws.on_demand_prices(&[linux("m5.large")]).await[0].1, Ok(expected));
    }
}

#[tokio::test]
async fn a_forbidden_pricing_region_names_the_flag_that_picks_another() {
    let server = Server::new(|request| match request.region.as_str() {
        "us-east-1" => price_list("USD", &["0.5"]),
        _ => {
            Reply::refusal("AccessDeniedException", "Not authorized, with an explicit deny in a service control policy")
        }
    })
    .await;
    let fault = server.aws.on_demand_prices(&[linux("m5.large")]).await.remove(0).1.unwrap_err();
    assert!(["organisation", "--pricing-region", "--ignore-prices"].iter().all(|words| fault.text.contains(words)));
    let aws = server.aws.clone().with_pricing_region(Some("us-east-1"));
    assert_eq!(aws.on_demand_prices(&[linux("m5.large")]).await[0].1, Ok(Some(price("0.5"))));
    assert_eq!(filter(&server.requests()[1], "regionCode"), "eu-west-1");
}

#[tokio::test]
async fn throttling_is_no_reason_to_ignore_prices() {
    let server = Server::new(|_| Reply::refusal("ThrottlingException", "Rate exceeded")).await;
    let fault = server.aws.on_demand_prices(&[linux("m5.large")]).await.remove(0).1.unwrap_err();
    assert_eq!(fault.text, "pricing:GetProducts was throttled");
}

#[tokio::test]
async fn prices_are_asked_for_within_the_allowance_and_an_interrupted_read_goes_on() {
    let (began, (answered, mut answers)) = (Instant::now(), tokio::sync::watch::channel(0));
    let server = Server::new(move |_| {
        answered.send_modify(|count| *count += 1);
        price_list("USD", &["0.5"])
    })
    .await;
    let products: Vec<_> = (0..12).map(|n| linux(&format!("m{n}.large"))).collect();
    tokio::select! {
        _ = server.aws.on_demand_prices(&products) => panic!("the read was not interrupted"),
        _ = answers.wait_for(|count| *count > 5) => {}
    }
    let answers = server.aws.on_demand_prices(&products).await;
    assert!(answers.iter().all(|(_, answer)| *answer == Ok(Some(price("0.5")))));
    let requests = server.requests();
    assert_eq!(requests.iter().filter(|request| filter(request, "instanceType") == "m0.large").count(), 1);
    assert!(requests.len() as f64 <= 10.0 + 4.0 * began.elapsed().as_secs_f64());
}
