//! Reads Reserved Instances, and the on-demand instances that use commitments.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{Instance, ReservedInstances};
use futures_util::future::join;
use itertools::Itertools;

use super::{
    Aws,
    calls::{Call, each_page},
    count,
    ec2::{self, Billing, DESCRIBE_INSTANCES, one_of},
    present, savings_plans, timestamp,
};
use crate::model::{Commitments, Fault, FaultKind, GroupName, InstanceType, Product, Reservation, Tenancy, Usage};

const DESCRIBE_RESERVATIONS: Call = Call("ec2:DescribeReservedInstances");
const GROUP_TAG: &str = "aws:autoscaling:groupName";
/// A page of 1,000 instances would raise the peak of memory by over 10 MiB.
const INSTANCES_A_PAGE: i32 = 250;

/// An account with no commitments takes two calls. The plans' rates are for `types` and for whatever runs on-demand.
pub async fn read(aws: &Aws, types: &[InstanceType]) -> Result<Commitments, Fault> {
    let (reservations, plans) = match join(reservations(aws), savings_plans::active(aws)).await {
        (Ok(reservations), Ok(plans)) => (reservations, plans),
        (Err(one), Err(other)) if (one.kind, other.kind) == (FaultKind::Denied, FaultKind::Denied) => {
            return Err(Fault::new(FaultKind::Denied, format!("{one}, and {other}")));
        }
        (Err(fault), _) | (_, Err(fault)) => return Err(fault),
    };
    if reservations.is_empty() && plans.is_empty() {
        return Ok(Commitments::default());
    }
    let running = running(aws).await?;
    let in_use = running.keys().map(|(_, usage)| &usage.product.instance_type);
    let types: BTreeSet<_> = in_use.chain(types).collect();
    let mut priced = Vec::with_capacity(plans.len());
    for (id, mut plan) in plans {
        plan.rates = savings_plans::rates(aws, &id, &types).await?;
        priced.push(plan);
    }
    let reserved = reservations.iter().map(|reservation| &reservation.product.instance_type);
    let metal = reserved.chain(types).filter(|name| name.as_str().ends_with(".metal")).unique().cloned().collect_vec();
    let mut metal_vcpus = BTreeMap::new();
    for (name, info) in super::types::sizes(aws, &metal).await {
        metal_vcpus.extend(info?.map(|info| (name, info.vcpus)));
    }
    Ok(Commitments { reservations, plans: priced, running, metal_vcpus })
}

/// This call has no pages.
async fn reservations(aws: &Aws) -> Result<Vec<Reservation>, Fault> {
    let request = aws.clients.ec2.describe_reserved_instances().filters(one_of("state", ["active"]));
    let reply = aws.calls.send(DESCRIBE_RESERVATIONS, request.send()).await?;
    Ok(reply.reserved_instances().iter().filter_map(reservation).collect())
}

/// None for an operating system that we cannot price, and so never move.
fn reservation(listed: &ReservedInstances) -> Option<Reservation> {
    let platform = Billing::of_product(listed.product_description()?.as_str().trim_end_matches(" (Amazon VPC)"))?;
    let is_regional = listed.scope().is_some_and(|scope| scope.as_str() == "Region");
    Some(Reservation {
        product: Product { instance_type: listed.instance_type()?.as_str().into(), platform },
        tenancy: tenancy(listed.instance_tenancy())?,
        zone: present(listed.availability_zone()).filter(|_| !is_regional).map(Into::into),
        count: count(listed.instance_count()),
        end: listed.end().and_then(timestamp),
    })
}

/// None on a dedicated host, where the host is billed and not the instance.
fn tenancy(listed: Option<&aws_sdk_ec2::types::Tenancy>) -> Option<Tenancy> {
    match listed.map(|tenancy| tenancy.as_str()) {
        Some("dedicated") => Some(Tenancy::Dedicated),
        Some("host") => None,
        _ => Some(Tenancy::Shared),
    }
}

/// No filter selects on-demand instances, so all are read.
async fn running(aws: &Aws) -> Result<BTreeMap<(Option<GroupName>, Usage), u32>, Fault> {
    let alive = one_of("instance-state-name", ["pending", "running"]);
    let request = aws.clients.ec2.describe_instances().filters(alive).max_results(INSTANCES_A_PAGE);
    let mut running = BTreeMap::new();
    each_page(async |token| {
        let page = aws.calls.send(DESCRIBE_INSTANCES, request.clone().set_next_token(token).send()).await?;
        for key in page.reservations().iter().flat_map(|listed| listed.instances()).filter_map(on_demand_usage) {
            *running.entry(key).or_default() += 1;
        }
        Ok(page.next_token)
    })
    .await?;
    Ok(running)
}

fn on_demand_usage(instance: &Instance) -> Option<(Option<GroupName>, Usage)> {
    let lifecycle = instance.instance_lifecycle().map(|lifecycle| lifecycle.as_str());
    if matches!(lifecycle, Some("spot" | "scheduled" | "capacity-block")) {
        return None;
    }
    let (placement, platform) = (instance.placement()?, ec2::platform(instance.usage_operation(), instance.platform()));
    let usage = Usage {
        product: Product { instance_type: instance.instance_type()?.as_str().into(), platform },
        tenancy: tenancy(placement.tenancy())?,
        zone: placement.availability_zone().map(Into::into),
    };
    let group = instance.tags().iter().find(|tag| tag.key() == Some(GROUP_TAG)).and_then(|tag| tag.value());
    Some((group.map(Into::into), usage))
}
