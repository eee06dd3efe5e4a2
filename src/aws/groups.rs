//! Reads Auto Scaling groups.

use std::{collections::BTreeMap, sync::Arc};

use aws_sdk_autoscaling::{
    operation::describe_auto_scaling_groups::builders::DescribeAutoScalingGroupsFluentBuilder as GroupsRequest,
    types::{
        AutoScalingGroup, Filter, Instance, LaunchTemplateOverrides, LaunchTemplateSpecification, MixedInstancesPolicy,
    },
};
use itertools::Itertools;
use roxmltree::Node;

use super::{
    Aws,
    calls::{Call, each_page},
    count,
    fields::{self, Dialect, Fields},
    interceptors::RawReply,
    present,
};
use crate::{
    model::{
        Fault, Group, GroupTraits, Launch, Lifecycle, Member, MixedPolicy, Override, Source, Split, Strategy, TAG,
        Tags, TemplateRef, clusters_named,
    },
    reconcile::Selection,
};

pub const DESCRIBE_GROUPS: Call = Call("autoscaling:DescribeAutoScalingGroups");

const PAGE: i32 = 100;
const MOST_NAMES: usize = 50;

/// What it is about a group that makes no sense to us.
type Unreadable = &'static str;

impl Aws {
    /// The clusters that the region's groups name, whether or not they have our tag, each with its number of groups.
    pub async fn cluster_names(&self) -> Result<BTreeMap<String, u32>, Fault> {
        let request = self.clients.scaling.describe_auto_scaling_groups().include_instances(false).max_records(PAGE);
        let mut clusters = BTreeMap::new();
        each_page(async |token| {
            let page = self.calls.send(DESCRIBE_GROUPS, request.clone().set_next_token(token).send()).await?;
            for tags in page.auto_scaling_groups().iter().map(tags) {
                clusters_named(&tags).unique().for_each(|name| *clusters.entry(name.to_string()).or_default() += 1);
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(clusters)
    }

    /// All the region's groups, whatever their tags.
    pub(crate) async fn every_group(&self) -> Result<Vec<Group>, Fault> {
        let mut groups = Vec::new();
        read_pages(self, self.clients.scaling.describe_auto_scaling_groups().max_records(PAGE), &mut groups).await?;
        Ok(groups)
    }
}

pub async fn read(aws: &Aws, which: Selection<'_>) -> Result<Vec<Group>, Fault> {
    let request = aws.clients.scaling.describe_auto_scaling_groups().max_records(PAGE);
    let mut groups = Vec::new();
    match which {
        Selection::All => {
            let tagged = Filter::builder().name("tag-key").values(TAG).build();
            read_pages(aws, request.filters(tagged), &mut groups).await?;
        }
        Selection::Named(names) => {
            for names in names.chunks(MOST_NAMES) {
                let names = names.iter().map(ToString::to_string).collect();
                read_pages(aws, request.clone().set_auto_scaling_group_names(Some(names)), &mut groups).await?;
            }
        }
    }
    Ok(groups)
}

pub async fn read_untagged(aws: &Aws, cluster: &str) -> Result<Vec<Group>, Fault> {
    let request = aws.clients.scaling.describe_auto_scaling_groups().include_instances(false).max_records(PAGE);
    let mut groups = Vec::new();
    read_pages(aws, request, &mut groups).await?;
    groups.retain(|group| !group.tags.contains_key(TAG) && clusters_named(&group.tags).contains(cluster));
    Ok(groups)
}

async fn read_pages(aws: &Aws, request: GroupsRequest, groups: &mut Vec<Group>) -> Result<(), Fault> {
    each_page(async |token| {
        let raw = RawReply::only_with("InstanceRequirements");
        let request = request.clone().set_next_token(token).customize().interceptor(raw.clone());
        let page = aws.calls.send(DESCRIBE_GROUPS, request.send()).await?;
        let (reply, listed) = (raw.take(), page.auto_scaling_groups());
        let document =
            listed.iter().any(has_requirements).then(|| fields::parse(DESCRIBE_GROUPS, &reply)).transpose()?;
        let mut elements = document.iter().flat_map(|document| fields::items(document.root(), "AutoScalingGroups"));
        for listed in listed {
            match group(listed, elements.next()) {
                Ok(group) => groups.push(group),
                Err(what) => groups.extend(unreadable(listed, what)),
            }
        }
        Ok(page.next_token().map(String::from))
    })
    .await
}

fn has_requirements(group: &AutoScalingGroup) -> bool {
    let plan = group.mixed_instances_policy().and_then(|policy| policy.launch_template());
    plan.is_some_and(|plan| plan.overrides().iter().any(|entry| entry.instance_requirements().is_some()))
}

fn group(group: &AutoScalingGroup, element: Option<Node<'_, '_>>) -> Result<Group, Unreadable> {
    let launch = match group.mixed_instances_policy() {
        Some(policy) => Launch::Mixed(mixed_policy(policy, element)?),
        None => {
            Launch::Plain(source(group.launch_template(), group.launch_configuration_name()).ok_or("launch source")?)
        }
    };
    let mut members: Vec<_> = group.instances().iter().filter_map(|it| member(it).transpose()).try_collect()?;
    // Spare capacity would take a megabyte in the largest cluster.
    members.shrink_to_fit();
    // In this order a pass finds their nodes without searching.
    members.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    Ok(Group {
        name: group.auto_scaling_group_name().ok_or("name")?.into(),
        tags: Arc::new(tags(group)),
        min: count(group.min_size()),
        desired: count(Some(group.desired_capacity().ok_or("desired capacity")?)),
        max: count(Some(group.max_size().ok_or("maximum size")?)),
        zones: group.availability_zones().iter().map(|zone| zone.as_str().into()).collect(),
        launch,
        members,
        traits: traits(group),
    })
}

/// Left out, it would be taken for deleted.
fn unreadable(group: &AutoScalingGroup, what: Unreadable) -> Option<Group> {
    Some(Group {
        name: group.auto_scaling_group_name()?.into(),
        tags: Arc::new(tags(group)),
        min: 0,
        desired: 0,
        max: 0,
        zones: Arc::default(),
        launch: Launch::Plain(Source::Configuration("".into())),
        members: Vec::new(),
        traits: GroupTraits { unreadable: Some(what), ..GroupTraits::default() },
    })
}

fn tags(group: &AutoScalingGroup) -> Tags {
    group.tags().iter().filter_map(|tag| Some((tag.key()?.into(), tag.value().unwrap_or_default().into()))).collect()
}

fn traits(group: &AutoScalingGroup) -> GroupTraits {
    let suspended = |name| group.suspended_processes().iter().any(|process| process.process_name() == Some(name));
    let reservation = group.capacity_reservation_specification();
    let target = reservation.and_then(|reservation| reservation.capacity_reservation_target());
    let preference = reservation.and_then(|reservation| reservation.capacity_reservation_preference());
    let distribution = group.mixed_instances_policy().and_then(|policy| policy.instances_distribution());
    GroupTraits {
        load_balanced: !(group.load_balancer_names().is_empty()
            && group.target_group_arns().is_empty()
            && group.traffic_sources().is_empty()),
        capacity_rebalance: group.capacity_rebalance() == Some(true),
        launch_suspended: suspended("Launch"),
        terminate_suspended: suspended("Terminate"),
        warm_pool: group.warm_pool_configuration().is_some(),
        reserved: preference.is_some_and(|preference| preference.as_str() == "capacity-reservations-only")
            || target.is_some_and(|target| {
                !(target.capacity_reservation_ids().is_empty()
                    && target.capacity_reservation_resource_group_arns().is_empty())
            }),
        operated: group.operator().is_some_and(|operator| present(operator.principal()).is_some()),
        segmented: distribution.is_some_and(|distribution| !distribution.distribution_segments().is_empty()),
        deleting: present(group.status()).is_some(),
        unreadable: None,
        sized_by_attribute: present(group.desired_capacity_type()).is_some_and(|unit| unit != "units"),
    }
}

/// None for an instance of the warm pool.
fn member(instance: &Instance) -> Result<Option<Member>, Unreadable> {
    let lifecycle = match instance.lifecycle_state().map_or("", |state| state.as_str()) {
        state if state.starts_with("Warmed:") => return Ok(None),
        state if state.starts_with("Pending") => Lifecycle::Pending,
        "InService" => Lifecycle::InService,
        "Standby" => Lifecycle::Standby,
        "Terminating:Wait" => Lifecycle::Held,
        state if state.starts_with("Terminat") || state.starts_with("Detach") => Lifecycle::Leaving,
        _ => Lifecycle::Changing,
    };
    Ok(Some(Member {
        id: instance.instance_id().ok_or("instance ids")?.into(),
        instance_type: instance.instance_type().unwrap_or_default().into(),
        zone: instance.availability_zone().unwrap_or_default().into(),
        lifecycle,
        weight: weight(instance.weighted_capacity())?.unwrap_or(1),
        protected: instance.protected_from_scale_in() == Some(true),
        source: source(instance.launch_template(), instance.launch_configuration_name()),
    }))
}

fn weight(text: Option<&str>) -> Result<Option<u32>, Unreadable> {
    present(text).map(str::parse).transpose().or(Err("weights"))
}

fn source(specification: Option<&LaunchTemplateSpecification>, configuration: Option<&str>) -> Option<Source> {
    let template = specification.and_then(template).map(Source::Template);
    template.or_else(|| present(configuration).map(|name| Source::Configuration(name.into())))
}

fn template(specification: &LaunchTemplateSpecification) -> Option<TemplateRef> {
    let version = specification.version().unwrap_or_default().parse().ok()?;
    let name = present(specification.launch_template_name())?;
    Some(TemplateRef::new(present(specification.launch_template_id()), name, version))
}

/// What AWS leaves out of the distribution has AWS's default.
fn mixed_policy(policy: &MixedInstancesPolicy, group: Option<Node<'_, '_>>) -> Result<MixedPolicy, Unreadable> {
    let plan = policy.launch_template().ok_or("launch template")?;
    let distribution = policy.instances_distribution();
    let mut elements = group.into_iter().flat_map(|group| fields::items(group, "Overrides"));
    Ok(MixedPolicy {
        template: plan.launch_template_specification().and_then(template).ok_or("launch template")?,
        overrides: plan.overrides().iter().map(|entry| policy_override(entry, elements.next())).try_collect()?,
        split: Split {
            base: count(distribution.and_then(|d| d.on_demand_base_capacity())),
            percent: count(distribution.and_then(|d| d.on_demand_percentage_above_base_capacity()).or(Some(100))),
        },
        max_price: distribution.and_then(|d| d.spot_max_price()?.parse().ok()),
        strategy: Strategy {
            spot: distribution.and_then(|d| present(d.spot_allocation_strategy())).map(Into::into),
            pools: distribution.and_then(|d| d.spot_instance_pools()?.try_into().ok()),
            on_demand: distribution.and_then(|d| present(d.on_demand_allocation_strategy())).map(Into::into),
        },
    })
}

fn policy_override(entry: &LaunchTemplateOverrides, element: Option<Node<'_, '_>>) -> Result<Override, Unreadable> {
    let requirements = element.and_then(|element| fields::child(element, "InstanceRequirements"));
    let parameters = |element| Fields::read(element, Dialect::AutoScaling).parameters("", Dialect::AutoScaling);
    Ok(Override {
        instance_type: present(entry.instance_type()).map(Into::into),
        weight: weight(entry.weighted_capacity())?,
        template: entry.launch_template_specification().map(|own| template(own).ok_or("overrides")).transpose()?,
        image: present(entry.image_id()).map(Into::into),
        requirements: requirements.map(parameters).filter(|all| !all.is_empty()).map(BTreeMap::from_iter),
    })
}
