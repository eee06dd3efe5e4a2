//! Where a request is made: the daemon's namespace, in the cluster that the kubeconfig names.

use anyhow::bail;
use clap::Args;

use super::leader::read_bulletin;
use crate::{
    cli::live::target::{Access, visit_kube},
    k8s::Kube,
    model::{SignedDuration, parse_duration},
};

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Home {
    /// How long to wait for the leader to take the request
    #[arg(long, env = "MINION_MANAGER_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "80s", value_parser = parse_duration)]
    pub timeout: SignedDuration,

    /// Refuse unless the daemon manages this cluster, as a guard against the wrong kubeconfig
    #[arg(long, env = "MINION_MANAGER_CLUSTER_NAME", value_name = "NAME")]
    cluster_name: Option<String>,

    /// Taken and not used, so that the flags of the other commands do no harm
    #[arg(long, hide = true)]
    region: Option<String>,
}

impl Home {
    pub async fn visit(&self, access: Access) -> anyhow::Result<Kube> {
        let kube = visit_kube(self.cluster_name.as_deref().unwrap_or_default(), access).await?;
        if let Some(meant) = &self.cluster_name
            && let Some(bulletin) = read_bulletin(&kube).await?
            && let Some(other) = bulletin.flags.cluster().filter(|cluster| cluster != meant)
        {
            bail!("the daemon here manages the cluster {other}, not {meant}; check the kubeconfig's context");
        }
        Ok(kube)
    }
}
