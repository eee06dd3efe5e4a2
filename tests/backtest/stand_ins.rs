//! Several instance types. On-demand costs a dollar a second, and spot at 900 a quarter.

use std::fs;

use crate::support::Folder;

const ONE_NODE: &str = "--nodes 1 --on-demand-price 3600";

fn prices(rows: &[(&str, char, &str, u32)]) -> Folder {
    let row = |(clock, zone, kind, price): &(&str, char, &str, u32)| {
        format!("2025-01-01 {clock},us-east-1{zone},{kind},{price}\n")
    };
    Folder::new()
        .file("p.csv", &format!("Timestamp,AZ,InstanceType,SpotPrice\n{}", rows.iter().map(row).collect::<String>()))
}

#[test]
fn a_stand_in_keeps_the_group_on_spot_when_its_own_type_runs_dry() {
    let folder = Folder::new().trace("own.json", 1800.0, &[1, 0]).trace("other.json", 1800.0, &[1, 1]);
    let flags = format!("{ONE_NODE} --spot-price 900 --capacity a=own.json");
    assert_eq!(folder.answer(&flags).policies.clairvoyant_one_type, None);
    let policies = folder
        .answer(&format!("{flags} m5a.large@A=other.json --instance-types m5a.large --report page.html"))
        .policies;
    assert_eq!((policies.clairvoyant.cost, policies.clairvoyant_one_type.unwrap().cost), (900.0, 450.0 + 1800.0));
    // Both start on the first listed type, and lose it. Only we launch its successor at the warning.
    assert_eq!((policies.plain_spot.cost, policies.plain_spot.interruptions), (900.0, 1));
    let ours = policies.minion_manager;
    assert_eq!((ours.replacements, ours.interruptions, ours.availability_percent), (1, 1, 100.0));
    assert!((1100.0..1130.0).contains(&ours.cost), "{ours:?}");
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    for layer in ["m5.large on spot", "m5a.large on spot", "m5.large on demand", "clairvoyant-one-type"] {
        assert!(page.contains(&format!("<title>{layer}</title>")), "{layer}");
    }
}

#[test]
fn a_pool_without_a_capacity_file_has_no_spot_once_another_has_one() {
    let folder = Folder::new().trace("other.json", 1800.0, &[0, 1]);
    let answer = folder
        .answer(&format!("{ONE_NODE} --spot-price 900 --instance-types m5a.large --capacity m5a.large@a=other.json"));
    assert!(answer.says("No --capacity file for \"m5.large@a\": there is no spot there"));
    assert_eq!(
        (answer.policies.clairvoyant.cost, answer.policies.clairvoyant_one_type.unwrap().cost),
        (2250.0, 3600.0)
    );
}

#[test]
fn each_type_has_its_own_prices_and_a_launch_takes_the_cheapest_in_its_zone() {
    let folder = prices(&[
        ("00:00", 'a', "m5.large", 1800),
        ("00:00", 'a', "m5a.large", 900),
        ("00:00", 'b', "m5.large", 1200),
        ("00:00", 'b', "m5a.large", 2000),
        ("00:00", 'b', "c5.large", 1),
        ("01:00", 'b', "m5a.large", 2000),
    ]);
    let answer = folder.answer("--nodes 2 --on-demand-price 3600 --prices p.csv --instance-types M5.large;m5a.large");
    assert!(answer.hours == 1.0 && answer.says("Used 5 of 6 price rows") && answer.says("compared with: m5a.large."));
    let policies = answer.policies;
    assert_eq!(policies.plain_spot.cost, 900.0 + 1200.0);
    assert_eq!((policies.clairvoyant.cost, policies.clairvoyant_one_type.unwrap().cost), (1800.0, 2400.0));
}

#[test]
fn a_type_that_nothing_is_known_of_is_named() {
    let folder = prices(&[("00:00", 'a', "m5.large", 1), ("01:00", 'a', "m5.large", 1)]).trace("a.json", 60.0, &[1]);
    let too_many: String = (0..20).map(|n| format!("x{n}.large,")).collect();
    for (flags, words) in [
        ("--instance-types m5a.large", "no spot price for m5a.large"),
        ("--capacity m5a.large@us-east-1a=a.json", "list it in --instance-types"),
        ("--capacity @us-east-1a=a.json", "expected a zone and a file"),
        ("--capacity us-east-1a=a.json m5.large@us-east-1a=a.json", "twice"),
        ("--instance-types auto,m5a.large", "expected auto, or instance types"),
        (&format!("--instance-types {too_many}"), "at most 20 types"),
    ] {
        folder.assert_refused(&format!("{ONE_NODE} --prices p.csv {flags}"), words);
    }
}
