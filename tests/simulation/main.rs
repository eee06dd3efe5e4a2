//! Deterministic simulation of the real reconciler. A seed makes a random fleet, a storm and then a calm, and a checker
//! that shares no code with the planner holds every step to the promises.
//!
//! `SIM_SEEDS=FROM..TO cargo test --release --no-default-features --test simulation -- --nocapture` runs any range.

mod calm;
mod checker;
mod crashes;
mod fleet;
mod ledger;
mod regressions;
mod run;
mod scenarios;
mod scene;
mod storm;

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use run::Run;

fn play(seed: u64, with_timeline: bool) -> Run {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut run = fleet::random(&mut rng, with_timeline);
    storm::blow(&mut run, &mut rng);
    calm::settle(&mut run, &mut rng);
    run
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SIM_SEEDS") else { return 0..300 };
    let bounds = range.split_once("..").and_then(|(from, to)| Some(from.trim().parse().ok()?..to.trim().parse().ok()?));
    bounds.filter(|range| !range.is_empty()).expect("SIM_SEEDS must read FROM..TO, such as 0..1000")
}

/// The failing seeds in order, each with its violation. It stops early once it has found `most`.
fn search(seeds: &Range<u64>, most: u64) -> Vec<(u64, String)> {
    let (next, found) = (AtomicU64::new(seeds.start), AtomicU64::new(0));
    let work = || {
        let share =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end);
        let mut failures = Vec::new();
        for seed in share {
            if let Some(violation) = play(seed, false).violation() {
                failures.push((seed, violation));
                found.fetch_add(1, Ordering::Relaxed);
            }
            if found.load(Ordering::Relaxed) >= most {
                break;
            }
        }
        failures
    };
    let mut failures: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    failures.sort();
    failures
}

#[test]
fn the_promises_hold_for_every_seed() {
    let seeds = seeds();
    let failures = search(&seeds, 25);
    if let Some((first, _)) = failures.first() {
        println!("{}", play(*first, true).timeline());
        let listed: Vec<_> = failures.iter().map(|(seed, violation)| format!("seed {seed}: {violation}")).collect();
        panic!("above is the timeline of seed {first}\n{}", listed.join("\n"));
    }
    println!("\n{} seeds", seeds.end - seeds.start);
}

#[test]
fn a_seed_always_plays_the_same_way() {
    assert_eq!(play(7, true).timeline(), play(7, true).timeline());
}
