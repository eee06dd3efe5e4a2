//! Tables of groups, and the first plan for each.

use minion_manager::{
    model::{Action, Blocker, Flags, GroupTraits, Market, Purchase, Reason, Settings, Split},
    plan::{GroupPlan, RecordChange},
    reconcile::{Ports, Reconciler},
    sim::{CLUSTER, GroupSpec, Shape, Simulation, State, Workload, World},
};

const ON_DEMAND: Shape = Shape::Mixed(Split::ALL_ON_DEMAND);

fn wishing(shape: Shape, wish: &str) -> GroupSpec {
    GroupSpec::new("nodes", shape, 4).tagged("", wish)
}

fn on_spot(spec: GroupSpec) -> GroupSpec {
    GroupSpec { purchase: Purchase::Spot { max_price: None }, ..spec }
}

fn with_tag(mut spec: GroupSpec, key: &str, value: &str) -> GroupSpec {
    spec.tags.push((key.into(), value.into()));
    spec
}

fn plan_with(settings: Settings, spec: GroupSpec, arrange: impl FnOnce(&mut State)) -> GroupPlan {
    let world = World::default();
    world.change().stock_usual_types();
    world.change().add_group(spec);
    arrange(&mut world.change());
    Simulation::new(world.clone(), None).run_for(60);
    let ports = Ports { cloud: world.clone(), cluster: world.clone(), clock: world };
    let mut plan = Simulation::finish(Reconciler::new(ports, CLUSTER, settings).preview()).unwrap();
    assert_eq!(plan.needs, []);
    plan.groups.remove(0)
}

fn plan(spec: GroupSpec, arrange: impl FnOnce(&mut State)) -> GroupPlan {
    plan_with(Settings::DEFAULT, spec, arrange)
}

fn writes(plan: &GroupPlan) -> Vec<String> {
    plan.actions().filter(|action| matches!(action, Action::Cloud(_))).map(ToString::to_string).collect()
}

#[track_caller]
fn assert_left_alone(plan: &GroupPlan, label: &str) {
    assert_eq!(plan.reasons.iter().map(Reason::label).collect::<Vec<_>>(), [label]);
    assert_eq!((writes(plan), &plan.record), (vec![], &RecordChange::Keep), "{label}");
}

#[test]
fn spot_is_entered_at_80_percent_and_left_above_90() {
    let (spot, on_demand) = (Some(Market::Spot), Some(Market::OnDemand));
    for (percent, from_on_demand, from_spot) in
        [(80, spot, spot), (81, on_demand, spot), (90, on_demand, spot), (91, on_demand, on_demand)]
    {
        let aim = |spec| plan(spec, |world| world.set_spot_percent(percent)).aim;
        let spec = wishing(Shape::Template, "use-spot");
        assert_eq!((aim(spec.clone()), aim(on_spot(spec))), (from_on_demand, from_spot), "at {percent}%");
    }
}

#[test]
fn the_mean_over_the_zones_decides_and_each_zone_by_its_best_type() {
    let (one, both) = (&["m5.large"][..], &["m5.large", "m5a.large"][..]);
    for (dear_types, dear_zones, aim) in [(one, 3, Market::Spot), (both, 1, Market::Spot), (both, 2, Market::OnDemand)]
    {
        let plan = plan(wishing(ON_DEMAND, "use-spot"), |world| {
            for (name, zone) in itertools::iproduct!(dear_types, &State::ZONES[..dear_zones]) {
                world.set_spot_price(&(*name).into(), &(*zone).into(), "0.11".parse().unwrap());
            }
        });
        assert_eq!(plan.aim, Some(aim), "{dear_types:?} in {dear_zones} zones");
    }
}

#[test]
fn unknown_prices_change_nothing_but_no_spot_needs_none() {
    let without_prices = |world: &mut State| world.spot.prices.clear();
    for shape in [Shape::Configuration, Shape::Template, ON_DEMAND] {
        assert_left_alone(&plan(wishing(shape, "use-spot"), without_prices), "price_unknown");
    }
    let to_on_demand = plan(on_spot(wishing(Shape::Template, "no-spot")), without_prices);
    assert_eq!(writes(&to_on_demand)[1], "copy launch template nodes (1) for on-demand");
}

#[test]
fn ignoring_prices_a_launch_configuration_needs_a_cap() {
    let ignoring = |spec| plan_with(Settings { ignore_prices: true, ..Settings::DEFAULT }, spec, |_| ());
    let spec = wishing(Shape::Configuration, "use-spot");
    assert_left_alone(&ignoring(spec.clone()), "needs_max_price");
    assert_eq!(writes(&ignoring(spec.tagged("/max-price", "0.05")))[1], "copy launch configuration nodes for spot");
}

#[test]
fn groups_that_are_left_alone_say_why() {
    let spec = || wishing(Shape::Template, "use-spot");
    let with_traits = |change: fn(&mut GroupTraits)| {
        let mut spec = spec();
        change(&mut spec.traits);
        spec
    };
    for (spec, label) in [
        (wishing(Shape::Template, "use-sopt"), "unreadable_tag"),
        (spec().tagged("/instance-types", "m5.large m5.lrage"), "unusable_type"),
        (spec().tagged("/instance-types", "m5.large m6g.large"), "unusable_type"),
        (with_tag(spec(), "k8s.io/role/master", "1"), "control_plane"),
        (with_tag(spec(), "kops.k8s.io/instancegroup", "apiserver"), "control_plane"),
        (with_tag(spec(), "kube-aws:role", "etcd"), "not_nodes"),
        (with_tag(spec(), "instancegroups.keikoproj.io/InstanceGroup", "nodes"), "instance_manager"),
        (with_tag(spec(), "eks:nodegroup-name", "nodes"), "managed_node_group"),
        (with_traits(|traits| traits.warm_pool = true), "warm_pool"),
        (with_traits(|traits| traits.reserved = true), "capacity_reservation"),
        (with_traits(|traits| traits.operated = true), "operator"),
        (with_traits(|traits| traits.segmented = true), "distribution_segments"),
        (with_traits(|traits| traits.deleting = true), "deleting"),
        (with_traits(|traits| traits.terminate_suspended = true), "suspended"),
    ] {
        assert_left_alone(&plan(spec, |_| ()), label);
    }
    for shape in [Shape::Template, ON_DEMAND] {
        assert_left_alone(
            &plan(wishing(shape, "use-spot"), |world| world.groups[0].refreshing = true),
            "rolled_by_others",
        );
    }
    assert_left_alone(&plan(spec(), |world| world.cluster.nodes = Default::default()), "not_nodes");
    assert_left_alone(&plan(spec(), |world| world.catalog.sources.clear()), "source_missing");
}

#[test]
fn a_mixed_groups_base_moves_before_its_node_enters_standby() {
    assert_eq!(
        writes(&plan(wishing(ON_DEMAND, "use-spot"), |_| ())),
        [
            "add the lifecycle hook minion-manager, to drain what AWS terminates",
            "protect 4 of its instances from scale-in",
            "set on-demand base 3 and 0% above it",
            "put i-00001 in standby"
        ]
    );
}

#[test]
fn behind_a_load_balancer_desired_is_raised_instead() {
    let mut spec = GroupSpec { max: 4, ..wishing(ON_DEMAND, "use-spot") };
    spec.traits.load_balanced = true;
    assert_eq!(
        writes(&plan(spec, |_| ()))[2..],
        ["set on-demand base 4 and 0% above it, set desired to 5, set max to 5"]
    );
}

#[test]
fn as_many_nodes_go_as_the_wanted_share_allows() {
    let mixed = |base, percent| wishing(Shape::Mixed(Split { base, percent }), "use-spot");
    for (spec, to_spot, to_on_demand) in [
        (mixed(0, 100), 4, 0),
        (mixed(2, 100), 2, 0),
        (mixed(0, 50), 0, 0),
        (mixed(0, 100).tagged("/on-demand-percent", "1%"), 3, 0),
        (mixed(0, 0).tagged("/on-demand-base", "1"), 0, 1),
        (mixed(0, 0).tagged("/on-demand-base", "1").tagged("/instance-types", "m6i.large"), 3, 1),
        (mixed(0, 100).tagged("/not-terminate", "yes"), 0, 0),
    ] {
        let (name, turns) = (format!("{:?} {:?}", spec.shape, spec.tags), plan(spec, |_| ()).turns);
        let going_to = |market| turns.iter().filter(|turn| turn.market == market).count();
        assert_eq!((going_to(Market::Spot), going_to(Market::OnDemand)), (to_spot, to_on_demand), "{name}");
    }
}

#[test]
fn a_smaller_type_gets_a_warning() {
    let plan = plan(wishing(Shape::Template, "use-spot").tagged("/instance-types", "c5.large"), |_| ());
    assert_eq!(
        plan.reasons[0].to_string(),
        "the instance type c5.large has less memory than m5.large; pods may no longer fit"
    );
}

#[test]
fn a_blocked_node_is_named_and_skipped() {
    type Arrange = fn(&mut State);
    type IsIt = fn(&Blocker) -> bool;
    fn run(world: &mut State, workload: Workload) {
        world.cluster.add_workload(Workload { name: "db".into(), replicas: Some(1), ..workload });
    }
    let cases: [(Arrange, IsIt); 5] = [
        (
            |world| run(world, Workload { budget: Some(0), ..Workload::default() }),
            |blocker| matches!(blocker, Blocker::Budget(..)),
        ),
        (
            |world| run(world, Workload { pinned: true, ..Workload::default() }),
            |blocker| matches!(blocker, Blocker::Pinned(..)),
        ),
        (|world| world.groups[0].instances[0].member.protected = true, |blocker| *blocker == Blocker::Protected),
        (
            |world| world.cluster.change_node(&"i-00001".into(), |node| node.doomed = true),
            |blocker| *blocker == Blocker::Cordoned,
        ),
        (
            |world| {
                world.cluster.change_node(&"i-00001".into(), |node| {
                    node.marks.flags = Flags { cordoned: true, ..Flags::default() }
                })
            },
            |blocker| *blocker == Blocker::Cordoned,
        ),
    ];
    for (arrange, is_it) in cases {
        let plan = plan(wishing(ON_DEMAND, "use-spot"), arrange);
        assert!(
            matches!(&plan.reasons[..], [Reason::NodeBlocked(node, blocker)] if node.as_str() == "node-00001" && is_it(blocker))
        );
        assert_eq!(writes(&plan).last().unwrap(), "put i-00002 in standby");
    }
}

#[test]
fn events_only_recommends_the_on_demand_price_and_writes_nothing() {
    for (wish, percent, use_spot, bid) in
        [("use-spot", 35, true, Some("0.096")), ("use-spot", 85, true, None), ("no-spot", 35, false, None)]
    {
        let settings = Settings { events_only: true, ..Settings::DEFAULT };
        let plan = plan_with(settings, wishing(Shape::Configuration, wish), |world| world.set_spot_percent(percent));
        let recommendation = plan.recommendation.unwrap();
        assert_eq!((recommendation.use_spot, recommendation.bid), (use_spot, bid.map(|bid| bid.parse().unwrap())));
        assert_eq!((plan.actions().count(), plan.record), (0, RecordChange::Keep));
    }
}
