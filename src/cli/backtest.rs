//! `backtest`: what we would have saved on a past history.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::{
    live,
    output::{FAINT, Output, PLAIN, Page, Report, STRONG, unwritable},
    region::parse_region,
};
use crate::{
    backtest::{
        self, FleetSpec, MOST_NODES, Scenario, SpotPrices, TypeHistory, capacity,
        outcome::{CLAIRVOYANT_ONE_TYPE, NodesByType, Outcome},
        prices::{self, DateOrder, Filter},
        report, words,
    },
    model::{InstanceType, MOST_LISTED_TYPES, Platform, Price, Product, Settings, Zone, list_items, parse_price},
};

/// A run that is over sooner shows no progress bar.
const LONG_RUN: Duration = Duration::from_millis(300);
const PROGRESS_STEPS: u32 = 1000;

const EXAMPLES: &str = "\
Examples:
  minion-manager backtest --instance-type m5.large --nodes 10 --region us-west-2
  minion-manager backtest --instance-type m5.large --nodes 10 \\
      --on-demand-price 0.096 --prices prices.csv --report backtest.html
  minion-manager backtest --instance-type p3.2xlarge --nodes 2 \\
      --on-demand-price 1 --spot-price 0.3 \\
      --capacity us-west-2a=a.json --capacity us-west-2b=b.json
  minion-manager backtest --instance-type m5.large --nodes 10 --region us-west-2 \\
      --instance-types m5a.large,m6i.large

With neither --prices nor --spot-price, it reads the last 90 days from AWS. It writes nothing there.";

/// Replay a spot history, and show what would have been saved
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Backtest {
    /// The nodes' instance type; rows of other types are left out, unless they are stand-ins
    #[arg(long, env = "MINION_MANAGER_INSTANCE_TYPE", value_name = "TYPE", value_parser = parse_instance_type)]
    instance_type: InstanceType,

    /// Stand-in types for the group, or "auto" to look them up in AWS
    #[arg(long, env = "MINION_MANAGER_INSTANCE_TYPES", value_name = "LIST", value_parser = parse_stand_ins)]
    instance_types: Option<StandIns>,

    /// The size of the group, from 1 to 1000
    #[arg(long, env = "MINION_MANAGER_NODES", value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MOST_NODES)))]
    nodes: u32,

    /// The on-demand price in dollars an hour [default: from the price files, or from AWS if the spot prices are]
    #[arg(long, env = "MINION_MANAGER_ON_DEMAND_PRICE", value_name = "PRICE", value_parser = parse_price)]
    #[arg(allow_negative_numbers = true)]
    on_demand_price: Option<Price>,

    /// Spot price histories: the AWS CLI's JSON, text or table, JSON Lines, or CSV
    #[arg(long, env = "MINION_MANAGER_PRICES", value_name = "FILE", num_args = 1..)]
    prices: Vec<PathBuf>,

    /// One spot price, in dollars an hour, for every zone that --capacity names
    #[arg(long, env = "MINION_MANAGER_SPOT_PRICE", value_name = "PRICE", value_parser = parse_price)]
    #[arg(conflicts_with = "prices", allow_negative_numbers = true)]
    spot_price: Option<Price>,

    /// A trace of how many spot instances of a type the zone can hold; without TYPE@, of --instance-type [default: no limit]
    #[arg(long, env = "MINION_MANAGER_CAPACITY", value_name = "[TYPE@]ZONE=FILE", value_parser = parse_capacity)]
    #[arg(num_args = 1..)]
    capacity: Vec<TraceFile>,

    /// How to read a date such as 01/02/2025, where its file does not tell
    #[arg(long, env = "MINION_MANAGER_DATE_ORDER", value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrder>,

    /// The AWS region; if the price files cover several regions, only this one is used
    #[arg(long, env = "MINION_MANAGER_REGION", value_parser = parse_region)]
    region: Option<String>,

    /// The AWS profile
    #[arg(long, env = "MINION_MANAGER_PROFILE")]
    profile: Option<String>,

    #[command(flatten)]
    output: Output,

    /// Also write a self-contained page with charts
    #[arg(long, env = "MINION_MANAGER_REPORT", value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone)]
enum StandIns {
    Auto,
    Listed(Vec<InstanceType>),
}

#[derive(Clone)]
struct TraceFile {
    instance_type: Option<InstanceType>,
    zone: Zone,
    path: PathBuf,
}

impl Backtest {
    pub fn run(self) -> anyhow::Result<()> {
        self.settings.validate().map_err(|mistake| anyhow!(mistake))?;
        anyhow::ensure!(
            !self.settings.events_only,
            "with --events-only nothing would be switched: leave it out of a backtest"
        );
        let scenario = self.scenario()?;
        // Before the replay, so that a mistyped path does not waste it.
        let page = self.report.as_deref().map(|path| self.create_report(path)).transpose()?;
        let (outcome, by_type) = replay(&scenario, &self.settings)?;
        if let Some((mut page, path)) = page.zip(self.report.as_deref()) {
            page.write_all(report::render_by_type(&outcome, &by_type).as_bytes()).with_context(|| unwritable(path))?;
        }
        self.output.show(&outcome)
    }

    fn scenario(&self) -> anyhow::Result<Scenario> {
        let types = self.types()?;
        let type_of = |file: &TraceFile| file.instance_type.clone().unwrap_or_else(|| self.instance_type.clone());
        if let Some(unlisted) = self.capacity.iter().map(type_of).find(|named| !types.contains(named)) {
            bail!("--capacity names {unlisted}, which the group does not have: list it in --instance-types");
        }
        let traces =
            self.capacity.iter().map(|file| Ok((type_of(file), (file.zone.clone(), capacity::load(&file.path)?))));
        let mut traces = traces.collect::<anyhow::Result<Vec<_>>>()?.into_iter().into_group_map();
        let (prices, on_demand_price) = self.prices(&types)?;
        let mut histories = Vec::new();
        for (instance_type, prices) in types.into_iter().zip(prices) {
            let traces = traces.remove(&instance_type).unwrap_or_default();
            match (&prices, &self.instance_types) {
                (SpotPrices::History(history), Some(StandIns::Listed(_))) if history.zones.is_empty() => {
                    bail!(
                        "there is no spot price for {instance_type}: take it out of --instance-types, or give its prices"
                    )
                }
                (SpotPrices::History(history), _) if history.zones.is_empty() && traces.is_empty() => {}
                _ => histories.push(TypeHistory { instance_type, prices, traces }),
            }
        }
        let fleet = FleetSpec { instance_type: self.instance_type.clone(), nodes: self.nodes, on_demand_price };
        Ok(Scenario::of(fleet, histories, self.instance_types.is_some())?)
    }

    /// The group's own first.
    fn types(&self) -> anyhow::Result<Vec<InstanceType>> {
        let stand_ins = match &self.instance_types {
            None => Vec::new(),
            Some(StandIns::Listed(types)) => types.clone(),
            Some(StandIns::Auto) => {
                let found = live::stand_ins(&self.instance_type, self.region.clone(), self.profile.clone())?;
                found.into_iter().take(MOST_LISTED_TYPES - 1).collect()
            }
        };
        let types = [self.instance_type.clone()].into_iter().chain(stand_ins).unique().collect_vec();
        anyhow::ensure!(
            types.len() <= MOST_LISTED_TYPES,
            "a group gets at most {MOST_LISTED_TYPES} types: shorten --instance-types"
        );
        Ok(types)
    }

    /// The spot prices of each type, and the on-demand price of the first.
    fn prices(&self, types: &[InstanceType]) -> anyhow::Result<(Vec<SpotPrices>, Price)> {
        if let Some(spot) = self.spot_price {
            let on_demand =
                self.on_demand_price.context("--spot-price has nothing to compare with: add --on-demand-price")?;
            return Ok((types.iter().map(|_| SpotPrices::Constant(spot)).collect(), on_demand));
        }
        let (instance_type, platform, region) = (self.instance_type.clone(), Platform::Linux, self.region.clone());
        let stand_ins = types.get(1..).unwrap_or_default();
        let (own, others) = if self.prices.is_empty() {
            let product = Product { instance_type, platform };
            live::price_history(product, stand_ins, self.on_demand_price.is_none(), region, self.profile.clone())?
        } else {
            let filter = Filter { instance_type, platform, region, date_order: self.date_order };
            prices::load_with_stand_ins(&self.prices, &filter, stand_ins)?
        };
        let on_demand = self.on_demand_price.or(own.on_demand).with_context(|| {
            format!("the prices give no single on-demand price for {}: add --on-demand-price", self.instance_type)
        })?;
        Ok(([own].into_iter().chain(others).map(SpotPrices::History).collect(), on_demand))
    }

    fn create_report(&self, path: &Path) -> anyhow::Result<File> {
        let inputs = self.prices.iter().chain(self.capacity.iter().map(|file| &file.path));
        if let Ok(existing) = fs::canonicalize(path)
            && inputs.flat_map(fs::canonicalize).any(|input| input == existing)
        {
            bail!("--report would overwrite {}, which is an input: name another file", path.display());
        }
        File::create(path).with_context(|| unwritable(path))
    }
}

fn replay(scenario: &Scenario, settings: &Settings) -> anyhow::Result<(Outcome, NodesByType)> {
    let bar = ProgressBar::with_draw_target(Some(PROGRESS_STEPS.into()), ProgressDrawTarget::hidden())
        .with_style(ProgressStyle::with_template("Replaying {wide_bar} {percent}%, {eta} to go")?)
        .with_finish(ProgressFinish::AndClear);
    let mut shown = false;
    Ok(backtest::replay_by_type(scenario, settings, |done| {
        if !shown && bar.elapsed() > LONG_RUN {
            // This draws only on a terminal.
            bar.set_draw_target(ProgressDrawTarget::stderr());
            shown = true;
        }
        bar.set_position((done * f64::from(PROGRESS_STEPS)) as u64);
    }))
}

impl Report for Outcome {
    fn write(&self, page: &mut Page) {
        page.line(PLAIN, words::subject(self)).blank().table("", words::HEADINGS, words::rows(self)).blank();
        page.part(STRONG, words::headline(self).unwrap_or_default());
        if let Some(share) = self.share_of_best_saving().filter(|share| *share > 0.0) {
            page.part(PLAIN, format_args!(": {} of the best possible saving", words::percent(share)));
        }
        if let Some(share) = self.share_of_saving(CLAIRVOYANT_ONE_TYPE).filter(|share| *share > 0.0) {
            page.part(PLAIN, format_args!(", and {} of the best without stand-ins", words::percent(share)));
        }
        page.line(PLAIN, ".");
        if let Some(reservation) = words::reservation(self) {
            page.line(PLAIN, reservation);
        }
        page.blank();
        for note in self.notes.iter().map(String::as_str).chain([words::CAVEAT]) {
            page.line(FAINT, format_args!("- {note}"));
        }
    }
}

fn parse_instance_type(text: &str) -> Result<InstanceType, &'static str> {
    let name = text.trim().to_ascii_lowercase();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'));
    is_name.then(|| name.into()).ok_or("expected one instance type, such as m5.large")
}

fn parse_stand_ins(text: &str) -> Result<StandIns, &'static str> {
    let names = list_items(text);
    let types: Option<Vec<_>> = names.map(|name| parse_instance_type(name).ok()).collect();
    match types.unwrap_or_default() {
        types if types == ["auto".into()] => Ok(StandIns::Auto),
        types if !types.is_empty() && !types.contains(&"auto".into()) => Ok(StandIns::Listed(types)),
        _ => Err("expected auto, or instance types such as m5a.large,m6i.large"),
    }
}

fn parse_capacity(text: &str) -> Result<TraceFile, &'static str> {
    let expected = "expected a zone and a file, such as us-west-2a=trace.json or m5a.large@us-west-2a=trace.json";
    let (pool, path) = text.split_once('=').filter(|(_, path)| !path.is_empty()).ok_or(expected)?;
    let (instance_type, zone) = pool.split_once('@').map_or((None, pool), |(name, zone)| (Some(name), zone));
    let zone = Some(zone.trim()).filter(|zone| !zone.is_empty()).ok_or(expected)?;
    let instance_type = instance_type.map(parse_instance_type).transpose().or(Err(expected))?;
    Ok(TraceFile { instance_type, zone: zone.into(), path: path.into() })
}
