//! The flags that concern workloads.

use clap::Args;

use crate::model::{SignedDuration, minutes, parse_duration, parse_switch};

#[derive(Clone, Debug, PartialEq, Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct WorkloadFlags {
    /// How long the pods that replace evicted ones may take to become Ready before a Warning is sent
    #[arg(long, env = "MINION_MANAGER_WORKLOAD_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "10m", value_parser = parse_duration)]
    pub workload_timeout: SignedDuration,

    /// How long the pods of Jobs may keep a node that is due to be replaced; 0s evicts them at once
    #[arg(long, env = "MINION_MANAGER_JOB_WAIT", value_name = "DURATION")]
    #[arg(default_value = "6h", value_parser = parse_duration)]
    pub job_wait: SignedDuration,

    /// Move a Deployment of one replica by a rolling restart, so that it stays up; needs deploy/restart-rights.yaml
    #[arg(long, env = "MINION_MANAGER_RESTART_SINGLE_REPLICAS", value_parser = parse_switch)]
    pub restart_single_replicas: bool,

    /// Label the nodes of tagged groups k8s-minion-manager/market=spot or on-demand
    #[arg(long, env = "MINION_MANAGER_LABEL_NODES", value_parser = parse_switch)]
    pub label_nodes: bool,
}

impl Default for WorkloadFlags {
    fn default() -> Self {
        Self {
            workload_timeout: minutes(10),
            job_wait: minutes(6 * 60),
            restart_single_replicas: false,
            label_nodes: false,
        }
    }
}
