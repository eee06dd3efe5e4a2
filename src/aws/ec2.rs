//! Reads instances, images and instance types. All go by filter: with a list of ids, one unknown id fails the call.

use std::{collections::BTreeMap, fmt::Display};

use aws_sdk_ec2::types::{Filter, Instance, InstanceTypeInfo, PlatformValues};

use super::{
    Aws,
    calls::{Call, ask_in_batches, each_page},
    count, present, timestamp,
};
use crate::{
    model::{Fault, Image, ImageId, InstanceId, InstanceType, Machine, Market, Platform, TypeInfo},
    reconcile::Answers,
};

pub const DESCRIBE_INSTANCES: Call = Call("ec2:DescribeInstances");
pub const DESCRIBE_IMAGES: Call = Call("ec2:DescribeImages");
pub const DESCRIBE_TYPES: Call = Call("ec2:DescribeInstanceTypes");

/// In all the filters of one call.
pub const MOST_FILTER_VALUES: usize = 200;

/// What AWS calls a platform that we can price.
pub struct Billing {
    platform: Platform,
    /// An instance's or image's `UsageOperation`, and the price list's `operation`.
    pub operation: &'static str,
    pub spot_product: &'static str,
}

const BILLING: [Billing; 5] = [
    Billing { platform: Platform::Linux, operation: "RunInstances", spot_product: "Linux/UNIX" },
    Billing { platform: Platform::Windows, operation: "RunInstances:0002", spot_product: "Windows" },
    Billing { platform: Platform::RedHat, operation: "RunInstances:0010", spot_product: "Red Hat Enterprise Linux" },
    Billing { platform: Platform::Suse, operation: "RunInstances:000g", spot_product: "SUSE Linux" },
    Billing { platform: Platform::UbuntuPro, operation: "RunInstances:0g00", spot_product: "Ubuntu Pro Linux" },
];

impl Billing {
    pub fn of(platform: Platform) -> Option<Self> {
        BILLING.into_iter().find(|billing| billing.platform == platform)
    }
}

fn platform(operation: Option<&str>, family: Option<&PlatformValues>) -> Platform {
    match present(operation) {
        Some(operation) => BILLING.iter().find(|b| b.operation == operation).map_or(Platform::Other, |b| b.platform),
        None if family.is_some_and(|family| family.as_str().eq_ignore_ascii_case("windows")) => Platform::Windows,
        None => Platform::Linux,
    }
}

/// Matches these values to the letter: an instance type comes from a tag, and `*` and `?` are wildcards.
pub fn one_of(name: &str, values: impl IntoIterator<Item = impl Display>) -> Filter {
    let literal = |value: String| value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
    let values = values.into_iter().map(|value| literal(value.to_string()));
    Filter::builder().name(name).set_values(Some(values.collect())).build()
}

pub async fn machines(aws: &Aws, instances: &[InstanceId]) -> Result<Vec<(InstanceId, Machine)>, Fault> {
    let mut machines = Vec::with_capacity(instances.len());
    for batch in instances.chunks(MOST_FILTER_VALUES) {
        let request = aws.clients.ec2.describe_instances().filters(one_of("instance-id", batch));
        each_page(async |token| {
            let page = aws.calls.send(DESCRIBE_INSTANCES, request.clone().set_next_token(token).send()).await?;
            machines.extend(page.reservations().iter().flat_map(|listed| listed.instances()).filter_map(machine));
            Ok(page.next_token)
        })
        .await?;
    }
    Ok(machines)
}

fn machine(instance: &Instance) -> Option<(InstanceId, Machine)> {
    let is_spot = instance.instance_lifecycle().is_some_and(|lifecycle| lifecycle.as_str() == "spot");
    let machine = Machine {
        market: if is_spot { Market::Spot } else { Market::OnDemand },
        platform: platform(instance.usage_operation(), instance.platform()),
        launched: timestamp(instance.launch_time()?)?,
        alive: matches!(instance.state()?.name()?.as_str(), "pending" | "running"),
    };
    Some((instance.instance_id()?.into(), machine))
}

pub async fn images(aws: &Aws, images: &[ImageId]) -> Answers<ImageId, Image> {
    ask_in_batches(images, MOST_FILTER_VALUES, async |batch| {
        let request = aws.clients.ec2.describe_images().filters(one_of("image-id", batch)).include_deprecated(true);
        let mut found = BTreeMap::new();
        each_page(async |token| {
            let page = aws.calls.send(DESCRIBE_IMAGES, request.clone().set_next_token(token).send()).await?;
            found.extend(page.images().iter().filter_map(|image| {
                let architecture = image.architecture()?.as_str().into();
                let platform = platform(image.usage_operation(), image.platform());
                Some((image.image_id()?.into(), Image { architecture, platform }))
            }));
            Ok(page.next_token)
        })
        .await?;
        Ok(found)
    })
    .await
}

pub async fn instance_types(aws: &Aws, types: &[InstanceType]) -> Answers<InstanceType, TypeInfo> {
    ask_in_batches(types, MOST_FILTER_VALUES, async |batch| {
        let request = aws.clients.ec2.describe_instance_types().filters(one_of("instance-type", batch));
        let mut found = BTreeMap::new();
        each_page(async |token| {
            let page = aws.calls.send(DESCRIBE_TYPES, request.clone().set_next_token(token).send()).await?;
            let types = page.instance_types().iter();
            found.extend(types.filter_map(|info| Some((info.instance_type()?.as_str().into(), type_info(info)))));
            Ok(page.next_token)
        })
        .await?;
        Ok(found)
    })
    .await
}

fn type_info(info: &InstanceTypeInfo) -> TypeInfo {
    let architectures = info.processor_info().into_iter().flat_map(|processor| processor.supported_architectures());
    let gpus = info.gpu_info().into_iter().flat_map(|gpus| gpus.gpus());
    TypeInfo {
        architectures: architectures.map(|architecture| architecture.as_str().into()).collect(),
        vcpus: count(info.v_cpu_info().and_then(|cpus| cpus.default_v_cpus())),
        memory_mib: info.memory_info().and_then(|memory| memory.size_in_mib()?.try_into().ok()).unwrap_or(0),
        gpus: gpus.map(|gpu| count(gpu.count())).fold(0, u32::saturating_add),
        pods: pods(info).unwrap_or(0),
    }
}

/// As the VPC CNI counts: it uses the default card only, each interface keeps one address, and two pods need none.
fn pods(info: &InstanceTypeInfo) -> Option<u32> {
    let network = info.network_info()?;
    let card = network.network_cards().iter().find(|c| c.network_card_index() == network.default_network_card_index());
    let interfaces = card.and_then(|card| card.maximum_network_interfaces()).or(network.maximum_network_interfaces());
    count(interfaces).checked_mul(count(network.ipv4_addresses_per_interface()).checked_sub(1)?)?.checked_add(2)
}
