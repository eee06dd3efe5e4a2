//! How failures are classed and worded, and the probe of rights.

use std::sync::Arc;

use minion_manager::{
    aws::UNTESTABLE_RIGHTS,
    model::{FaultKind::*, *},
    reconcile::{Cloud, Selection},
};

use crate::server::{Reply, Server};

async fn fault(status: u16, code: &'static str, message: &str) -> Fault {
    let message = message.to_string();
    let server = Server::new(move |_| Reply::Error(status, code, message.clone())).await;
    let fault = server.write(CloudWrite::AddHook).await.unwrap_err();
    assert_eq!(server.observed(), [("autoscaling:PutLifecycleHook".into(), Some(fault.kind))]);
    fault
}

#[tokio::test]
async fn errors_are_classed_by_code_and_wording() {
    for (status, code, message, kind) in [
        (400, "Throttling", "Rate exceeded", Transient),
        (503, "RequestLimitExceeded", "", Transient),
        (500, "InternalFailure", "", Transient),
        (400, "ValidationError", "The instance i-1 is not in InService.", Outdated),
        (400, "ValidationError", "The instance i-1 is not in Standby.", Outdated),
        (400, "ValidationError", "The instance i-1 is not part of Auto Scaling group nodes.", Outdated),
        (400, "ValidationError", "Instance Id not found - No managed instance", Outdated),
        (400, "ValidationError", "Value 4 is above max value 3", Outdated),
        (400, "ScalingActivityInProgress", "", Outdated),
        (400, "ResourceInUse", "", Outdated),
        (403, "AccessDenied", "", Denied),
        (403, "ExpiredToken", "", Denied),
        (400, "ValidationError", "The specified instance type m5.hug is not valid", Refused),
        (400, "LimitExceeded", "Too many hooks", Refused),
        (400, "UnsupportedOperation", "Not available in your account.", Refused),
    ] {
        assert_eq!(fault(status, code, message).await.kind, kind, "{code} {message}");
    }
}

#[tokio::test]
async fn a_denial_names_the_missing_right_and_nothing_that_changes() {
    for (message, right) in [
        ("No. Encoded authorization failure message: AbC", "autoscaling:PutLifecycleHook"),
        ("User: arn:role/session-17 is not authorized to perform: iam:PassRole on resource: r", "iam:PassRole"),
        (
            "You are not authorized to use launch template: lt-1",
            "ec2:RunInstances, ec2:CreateTags and iam:PassRole for the launch template",
        ),
    ] {
        let expected = format!("autoscaling:PutLifecycleHook was denied; allow {right} as in deploy/iam-policy.json");
        assert_eq!(fault(403, "AccessDenied", message).await.text, expected);
    }
}

#[tokio::test]
async fn a_denial_by_the_organisation_is_not_blamed_on_the_role() {
    for cause in ["with an explicit deny in a service control policy", "because no service control policy allows it"] {
        let fault = fault(403, "AccessDenied", &format!("User: u is not authorized to perform: a:B {cause}")).await;
        assert!(fault.kind == Denied && fault.text.contains("your organisation forbids it"), "{fault}");
        assert!(!fault.text.contains("iam-policy.json") && !fault.text.contains("--pricing-region"), "{fault}");
    }
}

#[tokio::test]
async fn a_refusal_over_the_groups_sizes_passes_only_where_desired_moves() {
    let message = "AutoScalingGroup nodes has min-size=2, max-size=2, and desired-size=2. To place into standby 1 \
        instance, please update the AutoScalingGroup sizes appropriately.";
    let server = Server::new(|_| Reply::refusal("ValidationError", message)).await;
    for (write, kind) in [
        (CloudWrite::EnterStandby { instance: "i-1".into(), decrement: true }, Outdated),
        (CloudWrite::ExitStandby("i-1".into()), Outdated),
        (CloudWrite::EnterStandby { instance: "i-1".into(), decrement: false }, Refused),
    ] {
        assert_eq!(server.write(write).await.unwrap_err().kind, kind);
        assert_eq!(server.observed().pop().unwrap().1, Some(kind));
    }
}

#[tokio::test]
async fn a_text_is_one_short_line_without_secrets_or_ids() {
    for (message, cause) in [
        ("Value 'c2VjcmV0' at 'userData' failed to satisfy constraint", "AWS does not accept the user data"),
        ("Request\n (01234567-89ab-cdef-0123-456789abcdef) is odd.", "Request is odd."),
        ("Bad template. Encoded authorization failure message: AbC", "Bad template."),
        (&"é".repeat(5000), &"é".repeat(300)),
    ] {
        let expected = format!("autoscaling:PutLifecycleHook was refused (ValidationError): {cause}");
        assert_eq!(fault(400, "ValidationError", message).await.text, expected);
    }
    assert!(!fault(403, "SignatureDoesNotMatch", "x-amz-security-token:hush").await.text.contains("hush"));
}

#[tokio::test]
async fn a_reply_that_is_not_from_aws_is_transient_and_never_an_empty_answer() {
    let replies: [fn() -> Reply; 4] =
        [|| Reply::Raw(200, "<html>hush</html>"), || Reply::Raw(200, ""), || Reply::Raw(404, "hush"), || Reply::Lost];
    for reply in replies {
        let server = Server::new(move |_| reply()).await;
        let groups = server.aws.groups(Selection::All).await.unwrap_err();
        let machines = server.aws.machines(&["i-1".into()]).await.unwrap_err();
        for fault in [groups, machines] {
            assert_eq!((fault.kind, fault.text.contains("hush")), (Transient, false), "{fault}");
        }
    }
}

#[tokio::test]
async fn a_missing_region_names_its_remedy() {
    let fault = Server::with(None, Arc::new(|| true), |_| Reply::empty()).await.err().unwrap();
    assert_eq!(fault.text, "no AWS region is set; pass --region or set AWS_REGION");
}

#[tokio::test]
async fn each_read_right_is_probed_with_one_call() {
    let server = Server::new(|request| match request.action.as_str() {
        "DescribeImages" => Reply::Error(403, "UnauthorizedOperation", "No.".into()),
        "DescribeLifecycleHooks" => Reply::refusal("ValidationError", "Group minion-manager-probe not found"),
        "DescribeInstances" => Reply::refusal("InvalidParameterValue", "Odd id."),
        "GetProducts" => Reply::Raw(404, "A proxy says no."),
        _ => Reply::empty(),
    })
    .await;
    let results = server.aws.probe_rights().await;
    let failed: Vec<_> = results.iter().filter_map(|(right, got)| Some((*right, got.clone().err()?.kind))).collect();
    assert_eq!(failed, [("ec2:DescribeImages", Denied), ("pricing:GetProducts", Transient)]);

    let mut rights: Vec<_> = results.iter().map(|(right, _)| right.to_string()).collect();
    let mut calls: Vec<_> = server.requests().iter().map(|r| format!("{}:{}", r.service, r.action)).collect();
    rights.sort();
    calls.sort();
    assert_eq!((rights.len(), &rights), (13, &calls));
    assert!(UNTESTABLE_RIGHTS.iter().all(|right| !calls.iter().any(|call| call == right)));
}
