//! `--as-if`: tags that a group does not have, to plan with.

use std::collections::BTreeMap;

use anyhow::ensure;

use crate::{
    cli::live::{names, target::parse_group},
    model::{Expected, GroupName, OptionalTag, TAG, Tags, Wishes, parse_wish},
    reconcile::Cloud,
};

const FORMS: Expected = "expected GROUP=use-spot, GROUP=no-spot or GROUP/TAG=VALUE, where * stands for all groups";

#[derive(Clone, Debug, PartialEq)]
pub struct Supposition {
    /// None for all the cluster's groups.
    group: Option<GroupName>,
    key: String,
    value: String,
}

/// A group's name may itself hold `=` and `/`, and no value of ours holds `=`.
pub fn parse(text: &str) -> Result<Supposition, String> {
    let (subject, value) = text.rsplit_once('=').ok_or(FORMS)?;
    let is_wish = parse_wish(value).is_ok();
    let (group, key) = match subject.rsplit_once('/').filter(|(_, tag)| !is_wish || tag.parse::<OptionalTag>().is_ok())
    {
        // The key may be given in full.
        Some((group, tag)) => (group.strip_suffix(&format!("/{TAG}")).unwrap_or(group), format!("{TAG}/{tag}")),
        None => (subject, TAG.into()),
    };
    let tags = Tags::from([(TAG.into(), "use-spot".into()), (key.as_str().into(), value.into())]);
    let mistake =
        Wishes::from_tags(&tags).and_then(|wishes| wishes.map_or_else(Some, |it| it.unreadable.into_iter().next()));
    if let Some(mistake) = mistake {
        return Err(mistake.expected.into());
    }
    let group = Some(parse_group(group)?).filter(|group| group.as_str() != "*");
    Ok(Supposition { group, key, value: value.into() })
}

/// The tags to add to each group. One that names its group wins over one for all.
pub async fn resolve(
    cloud: &impl Cloud,
    cluster: &str,
    suppositions: &[Supposition],
) -> anyhow::Result<BTreeMap<GroupName, Tags>> {
    let mut added = BTreeMap::<GroupName, Tags>::new();
    if suppositions.is_empty() {
        return Ok(added);
    }
    let tagged: Vec<_> = names::tagged_groups(cloud, cluster).await?.into_iter().map(|group| group.name).collect();
    let mut all = tagged.clone();
    if suppositions.iter().any(|it| it.group.is_none() && it.key == TAG) {
        all.extend(cloud.untagged_groups(cluster).await?.into_iter().map(|group| group.name));
    }
    for group in suppositions.iter().filter_map(|it| it.group.as_ref()) {
        names::require_group(cloud, cluster, group, []).await?;
        all.push(group.clone());
    }
    let (for_all, named): (Vec<_>, Vec<_>) = suppositions.iter().partition(|it| it.group.is_none());
    for Supposition { group, key, value } in for_all.into_iter().chain(named) {
        for group in if group.is_some() { group.as_slice() } else { &all } {
            added.entry(group.clone()).or_default().insert(key.into(), value.into());
        }
    }
    for (group, tags) in &added {
        let has_wish = tags.contains_key(TAG) || tagged.contains(group);
        ensure!(
            has_wish,
            "{group} has no {TAG} tag, without which the others do nothing; add --as-if {group}=use-spot"
        );
    }
    Ok(added)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        sim::{CLUSTER, Shape, Simulation},
    };

    #[test]
    fn a_name_may_hold_the_separators_and_a_bad_tag_is_refused() {
        let read = |text| {
            parse(text).map(|it| format!("{:?} {} {}", it.group.as_ref().map(GroupName::as_str), it.key, it.value))
        };
        assert_eq!(read("a=b/c=use-spot").unwrap(), r#"Some("a=b/c") k8s-minion-manager use-spot"#);
        assert_eq!(read("*/max-surge=25%").unwrap(), "None k8s-minion-manager/max-surge 25%");
        assert_eq!(read("web/k8s-minion-manager/max-surge=2"), read("web/max-surge=2"));
        assert!(read("web/max-serge=2").unwrap_err().contains("did you mean"));
        assert!(read("web/max-surge=lots").unwrap_err().contains("a number"));
    }

    #[test]
    fn a_named_group_wins_over_all() {
        let world = scene::world(&[("db", Shape::Template), ("web", Shape::Template)]);
        let given = ["db/max-surge=1", "*/max-surge=3"].map(|text| parse(text).unwrap());
        let added = Simulation::finish(resolve(&world, CLUSTER, &given)).unwrap();
        assert_eq!(added.values().flat_map(Tags::values).collect::<Vec<_>>(), ["1", "3"]);
    }
}
