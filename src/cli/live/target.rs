//! Which cluster and which account a subcommand works on, and the connections to them.

use std::sync::Arc;

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser};

use super::process::{WallClock, pod_name, variable};
use crate::{
    aws::{self, Aws, CallObserver},
    cli::region::parse_region,
    k8s::{self, Kube},
    model::{Fault, GroupName, Settings},
    reconcile::{Fence, Ports, Reconciler},
};

pub type LiveReconciler = Reconciler<Aws, Kube, WallClock>;

#[derive(Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub struct Target {
    /// The cluster's name, as the tags of its Auto Scaling groups have it
    #[arg(long, env = "MINION_MANAGER_CLUSTER_NAME", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub cluster_name: String,

    #[command(flatten)]
    account: AwsFlags,

    /// The cloud; there is only one
    #[arg(long, env = "MINION_MANAGER_CLOUD", default_value = "aws", ignore_case = true)]
    cloud: Provider,
}

#[derive(Clone, Copy, ValueEnum)]
enum Provider {
    Aws,
}

/// Which account and region, for every subcommand that reads groups.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct AwsFlags {
    /// The AWS region [default: that of the environment, the profile or the instance]
    #[arg(long, env = "MINION_MANAGER_REGION", value_parser = parse_region)]
    region: Option<String>,

    /// The region whose Pricing API is asked for on-demand prices [default: the nearest that has one]
    #[arg(long, env = "MINION_MANAGER_PRICING_REGION", value_name = "REGION", value_parser = parse_region)]
    pricing_region: Option<String>,

    /// The AWS profile
    #[arg(long, env = "MINION_MANAGER_PROFILE")]
    profile: Option<String>,
}

impl AwsFlags {
    pub async fn connect(&self, cluster: &str, fence: Fence, on_call: CallObserver) -> Result<Aws, Fault> {
        let (cluster, region, profile) = (cluster.into(), self.region.clone(), self.profile.clone());
        let aws = Aws::connect(aws::Connection { region, profile, cluster, fence, on_call }).await?;
        Ok(aws.with_pricing_region(self.pricing_region.as_deref()))
    }
}

impl Target {
    pub async fn aws(&self, fence: Fence, on_call: CallObserver) -> Result<Aws, Fault> {
        let Self { cluster_name, account, cloud: Provider::Aws } = self;
        account.connect(cluster_name, fence, on_call).await
    }

    pub async fn kube(&self, fence: Fence) -> Result<Kube, Fault> {
        connect_kube(&self.cluster_name, fence).await
    }

    /// For an operator's command, which counts no calls and has to find the daemon's namespace.
    pub async fn visit(&self, access: Access) -> Result<(Aws, Kube), Fault> {
        Ok((self.visit_aws(access).await?, self.visit_kube(access).await?))
    }

    pub async fn visit_aws(&self, access: Access) -> Result<Aws, Fault> {
        self.aws(access.fence(), Arc::new(|_, _, _| ())).await
    }

    pub async fn visit_kube(&self, access: Access) -> Result<Kube, Fault> {
        visit_kube(&self.cluster_name, access).await
    }

    pub fn reconciler(&self, aws: &Aws, kube: &Kube, settings: Settings) -> LiveReconciler {
        let ports = Ports { cloud: aws.clone(), cluster: kube.clone(), clock: WallClock };
        Reconciler::new(ports, &self.cluster_name, settings)
    }
}

async fn connect_kube(cluster: &str, fence: Fence) -> Result<Kube, Fault> {
    let (cluster, namespace) = (cluster.into(), variable("POD_NAMESPACE"));
    Kube::connect(k8s::Connection { cluster, namespace, pod_name: pod_name(), fence }).await
}

/// With an empty name for the cluster, the daemon's namespace is found by its Lease alone.
pub async fn visit_kube(cluster: &str, access: Access) -> Result<Kube, Fault> {
    connect_kube(cluster, access.fence()).await?.in_daemon_namespace().await
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The adapters hold back every write.
    Read,
    Write,
}

impl Access {
    pub fn fence(self) -> Fence {
        Arc::new(move || self == Self::Write)
    }
}

pub fn parse_queue_url(text: &str) -> Result<String, &'static str> {
    let url = text.trim();
    let is_url = url.starts_with("https://") || url.starts_with("http://");
    is_url
        .then(|| url.into())
        .ok_or("expected the queue's URL, such as https://sqs.us-west-2.amazonaws.com/123456789012/name")
}

pub fn parse_group(text: &str) -> Result<GroupName, &'static str> {
    (!text.is_empty()).then(|| text.into()).ok_or("expected the name of an Auto Scaling group")
}
