//! The time and memory of `savings` over a full ledger: 400 days of 500 groups, each with 20 tags.
//!
//! `cargo bench --no-default-features --bench ledger`. The parts are files in a temporary folder, so this measures
//! reading and adding up, and not the API server. Memory is read from `/proc`, on Linux only.

mod memory;

use std::{fs, path::Path, time::Instant};

use itertools::Itertools;
use jiff::{ToSpan, civil::date};
use minion_manager::{
    model::{Fault, FaultKind, Revision, Timestamp},
    money::{
        LedgerStore,
        savings::{Period, Statement},
    },
    sim::Simulation,
};

const DAYS: usize = 400;
const GROUPS: usize = 500;

struct Folder<'a>(&'a Path);

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let store = Folder(folder.path());
    let days = date(2026, 1, 1).series(1.day()).take(DAYS).collect_vec();
    for day in &days {
        let figures = "[777600000,86400000,0,9561600000,23040000000]";
        let groups = (0..GROUPS).map(|n| format!(r#""eksctl-prod-nodegroup-workers-{n}":[["{n:012x}",{figures}]]"#));
        let times = format!(r#""from":"{day}T00:00:00Z","until":"{day}T23:59:59Z","observed_millis":86399000"#);
        store.put(&format!("{day}-1"), &format!(r#"{times},"groups":{{{}}}"#, groups.format(",")));
        if day.day() == 1 {
            let others = (1..20).map(|tag| format!(r#""k8s.io/cluster-autoscaler/label/{tag}":"value""#)).join(",");
            let tags = (0..GROUPS).map(|n| format!(r#""{n:012x}":{{"team":"team-{}",{others}}}"#, n % 20));
            store.put(&format!("{}-tags-1", day.strftime("%Y-%m")), &format!(r#""tags":{{{}}}"#, tags.format(",")));
        }
    }
    let bytes: u64 = store.files().map(|file| file.metadata().expect("its size").len()).sum();
    println!("{} parts, {:.1} MiB", store.files().count(), bytes as f64 / 1024.0 / 1024.0);

    println!("{:>10} {:>6} {:>8} {:>12}", "by", "rows", "ms", "MiB added");
    let (last, before) = (days[DAYS - 1], memory::kib("VmRSS"));
    let period = Period::new(None, Some(last), last).expect("a period");
    for by in ["group", "day", "month", "tag:team"] {
        let began = Instant::now();
        let read = Statement::read(&store, period, by.parse().expect("a kind of row"), Timestamp::MAX);
        let json = serde_json::json!(Simulation::finish(read).expect("the files can be read"));
        let (rows, took) = (json["rows"].as_array().map_or(0, Vec::len), began.elapsed());
        assert_eq!(json["spot_hours"], (DAYS * GROUPS * 216) as f64);
        println!("{by:>10} {rows:>6} {:>8} {:>12}", took.as_millis(), memory::mib_added(before));
    }
}

impl Folder<'_> {
    fn put(&self, name: &str, fields: &str) {
        fs::write(self.0.join(name), format!(r#"{{"version":1,{fields}}}"#)).expect("room for the part");
    }

    fn files(&self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(self.0).expect("the folder").flatten()
    }
}

impl LedgerStore for Folder<'_> {
    async fn part_names(&self) -> Result<Vec<String>, Fault> {
        Ok(self.files().flat_map(|file| file.file_name().into_string()).collect())
    }

    async fn part(&self, name: &str) -> Result<Option<(Revision, String)>, Fault> {
        Ok(fs::read_to_string(self.0.join(name)).ok().map(|text| ("1".into(), text)))
    }

    async fn save_part(&self, _: &str, _: String, _: Option<&Revision>) -> Result<(), Fault> {
        Err(Fault::new(FaultKind::Denied, "the benchmark only reads"))
    }

    async fn delete_part(&self, _: &str) -> Result<(), Fault> {
        Err(Fault::new(FaultKind::Denied, "the benchmark only reads"))
    }

    fn locate_part(&self, name: &str) -> String {
        self.0.join(name).display().to_string()
    }
}
