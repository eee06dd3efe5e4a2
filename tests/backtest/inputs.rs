//! The flags, the files and the output.

use std::fs;

use crate::support::Folder;

const TWO_NODES: &str = "--nodes 2 --on-demand-price 10";

fn usual() -> Folder {
    let rows = [(0, 'a', 3), (0, 'b', 4), (3000, 'a', 12), (5000, 'a', 2), (7200, 'b', 4)];
    Folder::new().prices(&rows).trace("a.json", 600.0, &[2, 2, 0, 2])
}

#[test]
fn the_table_has_every_policy_and_says_what_it_rests_on() {
    let table = usual().printed(&format!("{TWO_NODES} --prices prices.csv"));
    let lines: Vec<_> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for expected in [
        "2 × m5.large over 2.0 hours from 1 January 2025, 00:00 UTC, against $10.00 an hour on demand.",
        "Policy Cost Saving Availability Replacements Interruptions Failed trials",
        "minion-manager $",
        "on-demand $40.00 0.0% unknown 0 0 0",
        "plain-spot $",
        // Twice 3000 s at 3, 2000 s at 4 and 2200 s at 2.
        "clairvoyant $11.89 70.3% unknown 0 0 0",
        "minion-manager would have saved $",
        "Availability is unknown without capacity data",
        "- Used 5 of 5 price rows.",
        "- No --capacity file: capacity is unlimited, and prices alone tell nothing of shortages.",
        "- These figures are simulated",
    ] {
        assert!(lines.iter().any(|line| line.starts_with(expected)), "{expected}\n{table}");
    }
}

#[test]
fn an_untidy_file_gives_the_figures_of_the_clean_one() {
    let untidy = "\u{feff}Spot prices\n\nprice;AZ;date;instance type\n4,0;us-east-1b;01/01/2025 02:00;m5.large\n\
        12,0;us-east-1a;01/01/2025 00:50;m5.large\n3,0;us-east-1a;01/01/2025 00:00;m5.large\n\
        9,0;us-east-1a;01/01/2025 05:00;c5.large\n2,0;us-east-1a;01/01/2025 01:23:20;m5.large\n\
        4,0;us-east-1b;01/01/2025 00:00;m5.large\n4,0;us-east-1b;01/01/2025 00:00;m5.large\n";
    let folder = usual().file("untidy.txt", untidy);
    let clean = folder.answer(&format!("{TWO_NODES} --prices prices.csv"));
    let untidy = folder.answer(&format!("{TWO_NODES} --prices untidy.txt --date-order day-first"));
    assert!(untidy.says("Used 5 of 7 price rows"));
    assert_eq!((untidy.hours, untidy.policies), (clean.hours, clean.policies));
}

#[test]
fn a_flag_goes_before_the_files_own_on_demand_price() {
    let folder = Folder::new().file("p.csv", "time,price,OnDemandPrice\n2025-01-01,1,4\n2025-01-01 02:00,1,4\n");
    assert_eq!(folder.answer("--nodes 1 --prices p.csv").policies.on_demand.cost, 8.0);
    assert_eq!(folder.answer("--nodes 1 --prices p.csv --on-demand-price 5").policies.on_demand.cost, 10.0);
}

#[test]
fn the_policy_flags_reach_the_planner() {
    let flags = format!("{TWO_NODES} --spot-price 8.5 --capacity a=a.json");
    assert_eq!(usual().answer(&flags).policies.minion_manager.replacements, 0);
    assert!(usual().answer(&format!("{flags} --enter-spot-at 85")).policies.minion_manager.replacements >= 2);
}

#[test]
fn capacity_decides_the_length_of_a_run_that_has_prices_too() {
    let answer = usual().answer(&format!("{TWO_NODES} --prices prices.csv --capacity us-east-1a=a.json"));
    assert!((answer.hours - 2400.0 / 3600.0).abs() < 1e-12);
    assert!(answer.says("The run ends before 3 of the price rows") && !answer.says("prices alone"));
}

#[test]
fn values_within_one_second_count_as_their_last() {
    let folder = Folder::new().trace("a.json", 0.5, &[0, 1, 0, 1, 0]);
    let answer = folder.answer("--nodes 1 --on-demand-price 7200 --spot-price 3600 --capacity a=a.json");
    assert_eq!((answer.policies.plain_spot.cost, answer.policies.plain_spot.interruptions), (2.0, 0));
}

#[test]
fn the_report_has_the_figures_and_keeps_a_files_text_as_text() {
    let folder = Folder::new().file("p.csv", "time,zone,price\n2025-01-01,<img src=x>,1\n2025-01-02,<img src=x>,1\n");
    folder.printed(&format!("{TWO_NODES} --prices p.csv --report page.html"));
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("<td>$480.00</td>") && page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert_eq!(page.matches("<svg").count(), 4);
}

#[test]
fn what_cannot_be_replayed_is_named() {
    let zones: String = (0..65).map(|zone| format!("2025-01-01 00:00:{:02},z{zone},1\n", zone % 60)).collect();
    let folder = usual()
        .file("instant.csv", "time,price\n2025-01-01,1\n")
        .file("decade.csv", "time,price\n2015-01-01,1\n2025-01-01,1\n")
        .file("zones.csv", &format!("time,zone,price\n{zones}"))
        .file("broken.csv", "time,price\n2025-01-01,1\n2025-01-02,cheap\n")
        .trace("blink.json", 0.1, &[1])
        .trace("year.json", 86_400.0, &[1; 365]);
    for (flags, words) in [
        ("--spot-price 3", "does not say how long the run lasts"),
        ("--prices instant.csv", "nothing to replay"),
        ("--prices decade.csv", "more than 5 years"),
        ("--prices zones.csv", "there are 65 zones"),
        ("--prices prices.csv broken.csv", "broken.csv, line 3"),
        ("--prices absent.csv", "absent.csv: cannot be read"),
        ("--prices prices.csv --spot-price 3", "cannot be used with"),
        ("--prices prices.csv --capacity us-east-1c=a.json", "\"us-east-1c\", which the prices lack"),
        ("--spot-price 3 --capacity a=a.json --capacity A=a.json", "twice"),
        ("--spot-price 3 --capacity a.json", "expected a zone and a file"),
        ("--spot-price 3 --capacity a=blink.json", "less than a second"),
        ("--spot-price -3 --capacity a=a.json", "above zero"),
        ("--prices prices.csv --enter-spot-at 95", "is above --leave-spot-above"),
        ("--prices prices.csv --events-only", "nothing would be switched"),
        ("--prices prices.csv --report absent/page.html", "cannot write the report to absent/page.html"),
        ("--prices prices.csv --report ./prices.csv", "which is an input"),
    ] {
        folder.assert_refused(&format!("{TWO_NODES} {flags}"), words);
    }
    for (flags, words) in [
        ("--nodes 2 --prices prices.csv", "add --on-demand-price"),
        ("--nodes 2 --spot-price 3 --capacity a=a.json", "add --on-demand-price"),
        ("--nodes 0 --prices prices.csv", "1..=1000"),
        ("--nodes 1001 --prices prices.csv", "1..=1000"),
        ("--nodes 1000 --on-demand-price 10 --spot-price 3 --capacity a=year.json", "1000 nodes over 365 days"),
    ] {
        folder.assert_refused(flags, words);
    }
}

#[cfg(not(feature = "live"))]
#[test]
fn a_build_that_cannot_ask_aws_says_so() {
    Folder::new().assert_refused("--nodes 2", "lacks the `live` feature");
}
