//! The adapter to Auto Scaling, EC2, Pricing, Savings Plans and SQS. It translates and decides nothing, and no SDK type leaves it.

mod blueprints;
mod call;
mod calls;
mod commitments;
mod connect;
mod copies;
mod definition;
mod demands;
mod ec2;
mod faults;
mod fields;
mod group_state;
mod groups;
mod handle;
mod interceptors;
mod on_demand;
mod pace;
mod pricing;
mod queue;
mod rights;
mod savings_plans;
mod sources;
mod spot;
mod types;
mod update;
mod values;
mod versions;
mod writes;

pub use calls::CallObserver;
pub use connect::Connection;
pub use handle::Aws;
pub use queue::Queue;
pub use rights::UNTESTABLE_RIGHTS;
use values::{count, present, timestamp};

use crate::{
    model::{
        Blueprint, CloudWrite, Commitments, Fault, Group, GroupName, Hooks, Image, ImageDemands, ImageId, InstanceId,
        InstanceType, LaunchDemands, LaunchFailure, Lookalikes, Machine, Price, Product, Source, Timestamp,
        TypeDetails, TypeInfo, ZonePrices,
    },
    reconcile::{Answers, Cloud, Selection},
};

impl Cloud for Aws {
    async fn groups(&self, which: Selection<'_>) -> Result<Vec<Group>, Fault> {
        groups::read(self, which).await
    }

    async fn untagged_groups(&self, cluster: &str) -> Result<Vec<Group>, Fault> {
        groups::read_untagged(self, cluster).await
    }

    async fn machines(&self, instances: &[InstanceId]) -> Result<Vec<(InstanceId, Machine)>, Fault> {
        ec2::machines(self, instances).await
    }

    async fn blueprints(&self, sources: &[Source]) -> Answers<Source, Blueprint> {
        blueprints::read(self, sources, |summary| summary.blueprint).await
    }

    async fn copies(&self) -> Result<Vec<Source>, Fault> {
        copies::list(self).await
    }

    async fn images(&self, images: &[ImageId]) -> Answers<ImageId, Image> {
        ec2::images(self, images, ec2::image).await
    }

    async fn instance_types(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeInfo> {
        types::sizes(self, types).await
    }

    async fn type_details(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeDetails> {
        types::details(self, types).await
    }

    async fn lookalikes(&self, types: &[InstanceType]) -> Answers<InstanceType, Lookalikes> {
        types::lookalikes(self, types).await
    }

    async fn launch_demands(&self, sources: &[Source]) -> Answers<Source, LaunchDemands> {
        blueprints::read(self, sources, |summary| summary.demands).await
    }

    async fn image_demands(&self, images: &[ImageId]) -> Answers<ImageId, ImageDemands> {
        ec2::images(self, images, ec2::image_demands).await
    }

    async fn spot_prices(&self, products: &[Product]) -> Answers<Product, ZonePrices> {
        spot::prices(self, products).await
    }

    async fn on_demand_prices(&self, products: &[Product]) -> Answers<Product, Price> {
        on_demand::prices(self, products).await
    }

    async fn hooks(&self, group: &GroupName) -> Result<Hooks, Fault> {
        group_state::hooks(self, group).await
    }

    async fn refreshing(&self, group: &GroupName) -> Result<bool, Fault> {
        group_state::refreshing(self, group).await
    }

    async fn launch_failures(&self, group: &GroupName, since: Timestamp) -> Result<Vec<LaunchFailure>, Fault> {
        group_state::launch_failures(self, group, since).await
    }

    async fn commitments(&self, types: &[InstanceType]) -> Result<Commitments, Fault> {
        commitments::read(self, types).await
    }

    async fn write(&self, group: &GroupName, write: &CloudWrite) -> Result<(), Fault> {
        writes::send(self, group, write).await
    }
}
