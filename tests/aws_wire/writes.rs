//! What each write sends, when it is sent again, and the fence.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use minion_manager::{
    model::{CloudWrite::*, *},
    reconcile::Cloud,
};

use crate::{
    server::{Reply, Server},
    xml::{latest, template},
};

fn id() -> InstanceId {
    "i-1".into()
}

fn update(update: minion_manager::model::Update) -> CloudWrite {
    Update(Box::new(update))
}

fn change(from: Launch, to: Launch) -> CloudWrite {
    update(minion_manager::model::Update { launch: Some(LaunchChange { from, to }), ..Default::default() })
}

fn resize(desired: Option<u32>, max: Option<u32>) -> CloudWrite {
    update(minion_manager::model::Update { launch: None, desired, max })
}

fn policy() -> MixedPolicy {
    MixedPolicy {
        template: template("web", Version::Latest),
        overrides: [Override::of("m5.large".into())].into(),
        split: Split { base: 1, percent: 0 },
        max_price: "0.2".parse().ok(),
        strategy: Strategy { spot: Some("capacity-optimized".into()), pools: Some(2), on_demand: None },
    }
}

fn our_copy(kind: CopyKind) -> Source {
    kind.source("minion-manager-000000000000-111111111111-222222222222")
}

async fn sent(write: CloudWrite, prefix: &str) -> Vec<String> {
    let server = Server::new(|_| Reply::empty()).await;
    server.write(write).await.unwrap();
    server.requests().iter().flat_map(|request| request.lines(prefix)).collect()
}

#[tokio::test]
async fn each_write_sends_what_it_says() {
    let server = Server::new(|_| Reply::empty()).await;
    let plain = |source| change(Launch::Mixed(policy()), Launch::Plain(source));
    for (write, expected) in [
        (Protect(vec![id()]), "SetInstanceProtection InstanceIds.member.1=i-1 ProtectedFromScaleIn=true"),
        (Unprotect(vec![id()]), "SetInstanceProtection InstanceIds.member.1=i-1 ProtectedFromScaleIn=false"),
        (
            EnterStandby { instance: id(), decrement: true },
            "EnterStandby InstanceIds.member.1=i-1 ShouldDecrementDesiredCapacity=true",
        ),
        (
            EnterStandby { instance: id(), decrement: false },
            "EnterStandby InstanceIds.member.1=i-1 ShouldDecrementDesiredCapacity=false",
        ),
        (ExitStandby(id()), "ExitStandby InstanceIds.member.1=i-1"),
        (Terminate(id()), "TerminateInstanceInAutoScalingGroup InstanceId=i-1 ShouldDecrementDesiredCapacity=false"),
        (
            AddHook,
            "PutLifecycleHook DefaultResult=CONTINUE HeartbeatTimeout=300 LifecycleHookName=minion-manager \
             LifecycleTransition=autoscaling:EC2_INSTANCE_TERMINATING",
        ),
        (RemoveHook, "DeleteLifecycleHook LifecycleHookName=minion-manager"),
        (Heartbeat(id()), "RecordLifecycleActionHeartbeat InstanceId=i-1 LifecycleHookName=minion-manager"),
        (
            CompleteHook(id()),
            "CompleteLifecycleAction InstanceId=i-1 LifecycleActionResult=CONTINUE LifecycleHookName=minion-manager",
        ),
        (resize(Some(4), Some(5)), "UpdateAutoScalingGroup DesiredCapacity=4 MaxSize=5"),
        (plain(Source::Configuration("v1".into())), "UpdateAutoScalingGroup LaunchConfigurationName=v1"),
        (
            plain(latest("web")),
            "UpdateAutoScalingGroup LaunchTemplate.LaunchTemplateId=lt-web LaunchTemplate.Version=$Latest",
        ),
        (
            plain(CopyKind::Template.source("copy")),
            "UpdateAutoScalingGroup LaunchTemplate.LaunchTemplateName=copy LaunchTemplate.Version=1",
        ),
    ] {
        let group = (!matches!(write, Terminate(_))).then_some("nodes");
        server.write(write).await.unwrap();
        let mut request = server.requests().remove(0);
        assert_eq!(request.form.remove("AutoScalingGroupName").as_deref(), group);
        assert_eq!(format!("{} {}", request.action, request.lines("").join(" ")), expected);
    }
}

#[tokio::test]
async fn protection_goes_fifty_instances_at_a_time() {
    let server = Server::new(|_| Reply::empty()).await;
    server.write(Protect((0..101).map(|n| format!("i-{n}").into()).collect())).await.unwrap();
    let sizes: Vec<_> = server.requests().iter().map(|request| request.values("InstanceIds.").len()).collect();
    assert_eq!(sizes, [50, 50, 1]);
}

#[tokio::test]
async fn a_new_policy_is_sent_whole_with_pools_only_for_the_lowest_price() {
    let adopt = |policy| change(Launch::Plain(latest("web")), Launch::Mixed(policy));
    assert_eq!(
        sent(adopt(policy()), "MixedInstancesPolicy.").await,
        [
            "InstancesDistribution.OnDemandBaseCapacity=1",
            "InstancesDistribution.OnDemandPercentageAboveBaseCapacity=0",
            "InstancesDistribution.SpotAllocationStrategy=capacity-optimized",
            "InstancesDistribution.SpotMaxPrice=0.2",
            "LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId=lt-web",
            "LaunchTemplate.LaunchTemplateSpecification.Version=$Latest",
            "LaunchTemplate.Overrides.member.1.InstanceType=m5.large",
        ]
    );
    let strategy = Strategy { spot: Some("lowest-price".into()), ..policy().strategy };
    assert_eq!(
        sent(
            adopt(MixedPolicy { strategy, max_price: None, ..policy() }),
            "MixedInstancesPolicy.InstancesDistribution.Spot"
        )
        .await,
        ["AllocationStrategy=lowest-price", "InstancePools=2"]
    );
}

#[tokio::test]
async fn between_policies_only_what_differs_is_sent() {
    let by_attribute = Override {
        requirements: Some([("VCpuCount.Min".into(), "2".into()), ("NewerThanTheSdk".into(), "a&b".into())].into()),
        ..Override::default()
    };
    let arm = Override {
        weight: Some(2),
        template: Some(template("arm", Version::Default)),
        image: Some("ami-2".into()),
        ..Override::of("m7g.large".into())
    };
    for (to, expected) in [
        (
            MixedPolicy { split: Split { base: 2, percent: 0 }, strategy: Strategy::default(), ..policy() },
            vec![
                "InstancesDistribution.OnDemandBaseCapacity=2",
                "InstancesDistribution.OnDemandPercentageAboveBaseCapacity=0",
            ],
        ),
        (MixedPolicy { max_price: None, ..policy() }, vec!["InstancesDistribution.SpotMaxPrice="]),
        (
            MixedPolicy { template: template("web", Version::Number(4)), ..policy() },
            vec![
                "LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId=lt-web",
                "LaunchTemplate.LaunchTemplateSpecification.Version=4",
            ],
        ),
        (
            MixedPolicy { overrides: [by_attribute, arm].into(), ..policy() },
            vec![
                "LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId=lt-web",
                "LaunchTemplate.LaunchTemplateSpecification.Version=$Latest",
                "LaunchTemplate.Overrides.member.1.InstanceRequirements.NewerThanTheSdk=a&b",
                "LaunchTemplate.Overrides.member.1.InstanceRequirements.VCpuCount.Min=2",
                "LaunchTemplate.Overrides.member.2.ImageId=ami-2",
                "LaunchTemplate.Overrides.member.2.InstanceType=m7g.large",
                "LaunchTemplate.Overrides.member.2.LaunchTemplateSpecification.LaunchTemplateId=lt-arm",
                "LaunchTemplate.Overrides.member.2.LaunchTemplateSpecification.Version=$Default",
                "LaunchTemplate.Overrides.member.2.WeightedCapacity=2",
            ],
        ),
    ] {
        assert_eq!(sent(change(Launch::Mixed(policy()), Launch::Mixed(to)), "MixedInstancesPolicy.").await, expected);
    }
}

#[tokio::test]
async fn emptying_the_overrides_is_refused_and_not_silently_skipped() {
    let server = Server::new(|_| Reply::empty()).await;
    let emptied = change(Launch::Mixed(policy()), Launch::Mixed(MixedPolicy { overrides: [].into(), ..policy() }));
    assert_eq!(server.write(emptied).await.unwrap_err().kind, FaultKind::Refused);
    assert!(server.requests().is_empty());
}

/// Each with whether it moves desired or max.
fn every_write() -> [(CloudWrite, bool); 15] {
    [
        (ExitStandby(id()), true),
        (EnterStandby { instance: id(), decrement: true }, true),
        (resize(Some(1), None), true),
        (resize(None, Some(1)), true),
        (EnterStandby { instance: id(), decrement: false }, false),
        (change(Launch::Mixed(policy()), Launch::Plain(latest("web"))), false),
        (Protect(vec![id()]), false),
        (Unprotect(vec![id()]), false),
        (Terminate(id()), false),
        (AddHook, false),
        (RemoveHook, false),
        (Heartbeat(id()), false),
        (CompleteHook(id()), false),
        (DeleteCopy(our_copy(CopyKind::Template)), false),
        (DeleteCopy(our_copy(CopyKind::Configuration)), false),
    ]
}

#[tokio::test]
async fn a_resize_is_sent_again_only_after_throttling() {
    let failures: [(fn() -> Reply, bool); 4] = [
        (|| Reply::refusal("Throttling", "Rate exceeded"), true),
        (|| Reply::Lost, false),
        (|| Reply::Error(500, "ResourceContention", "Busy.".into()), false),
        (|| Reply::Raw(503, "Unavailable"), false),
    ];
    for (failure, proves_no_effect) in failures {
        let failing = Arc::new(AtomicBool::new(false));
        let once = failing.clone();
        let server = Server::new(move |_| if once.swap(false, SeqCst) { failure() } else { Reply::empty() }).await;
        for (write, resizes) in every_write() {
            failing.store(true, SeqCst);
            let outcome = server.write(write.clone()).await.map_err(|fault| fault.kind);
            let expected = if resizes && !proves_no_effect { (Err(FaultKind::Transient), 1) } else { (Ok(()), 2) };
            assert_eq!((outcome, server.requests().len()), expected, "{write}");
        }
    }
}

#[tokio::test]
async fn the_fence_stops_every_write_and_every_retry_but_no_read() {
    let leading = Arc::new(AtomicBool::new(false));
    let (fence, lease) = (leading.clone(), leading.clone());
    let server = Server::with(Some("eu-west-1"), Arc::new(move || fence.load(SeqCst)), move |_| {
        if lease.swap(false, SeqCst) { Reply::refusal("Throttling", "Rate exceeded") } else { Reply::empty() }
    });
    let server = server.await.unwrap();
    for (write, _) in every_write() {
        for (leads_at_first, attempts) in [(false, 0), (true, 1)] {
            leading.store(leads_at_first, SeqCst);
            assert_eq!(server.write(write.clone()).await.unwrap_err().kind, FaultKind::NotLeader, "{write}");
            assert_eq!(server.requests().len(), attempts, "{write}");
        }
    }
    assert_eq!(server.aws.queue("q").delete(&["r".into()]).await.unwrap_err().kind, FaultKind::NotLeader);
    assert_eq!(server.aws.hooks(&"nodes".into()).await, Ok(Hooks::default()));
}

#[tokio::test]
async fn what_is_over_already_succeeds_but_a_late_heartbeat_does_not() {
    let server = Server::new(|request| match request.action.as_str() {
        "DeleteLifecycleHook" => Reply::refusal("ValidationError", "No Lifecycle Hook found with that name"),
        _ => Reply::refusal("ValidationError", "No active Lifecycle Action found with instance ID i-1"),
    })
    .await;
    assert_eq!(server.write(RemoveHook).await, Ok(()));
    assert_eq!(server.write(CompleteHook(id())).await, Ok(()));
    assert_eq!(server.write(Heartbeat(id())).await.unwrap_err().kind, FaultKind::Outdated);
}
