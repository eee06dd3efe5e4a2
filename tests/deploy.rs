//! What the image and the IAM setup must hold, as far as their files show it.

use serde_json::{Value, json};

const DOCKERFILE: &str = include_str!("../Dockerfile");
const POLICY: &str = include_str!("../deploy/iam-policy.json");
const IAM_PAGE: &str = include_str!("../docs/iam.md");

/// Each Debian that the image may be built on, by its name and its number. 12 gets no more fixes from distroless.
const DEBIANS: [(&str, u32); 1] = [("trixie", 13)];

#[test]
fn both_stages_of_the_image_are_the_same_supported_debian() {
    let images = DOCKERFILE.lines().filter_map(|line| line.strip_prefix("FROM ")?.split(' ').next());
    let stages = |(name, number)| {
        let rust = env!("CARGO_PKG_RUST_VERSION");
        [format!("rust:{rust}-slim-{name}"), format!("gcr.io/distroless/cc-debian{number}:nonroot")]
    };
    assert!(DEBIANS.map(stages).iter().any(|stages| images.clone().eq(stages)));
}

#[test]
fn only_resources_that_cannot_name_their_template_are_run_without_one() {
    let policy: Value = serde_json::from_str(POLICY).unwrap();
    let statements = policy["Statement"].as_array().unwrap().iter();
    let launches = statements.filter(|statement| statement["Action"].to_string().contains("ec2:RunInstances"));
    let rights: Vec<_> = launches.map(|statement| json!([statement["Resource"], statement["Condition"]])).collect();
    let without_the_key = [
        "arn:*:ec2:*:*:secondary-subnet/*",
        "arn:*:ec2:*:*:spot-instances-request/*",
        "arn:*:license-manager:*:*:license-configuration:*",
        "arn:*:resource-groups:*:*:group/*",
    ];
    let by_template = json!({"ArnLike": {"ec2:LaunchTemplate": "arn:*:ec2:*:*:launch-template/*"}});
    assert_eq!(rights, [json!(["*", by_template]), json!([without_the_key, null])]);
}

#[test]
fn the_pod_identity_steps_trust_both_actions_and_add_the_agent() {
    let mut blocks = IAM_PAGE.split("```").filter_map(|block| block.strip_prefix("json"));
    let trust: Value = serde_json::from_str(blocks.find(|block| block.contains("pods.eks")).unwrap()).unwrap();
    let expected = json!([{
        "Effect": "Allow",
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
    }]);
    assert_eq!(trust["Statement"], expected);
    assert!(IAM_PAGE.contains("--addon-name eks-pod-identity-agent"));
}
