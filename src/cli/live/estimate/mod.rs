//! `estimate`: what spot would save, before anything is installed or tagged.

mod read;

use std::path::PathBuf;

use clap::{Args, builder::NonEmptyStringValueParser};
use itertools::Itertools;

use super::target::{Access, AwsFlags};
use crate::{
    cli::output::{self, FAINT, Output, PLAIN, Page, Report, STRONG},
    model::{Exclusions, Settings, parse_percent, some_of},
    money::estimate,
};

/// The terminal gets the commands for this many groups; the JSON and the report have all.
const MOST_COMMANDS: usize = 10;

const EXAMPLES: &str = "\
Examples:
  minion-manager estimate --region us-west-2
  minion-manager estimate --cluster-name prod --report estimate.html

It needs only the permissions in deploy/iam-policy-read-only.json, and no kubeconfig.
It changes nothing.";

/// Show what spot would save a month, before anything is installed
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Estimate {
    /// The cluster's name, as the tags of its Auto Scaling groups have it [default: every cluster in the region]
    #[arg(long, env = "MINION_MANAGER_CLUSTER_NAME", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    cluster_name: Option<String>,

    #[command(flatten)]
    account: AwsFlags,

    /// Count a saving only where spot has cost at most this percentage of the on-demand price
    #[arg(long, env = "MINION_MANAGER_ENTER_SPOT_AT", value_name = "PERCENT")]
    #[arg(default_value_t = Settings::DEFAULT.enter_spot_at, value_parser = parse_percent)]
    enter_spot_at: u32,

    /// Types, families or patterns that are never stand-ins, such as "m5a.large m6a m7*"
    #[arg(long, env = "MINION_MANAGER_EXCLUDE_TYPES", value_name = "LIST")]
    #[arg(default_value = "", hide_default_value = true)]
    exclude_types: Exclusions,

    #[command(flatten)]
    output: Output,

    /// Also write a self-contained page with a bar for each group
    #[arg(long, env = "MINION_MANAGER_REPORT", value_name = "FILE.html")]
    report: Option<PathBuf>,
}

impl Estimate {
    pub async fn run(self) -> anyhow::Result<()> {
        let progress = read::Progress::start()?;
        let aws = self.account.connect("", Access::Read.fence(), progress.counter()).await?;
        let account = read::account(&aws, self.cluster_name.as_deref(), &self.exclude_types, progress).await?;
        let estimate = estimate::Estimate::new(&account, self.enter_spot_at);
        self.output.show(&estimate)?;
        self.report.map_or(Ok(()), |path| output::write_report(&path, &estimate.page()))
    }
}

impl Report for estimate::Estimate {
    fn write(&self, page: &mut Page) {
        let clusters = self.clusters();
        for cluster in &clusters {
            if clusters.len() > 1 {
                page.line(STRONG, cluster);
            }
            let groups = self.groups.iter().filter(|group| group.cluster == *cluster);
            page.table("", Self::HEADINGS, groups.map(|group| group.cells())).blank();
        }
        page.line(STRONG, format_args!("{}.", self.headline())).line(PLAIN, self.subject());

        let obstacles = self.groups.iter().filter_map(|group| Some((group.obstacle.as_ref()?, &group.name)));
        let obstacles = obstacles.into_group_map();
        if !obstacles.is_empty() {
            page.blank().line(STRONG, "What stands in the way:");
        }
        for (obstacle, groups) in obstacles.into_iter().sorted() {
            page.line(PLAIN, format_args!("  {}: {obstacle}", some_of(groups)));
        }

        let commands = self.groups.iter().filter_map(|group| group.command.as_ref()).collect_vec();
        if !commands.is_empty() {
            page.blank().line(STRONG, "Once the daemon is installed, the tag use-spot moves a group to spot:");
        }
        for command in commands.iter().take(MOST_COMMANDS) {
            page.line(PLAIN, format_args!("  {command}"));
        }
        if let more @ 1.. = commands.len().saturating_sub(MOST_COMMANDS) {
            page.line(PLAIN, format_args!("  # and {more} more, which --report and --output json list"));
        }
        page.blank();
        for note in &self.notes {
            page.line(FAINT, format_args!("- {note}"));
        }
    }
}
