//! The promises as rules, a file for each subject. They know nothing of how the planner decides, and only `record`
//! reads what the daemon has stored.

mod control;
mod deadlines;
mod evictions;
mod limits;
mod load_balancer;
mod needless;
mod ownership;
mod provoked;
mod reasons;
mod record;
mod rule;
mod terminations;
mod warnings;
mod workloads;
mod worse_off;

pub use rule::{Case, Event, Rule};

/// The rules for one group.
pub fn all() -> Vec<Box<dyn Rule>> {
    vec![
        Box::new(terminations::judge),
        Box::<provoked::Provoked>::default(),
        Box::new(evictions::judge),
        Box::<workloads::Workloads>::default(),
        Box::<load_balancer::KeepsATarget>::default(),
        Box::<ownership::Ownership>::default(),
        Box::new(record::judge),
        Box::new(control::judge),
        Box::new(needless::judge),
        Box::<limits::Limits>::default(),
        Box::new(deadlines::judge),
        Box::<reasons::Reasons>::default(),
        Box::<warnings::Warnings>::default(),
        Box::<worse_off::WorseOff>::default(),
    ]
}
