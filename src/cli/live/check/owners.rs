//! The tool that made a group, which will apply its own idea of it again.

use std::collections::BTreeMap;

use super::findings::{Findings, Verdict};
use crate::model::{Group, Tags, some_of};

/// Terraform ends a generated name in a timestamp of 18 digits and a counter of 8 hexadecimal ones.
const TERRAFORM_STAMP: usize = 18;
const TERRAFORM_SUFFIX: usize = 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Tool {
    #[strum(to_string = "kOps")]
    Kops,
    #[strum(to_string = "kube-aws")]
    KubeAws,
    #[strum(to_string = "EKS")]
    Eks,
    #[strum(to_string = "eksctl")]
    Eksctl,
    CloudFormation,
    Terraform,
}

impl Tool {
    /// The most specific comes first: eksctl and kube-aws work through CloudFormation.
    const TAG_PREFIXES: [(&str, Self); 5] = [
        ("eks:nodegroup-name", Self::Eks),
        ("kops.k8s.io/instancegroup", Self::Kops),
        ("kube-aws:", Self::KubeAws),
        ("alpha.eksctl.io/", Self::Eksctl),
        ("aws:cloudformation:", Self::CloudFormation),
    ];

    fn of(name: &str, source: &str, tags: &Tags) -> Option<Self> {
        let tagged = Self::TAG_PREFIXES.into_iter().find(|(prefix, _)| tags.keys().any(|key| key.starts_with(prefix)));
        let mut words = tags.iter().flat_map(|(key, value)| [key.as_str(), value.as_str()]).chain([name, source]);
        let is_terraforms = words.any(|word| word.to_lowercase().contains("terraform"))
            || [name, source].into_iter().any(has_terraforms_suffix);
        tagged.map(|(_, tool)| tool).or(is_terraforms.then_some(Self::Terraform))
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Kops => {
                "put the daemon's tags in the instance group's cloudLabels, or the next update deletes them; list \
                 types in its spec, and leave onDemandBase and onDemandAboveBase out"
            }
            Self::KubeAws => {
                "put the daemon's tags in the pool's instanceTags, and set neither spotPrice nor spotFleet"
            }
            Self::Eks => {
                "a managed node group keeps its market; only the instance-types tag changes it, on the Auto Scaling \
                 group itself"
            }
            Self::Eksctl => {
                "put the daemon's tags in nodeGroups[].tags, and run `release` before you delete a node group"
            }
            Self::CloudFormation => {
                "put the daemon's tags in the group's Tags, and run `release` before you revert drift or delete the stack"
            }
            Self::Terraform => {
                "put the daemon's tags in tag blocks, have no instance_refresh, use the version $Latest, and then \
                 ignore_changes to desired_capacity, launch_template and mixed_instances_policy"
            }
        }
    }
}

fn has_terraforms_suffix(name: &str) -> bool {
    let suffix = name.as_bytes().last_chunk::<TERRAFORM_SUFFIX>();
    suffix.is_some_and(|suffix| {
        suffix.iter().take(TERRAFORM_STAMP).all(u8::is_ascii_digit) && suffix.iter().all(u8::is_ascii_hexdigit)
    })
}

pub fn check(groups: &[Group], findings: &mut Findings) {
    let mut owned = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        if let Some(tool) = Tool::of(group.name.as_str(), group.launch.source().name(), &group.tags) {
            owned.entry(tool).or_default().push(&group.name);
        }
    }
    for (tool, groups) in owned {
        let (groups, advice) = (some_of(&groups), tool.advice());
        findings.add(Verdict::Note, "owner", format_args!("{tool} owns {groups}: {advice} (docs/owners-tools.md)"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_is_known_by_its_tags_or_names() {
        let stack = ("aws:cloudformation:stack-name", "s");
        let cases: [(&str, &[_], _); 9] = [
            ("nodes", &[("kops.k8s.io/instancegroup", "nodes")], Some(Tool::Kops)),
            ("nodes", &[stack, ("kube-aws:node-pool:name", "a")], Some(Tool::KubeAws)),
            ("nodes", &[stack, ("alpha.eksctl.io/nodegroup-name", "a")], Some(Tool::Eksctl)),
            ("nodes", &[("eks:nodegroup-name", "a"), ("alpha.eksctl.io/nodegroup-name", "a")], Some(Tool::Eks)),
            ("nodes", &[stack], Some(Tool::CloudFormation)),
            ("nodes", &[("ManagedBy", "Terraform")], Some(Tool::Terraform)),
            ("nodes-2026010112000012340000000a", &[], Some(Tool::Terraform)),
            ("nodes-20260101", &[], None),
            ("日本語のとても長いグループの名前", &[], None),
        ];
        for (name, tags, tool) in cases {
            let tags = tags.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            assert_eq!(Tool::of(name, "template", &tags), tool, "{name} {tags:?}");
        }
    }
}
