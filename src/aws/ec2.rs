//! Reads instances and images. Both go by filter: with a list of ids, one unknown id fails the call.

use std::{collections::BTreeMap, fmt::Display};

use aws_sdk_ec2::types::{self as sdk, Filter, Instance, InstanceTypeItem, PlatformValues};

use super::{
    Aws,
    calls::{Call, ask_in_batches, each_page},
    present, timestamp,
};
use crate::{
    model::{Ability, Fault, Image, ImageDemands, ImageId, InstanceId, Machine, Market, Platform},
    reconcile::Answers,
};

pub const DESCRIBE_INSTANCES: Call = Call("ec2:DescribeInstances");
pub const DESCRIBE_IMAGES: Call = Call("ec2:DescribeImages");

/// In all the filters of one call.
pub const MOST_FILTER_VALUES: usize = 200;
/// The most that EC2 gives of instances, images or offerings at once.
pub const PAGE: i32 = 1000;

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

    /// Reservations name their platform as spot prices do.
    pub fn of_product(description: &str) -> Option<Platform> {
        BILLING.iter().find(|billing| billing.spot_product == description).map(|billing| billing.platform)
    }
}

pub fn platform(operation: Option<&str>, family: Option<&PlatformValues>) -> Platform {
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
        let request = aws.clients.ec2.describe_instances().filters(one_of("instance-id", batch)).max_results(PAGE);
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

/// `read` says what is kept of each.
pub async fn images<T: Clone>(
    aws: &Aws,
    images: &[ImageId],
    read: fn(&sdk::Image) -> Option<T>,
) -> Answers<ImageId, T> {
    ask_in_batches(images, MOST_FILTER_VALUES, async |batch| {
        let request = aws.clients.ec2.describe_images().filters(one_of("image-id", batch));
        let request = request.include_deprecated(true).max_results(PAGE);
        let mut found = BTreeMap::new();
        each_page(async |token| {
            let page = aws.calls.send(DESCRIBE_IMAGES, request.clone().set_next_token(token).send()).await?;
            found.extend(page.images().iter().filter_map(|image| Some((image.image_id()?.into(), read(image)?))));
            Ok(page.next_token)
        })
        .await?;
        Ok(found)
    })
    .await
}

pub fn image(image: &sdk::Image) -> Option<Image> {
    let platform = platform(image.usage_operation(), image.platform());
    Some(Image { architecture: image.architecture()?.as_str().into(), platform })
}

pub fn image_demands(image: &sdk::Image) -> Option<ImageDemands> {
    let architecture = image.architecture()?.as_str();
    // With none, an instance boots in its architecture's default mode.
    let default_mode = if architecture.starts_with("arm64") { "uefi" } else { "legacy-bios" };
    let boot_mode = present(image.boot_mode().map(|mode| mode.as_str())).unwrap_or(default_mode);
    let abilities = [
        Some(Ability::Architecture(architecture.into())),
        image.virtualization_type().map(|kind| Ability::Virtualization(kind.as_str().into())),
        image.root_device_type().map(|kind| Ability::RootDevice(kind.as_str().into())),
        (boot_mode != "uefi-preferred").then(|| Ability::BootMode(boot_mode.into())),
        image.tpm_support().map(|_| Ability::Tpm),
    ];
    let patterns =
        |items: &[InstanceTypeItem]| items.iter().filter_map(|item| Some(item.instance_type()?.into())).collect();
    let types = image.instance_type_specification();
    Some(ImageDemands {
        abilities: abilities.into_iter().flatten().collect(),
        has_ena: image.ena_support() == Some(true),
        allowed_types: types.map(|types| patterns(types.supported_instance_types())).unwrap_or_default(),
        barred_types: types.map(|types| patterns(types.unsupported_instance_types())).unwrap_or_default(),
    })
}
