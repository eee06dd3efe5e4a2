//! With no prices given: the real SDK against a server on loopback.

use std::{collections::BTreeMap, net::TcpListener, sync::mpsc, thread};

use axum::{Router, http::StatusCode, routing::post};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::Folder;

const ONE_DAY: [i64; 2] = [1, 2];
const FLAGS: &str = "--nodes 2 --region eu-west-1";

/// Spot is a dollar at each of `days_ago`. Pricing refuses without an on-demand price. Also gives the requests' bodies.
fn stand_in(days_ago: &'static [i64], on_demand: Option<&'static str>) -> (Folder, mpsc::Receiver<String>) {
    let (log, requests) = mpsc::channel();
    let answer = move |body: String| async move {
        log.send(body.clone()).ok();
        if body.contains("Action=DescribeSpotPriceHistory") {
            return (StatusCode::OK, spot_history(days_ago));
        }
        let Some(price) = on_demand else {
            return (StatusCode::BAD_REQUEST, json!({"__type": "AccessDeniedException", "message": "no"}).to_string());
        };
        let terms = json!({"OnDemand": {"term": {"priceDimensions": {"rate": {"pricePerUnit": {"USD": price}}}}}});
        (StatusCode::OK, json!({"PriceList": [json!({"terms": terms}).to_string()]}).to_string())
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut folder = Folder::new();
    folder.endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, Router::new().route("/", post(answer))).await
        })
    });
    (folder, requests)
}

fn spot_history(days_ago: &[i64]) -> String {
    let now = Timestamp::now();
    let row = |days: &i64| {
        let time = now - SignedDuration::from_hours(24 * days);
        format!(
            "<item><instanceType>m5.large</instanceType><availabilityZone>eu-west-1a</availabilityZone>\
             <spotPrice>1.0</spotPrice><timestamp>{time}</timestamp></item>"
        )
    };
    let rows: String = days_ago.iter().map(row).collect();
    format!(
        "<DescribeSpotPriceHistoryResponse><spotPriceHistorySet>{rows}</spotPriceHistorySet>\
         </DescribeSpotPriceHistoryResponse>"
    )
}

#[test]
fn ninety_days_and_the_on_demand_price_are_asked_for() {
    let (folder, requests) = stand_in(&ONE_DAY, Some("4"));
    let answer = folder.answer(FLAGS);
    assert_eq!((answer.hours, answer.policies.on_demand.cost, answer.policies.clairvoyant.cost), (24.0, 192.0, 48.0));
    assert!(answer.says("Used 2 of 2 price rows") && answer.says("in eu-west-1"));
    let requests: Vec<_> = requests.try_iter().collect();
    assert_eq!(requests.len(), 2);
    let form: BTreeMap<_, _> = form_urlencoded::parse(requests[0].as_bytes()).collect();
    assert_eq!(Timestamp::now().duration_since(form["StartTime"].parse().unwrap()).as_hours(), 90 * 24);
}

#[test]
fn pricing_is_needed_only_without_an_on_demand_price() {
    let (folder, requests) = stand_in(&ONE_DAY, None);
    assert_eq!(folder.answer(&format!("{FLAGS} --on-demand-price 2")).policies.on_demand.cost, 96.0);
    assert_eq!(requests.try_iter().count(), 1);
    folder.assert_refused(FLAGS, "add --on-demand-price");
}

#[test]
fn an_unknown_type_and_a_missing_region_are_named() {
    let (folder, _) = stand_in(&[], Some("4"));
    folder.assert_refused(FLAGS, "AWS has no spot prices for m5.large in eu-west-1");
    folder.assert_refused("--nodes 2", "pass --region");
}
