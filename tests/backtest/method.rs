//! Histories small enough to work out on paper. On-demand costs a dollar a second, and spot at 900 a quarter.

use crate::support::{Answer, Figures, Folder};

const PRICES: &str = "--prices prices.csv";
const ONE_ZONE: &str = "--spot-price 900 --capacity a=a.json";

/// An old node is paid for while its successor joins (120 s) and settles (20 s), and while it drains (30 s).
const OVERLAP: f64 = 170.0;
/// What the daemon may add to a replacement by looking only every 5 s.
const POLLING: f64 = 15.0;

/// The flags that the arithmetic rests on are pinned, so that the defaults may be tuned.
fn replay(folder: &Folder, nodes: u32, flags: &str) -> Answer {
    let pinned = "--node-settle-time 20s --spot-retry-after 2m --spot-soak-time 5m";
    folder.answer(&format!("--nodes {nodes} --on-demand-price 3600 {pinned} {flags}"))
}

/// The cost, the seconds of missing nodes, and the replacements, interruptions and failed trials.
fn tally(figures: &Figures, node_seconds: u32) -> (f64, u32, [u32; 3]) {
    let missing = f64::from(node_seconds) * (1.0 - figures.availability_percent / 100.0);
    assert!((missing - missing.round()).abs() < 1e-6, "{missing}");
    assert!((figures.saving_percent - 100.0 * (1.0 - figures.cost / f64::from(node_seconds))).abs() < 1e-9);
    (figures.cost, missing.round() as u32, [figures.replacements, figures.interruptions, figures.failed_trials])
}

#[track_caller]
fn assert_ours(answer: &Answer, node_seconds: u32, least_cost: f64, missing: u32, counts: [u32; 3]) {
    let (cost, was_missing, counted) = tally(&answer.policies.minion_manager, node_seconds);
    assert_eq!((was_missing, counted), (missing, counts));
    let most_cost = least_cost + POLLING * f64::from(counts[0] + counts[2]);
    assert!((least_cost..=most_cost).contains(&cost), "{cost} is not from {least_cost} to {most_cost}");
}

#[test]
fn at_a_constant_price_we_pay_for_one_surge() {
    let answer = replay(&Folder::new().trace("a.json", 3600.0, &[5]), 1, ONE_ZONE);
    assert_eq!(answer.hours, 1.0);
    assert_eq!(tally(&answer.policies.on_demand, 3600), (3600.0, 0, [0; 3]));
    assert_eq!(tally(&answer.policies.plain_spot, 3600), (900.0, 0, [0; 3]));
    assert_eq!(tally(&answer.policies.clairvoyant, 3600), (900.0, 0, [0; 3]));
    assert_ours(&answer, 3600, 900.0 + OVERLAP, 0, [1, 0, 0]);
}

#[test]
fn spot_that_is_always_dearer_is_never_used() {
    let answer = replay(&Folder::new().prices(&[(0, 'a', 3601), (3600, 'a', 3601)]), 2, PRICES);
    assert_eq!(answer.policies.minion_manager, answer.policies.on_demand);
    assert_eq!(answer.policies.clairvoyant, answer.policies.on_demand);
    assert_eq!(tally(&answer.policies.plain_spot, 7200), (0.0, 7200, [0; 3]));
}

#[test]
fn a_price_that_only_meets_the_cap_reclaims_nothing() {
    let answer = replay(&Folder::new().prices(&[(0, 'a', 900), (1800, 'a', 3600), (3600, 'a', 900)]), 1, PRICES);
    assert_eq!(tally(&answer.policies.plain_spot, 3600), (450.0 + 1800.0, 0, [0; 3]));
    // We go to spot, and leave it by choice.
    assert_eq!(tally(&answer.policies.minion_manager, 3600).2, [2, 0, 0]);
}

#[test]
fn a_price_above_on_demand_reclaims_and_is_paid_until_then() {
    let folder = Folder::new().prices(&[(0, 'a', 900), (1860, 'a', 7200), (3600, 'a', 900), (7200, 'a', 900)]);
    let answer = replay(&folder, 1, PRICES);
    let until_reclaimed = 1860.0 / 4.0 + 120.0 * 2.0;
    assert_eq!(tally(&answer.policies.clairvoyant, 7200), (1860.0 / 4.0 + 1740.0 + 900.0, 0, [0; 3]));
    // The 27th retry after the reclaim at 1980 falls on the second of the drop, and is Ready at 3720.
    assert_eq!(tally(&answer.policies.plain_spot, 7200), (until_reclaimed + 900.0, 3720 - 1980, [0, 1, 0]));
    // On-demand launches at 1870, 10 s after we change the group, and so is Ready 10 s after the reclaim.
    let least = OVERLAP + until_reclaimed + (3600.0 - 1870.0) + OVERLAP + 900.0;
    let (cost, missing, counts) = tally(&answer.policies.minion_manager, 7200);
    assert_eq!((missing, counts[0], counts[1]), (10, 2, 1));
    // The drop is seen at the next reading of prices, within 5 minutes.
    assert!((least..=least + 300.0 * 0.75 + 2.0 * POLLING).contains(&cost), "{cost}");
}

#[test]
fn a_zone_goes_dry_and_comes_back() {
    let answer = replay(&Folder::new().trace("a.json", 400.0, &[1, 1, 1, 0, 0, 1, 1, 1, 1]), 1, ONE_ZONE);
    assert_eq!(tally(&answer.policies.clairvoyant, 3600), (2800.0 / 4.0 + 800.0, 0, [0; 3]));
    // Reclaimed at 1320. The first retry after 2000 is at 2040, and Ready at 2160.
    assert_eq!(tally(&answer.policies.plain_spot, 3600), ((1320.0 + 1560.0) / 4.0, 2160 - 1320, [0, 1, 0]));
    // On-demand launches at 1210 and has settled at 1350. A trial fails then, and 4 minutes later; 8 more, and one succeeds.
    let back = 1350.0 + 240.0 + 480.0;
    let least = OVERLAP + 1320.0 / 4.0 + (back - 1210.0) + OVERLAP + (3600.0 - back) / 4.0;
    assert_ours(&answer, 3600, least, 10, [2, 1, 2]);
}

#[test]
fn a_warning_is_time_enough_to_launch_in_another_zone() {
    let folder = Folder::new().trace("a.json", 1800.0, &[1, 0]).trace("b.json", 1200.0, &[0, 1, 1, 1]);
    let answer = replay(&folder, 1, &format!("{ONE_ZONE} --capacity b=b.json"));
    assert!(answer.hours == 1.0 && answer.says("as long as the shortest"));
    assert_eq!(tally(&answer.policies.clairvoyant, 3600), (900.0, 0, [0; 3]));
    assert_eq!(tally(&answer.policies.plain_spot, 3600), (900.0, 120, [0, 1, 0]));
    assert_ours(&answer, 3600, OVERLAP + 900.0 + 120.0 / 4.0, 0, [1, 1, 0]);
}

#[test]
fn a_warned_node_takes_up_no_capacity() {
    let mut data = [1; 120];
    data[60] = 0;
    let answer = replay(&Folder::new().trace("a.json", 30.0, &data), 1, &format!("{ONE_ZONE} --fallback-after never"));
    // The launch at the warning fails. Its retry 60 s later finds room, beside the node that has 60 s to live.
    assert_ours(&answer, 3600, OVERLAP + 900.0 + 60.0 / 4.0, 60, [1, 1, 0]);
}

#[test]
fn a_zone_has_no_spot_before_its_first_row() {
    let answer = replay(&Folder::new().prices(&[(0, 'b', 1800), (1800, 'a', 900), (3600, 'b', 1800)]), 2, PRICES);
    assert_eq!(tally(&answer.policies.clairvoyant, 7200), (1800.0 + 900.0, 0, [0; 3]));
    assert_eq!(tally(&answer.policies.plain_spot, 7200), (3600.0, 0, [0; 3]));
    // The second node waits for the first to soak.
    assert_ours(&answer, 7200, 3600.0 + 300.0 / 2.0 + 2.0 * OVERLAP, 0, [2, 0, 0]);
}

#[test]
fn a_group_spreads_over_the_zones_whatever_they_cost() {
    let answer = replay(&Folder::new().prices(&[(0, 'a', 1800), (0, 'b', 900), (3600, 'b', 900)]), 2, PRICES);
    assert_eq!(tally(&answer.policies.plain_spot, 7200), (1800.0 + 900.0, 0, [0; 3]));
    assert_eq!(tally(&answer.policies.clairvoyant, 7200), (1800.0, 0, [0; 3]));
}

#[test]
fn nodes_for_which_there_is_no_room_stay_on_demand() {
    let answer = replay(&Folder::new().trace("a.json", 1200.0, &[2]), 3, ONE_ZONE);
    assert_eq!(tally(&answer.policies.clairvoyant, 3600), (600.0 + 1200.0, 0, [0; 3]));
    assert_eq!(tally(&answer.policies.plain_spot, 3600), (600.0, 1200, [0; 3]));
    // The second node is replaced by 480. The third is tried then, at 600 and at 840, and next after the end.
    assert_ours(&answer, 3600, 1800.0 + 300.0 * 0.75 + 2.0 * OVERLAP, 0, [2, 0, 3]);
}

#[test]
fn the_clairvoyant_fills_the_cheapest_zone_first() {
    let folder = Folder::new().prices(&[(0, 'a', 1800), (0, 'b', 900), (0, 'c', 3700)]);
    let folder = folder.trace("a.json", 1800.0, &[9, 1]).trace("b.json", 3600.0, &[2]);
    let answer = replay(&folder, 4, &format!("{PRICES} --capacity us-east-1a=a.json --capacity US-EAST-1B=b.json"));
    let (first_half, second_half) = (2.0 * 450.0 + 2.0 * 900.0, 2.0 * 450.0 + 900.0 + 1800.0);
    assert_eq!(tally(&answer.policies.clairvoyant, 14_400), (first_half + second_half, 0, [0; 3]));
    assert!(answer.says("start at the earliest price row, 2025-01-01T00:00:00Z"));
    assert!(answer.says("No --capacity file for \"us-east-1c\"") && answer.says("last holds to the end"));
}

#[test]
fn a_trial_node_that_is_reclaimed_is_no_failed_trial() {
    let answer = replay(&Folder::new().trace("a.json", 60.0, &[1, 0]), 1, ONE_ZONE);
    let (_, missing, counts) = tally(&answer.policies.minion_manager, 120);
    assert_eq!((missing, counts), (0, [0, 1, 0]));
}
