//! What nodes offer and pods request.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub(crate) const CPU: &str = "cpu";
pub(crate) const MEMORY: &str = "memory";
pub(crate) const PODS: &str = "pods";

/// Amounts by resource name, each in thousandths of its unit. What is not listed is zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources(Vec<(SmolStr, u64)>);

impl Resources {
    /// One core, one byte, one pod.
    pub const UNIT: u64 = 1000;

    pub fn get(&self, name: &str) -> u64 {
        self.iter().find(|(other, _)| *other == name).map_or(0, |(_, amount)| amount)
    }

    /// Those above zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn set(&mut self, name: &str, amount: u64) {
        match self.0.iter_mut().find(|(other, _)| other == name) {
            Some((_, present)) => *present = amount,
            None => self.0.push((name.into(), amount)),
        }
    }

    /// Combines each amount of `other` with ours, as by `u64::saturating_add` or `u64::max`.
    pub fn merge(&mut self, other: &Self, combine: fn(u64, u64) -> u64) {
        for (name, amount) in other.iter() {
            self.set(name, combine(self.get(name), amount));
        }
    }
}

impl<N: Into<SmolStr>> FromIterator<(N, u64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (N, u64)>>(amounts: I) -> Self {
        Self(amounts.into_iter().map(|(name, amount)| (name.into(), amount)).collect())
    }
}

/// Whether a device plugin or an operator announces it, some time after the kubelet has registered the node.
pub(crate) fn is_extended(resource: &str) -> bool {
    resource.contains('/')
}
