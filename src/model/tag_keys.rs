//! The keys of our optional tags, and the keys that were probably meant to be one of ours.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use strsim::osa_distance;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::{Expected, TAG, Tags, UnreadableTag, is_our_tag, parse_wish};

/// What may follow `k8s-minion-manager/` in the key of a group's tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum OptionalTag {
    NotTerminate,
    OnDemandBase,
    OnDemandPercent,
    MaxPrice,
    InstanceTypes,
    ExcludeTypes,
    RollOutdated,
    MaxSurge,
    FallbackAfter,
    CordonFirst,
    ReplaceProtected,
    Window,
    MaxAge,
}

/// More slips than this, and a key is taken for somebody else's.
const MOST_SLIPS: usize = 2;

const MAIN_TAG_MEANT: Expected = "there is no such tag; did you mean k8s-minion-manager?";
const MAIN_TAG_MISSING: Expected = "it has no effect without the tag k8s-minion-manager=use-spot or no-spot";

impl OptionalTag {
    fn did_you_mean(self) -> Expected {
        static QUESTIONS: LazyLock<BTreeMap<OptionalTag, String>> = LazyLock::new(|| {
            OptionalTag::iter().map(|tag| (tag, format!("there is no such tag; did you mean {TAG}/{tag}?"))).collect()
        });
        &QUESTIONS[&self]
    }

    /// The tag whose name is a few slips away from `name`, or part of it, as in `do-not-terminate`.
    fn nearest(name: &str) -> Option<Self> {
        let name = letters(name);
        let slips = |tag: Self| {
            let own = letters(&tag.to_string());
            if name.contains(&own) { 0 } else { osa_distance(&name, &own) }
        };
        Self::iter().min_by_key(|tag| slips(*tag)).filter(|tag| slips(*tag) <= MOST_SLIPS + 1)
    }
}

/// What to say of an optional tag whose name we do not know.
pub(super) fn no_such_tag(name: &str) -> Expected {
    static ALL: LazyLock<String> = LazyLock::new(|| {
        format!("there is no such tag; after {TAG}/, expected one of {}", OptionalTag::iter().join(", "))
    });
    OptionalTag::nearest(name).map_or(ALL.as_str(), OptionalTag::did_you_mean)
}

/// The tags that look meant for us and have no effect: misspelt keys, and optional tags without the main one.
pub(crate) fn near_misses(tags: &Tags) -> impl Iterator<Item = UnreadableTag> {
    let has_main_tag = tags.contains_key(TAG);
    tags.iter().filter_map(move |(key, value)| {
        let expected =
            if is_our_tag(key) { (!has_main_tag).then_some(MAIN_TAG_MISSING) } else { probably_meant(key, value) }?;
        Some(UnreadableTag { key: key.clone(), value: value.clone(), expected })
    })
}

fn probably_meant(key: &str, value: &str) -> Option<Expected> {
    // A whole `key=value` is easily pasted into the field for the key.
    let (key, value) = key.split_once('=').unwrap_or((key, value));
    let typed = letters(key);
    let (head, tail) = key.split_once('/').map_or((typed.clone(), None), |(head, tail)| (letters(head), Some(tail)));
    let has_short_name = head.trim_start_matches("k8s").starts_with("minion");
    // The one tag that is worth a false alarm, since overlooking it costs nodes.
    let is_bare = ["notterminate", "donotterminate"].contains(&typed.as_str());
    let is_reworded = has_short_name && tail.is_some_and(|tail| letters(tail).contains("termi"));
    if is_bare || is_reworded || (typed.contains("minion") && typed.ends_with("terminate")) {
        return Some(OptionalTag::NotTerminate.did_you_mean());
    }
    // Every tag of every group comes by at each pass. Two slips leave a third of our name whole.
    if !["mini", "onma", "nager"].iter().any(|third| typed.contains(third)) {
        return None;
    }
    let is_near = |typed: &str, meant: &str| osa_distance(typed, &letters(meant)) <= MOST_SLIPS;
    let prefixes = [TAG, "minion-manager", "k8s.io/minion-manager", "kubernetes-minion-manager"];
    let is_meant = |name: &str| prefixes.iter().any(|prefix| is_near(&typed, &format!("{prefix}{name}")));
    if let Some(tag) = OptionalTag::iter().find(|tag| is_meant(&tag.to_string())) {
        return Some(tag.did_you_mean());
    }
    let may_be_main = is_meant("") || (has_short_name && tail.is_none());
    if is_near(&typed, TAG) || (may_be_main && parse_wish(value).is_ok()) {
        return Some(MAIN_TAG_MEANT);
    }
    let (prefix, name) = key.split_once(['/', '\\', ':', '.'])?;
    is_near(&letters(prefix), TAG).then(|| no_such_tag(name))
}

/// Without case and punctuation, in which most slips are made.
fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said_of(key: &str, value: &str) -> Option<Expected> {
        near_misses(&Tags::from([(key.into(), value.into())])).next().map(|miss| miss.expected)
    }

    #[test]
    fn a_near_miss_is_told_what_was_meant() {
        for key in
            ["K8s-Minion-Manager", "k8s-minion-manger", "k8s_minion_manager", "k8s-minion-manager ", "minion-manager"]
        {
            assert_eq!(said_of(key, "use-spot"), Some(MAIN_TAG_MEANT), "{key}");
        }
        for key in [
            "k8s-minion-manger/not-terminate",
            "k8s-minoin-manager/do-not-terminate",
            "k8s-minion-manager-not-terminate",
            "k8s_minion_manager/NotTerminate",
            "minion-manager/not-terminate",
            "not-terminate",
            "k8s-minion-mgr/not-terminate",
            "k8s-minion/not-terminate",
            "minion-manger/do-not-terminate",
            "minion-manager/never-terminate",
            "minion-manager/no-termination",
            "k8s-minion-mgr/not-termiante",
            "k8s-minion-manager-not-terminate=true",
        ] {
            assert_eq!(said_of(key, "true"), Some(OptionalTag::NotTerminate.did_you_mean()), "{key}");
        }
        assert_eq!(said_of("k8s-minion-manager=use-spot", ""), Some(MAIN_TAG_MEANT));
        assert_eq!(said_of("k8s-minion-mgr", "use-spot"), Some(MAIN_TAG_MEANT));
        assert_eq!(said_of("k8s-minion-manager/max-surge", "2"), Some(MAIN_TAG_MISSING));
    }

    #[test]
    fn other_peoples_tags_are_no_near_misses() {
        for key in [
            "kubernetes.io/cluster/minion-manager",
            "k8s.io/cluster-autoscaler/node-template/label/k8s-minion-manager/market",
            "instancemgr.keikoproj.io/instance-manager",
            "k8s-minion-manager-owner",
            "minion-manager",
            "manager",
            "janitor/do-not-terminate",
            "kubernetes.io/cluster/minion-terminal",
            "dominion.example.com/termination-date",
            "max-price",
        ] {
            assert_eq!(said_of(key, "true"), None, "{key}");
        }
    }
}
