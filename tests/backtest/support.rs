//! A folder of files, and the program run in it.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

/// 2025-01-01 00:00 UTC.
const START: i64 = 1_735_689_600;

pub struct Folder {
    files: TempDir,
    /// A stand-in for AWS, on loopback.
    pub endpoint: String,
}

#[derive(Debug, Deserialize)]
pub struct Answer {
    pub hours: f64,
    pub policies: Policies,
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Policies {
    pub minion_manager: Figures,
    pub on_demand: Figures,
    pub plain_spot: Figures,
    pub clairvoyant: Figures,
    pub clairvoyant_one_type: Option<Figures>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    pub cost: f64,
    pub saving_percent: f64,
    pub availability_percent: f64,
    pub replacements: u32,
    pub interruptions: u32,
    pub failed_trials: u32,
}

impl Answer {
    pub fn says(&self, words: &str) -> bool {
        self.notes.iter().any(|note| note.contains(words))
    }
}

impl Folder {
    pub fn new() -> Self {
        Self { files: TempDir::new().unwrap(), endpoint: "http://127.0.0.1:0".into() }
    }

    pub fn path(&self) -> &Path {
        self.files.path()
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        fs::write(self.path().join(name), text).unwrap();
        self
    }

    pub fn trace(self, name: &str, gap_seconds: f64, data: &[u32]) -> Self {
        self.file(name, &json!({"metadata": {"gap_seconds": gap_seconds}, "data": data}).to_string())
    }

    /// `prices.csv`, from seconds since the start, letters of zones in us-east-1, and prices.
    pub fn prices(self, rows: &[(i64, char, u32)]) -> Self {
        let row = |(at, zone, price): &(i64, char, u32)| {
            format!("{},us-east-1{zone},m5.large,{price}\n", Timestamp::from_second(START + at).unwrap())
        };
        let rows: String = rows.iter().map(row).collect();
        self.file("prices.csv", &format!("Timestamp,AvailabilityZone,InstanceType,SpotPrice\n{rows}"))
    }

    fn run(&self, flags: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_minion-manager"));
        command.current_dir(self.path()).env_clear().env("HOME", self.path()).envs([
            ("AWS_ENDPOINT_URL", self.endpoint.as_str()),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "stand-in"),
            ("AWS_SECRET_ACCESS_KEY", "stand-in"),
        ]);
        command.args(["backtest", "--instance-type", "m5.large"]).args(flags.split_whitespace()).output().unwrap()
    }

    pub fn printed(&self, flags: &str) -> String {
        let Output { status, stdout, stderr } = self.run(flags);
        assert!(status.success() && stderr.is_empty(), "{flags}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    pub fn answer(&self, flags: &str) -> Answer {
        serde_json::from_str(&self.printed(&format!("{flags} --output json"))).unwrap()
    }

    pub fn assert_refused(&self, flags: &str, words: &str) {
        let Output { status, stdout, stderr } = self.run(flags);
        let message = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{flags}: {status}");
        assert!(message.contains(words) && message.lines().count() == 1, "{flags}: {message}");
    }
}
