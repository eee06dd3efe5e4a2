//! `minion-manager backtest`, run as a user runs it.

#[cfg(feature = "live")]
mod from_aws;
mod inputs;
mod method;
mod stand_ins;
mod support;
