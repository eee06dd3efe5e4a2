//! Writes a group's launch settings and sizes.

use aws_sdk_autoscaling::types::{
    InstancesDistribution, LaunchTemplate, LaunchTemplateOverrides, LaunchTemplateSpecification, MixedInstancesPolicy,
};

use super::{Aws, calls::Call, interceptors::appending, sources::id_or_name};
use crate::model::{Fault, FaultKind, GroupName, Launch, MixedPolicy, Override, Source, Strategy, TemplateRef, Update};

pub const UPDATE_GROUP: Call = Call("autoscaling:UpdateAutoScalingGroup");

pub async fn send(aws: &Aws, group: &GroupName, update: &Update) -> Result<(), Fault> {
    let resizes = update.desired.is_some() || update.max.is_some();
    let mut request = (if resizes { &aws.clients.scaling_resizes } else { &aws.clients.scaling_writes })
        .update_auto_scaling_group()
        .auto_scaling_group_name(group.as_str())
        .set_desired_capacity(update.desired.map(signed))
        .set_max_size(update.max.map(signed));
    let mut requirements = Vec::new();
    if let Some(change) = &update.launch {
        request = match &change.to {
            Launch::Plain(Source::Configuration(name)) => request.launch_configuration_name(name.as_str()),
            Launch::Plain(Source::Template(template)) => request.launch_template(specification(template)),
            Launch::Mixed(to) => {
                let overrides = changed_overrides(change.from.mixed(), to)?;
                requirements.extend(requirement_parameters(overrides));
                request.set_mixed_instances_policy(policy(change.from.mixed(), to, overrides))
            }
        };
    }
    aws.calls.send(UPDATE_GROUP, request.customize().mutate_request(appending(requirements)).send()).await.map(drop)
}

/// The whole list if it differs, and otherwise nothing.
fn changed_overrides<'a>(from: Option<&MixedPolicy>, to: &'a MixedPolicy) -> Result<&'a [Override], Fault> {
    match from {
        Some(from) if from.overrides == to.overrides => Ok(&[]),
        // AWS would accept the request and keep the old list.
        Some(_) if to.overrides.is_empty() => Err(Fault::new(
            FaultKind::Refused,
            format!("{UPDATE_GROUP} cannot empty a policy's overrides; list the template's own instance type instead"),
        )),
        _ => Ok(&to.overrides),
    }
}

/// AWS merges what is sent into the policy that the group has.
fn policy(from: Option<&MixedPolicy>, to: &MixedPolicy, overrides: &[Override]) -> Option<MixedInstancesPolicy> {
    let overrides = (!overrides.is_empty()).then(|| overrides.iter().map(policy_override).collect());
    let plan = (overrides.is_some() || from.is_none_or(|from| from.template != to.template)).then(|| {
        let plan = LaunchTemplate::builder().launch_template_specification(specification(&to.template));
        plan.set_overrides(overrides).build()
    });
    let distribution = distribution(from, to);
    (plan.is_some() || distribution.is_some()).then(|| {
        MixedInstancesPolicy::builder().set_launch_template(plan).set_instances_distribution(distribution).build()
    })
}

fn distribution(from: Option<&MixedPolicy>, to: &MixedPolicy) -> Option<InstancesDistribution> {
    let mut changes = InstancesDistribution::builder();
    if from.is_none_or(|from| from.split != to.split) {
        changes = changes
            .on_demand_base_capacity(signed(to.split.base))
            .on_demand_percentage_above_base_capacity(signed(to.split.percent));
    }
    if from.and_then(|from| from.max_price) != to.max_price {
        // An empty price removes the cap.
        changes = changes.spot_max_price(to.max_price.map(String::from).unwrap_or_default());
    }
    if from.is_none() {
        let Strategy { spot, pools, on_demand } = &to.strategy;
        changes = changes
            .set_spot_allocation_strategy(spot.as_deref().map(String::from))
            .set_spot_instance_pools(pools.filter(|_| spot.as_deref() == Some("lowest-price")).map(signed))
            .set_on_demand_allocation_strategy(on_demand.as_deref().map(String::from));
    }
    (changes != InstancesDistribution::builder()).then(|| changes.build())
}

fn policy_override(entry: &Override) -> LaunchTemplateOverrides {
    LaunchTemplateOverrides::builder()
        .set_instance_type(entry.instance_type.as_ref().map(ToString::to_string))
        .set_weighted_capacity(entry.weight.map(|weight| weight.to_string()))
        .set_launch_template_specification(entry.template.as_ref().map(specification))
        .set_image_id(entry.image.as_ref().map(ToString::to_string))
        .build()
}

fn requirement_parameters(overrides: &[Override]) -> impl Iterator<Item = (String, String)> {
    (1..).zip(overrides).flat_map(|(n, entry)| {
        let prefix = format!("MixedInstancesPolicy.LaunchTemplate.Overrides.member.{n}.InstanceRequirements");
        entry.requirements.iter().flatten().map(move |(key, value)| (format!("{prefix}.{key}"), value.clone()))
    })
}

fn specification(template: &TemplateRef) -> LaunchTemplateSpecification {
    let (id, name) = id_or_name(template);
    let specification =
        LaunchTemplateSpecification::builder().set_launch_template_id(id).set_launch_template_name(name);
    specification.version(template.version.to_string()).build()
}

fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
