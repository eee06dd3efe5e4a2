//! `savings`: what the groups have cost and saved, from the leader's ledger.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jiff::civil::Date;

use super::target::{Access, Target};
use crate::{
    cli::output::{self, FAINT, PLAIN, Page, STRONG},
    model::Timestamp,
    money::{
        ledger::part::day_of,
        savings::{Amounts, By, Period, Statement, parse_day, parse_month},
    },
};

const EXAMPLES: &str = "\
Examples:
  minion-manager savings
  minion-manager savings --month last --by tag:team --report savings.html
  minion-manager savings --since 2026-01-01 --by month --output csv

It reads only Kubernetes, and writes nothing there. Days are UTC days, and figures are at list prices.";

/// Show what the groups have cost and saved
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Savings {
    /// The first day [default: the first of this month, or with --until the ledger's first]
    #[arg(long, env = "MINION_MANAGER_SINCE", value_name = "DATE", value_parser = |text: &str| parse_day(text, today()))]
    since: Option<Date>,

    /// The last day, which is included [default: today]
    #[arg(long, env = "MINION_MANAGER_UNTIL", value_name = "DATE", value_parser = |text: &str| parse_day(text, today()))]
    until: Option<Date>,

    /// One month, or "last"
    #[arg(long, env = "MINION_MANAGER_MONTH", value_name = "YYYY-MM", conflicts_with_all = ["since", "until"])]
    #[arg(value_parser = |text: &str| parse_month(text, today()))]
    month: Option<Date>,

    /// What a row is: group, day, month, or tag:KEY for each value of a group tag
    #[arg(long, env = "MINION_MANAGER_BY", value_name = "WHAT", default_value = "group")]
    by: By,

    /// For a person, a program or a spreadsheet
    #[arg(long, short, env = "MINION_MANAGER_OUTPUT", value_name = "FORMAT")]
    #[arg(default_value = "table", ignore_case = true)]
    output: Format,

    /// Also write a self-contained page with a plot
    #[arg(long, env = "MINION_MANAGER_REPORT", value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

fn today() -> Date {
    day_of(Timestamp::now())
}

impl Savings {
    pub async fn run(self) -> anyhow::Result<()> {
        let (since, until) = (self.month.or(self.since), self.month.map(Date::last_of_month).or(self.until));
        let period = Period::new(since, until, today()).map_err(anyhow::Error::msg)?;
        let (kube, cluster) = (self.target.visit_kube(Access::Read).await?, &self.target.cluster_name);
        let statement = Statement::read(&kube, period, self.by, Timestamp::now()).await?;
        output::print(&match self.output {
            Format::Table => Page::of(|page| table(&statement, cluster, page)),
            Format::Json => output::json(&statement)?,
            Format::Csv => statement.csv()?,
        })?;
        if matches!(self.output, Format::Csv) && statement.rows.is_empty() {
            output::warn(statement.coverage());
        }
        statement.warnings().for_each(output::warn);
        self.report.map_or(Ok(()), |path| output::write_report(&path, &statement.page(cluster)))
    }
}

fn table(statement: &Statement, cluster: &str, page: &mut Page) {
    page.line(PLAIN, statement.subject(cluster)).blank();
    let rows = statement.sorted_rows();
    if !rows.is_empty() {
        let total = (rows.len() > 1).then(|| Amounts::from(statement.total()).cells("Total"));
        page.table("", statement.headings(), rows.iter().map(|(key, amounts)| amounts.cells(key)).chain(total)).blank();
    }
    page.line(STRONG, format_args!("{}.", statement.headline())).blank();
    for note in statement.notes() {
        page.line(FAINT, format_args!("- {note}"));
    }
}
