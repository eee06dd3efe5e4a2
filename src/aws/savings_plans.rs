//! Reads Savings Plans and their rates.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_savingsplans::types::{
    self as sdk, SavingsPlanRate, SavingsPlanRateFilter, SavingsPlanRateFilterName as FilterName, SavingsPlanState,
};
use itertools::Itertools;

use super::{
    Aws,
    calls::{Call, each_page},
    ec2, faults, present,
};
use crate::model::{Fault, InstanceType, Platform, Price, Product, SavingsPlan, Tenancy};

const DESCRIBE_PLANS: Call = Call("savingsplans:DescribeSavingsPlans");
const DESCRIBE_RATES: Call = Call("savingsplans:DescribeSavingsPlanRates");
const PAGE: i32 = 1000;
/// AWS states no limit on a filter's values.
const TYPES_A_CALL: usize = 50;

/// The plans that can cover instances in this region, each with its id and as yet without rates.
pub async fn active(aws: &Aws) -> Result<Vec<(String, SavingsPlan)>, Fault> {
    let request = aws.clients.savings_plans.describe_savings_plans().states(SavingsPlanState::Active).max_results(PAGE);
    let mut plans = Vec::new();
    each_page(async |token| {
        let page = aws.calls.send(DESCRIBE_PLANS, request.clone().set_next_token(token).send()).await?;
        for listed in page.savings_plans().iter().filter(|listed| covers_instances(listed, aws.region())) {
            plans.push(plan(listed).ok_or_else(|| faults::unreadable(DESCRIBE_PLANS))?);
        }
        Ok(page.next_token)
    })
    .await?;
    Ok(plans)
}

fn covers_instances(listed: &sdk::SavingsPlan, region: &str) -> bool {
    match listed.savings_plan_type().map(|kind| kind.as_str()) {
        Some("Compute") => true,
        Some("EC2Instance") => listed.region() == Some(region),
        _ => false,
    }
}

fn plan(listed: &sdk::SavingsPlan) -> Option<(String, SavingsPlan)> {
    let plan = SavingsPlan {
        family: present(listed.ec2_instance_family()).map(Into::into),
        hourly: listed.commitment()?.parse().ok()?,
        rates: BTreeMap::new(),
        end: listed.end().and_then(|end| end.parse().ok()),
    };
    Some((listed.savings_plan_id()?.into(), plan))
}

/// How the filters spell an operating system or a tenancy is not documented, so those are picked out of the reply.
pub async fn rates(
    aws: &Aws,
    id: &str,
    types: &BTreeSet<&InstanceType>,
) -> Result<BTreeMap<(Product, Tenancy), Price>, Fault> {
    let filter = |name, values| SavingsPlanRateFilter::builder().name(name).set_values(Some(values)).build();
    let mut rates = BTreeMap::new();
    for types in types.iter().map(ToString::to_string).collect_vec().chunks(TYPES_A_CALL) {
        let request = (aws.clients.savings_plans.describe_savings_plan_rates().savings_plan_id(id).max_results(PAGE))
            .filters(filter(FilterName::Region, vec![aws.region().into()]))
            .filters(filter(FilterName::InstanceType, types.into()));
        each_page(async |token| {
            let page = aws.calls.send(DESCRIBE_RATES, request.clone().set_next_token(token).send()).await?;
            rates.extend(page.search_results().iter().filter_map(rate));
            Ok(page.next_token)
        })
        .await?;
    }
    Ok(rates)
}

/// A usage type is such as `USW2-BoxUsage:m5.large`. The others are for hosts and for unused capacity reservations.
fn rate(listed: &SavingsPlanRate) -> Option<((Product, Tenancy), Price)> {
    let (usage, instance_type) = listed.usage_type()?.split_once(':')?;
    let tenancy = match usage.rsplit('-').next()? {
        "BoxUsage" => Tenancy::Shared,
        "DedicatedUsage" => Tenancy::Dedicated,
        _ => return None,
    };
    let platform = Some(ec2::platform(listed.operation(), None)).filter(|platform| *platform != Platform::Other)?;
    Some(((Product { instance_type: instance_type.into(), platform }, tenancy), listed.rate()?.parse().ok()?))
}
