//! The flags for Reserved Instances and Savings Plans.

use clap::{Args, ValueEnum};
use rust_decimal::Decimal;

use super::{Expected, Price, Settings, SignedDuration, minutes, parse_interval, parse_percent, parse_price};

#[derive(Clone, Debug, PartialEq, Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct CommitmentOptions {
    /// What to do about Reserved Instances and Savings Plans, which spot does not use
    #[arg(id = "commitments", long, env = "MINION_MANAGER_COMMITMENTS", value_name = "MODE")]
    #[arg(default_value = "warn", ignore_case = true)]
    pub mode: CommitmentMode,

    /// The most that this cluster may use of each commitment
    #[arg(id = "commitment-share", long, env = "MINION_MANAGER_COMMITMENT_SHARE", value_name = "PERCENT")]
    #[arg(default_value = "100%", value_parser = parse_percent)]
    pub share: u32,

    /// How often commitments are read
    #[arg(id = "commitment-refresh-interval", long, env = "MINION_MANAGER_COMMITMENT_REFRESH_INTERVAL")]
    #[arg(value_name = "DURATION", default_value = "1h", value_parser = parse_interval)]
    pub refresh_interval: SignedDuration,

    /// Keep nodes worth this many dollars an hour, at list prices, on on-demand across the use-spot groups
    #[arg(long, env = "MINION_MANAGER_ON_DEMAND_FLOOR", value_name = "DOLLARS")]
    #[arg(default_value = "0", value_parser = parse_floor, allow_negative_numbers = true)]
    pub on_demand_floor: Decimal,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[non_exhaustive]
pub enum CommitmentMode {
    /// Do not read them
    Off,
    /// Tell what spot leaves idle
    Warn,
    /// Keep the nodes that they cover on on-demand
    Use,
}

impl Default for CommitmentOptions {
    fn default() -> Self {
        Self { mode: CommitmentMode::Warn, share: 100, refresh_interval: minutes(60), on_demand_floor: Decimal::ZERO }
    }
}

impl CommitmentOptions {
    pub fn validate(&self, settings: &Settings) -> Result<(), &'static str> {
        let conflict =
            "--on-demand-floor is counted at list prices, which --ignore-prices does not read: drop one of them";
        if settings.ignore_prices && !self.on_demand_floor.is_zero() { Err(conflict) } else { Ok(()) }
    }
}

fn parse_floor(text: &str) -> Result<Decimal, Expected> {
    let is_zero = text.trim().trim_start_matches('$').parse().is_ok_and(|dollars: Decimal| dollars.is_zero());
    if is_zero { Ok(Decimal::ZERO) } else { parse_price(text).map(Price::dollars) }
}
