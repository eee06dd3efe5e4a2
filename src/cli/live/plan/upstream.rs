//! What keikoproj/minion-manager did differently with a group.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    cli::output::{FAINT, PLAIN, Page, STRONG},
    model::{CopyName, Group, GroupName, Launch, Market, Policy, Purpose, Settings, Snapshot, Source, TAG, some_of},
    plan::GroupDecision,
};

#[derive(Serialize)]
pub struct Difference {
    message: String,
    groups: Vec<GroupName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Kind {
    #[strum(to_string = "it ignored launch templates and mixed policies; now they are managed")]
    Template,
    #[strum(to_string = "it ignored groups without the tag KubernetesCluster; now they are managed")]
    OtherClusterTag,
    #[strum(to_string = "it read this spelling of use-spot as no-spot; now it means spot")]
    WishSpelling,
    #[strum(to_string = "it took a value that it could not read for a no; now it stops the replacements")]
    UnreadableTag,
    #[strum(to_string = "it replaced nodes unless not-terminate was exactly true; now this spelling keeps them too")]
    NotTerminateSpelling,
    #[strum(to_string = "it replaced control-plane nodes; now that takes --manage-control-plane")]
    ControlPlane,
    #[strum(to_string = "it replaced the nodes of instance-manager's groups; now they get recommendation events only")]
    InstanceManager,
    #[strum(to_string = "a launch configuration named NAME-0 may be its copy, which has lost IMDSv2, gp3 throughput \
                         and tenancy; it is taken as yours, so recreate the original")]
    LossyCopy,
}

/// A group that has a record has made the move already.
pub fn differences<'a>(
    snapshot: &Snapshot,
    plans: impl Iterator<Item = &'a GroupDecision>,
    settings: &Settings,
    is_installed: bool,
) -> Vec<Difference> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for plan in plans.filter(|plan| !snapshot.records.contains_key(&plan.name)) {
        let Some(observed) = snapshot.groups.get(&plan.name) else { continue };
        let spared = plan.control_plane && !settings.manage_control_plane;
        for kind in kinds(&observed.group, &snapshot.cluster, spared) {
            found.entry(kind).or_default().push(plan.name.clone());
        }
    }
    for_its_users(found, is_installed)
}

/// Nothing, unless upstream is installed or seems to have made one of the launch configurations.
fn for_its_users(found: BTreeMap<Kind, Vec<GroupName>>, is_installed: bool) -> Vec<Difference> {
    if !is_installed && !found.contains_key(&Kind::LossyCopy) {
        return Vec::new();
    }
    found.into_iter().map(|(kind, groups)| Difference { message: kind.to_string(), groups }).collect()
}

fn kinds(group: &Group, cluster: &str, spared_control_plane: bool) -> Vec<Kind> {
    let Some(policy) = Policy::from_tags(&group.tags) else { return Vec::new() };
    let policy = policy.ok();
    let is = |key: &str, value: &str| group.tags.get(key).is_some_and(|found| found == value);
    let purpose = Purpose::from_tags(&group.tags);
    let is_live =
        policy.is_some() && !spared_control_plane && matches!(purpose, Purpose::Workers | Purpose::ControlPlane);
    let configuration = match &group.launch {
        Launch::Plain(Source::Configuration(name)) if is("KubernetesCluster", cluster) => name,
        Launch::Plain(Source::Configuration(_)) => return Vec::from_iter(is_live.then_some(Kind::OtherClusterTag)),
        _ => return Vec::from_iter(is_live.then_some(Kind::Template)),
    };
    let (wants_spot, keeps_nodes) =
        policy.as_ref().map_or((false, false), |it| (it.wish == Market::Spot, it.not_terminate));
    let kinds = [
        (wants_spot && !is(TAG, "use-spot"), Kind::WishSpelling),
        (policy.is_none(), Kind::UnreadableTag),
        (keeps_nodes && !is(&format!("{TAG}/not-terminate"), "true"), Kind::NotTerminateSpelling),
        (spared_control_plane, Kind::ControlPlane),
        (purpose == Purpose::InstanceManager, Kind::InstanceManager),
        (configuration.ends_with("-0") && CopyName::parse(configuration).is_none(), Kind::LossyCopy),
    ];
    kinds.into_iter().filter_map(|(holds, kind)| holds.then_some(kind)).collect()
}

pub fn write(differences: &[Difference], page: &mut Page) {
    if differences.is_empty() {
        return;
    }
    page.line(STRONG, "If you come from keikoproj/minion-manager");
    for Difference { message, groups } in differences {
        page.line(PLAIN, format_args!("  {}: {message}", some_of(groups)));
    }
    page.line(FAINT, "  It also ignored all but the region's first 100 groups. See docs/from-upstream.md.").blank();
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{GroupTraits, TemplateRef, Version};

    fn kinds_of(source: &Source, tags: &[(&str, &str)], spared: bool) -> Vec<Kind> {
        let tags = [("KubernetesCluster", "prod"), (TAG, "use-spot")].iter().chain(tags);
        let group = Group {
            name: "nodes".into(),
            tags: Arc::new(tags.map(|&(key, value)| (key.into(), value.into())).collect()),
            min: 0,
            desired: 0,
            max: 0,
            zones: Arc::default(),
            launch: Launch::Plain(source.clone()),
            members: Vec::new(),
            traits: GroupTraits::default(),
        };
        kinds(&group, "prod", spared)
    }

    #[test]
    fn only_a_cluster_with_traces_of_upstream_gets_the_advice() {
        let told = |kinds: &[Kind], is_installed| {
            for_its_users(kinds.iter().map(|&kind| (kind, vec!["nodes".into()])).collect(), is_installed).len()
        };
        assert_eq!(told(&[Kind::Template], false), 0);
        assert_eq!(told(&[Kind::Template], true), 1);
        assert_eq!(told(&[Kind::Template, Kind::LossyCopy], false), 2);
    }

    #[test]
    fn each_difference_is_found_and_only_where_it_matters() {
        let (plain, lossy) = (Source::Configuration("nodes".into()), Source::Configuration("nodes-0".into()));
        let template = Source::Template(TemplateRef::new(None, "nodes", Version::Latest));
        let cases: [(&Source, &[_], bool, &[Kind]); 11] = [
            (&plain, &[], false, &[]),
            (&template, &[], false, &[Kind::Template]),
            (&template, &[], true, &[]),
            (&plain, &[], true, &[Kind::ControlPlane]),
            (&plain, &[("KubernetesCluster", "")], false, &[Kind::OtherClusterTag]),
            (&plain, &[(TAG, "USE-SPOT")], false, &[Kind::WishSpelling]),
            (&plain, &[(TAG, "NO-SPOT")], false, &[]),
            (&plain, &[(TAG, "spto")], false, &[Kind::UnreadableTag]),
            (&plain, &[("k8s-minion-manager/not-terminate", "yes")], false, &[Kind::NotTerminateSpelling]),
            (&plain, &[("instancegroups.keikoproj.io/InstanceGroup", "a")], false, &[Kind::InstanceManager]),
            (&lossy, &[], false, &[Kind::LossyCopy]),
        ];
        for (source, tags, spared, expected) in cases {
            assert_eq!(kinds_of(source, tags, spared), expected, "{source} {tags:?}");
        }
    }
}
