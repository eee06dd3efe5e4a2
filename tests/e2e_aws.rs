//! The AWS adapter against moto in server mode: an imitation of AWS that others wrote. `tests/e2e/run` starts it.

use std::{net::SocketAddr, sync::Arc};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_autoscaling::types::{LaunchTemplateSpecification, Tag};
use aws_sdk_ec2::types::{
    LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateEbsBlockDeviceRequest, RequestLaunchTemplateData,
};
use minion_manager::{
    aws::{Aws, Connection},
    model::*,
    reconcile::{Cloud, Selection},
};

const REGION: &str = "us-west-2";
const USER_DATA: &str = "IyEvYmluL3NoCmVjaG8gPz8/Pj4+Cg==";

/// One test's part of the region. Its names are its own, so that tests can share a server and run again.
struct Scene {
    aws: Aws,
    owner: SdkConfig,
    group: GroupName,
}

impl Scene {
    async fn new() -> Self {
        let endpoint = std::env::var("AWS_ENDPOINT_URL").expect("AWS_ENDPOINT_URL must name moto; use tests/e2e/run");
        let address = endpoint.strip_prefix("http://").and_then(|rest| rest.trim_end_matches('/').parse().ok());
        let is_loopback = address.is_some_and(|address: SocketAddr| address.ip().is_loopback());
        assert!(is_loopback, "AWS_ENDPOINT_URL must be on loopback, such as http://127.0.0.1:5000");
        // These would win over the endpoint above.
        let overridden = std::env::vars()
            .any(|(name, _)| name.starts_with("AWS_ENDPOINT_URL_") || name == "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
        assert!(!overridden, "no other AWS endpoint variable may be set");

        let connection = Connection {
            region: Some(REGION.into()),
            profile: None,
            cluster: "e2e".into(),
            fence: Arc::new(|| true),
            on_call: Arc::new(|_, _, _| ()),
        };
        let owner = aws_config::defaults(BehaviorVersion::latest()).region(Region::new(REGION)).endpoint_url(endpoint);
        let test = std::thread::current().name().unwrap().chars().take(40).collect::<String>();
        Self {
            aws: Aws::connect(connection).await.unwrap(),
            owner: owner.load().await,
            group: format!("{test}-{}", std::process::id()).into(),
        }
    }

    fn scaling(&self) -> aws_sdk_autoscaling::Client {
        aws_sdk_autoscaling::Client::new(&self.owner)
    }

    fn ec2(&self) -> aws_sdk_ec2::Client {
        aws_sdk_ec2::Client::new(&self.owner)
    }

    /// A tagged group of two instances, on a launch configuration or template of its own name.
    async fn with_group(kind: CopyKind) -> Self {
        let scene = Self::new().await;
        let name = scene.group.as_str();
        let images = scene.ec2().describe_images().owners("amazon").send().await.unwrap();
        let image = images.images().iter().find(|image| image.platform().is_none()).unwrap().image_id().unwrap();
        let tag = |key, value| Tag::builder().key(key).value(value).propagate_at_launch(true).build();
        let group = (scene.scaling().create_auto_scaling_group().auto_scaling_group_name(name))
            .availability_zones(format!("{REGION}a"))
            .tags(tag(TAG, "use-spot"))
            .tags(tag("KubernetesCluster", name))
            .min_size(0)
            .desired_capacity(2)
            .max_size(4);
        let group = match kind {
            CopyKind::Configuration => {
                let request = scene.scaling().create_launch_configuration().launch_configuration_name(name);
                request.image_id(image).instance_type("m5.large").user_data(USER_DATA).send().await.unwrap();
                group.launch_configuration_name(name)
            }
            CopyKind::Template => {
                let volume = LaunchTemplateEbsBlockDeviceRequest::builder().volume_size(80).build();
                let disk = LaunchTemplateBlockDeviceMappingRequest::builder().device_name("/dev/xvda").ebs(volume);
                let data = RequestLaunchTemplateData::builder().image_id(image).instance_type("m5.large".into());
                let data = data.user_data(USER_DATA).block_device_mappings(disk.build()).build();
                let request = scene.ec2().create_launch_template().launch_template_name(name);
                request.launch_template_data(data).send().await.unwrap();
                let template = LaunchTemplateSpecification::builder().launch_template_name(name).version("$Latest");
                group.launch_template(template.build())
            }
        };
        group.send().await.unwrap();
        scene
    }

    async fn read(&self) -> Group {
        self.aws.groups(Selection::Named(std::slice::from_ref(&self.group))).await.unwrap().remove(0)
    }

    async fn blueprint(&self, source: &Source) -> Option<Blueprint> {
        self.aws.blueprints(std::slice::from_ref(source)).await.remove(0).1.unwrap()
    }

    async fn write(&self, write: CloudWrite) {
        self.aws.write(&self.group, &write).await.unwrap();
    }

    async fn launch(&self, to: Launch) {
        let launch = Some(LaunchChange { from: self.read().await.launch, to: to.clone() });
        self.write(CloudWrite::Update(Box::new(Update { launch, ..Update::default() }))).await;
        assert_eq!(self.read().await.launch, to);
    }

    /// Copies what the group launches from, twice over, and gives the original's blueprint and the copy's.
    async fn copy(&self, kind: CopyKind, purchase: Purchase) -> (Blueprint, Blueprint) {
        let origin = self.read().await.launch.source();
        let original = self.blueprint(&origin).await.unwrap();
        let spec = CopySpec::new("e2e", &self.group, kind, &origin, &original, purchase);
        for _ in 0..2 {
            self.write(CloudWrite::EnsureCopy(Box::new(spec.clone()))).await;
        }
        let copy = self.blueprint(&spec.copy).await.unwrap();
        assert_eq!((&copy.source, copy.purchase, &copy.origin), (&spec.copy, purchase, &Some(origin)));
        assert!(self.aws.copies().await.unwrap().contains(&spec.copy));
        (original, copy)
    }
}

async fn to_spot_and_back(kind: CopyKind) {
    let scene = Scene::with_group(kind).await;
    let owners = scene.read().await.launch;
    let (original, copy) = scene.copy(kind, Purchase::Spot { max_price: "0.096".parse().ok() }).await;
    assert_eq!((original.purchase, &original.content), (Purchase::OnDemand, &copy.content));
    scene.launch(Launch::Plain(copy.source.clone())).await;
    scene.launch(owners.clone()).await;
    scene.write(CloudWrite::DeleteCopy(copy.source.clone())).await;
    assert_eq!(scene.blueprint(&copy.source).await, None);
    assert_eq!(scene.blueprint(&owners.source()).await, Some(original));
}

#[tokio::test]
async fn a_configuration_goes_to_spot_and_back() {
    to_spot_and_back(CopyKind::Configuration).await;
}

#[tokio::test]
async fn a_template_goes_to_spot_and_back() {
    to_spot_and_back(CopyKind::Template).await;
}

#[tokio::test]
async fn a_configuration_becomes_a_template() {
    let scene = Scene::with_group(CopyKind::Configuration).await;
    let (original, copy) = scene.copy(CopyKind::Template, Purchase::OnDemand).await;
    assert_eq!((copy.image, copy.instance_type), (original.image, original.instance_type));
    let request = scene.ec2().describe_launch_template_versions().launch_template_name(copy.source.name().as_str());
    let versions = request.send().await.unwrap();
    assert_eq!(versions.launch_template_versions()[0].launch_template_data().unwrap().user_data(), Some(USER_DATA));
}

#[tokio::test]
async fn a_group_is_found_with_its_machines_image_type_and_price() {
    let scene = Scene::with_group(CopyKind::Template).await;
    let group = scene.read().await;
    assert!(scene.aws.groups(Selection::All).await.unwrap().contains(&group));
    assert_eq!((group.min, group.desired, group.max, group.capacity()), (0, 2, 4, 2));
    assert_eq!(scene.aws.cluster_names().await.unwrap().get(scene.group.as_str()), Some(&1));

    let ids = [group.members[0].id.clone(), "i-00000000000000000".into()];
    let [(id, machine)] = &scene.aws.machines(&ids).await.unwrap()[..] else { panic!("not one machine") };
    assert_eq!((id, machine.market, machine.alive), (&ids[0], Market::OnDemand, true));

    let image = scene.blueprint(&group.launch.source()).await.unwrap().image.unwrap();
    assert_eq!(scene.aws.images(&[image]).await.remove(0).1.unwrap().unwrap().platform, Platform::Linux);
    let info = TypeInfo { architectures: vec!["x86_64".into()], vcpus: 2, memory_mib: 8192, gpus: 0, pods: 29 };
    let types = scene.aws.instance_types(&["m5.large".into(), "m5.typo".into()]).await;
    assert_eq!(types, [("m5.large".into(), Ok(Some(info))), ("m5.typo".into(), Ok(None))]);
    let product = Product { instance_type: "m5.large".into(), platform: Platform::Linux };
    let prices = scene.aws.spot_prices(&[product]).await.remove(0).1.unwrap().unwrap();
    assert!(prices.contains_key(&group.zones[0]));
}

#[tokio::test]
async fn an_instance_is_protected_put_in_standby_returned_and_terminated() {
    let scene = Scene::with_group(CopyKind::Configuration).await;
    let id = scene.read().await.members[0].id.clone();
    for (write, expected) in [
        (CloudWrite::Protect(vec![id.clone()]), (2, Some((Lifecycle::InService, true)))),
        (CloudWrite::Unprotect(vec![id.clone()]), (2, Some((Lifecycle::InService, false)))),
        (CloudWrite::EnterStandby { instance: id.clone(), decrement: true }, (1, Some((Lifecycle::Standby, false)))),
        (CloudWrite::ExitStandby(id.clone()), (2, Some((Lifecycle::InService, false)))),
        (CloudWrite::Terminate(id.clone()), (2, None)),
    ] {
        scene.write(write.clone()).await;
        let group = scene.read().await;
        let state = group.member(&id).map(|member| (member.lifecycle, member.protected));
        assert_eq!((group.desired, state), expected, "{write}");
    }
    scene.write(CloudWrite::Update(Box::new(Update { launch: None, desired: Some(5), max: Some(6) }))).await;
    let group = scene.read().await;
    assert_eq!((group.desired, group.max), (5, 6));
}

#[tokio::test]
async fn the_hook_is_added_and_removed() {
    let scene = Scene::with_group(CopyKind::Configuration).await;
    for (write, ours) in [(CloudWrite::AddHook, true), (CloudWrite::RemoveHook, false)] {
        scene.write(write).await;
        assert_eq!(scene.aws.hooks(&scene.group).await, Ok(Hooks { ours, others: false }));
    }
}

#[tokio::test]
async fn the_queue_delivers_and_deletes() {
    let scene = Scene::new().await;
    let sqs = aws_sdk_sqs::Client::new(&scene.owner);
    let url = sqs.create_queue().queue_name(scene.group.as_str()).send().await.unwrap().queue_url.unwrap();
    for n in 0..12 {
        sqs.send_message().queue_url(&url).message_body(n.to_string()).send().await.unwrap();
    }
    let queue = scene.aws.queue(&url);
    queue.probe().await.unwrap();
    let deliveries = [queue.receive().await.unwrap(), queue.receive().await.unwrap()].concat();
    let (mut bodies, receipts): (Vec<u32>, Vec<_>) =
        deliveries.into_iter().map(|delivery| (delivery.body.parse::<u32>().unwrap(), delivery.receipt)).unzip();
    bodies.sort();
    assert_eq!(bodies, Vec::from_iter(0..12));

    queue.delete(&receipts).await.unwrap();
    let in_flight = aws_sdk_sqs::types::QueueAttributeName::ApproximateNumberOfMessagesNotVisible;
    let left = sqs.get_queue_attributes().queue_url(&url).attribute_names(in_flight.clone()).send().await.unwrap();
    assert_eq!(left.attributes().unwrap()[&in_flight], "0");
    let missing = scene.aws.queue(&format!("{url}-missing")).probe().await.unwrap_err();
    assert!(missing.text.contains("--interruption-queue"), "{missing}");
}
