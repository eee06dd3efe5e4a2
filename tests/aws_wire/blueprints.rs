//! What is read from launch configurations and templates, and how many calls that takes.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use itertools::Itertools;
use minion_manager::{model::*, reconcile::Cloud};

use crate::{
    server::{Reply, Server},
    xml::*,
};

const BASE: &str = "<imageId>ami-1</imageId><instanceType>m5.large</instanceType>";
const SPOT: &str = "<instanceMarketOptions><marketType>spot</marketType>
    <spotOptions><maxPrice>0.100000</maxPrice></spotOptions></instanceMarketOptions>";

async fn only(server: Server, source: Source) -> Blueprint {
    server.aws.blueprints(&[source]).await.remove(0).1.unwrap().unwrap()
}

async fn of_template(data: String) -> Blueprint {
    only(Server::new(move |_| versions([version("web", 3, &data)])).await, latest("web")).await
}

async fn of_configuration(name: &'static str, fields: &'static str) -> Blueprint {
    let server = Server::new(move |_| configurations([configuration(name, fields)])).await;
    only(server, Source::Configuration(name.into())).await
}

fn tagged(specifications: &[(&str, &[&str])]) -> String {
    let specifications = specifications.iter().map(|(resource, keys)| {
        let tags = keys.iter().map(|key| format!("<key>{key}</key><value>x</value>"));
        format!("<resourceType>{resource}</resourceType>{}", items("tagSet", tags))
    });
    format!("{BASE}{}", items("tagSpecificationSet", specifications))
}

// Both digests are stored in the names of our copies: a change would roll every node that runs on one.
#[tokio::test]
async fn a_template_version_gives_a_blueprint_whose_digests_never_change() {
    let expected = Blueprint {
        source: Source::Template(template("web", Version::Number(3))),
        instance_type: Some("m5.large".into()),
        image: Some("ami-1".into()),
        purchase: Purchase::Spot { max_price: "0.1".parse().ok() },
        reserved: false,
        content: "8f00d761e5dd".into(),
        exact: "7df20591d080".into(),
        origin: None,
    };
    assert_eq!(of_template(tagged(&[("instance", &["team", "cost"])]) + SPOT).await, expected);
}

#[tokio::test]
async fn a_configuration_gives_a_blueprint_whose_digests_never_change() {
    let name = "minion-manager-000000000000-111111111111-222222222222-v1";
    let expected = Blueprint {
        source: Source::Configuration(name.into()),
        instance_type: None,
        image: Some("ami-1".into()),
        purchase: Purchase::Spot { max_price: "0.1".parse().ok() },
        reserved: false,
        content: "06eb19a26c5c".into(),
        exact: "3bbc14a179ab".into(),
        origin: Some(Source::Configuration("v1".into())),
    };
    assert_eq!(of_configuration(name, "<ImageId>ami-1</ImageId><KeyName/><SpotPrice>0.10</SpotPrice>").await, expected);
    let on_demand = of_configuration("v1", "<ImageId>ami-1</ImageId><SpotPrice/>").await;
    assert_eq!((on_demand.purchase, on_demand.content), (Purchase::OnDemand, expected.content));
}

// Version 0.1 hashed each parameter of a copy's request and its value, and left blank values out.
#[tokio::test]
async fn a_copy_that_is_now_made_otherwise_gets_a_new_name_and_its_nodes_stay_up_to_date() {
    let tag = |kind: &str, value: &str| {
        let tags = items("tagSet", [format!("<key>role</key>{value}")]);
        items("tagSpecificationSet", [format!("<resourceType>{kind}</resourceType>{tags}")])
    };
    let tagged = |kind| vec!["TagSpecification.1.ResourceType", kind, "TagSpecification.1.Tag.1.Key", "role"];
    for (data, hashed, keeps_its_name) in [
        (tag("instance", "<value/>"), tagged("instance"), true),
        (tag("instance", ""), tagged("instance"), true),
        (tag("instance", "<value> </value>"), tagged("instance"), false),
        (tag("spot-instances-request", ""), tagged("spot-instances-request"), false),
        ("<disableApiStop>false</disableApiStop>".into(), vec!["DisableApiStop", "false"], true),
        ("<disableApiStop>true</disableApiStop>".into(), vec!["DisableApiStop", "true"], false),
    ] {
        let (blueprint, released) = (of_template(data.clone()).await, Digest::of(hashed));
        assert_eq!((&blueprint.content, blueprint.exact == released), (&released, keeps_its_name), "{data}");
    }
}

#[tokio::test]
async fn content_ignores_the_market_our_tags_and_order_and_nothing_else() {
    let plain = tagged(&[("instance", &["cost", "team"])]);
    let before = of_template(plain.clone()).await;
    for (data, same_content, same_exact) in [
        (tagged(&[("instance", &["team", "cost"])]), true, true),
        (tagged(&[("instance", &["cost", "team"]), ("launch-template", &["Name"])]), true, true),
        (format!("{plain}{SPOT}"), true, false),
        (tagged(&[("instance", &["k8s-minion-manager", "cost", "team"])]), true, false),
        (tagged(&[("volume", &["k8s-minion-manager/max-surge"]), ("instance", &["cost", "team"])]), true, false),
        (tagged(&[("instance", &["cost"])]), false, false),
        (format!("{plain}<userData>eA==</userData>"), false, false),
        (format!("{plain}<newerThanTheSdk>1</newerThanTheSdk>"), false, false),
    ] {
        let after = of_template(data.clone()).await;
        assert_eq!(
            (after.content == before.content, after.exact == before.exact),
            (same_content, same_exact),
            "{data}"
        );
    }
    let only_ours = of_template(tagged(&[("instance", &["k8s-minion-manager"])])).await;
    assert_eq!(only_ours.content, of_template(BASE.into()).await.content);
}

#[tokio::test]
async fn reservations_and_image_aliases_are_recognised() {
    assert_eq!(of_template("<imageId>resolve:ssm:/eks/ami</imageId>".into()).await.image, None);
    let reservation = |inner| format!("<capacityReservationSpecification>{inner}</capacityReservationSpecification>");
    let target =
        "<capacityReservationTarget><capacityReservationId>cr-1</capacityReservationId></capacityReservationTarget>";
    for (data, reserved) in [
        (reservation(target), true),
        (reservation("<capacityReservationPreference>open</capacityReservationPreference>"), false),
        ("<instanceMarketOptions><marketType>capacity-block</marketType></instanceMarketOptions>".into(), true),
    ] {
        let blueprint = of_template(data).await;
        assert_eq!((blueprint.reserved, blueprint.purchase), (reserved, Purchase::OnDemand));
    }
}

#[tokio::test]
async fn only_a_template_with_a_copys_name_has_an_origin() {
    let description = "<versionDescription>minion-manager copy of template lt-web $Latest web</versionDescription>";
    for (name, origin) in
        [("minion-manager-000000000000-111111111111-222222222222", Some(latest("web"))), ("clone", None)]
    {
        let server = Server::new(move |_| versions([version(name, 1, BASE) + description])).await;
        assert_eq!(only(server, CopyKind::Template.source(name)).await.origin, origin);
    }
}

/// Templates `t0` to `t832`. All are at version 2 but the first, whose latest version the test sets.
async fn large_account(first: Arc<AtomicU64>) -> Server {
    Server::new(move |request| {
        let all = (0..833).map(|n| (format!("t{n}"), if n == 0 { first.load(SeqCst) } else { 2 }));
        let version = |name: &str, number| version(name, number, &format!("<imageId>ami-{name}-{number}</imageId>"));
        match (request.action.as_str(), request.get("LaunchTemplateId")) {
            ("DescribeLaunchTemplates", _) => {
                let names = request.values("Filter.1.Value.");
                let all = all.filter(|(name, _)| names.is_empty() || names.contains(&name.as_str()));
                page(request, "launchTemplates", &all.map(|(name, latest)| listed(&name, latest)).collect_vec())
            }
            (_, Some(id)) => match request.get("LaunchTemplateVersion.1").unwrap().parse().unwrap() {
                9 => Reply::refusal("InvalidLaunchTemplateId.VersionNotFound", "No version 9."),
                8 => Reply::refusal("InvalidParameterValue", "Something else."),
                number => versions([version(&id[3..], number)]),
            },
            (_, None) => {
                assert_eq!(request.values("LaunchTemplateVersion."), ["$Latest"]);
                page(request, "launchTemplateVersionSet", &all.map(|(name, n)| version(&name, n)).collect_vec())
            }
        }
    })
    .await
}

async fn images(server: &Server, sources: &[Source]) -> Vec<Result<Option<String>, FaultKind>> {
    let answers = server.aws.blueprints(sources).await;
    let answer = |source| answers.iter().find(|(asked, _)| asked == source).unwrap().1.clone();
    let image = |blueprint: Blueprint| blueprint.image.unwrap().to_string();
    sources.iter().map(|source| answer(source).map(|found| found.map(image)).map_err(|fault| fault.kind)).collect()
}

#[tokio::test]
async fn five_hundred_templates_take_five_calls_at_rest() {
    let first = Arc::new(AtomicU64::new(2));
    let server = large_account(first.clone()).await;
    let sources = (0..500).map(|n| latest(&format!("t{n}"))).collect_vec();
    let mut expected = (0..500).map(|n| Ok(Some(format!("ami-t{n}-2")))).collect_vec();
    assert_eq!(images(&server, &sources).await, expected);
    assert_eq!(server.actions().len(), 10);

    // A smaller question in between costs one call, and does not make the larger one dear again.
    assert_eq!(images(&server, &sources[..10]).await, expected[..10]);
    assert_eq!(server.actions(), ["DescribeLaunchTemplates"]);
    assert_eq!(images(&server, &sources).await, expected);
    assert_eq!(server.actions(), ["DescribeLaunchTemplates"; 5]);

    first.store(3, SeqCst);
    expected[0] = Ok(Some("ami-t0-3".into()));
    assert_eq!(images(&server, &sources).await, expected);
    assert_eq!(server.actions().len(), 6);
}

#[tokio::test]
async fn each_template_gets_an_answer_of_its_own() {
    let server = large_account(Arc::new(AtomicU64::new(2))).await;
    let (sources, expected): (Vec<_>, Vec<_>) = [
        (template("t1", Version::Default), Ok(Some("ami-t1-1".into()))),
        (template("t1", Version::Number(1)), Ok(Some("ami-t1-1".into()))),
        (template("t1", Version::Latest), Ok(Some("ami-t1-2".into()))),
        (template("t1", Version::Number(9)), Ok(None)),
        (template("t1", Version::Number(8)), Err(FaultKind::Refused)),
        (template("deleted", Version::Latest), Ok(None)),
        (TemplateRef::new(Some("lt-earlier-namesake"), "t2", Version::Latest), Ok(None)),
    ]
    .into_iter()
    .map(|(template, answer)| (Source::Template(template), answer))
    .unzip();
    assert_eq!(images(&server, &sources).await, expected);
}

#[tokio::test]
async fn a_failed_listing_is_not_taken_for_an_empty_one() {
    let server = Server::new(|_| Reply::Error(403, "UnauthorizedOperation", "No.".into())).await;
    assert_eq!(images(&server, &["a", "b", "c", "d"].map(latest)).await, vec![Err(FaultKind::Denied); 4]);
}

#[tokio::test]
async fn configurations_are_read_fifty_at_a_time() {
    let server = Server::new(|request| {
        let names = request.values("LaunchConfigurationNames.").into_iter().filter(|name| *name != "c7");
        configurations(names.map(|name| configuration(name, &format!("<ImageId>ami-{name}</ImageId>"))))
    })
    .await;
    let sources = (0..51).map(|n| Source::Configuration(format!("c{n}").into())).collect_vec();
    let expected = (0..51).map(|n| Ok((n != 7).then(|| format!("ami-c{n}")))).collect_vec();
    assert_eq!(images(&server, &sources).await, expected);
    assert_eq!(server.actions().len(), 2);
}
