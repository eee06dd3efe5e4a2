//! Reading what the planner asks for, and how long each kind of fact is kept.

use super::{
    group_reads::GroupReads,
    memory::Memory,
    ports::{Clock, Cloud, Cluster, Ports},
    reads::Round,
    type_facts, workloads,
};
use crate::model::{Details, GroupName, Need, SignedDuration, Timestamp, Want, minutes};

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

pub(super) const COPIES: &str = "the daemon's copies of launch settings";

pub(super) fn ask<'a, C: Cloud, K: Cluster, T: Clock>(
    round: &mut Round<'_, 'a>,
    ports: &'a Ports<C, K, T>,
    memory: &Memory,
    wants: Vec<Want>,
) {
    let (cloud, cluster, settings) = (&ports.cloud, &ports.cluster, &memory.settings);
    let of_group = GroupReads { memory, clock: &ports.clock };
    let (mut sources, mut images, mut types, mut nodes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut spot, mut on_demand) = (Vec::new(), Vec::new());
    let mut of_types = Vec::new();
    for want in wants {
        match want {
            Want::Types(want) => of_types.push(want),
            Want::Core(Need::Blueprint(source)) => sources.push(source),
            Want::Core(Need::Image(image)) => images.push(image),
            Want::Core(Need::Type(name)) => types.push(name),
            Want::Core(Need::SpotPrice(product)) => spot.push(product),
            Want::Core(Need::OnDemandPrice(product)) => on_demand.push(product),
            Want::Workloads(query) => workloads::ask(round, cluster, query),
            Want::Core(Need::Pods(node)) => nodes.push(node),
            Want::Core(Need::Hooks(group)) => of_group.ask(
                round,
                "its lifecycle hooks",
                group,
                |memory| &mut memory.snapshot.details.hooks,
                async move |group| cloud.hooks(group).await,
            ),
            Want::Core(Need::Refreshing(group)) => of_group.ask(
                round,
                "its instance refreshes",
                group,
                |memory| &mut memory.snapshot.details.refreshing,
                async move |group| cloud.refreshing(group).await,
            ),
            Want::Core(Need::LaunchFailures(group, since)) => of_group.ask(
                round,
                "its scaling activities",
                group,
                |memory| &mut memory.snapshot.details.launch_failures,
                async move |group| cloud.launch_failures(group, since).await,
            ),
            Want::Core(Need::Copies) => round.lasting(
                COPIES,
                vec![()],
                SignedDuration::ZERO,
                |memory| &mut memory.snapshot.catalog.copies,
                async move |_| {
                    let mut copies = cloud.copies().await;
                    copies.iter_mut().for_each(|copies| copies.sort_by(|one, other| one.name().cmp(other.name())));
                    vec![((), copies.map(Some))]
                },
            ),
            Want::Core(Need::Unscheduled) => round.one(
                "the pods without a node",
                (),
                |memory| &mut memory.snapshot.details.unscheduled,
                async move |()| cluster.unscheduled().await,
            ),
            Want::Core(Need::Attachments) => round.one(
                "the volume attachments",
                (),
                |memory| &mut memory.snapshot.details.attachments,
                async move |()| cluster.attachments().await,
            ),
        }
    }
    type_facts::ask(round, cloud, of_types, CATALOG_TRUST);
    round.many(
        "the pods",
        nodes,
        |memory| &mut memory.snapshot.details.pods,
        async move |keys| cluster.recent_pods(keys).await,
    );
    round.lasting(
        "its launch settings",
        sources,
        CATALOG_TRUST,
        |memory| &mut memory.snapshot.catalog.blueprints,
        async move |keys| cloud.blueprints(keys).await,
    );
    round.lasting(
        "its image",
        images,
        CATALOG_TRUST,
        |memory| &mut memory.snapshot.catalog.images,
        async move |keys| cloud.images(keys).await,
    );
    round.lasting(
        "its instance types",
        types,
        CATALOG_TRUST,
        |memory| &mut memory.snapshot.catalog.types,
        async move |keys| cloud.instance_types(keys).await,
    );
    round.lasting(
        "spot prices",
        spot,
        SPOT_TRUST.max(settings.price_refresh_interval.saturating_mul(3)),
        |memory| &mut memory.snapshot.catalog.spot_prices,
        async move |keys| cloud.spot_prices(keys).await,
    );
    round.lasting(
        "on-demand prices",
        on_demand,
        CATALOG_TRUST,
        |memory| &mut memory.snapshot.catalog.on_demand_prices,
        async move |keys| cloud.on_demand_prices(keys).await,
    );
}

/// The group for whose sake alone this takes a call to AWS.
pub(super) fn charged_to(want: &Want) -> Option<&GroupName> {
    match want.core()? {
        Need::Hooks(group) | Need::Refreshing(group) | Need::LaunchFailures(group, _) => Some(group),
        _ => None,
    }
}

/// Before a pass. One over busy groups renews nothing but what it failed to read, and no price at all.
pub(super) fn expire(memory: &mut Memory, now: Timestamp, full: bool) {
    memory.snapshot.details = Details::default();
    type_facts::expire(&mut memory.survey.types, now, full);
    workloads::expire(memory, now);
    let (catalog, settings) = (&mut memory.snapshot.catalog, &memory.settings);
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

/// After a full pass: forgets what has expired and was not asked for again.
pub(super) fn sweep(memory: &mut Memory) {
    type_facts::sweep(&mut memory.survey.types);
    let catalog = &mut memory.snapshot.catalog;
    catalog.blueprints.sweep();
    catalog.images.sweep();
    catalog.types.sweep();
    catalog.copies.sweep();
    catalog.spot_prices.sweep();
    catalog.on_demand_prices.sweep();
}
