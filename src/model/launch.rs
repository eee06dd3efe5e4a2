//! What a group launches from. These types are stored in the record, so their serialised form is part of its format.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{ImageId, InstanceType, Price};

/// How the names of our copies begin.
pub const COPY_PREFIX: &str = "minion-manager-";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Launch {
    /// A launch configuration or a launch template, by itself.
    Plain(Source),
    Mixed(MixedPolicy),
}

impl Launch {
    pub(crate) fn has_weights(&self) -> bool {
        self.mixed().is_some_and(|policy| policy.overrides.iter().any(|entry| entry.weight > Some(1)))
    }

    pub fn source(&self) -> Source {
        match self {
            Self::Plain(source) => source.clone(),
            Self::Mixed(policy) => Source::Template(policy.template.clone()),
        }
    }

    pub fn mixed(&self) -> Option<&MixedPolicy> {
        match self {
            Self::Plain(_) => None,
            Self::Mixed(policy) => Some(policy),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Plain(Source::Configuration(_)) => "configuration",
            Self::Plain(Source::Template(_)) => "template",
            Self::Mixed(_) => "mixed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Configuration(SmolStr),
    Template(TemplateRef),
}

impl Source {
    pub fn name(&self) -> &SmolStr {
        match self {
            Self::Configuration(name) => name,
            Self::Template(template) => &template.name,
        }
    }

    /// Whether the same reference can come to mean something else.
    pub fn is_alias(&self) -> bool {
        matches!(self, Self::Template(TemplateRef { version: Version::Latest | Version::Default, .. }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TemplateRef {
    /// None for our copies, which are known by name before they exist.
    pub id: Option<SmolStr>,
    pub name: SmolStr,
    pub version: Version,
}

impl TemplateRef {
    pub fn new(id: Option<&str>, name: &str, version: Version) -> Self {
        let id = id.filter(|_| !name.starts_with(COPY_PREFIX)).map(SmolStr::from);
        Self { id, name: name.into(), version }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Version {
    Latest,
    Default,
    Number(u64),
}

impl FromStr for Version {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "$Latest" => Ok(Self::Latest),
            "$Default" | "" => Ok(Self::Default),
            number => number.parse().map(Self::Number),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MixedPolicy {
    pub template: TemplateRef,
    pub overrides: Arc<[Override]>,
    pub split: Split,
    pub max_price: Option<Price>,
    pub strategy: Strategy,
}

/// How AWS picks among a policy's types. We choose it for a policy that we make, and never change it afterwards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strategy {
    pub spot: Option<SmolStr>,
    pub pools: Option<u32>,
    pub on_demand: Option<SmolStr>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub instance_type: Option<InstanceType>,
    pub weight: Option<u32>,
    pub template: Option<TemplateRef>,
    pub image: Option<ImageId>,
    /// `InstanceRequirements` as request parameters (`VCpuCount.Min`), so that they can be put back whole.
    pub requirements: Option<BTreeMap<String, String>>,
}

impl Override {
    pub fn of(instance_type: InstanceType) -> Self {
        Self { instance_type: Some(instance_type), ..Self::default() }
    }
}

/// The on-demand part of a mixed group, in capacity units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub base: u32,
    /// Of the capacity above the base.
    pub percent: u32,
}

impl Split {
    pub const ALL_SPOT: Self = Self { base: 0, percent: 0 };
    pub const ALL_ON_DEMAND: Self = Self { base: 0, percent: 100 };

    /// AWS rounds in favour of on-demand.
    pub fn on_demand(self, desired: u32) -> u32 {
        let base = self.base.min(desired);
        base + (desired - base).saturating_mul(self.percent.min(100)).div_ceil(100)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("$Latest"),
            Self::Default => f.write_str("$Default"),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Configuration(name) => write!(f, "launch configuration {name}"),
            Self::Template(TemplateRef { name, version, .. }) => write!(f, "launch template {name} ({version})"),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on-demand base {} and {}% above it", self.base, self.percent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_rounds_towards_on_demand() {
        for (base, percent, desired, on_demand) in
            [(0, 1, 1, 1), (2, 0, 1, 1), (2, 25, 7, 4), (0, 50, 4, 2), (0, 0, 9, 0)]
        {
            assert_eq!(Split { base, percent }.on_demand(desired), on_demand);
        }
    }
}
