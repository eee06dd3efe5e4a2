//! Reads instance types, and the zones that offer them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use aws_sdk_ec2::types::{Filter, InstanceTypeInfo, LocationType};
use itertools::{Itertools, chain};

use super::{
    Aws,
    calls::{Call, ask_in_batches, each_page},
    count,
    ec2::{MOST_FILTER_VALUES, PAGE, one_of},
};
use crate::{
    model::{
        Ability, Accelerator, AcceleratorKind, Fault, InstanceType, Lookalikes, Offering, TypeDetails, TypeInfo, Zone,
    },
    reconcile::Answers,
};

pub const DESCRIBE_TYPES: Call = Call("ec2:DescribeInstanceTypes");
pub const DESCRIBE_OFFERINGS: Call = Call("ec2:DescribeInstanceTypeOfferings");

const TYPES_A_PAGE: i32 = 100;

pub async fn sizes(aws: &Aws, types: &[InstanceType]) -> Answers<InstanceType, TypeInfo> {
    let answers = details(aws, types).await.into_iter();
    answers.map(|(name, answer)| (name, answer.map(|found| found.map(|details| details.size)))).collect()
}

pub async fn details(aws: &Aws, types: &[InstanceType]) -> Answers<InstanceType, TypeDetails> {
    ask_in_batches(types, MOST_FILTER_VALUES, async |batch| {
        describe(aws, one_of("instance-type", batch), |_| true).await
    })
    .await
}

/// The calls grow with the number of distinct sizes, and not with that of types.
pub async fn lookalikes(aws: &Aws, types: &[InstanceType]) -> Answers<InstanceType, Lookalikes> {
    ask_in_batches(types, MOST_FILTER_VALUES, async |batch| {
        let owners = describe(aws, one_of("instance-type", batch), |_| true).await?;
        if owners.is_empty() {
            return Ok(BTreeMap::new());
        }
        let sizes = one_of("vcpu-info.default-vcpus", owners.values().map(|own| own.size.vcpus).unique());
        let others = describe(aws, sizes, |other| owners.values().any(|own| own.resembles(other))).await?;
        let mut zones = zones(aws, &others.keys().collect_vec()).await?;
        let offering = |(name, details)| Arc::new(Offering { details, zones: zones.remove(&name).unwrap_or_default() });
        let offerings = others.into_iter().map(offering).collect_vec();
        let with_others = |own: TypeDetails| Lookalikes {
            others: offerings.iter().filter(|other| own.resembles(&other.details)).cloned().collect(),
            own,
        };
        Ok(owners.into_iter().map(|(name, own)| (name, with_others(own))).collect())
    })
    .await
}

async fn describe(
    aws: &Aws,
    filter: Filter,
    is_wanted: impl Fn(&TypeDetails) -> bool,
) -> Result<BTreeMap<InstanceType, TypeDetails>, Fault> {
    let request = aws.clients.ec2.describe_instance_types().filters(filter).max_results(TYPES_A_PAGE);
    let mut found = BTreeMap::new();
    each_page(async |token| {
        let page = aws.calls.send(DESCRIBE_TYPES, request.clone().set_next_token(token).send()).await?;
        let wanted = page.instance_types().iter().filter_map(type_details).filter(&is_wanted);
        found.extend(wanted.map(|details| (details.name.clone(), details)));
        Ok(page.next_token)
    })
    .await?;
    Ok(found)
}

async fn zones(aws: &Aws, types: &[&InstanceType]) -> Result<BTreeMap<InstanceType, Vec<Zone>>, Fault> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for batch in types.chunks(MOST_FILTER_VALUES) {
        let request = (aws.clients.ec2.describe_instance_type_offerings())
            .location_type(LocationType::AvailabilityZone)
            .filters(one_of("instance-type", batch))
            .max_results(PAGE);
        each_page(async |token| {
            let page = aws.calls.send(DESCRIBE_OFFERINGS, request.clone().set_next_token(token).send()).await?;
            let rows = page.instance_type_offerings().iter();
            for (name, zone) in rows.filter_map(|row| row.instance_type().zip(row.location())) {
                zones.entry(name.as_str().into()).or_default().push(zone.into());
            }
            Ok(page.next_token)
        })
        .await?;
    }
    Ok(zones)
}

fn type_details(info: &InstanceTypeInfo) -> Option<TypeDetails> {
    let architectures = info.processor_info().into_iter().flat_map(|processor| processor.supported_architectures());
    let accelerators = accelerators(info);
    let gpus = accelerators.iter().filter(|accelerator| accelerator.kind == AcceleratorKind::Gpu);
    let size = TypeInfo {
        architectures: architectures.map(|architecture| architecture.as_str().into()).collect(),
        vcpus: count(info.v_cpu_info().and_then(|cpus| cpus.default_v_cpus())),
        memory_mib: info.memory_info().and_then(|memory| memory.size_in_mib()?.try_into().ok()).unwrap_or(0),
        gpus: gpus.map(|gpu| gpu.count).fold(0, u32::saturating_add),
        pods: pods(info).unwrap_or(0),
    };
    let store = info.instance_storage_info().and_then(|store| store.total_size_in_gb()?.try_into().ok());
    Some(TypeDetails {
        name: info.instance_type()?.as_str().into(),
        abilities: chain(size.architectures.iter().cloned().map(Ability::Architecture), abilities(info)).collect(),
        size,
        accelerators,
        instance_store_gb: store.unwrap_or(0),
        hypervisor: info.hypervisor().map(|hypervisor| hypervisor.as_str().into()),
        needs_ena: info
            .network_info()
            .and_then(|network| network.ena_support())
            .is_some_and(|ena| ena.as_str() == "required"),
        burstable: info.burstable_performance_supported() == Some(true),
        bare_metal: info.bare_metal() == Some(true),
    })
}

/// As the VPC CNI counts: it uses the default card only, each interface keeps one address, and two pods need none.
fn pods(info: &InstanceTypeInfo) -> Option<u32> {
    let network = info.network_info()?;
    let card = network.network_cards().iter().find(|c| c.network_card_index() == network.default_network_card_index());
    let interfaces = card.and_then(|card| card.maximum_network_interfaces()).or(network.maximum_network_interfaces());
    count(interfaces).checked_mul(count(network.ipv4_addresses_per_interface()).checked_sub(1)?)?.checked_add(2)
}

fn abilities(info: &InstanceTypeInfo) -> BTreeSet<Ability> {
    let (cpus, network) = (info.v_cpu_info(), info.network_info());
    let is_supported = |support: Option<&str>| support.is_some_and(|support| support != "unsupported");
    let strategies = info.placement_group_info().map(|placement| placement.supported_strategies()).unwrap_or_default();
    let switches = [
        (Ability::Spot, info.supported_usage_classes().iter().any(|class| class.as_str() == "spot")),
        (
            Ability::EbsOptimized,
            is_supported(info.ebs_info().and_then(|ebs| Some(ebs.ebs_optimized_support()?.as_str()))),
        ),
        (Ability::Efa, network.is_some_and(|network| network.efa_supported() == Some(true))),
        (Ability::EnaExpress, network.is_some_and(|network| network.ena_srd_supported() == Some(true))),
        (Ability::Ipv6, network.is_some_and(|network| network.ipv6_supported() == Some(true))),
        (Ability::Hibernation, info.hibernation_supported() == Some(true)),
        (Ability::Enclaves, is_supported(info.nitro_enclaves_support().map(|support| support.as_str()))),
        (Ability::Tpm, is_supported(info.nitro_tpm_support().map(|support| support.as_str()))),
        (Ability::ClusterPlacement, strategies.iter().any(|strategy| strategy.as_str() == "cluster")),
    ];
    let features = info.processor_info().map(|processor| processor.supported_features()).unwrap_or_default();
    chain!(
        switches.into_iter().filter_map(|(ability, has_it)| has_it.then_some(ability)),
        info.supported_virtualization_types().iter().map(|kind| Ability::Virtualization(kind.as_str().into())),
        info.supported_root_device_types().iter().map(|kind| Ability::RootDevice(kind.as_str().into())),
        info.supported_boot_modes().iter().map(|mode| Ability::BootMode(mode.as_str().into())),
        features.iter().map(|feature| Ability::ProcessorFeature(feature.as_str().into())),
        cpus.into_iter().flat_map(|cpus| cpus.valid_cores()).map(|cores| Ability::Cores(count(Some(*cores)))),
        cpus.into_iter()
            .flat_map(|cpus| cpus.valid_threads_per_core())
            .map(|n| Ability::ThreadsPerCore(count(Some(*n)))),
        (1..count(network.and_then(|network| network.maximum_network_cards()))).map(Ability::NetworkCard),
    )
    .collect()
}

fn accelerators(info: &InstanceTypeInfo) -> Vec<Accelerator> {
    // Each kind has types of its own in the SDK, with fields of the same names.
    macro_rules! devices {
        ($kind:ident, $info:ident . $list:ident, $count:expr) => {
            info.$info().into_iter().flat_map(|info| info.$list()).map(|device| Accelerator {
                kind: AcceleratorKind::$kind,
                model: device.name().unwrap_or_default().into(),
                count: count(Some(device).and_then($count)),
                memory_mib: count(device.memory_info().and_then(|memory| memory.size_in_mib())),
            })
        };
    }
    chain!(
        // A share of a GPU has a count of 0.
        devices!(Gpu, gpu_info.gpus, |gpu| gpu.count().max(gpu.logical_gpu_count())),
        devices!(Neuron, neuron_info.neuron_devices, |device| device.count()),
        devices!(Inference, inference_accelerator_info.accelerators, |device| device.count()),
        devices!(Fpga, fpga_info.fpgas, |device| device.count()),
        devices!(Media, media_accelerator_info.accelerators, |device| device.count()),
    )
    .sorted()
    .collect()
}
