//! Reading what the planner asks for, until it asks for nothing more.

use futures_util::{
    StreamExt,
    future::{join, join3, join4},
    stream,
};

use super::{Answers, CONCURRENCY, Clock, Cloud, Cluster, Reconciler, Store};
use crate::{
    model::{Answer, Catalog, Facts, Fault, Need, Settings, SignedDuration, Snapshot, Timestamp, minutes},
    plan::Plan,
};

/// Each round asks only for what the last one revealed, and the longest such chain is far shorter. A plan that still
/// has needs is safe, since it treats them as unknown.
const MOST_ROUNDS: usize = 24;

/// What cannot change is read again this seldom, and only so that what is no longer used is forgotten.
const IMMUTABLE: SignedDuration = minutes(6 * 60);
/// List prices change a few times a year.
const ON_DEMAND_LIFETIME: SignedDuration = minutes(12 * 60);
/// The Pricing API may be out of reach for good, and each try costs a timeout.
const PRICE_RETRY: SignedDuration = minutes(1);
/// We know of every copy that we make or delete; this finds those of a process that overlapped with ours.
const COPIES_LIFETIME: SignedDuration = minutes(60);

/// How long the last good value serves while reads fail. Spot prices drift over hours; the rest hardly at all.
const SPOT_TRUST: SignedDuration = minutes(60);
const CATALOG_TRUST: SignedDuration = minutes(7 * 24 * 60);

type Planner = fn(&Snapshot, &Settings, Timestamp) -> Plan;

impl<C: Cloud, K: Cluster + Store, T: Clock> Reconciler<C, K, T> {
    pub(super) async fn gather(&mut self, now: Timestamp, full: bool, planner: Planner) -> Plan {
        expire(&mut self.state.snapshot.catalog, &self.settings, now, full);
        let mut plan = planner(&self.state.snapshot, &self.settings, now);
        for _ in 0..MOST_ROUNDS {
            if plan.needs.is_empty() {
                break;
            }
            self.read(std::mem::take(&mut plan).needs, now).await;
            plan = planner(&self.state.snapshot, &self.settings, now);
        }
        if full {
            sweep(&mut self.state.snapshot.catalog);
        }
        plan
    }

    async fn read(&mut self, needs: Vec<Need>, now: Timestamp) {
        let (mut sources, mut images, mut types, mut nodes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut spot, mut on_demand, mut hooks, mut refreshes, mut failures) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut copies, mut unscheduled, mut attachments) = (Vec::new(), Vec::new(), Vec::new());
        for need in needs {
            match need {
                Need::Blueprint(source) => sources.push(source),
                Need::Image(image) => images.push(image),
                Need::Type(name) => types.push(name),
                Need::SpotPrice(product) => spot.push(product),
                Need::OnDemandPrice(product) => on_demand.push(product),
                Need::Pods(node) => nodes.push(node),
                Need::Hooks(group) => hooks.push(group),
                Need::Refreshing(group) => refreshes.push(group),
                Need::LaunchFailures(group, since) => failures.push((group, since)),
                Need::Copies => copies.push(()),
                Need::Unscheduled => unscheduled.push(()),
                Need::Attachments => attachments.push(()),
            }
        }
        let (cloud, cluster) = (&self.ports.cloud, &self.ports.cluster);
        let Snapshot { catalog, details, .. } = &mut self.state.snapshot;
        let spot_trust = SPOT_TRUST.max(self.settings.price_refresh_interval.saturating_mul(3));
        let sorted_copies = async |(): &()| {
            let mut copies = cloud.copies().await?;
            copies.sort_by(|one, other| one.name().cmp(other.name()));
            Ok(copies)
        };
        let failures = async {
            let answers = each(&failures, async |(group, since)| cloud.launch_failures(group, *since).await).await;
            answers.into_iter().map(|((group, _), answer)| (group, answer)).collect()
        };
        let none = SignedDuration::ZERO;
        let launch_settings = join(
            join3(
                learn(
                    &mut catalog.blueprints,
                    now,
                    CATALOG_TRUST,
                    batch(&sources, async |keys| cloud.blueprints(keys).await),
                ),
                learn(&mut catalog.images, now, CATALOG_TRUST, batch(&images, async |keys| cloud.images(keys).await)),
                learn(
                    &mut catalog.types,
                    now,
                    CATALOG_TRUST,
                    batch(&types, async |keys| cloud.instance_types(keys).await),
                ),
            ),
            learn(&mut catalog.copies, now, none, each(&copies, sorted_copies)),
        );
        let prices = join(
            learn(&mut catalog.spot_prices, now, spot_trust, batch(&spot, async |keys| cloud.spot_prices(keys).await)),
            learn(
                &mut catalog.on_demand_prices,
                now,
                CATALOG_TRUST,
                batch(&on_demand, async |keys| cloud.on_demand_prices(keys).await),
            ),
        );
        let of_groups = join3(
            learn(&mut details.hooks, now, none, each(&hooks, async |group| cloud.hooks(group).await)),
            learn(&mut details.refreshing, now, none, each(&refreshes, async |group| cloud.refreshing(group).await)),
            learn(&mut details.launch_failures, now, none, failures),
        );
        let of_nodes = join3(
            learn(&mut details.pods, now, none, batch(&nodes, async |keys| cluster.pods(keys).await)),
            learn(&mut details.unscheduled, now, none, each(&unscheduled, async |()| cluster.unscheduled().await)),
            learn(&mut details.attachments, now, none, each(&attachments, async |()| cluster.attachments().await)),
        );
        join4(launch_settings, prices, of_groups, of_nodes).await;
    }
}

async fn learn<K: Ord, V>(
    facts: &mut Facts<K, V>,
    now: Timestamp,
    trusted_for: SignedDuration,
    read: impl Future<Output = Answers<K, V>>,
) {
    for (key, answer) in read.await {
        facts.learn(key, answer, now, trusted_for);
    }
}

async fn batch<K, V>(keys: &[K], read: impl AsyncFnOnce(&[K]) -> Answers<K, V>) -> Answers<K, V> {
    if keys.is_empty() { Vec::new() } else { read(keys).await }
}

async fn each<K: Clone, V>(keys: &[K], read: impl AsyncFn(&K) -> Result<V, Fault>) -> Answers<K, V> {
    let answer = async |key: &K| -> (K, Answer<V>) { (key.clone(), read(key).await.map(Some)) };
    match keys {
        [] => Vec::new(),
        [key] => vec![answer(key).await],
        keys => stream::iter(keys).map(&answer).buffer_unordered(CONCURRENCY).collect().await,
    }
}

/// A pass over busy groups renews nothing but what it failed to read, and no price at all.
fn expire(catalog: &mut Catalog, settings: &Settings, now: Timestamp, full: bool) {
    let keep = |lifetime: SignedDuration, found: bool| match (found, full) {
        (false, _) => SignedDuration::ZERO,
        (true, true) => lifetime,
        (true, false) => SignedDuration::MAX,
    };
    let keep_price = |lifetime, found: bool| {
        keep(if found { lifetime } else { PRICE_RETRY.min(settings.price_refresh_interval) }, true)
    };
    catalog
        .blueprints
        .expire(now, |source, found| keep(if source.is_alias() { SignedDuration::ZERO } else { IMMUTABLE }, found));
    catalog.images.expire(now, |_, found| keep(IMMUTABLE, found));
    catalog.types.expire(now, |_, found| keep(IMMUTABLE, found));
    catalog.copies.expire(now, |(), found| keep(COPIES_LIFETIME, found));
    catalog.spot_prices.expire(now, |_, found| keep_price(settings.price_refresh_interval, found));
    catalog.on_demand_prices.expire(now, |_, found| keep_price(ON_DEMAND_LIFETIME, found));
}

fn sweep(catalog: &mut Catalog) {
    catalog.blueprints.sweep();
    catalog.images.sweep();
    catalog.types.sweep();
    catalog.copies.sweep();
    catalog.spot_prices.sweep();
    catalog.on_demand_prices.sweep();
}
