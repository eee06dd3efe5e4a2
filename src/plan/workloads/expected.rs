//! What a new node will be like, before it is launched. Where that is open we hope for the best, since the real node is
//! judged again.

use crate::model::{
    InstanceType, Market, TypeInfo,
    workloads::{
        CPU, HOSTNAME, Host, INSTANCE_TYPE, MARKET_LABEL, MEMORY, Occupancy, PODS, Resources, WELL_KNOWN_MARKET_LABELS,
        market_label, market_named,
    },
};

const GPU: &str = "nvidia.com/gpu";

#[derive(Clone, Debug)]
pub struct Expectation<'a> {
    pub market: Market,
    pub old_type: &'a InstanceType,
    pub old_size: Option<&'a TypeInfo>,
    /// The types that the group may launch. Without any, the old node's.
    pub types: Vec<Launchable<'a>>,
    /// An earlier new node from the same launch settings.
    pub sample: Option<&'a Host>,
}

#[derive(Clone, Debug)]
pub struct Launchable<'a> {
    pub name: &'a InstanceType,
    pub size: Option<&'a TypeInfo>,
    /// How many of them take the old node's place.
    pub count: u32,
}

impl Expectation<'_> {
    /// For each type, the nodes that would come, with the old node's DaemonSet pods on them.
    pub(super) fn alternatives(&self, old: &Occupancy, labels_nodes: bool) -> Vec<Vec<Occupancy>> {
        let same = [Launchable { name: self.old_type, size: self.old_size, count: 1 }];
        let types = if self.types.is_empty() { &same[..] } else { &self.types };
        let node = |kind, index| Occupancy {
            host: self.host(&old.host, kind, &format!("new node {index}"), labels_nodes),
            tenants: old.tenants.iter().filter(|tenant| tenant.stays).cloned().collect(),
        };
        types.iter().map(|kind| (0..kind.count).map(|index| node(kind, index)).collect()).collect()
    }

    fn host(&self, old: &Host, kind: &Launchable<'_>, name: &str, labels_nodes: bool) -> Host {
        let model = self.sample.unwrap_or(old);
        let model_type = model.labels.get(INSTANCE_TYPE).unwrap_or(self.old_type.as_str());
        // The sample's zone, and its type if that differed, were a matter of luck.
        let had_other_type = model_type != kind.name.as_str() && model_type != self.old_type.as_str();
        let labels = model.labels.iter().map(|(key, value)| {
            let by_luck = had_other_type || key.ends_with("/zone") || key.ends_with("/zone-id");
            let value = old.labels.get(key).filter(|_| by_luck).unwrap_or(value);
            let names_node = key == HOSTNAME || value == model.name.as_str() || value == old.name.as_str();
            match value {
                _ if names_node => (key, name),
                _ if value == self.old_type.as_str() || value == model_type => (key, kind.name.as_str()),
                _ if self.sample.is_none() && self.leaves_on_demand(key, value) => (key, market_label(Market::Spot)),
                _ => (key, value),
            }
        });
        let mut host = Host {
            name: name.into(),
            labels: labels.collect(),
            taints: self.sample.map(|sample| sample.taints.clone()).unwrap_or_default(),
            allocatable: match (self.old_size, kind.size) {
                _ if model_type == kind.name.as_str() => model.allocatable.clone(),
                (Some(from), Some(to)) => resized(&old.allocatable, from, to),
                _ => old.allocatable.clone(),
            },
            open: true,
            kept_by: None,
        };
        host.labels.set(MARKET_LABEL, labels_nodes.then(|| market_label(self.market)));
        host
    }

    /// Even if user data would set the label again, a pod that selects it means to keep off spot.
    fn leaves_on_demand(&self, key: &str, value: &str) -> bool {
        self.market == Market::Spot
            && WELL_KNOWN_MARKET_LABELS.contains(&key)
            && market_named(value) == Some(Market::OnDemand)
    }
}

/// What the kubelet holds back grows with the type, but less than in proportion. We take the kinder of both readings.
fn resized(allocatable: &Resources, from: &TypeInfo, to: &TypeInfo) -> Resources {
    let mut resized = allocatable.clone();
    let mut scale = |name, from: u64, to: u64, unit: u64| {
        let had = allocatable.get(name);
        let in_proportion = u128::from(had) * u128::from(to) / u128::from(from.max(1));
        let by_difference = had.saturating_add(to.saturating_mul(unit)).saturating_sub(from.saturating_mul(unit));
        resized.set(name, by_difference.max(in_proportion.try_into().unwrap_or(u64::MAX)));
    };
    scale(CPU, from.vcpus.into(), to.vcpus.into(), Resources::UNIT);
    scale(MEMORY, from.memory_mib, to.memory_mib, Resources::UNIT << 20);
    scale(GPU, from.gpus.into(), to.gpus.into(), Resources::UNIT);
    // Any other limit was set by the owner, and holds for every type.
    if allocatable.get(PODS) == u64::from(from.pods) * Resources::UNIT {
        resized.set(PODS, u64::from(to.pods) * Resources::UNIT);
    }
    resized
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::workloads::ZONE,
        plan::workloads::fixtures::{GIB, host},
    };

    fn size(vcpus: u32, gib: u64, pods: u32) -> TypeInfo {
        TypeInfo { architectures: Vec::new(), vcpus, memory_mib: gib * 1024, gpus: 0, pods }
    }

    fn expect(old: &Host, sample: Option<&Host>, launched: &str, labels_nodes: bool) -> Host {
        let (old_type, name) = ("m5.large".into(), launched.into());
        let expectation =
            Expectation { market: Market::Spot, old_type: &old_type, old_size: None, types: vec![], sample };
        expectation.host(old, &Launchable { name: &name, size: None, count: 1 }, "new", labels_nodes)
    }

    #[test]
    fn the_new_node_is_the_old_one_under_another_name_type_and_market() {
        let labels = [(INSTANCE_TYPE, "m5.large"), ("lifecycle", "OnDemand"), ("pool", "edge"), ("disk/node", "old")];
        let new = expect(&host("old", &labels), None, "c5.large", true);
        let values =
            [HOSTNAME, INSTANCE_TYPE, "lifecycle", "pool", "disk/node", MARKET_LABEL].map(|key| new.labels.get(key));
        assert_eq!(values, ["new", "c5.large", "spot", "edge", "new", "spot"].map(Some));
        assert_eq!(
            expect(&host("old", &[(MARKET_LABEL, "on-demand")]), None, "m5.large", false).labels.get(MARKET_LABEL),
            None
        );
    }

    #[test]
    fn a_sample_shows_what_new_nodes_lack_but_not_their_zone_or_type() {
        let old = host("old", &[(INSTANCE_TYPE, "m5.large"), (ZONE, "a"), ("family", "m5"), ("licence", "yes")]);
        let sample = host("seen", &[(INSTANCE_TYPE, "m5a.large"), (ZONE, "b"), ("family", "m5a")]);
        for (launched, family) in [("m5.large", "m5"), ("m5a.large", "m5a")] {
            let new = expect(&old, Some(&sample), launched, false);
            let values = [HOSTNAME, INSTANCE_TYPE, ZONE, "family", "licence"].map(|key| new.labels.get(key));
            assert_eq!(values, [Some("new"), Some(launched), Some("a"), Some(family), None]);
        }
    }

    #[test]
    fn room_follows_the_size_of_the_type() {
        let allocatable = Resources::from_iter([(CPU, 1900), (MEMORY, 7 * GIB), (PODS, 29_000)]);
        for (from, to, expected) in [
            (size(2, 8, 29), size(2, 4, 17), [1900, 7 * GIB / 2, 17_000]),
            (size(2, 8, 29), size(4, 16, 58), [3900, 15 * GIB, 58_000]),
            (size(2, 8, 35), size(2, 8, 17), [1900, 7 * GIB, 29_000]),
        ] {
            let resized = resized(&allocatable, &from, &to);
            assert_eq!([CPU, MEMORY, PODS].map(|name| resized.get(name)), expected);
        }
    }
}
