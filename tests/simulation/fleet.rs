//! A seed's fleet, and its reading of what is not known of AWS.

use fastrand::Rng;
use minion_manager::{
    model::{Amount, Market, Purchase, Split},
    sim::{GroupSpec, Quirks, Shape, Workload},
};

use crate::{
    run::{Run, brisk_settings},
    wish::Wish,
    workloads,
};

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(0..100) < percent
}

pub fn pick<T: Clone>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(0..among.len())].clone()
}

pub fn random(rng: &mut Rng, with_timeline: bool) -> Run {
    let control_plane = chance(rng, 6);
    let mut settings = brisk_settings();
    settings.manage_control_plane = control_plane;
    settings.max_concurrent = chance(rng, 20).then_some(Amount::Count(2));
    let mut run = Run::new(settings, with_timeline);
    run.sim.restart_delay = pick(rng, &[1, 15, 40]);
    run.checker().ledger.restart_delay = run.sim.restart_delay;
    {
        let mut world = run.world();
        let quirks = quirks(rng);
        world.note(|| format!("{quirks:?}"));
        world.quirks = quirks;
        world.faults.rng = rng.fork();
        world.queue = chance(rng, 70).then(Vec::new);
        world.serialises_records = chance(rng, 5);
    }
    if control_plane {
        add_control_plane(&run, rng);
    } else {
        for number in 0..pick(rng, &[1, 1, 1, 1, 2, 3]) {
            add_workers(&run, rng, number);
        }
        workloads::add_habits(&run, rng);
    }
    let mut world = run.world();
    world.cluster.own_node = world.cluster.nodes.values().next().map(|node| node.name.clone()).filter(|_| rng.bool());
    drop(world);
    run
}

fn quirks(rng: &mut Rng) -> Quirks {
    Quirks {
        protection_holds: rng.bool(),
        launches_despite_protection: rng.bool(),
        standby_fills_split: chance(rng, 8),
        standby_needs_room: chance(rng, 8),
        refresh_locks_settings: rng.bool(),
        split_patience: pick(rng, &[15, 60]),
        scale_in_delay: pick(rng, &[0, 6]),
        standby_fills_zone: chance(rng, 25),
        standby_can_be_protected: rng.bool(),
        standby_delay: pick(rng, &[0, 3]),
        retry_after_change: rng.bool().then_some(3),
        read_lag: pick(rng, &[0, 3, 8]),
        ec2_lag: pick(rng, &[0, 6]),
        fails_silently: chance(rng, 15),
    }
}

fn add_control_plane(run: &Run, rng: &mut Rng) {
    let shape = pick(rng, &[Shape::Configuration, Shape::Template, Shape::Mixed(Split::ALL_ON_DEMAND)]);
    for number in 0..3 {
        let mut spec = GroupSpec { min: 1, max: 1, ..GroupSpec::new(&format!("master-{number}"), shape, 1) };
        spec.zones = vec![spec.zones[number].clone()];
        spec.tags.push(("k8s.io/role/control-plane".into(), "1".into()));
        let group = run.add_group(spec, Wish { roll_outdated: rng.bool(), ..Wish::of(Market::Spot) });
        run.world().cluster.add_workload(Workload {
            name: format!("dns{number}").into(),
            group,
            replicas: Some(1),
            ..Workload::default()
        });
    }
}

fn add_workers(run: &Run, rng: &mut Rng, number: usize) {
    let split = pick(rng, &[(0, 100), (0, 100), (0, 0), (1, 100), (1, 0), (0, 50)]);
    let mixed = Shape::Mixed(Split { base: split.0, percent: split.1 });
    let (shape, size) =
        (pick(rng, &[Shape::Configuration, Shape::Template, mixed, mixed]), pick(rng, &[1, 2, 2, 3, 3, 5]));
    let mut spec = GroupSpec::new(&format!("nodes-{number}"), shape, size);
    spec.zones.truncate(rng.usize(1..=3));
    if chance(rng, 25) {
        (spec.min, spec.max) = (size, size);
    }
    spec.traits.load_balanced = chance(rng, 20);
    spec.traits.capacity_rebalance = chance(rng, 10);
    if shape != mixed {
        spec.purchase =
            if chance(rng, 25) { Purchase::Spot { max_price: "0.09".parse().ok() } } else { Purchase::OnDemand };
    } else if chance(rng, 20) {
        spec.types = vec![("m5.xlarge".into(), Some(2)), ("m5.large".into(), Some(1))];
        spec.types.rotate_left(rng.usize(0..2));
    } else if split == (0, 0) && chance(rng, 40) {
        spec.tags.push(("eks:nodegroup-name".into(), "spot".into()));
    }
    let group = run.add_group(spec, wish(rng));
    let mut world = run.world();
    world.groups[group].hooks.others = chance(rng, 12);
    world.groups[group].rebalances_zones = rng.bool();
    let zone = world.groups[group].instances[0].member.zone.clone();
    let web = Workload { name: format!("web{number}").into(), group, replicas: Some(size + 1), ..Workload::default() };
    world.cluster.add_workload(Workload { budget: pick(rng, &[None, Some(1), Some(2)]), ..web.clone() });
    let zone = chance(rng, 30).then_some(zone);
    world.cluster.add_workload(Workload { name: format!("db{number}").into(), replicas: Some(1), zone, ..web });
}

pub fn wish(rng: &mut Rng) -> Wish {
    Wish {
        market: Some(if chance(rng, 80) { Market::Spot } else { Market::OnDemand }),
        misspelt: false,
        not_terminate: chance(rng, 5),
        base: chance(rng, 15).then(|| rng.u32(0..=2)),
        percent: chance(rng, 10).then(|| pick(rng, &[0, 25, 50])),
        types: if chance(rng, 20) {
            pick(rng, &[&["m6i.large", "m6a.large"][..], &["m5.large", "m6a.large"], &["m5.xlarge"]]).to_vec()
        } else {
            Vec::new()
        },
        auto: chance(rng, 15),
        roll_outdated: chance(rng, 25),
        surge: chance(rng, 30).then(|| rng.u32(2..=3)),
        fallback_after: chance(rng, 15).then(|| pick(rng, &["40s", "never"])),
    }
}
