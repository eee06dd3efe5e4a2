//! What every call to AWS is made through.

use std::{num::NonZeroU32, sync::Arc};

use super::{
    calls::Calls,
    pricing::{PriceList, Pricing},
    versions::KnownVersions,
};

/// One region. Clones share their connections and what they have read.
#[derive(Clone)]
pub struct Aws {
    pub(super) region: String,
    pub(super) cluster: String,
    pub(super) clients: Arc<Clients>,
    pub(super) pricing: Arc<Pricing>,
    pub(super) calls: Calls,
    pub(super) versions: Arc<KnownVersions>,
}

/// Those for writes ask the fence before each attempt.
pub(super) struct Clients {
    pub scaling: aws_sdk_autoscaling::Client,
    pub scaling_writes: aws_sdk_autoscaling::Client,
    /// For writes that move desired or max, and so must not take effect twice.
    pub scaling_resizes: aws_sdk_autoscaling::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub ec2_writes: aws_sdk_ec2::Client,
    pub savings_plans: aws_sdk_savingsplans::Client,
    pub sqs: aws_sdk_sqs::Client,
    pub sqs_writes: aws_sdk_sqs::Client,
}

impl Aws {
    pub fn region(&self) -> &str {
        &self.region
    }

    /// Keeps the calls to Auto Scaling and EC2, together, to so many a second.
    #[must_use]
    pub fn with_pace(self, calls_per_second: NonZeroU32) -> Self {
        Self { calls: self.calls.paced(calls_per_second), ..self }
    }

    /// Asks the Pricing API of this region, or with None the nearest. Any has the prices of its whole partition.
    #[must_use]
    pub fn with_pricing_region(self, region: Option<&str>) -> Self {
        let region = region.or(PriceList::of(&self.region).endpoint_region);
        Self { pricing: Arc::new(Pricing::new(self.pricing.settings.clone(), region)), ..self }
    }
}
