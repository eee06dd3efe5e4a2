use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::{
    model::{Commitments, Fault, FaultKind, Group, History, Observed, SignedDuration, Snapshot, Split, Timestamp},
    plan::commitments::examples::{commitments, usage},
    reconcile::{Cloud, Selection},
    sim::{GroupSpec, Shape, Simulation, World},
};

const MARKUP: &str = "<script>alert(1)</script>";

/// Groups of m5.large, at $0.096 on-demand and $0.0336 on spot.
fn account(specs: Vec<GroupSpec>, commitments: Result<Commitments, Fault>) -> Account {
    let world = World::default();
    world.change().stock_usual_types();
    let names: Vec<_> = specs.iter().map(|spec| spec.name.as_str().into()).collect();
    specs.into_iter().for_each(|spec| _ = world.change().add_group(spec));
    Simulation::new(world.clone(), None).run_for(10);
    let (mut snapshot, products) = (Snapshot::default(), [usage("m5.large").product]);
    let (now, never) = (Timestamp::UNIX_EPOCH, SignedDuration::ZERO);
    Simulation::finish(async {
        for group in world.groups(Selection::Named(&names)).await.unwrap() {
            let Group { name, members, launch, .. } = group.clone();
            let instances: Vec<_> = members.into_iter().map(|member| member.id).collect();
            snapshot.machines.extend(world.machines(&instances).await.unwrap());
            let (source, blueprint) = world.blueprints(&[launch.source()]).await.remove(0);
            snapshot.catalog.blueprints.learn(source, blueprint, now, never);
            snapshot.groups.insert(name, Observed { group, fresh: true, history: History::default() });
        }
        let (product, spot) = world.spot_prices(&products).await.remove(0);
        snapshot.catalog.spot_prices.learn(product, spot, now, never);
        let (product, on_demand) = world.on_demand_prices(&products).await.remove(0);
        snapshot.catalog.on_demand_prices.learn(product, on_demand, now, never);
    });
    let spot = snapshot.catalog.spot_prices.values();
    let mean_spot_prices = spot.map(|(product, zones, _)| (product.clone(), zones.clone())).collect();
    Account {
        region: "us-west-2".into(),
        snapshot,
        mean_spot_prices,
        stand_ins: BTreeMap::new(),
        commitments,
        faults: vec![],
    }
}

fn group(name: &str) -> GroupSpec {
    GroupSpec::new(name, Shape::Template, 3)
}

fn with_tag(mut spec: GroupSpec, key: &str) -> GroupSpec {
    spec.tags.push((key.into(), "1".into()));
    spec
}

fn cents(dollars: &Value) -> Option<i64> {
    dollars.as_f64().map(|dollars| (dollars * 100.0).round() as i64)
}

#[test]
fn a_group_saves_on_the_nodes_that_would_move() {
    let mixed = |base| GroupSpec { shape: Shape::Mixed(Split { base, percent: 100 }), ..group("nodes") };
    let unlisted = GroupSpec { types: vec![("c5.large".into(), None)], ..group("nodes") };
    for (spec, enter_spot_at, saving, obstacle) in [
        (group("nodes"), 80, Some(13666), ""),
        (mixed(1), 80, Some(9110), ""),
        (with_tag(group("nodes"), "k8s-minion-manager/on-demand-base"), 80, Some(9110), ""),
        (mixed(3), 80, Some(0), "its on-demand share"),
        (group("nodes"), 30, Some(0), "spot has cost 35% of on-demand"),
        (group("nodes").tagged("", "no-spot"), 80, Some(0), "it is tagged no-spot"),
        (
            with_tag(group("nodes"), "k8s.io/role/master"),
            80,
            Some(0),
            "the group is left alone, because it is a control plane",
        ),
        (with_tag(group("nodes"), "eks:nodegroup-name"), 80, Some(0), "it is an EKS managed node group"),
        (unlisted, 80, None, "AWS gives no on-demand price for c5.large"),
    ] {
        let whole = json!(Estimate::new(&account(vec![spec], Ok(Commitments::default())), enter_spot_at));
        let row = &whole["groups"][0];
        assert_eq!((cents(&row["monthly_saving"]), cents(&whole["monthly_saving"])), (saving, saving), "{row}");
        assert_eq!(cents(&row["monthly_cost"]), saving.map(|_| 21024), "{row}");
        assert_eq!(row["command"].is_string(), obstacle.is_empty(), "{row}");
        assert!(row["obstacle"].as_str().unwrap_or_default().starts_with(obstacle), "{row}");
    }
}

#[test]
fn idle_commitments_come_off_the_total_and_unread_ones_are_not_a_zero() {
    let mut reserved = commitments(&["2 m5.large"]);
    reserved.running = [((None, usage("m5.large a")), 1)].into();
    let totals = |commitments| {
        let whole = json!(Estimate::new(&account(vec![group("nodes")], commitments), 80));
        [&whole["groups"][0]["monthly_saving"], &whole["idle_commitments"], &whole["monthly_saving"]].map(cents)
    };
    assert_eq!(totals(Ok(reserved)), [Some(13666), Some(7008), Some(6658)]);
    assert_eq!(totals(Err(Fault::new(FaultKind::Denied, "denied"))), [Some(13666), None, Some(13666)]);
}

#[test]
fn a_group_that_saves_nothing_does_not_speak_for_those_without_a_price() {
    let mut account = account(vec![group("nodes"), group("kept").tagged("", "no-spot")], Ok(Commitments::default()));
    account.mean_spot_prices.clear();
    assert_eq!(Estimate::new(&account, 80).headline(), "The saving is unknown, as prices are missing");
}

#[test]
fn a_group_that_cannot_be_read_has_no_figures() {
    let mut account = account(vec![group("nodes")], Ok(Commitments::default()));
    account.snapshot.groups.values_mut().for_each(|observed| observed.group.traits.unreadable = Some("size"));
    let cells = Estimate::new(&account, 80).groups[0].cells();
    assert_eq!(cells[3..], ["unknown", "unknown", "unknown", "-"]);
}

#[test]
fn the_page_has_the_figures_and_their_limits_and_keeps_names_as_text() {
    let page = Estimate::new(&account(vec![group(MARKUP)], Ok(Commitments::default())), 80).page();
    for expected in ["Spot would save $136.66 a month (65.0%)", "width: 65.0%", "use-spot", "shortages", "list prices"]
    {
        assert!(page.contains(expected), "{expected}");
    }
    assert!(page.contains("&lt;script&gt;alert(1)") && !page.contains("<script"));
}
