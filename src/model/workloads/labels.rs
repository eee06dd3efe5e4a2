//! Labels, and the selectors that pick pods, nodes and namespaces by them.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

/// A list, since a map of so few entries takes several times the memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels(Vec<(SmolStr, SmolStr)>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(other, _)| *other == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// With None, removes the label.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        self.0.retain(|(other, _)| other != key);
        self.0.extend(value.map(|value| (key.into(), value.into())));
    }
}

impl<K: Into<SmolStr>, V: Into<SmolStr>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Requirement {
    In(SmolStr, Vec<SmolStr>),
    NotIn(SmolStr, Vec<SmolStr>),
    Exists(SmolStr),
    DoesNotExist(SmolStr),
    Above(SmolStr, i64),
    Below(SmolStr, i64),
}

impl Requirement {
    pub fn equal(key: &str, value: &str) -> Self {
        Self::In(key.into(), vec![value.into()])
    }

    pub fn key(&self) -> &str {
        match self {
            Self::In(key, _) | Self::NotIn(key, _) | Self::Above(key, _) | Self::Below(key, _) => key,
            Self::Exists(key) | Self::DoesNotExist(key) => key,
        }
    }

    /// `value` is what the object has under this requirement's key.
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[SmolStr]| value.is_some_and(|value| values.iter().any(|it| it == value));
        let number = || value?.parse::<i64>().ok();
        match self {
            Self::In(_, values) => is_among(values),
            Self::NotIn(_, values) => !is_among(values),
            Self::Exists(_) => value.is_some(),
            Self::DoesNotExist(_) => value.is_none(),
            Self::Above(_, bound) => number().is_some_and(|number| number > *bound),
            Self::Below(_, bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

/// As `kubectl --selector` takes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::In(key, values) if values.len() == 1 => write!(f, "{key}={}", values.concat()),
            Self::In(key, values) => write!(f, "{key} in ({})", values.join(",")),
            Self::NotIn(key, values) => write!(f, "{key} notin ({})", values.join(",")),
            Self::Exists(key) => write!(f, "{key}"),
            Self::DoesNotExist(key) => write!(f, "!{key}"),
            Self::Above(key, bound) => write!(f, "{key}>{bound}"),
            Self::Below(key, bound) => write!(f, "{key}<{bound}"),
        }
    }
}

/// Requirements that must all hold. Without any it selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    pub fn of<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(labels.into_iter().map(|(key, value)| Requirement::equal(key, value)).collect())
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.accepts(labels.get(requirement.key())))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(",").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::{Requirement::*, *};

    #[test]
    fn requirements_are_judged_and_spelt_as_kubernetes_does() {
        let key = || SmolStr::from("size");
        for (requirement, text, [absent, three, word]) in [
            (Requirement::equal("size", "3"), "size=3", [false, true, false]),
            (In(key(), vec!["3".into(), "big".into()]), "size in (3,big)", [false, true, true]),
            (NotIn(key(), vec!["3".into()]), "size notin (3)", [true, false, true]),
            (Exists(key()), "size", [false, true, true]),
            (DoesNotExist(key()), "!size", [true, false, false]),
            (Above(key(), 2), "size>2", [false, true, false]),
            (Below(key(), 3), "size<3", [false, false, false]),
        ] {
            assert_eq!(requirement.to_string(), text);
            let accepted = [None, Some("3"), Some("big")].map(|value| requirement.accepts(value));
            assert_eq!(accepted, [absent, three, word], "{text}");
        }
    }
}
