//! The simulated world as the reconciler sees it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use super::{Cluster as SimCluster, Happening, Seconds, State, World, trouble::Call};
use crate::{
    model::{
        Ability, Annex, Answer, Blueprint, CloudWrite, Commitments, CopyName, ExtrasByNode, Fault, FaultKind, Group,
        GroupName, Hooks, Image, ImageDemands, ImageId, InstanceId, InstanceType, LaunchDemands, LaunchFailure,
        Lookalikes, Machine, Marking, NodeExtras, NodeName, Nodes, Platform, Pod, PodId, Price, Product, Record,
        ReplaceRequest, Revision, Source, Stored, StoredRequests, TAG, Timestamp, TypeDetails, TypeInfo, Uid,
        ZonePrices, tally, workloads,
    },
    reconcile::{Answers, Clock, Cloud, Cluster, Selection, Store},
};

impl World {
    pub(super) async fn read<T>(&self, call: Call, read: impl FnOnce(&mut State) -> T) -> Result<T, Fault> {
        self.call(call, None, |state| Ok(read(state))).await
    }

    pub(super) async fn answer<K: Clone, V>(
        &self,
        call: Call,
        keys: &[K],
        read: impl Fn(&State, &K) -> Option<V>,
    ) -> Answers<K, V> {
        let answers = self.read(call, |state| keys.iter().map(|key| (key.clone(), Ok(read(state, key)))).collect());
        answers.await.unwrap_or_else(|fault| unanswered(keys, &fault))
    }

    /// A write that the world answers when time next moves.
    pub(super) async fn alter<T>(
        &self,
        call: Call,
        group: Option<&GroupName>,
        write: impl FnOnce(&mut State) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let serve = |state: &mut State| {
            state.next_event = state.now;
            state.write(write)
        };
        self.call(call, group, serve).await
    }

    async fn price<V>(
        &self,
        products: &[Product],
        read: impl Fn(&State, &InstanceType) -> Option<V>,
    ) -> Answers<Product, V> {
        if self.look().faults.prices_unreachable {
            return unanswered(products, &Fault::new(FaultKind::Transient, "prices cannot be read"));
        }
        self.answer(Call::Prices, products, |state, product| read(state, &product.instance_type)).await
    }

    async fn about_group<T: Default>(
        &self,
        name: &GroupName,
        read: impl FnOnce(&super::ScalingGroup) -> T,
    ) -> Result<T, Fault> {
        let serve = |state: &mut State| Ok(state.group(name.as_str()).map(read).unwrap_or_default());
        self.call(Call::GroupDetails, Some(name), serve).await
    }
}

fn unanswered<K: Clone, V>(keys: &[K], fault: &Fault) -> Answers<K, V> {
    keys.iter().map(|key| (key.clone(), Err(fault.clone()))).collect()
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        State::timestamp(self.look().now)
    }

    async fn sleep_until(&self, time: Timestamp) {
        let time = time.duration_since(State::timestamp(0));
        self.sleep(time.as_secs() + Seconds::from(time.subsec_nanos() > 0)).await;
    }
}

impl Cloud for World {
    async fn groups(&self, which: Selection<'_>) -> Result<Vec<Group>, Fault> {
        self.read(Call::Groups, |state| {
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
        .await
    }

    async fn machines(&self, instances: &[InstanceId]) -> Result<Vec<(InstanceId, Machine)>, Fault> {
        self.read(Call::Instances, |state| {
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
        .await
    }

    async fn blueprints(&self, sources: &[Source]) -> Answers<Source, Blueprint> {
        self.answer(Call::Catalog, sources, |state, source| state.catalog.resolve(source).cloned()).await
    }

    async fn copies(&self) -> Result<Vec<Source>, Fault> {
        self.read(Call::Catalog, |state| {
            let copies = state.catalog.sources.iter().filter(|(name, _)| CopyName::parse(name).is_some());
            copies.flat_map(|(_, versions)| versions).map(|copy| copy.source.clone()).collect()
        })
        .await
    }

    async fn images(&self, images: &[ImageId]) -> Answers<ImageId, Image> {
        self.answer(Call::Catalog, images, |_, _| {
            Some(Image { architecture: "x86_64".into(), platform: Platform::Linux })
        })
        .await
    }

    async fn instance_types(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeInfo> {
        self.answer(Call::Catalog, types, |state, name| Some(state.catalog.types.get(name)?.0.clone())).await
    }

    async fn type_details(&self, types: &[InstanceType]) -> Answers<InstanceType, TypeDetails> {
        self.answer(Call::Catalog, types, State::type_details).await
    }

    async fn lookalikes(&self, types: &[InstanceType]) -> Answers<InstanceType, Lookalikes> {
        self.answer(Call::Catalog, types, State::lookalikes).await
    }

    async fn launch_demands(&self, sources: &[Source]) -> Answers<Source, LaunchDemands> {
        self.answer(Call::Catalog, sources, |state, source| state.catalog.resolve(source).map(|_| LaunchDemands::new()))
            .await
    }

    async fn image_demands(&self, images: &[ImageId]) -> Answers<ImageId, ImageDemands> {
        let demands =
            ImageDemands { abilities: [Ability::Architecture("x86_64".into())].into(), ..ImageDemands::default() };
        self.answer(Call::Catalog, images, |_, _| Some(demands.clone())).await
    }

    async fn spot_prices(&self, products: &[Product]) -> Answers<Product, ZonePrices> {
        self.price(products, |state, name| state.spot.prices.get(name).cloned()).await
    }

    async fn on_demand_prices(&self, products: &[Product]) -> Answers<Product, Price> {
        self.price(products, |state, name| Some(state.catalog.types.get(name)?.1)).await
    }

    async fn hooks(&self, group: &GroupName) -> Result<Hooks, Fault> {
        self.about_group(group, |group| group.hooks).await
    }

    async fn refreshing(&self, group: &GroupName) -> Result<bool, Fault> {
        self.about_group(group, |group| group.refreshing).await
    }

    async fn launch_failures(&self, group: &GroupName, since: Timestamp) -> Result<Vec<LaunchFailure>, Fault> {
        self.about_group(group, |group| group.failures.iter().filter(|failure| failure.at >= since).cloned().collect())
            .await
    }

    async fn commitments(&self, _: &[InstanceType]) -> Result<Commitments, Fault> {
        let purchases = self.look().purchases.clone();
        match purchases {
            _ if purchases.unreadable => Err(Fault::new(FaultKind::Transient, "commitments cannot be read")),
            _ if purchases == Default::default() => Ok(Commitments::default()),
            _ => self.read(Call::Catalog, |state| state.commitments()).await,
        }
    }

    async fn write(&self, group: &GroupName, write: &CloudWrite) -> Result<(), Fault> {
        self.alter(Call::of(write), Some(group), |state| {
            state.tell(Happening::Writing(group.clone(), write.clone()));
            match (state.group_indices.get(group).copied(), write) {
                (None, CloudWrite::DeleteCopy(copy)) => state.delete_source(copy),
                (None, _) => Err(Fault::new(FaultKind::Outdated, "the group does not exist")),
                (Some(at), _) => {
                    let is_repeat = changes_nothing(&state.groups[at], write);
                    state.apply(at, write)?;
                    state.tell(Happening::Written(group.clone(), write.clone()));
                    state.tick_group(at);
                    state.faults.crashed |= state.faults.crash_loop && !is_repeat;
                    Ok(())
                }
            }
        })
        .await
    }
}

/// Of the writes that every new process repeats, since it cannot know whether they hold.
fn changes_nothing(group: &super::ScalingGroup, write: &CloudWrite) -> bool {
    match write {
        CloudWrite::EnsureCopy(_) => true,
        CloudWrite::Protect(ids) => group.instances.iter().all(|it| it.member.protected || !ids.contains(it.id())),
        _ => false,
    }
}

impl Cluster for World {
    async fn nodes(&self) -> Result<Arc<Nodes>, Fault> {
        self.read(Call::Nodes, |state| state.cluster.nodes.clone()).await
    }

    fn node_extras(&self) -> Arc<ExtrasByNode> {
        let requested = NodeExtras { replace: ReplaceRequest::Made, ..NodeExtras::default() };
        Arc::new(self.look().operator.to_replace.iter().map(|id| (id.clone(), requested)).collect())
    }

    async fn own_node(&self) -> Option<NodeName> {
        self.look().cluster.own_node.clone()
    }

    async fn pods(&self, nodes: &[NodeName]) -> Answers<NodeName, Vec<Pod>> {
        if self.look().faults.budgets_unreadable {
            return unanswered(nodes, &Fault::new(FaultKind::Transient, "disruption budgets cannot be read"));
        }
        self.answer(Call::Pods, nodes, |state, node| Some(state.pods_of(node))).await
    }

    async fn unscheduled(&self) -> Result<BTreeMap<Uid, u32>, Fault> {
        self.read(Call::Pods, |state| tally(state.cluster.unscheduled())).await
    }

    async fn attachments(&self) -> Result<BTreeMap<NodeName, u32>, Fault> {
        self.read(Call::Pods, |state| state.cluster.attachments().map(|node| (node, 1)).collect()).await
    }

    async fn occupancy(&self, node: &NodeName) -> Answer<workloads::Occupancy> {
        self.read(Call::Pods, |state| state.occupancy(node)).await
    }

    async fn hosts(&self) -> Answer<Vec<workloads::Host>> {
        self.read(Call::Pods, |state| Some(state.hosts())).await
    }

    async fn disk(&self, claim: &workloads::ClaimId) -> Answer<workloads::Disk> {
        self.read(Call::Pods, |state| state.disk(claim)).await
    }

    async fn attached(&self) -> Answer<workloads::Attached> {
        self.read(Call::Pods, |state| Some(state.attached())).await
    }

    async fn controller(&self, workload: &workloads::WorkloadId) -> Answer<workloads::Controller> {
        self.read(Call::Pods, |state| state.controller(workload)).await?
    }

    async fn replicas_of(
        &self,
        workload: &workloads::WorkloadId,
        _: &workloads::Selector,
    ) -> Answer<workloads::Replicas> {
        self.read(Call::Pods, |state| state.replicas(workload)).await
    }

    async fn mark(&self, node: &NodeName, marking: Option<&Marking>) -> Result<(), Fault> {
        self.alter(Call::Mark, None, |state| {
            state.cluster.change_node(&SimCluster::instance_of(node), |node| node.marks = node.marks.with(marking));
            Ok(())
        })
        .await
    }

    async fn evict(&self, pod: &PodId) -> Result<(), Fault> {
        self.alter(Call::Evict, None, |state| state.evict(pod)).await
    }
}

impl Store for World {
    async fn requests(&self) -> Result<StoredRequests, Fault> {
        self.read(Call::Records, |state| state.operator.stored.clone()).await
    }

    async fn records(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored)>, Fault> {
        Ok(self.records_with_annexes(which).await?.into_iter().map(|(name, stored, _)| (name, stored)).collect())
    }

    async fn records_with_annexes(&self, which: Selection<'_>) -> Result<Vec<(GroupName, Stored, Annex)>, Fault> {
        self.read(Call::Records, |state| {
            let copy = |(name, stored): (&GroupName, &Stored)| {
                (name.clone(), stored.clone(), state.annexes.get(name).cloned().unwrap_or_default())
            };
            match which {
                Selection::All => state.records.iter().map(copy).collect(),
                Selection::Named(names) => {
                    names.iter().filter_map(|name| state.records.get_key_value(name)).map(copy).collect()
                }
            }
        })
        .await
    }

    async fn save(&self, group: &GroupName, record: &Record, revision: Option<&Revision>) -> Result<Revision, Fault> {
        self.save_with_annex(group, record, &Annex::default(), revision).await
    }

    async fn save_with_annex(
        &self,
        group: &GroupName,
        record: &Record,
        annex: &Annex,
        revision: Option<&Revision>,
    ) -> Result<Revision, Fault> {
        let save = |state: &mut State| {
            state.expect_revision(group, revision)?;
            let (record, annex) = match state.serialises_records {
                true => Annex::unpack(annex.pack(record)?),
                false => (Ok(record.clone()), annex.clone()),
            };
            let revision = Revision::from(state.faults.writes.to_string());
            state.records.insert(group.clone(), Stored { revision: revision.clone(), record });
            state.annexes.insert(group.clone(), annex);
            Ok(revision)
        };
        self.call(Call::Save, Some(group), |state| state.write(save)).await
    }

    async fn delete(&self, group: &GroupName, revision: &Revision) -> Result<(), Fault> {
        let delete = |state: &mut State| {
            state.expect_revision(group, Some(revision))?;
            state.records.remove(group);
            state.annexes.remove(group);
            Ok(())
        };
        self.call(Call::Save, Some(group), |state| state.write(delete)).await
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
