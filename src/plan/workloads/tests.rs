//! The rules against small clusters. The first node of each is the old one.

use super::{
    blocks::{self, Sequel},
    fixtures::*,
    order::Step,
    *,
};
use crate::model::{Budget, Flags, Pod, Timestamp, later, minutes, seconds, workloads::*};

fn budget(pods: &mut [Pod], disruptions_allowed: u32) {
    pods.iter_mut().for_each(|pod| pod.budgets = vec![Budget { name: "budget".into(), disruptions_allowed }]);
}

/// With the node named `new` in the old one's place.
fn judge(cluster: &Cluster, moves: &Moves, pods: &[Pod]) -> (Option<Obstacle>, Vec<Query>) {
    let (notes, new) = (WorkloadNotes::default(), NewNodes::Real(vec!["new".into()]));
    cluster.judge(|reader| blocks::before_drain(reader, moves, &notes, &cluster.nodes[0], pods, &new))
}

fn obstacle(cluster: &Cluster, moves: &Moves) -> Option<Obstacle> {
    judge(cluster, moves, &pods(&cluster.nodes[0])).0
}

fn broken_rule(cluster: &Cluster) -> Option<Rule> {
    obstacle(cluster, &Moves::default()).map(|obstacle| match obstacle {
        Obstacle::Misfit(misfit) => misfit.rule,
        other => panic!("{other}"),
    })
}

fn step(cluster: &Cluster, moves: &Moves, pods: &[Pod]) -> Step {
    let pods: Vec<_> = pods.iter().collect();
    cluster.judge(|reader| order::voluntary(reader, moves, &cluster.nodes[0], &pods)).0
}

fn evicted(cluster: &Cluster, moves: &Moves) -> Vec<String> {
    step(cluster, moves, &pods(&cluster.nodes[0])).evict.iter().map(|pod| pod.name.to_string()).collect()
}

fn stopping(tenant: Tenant) -> Tenant {
    Tenant { stops_by: Some(Timestamp::UNIX_EPOCH), ..tenant }
}

fn starting(name: &str) -> Tenant {
    changed(name, |it| it.ready = false)
}

fn of_kind(kind: &str, tenant: Tenant) -> Tenant {
    Tenant { workload: tenant.workload.map(|workload| WorkloadId { kind: kind.into(), ..workload }), ..tenant }
}

#[test]
fn in_a_large_cluster_only_as_many_nodes_are_read_as_it_takes() {
    let nodes_read = |new_is_busy: bool, first_free: usize| {
        let other = |n| node(&format!("other-{n:04}"), [using("db-1", if n < first_free { 2000 } else { 0 })]);
        let new = node("new", new_is_busy.then(|| using("db-1", 2000)));
        let cluster = Cluster::of([node("old", [using("web-1", 1000)]), new].into_iter().chain((0..1000).map(other)));
        let (obstacle, read) = judge(&cluster, &Moves::default(), &pods(&cluster.nodes[0]));
        let nodes = read.iter().filter(|query| matches!(query, Query::Occupancy(_))).count();
        (obstacle.is_none(), read.contains(&Query::Hosts), nodes)
    };
    assert_eq!(nodes_read(false, 0), (true, false, 1));
    assert_eq!(nodes_read(true, 0), (true, true, 4));
    assert_eq!(nodes_read(true, 10), (true, true, 16));
    assert_eq!(nodes_read(true, 1000), (false, true, 100));
}

#[test]
fn a_pod_with_a_selector_finds_its_one_home_among_many() {
    let solver = changed("solver-1", |it| it.needs.nodes.push(selecting("licence", "yes")));
    let others = (0..300).map(|n| node(&format!("other-{n}"), []));
    let mut cluster = Cluster::of([node("old", [solver]), node("new", [])].into_iter().chain(others));
    let blocked = obstacle(&cluster, &Moves::default()).unwrap();
    let text = "pod shop/solver-1 fits on no other node: its node selector or node affinity asks for licence=yes";
    assert_eq!(blocked.to_string(), text);
    assert_eq!(blocks::sequel(&blocked, &[&cluster.nodes[1]]), Sequel::RetireLater, "the label may yet come");
    assert_eq!(blocks::sequel(&blocked, &[&labelled(node("new", []), "licence", "no")]), Sequel::Retire);
    cluster.nodes.push(labelled(node("zzz", []), "licence", "yes"));
    assert_eq!(broken_rule(&cluster), None);
}

#[test]
fn a_drain_under_way_has_first_claim_on_the_room() {
    let ours = [node("old", [using("web-1", 1500)]), node("new", [using("db-1", 1000)]), node("spare", [])];
    let mut cluster = Cluster::of(ours.into_iter().chain([node("theirs", [using("api-1", 1500)])]));
    let mut moves = Moves::default();
    assert_eq!(obstacle(&cluster, &moves), None);
    moves.begin_drain("theirs".into(), vec!["their-new".into()]);
    assert!(matches!(obstacle(&cluster, &moves), Some(Obstacle::Crowded(_))));
    cluster.nodes.push(node("their-new", []));
    assert_eq!(obstacle(&cluster, &moves), None);
}

#[test]
fn a_node_stays_while_it_is_the_only_home_for_a_pod_of_another_drain() {
    let solver = changed("solver-1", |it| it.needs.nodes.push(selecting("licence", "yes")));
    let mut cluster =
        Cluster::of([labelled(node("old", []), "licence", "yes"), node("new", []), node("theirs", [solver])]);
    let mut moves = Moves::default();
    moves.begin_drain("theirs".into(), Vec::new());
    assert!(matches!(obstacle(&cluster, &moves), Some(Obstacle::Crowded(_))));
    cluster.nodes.push(labelled(node("spare", []), "licence", "yes"));
    assert_eq!(obstacle(&cluster, &moves), None);
}

#[test]
fn pods_elsewhere_count_for_spread_and_anti_affinity() {
    let new = || labelled(node("new", []), ZONE, "b");
    let mut full = labelled(node("full", [tenant("web-2")]), ZONE, "b");
    full.host.open = false;
    let spread_out = changed("web-1", |it| it.needs.spread.push(spread("web", ZONE)));
    let cluster = Cluster::of([node("old", [spread_out]), new(), full.clone()]);
    assert_eq!(broken_rule(&cluster), Some(Rule::Spread(ZONE.into())));
    full.tenants[0].needs.anti_affinity.push(term("db", ZONE));
    let cluster = Cluster::of([node("old", [tenant("db-1")]), new(), full]);
    assert_eq!(broken_rule(&cluster), Some(Rule::Repelled(ZONE.into())));
}

#[test]
fn a_spread_over_nodes_may_wait_for_the_old_nodes_deletion_unless_a_budget_would_stall_it() {
    for (each, allowed, fits) in [(2, None, true), (4, None, true), (3, Some(1), true), (4, Some(1), false)] {
        let replica = |name: String| changed(&name, |it| it.needs.spread.push(spread("web", HOSTNAME)));
        let filled = |name| node(name, (0..each).map(|n| replica(format!("web-{name}{n}"))));
        let cluster = Cluster::of([filled("old"), filled("other"), node("new", [])]);
        let mut pods = pods(&cluster.nodes[0]);
        allowed.into_iter().for_each(|allowed| budget(&mut pods, allowed));
        assert_eq!(judge(&cluster, &Moves::default(), &pods).0.is_none(), fits, "{each} a node, budget {allowed:?}");
    }
}

#[test]
fn what_cannot_be_judged_blocks_nothing() {
    let mut huge = using("web-1", 9000);
    huge.needs.inscrutable = true;
    assert_eq!(broken_rule(&Cluster::of([node("old", [huge]), node("new", [])])), None);
    let by_labels = PodTerm { namespace_selector: Some(Selector::of([("team", "data")])), ..term("db", HOSTNAME) };
    let pod = changed("web-1", |it| it.needs.affinity.push(by_labels));
    let cluster = Cluster::of([node("old", [pod]), node("new", [])]);
    assert_eq!(broken_rule(&cluster), Some(Rule::Affinity(HOSTNAME.into())));
    assert_eq!(broken_rule(&Cluster { old_rights: true, ..cluster }), None);
}

#[test]
fn the_last_ready_pod_of_several_stays_with_or_without_the_new_rights() {
    for old_rights in [false, true] {
        for (here, elsewhere, going, blocked) in [
            (vec![tenant("web-1")], vec![], vec!["web-1"], false),
            (vec![tenant("web-1")], vec![tenant("web-2")], vec!["web-1"], false),
            (vec![tenant("web-1")], vec![starting("web-2")], vec![], true),
            (vec![tenant("web-1")], vec![stopping(tenant("web-2"))], vec![], true),
            (vec![tenant("web-1"), tenant("web-2"), tenant("web-3")], vec![], vec!["web-1", "web-2"], false),
            (vec![starting("web-1"), starting("web-2")], vec![], vec!["web-1", "web-2"], false),
        ] {
            let cluster = Cluster { old_rights, ..Cluster::of([node("old", here), node("new", elsewhere)]) };
            assert_eq!(evicted(&cluster, &Moves::default()), going);
            assert_eq!(matches!(obstacle(&cluster, &Moves::default()), Some(Obstacle::LastReady(..))), blocked);
        }
    }
}

#[test]
fn a_replica_that_another_group_evicts_or_aws_takes_is_not_counted_on() {
    let cluster = Cluster::of([node("old", [tenant("web-1")]), node("other", [tenant("web-2")])]);
    let (mut evicting, mut interrupted) = (Moves::default(), Moves::default());
    evicting.evict("web-2".into());
    std::rc::Rc::make_mut(&mut interrupted.doomed).insert("other".into());
    for moves in [evicting, interrupted] {
        let mut pods = pods(&cluster.nodes[0]);
        assert_eq!(step(&cluster, &moves, &pods), Step { held: vec![workload("web")], ..Step::default() });
        budget(&mut pods, 1);
        assert_eq!(step(&cluster, &moves, &pods).evict.len(), 1, "the owner's budget decides");
    }
}

#[test]
fn pods_that_tolerate_the_cordon_go_first_and_critical_ones_last() {
    let operator = || changed("operator-1", |it| it.needs.tolerations.push(Toleration::default()));
    let dns = || Tenant { priority: Priority::ClusterCritical, needs: operator().needs, ..tenant("dns-1") };
    for (tenants, going) in [
        (vec![dns(), tenant("web-1"), operator()], vec!["operator-1"]),
        (vec![dns(), tenant("web-1"), stopping(operator())], vec!["web-1"]),
        (vec![dns(), tenant("web-1"), stopping(of_kind(STATEFUL_SET, operator()))], vec![]),
        (vec![dns(), stopping(tenant("web-1"))], vec![]),
        (vec![dns(), stopping(operator())], vec![]),
        (vec![dns()], vec!["dns-1"]),
    ] {
        assert_eq!(evicted(&Cluster::of([node("old", tenants)]), &Moves::default()), going);
    }
}

#[test]
fn a_single_replica_is_restarted_once_if_its_successor_can_run_beside_it() {
    type Change = fn(&mut Cluster);
    let cases: [(Change, [usize; 3]); 6] = [
        (|_| {}, [0, 1, 0]),
        (|cluster| cluster.controllers[0].1.restarted_at = Some("noon".into()), [0, 0, 1]),
        (|cluster| cluster.flags.restart_single_replicas = false, [1, 0, 0]),
        (|cluster| cluster.controllers[0].1.surges = false, [1, 0, 0]),
        (|cluster| cluster.disks[0].exclusive = true, [1, 0, 0]),
        (|cluster| cluster.nodes[0].tenants[0].needs.anti_affinity.push(term("wiki", ZONE)), [1, 0, 0]),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut cluster = Cluster::of([node("old", [changed("wiki-1", |it| it.claims.push("pages".into()))])]);
        cluster.flags.restart_single_replicas = true;
        cluster.controllers.push((workload("wiki"), Controller { wanted: 1, surges: true, ..Controller::default() }));
        cluster.disks.push(Disk { name: "pages".into(), ..Disk::default() });
        change(&mut cluster);
        let step = step(&cluster, &Moves::default(), &pods(&cluster.nodes[0]));
        assert_eq!([step.evict.len(), step.restart.len(), step.held.len()], expected, "case {index}");
    }
}

#[test]
fn a_workload_is_awaited_until_it_has_what_it_had_or_now_wants() {
    let before = Cluster::of([
        node("old", [tenant("web-1"), starting("api-1")]),
        node("new", [tenant("web-2"), starting("web-3")]),
    ]);
    let awaited = step(&before, &Moves::default(), &pods(&before.nodes[0])).disturbed;
    assert_eq!(Vec::from_iter(awaited.iter().map(|it| (it.workload.name.as_str(), it.ready))), [("web", 2)]);
    for (successor, wanted, old_rights, waits) in [
        (starting("web-4"), 3, false, true),
        (tenant("web-4"), 3, false, false),
        (starting("web-4"), 1, false, false),
        (starting("web-4"), 3, true, false),
    ] {
        let controllers = vec![(workload("web"), Controller { wanted, ..Controller::default() })];
        let after = Cluster { controllers, old_rights, ..Cluster::of([node("new", [tenant("web-2"), successor])]) };
        assert_eq!(after.judge(|reader| successors::unrecovered(reader, &awaited)).0.len(), usize::from(waits));
    }
}

/// What ends a drain, with the notes brought up to date.
fn lasting(cluster: &Cluster, notes: &mut WorkloadNotes) -> Option<Obstacle> {
    let old = &cluster.nodes[0];
    let with_note = |reader: &Reader<'_>| {
        let obstacle = blocks::during_drain(reader, notes, old);
        Ok((obstacle.as_ref().and_then(|obstacle| blocks::note(reader, old, obstacle)), obstacle))
    };
    let (note, obstacle) = cluster.judge(with_note).0;
    note.into_iter().for_each(|note| notes.apply(note));
    obstacle
}

#[test]
fn jobs_keep_a_node_for_job_wait_in_all() {
    let mut notes = WorkloadNotes::default();
    let mut kept_at = |minute, pod, wait| {
        let mut cluster = Cluster::of([node("old", [of_kind(JOB, tenant(pod))])]);
        (cluster.now, cluster.flags.job_wait) = (later(cluster.now, minutes(minute)), minutes(wait));
        lasting(&cluster, &mut notes).is_some()
    };
    assert!(!kept_at(0, "report-1", 0));
    assert!(kept_at(10, "report-1", 60) && kept_at(69, "backup-1", 60));
    assert!(!kept_at(70, "backup-1", 60));
}

#[test]
fn a_pod_that_comes_back_twice_keeps_its_node_until_it_changes_or_somebody_retries() {
    let cordoned = Flags { cordoned: true, ..Flags::default() };
    let running = |generation: i64, hash| {
        let mut pod = tenant(&format!("operator-{generation}"));
        pod.created = later(pod.created, seconds(generation));
        pod.labels.set("pod-template-hash", Some(hash));
        Cluster::of([node("old", [pod])])
    };
    let mut notes = WorkloadNotes::default();
    for (generation, kept) in [(0, false), (1, false), (1, false), (2, true)] {
        let cluster = running(generation, "aaa");
        let note = notes.drains.entry("old".into()).or_default();
        *note = leaving::observed(note, &cluster.nodes[0], cordoned, cluster.now);
        assert_eq!(matches!(lasting(&cluster, &mut notes), Some(Obstacle::ComesBack(_))), kept, "{generation}");
    }
    notes.drains.clear();
    assert!(lasting(&running(3, "aaa"), &mut notes).is_some() && lasting(&running(3, "bbb"), &mut notes).is_none());
    notes.retry();
    assert_eq!(lasting(&running(3, "aaa"), &mut notes), None);
}

#[test]
fn only_the_volumes_of_pods_that_have_left_are_waited_for() {
    let using =
        |tenant: Tenant, claims: &[&str]| Tenant { claims: claims.iter().copied().map(Into::into).collect(), ..tenant };
    let agent = using(daemon("agent-1"), &["shared"]);
    let busy = node("old", [agent.clone(), using(tenant("db-1"), &["data", "shared"])]);
    let note = leaving::observed(&DrainNote::default(), &busy, Flags::default(), Timestamp::UNIX_EPOCH);
    let volumes = [("data", true), ("shared", false), ("left-over", false)];
    for ((volume, waits), as_read) in itertools::iproduct!(volumes, [node("old", [agent.clone()]), busy]) {
        let cluster = Cluster {
            disks: vec![Disk { name: volume.into(), ..Disk::default() }],
            attached: Attached::from([("old".into(), vec![volume.into()])]),
            ..Cluster::of([as_read])
        };
        assert_eq!(cluster.judge(|reader| leaving::awaits_volumes(reader, &note, &"old".into())).0, waits, "{volume}");
    }
}

#[test]
fn a_node_outlasts_its_exclusion_where_a_load_balancer_may_exist() {
    let note = DrainNote { excluded_since: Some(Timestamp::UNIX_EPOCH), ..DrainNote::default() };
    for (load_balancers, old_rights, second, waits) in
        [(true, false, 59, true), (true, false, 60, false), (false, false, 0, false), (false, true, 0, true)]
    {
        let now = Timestamp::from_second(second).unwrap();
        let cluster = Cluster { load_balancers, old_rights, now, ..Cluster::default() };
        assert_eq!(cluster.judge(|reader| leaving::traffic_ends(reader, &note, minutes(1))).0.is_some(), waits);
    }
}

#[test]
fn a_preview_names_the_workloads_that_depend_on_the_node() {
    let here = ["wiki-1", "pair-1", "pair-2", "web-1"].map(tenant);
    let cluster = Cluster::of([node("old", here), node("other", [tenant("web-2")])]);
    let mut pods = pods(&cluster.nodes[0]);
    let impacts = |pods: &[Pod]| cluster.judge(|reader| impact::of_drain(reader, &cluster.nodes[0], pods)).0;
    assert_eq!(impacts(&pods), [Impact::OneByOne(workload("pair")), Impact::OnlyReplica(workload("wiki"))]);
    budget(&mut pods, 2);
    assert_eq!(impacts(&pods)[0], Impact::AllAtOnce(workload("pair")));
}
