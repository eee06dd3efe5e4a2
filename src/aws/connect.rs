//! Finds the region and the credentials, and makes the clients.

use std::{sync::Arc, time::Duration};

use aws_config::{BehaviorVersion, ConfigLoader, Region, SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_autoscaling::config::{Credentials, ProvideCredentials};

use super::{
    Aws, CallObserver,
    calls::Calls,
    faults,
    handle::Clients,
    interceptors::{Fenced, OnlyAfterThrottling},
    pricing::{PriceList, Pricing},
};
use crate::{
    model::{Fault, FaultKind},
    reconcile::Fence,
};

/// For one attempt, and for a call with its retries.
const TIMEOUTS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(30));
/// A private VPC cannot reach Pricing, and a pass must not wait long to learn that.
const PRICING_TIMEOUTS: (Duration, Duration) = (Duration::from_secs(4), Duration::from_secs(8));
/// An attempt outlasts a long poll.
const QUEUE_TIMEOUTS: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(60));

pub struct Connection {
    /// By default that of the environment, the profile or the instance.
    pub region: Option<String>,
    pub profile: Option<String>,
    /// The owner that our templates are tagged with.
    pub cluster: String,
    pub fence: Fence,
    pub on_call: CallObserver,
}

impl Aws {
    /// Credentials and endpoints come from the SDK's standard chains.
    pub async fn connect(connection: Connection) -> Result<Self, Fault> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = &connection.region {
            loader = loader.region(Region::new(region.clone()));
        }
        if let Some(profile) = &connection.profile {
            loader = loader.profile_name(profile);
        }
        Self::load(loader, connection).await
    }

    /// Talks to an imitation of AWS at `endpoint`: with made-up credentials, no pause between attempts, and nothing
    /// taken from the environment.
    pub async fn connect_to_stand_in(connection: Connection, endpoint: &str) -> Result<Self, Fault> {
        let loader = aws_config::defaults(BehaviorVersion::latest())
            .empty_test_environment()
            .region(connection.region.clone().map(Region::new))
            .credentials_provider(Credentials::new("stand-in", "stand-in", None, None, "stand-in"))
            .retry_config(RetryConfig::standard().with_max_backoff(Duration::ZERO))
            .endpoint_url(endpoint);
        Self::load(loader, connection).await
    }

    async fn load(loader: ConfigLoader, connection: Connection) -> Result<Self, Fault> {
        let config = Box::pin(loader.timeout_config(timeouts(TIMEOUTS)).load()).await;
        let Some(region) = config.region().map(Region::to_string).filter(|region| !region.is_empty()) else {
            return Err(Fault::new(FaultKind::Refused, "no AWS region is set; pass --region or set AWS_REGION"));
        };
        check_credentials(&config).await?;
        let pricing = aws_sdk_pricing::config::Builder::from(&config).timeout_config(timeouts(PRICING_TIMEOUTS));
        Ok(Self {
            clients: Arc::new(Clients::new(&config, Fenced(connection.fence))),
            pricing: Arc::new(Pricing::new(pricing, PriceList::of(&region).endpoint_region)),
            region,
            cluster: connection.cluster,
            calls: Calls::new(connection.on_call),
            versions: Arc::default(),
        })
    }
}

async fn check_credentials(config: &SdkConfig) -> Result<(), Fault> {
    let provider = config.credentials_provider().ok_or_else(|| faults::no_credentials(None))?;
    match tokio::time::timeout(TIMEOUTS.1, provider.provide_credentials()).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => Err(faults::no_credentials(Some(&error))),
        Err(elapsed) => Err(faults::no_credentials(Some(&elapsed))),
    }
}

impl Clients {
    fn new(config: &SdkConfig, fence: Fenced) -> Self {
        let scaling_writes = aws_sdk_autoscaling::config::Builder::from(config).interceptor(fence.clone());
        let scaling_resizes = scaling_writes.clone().retry_classifier(OnlyAfterThrottling);
        let ec2_writes = aws_sdk_ec2::config::Builder::from(config).interceptor(fence.clone());
        let sqs = aws_sdk_sqs::config::Builder::from(config).timeout_config(timeouts(QUEUE_TIMEOUTS));
        let sqs_writes = aws_sdk_sqs::config::Builder::from(config).interceptor(fence);
        Self {
            scaling: aws_sdk_autoscaling::Client::new(config),
            scaling_writes: aws_sdk_autoscaling::Client::from_conf(scaling_writes.build()),
            scaling_resizes: aws_sdk_autoscaling::Client::from_conf(scaling_resizes.build()),
            ec2: aws_sdk_ec2::Client::new(config),
            ec2_writes: aws_sdk_ec2::Client::from_conf(ec2_writes.build()),
            savings_plans: aws_sdk_savingsplans::Client::new(config),
            sqs: aws_sdk_sqs::Client::from_conf(sqs.build()),
            sqs_writes: aws_sdk_sqs::Client::from_conf(sqs_writes.build()),
        }
    }
}

fn timeouts((attempt, call): (Duration, Duration)) -> TimeoutConfig {
    TimeoutConfig::builder().operation_attempt_timeout(attempt).operation_timeout(call).build()
}
