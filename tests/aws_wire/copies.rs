//! Making, comparing, listing and deleting our copies.

use minion_manager::{model::*, reconcile::Cloud};

use crate::{
    server::{Reply, Request, Server},
    xml::*,
};

const OURS: &str = "minion-manager-000000000000-111111111111-222222222222";
const SPOT: &str = "<instanceMarketOptions><marketType>spot</marketType></instanceMarketOptions>";
const UNCAPPED: Purchase = Purchase::Spot { max_price: None };

const TEMPLATE: &str = "<imageId>resolve:ssm:/eks/ami</imageId><userData>c2VjcmV0+/8=</userData><keyName/>
    <blockDeviceMappingSet><item><deviceName>/dev/sdb</deviceName><noDevice/></item></blockDeviceMappingSet>
    <networkInterfaceSet><item><groupSet><groupId>sg-1</groupId><groupId>sg-2</groupId></groupSet>
      <ipv6AddressesSet><item><ipv6Address>::1</ipv6Address><isPrimaryIpv6>true</isPrimaryIpv6></item></ipv6AddressesSet>
      <privateIpAddressesSet><item><primary>true</primary></item></privateIpAddressesSet></item></networkInterfaceSet>
    <secondaryInterfaceSet><item><privateIpAddressesSet><item><privateIpAddress>10.0.0.1</privateIpAddress></item>
      </privateIpAddressesSet></item></secondaryInterfaceSet>
    <licenseSet><item><licenseConfigurationArn>arn:l</licenseConfigurationArn></item></licenseSet>
    <metadataOptions><state>pending</state><httpTokens>required</httpTokens></metadataOptions>
    <operator><managed>false</managed></operator><securityGroupSet>
    </securityGroupSet><newerThanTheSdk><colourSet><item>a &amp; b=é</item></colourSet></newerThanTheSdk>";

const CONFIGURATION: &str = "<ImageId>ami-1</ImageId><InstanceType>m5.large</InstanceType><KeyName>ops</KeyName>
    <UserData>c2VjcmV0+/8=</UserData><KernelId/><RamdiskId>ari-1</RamdiskId><ClassicLinkVPCSecurityGroups/>
    <SecurityGroups><member>sg-1</member></SecurityGroups><IamInstanceProfile>arn:aws:iam::1:p</IamInstanceProfile>
    <BlockDeviceMappings><member><DeviceName>/dev/xvda</DeviceName><Ebs><VolumeSize>80</VolumeSize></Ebs></member>
      <member><DeviceName>/dev/sdb</DeviceName><NoDevice>true</NoDevice></member></BlockDeviceMappings>
    <InstanceMonitoring><Enabled>false</Enabled></InstanceMonitoring><EbsOptimized>true</EbsOptimized>
    <AssociatePublicIpAddress>false</AssociatePublicIpAddress><PlacementTenancy>dedicated</PlacementTenancy>
    <MetadataOptions><HttpTokens>required</HttpTokens></MetadataOptions>";

/// A region where the owner's template or configuration holds `owners`. Once made, our copy reads back as `copy`.
async fn region(owners: &str, copy: Option<&str>, create: fn() -> Reply) -> Server {
    let (owners, copy, mut made) = (owners.to_string(), copy.map(String::from), false);
    Server::new(move |request| {
        let name = request.get("LaunchConfigurationNames.member.1").or(request.get("LaunchTemplateName"));
        let name = name.unwrap_or("web");
        let held = if name == "web" { Some(&owners) } else { copy.as_ref().filter(|_| made) };
        match request.action.as_str() {
            "DescribeLaunchConfigurations" => configurations(held.map(|fields| configuration(name, fields))),
            "DescribeLaunchTemplateVersions" => {
                held.map_or_else(no_such_template, |data| versions([version(name, 1, data)]))
            }
            action => {
                made = action.starts_with("Create");
                create()
            }
        }
    })
    .await
}

fn owners_configuration() -> Source {
    Source::Configuration("web".into())
}

async fn spec(server: &Server, origin: Source, kind: CopyKind, purchase: Purchase) -> CopySpec {
    let from = server.aws.blueprints(std::slice::from_ref(&origin)).await.remove(0).1.unwrap().unwrap();
    CopySpec::new("prod", &"nodes".into(), kind, &origin, &from, purchase)
}

async fn ensure(server: &Server, spec: &CopySpec) -> Result<(), Fault> {
    server.write(CloudWrite::EnsureCopy(Box::new(spec.clone()))).await
}

fn creates(server: &Server) -> Vec<Request> {
    server.requests().into_iter().filter(|request| request.action.starts_with("Create")).collect()
}

/// What is sent to copy `owners`.
async fn sent(owners: &str, origin: Source, kind: CopyKind, purchase: Purchase) -> Request {
    let server = region(owners, None, Reply::empty).await;
    let unread = ensure(&server, &spec(&server, origin, kind, purchase).await).await.unwrap_err();
    assert_eq!(unread.kind, FaultKind::Transient, "{unread}");
    creates(&server).remove(0)
}

#[tokio::test]
async fn a_template_is_copied_whole_with_fields_that_the_sdk_lacks() {
    let request = sent(TEMPLATE, latest("web"), CopyKind::Template, UNCAPPED).await;
    assert_eq!(
        request.lines("LaunchTemplateData."),
        [
            "BlockDeviceMapping.1.DeviceName=/dev/sdb",
            "BlockDeviceMapping.1.NoDevice=",
            "ImageId=resolve:ssm:/eks/ami",
            "InstanceMarketOptions.MarketType=spot",
            "LicenseSpecification.1.LicenseConfigurationArn=arn:l",
            "MetadataOptions.HttpTokens=required",
            "NetworkInterface.1.Ipv6Addresses.1.Ipv6Address=::1",
            "NetworkInterface.1.PrivateIpAddresses.1.Primary=true",
            "NetworkInterface.1.SecurityGroupId.1=sg-1",
            "NetworkInterface.1.SecurityGroupId.2=sg-2",
            "NewerThanTheSdk.Colour.1=a & b=é",
            "SecondaryInterface.1.PrivateIpAddress.1.PrivateIpAddress=10.0.0.1",
            "UserData=c2VjcmV0+/8=",
        ]
    );
    assert_eq!(described_origin(request.get("VersionDescription").unwrap()), Some(latest("web")));
    assert_eq!(
        request.values("TagSpecification.1.").join(" "),
        "launch-template k8s-minion-manager/owned-by prod k8s-minion-manager/group nodes \
         k8s-minion-manager/source web kubernetes.io/cluster/prod owned"
    );
}

#[tokio::test]
async fn a_copy_is_bought_as_asked_whatever_the_original_says() {
    let capped = "<instanceMarketOptions><marketType>spot</marketType><spotOptions><maxPrice>0.5</maxPrice>
        </spotOptions></instanceMarketOptions>";
    for (purchase, expected) in [
        (Purchase::OnDemand, vec![]),
        (UNCAPPED, vec!["spot"]),
        (Purchase::Spot { max_price: "0.2".parse().ok() }, vec!["spot", "0.2"]),
    ] {
        let request = sent(capped, latest("web"), CopyKind::Template, purchase).await;
        assert_eq!(request.values("LaunchTemplateData.InstanceMarketOptions"), expected);
    }
    for kind in [CopyKind::Configuration, CopyKind::Template] {
        let request = sent("<SpotPrice>0.5</SpotPrice>", owners_configuration(), kind, Purchase::OnDemand).await;
        assert!(!request.form.values().any(|value| value == "0.5" || value == "spot"));
    }
}

#[tokio::test]
async fn a_configuration_is_copied_whole_but_for_the_default_tenancy() {
    let purchase = Purchase::Spot { max_price: "0.096".parse().ok() };
    let shared = CONFIGURATION.replace("dedicated", "default");
    let mut request = sent(&shared, owners_configuration(), CopyKind::Configuration, purchase).await;
    assert!(CopyName::parse(&request.form.remove("LaunchConfigurationName").unwrap()).is_some());
    assert_eq!(
        request.lines(""),
        [
            "AssociatePublicIpAddress=false",
            "BlockDeviceMappings.member.1.DeviceName=/dev/xvda",
            "BlockDeviceMappings.member.1.Ebs.VolumeSize=80",
            "BlockDeviceMappings.member.2.DeviceName=/dev/sdb",
            "BlockDeviceMappings.member.2.NoDevice=true",
            "EbsOptimized=true",
            "IamInstanceProfile=arn:aws:iam::1:p",
            "ImageId=ami-1",
            "InstanceMonitoring.Enabled=false",
            "InstanceType=m5.large",
            "KeyName=ops",
            "MetadataOptions.HttpTokens=required",
            "RamdiskId=ari-1",
            "SecurityGroups.member.1=sg-1",
            "SpotPrice=0.096",
            "UserData=c2VjcmV0+/8=",
        ]
    );
}

#[tokio::test]
async fn dedicated_tenancy_is_never_dropped() {
    let server = region(CONFIGURATION, None, Reply::empty).await;
    let purchase = Purchase::Spot { max_price: "0.096".parse().ok() };
    let spot = spec(&server, owners_configuration(), CopyKind::Configuration, purchase).await;
    let fault = ensure(&server, &spot).await.unwrap_err();
    assert_eq!((fault.kind, fault.text.contains("use a launch template")), (FaultKind::Refused, true));
    assert!(creates(&server).is_empty());
    let request = sent(CONFIGURATION, owners_configuration(), CopyKind::Configuration, Purchase::OnDemand).await;
    assert_eq!(request.get("PlacementTenancy"), Some("dedicated"));
}

fn tags_for(resource_types: &[&str], tags: &[&str]) -> String {
    let specification = |kind| format!("<resourceType>{kind}</resourceType>{}", items("tagSet", tags));
    items("tagSpecificationSet", resource_types.iter().map(specification))
}

#[tokio::test]
async fn only_a_spot_copy_tags_spot_requests() {
    let owners = tags_for(&["spot-instances-request", "instance"], &["<key>a</key><value>b</value>"]) + SPOT;
    for (purchase, expected) in
        [(Purchase::OnDemand, "instance a b"), (UNCAPPED, "spot-instances-request a b instance a b")]
    {
        let request = sent(&owners, latest("web"), CopyKind::Template, purchase).await;
        assert_eq!(request.values("LaunchTemplateData.TagSpecification.").join(" "), expected);
    }
}

#[tokio::test]
async fn a_tags_value_is_sent_as_it_was_read() {
    let owners = tags_for(&["instance"], &["<key>a</key><value/>", "<key>b</key>", "<key>c</key><value> </value>"]);
    let request = sent(&owners, latest("web"), CopyKind::Template, UNCAPPED).await;
    assert_eq!(
        request.lines("LaunchTemplateData.TagSpecification.1.Tag."),
        ["1.Key=a", "1.Value=", "2.Key=b", "2.Value=", "3.Key=c", "3.Value= "]
    );
}

#[tokio::test]
async fn only_a_spot_copy_loses_protection_and_hibernation() {
    let owners = "<disableApiTermination>true</disableApiTermination><disableApiStop>true</disableApiStop>
        <hibernationOptions><configured>true</configured></hibernationOptions>";
    let request = sent(owners, latest("web"), CopyKind::Template, UNCAPPED).await;
    assert_eq!(request.lines("LaunchTemplateData."), ["InstanceMarketOptions.MarketType=spot"]);
    let request = sent(&format!("{owners}{SPOT}"), latest("web"), CopyKind::Template, Purchase::OnDemand).await;
    assert_eq!(
        request.lines("LaunchTemplateData."),
        ["DisableApiStop=true", "DisableApiTermination=true", "HibernationOptions.Configured=true"]
    );
}

#[tokio::test]
async fn a_configuration_becomes_a_template() {
    let request = sent(CONFIGURATION, owners_configuration(), CopyKind::Template, Purchase::OnDemand).await;
    assert_eq!(
        request.lines("LaunchTemplateData."),
        [
            "BlockDeviceMapping.1.DeviceName=/dev/xvda",
            "BlockDeviceMapping.1.Ebs.VolumeSize=80",
            "BlockDeviceMapping.2.DeviceName=/dev/sdb",
            "BlockDeviceMapping.2.NoDevice=",
            "EbsOptimized=true",
            "IamInstanceProfile.Arn=arn:aws:iam::1:p",
            "ImageId=ami-1",
            "InstanceType=m5.large",
            "KeyName=ops",
            "MetadataOptions.HttpTokens=required",
            "Monitoring.Enabled=false",
            "NetworkInterface.1.AssociatePublicIpAddress=false",
            "NetworkInterface.1.DeleteOnTermination=true",
            "NetworkInterface.1.DeviceIndex=0",
            "NetworkInterface.1.SecurityGroupId.1=sg-1",
            "Placement.Tenancy=dedicated",
            "RamDiskId=ari-1",
            "UserData=c2VjcmV0+/8=",
        ]
    );
    let private = members("SecurityGroups", ["sg-1"]) + "<IamInstanceProfile>nodes</IamInstanceProfile>";
    let request = sent(&private, owners_configuration(), CopyKind::Template, Purchase::OnDemand).await;
    assert_eq!(request.lines("LaunchTemplateData."), ["IamInstanceProfile.Name=nodes", "SecurityGroupId.1=sg-1"]);
}

#[tokio::test]
async fn a_copy_is_made_once_and_after_deletion_with_a_new_token() {
    let reordered = TEMPLATE.replace("sg-1", "sg-x").replace("sg-2", "sg-1").replace("sg-x", "sg-2");
    let server = region(TEMPLATE, Some(&(reordered + SPOT)), Reply::empty).await;
    let spec = spec(&server, latest("web"), CopyKind::Template, UNCAPPED).await;
    ensure(&server, &spec).await.unwrap();
    ensure(&server, &spec).await.unwrap();
    server.write(CloudWrite::DeleteCopy(spec.copy.clone())).await.unwrap();
    ensure(&server, &spec).await.unwrap();
    let [first, second] = &creates(&server)[..] else { panic!("not made twice") };
    assert_ne!(first.get("ClientToken").unwrap(), second.get("ClientToken").unwrap());
    assert!(server.observed().iter().all(|(_, fault)| fault.is_none()), "an absent copy is no error");
}

#[tokio::test]
async fn a_copy_that_appears_meanwhile_is_accepted() {
    let exists = || Reply::refusal("InvalidLaunchTemplateName.AlreadyExistsException", "In use.");
    let server = region("", Some(SPOT), exists).await;
    assert_eq!(ensure(&server, &spec(&server, latest("web"), CopyKind::Template, UNCAPPED).await).await, Ok(()));
}

#[tokio::test]
async fn a_retried_create_is_the_same_request() {
    let server = region(TEMPLATE, None, || Reply::Lost).await;
    ensure(&server, &spec(&server, latest("web"), CopyKind::Template, UNCAPPED).await).await.unwrap_err();
    let attempts = creates(&server);
    assert_eq!((attempts.len(), &attempts[0].form), (3, &attempts[2].form));
}

#[tokio::test]
async fn a_copy_that_differs_is_refused_by_field_name_when_new_and_when_found() {
    let altered = TEMPLATE.replace("c2VjcmV0", "b3RoZXI").replace("<groupId>sg-2</groupId>", "") + SPOT;
    let server = region(TEMPLATE, Some(&altered), Reply::empty).await;
    let spec = spec(&server, latest("web"), CopyKind::Template, UNCAPPED).await;
    let text = format!(
        "the copy {} differs from launch template web (1) in NetworkInterface.SecurityGroupId, UserData, so it is not used",
        spec.copy.name()
    );
    for made in [1, 0] {
        assert_eq!(ensure(&server, &spec).await, Err(Fault::new(FaultKind::Refused, &text)));
        assert_eq!(creates(&server).len(), made);
    }
}

#[tokio::test]
async fn a_field_that_ec2_does_not_take_back_is_named() {
    let server = region(TEMPLATE, None, || Reply::refusal("UnknownParameter", "NewerThanTheSdk is unknown")).await;
    let fault = ensure(&server, &spec(&server, latest("web"), CopyKind::Template, UNCAPPED).await).await.unwrap_err();
    assert_eq!((fault.kind, fault.text.contains("NewerThanTheSdk")), (FaultKind::Refused, true));
}

#[tokio::test]
async fn nothing_is_made_from_a_changed_original_or_an_impossible_wish() {
    let server = region(CONFIGURATION, None, Reply::empty).await;
    let uncapped = spec(&server, owners_configuration(), CopyKind::Configuration, UNCAPPED).await;
    let sound = CopySpec { purchase: Purchase::OnDemand, ..uncapped.clone() };
    for (spec, kind) in [
        (uncapped, FaultKind::Refused),
        (CopySpec { exact: Digest::of(["earlier"]), ..sound.clone() }, FaultKind::Outdated),
        (CopySpec { from: Source::Configuration("deleted".into()), ..sound.clone() }, FaultKind::Outdated),
        (CopySpec { copy: Source::Configuration("theirs".into()), ..sound }, FaultKind::Refused),
    ] {
        assert_eq!(ensure(&server, &spec).await.unwrap_err().kind, kind);
    }
    assert!(creates(&server).is_empty());
}

#[tokio::test]
async fn only_our_copies_are_listed_or_deleted() {
    let names = [OURS, "minion-manager-nodes-2024"];
    let server = Server::new(move |request| match request.action.as_str() {
        "DescribeLaunchTemplates" => page(request, "launchTemplates", &names.map(|name| listed(name, 1))),
        "DescribeLaunchConfigurations" => configurations(names.map(|name| configuration(name, ""))),
        "DeleteLaunchTemplate" => no_such_template(),
        _ => Reply::refusal("ValidationError", "Launch configuration name not found"),
    })
    .await;
    let kinds = [CopyKind::Template, CopyKind::Configuration];
    assert_eq!(server.aws.copies().await.unwrap(), kinds.map(|kind| kind.source(OURS)));
    server.requests();
    for kind in kinds {
        let refusal = server.write(CloudWrite::DeleteCopy(kind.source(names[1]))).await.unwrap_err();
        assert_eq!(refusal.kind, FaultKind::Refused);
        assert_eq!(server.write(CloudWrite::DeleteCopy(kind.source(OURS))).await, Ok(()), "it is gone already");
        assert_eq!(server.requests().iter().flat_map(|request| request.values("")).collect::<Vec<_>>(), [OURS]);
    }
}
