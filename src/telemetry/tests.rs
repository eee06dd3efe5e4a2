use serde_json::json;
use strum::VariantNames;

use super::{recommendations::Recommendations, *};
use crate::model::*;

fn at(minute: i64) -> Timestamp {
    later("2026-12-25T14:42:12.23925Z".parse().unwrap(), minutes(minute))
}

fn price(dollars: &str) -> Price {
    dollars.parse().unwrap()
}

fn node(instance: &str, market: Market, dollars: Option<&str>) -> NodeStatus {
    NodeStatus {
        instance: instance.into(),
        node: None,
        instance_type: "m5.large".into(),
        zone: "a".into(),
        market: Some(market),
        state: Lifecycle::InService,
        ready: true,
        price: dollars.map(price),
    }
}

fn group(name: &str) -> GroupStatus {
    GroupStatus {
        name: name.into(),
        kind: "template",
        instance_types: vec!["m5.large".into()],
        min: 0,
        desired: 3,
        max: 3,
        zones: vec!["a".into()],
        wish: Some("use-spot"),
        launches: Some(Market::Spot),
        spot_nodes: 2,
        on_demand_nodes: 1,
        hourly_cost: Some(price("0.1632").dollars()),
        hourly_savings: Some(price("0.1248").dollars()),
        replacements: vec![ReplacementStatus { node: "n".into(), phase: "draining", started: at(-2) }],
        waiting: vec![Reason::Soaking],
        nodes: vec![
            node("i-1", Market::Spot, Some("0.0336")),
            node("i-2", Market::OnDemand, Some("0.096")),
            node("i-3", Market::Spot, None),
        ],
    }
}

fn overview(groups: &[&str]) -> Overview {
    Overview {
        groups: groups.iter().map(|name| group(name)).collect(),
        recommendations: Vec::new(),
        spot_prices: vec![("m5.large".into(), "a".into(), price("0.0336"))],
        on_demand_prices: vec![("m5.large".into(), price("0.096"))],
        spot_prices_read: Some(at(-1)),
        on_demand_prices_read: None,
    }
}

/// A leader that has made a series of every metric.
fn busy(groups: &[&str]) -> Telemetry {
    let notices = [
        Notice::Replaced("n".into()),
        Notice::FellBack(ShortageCause::Quota),
        Notice::TrialFailed(ShortageCause::Capacity),
        Notice::SpotWarning("i-1".into()),
    ];
    let notices = groups.iter().flat_map(|&group| notices.clone().map(|notice| (group.into(), notice))).collect();
    let report = PassReport {
        full: true,
        notices,
        finished_messages: vec![("r".into(), Disposal::Foreign)],
        denied: Vec::new(),
    };
    let telemetry = Telemetry::new(Duration::from_secs(30)).unwrap();
    telemetry.set_leader(true);
    telemetry.aws_call("ec2", "DescribeImages", None);
    telemetry.aws_call("ec2", "DescribeImages", Some(FaultKind::Denied));
    telemetry.pass_failed(&Fault::new(FaultKind::Transient, "away"));
    telemetry.pass_done(&report, Duration::from_millis(200), at(0));
    telemetry.publish(&overview(groups), at(0));
    telemetry
}

#[test]
fn a_pass_shows_in_the_metrics() {
    let text = busy(&["nodes"]).exposition().unwrap();
    for series in [
        r#"group_instances{group="nodes",market="spot"} 2"#,
        r#"group_instances{group="nodes",market="on-demand"} 1"#,
        r#"group_launch_market{group="nodes",market="spot"} 1"#,
        r#"group_launch_market{group="nodes",market="on-demand"} 0"#,
        r#"group_hourly_cost_dollars{group="nodes"} 0.1632"#,
        r#"group_hourly_savings_dollars{group="nodes"} 0.1248"#,
        r#"group_waiting{group="nodes",reason="soaking"} 1"#,
        r#"group_replacements{group="nodes"} 1"#,
        r#"group_oldest_replacement_age_seconds{group="nodes"} 120"#,
        r#"spot_price_dollars{instance_type="m5.large",zone="a"} 0.0336"#,
        r#"on_demand_price_dollars{instance_type="m5.large"} 0.096"#,
        r#"price_age_seconds{market="spot"} 60"#,
        r#"replacements_total{group="nodes",result="success"} 1"#,
        r#"fallbacks_total{group="nodes",reason="quota"} 1"#,
        r#"interruptions_total{group="nodes",kind="spot_warning"} 1"#,
        r#"failed_trials_total{group="nodes"} 1"#,
        r#"owner_reverts_total{group="nodes"} 0"#,
        r#"queue_messages_total{outcome="foreign"} 1"#,
        r#"aws_calls_total{operation="DescribeImages",service="ec2"} 2"#,
        r#"aws_errors_total{class="denied",operation="DescribeImages",service="ec2"} 1"#,
        "leader 1",
        "pass_failures_total 1",
        "pass_duration_seconds_sum 0.2",
        &format!("last_success_timestamp_seconds {}", at(0).as_second()),
    ] {
        assert!(text.contains(&format!("\nminion_manager_{series}\n")), "{series} is not in\n{text}");
    }
}

#[test]
fn groups_that_cannot_be_read_show_until_a_pass_succeeds() {
    let telemetry = busy(&[]);
    let unreadable = || telemetry.exposition().unwrap().contains("\nminion_manager_groups_unreadable 1\n");
    telemetry.pass_failed(&Fault::new(FaultKind::Transient, "throttled"));
    assert!(unreadable());
    telemetry.pass_done(&PassReport::default(), Duration::ZERO, at(5));
    assert!(!unreadable());
}

#[test]
fn a_partial_pass_is_not_a_success() {
    let telemetry = busy(&[]);
    telemetry.pass_done(&PassReport::default(), Duration::ZERO, at(5));
    assert_eq!(telemetry.state().metrics.last_success.get(), at(0).as_second());
}

#[test]
fn everything_of_a_group_vanishes_with_it() {
    let telemetry = busy(&["kept", "a \"gone\"\\\none"]);
    assert!(telemetry.exposition().unwrap().contains(r#"group="a \"gone\"\\\none""#));
    telemetry.publish(&overview(&["kept", "new"]), at(1));
    let text = telemetry.exposition().unwrap();
    assert!(!text.contains("gone") && text.contains(r#"fallbacks_total{group="kept",reason="quota"} 1"#), "{text}");
}

#[test]
fn a_pass_over_one_group_replaces_its_series_and_leaves_the_others() {
    let telemetry = busy(&["busy", "idle"]);
    telemetry
        .publish_groups(&[GroupStatus { waiting: vec![Reason::Resizing], hourly_cost: None, ..group("busy") }], at(1));
    let text = telemetry.exposition().unwrap();
    let has = |group: &str| {
        let cost = format!(r#"cost_dollars{{group="{group}"}}"#);
        let waits = |reason: &str| text.contains(&format!(r#"group="{group}",reason="{reason}""#));
        [text.contains(&format!("hourly_{cost}")), waits("soaking"), waits("resizing")]
    };
    assert_eq!([has("busy"), has("idle")], [[false, false, true], [true, true, false]]);
}

#[test]
fn a_follower_tells_nothing_of_the_fleet() {
    let telemetry = busy(&["nodes"]);
    telemetry.set_leader(false);
    telemetry.publish(&overview(&["nodes"]), at(1));
    let text = telemetry.exposition().unwrap();
    assert!(text.contains("minion_manager_leader 0"));
    assert!(!text.contains("minion_manager_group_") && !text.contains("price"), "{text}");
}

#[test]
fn health_fails_ten_minutes_after_a_pass_was_due() {
    let telemetry = busy(&[]);
    let alive = telemetry.state().alive;
    assert_eq!([630, 631].map(|second| telemetry.is_healthy(alive + Duration::from_secs(second))), [true, false]);
}

#[test]
fn the_page_names_every_metric_and_reason() {
    let families: Vec<_> = busy(&["nodes"]).state().metrics.registries.iter().flat_map(|it| it.gather()).collect();
    let metrics = families.iter().map(|family| family.name().trim_start_matches("minion_manager_"));
    let page = include_str!("../../docs/metrics.md");
    let names = metrics.chain(
        Reason::VARIANTS
            .iter()
            .chain(Why::VARIANTS)
            .copied()
            .filter(|name| !["core", "explained", "on_node"].contains(name)),
    );
    let missing: Vec<_> = names.filter(|name| !page.contains(&format!("\n| `{name}` |"))).collect();
    assert!(missing.is_empty(), "docs/metrics.md has no row for {missing:?}");
}

#[test]
fn prices_are_spelt_as_upstream_spells_them() {
    let time = "2026-12-25 14:42:12.239250";
    let expected = json!({"i-1": [{time: "0.033600"}], "i-2": [{time: 0.096}], "i-3": []});
    assert_eq!(json!(busy(&["nodes"]).state().history), expected);
}

#[test]
fn a_live_instance_keeps_its_last_24_hourly_prices() {
    let mut history = PriceHistory::default();
    (0..=30 * 60).step_by(20).for_each(|minute| history.note(&[group("nodes")], at(minute)));
    let prices = json!(history)["i-2"].take();
    assert_eq!(prices.as_array().unwrap().len(), 24);
    assert_eq!(prices[0], json!({"2026-12-25 21:42:12.239250": 0.096}));
    history.note(&[], at(31 * 60));
    assert_eq!(json!(history), json!({}));
}

fn advice(use_spot: bool, bid: Option<&str>) -> [(GroupName, Recommendation); 1] {
    [("nodes".into(), Recommendation { use_spot, bid: bid.map(price) })]
}

#[test]
fn recommendations_are_spelt_as_upstream_spells_them() {
    for (advice, message) in [
        (advice(true, Some("0.0960")), r#"{"apiVersion":"v1alpha1","spotPrice":"0.096","useSpot":true}"#),
        (advice(true, Some("20.000")), r#"{"apiVersion":"v1alpha1","spotPrice":"20.0","useSpot":true}"#),
        (advice(false, None), r#"{"apiVersion":"v1alpha1","spotPrice":"","useSpot":false}"#),
    ] {
        assert_eq!(Recommendations::default().due(&advice, &[], at(0))[0].1, message);
    }
}

#[test]
fn a_recommendation_goes_out_when_it_changes_fails_or_grows_old() {
    let (mut sent, known) = (Recommendations::default(), [group("nodes")]);
    let (cheap, dear) = (advice(true, Some("0.096")), advice(true, None));
    assert!(sent.due(&[], &known, at(0)).is_empty(), "nothing is known yet");
    assert_eq!([0, 1].map(|minute| sent.due(&cheap, &known, at(minute)).len()), [1, 0]);
    let (_, message, receipt) = sent.due(&dear, &known, at(2)).remove(0);
    receipt.fail();
    assert_eq!([3, 7].map(|minute| sent.due(&dear, &known, at(minute)).len()), [1, 0]);
    assert_eq!(sent.due(&[], &known, at(8))[0].1, message, "an unknown price repeats the last");
    assert!(sent.due(&[], &[], at(20)).is_empty(), "the group is gone");
}

#[tokio::test]
async fn the_routes_answer() {
    use std::io::{Read, Write};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, telemetry) = (listener.local_addr().unwrap(), busy(&["nodes"]));
    let server = telemetry.clone();
    tokio::spawn(async move { server.serve(listener).await });
    let answers = async |path: &'static str, status: &str, body: &str| {
        let fetch = move || {
            let (mut stream, mut reply) = (std::net::TcpStream::connect(address).unwrap(), String::new());
            write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
            stream.read_to_string(&mut reply).unwrap();
            reply
        };
        let reply = tokio::task::spawn_blocking(fetch).await.unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.0 {status}")) && reply.contains(body), "{path}: {reply}");
    };
    answers("/", "200", r#"{"i-1":[{"#).await;
    answers("/metrics", "200", "minion_manager_leader 1").await;
    answers("/healthz", "200", "ok").await;
    answers("/readyz", "503", "not ready").await;
    telemetry.set_ready(true);
    telemetry.set_leader(false);
    answers("/readyz", "200", "ok").await;
    answers("/", "200", "\r\n{}").await;
}
