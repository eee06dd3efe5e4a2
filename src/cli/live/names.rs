//! Names that an operator has typed: whether they exist, and what may have been meant.

use std::{collections::BTreeMap, slice};

use anyhow::bail;
use itertools::Itertools;

use crate::{
    aws::Aws,
    cli::output::counted,
    model::{Group, GroupName, TAG, clusters_named, some_of},
    reconcile::{Cloud, Selection},
};

/// Below this likeness a suggestion would mislead.
const LEAST_LIKENESS: f64 = 0.7;

pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        // Installers wrap the name that their user knows in prefixes and suffixes.
        strsim::jaro_winkler(&typed, &name).max(if name.contains(&typed) { LEAST_LIKENESS } else { 0.0 })
    };
    let scored = known.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= LEAST_LIKENESS);
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}

/// For a report that has no groups. A wrong name or region is likelier than a cluster without tags.
pub async fn why_no_groups(aws: &Aws, cluster: &str) -> anyhow::Result<String> {
    Ok(match require_cluster(cluster, aws.region(), &aws.cluster_names().await?) {
        Ok(groups) => format!(
            "The cluster has {}, and none has the tag {TAG}. `minion-manager status --untagged` lists them.",
            counted(groups as usize, "group")
        ),
        Err(mistake) => format!("There is nothing to show: {mistake}"),
    })
}

fn belongs(group: &Group, cluster: &str) -> bool {
    clusters_named(&group.tags).contains(cluster)
}

/// The cluster's groups that have our tag.
pub async fn tagged_groups(cloud: &impl Cloud, cluster: &str) -> anyhow::Result<Vec<Group>> {
    Ok(cloud.groups(Selection::All).await?.into_iter().filter(|group| belongs(group, cluster)).collect())
}

/// How many groups the cluster has, of `clusters` as [`Aws::cluster_names`] gives them. None is a failure.
pub fn require_cluster(cluster: &str, region: &str, clusters: &BTreeMap<String, u32>) -> anyhow::Result<u32> {
    if let Some(groups) = clusters.get(cluster) {
        return Ok(*groups);
    }
    let known: Vec<_> = clusters.keys().map(String::as_str).collect();
    let remedy = match nearest(cluster, known.iter().copied()) {
        Some(meant) => format!("check --region, or did you mean --cluster-name {meant}?"),
        None if known.is_empty() => "nor to any other, so check --region and --profile".into(),
        None => format!("pass one of these as --cluster-name, or check --region: {}", some_of(&known)),
    };
    bail!("no group in {region} belongs to the cluster {cluster}; {remedy}")
}

/// Fails unless the cluster has this group, tagged or not. A suggestion is one of the tagged groups, or of `also_known`.
pub async fn require_group(
    cloud: &impl Cloud,
    cluster: &str,
    name: &GroupName,
    also_known: impl IntoIterator<Item = &GroupName>,
) -> anyhow::Result<()> {
    match cloud.groups(Selection::Named(slice::from_ref(name))).await?.first() {
        Some(group) if belongs(group, cluster) => Ok(()),
        Some(group) => match clusters_named(&group.tags).next() {
            Some(other) => {
                bail!("the group {name} belongs to the cluster {other}, not {cluster}; check --cluster-name")
            }
            None => bail!("the group {name} belongs to no cluster; tag it kubernetes.io/cluster/{cluster}=owned"),
        },
        None => {
            let tagged = tagged_groups(cloud, cluster).await?.into_iter().map(|group| group.name);
            let known: Vec<_> = tagged.chain(also_known.into_iter().cloned()).collect();
            match nearest(name.as_str(), known.iter().map(GroupName::as_str)) {
                Some(meant) => bail!("there is no Auto Scaling group {name}; did you mean {meant}?"),
                None => bail!("there is no Auto Scaling group {name}; give its name as AWS has it, and check --region"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        sim::{CLUSTER, Shape, Simulation},
    };

    #[test]
    fn a_slip_or_a_short_name_is_matched_and_a_stranger_is_not() {
        let known = ["nodes.prod.example.com", "eksctl-prod-nodegroup-gpu-NodeGroup-1X", "web"];
        assert_eq!(
            ["WEB", "webs", "nodes", "gpu", "zzz"]
                .map(|typed| nearest(typed, known))
                .map(|name| name.map(|name| &name[..3])),
            [Some("web"), Some("web"), Some("nod"), Some("eks"), None]
        );
    }

    #[test]
    fn a_group_must_exist_and_be_the_clusters() {
        let world = scene::world(&[("workers", Shape::Template)]);
        let require = |cluster, name: &str| {
            Simulation::finish(require_group(&world, cluster, &name.into(), [])).map_err(|error| error.to_string())
        };
        assert_eq!(require(CLUSTER, "workers"), Ok(()));
        assert!(require(CLUSTER, "wrokers").unwrap_err().ends_with("did you mean workers?"));
        assert!(require("other", "workers").unwrap_err().contains("belongs to the cluster simulated"));
    }
}
