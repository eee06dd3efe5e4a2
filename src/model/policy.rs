//! What a group's tags say: whose it is, what it is, and what the operator wants of it.

use itertools::Itertools;
use smol_str::SmolStr;

use super::{Amount, Expected, InstanceType, Market, Patience, Price, Tags, list_items, parse_price};

/// The tag that holds the wish, and the prefix of all our others.
pub const TAG: &str = "k8s-minion-manager";

/// AWS's limit on a mixed instances policy.
const MOST_TYPES: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub wish: Market,
    pub not_terminate: bool,
    pub on_demand_base: Option<u32>,
    pub on_demand_percent: Option<u32>,
    pub max_price: Option<Price>,
    /// Empty without the tag.
    pub instance_types: Vec<InstanceType>,
    pub roll_outdated: bool,
    pub max_surge: Option<Amount>,
    pub fallback_after: Option<Patience>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the tag {key} has the value {value:?}: {expected}")]
pub struct UnreadableTag {
    pub key: SmolStr,
    pub value: SmolStr,
    pub expected: Expected,
}

/// Whether `key` is the wish tag or one of its options.
pub fn is_our_tag(key: &str) -> bool {
    key == TAG || option_name(key).is_some()
}

/// What follows `k8s-minion-manager/` in a key, in its standard spelling.
pub(super) fn option_name(key: &str) -> Option<String> {
    let (prefix, rest) = key.trim().split_at_checked(TAG.len())?;
    let option = rest.strip_prefix(['/', ':', '.']).filter(|_| prefix.eq_ignore_ascii_case(TAG))?;
    Some(standard_spelling(option))
}

pub(super) fn standard_spelling(words: &str) -> String {
    words.trim().to_ascii_lowercase().replace(['_', ' '], "-")
}

pub fn parse_wish(text: &str) -> Result<Market, Expected> {
    let named = |text: &str| [Market::Spot, Market::OnDemand].into_iter().find(|wish| wish_name(*wish) == text);
    named(text).or_else(|| named(&standard_spelling(text))).ok_or("expected use-spot or no-spot")
}

pub fn wish_name(wish: Market) -> &'static str {
    match wish {
        Market::Spot => "use-spot",
        Market::OnDemand => "no-spot",
    }
}

pub(super) fn parse_cap(text: &str) -> Result<Price, Expected> {
    let price = parse_price(text)?;
    (price.dollars() >= rust_decimal::Decimal::new(1, 3)).then_some(price).ok_or("AWS takes no cap below 0.001")
}

pub(super) fn parse_types(text: &str) -> Result<Vec<InstanceType>, Expected> {
    let text = text.to_ascii_lowercase();
    let names: Vec<_> = list_items(&text).unique().collect();
    let is_type =
        |name: &&str| name.contains('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if !names.iter().all(is_type) {
        Err("expected auto, or instance types such as m6i.large, separated by commas, semicolons or spaces")
    } else if names.len() > MOST_TYPES {
        Err("AWS allows a group at most 40 instance types")
    } else {
        Ok(names.into_iter().map(InstanceType::from).collect())
    }
}

/// The clusters that a group's tags name, by any installer's convention.
pub fn clusters_named(tags: &Tags) -> impl Iterator<Item = &str> {
    tags.iter().filter_map(|(key, value)| match key.as_str() {
        "KubernetesCluster" | "eks:cluster-name" | "alpha.eksctl.io/cluster-name" => Some(value.trim()),
        key => key.strip_prefix("kubernetes.io/cluster/"),
    })
}

/// What a group's instances are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Workers,
    ManagedNodeGroup,
    /// keikoproj/instance-manager switches it, on our recommendation.
    InstanceManager,
    ControlPlane,
    /// Bastions and etcd.
    NotNodes,
}

impl Purpose {
    pub fn from_tags(tags: &Tags) -> Self {
        let has = |key: &str| tags.contains_key(key);
        let is_kops_non_worker = has("kops.k8s.io/instancegroup") && !has("k8s.io/role/node");
        if has("instancegroups.keikoproj.io/InstanceGroup") {
            Self::InstanceManager
        } else if has("k8s.io/role/bastion") || tags.get("kube-aws:role").is_some_and(|role| role == "etcd") {
            Self::NotNodes
        } else if is_kops_non_worker
            || has("k8s.io/role/control-plane")
            || has("k8s.io/role/master")
            || has("kubernetes.io/role/master")
        {
            Self::ControlPlane
        } else if has("eks:nodegroup-name") {
            Self::ManagedNodeGroup
        } else {
            Self::Workers
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(wish: &str, options: &[(&str, &str)]) -> Result<Policy, UnreadableTag> {
        let options = options.iter().map(|(key, value)| (format!("{TAG}/{key}").into(), (*value).into()));
        Policy::from_tags(&options.chain([(TAG.into(), wish.into())]).collect()).unwrap()
    }

    #[test]
    fn tags_as_people_type_them_read_like_clean_ones() {
        let clean = [("not-terminate", "true"), ("instance-types", "m5.large,c5.large"), ("on-demand-percent", "25")];
        let typed = [
            ("Not_Terminate", " YES "),
            ("instance-types", "M5.large; c5.large  m5.large,"),
            ("on-demand-percent", "25 %"),
        ];
        assert_eq!(read(" Use_Spot ", &typed), Ok(read("use-spot", &clean).unwrap()));
    }

    #[test]
    fn an_unreadable_tag_is_quoted() {
        assert_eq!(
            read("use-sopt", &[]).unwrap_err().to_string(),
            r#"the tag k8s-minion-manager has the value "use-sopt": expected use-spot or no-spot"#
        );
        for option in [
            ("not-terminate", "ture"),
            ("not-terminat", "true"),
            ("on-demand-base", "-1"),
            ("on-demand-percent", "101"),
            ("max-price", "0.0001"),
            ("instance-types", "m5.*"),
            ("max-surge", "0"),
            ("fallback-after", "5"),
        ] {
            assert_eq!(read("use-spot", &[option]).unwrap_err().value, option.1);
        }
        assert!(read("use-spot", &[("not-terminate", "true"), ("not_terminate", "false")]).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn any_text_is_read_or_quoted(
            key in "not-terminate|on-demand-(base|percent)|max-(price|surge)|instance-types|fallback-after|\\PC{0,30}",
            value in "\\PC{0,60}|[-+$0-9.,%_ehms ]{0,40}",
        ) {
            if let Err(unreadable) = read("use-spot", &[(&key, &value)]) {
                prop_assert_eq!(unreadable.value, value);
            }
        }
    }
}
