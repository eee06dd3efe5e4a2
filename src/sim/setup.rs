//! Setting the scene: a price list, and groups as owners have them.

use std::{collections::VecDeque, sync::Arc};

use rust_decimal::Decimal;

use super::{ScalingGroup, Seconds, State, region::Scaling};
use crate::model::{
    Blueprint, Digest, GroupTraits, Hooks, InstanceType, Launch, Lifecycle, MixedPolicy, Override, Price, Purchase,
    Source, Split, Strategy, TAG, TemplateRef, TypeInfo, Version, Zone,
};

pub const CLUSTER: &str = "simulated";

/// How long the first instances have been running.
const AGE: Seconds = 86_400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Configuration,
    Template,
    Mixed(Split),
}

#[derive(Clone, Debug)]
pub struct GroupSpec {
    pub name: String,
    pub shape: Shape,
    /// With weights, for a mixed policy. A plain group has the first.
    pub types: Vec<(InstanceType, Option<u32>)>,
    pub zones: Vec<Zone>,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    /// How the owner's configuration or template buys.
    pub purchase: Purchase,
    pub tags: Vec<(String, String)>,
    pub traits: GroupTraits,
}

impl GroupSpec {
    /// An untagged group of on-demand m5.large in three zones, with room to grow.
    pub fn new(name: &str, shape: Shape, size: u32) -> Self {
        Self {
            name: name.into(),
            shape,
            types: vec![("m5.large".into(), None), ("m5a.large".into(), None)],
            zones: State::ZONES.map(Zone::from).to_vec(),
            min: 0,
            desired: size,
            max: size + 5,
            purchase: Purchase::OnDemand,
            tags: vec![("KubernetesCluster".into(), CLUSTER.into())],
            traits: GroupTraits::default(),
        }
    }

    /// `option` is empty for the wish, or such as `/max-surge`.
    pub fn tagged(mut self, option: &str, value: &str) -> Self {
        self.tags.push((format!("{TAG}{option}"), value.into()));
        self
    }
}

impl State {
    pub const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];

    /// A few common types, with spot at 35% of on-demand in every zone.
    pub fn stock_usual_types(&mut self) {
        let types = [
            ("m5.large", 960, 2, 8, "x86_64"),
            ("m5a.large", 860, 2, 8, "x86_64"),
            ("m6i.large", 960, 2, 8, "x86_64"),
            ("m6a.large", 864, 2, 8, "x86_64"),
            ("m6g.large", 770, 2, 8, "arm64"),
            ("m5.xlarge", 1920, 4, 16, "x86_64"),
            ("c5.large", 850, 2, 4, "x86_64"),
        ];
        for (name, price, vcpus, memory_gib, architecture) in types {
            let info = TypeInfo {
                architectures: vec![architecture.into()],
                vcpus,
                memory_mib: memory_gib * 1024,
                gpus: 0,
                pods: 29,
            };
            self.catalog.types.extend(Price::new(Decimal::new(price, 4)).map(|price| (name.into(), (info, price))));
        }
        self.set_spot_percent(35);
    }

    /// Sets every spot price to this percentage of on-demand.
    pub fn set_spot_percent(&mut self, percent: u32) {
        let listed: Vec<_> = self.catalog.types.iter().map(|(name, (_, price))| (name.clone(), *price)).collect();
        for (name, on_demand) in listed {
            let Some(price) = Price::new(on_demand.dollars() * Decimal::new(percent.into(), 2)) else { continue };
            Self::ZONES.iter().for_each(|zone| self.set_spot_price(&name, &(*zone).into(), price));
        }
    }

    /// Adds a group whose instances, as far as they can be launched, are Ready nodes. Returns its index.
    pub fn add_group(&mut self, spec: GroupSpec) -> usize {
        let template = |version| TemplateRef::new(Some(&format!("lt-{}", spec.name)), &spec.name, version);
        let (source, launch) = match spec.shape {
            Shape::Configuration => (Source::Configuration(spec.name.as_str().into()), None),
            Shape::Template => (
                Source::Template(template(Version::Number(1))),
                Some(Launch::Plain(Source::Template(template(Version::Latest)))),
            ),
            Shape::Mixed(split) => {
                let overrides = spec
                    .types
                    .iter()
                    .map(|(name, weight)| Override { weight: *weight, ..Override::of(name.clone()) })
                    .collect();
                let policy = MixedPolicy {
                    template: template(Version::Latest),
                    overrides,
                    split,
                    max_price: None,
                    strategy: Strategy::default(),
                };
                (Source::Template(template(Version::Number(1))), Some(Launch::Mixed(policy)))
            }
        };
        let launch = launch.unwrap_or_else(|| Launch::Plain(source.clone()));
        let blueprint = Blueprint {
            instance_type: spec.types.first().map(|(name, _)| name.clone()),
            image: Some("ami-1".into()),
            purchase: spec.purchase,
            reserved: false,
            content: Digest::of([spec.name.as_str()]),
            exact: Digest::of([spec.name.as_str()]),
            origin: None,
            source,
        };
        self.catalog.sources.insert(spec.name.as_str().into(), vec![blueprint]);
        self.groups.push(ScalingGroup {
            name: spec.name.into(),
            tags: Arc::new(spec.tags.into_iter().map(|(key, value)| (key.into(), value.into())).collect()),
            min: spec.min,
            desired: spec.desired,
            max: spec.max,
            zones: spec.zones.into(),
            declared: launch.clone(),
            launch,
            traits: spec.traits,
            hooks: Hooks::default(),
            refreshing: false,
            rebalances_zones: false,
            nodes_join: true,
            ours_launch: true,
            ours_join: true,
            instances: Vec::new(),
            failures: Vec::new(),
            scaling: Scaling::default(),
            views: VecDeque::new(),
        });
        let at = self.groups.len() - 1;
        self.group_indices.insert(self.groups[at].name.clone(), at);
        self.populate(at);
        at
    }

    fn populate(&mut self, at: usize) {
        let (now, witness) = (self.now, self.witness.take());
        self.now -= AGE;
        while self.groups[at].capacity(None) < self.groups[at].desired
            && self.launch(at, &self.zones_by_load(at)).is_ok()
        {
            let index = self.groups[at].instances.len() - 1;
            self.groups[at].instances[index].member.lifecycle = Lifecycle::InService;
            self.join(at, index);
        }
        (self.now, self.next_event, self.witness) = (now, now, witness);
    }
}
