//! The simulated world as the reconciler sees it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use super::{Cluster as SimCluster, Happening, State, World, faults::Api};
use crate::{
    model::{
        Blueprint, CloudWrite, CopyName, Fault, FaultKind, Group, GroupName, Hooks, Image, ImageId, InstanceId,
        InstanceType, LaunchFailure, Machine, Marking, NodeName, Nodes, Platform, Pod, PodId, Price, Product, Record,
        Revision, Source, Stored, TAG, Timestamp, TypeInfo, Uid, ZonePrices, tally,
    },
    reconcile::{Answers, Clock, Cloud, Cluster, Selection, Store},
};

impl World {
    fn read<T>(&self, api: Api, read: impl FnOnce(&mut State) -> T) -> Result<T, Fault> {
        let mut state = self.0.borrow_mut();
        state.admit(api)?;
        Ok(read(&mut state))
    }

    fn answer<K: Clone, V>(&self, api: Api, keys: &[K], read: impl Fn(&State, &K) -> Option<V>) -> Answers<K, V> {
        let admitted = self.0.borrow_mut().admit(api);
        let state = self.look();
        keys.iter().map(|key| (key.clone(), admitted.clone().map(|()| read(&state, key)))).collect()
    }

    fn price<V>(&self, products: &[Product], read: impl Fn(&State, &InstanceType) -> Option<V>) -> Answers<Product, V> {
        if self.look().faults.prices_unreachable {
            let unreachable = Fault::new(FaultKind::Transient, "prices cannot be read");
            return products.iter().map(|product| (product.clone(), Err(unreachable.clone()))).collect();
        }
        self.answer(Api::Aws, products, |state, product| read(state, &product.instance_type))
    }

    fn about_group<T: Default>(
        &self,
        name: &GroupName,
        read: impl FnOnce(&super::ScalingGroup) -> T,
    ) -> Result<T, Fault> {
        self.read(Api::Aws, |state| state.group(name.as_str()).map(read).unwrap_or_default())
    }
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        State::timestamp(self.look().now)
    }
}

impl Cloud for World {
    async fn groups(&self, which: Selection<'_>) -> Result<Vec<Group>, Fault> {
        self.read(Api::Aws, |state| {
            let named: Option<BTreeSet<_>> = match which {
                Selection::All => None,
                Selection::Named(names) => Some(names.iter().collect()),
            };
            let as_of = state.now - state.faults.rng.i64(0..=state.quirks.read_lag);
            let asked =
                state.groups.iter_mut().filter(|group| named.as_ref().is_none_or(|names| names.contains(&group.name)));
            let views = asked.filter_map(|group| {
                group.catch_up(as_of);
                group.views.front().map(|(_, view)| view)
            });
            views.filter(|view| named.is_some() || view.tags.contains_key(TAG)).cloned().collect()
        })
    }

    async fn machines(&self, instances: &[InstanceId]) -> Result<Vec<(InstanceId, Machine)>, Fault> {
        self.read(Api::Aws, |state| {
            let asked: HashSet<_> = instances.iter().collect();
            let listed =
                state.instances().filter(|i| i.launched + state.quirks.ec2_lag <= state.now && asked.contains(i.id()));
            let machine = |i: &super::Instance| Machine {
                market: i.market,
                platform: Platform::Linux,
                launched: State::timestamp(i.launched),
                alive: i.is_alive(),
            };
            listed.map(|instance| (instance.id().clone(), machine(instance))).collect()
        })
    }

    async fn blueprints(&self, sources: &[Source]) -> Answers<Source, Blueprint> {
        self.answer(Api::Aws, sources, |state, source| state.catalog.resolve(source).cloned())
    }

    async fn copies(&self) -> Result<Vec<Source>, Fault> {
        self.read(Api::Aws, |state| {
            let copies = state.catalog.sources.iter().filter(|(name, _)| CopyName::parse(name).is_some());
            copies.flat_map(|(_, versions)| versions).map(|copy| copy.source.clone()).collect()
        })
    }

    async fn images(&self, images: &[ImageId]) -> Answers<ImageId, Image> {
        self.answer(Api::Aws, images, |_, _| Some(Image { architecture: "x86_64".into(), platform: Platform::Linux }))
    }

    async fn instance_types(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeInfo> {
        self.answer(Api::Aws, types, |state, name| Some(state.catalog.types.get(name)?.0.clone()))
    }

    async fn spot_prices(&self, products: &[Product]) -> Answers<Product, ZonePrices> {
        self.price(products, |state, name| state.spot.prices.get(name).cloned())
    }

    async fn on_demand_prices(&self, products: &[Product]) -> Answers<Product, Price> {
        self.price(products, |state, name| Some(state.catalog.types.get(name)?.1))
    }

    async fn hooks(&self, group: &GroupName) -> Result<Hooks, Fault> {
        self.about_group(group, |group| group.hooks)
    }

    async fn refreshing(&self, group: &GroupName) -> Result<bool, Fault> {
        self.about_group(group, |group| group.refreshing)
    }

    async fn launch_failures(&self, group: &GroupName, since: Timestamp) -> Result<Vec<LaunchFailure>, Fault> {
        self.about_group(group, |group| group.failures.iter().filter(|failure| failure.at >= since).cloned().collect())
    }

    async fn write(&self, group: &GroupName, write: &CloudWrite) -> Result<(), Fault> {
        self.change().write(Api::Aws, |state| {
            state.tell(Happening::Writing(group.clone(), write.clone()));
            match (state.group_indices.get(group).copied(), write) {
                (None, CloudWrite::DeleteCopy(copy)) => state.delete_source(copy),
                (None, _) => Err(Fault::new(FaultKind::Outdated, "the group does not exist")),
                (Some(at), _) => {
                    state.apply(at, write)?;
                    state.tell(Happening::Written(group.clone(), write.clone()));
                    state.tick_group(at);
                    state.faults.crashed |= state.faults.crash_loop && !matches!(write, CloudWrite::EnsureCopy(_));
                    Ok(())
                }
            }
        })
    }
}

impl Cluster for World {
    async fn nodes(&self) -> Result<Arc<Nodes>, Fault> {
        self.read(Api::Kubernetes, |state| state.cluster.nodes.clone())
    }

    async fn own_node(&self) -> Option<NodeName> {
        self.look().cluster.own_node.clone()
    }

    async fn pods(&self, nodes: &[NodeName]) -> Answers<NodeName, Vec<Pod>> {
        self.answer(Api::Kubernetes, nodes, |state, node| Some(state.pods_of(node)))
    }

    async fn unscheduled(&self) -> Result<BTreeMap<Uid, u32>, Fault> {
        self.read(Api::Kubernetes, |state| tally(state.cluster.unscheduled()))
    }

    async fn attachments(&self) -> Result<BTreeMap<NodeName, u32>, Fault> {
        self.read(Api::Kubernetes, |state| state.cluster.attachments().map(|node| (node, 1)).collect())
    }

    async fn mark(&self, node: &NodeName, marking: Option<&Marking>) -> Result<(), Fault> {
        self.change().write(Api::Kubernetes, |state| {
            state.cluster.change_node(&SimCluster::instance_of(node), |node| node.marks = node.marks.with(marking));
            Ok(())
        })
    }

    async fn evict(&self, pod: &PodId) -> Result<(), Fault> {
        self.change().write(Api::Kubernetes, |state| state.evict(pod))
    }
}

impl Store for World {
    async fn records(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored)>, Fault> {
        self.read(Api::Kubernetes, |state| {
            let copy = |(name, stored): (&GroupName, &Stored)| (name.clone(), stored.clone());
            match which {
                Selection::All => state.records.iter().map(copy).collect(),
                Selection::Named(names) => {
                    names.iter().filter_map(|name| state.records.get_key_value(name)).map(copy).collect()
                }
            }
        })
    }

    async fn save(&self, group: &GroupName, record: &Record, revision: Option<&Revision>) -> Result<Revision, Fault> {
        self.0.borrow_mut().write(Api::Kubernetes, |state| {
            state.expect_revision(group, revision)?;
            let record = match state.serialises_records {
                true => Record::from_json(
                    &record.to_json().map_err(|error| Fault::new(FaultKind::Refused, error.to_string()))?,
                ),
                false => Ok(record.clone()),
            };
            let revision = Revision::from(state.faults.writes.to_string());
            state.records.insert(group.clone(), Stored { revision: revision.clone(), record });
            Ok(revision)
        })
    }

    async fn delete(&self, group: &GroupName, revision: &Revision) -> Result<(), Fault> {
        self.0.borrow_mut().write(Api::Kubernetes, |state| {
            state.expect_revision(group, Some(revision))?;
            state.records.remove(group);
            Ok(())
        })
    }
}

impl State {
    fn expect_revision(&self, group: &GroupName, revision: Option<&Revision>) -> Result<(), Fault> {
        match self.records.get(group).map(|stored| &stored.revision) == revision {
            true => Ok(()),
            false => Err(Fault::new(FaultKind::Outdated, "the record has changed")),
        }
    }
}
