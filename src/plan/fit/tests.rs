use super::*;
use crate::{
    model::workloads::*,
    plan::workloads::fixtures::{changed, labelled, node, selecting, spread, taint, tenant, term, using},
};

/// The node of each pod, or why one has none.
fn place(pods: &[Tenant], nodes: &[Occupancy]) -> Result<Vec<String>, Misfit> {
    let site = |node| match node {
        &Occupancy { host: ref host @ Host { open: true, .. }, ref tenants } => Site::open(host, tenants),
        Occupancy { host, tenants } => Site::closed(host, tenants),
    };
    let namespaces = Namespaces::from([("shop".into(), Labels::from_iter([("team", "sales")]))]);
    let movers: Vec<_> = pods.iter().map(|pod| Mover::new(pod, Vec::new())).collect();
    let mut placed = Scene::whole(nodes.iter().map(site).collect(), &namespaces).place(&movers)?;
    placed.sort_by_key(|(mover, _)| &mover.tenant.id.name);
    Ok(placed.into_iter().map(|(_, site)| nodes[site].host.name.to_string()).collect())
}

fn refusal(pod: Tenant, nodes: &[Occupancy]) -> Option<Rule> {
    place(&[pod], nodes).err().map(|misfit| misfit.rule)
}

fn needing(name: &str, change: impl FnOnce(&mut Needs)) -> Tenant {
    changed(name, |tenant| change(&mut tenant.needs))
}

/// A node that takes no pods, in a zone.
fn full(name: &str, zone: &str, tenants: impl IntoIterator<Item = Tenant>) -> Occupancy {
    let mut node = labelled(node(name, tenants), ZONE, zone);
    node.host.open = false;
    node
}

#[test]
fn requests_and_the_pod_limit_must_be_met_exactly() {
    let busy = [node("n", [using("db-1", 1500)])];
    assert_eq!(refusal(using("web-1", 500), &busy), None);
    assert_eq!(refusal(using("web-1", 501), &busy), Some(Rule::Resource(CPU.into())));
    assert_eq!(refusal(tenant("web-1"), &[node("n", [using("db-1", 9000)])]), None, "it requests nothing");
    let gpu = needing("web-1", |needs| needs.requests.set("nvidia.com/gpu", 1000));
    assert_eq!(refusal(gpu, &busy), Some(Rule::Resource("nvidia.com/gpu".into())));
    for (present, expected) in [(9, None), (10, Some(Rule::PodLimit))] {
        assert_eq!(refusal(tenant("web-1"), &[node("n", vec![tenant("db-1"); present])]), expected);
    }
    assert_eq!(refusal(tenant("web-1"), &[full("n", "a", [])]), Some(Rule::NoNode));
}

#[test]
fn a_node_must_match_one_term_of_every_selector() {
    let either = |one, other| NodeSelector(vec![Selector::of([one]), Selector::of([other])]);
    let unmet = |key, value| Some(Rule::NodeSelector(Some(Requirement::equal(key, value))));
    for (nodes, expected) in [
        (vec![selecting(ZONE, "a")], None),
        (vec![either((ZONE, "b"), (NODE_NAME_FIELD, "n"))], None),
        (vec![selecting(ZONE, "a"), selecting("licence", "yes")], unmet("licence", "yes")),
        (vec![either((ZONE, "b"), (ZONE, "c"))], unmet(ZONE, "b")),
        (vec![NodeSelector(Vec::new())], Some(Rule::NodeSelector(None))),
    ] {
        assert_eq!(refusal(needing("web-1", |needs| needs.nodes = nodes), &[node("n", [])]), expected);
    }
}

#[test]
fn a_volume_ties_its_pod_to_its_zone() {
    let (pod, home) = (tenant("db-1"), node("n", []));
    let suits = |zone| {
        let disk = Disk { nodes: vec![selecting(ZONE, zone)], ..Disk::default() };
        Mover::new(&pod, vec![&disk]).suits(&home.host)
    };
    assert!(suits("a") && !suits("b"));
}

#[test]
fn every_taint_must_be_tolerated() {
    let mut tainted = node("n", []);
    tainted.host.taints.push(Taint { value: "gpu".into(), ..taint("team") });
    for (key, value, effect, tolerated) in [
        (None, None, None, true),
        (Some("team"), None, None, true),
        (Some("team"), Some("gpu"), Some("NoSchedule"), true),
        (Some("team"), Some(""), None, false),
        (Some("other"), None, None, false),
        (None, None, Some("NoExecute"), false),
    ] {
        let [key, value, effect] = [key, value, effect].map(|text| text.map(Into::into));
        let pod = needing("web-1", |needs| needs.tolerations.push(Toleration { key, value, effect }));
        assert_eq!(refusal(pod.clone(), std::slice::from_ref(&tainted)).is_none(), tolerated, "{pod:?}");
    }
}

#[test]
fn a_host_port_is_taken_on_one_address_or_on_all() {
    let listening = |(number, protocol, address): (i32, &str, Option<&str>)| {
        let port = HostPort { number, protocol: protocol.into(), address: address.map(Into::into) };
        needing("web-1", |needs| needs.ports.push(port))
    };
    for (taken, wanted, conflicts) in [
        ((53, "TCP", None), (53, "TCP", None), true),
        ((53, "TCP", None), (53, "UDP", None), false),
        ((53, "TCP", None), (54, "TCP", None), false),
        ((53, "TCP", Some("10.0.0.1")), (53, "TCP", None), true),
        ((53, "TCP", Some("10.0.0.1")), (53, "TCP", Some("10.0.0.2")), false),
    ] {
        assert_eq!(
            refusal(listening(wanted), &[node("n", [listening(taken)])]),
            conflicts.then_some(Rule::HostPort(53))
        );
    }
}

#[test]
fn affinity_and_anti_affinity_look_at_the_whole_domain() {
    let near = |app, topology| needing("web-1", |needs| needs.affinity.push(term(app, topology)));
    let away = |name, app, topology| needing(name, |needs| needs.anti_affinity.push(term(app, topology)));
    for (pod, zone, neighbour, expected) in [
        (near("db", ZONE), "a", tenant("db-1"), None),
        (near("db", ZONE), "b", tenant("db-1"), Some(Rule::Affinity(ZONE.into()))),
        (near("db", HOSTNAME), "a", tenant("db-1"), Some(Rule::Affinity(HOSTNAME.into()))),
        (near("web", ZONE), "b", tenant("db-1"), None),
        (near("web", ZONE), "b", tenant("web-2"), Some(Rule::Affinity(ZONE.into()))),
        (near("web", "rack"), "a", tenant("db-1"), Some(Rule::Affinity("rack".into()))),
        (away("web-1", "db", ZONE), "a", tenant("db-1"), Some(Rule::AntiAffinity(ZONE.into()))),
        (away("web-1", "db", ZONE), "b", tenant("db-1"), None),
        (away("web-1", "db", "rack"), "a", tenant("db-1"), None),
        (tenant("web-1"), "a", away("db-1", "web", ZONE), Some(Rule::Repelled(ZONE.into()))),
        (tenant("web-1"), "a", away("db-1", "web", HOSTNAME), None),
    ] {
        assert_eq!(refusal(pod.clone(), &[node("n", []), full("m", zone, [neighbour])]), expected, "{pod:?}");
    }
}

#[test]
fn a_term_sees_only_its_namespaces() {
    for (selector, avoids) in [
        (None, false),
        (Some(Selector::default()), true),
        (Some(Selector::of([("team", "sales")])), true),
        (Some(Selector::of([("team", "search")])), false),
    ] {
        let term = PodTerm { namespaces: vec!["other".into()], namespace_selector: selector, ..term("db", HOSTNAME) };
        let pod = needing("web-1", |needs| needs.anti_affinity.push(term));
        assert_eq!(refusal(pod, &[node("n", [tenant("db-1")])]).is_some(), avoids);
    }
}

#[test]
fn a_spread_is_level_with_the_emptiest_domain_that_counts() {
    type Change = fn(&mut Needs, &mut Occupancy, &mut Occupancy);
    let cases: [(&str, Change, bool); 9] = [
        ("zone b is empty", |_, _, _| {}, false),
        ("both have one", |_, _, other| other.tenants.push(tenant("web-3")), true),
        ("a wider skew", |needs, _, _| needs.spread[0].max_skew = 2, true),
        ("ours is terminating", |_, home, _| home.tenants[0].stops_by = Some(Default::default()), true),
        ("the other node has no zone", |_, _, other| other.host.labels.set(ZONE, None), true),
        ("it does not select zone b", |needs, _, _| needs.nodes.push(selecting(ZONE, "a")), true),
        ("taints are ignored", |_, _, other| other.host.taints.push(taint("team")), false),
        (
            "taints are honoured",
            |needs, _, other| {
                other.host.taints.push(taint("team"));
                needs.spread[0].honours_taints = true;
            },
            true,
        ),
        (
            "too few domains",
            |needs, _, other| {
                other.tenants.push(tenant("web-3"));
                needs.spread[0].min_domains = 3;
            },
            false,
        ),
    ];
    for (what, change, fits) in cases {
        let mut pod = needing("web-1", |needs| needs.spread.push(spread("web", ZONE)));
        let (mut home, mut other) = (node("n", [tenant("web-2")]), full("m", "b", []));
        change(&mut pod.needs, &mut home, &mut other);
        assert_eq!(refusal(pod, &[home, other]), (!fits).then(|| Rule::Spread(ZONE.into())), "{what}");
    }
}

#[test]
fn pods_must_fit_together_and_a_tight_packing_is_found() {
    let pods =
        |sizes: &[u64]| -> Vec<_> { sizes.iter().zip(0..).map(|(it, n)| using(&format!("web-{n}"), *it)).collect() };
    let nodes = [node("m", []), node("n", [])];
    // Largest first would put 1000 and 800 together, and strand the last.
    assert_eq!(place(&pods(&[1000, 800, 700, 600, 500, 400]), &nodes).unwrap(), ["m", "n", "n", "m", "n", "m"]);
    let misfit = place(&pods(&[1200, 1200, 1200]), &nodes).unwrap_err();
    assert_eq!((misfit.rule, misfit.alone), (Rule::Resource(CPU.into()), false));
}

#[test]
fn a_pod_follows_the_one_that_it_needs_to_be_near() {
    let near = |name, app| needing(name, |needs| needs.affinity.push(term(app, HOSTNAME)));
    let db = needing("db-1", |needs| needs.nodes.push(selecting(HOSTNAME, "n")));
    let pods = [near("app-1", "cache"), near("cache-1", "db"), db];
    assert_eq!(place(&pods, &[node("m", []), node("n", [])]).unwrap(), ["n", "n", "n"]);
}

#[test]
fn a_hopeless_search_gives_up() {
    let nodes: Vec<_> = (0..40).map(|n| node(&format!("n{n}"), [])).collect();
    let pods: Vec<_> = (0..41).map(|n| using(&format!("web-{n}"), 1100)).collect();
    assert_eq!(place(&pods, &nodes).unwrap_err().rule, Rule::Resource(CPU.into()));
}
