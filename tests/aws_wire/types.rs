//! What is read to choose among instance types.

use itertools::Itertools;
use minion_manager::{
    model::{Ability::*, *},
    reconcile::Cloud,
};

use crate::{
    server::{Reply, Server},
    xml::*,
};

fn sized(name: &str, vcpus: u32, memory: u32, rest: &str) -> String {
    format!(
        "<instanceType>{name}</instanceType><vCpuInfo><defaultVCpus>{vcpus}</defaultVCpus></vCpuInfo>
         <memoryInfo><sizeInMiB>{memory}</sizeInMiB></memoryInfo>{rest}"
    )
}

async fn details(xml: String) -> TypeDetails {
    let server = Server::new(move |_| Reply::Xml(items("instanceTypeSet", [&xml]))).await;
    server.aws.type_details(&["x9.large".into()]).await.remove(0).1.unwrap().unwrap()
}

#[tokio::test]
async fn every_kind_of_accelerator_counts_and_so_does_a_share_of_a_gpu() {
    let plain = details(sized("x9.large", 2, 8192, "")).await;
    for (info, list, device, kind) in [
        ("gpuInfo", "gpus", "<count>0</count><logicalGpuCount>1</logicalGpuCount>", AcceleratorKind::Gpu),
        ("neuronInfo", "neuronDevices", "<count>1</count>", AcceleratorKind::Neuron),
        ("fpgaInfo", "fpgas", "<count>1</count>", AcceleratorKind::Fpga),
        ("mediaAcceleratorInfo", "accelerators", "<count>1</count>", AcceleratorKind::Media),
        ("inferenceAcceleratorInfo", "accelerators", "<count>1</count>", AcceleratorKind::Inference),
    ] {
        // This one list of EC2's is spelt as Auto Scaling's are.
        let devices = if kind == AcceleratorKind::Inference { members(list, [device]) } else { items(list, [device]) };
        let faster = details(sized("x9.large", 2, 8192, &format!("<{info}>{devices}</{info}>"))).await;
        assert_eq!(
            (plain.fewer_accelerators_than(&faster), faster.fewer_accelerators_than(&plain)),
            (Some(kind), None)
        );
        assert_eq!(faster.size.gpus, u32::from(kind == AcceleratorKind::Gpu));
    }
}

#[tokio::test]
async fn a_type_tells_what_it_can_do() {
    let xml = format!(
        "<instanceType>x9.large</instanceType><hypervisor>nitro</hypervisor><vCpuInfo>{}{}</vCpuInfo>{}{}
         <hibernationSupported>false</hibernationSupported><nitroTpmSupport>supported</nitroTpmSupport>
         <nitroEnclavesSupport>unsupported</nitroEnclavesSupport>
         <ebsInfo><ebsOptimizedSupport>default</ebsOptimizedSupport></ebsInfo>
         <instanceStorageInfo><totalSizeInGB>75</totalSizeInGB></instanceStorageInfo>
         <networkInfo><enaSupport>required</enaSupport><maximumNetworkCards>2</maximumNetworkCards></networkInfo>",
        items("validCores", ["1"]),
        items("validThreadsPerCore", ["2"]),
        items("supportedUsageClasses", ["on-demand", "spot"]),
        items("supportedBootModes", ["uefi"]),
    );
    let read = details(xml).await;
    let expected = [BootMode("uefi".into()), Spot, ThreadsPerCore(2), Cores(1), EbsOptimized, NetworkCard(1), Tpm];
    assert_eq!(read.abilities, expected.into());
    assert_eq!((read.instance_store_gb, read.needs_ena, read.hypervisor.as_deref()), (75, true, Some("nitro")));
}

#[tokio::test]
async fn the_lookalikes_of_several_types_are_read_together_to_the_last_page() {
    let server = Server::new(|request| {
        if request.action == "DescribeInstanceTypeOfferings" {
            assert_eq!(request.get("LocationType"), Some("availability-zone"));
            let rows = request.values("Filter.1.Value.").into_iter().filter(|name| *name != "m0.large");
            let rows = rows.cartesian_product(["a", "b"]);
            let rows =
                rows.map(|(name, zone)| format!("<instanceType>{name}</instanceType><location>{zone}</location>"));
            return page(request, "instanceTypeOfferingSet", &rows.collect_vec());
        }
        let all = match request.get("Filter.1.Name") {
            Some("instance-type") => vec![sized("m5.large", 2, 8192, ""), sized("c5.large", 2, 4096, "")],
            _ => {
                assert_eq!(request.values("Filter.1."), ["vcpu-info.default-vcpus", "2"]);
                let families = [("m", 8192), ("r", 16384), ("c", 4096)].into_iter().cartesian_product(0..75);
                families.map(|((family, memory), n)| sized(&format!("{family}{n}.large"), 2, memory, "")).collect()
            }
        };
        page(request, "instanceTypeSet", &all)
    })
    .await;
    let answers = server.aws.lookalikes(&["m5.large".into(), "c5.large".into(), "m5.typo".into()]).await;
    let [general, compute, None] = answers.iter().map(|(_, answer)| answer.clone().unwrap()).collect_array().unwrap()
    else {
        panic!("a type that does not exist has lookalikes")
    };
    for (found, family) in [(general.unwrap(), 'm'), (compute.unwrap(), 'c')] {
        assert_eq!(found.others.len(), 74);
        for other in &found.others {
            let name = other.details.name.as_str();
            assert!(name.starts_with(family) && other.zones.len() == if name == "m0.large" { 0 } else { 2 }, "{name}");
        }
    }
    assert_eq!(server.actions().len(), 5);
}

#[tokio::test]
async fn a_template_tells_what_it_asks_for() {
    let data = "<ebsOptimized>false</ebsOptimized><enclaveOptions><enabled>true</enabled></enclaveOptions>
        <cpuOptions><coreCount>1</coreCount><threadsPerCore>2</threadsPerCore></cpuOptions>
        <networkInterfaceSet><item><interfaceType>efa</interfaceType><ipv6AddressCount>0</ipv6AddressCount>
          <networkCardIndex>1</networkCardIndex></item></networkInterfaceSet>";
    let server = Server::new(move |_| versions([version("web", 1, data)])).await;
    let expected = [ThreadsPerCore(2), Cores(1), Efa, NetworkCard(1), Enclaves];
    assert_eq!(server.aws.launch_demands(&[latest("web")]).await[0].1, Ok(Some(expected.into())));
}

#[tokio::test]
async fn an_image_tells_what_it_asks_for() {
    for (architecture, mode, expected) in [
        ("x86_64", "uefi-preferred", None),
        ("x86_64", "uefi", Some("uefi")),
        ("x86_64", "", Some("legacy-bios")),
        ("arm64", "", Some("uefi")),
    ] {
        let image = format!(
            "<imageId>ami-1</imageId><architecture>{architecture}</architecture><bootMode>{mode}</bootMode>
             <enaSupport>true</enaSupport>"
        );
        let server = Server::new(move |_| Reply::Xml(items("imagesSet", [&image]))).await;
        let read = server.aws.image_demands(&["ami-1".into()]).await.remove(0).1.unwrap().unwrap();
        let expected =
            expected.map(|mode| BootMode(mode.into())).into_iter().chain([Architecture(architecture.into())]);
        assert_eq!((read.abilities, read.has_ena), (expected.collect(), true));
    }
}
