//! Groups, instances, images, types, hooks, refreshes and activities.

use std::collections::BTreeMap;

use minion_manager::{
    model::{Lifecycle::*, *},
    reconcile::{Cloud, Selection},
};

use crate::{
    server::{Reply, Server},
    xml::{items, latest, members, template},
};

const PLAIN: &str = "<LaunchConfigurationName>v1</LaunchConfigurationName>";

fn group(name: &str, rest: &str) -> String {
    format!(
        "<AutoScalingGroupName>{name}</AutoScalingGroupName>
         <MinSize>1</MinSize><DesiredCapacity>2</DesiredCapacity><MaxSize>3</MaxSize>{rest}"
    )
}

fn specification(tag: &str, name: &str, version: &str) -> String {
    format!(
        "<{tag}><LaunchTemplateId>lt-{name}</LaunchTemplateId><LaunchTemplateName>{name}</LaunchTemplateName>
         <Version>{version}</Version></{tag}>"
    )
}

fn tags(tags: &[(&str, &str)]) -> String {
    members("Tags", tags.iter().map(|(key, value)| format!("<Key>{key}</Key><Value>{value}</Value>")))
}

async fn answering(xml: String) -> Server {
    Server::new(move |_| Reply::Xml(xml.clone())).await
}

async fn read(groups: impl IntoIterator<Item = String>) -> Vec<Group> {
    answering(members("AutoScalingGroups", groups)).await.aws.groups(Selection::All).await.unwrap()
}

#[tokio::test]
async fn tagged_groups_are_read_to_the_last_page() {
    let server = Server::new(|request| match request.get("NextToken") {
        None => Reply::Xml(members("AutoScalingGroups", [group("a", PLAIN)]) + "<NextToken>2</NextToken>"),
        Some("2") => Reply::Xml("<AutoScalingGroups/><NextToken>3</NextToken>".into()),
        _ => {
            let rest = specification("LaunchTemplate", "web", "$Latest")
                + &tags(&[("team", "a &amp; b"), ("empty", "")])
                + &members("AvailabilityZones", ["eu-west-1a"]);
            Reply::Xml(members("AutoScalingGroups", [group("b", &rest)]))
        }
    })
    .await;
    let [a, b] = &server.aws.groups(Selection::All).await.unwrap()[..] else { panic!("not two groups") };
    assert_eq!((a.min, a.desired, a.max, a.traits), (1, 2, 3, GroupTraits::default()));
    assert_eq!(a.launch, Launch::Plain(Source::Configuration("v1".into())));
    assert_eq!((&b.launch, &*b.zones), (&Launch::Plain(latest("web")), &["eu-west-1a".into()][..]));
    assert_eq!(*b.tags, Tags::from([("team".into(), "a & b".into()), ("empty".into(), "".into())]));
    assert_eq!(
        server.requests()[0].lines(""),
        ["Filters.member.1.Name=tag-key", "Filters.member.1.Values.member.1=k8s-minion-manager", "MaxRecords=100"]
    );
}

#[tokio::test]
async fn names_and_ids_go_in_batches_and_none_means_no_call() {
    let server = Server::new(|_| Reply::empty()).await;
    let sizes = |prefix| server.requests().iter().map(|request| request.values(prefix).len()).collect::<Vec<_>>();
    for (count, batches) in [(0, vec![]), (101, vec![50, 50, 1])] {
        let names: Vec<_> = (0..count).map(|n| format!("g{n}").into()).collect();
        server.aws.groups(Selection::Named(&names)).await.unwrap();
        assert_eq!(sizes("AutoScalingGroupNames."), batches);
    }
    for (count, batches) in [(0, vec![]), (201, vec![200, 1])] {
        let ids: Vec<_> = (0..count).map(|n| format!("i-{n}").into()).collect();
        server.aws.machines(&ids).await.unwrap();
        assert_eq!(sizes("Filter.1.Value."), batches);
    }
}

#[tokio::test]
async fn every_lifecycle_state_has_a_meaning() {
    let states = [
        ("Pending:Wait", Some(Pending)),
        ("InService", Some(InService)),
        ("EnteringStandby", Some(Changing)),
        ("Standby", Some(Standby)),
        ("Terminating:Wait", Some(Held)),
        ("Terminating:Retained", Some(Leaving)),
        ("Terminated", Some(Leaving)),
        ("Detaching", Some(Leaving)),
        ("Warmed:Pending", None),
        ("Levitating", Some(Changing)),
    ];
    let instances =
        states.map(|(state, _)| format!("<InstanceId>{state}</InstanceId><LifecycleState>{state}</LifecycleState>"));
    let groups = read([group("a", &(members("Instances", instances) + PLAIN))]).await;
    for (state, lifecycle) in states {
        assert_eq!(groups[0].member(&state.into()).map(|member| member.lifecycle), lifecycle, "{state}");
    }
}

#[tokio::test]
async fn a_member_on_our_copy_is_known_by_the_copys_name() {
    let copy = "minion-manager-000000000000-111111111111-222222222222";
    let instance = specification("LaunchTemplate", copy, "1")
        + "<InstanceId>i-1</InstanceId><InstanceType>m5.large</InstanceType><AvailabilityZone>z</AvailabilityZone>
           <LifecycleState>InService</LifecycleState><WeightedCapacity>4</WeightedCapacity>
           <ProtectedFromScaleIn>true</ProtectedFromScaleIn>";
    let groups = read([group("a", &(members("Instances", [instance]) + PLAIN))]).await;
    let expected = Member {
        id: "i-1".into(),
        instance_type: "m5.large".into(),
        zone: "z".into(),
        lifecycle: InService,
        weight: 4,
        protected: true,
        source: Some(CopyKind::Template.source(copy)),
    };
    assert_eq!(groups[0].members, [expected]);
}

#[tokio::test]
async fn each_trait_is_read_by_itself() {
    let none = GroupTraits::default();
    let suspended = |name| members("SuspendedProcesses", [format!("<ProcessName>{name}</ProcessName>")]);
    let reservation =
        |inner: &str| format!("<CapacityReservationSpecification>{inner}</CapacityReservationSpecification>");
    let target = format!(
        "<CapacityReservationTarget>{}</CapacityReservationTarget>",
        members("CapacityReservationIds", ["cr-1"])
    );
    let cases = [
        (members("TargetGroupARNs", ["arn"]), GroupTraits { load_balanced: true, ..none }),
        (members("LoadBalancerNames", ["web"]), GroupTraits { load_balanced: true, ..none }),
        (members("TrafficSources", ["<Identifier>arn</Identifier>"]), GroupTraits { load_balanced: true, ..none }),
        ("<CapacityRebalance>true</CapacityRebalance>".into(), GroupTraits { capacity_rebalance: true, ..none }),
        (suspended("Launch"), GroupTraits { launch_suspended: true, ..none }),
        (suspended("Terminate"), GroupTraits { terminate_suspended: true, ..none }),
        (suspended("AZRebalance"), none),
        (
            "<WarmPoolConfiguration><MinSize>1</MinSize></WarmPoolConfiguration>".into(),
            GroupTraits { warm_pool: true, ..none },
        ),
        (reservation(&target), GroupTraits { reserved: true, ..none }),
        (reservation("<CapacityReservationPreference>default</CapacityReservationPreference>"), none),
        ("<Operator><Principal>eks</Principal></Operator>".into(), GroupTraits { operated: true, ..none }),
        ("<Status>Delete in progress</Status>".into(), GroupTraits { deleting: true, ..none }),
        ("<DesiredCapacityType>vcpu</DesiredCapacityType>".into(), GroupTraits { sized_by_attribute: true, ..none }),
        ("<DesiredCapacityType>units</DesiredCapacityType>".into(), none),
    ];
    let groups = read(cases.iter().map(|(xml, _)| group("a", &format!("{PLAIN}{xml}")))).await;
    let traits: Vec<_> = groups.iter().map(|group| group.traits).collect();
    assert_eq!(traits, cases.map(|(_, traits)| traits));
}

#[tokio::test]
async fn a_mixed_policy_is_read_whole_beside_a_group_that_cannot_be() {
    let overrides = [
        specification("LaunchTemplateSpecification", "arm", "7")
            + "<InstanceType>m7g.large</InstanceType><WeightedCapacity>2</WeightedCapacity><ImageId>ami-2</ImageId>",
        format!(
            "<InstanceRequirements><VCpuCount><Min>2</Min></VCpuCount><NewerThanTheSdk>yes</NewerThanTheSdk>{}
             <BaselinePerformanceFactors><Cpu>{}</Cpu></BaselinePerformanceFactors></InstanceRequirements>",
            members("CpuManufacturers", ["amd"]),
            items("Reference", ["<InstanceFamily>c6i</InstanceFamily>"]),
        ),
    ];
    let policy = format!(
        "<MixedInstancesPolicy><LaunchTemplate>{}{}</LaunchTemplate><InstancesDistribution>
         <OnDemandBaseCapacity>1</OnDemandBaseCapacity><SpotMaxPrice/><SpotInstancePools>2</SpotInstancePools>
         <SpotAllocationStrategy>lowest-price</SpotAllocationStrategy></InstancesDistribution></MixedInstancesPolicy>",
        specification("LaunchTemplateSpecification", "web", ""),
        members("Overrides", overrides),
    );
    let groups = read([group("launches-from-nothing", ""), group("mixed", &policy)]).await;
    let requirements = [
        ("BaselinePerformanceFactors.Cpu.Reference.item.1.InstanceFamily", "c6i"),
        ("CpuManufacturers.member.1", "amd"),
        ("NewerThanTheSdk", "yes"),
        ("VCpuCount.Min", "2"),
    ];
    let arm = Override {
        weight: Some(2),
        template: Some(template("arm", Version::Number(7))),
        image: Some("ami-2".into()),
        ..Override::of("m7g.large".into())
    };
    let requirements = Some(requirements.map(|(key, value)| (key.into(), value.into())).into());
    let expected = MixedPolicy {
        template: template("web", Version::Default),
        overrides: [arm, Override { requirements, ..Override::default() }].into(),
        split: Split { base: 1, percent: 100 },
        max_price: None,
        strategy: Strategy { spot: Some("lowest-price".into()), pools: Some(2), on_demand: None },
    };
    assert_eq!(groups.iter().map(|group| group.traits.unreadable).collect::<Vec<_>>(), [Some("launch source"), None]);
    assert_eq!(groups[1].launch, Launch::Mixed(expected));
}

#[tokio::test]
async fn a_group_counts_once_for_each_cluster_that_it_names() {
    let groups = [
        tags(&[("KubernetesCluster", "prod"), ("kubernetes.io/cluster/prod", "owned")]),
        tags(&[("eks:cluster-name", "prod"), ("kubernetes.io/cluster/test", "shared")]),
        tags(&[("Name", "bastion")]),
    ];
    let server = answering(members("AutoScalingGroups", groups.map(|tags| group("a", &tags)))).await;
    assert_eq!(server.aws.cluster_names().await.unwrap(), BTreeMap::from([("prod".into(), 2), ("test".into(), 1)]));
    assert!(server.requests()[0].values("Filters").is_empty());
}

#[tokio::test]
async fn machines_tell_their_market_platform_and_state() {
    let instances = [
        ("spot", "RunInstances", "running"),
        ("capacity-block", "RunInstances:0002", "pending"),
        ("", "RunInstances:0006", "stopped"),
    ];
    let instances = instances.map(|(lifecycle, operation, state)| {
        format!(
            "<instanceId>i-1</instanceId><launchTime>2026-01-02T03:04:05.000Z</launchTime>
             <instanceLifecycle>{lifecycle}</instanceLifecycle><usageOperation>{operation}</usageOperation>
             <instanceState><name>{state}</name></instanceState>"
        )
    });
    let server = answering(items("reservationSet", [items("instancesSet", instances)])).await;
    let machines = server.aws.machines(&["i-1".into()]).await.unwrap();
    assert_eq!(machines[0].1.launched, "2026-01-02T03:04:05Z".parse().unwrap());
    assert_eq!(
        machines.iter().map(|(_, machine)| (machine.market, machine.platform, machine.alive)).collect::<Vec<_>>(),
        [
            (Market::Spot, Platform::Linux, true),
            (Market::OnDemand, Platform::Windows, true),
            (Market::OnDemand, Platform::Other, false)
        ]
    );
}

#[tokio::test]
async fn unknown_types_and_images_are_absent_and_hide_no_others() {
    let info = "<instanceType>g9.large</instanceType><vCpuInfo><defaultVCpus>4</defaultVCpus></vCpuInfo>
        <memoryInfo><sizeInMiB>16384</sizeInMiB></memoryInfo><gpuInfo><gpus><item><count>2</count></item></gpus></gpuInfo>
        <processorInfo><supportedArchitectures><item>arm64</item></supportedArchitectures></processorInfo>
        <networkInfo><maximumNetworkInterfaces>3</maximumNetworkInterfaces>
        <ipv4AddressesPerInterface>10</ipv4AddressesPerInterface></networkInfo>";
    let image =
        "<imageId>ami-1</imageId><architecture>arm64</architecture><usageOperation>RunInstances:0010</usageOperation>";
    let server = answering(items("instanceTypeSet", [info]) + &items("imagesSet", [image])).await;

    let info = TypeInfo { architectures: vec!["arm64".into()], vcpus: 4, memory_mib: 16384, gpus: 2, pods: 29 };
    let types = server.aws.instance_types(&["g9.large".into(), "m5.*".into()]).await;
    assert_eq!(types, [("g9.large".into(), Ok(Some(info))), ("m5.*".into(), Ok(None))]);
    assert_eq!(server.requests()[0].values("Filter.1."), ["instance-type", "g9.large", r"m5.\*"]);

    let image = Image { architecture: "arm64".into(), platform: Platform::RedHat };
    let images = server.aws.images(&["ami-1".into(), "ami-2".into()]).await;
    assert_eq!(images, [("ami-1".into(), Ok(Some(image))), ("ami-2".into(), Ok(None))]);
}

#[tokio::test]
async fn only_termination_hooks_count() {
    for (name, transition, ours, others) in [
        ("minion-manager", "TERMINATING", true, false),
        ("theirs", "TERMINATING", false, true),
        ("theirs", "LAUNCHING", false, false),
    ] {
        let hook = format!(
            "<LifecycleHookName>{name}</LifecycleHookName>
             <LifecycleTransition>autoscaling:EC2_INSTANCE_{transition}</LifecycleTransition>"
        );
        let server = answering(members("LifecycleHooks", [hook])).await;
        assert_eq!(server.aws.hooks(&"a".into()).await, Ok(Hooks { ours, others }));
    }
}

#[tokio::test]
async fn a_refresh_is_under_way_unless_it_is_known_to_be_over() {
    for (status, refreshing) in [("Baking", true), ("Pondering", true), ("RollbackFailed", false)] {
        let refreshes = [status, "Successful"].map(|status| format!("<Status>{status}</Status>"));
        let server = answering(members("InstanceRefreshes", refreshes)).await;
        assert_eq!(server.aws.refreshing(&"a".into()).await, Ok(refreshing), "{status}");
    }
}

#[tokio::test]
async fn failed_launches_since_a_time_come_newest_first() {
    let activities = [
        (10, "Failed", "Launching a new EC2 instance.", "at the boundary"),
        (30, "Cancelled", "Launching a new EC2 instance: i-1.", "cancelled"),
        (20, "Failed", "Placing Spot instance request.", "quota"),
        (40, "Failed", "Terminating EC2 instance: i-2", "no launch"),
        (41, "Successful", "Launching a new EC2 instance: i-3", "no failure"),
        (9, "Failed", "Launching a new EC2 instance.", "too old"),
    ];
    let activities = activities.map(|(second, status, description, message)| {
        format!(
            "<StartTime>2026-01-01T00:00:{second:02}Z</StartTime><StatusCode>{status}</StatusCode><Progress>100</Progress>
             <Description>{description}</Description><StatusMessage>{message}</StatusMessage>"
        )
    });
    let server = answering(members("Activities", activities)).await;
    let failures = server.aws.launch_failures(&"a".into(), "2026-01-01T00:00:10Z".parse().unwrap()).await.unwrap();
    let messages: Vec<_> = failures.iter().map(|failure| &failure.message).collect();
    assert_eq!(messages, ["cancelled", "quota", "at the boundary"]);
}

#[tokio::test]
async fn instances_and_images_are_asked_for_in_pages() {
    let server = Server::new(|_| Reply::empty()).await;
    server.aws.machines(&["i-1".into()]).await.unwrap();
    server.aws.images(&["ami-1".into()]).await;
    assert_eq!(server.requests().iter().filter(|request| request.get("MaxResults") == Some("1000")).count(), 2);
}
