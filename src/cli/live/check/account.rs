//! The AWS side: rights, the cluster's name, tags and the queue.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    findings::{Findings, Verdict},
    owners,
};
use crate::{
    aws::{Aws, UNTESTABLE_RIGHTS},
    cli::{
        live::{control::view::Viewpoint, names},
        output::counted,
    },
    model::{Fault, FaultKind, Group, TAG, Wishes, near_misses},
    reconcile::Cloud,
};

/// Trying them would take a message from the daemon.
const QUEUE_RIGHTS: [&str; 2] = ["sqs:ReceiveMessage", "sqs:DeleteMessage"];

/// The policy of version 0.1 lacks it, and a daemon without stand-in types does well without.
const STAND_IN_RIGHT: &str = "ec2:DescribeInstanceTypeOfferings";

/// False if no call to AWS works.
pub async fn check(flags: &Viewpoint, queue_url: Option<&str>, aws: &Aws, findings: &mut Findings) -> bool {
    let mut probes = aws.probe_rights().await;
    probes.retain(|(right, _)| !(flags.settings.ignore_prices && is_for_prices(right)));
    if let (true, Some((_, Err(fault)))) = (probes.iter().all(|(_, tried)| tried.is_err()), probes.first()) {
        findings.add(Verdict::Failure, "AWS", format_args!("no call works in {}: {}", aws.region(), advised(fault)));
        return false;
    }
    findings.add(Verdict::Ok, "AWS", format_args!("the credentials work in {}", aws.region()));
    let cluster = &flags.target.cluster_name;
    let tagged = names::tagged_groups(aws, cluster).await;
    let has_auto = |group: &Group| matches!(Wishes::from_tags(&group.tags), Some(Ok(wishes)) if wishes.auto_types);
    rights(&probes, flags.options.stand_ins.auto_types || tagged.iter().flatten().any(has_auto), findings);
    untried_rights(flags, queue_url, findings);

    match findings.unless_failed("cluster", tagged).as_deref() {
        None => {}
        Some([]) => {
            if let Some(clusters) = findings.unless_failed("cluster", aws.cluster_names().await) {
                nothing_tagged(cluster, aws.region(), &clusters, findings);
            }
        }
        Some(groups) => {
            let found = format_args!("{cluster} has {} with the tag {TAG}", counted(groups.len(), "group"));
            findings.add(Verdict::Ok, "cluster", found);
            tags(groups, findings);
            owners::check(groups, findings);
        }
    }
    for group in findings.unless_failed("tags", aws.untagged_groups(cluster).await).unwrap_or_default() {
        for miss in near_misses(&group.tags) {
            findings.add(Verdict::Warning, "tags", format_args!("{} is not managed: {miss}", group.name));
        }
    }
    queue(queue_url, aws, findings).await;
    true
}

fn is_for_prices(right: &str) -> bool {
    matches!(right, "pricing:GetProducts" | "ec2:DescribeSpotPriceHistory")
}

/// The other kinds of fault carry their remedy.
fn advised(fault: &Fault) -> String {
    match fault.kind {
        FaultKind::Transient => format!("{fault}; check the region's name and the network path to AWS"),
        _ => fault.to_string(),
    }
}

fn rights(probes: &[(&str, Result<(), Fault>)], wants_stand_ins: bool, findings: &mut Findings) {
    let granted = probes.iter().filter(|(_, tried)| tried.is_ok()).count();
    let summary = format_args!("these credentials have {granted} of the {} permissions to read", probes.len());
    findings.add(if granted == probes.len() { Verdict::Ok } else { Verdict::Note }, "IAM", summary);
    for (right, tried) in probes {
        let Err(fault) = tried else { continue };
        if *right == STAND_IN_RIGHT && !wants_stand_ins {
            findings.add(Verdict::Note, "IAM", format_args!("only stand-in types need this: {}", advised(fault)));
            continue;
        }
        let alternative = if is_for_prices(right) { ", or do without prices by --ignore-prices" } else { "" };
        findings.add(Verdict::Failure, "IAM", format_args!("{}{alternative}", advised(fault)));
    }
}

fn untried_rights(flags: &Viewpoint, queue_url: Option<&str>, findings: &mut Findings) {
    if !flags.settings.events_only {
        let for_queue = queue_url.iter().flat_map(|_| &QUEUE_RIGHTS);
        let untried = UNTESTABLE_RIGHTS.iter().chain(for_queue).join(", ");
        let note = format_args!("only a write would try these, so compare with deploy/iam-policy.json: {untried}");
        findings.add(Verdict::Note, "IAM", note);
    }
}

fn nothing_tagged(cluster: &str, region: &str, clusters: &BTreeMap<String, u32>, findings: &mut Findings) {
    if let Some(groups) = findings.unless_failed("cluster", names::require_cluster(cluster, region, clusters)) {
        let groups = counted(groups as usize, "group");
        let found = format_args!("{cluster} has {groups}, and none is tagged; to manage one, tag it {TAG}=use-spot");
        findings.add(Verdict::Warning, "cluster", found);
    }
}

fn tags(groups: &[Group], findings: &mut Findings) {
    let mistakes_of = |group: &Group| match Wishes::from_tags(&group.tags) {
        Some(Ok(wishes)) => {
            wishes.unreadable.iter().map(|tag| format!("{} keeps its nodes: {tag}", group.name)).collect()
        }
        Some(Err(tag)) => vec![format!("{} is left alone: {tag}", group.name)],
        None => Vec::new(),
    };
    let mistakes: Vec<_> = groups.iter().flat_map(mistakes_of).collect();
    if mistakes.is_empty() {
        findings.add(Verdict::Ok, "tags", "all can be read");
    }
    for mistake in mistakes {
        findings.add(Verdict::Failure, "tags", mistake);
    }
}

async fn queue(url: Option<&str>, aws: &Aws, findings: &mut Findings) {
    let Some(url) = url else {
        let note = "none is given; with --interruption-queue, a node is drained as soon as its spot warning comes";
        return findings.add(Verdict::Note, "queue", note);
    };
    match aws.queue(url).probe().await {
        Ok(()) => findings.add(Verdict::Ok, "queue", format_args!("{url} exists")),
        Err(fault) => findings.add(Verdict::Failure, "queue", advised(&fault)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_to_list_offerings_is_missed_only_with_stand_ins() {
        let probes = [(STAND_IN_RIGHT, Err(Fault::new(FaultKind::Denied, "it is denied")))];
        for (wants_stand_ins, verdict) in [(false, "note"), (true, "failure")] {
            let mut findings = Findings::default();
            rights(&probes, wants_stand_ins, &mut findings);
            let [_, line] = findings.lines().try_into().unwrap();
            assert!(line.starts_with(verdict) && line.ends_with("it is denied"), "{line}");
        }
    }

    #[test]
    fn only_a_name_that_no_group_has_is_a_failure() {
        let clusters = BTreeMap::from([("prod.example.com".into(), 3), ("staging".into(), 1)]);
        let mut findings = Findings::default();
        for typed in ["staging", "prod", "xyz"] {
            nothing_tagged(typed, "eu-west-1", &clusters, &mut findings);
        }
        let [right, short, strange] = findings.lines().try_into().unwrap();
        assert!(right.starts_with("warning: staging has 1 group"), "{right}");
        assert!(short.starts_with("failure") && short.ends_with("--cluster-name prod.example.com?"), "{short}");
        assert!(strange.starts_with("failure") && strange.ends_with("prod.example.com, staging"), "{strange}");
    }
}
