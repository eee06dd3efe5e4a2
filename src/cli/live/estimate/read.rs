//! The reads behind an estimate. They grow with pages and instance types, and not with groups.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::ensure;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use crate::{
    aws::{Aws, CallObserver},
    cli::live::names,
    model::{
        Exclusions, Facts, Fault, Group, GroupName, History, InstanceType, Observed, Product, SignedDuration, Snapshot,
        Timestamp, Wishes, ZonePrices, clusters_named, later,
    },
    money::estimate::{Account, weighted_means},
    plan::{
        commitments::Terms,
        stand_ins::{Needs, listed_entries, sift},
    },
    reconcile::{Answers, Cloud},
};

const PRICE_PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);
const HISTORIES_AT_ONCE: usize = 4;
const TICK: Duration = Duration::from_millis(100);

/// A line on standard error, if that is a terminal, until it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> anyhow::Result<Self> {
        let style = ProgressStyle::with_template("{spinner} Reading {msg} ({pos} calls, {elapsed})")?;
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(TICK);
        Ok(Self(bar.with_message("the credentials")))
    }

    pub fn counter(&self) -> CallObserver {
        let bar = self.0.downgrade();
        Arc::new(move |_, _, _| bar.upgrade().iter().for_each(|bar| bar.inc(1)))
    }

    fn reading(&self, what: &'static str) {
        self.0.set_message(what);
    }
}

pub async fn account(
    aws: &Aws,
    cluster: Option<&str>,
    excluded: &Exclusions,
    progress: Progress,
) -> anyhow::Result<Account> {
    let mut snapshot = Snapshot { cluster: cluster.unwrap_or_default().into(), ..Snapshot::default() };
    let mut faults = Vec::new();
    progress.reading("the groups");
    let groups = groups_of(aws, cluster).await?;

    progress.reading("their instances");
    let instances = groups.iter().flat_map(|group| &group.members).map(|member| member.id.clone()).collect_vec();
    snapshot.machines.extend(aws.machines(&instances).await?);

    progress.reading("their launch settings");
    let sources = groups.iter().filter(|group| group.traits.unreadable.is_none());
    let sources = sources.map(|group| group.launch.source()).sorted().dedup().collect_vec();
    learn(&mut snapshot.catalog.blueprints, aws.blueprints(&sources).await, &mut faults);

    progress.reading("prices");
    let products = groups.iter().flat_map(|group| products(&snapshot, group)).sorted().dedup().collect_vec();
    learn(&mut snapshot.catalog.on_demand_prices, aws.on_demand_prices(&products).await, &mut faults);
    learn(&mut snapshot.catalog.spot_prices, aws.spot_prices(&products).await, &mut faults);

    progress.reading("30 days of spot prices");
    let mean_spot_prices = mean_spot_prices(aws, &products, &mut faults).await;

    progress.reading("Reserved Instances and Savings Plans");
    let types = products.into_iter().map(|product| product.instance_type).dedup().collect_vec();
    let commitments = aws.commitments(&types).await.map(|read| read.in_force(Timestamp::now()));

    let observed = |group: Group| (group.name.clone(), Observed { group, fresh: true, history: History::default() });
    snapshot.groups = groups.into_iter().map(observed).collect();
    progress.reading("instance types");
    let stand_ins = stand_ins(aws, &snapshot, excluded, &mut faults).await;
    Ok(Account { region: aws.region().into(), snapshot, mean_spot_prices, stand_ins, commitments, faults })
}

async fn groups_of(aws: &Aws, cluster: Option<&str>) -> anyhow::Result<Vec<Group>> {
    let (mut groups, region) = (aws.every_group().await?, aws.region());
    if let Some(cluster) = cluster {
        let named = groups.iter().flat_map(|group| clusters_named(&group.tags));
        names::require_cluster(cluster, region, &named.map(|name| (name.into(), 1)).collect())?;
    }
    groups.retain(|group| clusters_named(&group.tags).any(|named| cluster.is_none_or(|cluster| cluster == named)));
    ensure!(!groups.is_empty(), "no group in {region} belongs to a Kubernetes cluster; check --region and --profile");
    Ok(groups)
}

/// What the group runs, and what would take its place.
fn products(snapshot: &Snapshot, group: &Group) -> BTreeSet<Product> {
    let terms = Terms::of(snapshot, group, false).ok().flatten();
    let running = group.members.iter().filter_map(|member| Some((member, snapshot.machines.get(&member.id)?.platform)));
    let products = running.flat_map(|(member, platform)| {
        let successor = terms.as_ref().map(|terms| terms.owners_type(&member.instance_type));
        let types = successor.into_iter().chain([&member.instance_type]);
        types.map(move |instance_type| Product { instance_type: instance_type.clone(), platform })
    });
    products.collect()
}

async fn mean_spot_prices(aws: &Aws, products: &[Product], faults: &mut Vec<Fault>) -> BTreeMap<Product, ZonePrices> {
    let now = Timestamp::now();
    let since = later(now, -PRICE_PERIOD);
    let read = async |product: &Product| {
        Ok((product.clone(), weighted_means(&aws.spot_history(product, since).await?, since, now)))
    };
    let answers: Vec<_> = stream::iter(products).map(read).buffered(HISTORIES_AT_ONCE).collect().await;
    answers.into_iter().filter_map(|answer| answer.map_err(|fault| faults.push(fault)).ok()).collect()
}

async fn stand_ins(
    aws: &impl Cloud,
    snapshot: &Snapshot,
    excluded: &Exclusions,
    faults: &mut Vec<Fault>,
) -> BTreeMap<GroupName, Vec<InstanceType>> {
    let groups = snapshot.groups.values().filter_map(|Observed { group, .. }| {
        let own = Terms::of(snapshot, group, false).ok()??.types.into_iter().next()?;
        Some((group, own, snapshot.catalog.blueprints.value(&group.launch.source())?))
    });
    let groups = groups.collect_vec();
    let (mut lookalikes, mut launches, mut images) = (Facts::default(), Facts::default(), Facts::default());
    let types = groups.iter().map(|(_, own, _)| own.clone()).unique().collect_vec();
    learn(&mut lookalikes, aws.lookalikes(&types).await, faults);
    let sources = groups.iter().map(|(.., blueprint)| blueprint.source.clone()).sorted().dedup().collect_vec();
    learn(&mut launches, aws.launch_demands(&sources).await, faults);
    let ids = groups.iter().filter_map(|(.., blueprint)| blueprint.image.clone()).unique().collect_vec();
    learn(&mut images, aws.image_demands(&ids).await, faults);
    let suitable = groups.iter().filter_map(|(group, own, blueprint)| {
        if listed_entries(&group.launch, blueprint).is_err() {
            return Some((group.name.clone(), Vec::new()));
        }
        let image = blueprint.image.as_ref().and_then(|id| images.value(id));
        let by_tag = Wishes::once_tagged(&group.tags).ok()?.excluded_types;
        let excluded = &[&by_tag, excluded];
        let needs = Needs { zones: &group.zones, launch: launches.value(&blueprint.source)?, image, excluded };
        Some((group.name.clone(), sift(lookalikes.value(own)?, needs).suitable))
    });
    suitable.collect()
}

fn learn<K: Ord, V>(facts: &mut Facts<K, V>, answers: Answers<K, V>, faults: &mut Vec<Fault>) {
    for (key, answer) in answers {
        faults.extend(answer.as_ref().err().cloned());
        facts.learn(key, answer, Timestamp::now(), SignedDuration::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        model::{Launch, Split},
        sim::{Shape, Simulation},
    };

    #[test]
    fn the_tag_and_the_flag_both_exclude_stand_ins() {
        let world = scene::world(&[("api", Shape::Template), ("web", Shape::Template)]);
        world.change().set_tag(1, "/exclude-types", Some("m6a"));
        scene::wait(&world, 60);
        let mut reconciler = scene::reconciler(&world);
        Simulation::finish(reconciler.forecast()).unwrap();
        let excluded = "m5a.large".parse().unwrap();
        let found = Simulation::finish(stand_ins(&world, reconciler.snapshot(), &excluded, &mut Vec::new()));
        let found = found.values().map(|types| types.iter().sorted().join(" ")).collect_vec();
        assert_eq!(found, ["m6a.large m6i.large", "m6i.large"]);
    }

    #[test]
    fn a_group_that_launches_the_cheapest_type_on_demand_has_no_stand_ins() {
        let world = scene::world(&[("web", Shape::Mixed(Split { base: 0, percent: 100 }))]);
        scene::wait(&world, 60);
        let mut reconciler = scene::reconciler(&world);
        Simulation::finish(reconciler.forecast()).unwrap();
        let mut snapshot = reconciler.snapshot().clone();
        for observed in snapshot.groups.values_mut() {
            if let Launch::Mixed(policy) = &mut observed.group.launch {
                policy.strategy.on_demand = Some("lowest-price".into());
            }
        }
        let found = Simulation::finish(stand_ins(&world, &snapshot, &Exclusions::default(), &mut Vec::new()));
        assert_eq!(found.values().map(Vec::len).collect_vec(), [0]);
    }
}
