//! Playing a range of seeds on every core.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::{calm, excuse::Excuse, fleet, run::Run, storm};

#[derive(Default)]
struct Findings {
    played: u64,
    failures: BTreeMap<u64, String>,
    /// How many seeds needed each.
    excuses: BTreeMap<Excuse, u64>,
}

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

/// It ends early once `SIM_FAILURES` seeds have failed.
fn search(seeds: Range<u64>) -> Findings {
    let most_failures =
        std::env::var("SIM_FAILURES").map_or(200, |most| most.parse().expect("SIM_FAILURES is a number"));
    let (next, findings) = (AtomicU64::new(seeds.start), Mutex::new(Findings::default()));
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end)
        {
            let run = play(seed, false);
            let mut findings = findings.lock().unwrap();
            findings.played += 1;
            findings.failures.extend(run.violation().map(|violation| (seed, violation)));
            for excuse in run.checker().ledger.excuses.granted() {
                *findings.excuses.entry(excuse).or_default() += 1;
            }
            if findings.failures.len() >= most_failures {
                break;
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    findings.into_inner().unwrap()
}

/// A violation without the words that hold a number: its time, its instance, its group.
fn kind(violation: &str) -> String {
    let complaint = violation.split_once(": ").map_or(violation, |(_, complaint)| complaint);
    complaint
        .split(' ')
        .map(|word| if word.contains(char::is_numeric) && !word.ends_with(':') { "_" } else { word })
        .join(" ")
}

#[test]
fn the_promises_hold_for_every_seed() {
    let Findings { played, failures, excuses } = search(seeds());
    if let Some(first) = failures.keys().next() {
        println!("{}\nabove is the timeline of seed {first}", play(*first, true).timeline());
    }
    println!("\n{played} seeds, and how many of them needed each excuse:");
    Excuse::iter().for_each(|excuse| println!("{:>9} {excuse}", excuses.get(&excuse).unwrap_or(&0)));
    let kinds = failures.iter().into_group_map_by(|(_, violation)| kind(violation));
    for alike in kinds.into_values().sorted() {
        let ((seed, violation), others) = (alike[0], alike[1..].iter().map(|(seed, _)| seed));
        println!("seed {seed}: {violation}\n    {} more of this kind: {}", others.len(), others.take(12).format(" "));
    }
    assert!(failures.is_empty(), "{} seeds fail", failures.len());
}

#[test]
fn a_seed_always_plays_the_same_way() {
    assert_eq!(play(7, true).timeline(), play(7, true).timeline());
}
