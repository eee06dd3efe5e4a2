//! Deterministic simulation of the real daemon. A seed makes a random fleet, a storm and then a calm, and a checker
//! that shares no code with the planner holds every step to the promises.
//!
//! `SIM_SEEDS=FROM..TO cargo test --release --no-default-features --test simulation -- --nocapture` runs any range.

mod calm;
mod checker;
mod coincidences;
mod commitments;
mod control;
mod crashes;
mod ending;
mod excuse;
mod fleet;
mod ledger;
mod limits;
mod others;
mod regressions;
mod rules;
mod run;
mod savings;
mod scenarios;
mod scene;
mod search;
mod stand_ins;
mod stops;
mod storm;
mod trouble;
mod wish;
mod workloads;
