//! The reads that every pass makes: records, groups, nodes, and instances that are new to us.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use futures_util::FutureExt;
use itertools::Itertools;

use super::{
    interruptions::Interruptions,
    memory::{BUSY_INTERVAL, Memory},
    ports::{Clock, Cloud, Cluster, Ports, Selection, Store},
    reads::{Finding, Round},
    turns,
};
use crate::{
    model::{
        Cursor, Fault, FaultKind, Group, GroupName, Held, History, InstanceId, Lifecycle, News, Observed,
        SignedDuration, Snapshot, TAG, Timestamp, clusters_named, later, some_of,
    },
    plan::NEVER_JOINED_MEMORY,
};

/// The groups that a pass reads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    All,
    /// At most so many of those that are due.
    Due(usize),
}

pub(super) async fn observe<C: Cloud, K: Cluster + Store, T: Clock>(
    ports: &Ports<C, K, T>,
    memory: &mut Memory,
    interruptions: &Interruptions,
    scope: Scope,
    still_writing: &[GroupName],
    now: Timestamp,
) -> Result<(), Fault> {
    memory.snapshot.deleted.clear();
    memory.snapshot.groups.values_mut().for_each(|observed| observed.fresh = false);
    // Records come first, so that no group is older than what its record says was done to it.
    let groups = match scope {
        Scope::All => {
            read_records(&ports.cluster, memory, Selection::All).await?;
            interruptions.recall(&memory.snapshot, &memory.settings);
            read_all(ports, memory).await?
        }
        Scope::Due(most) => read_due(ports, memory, most, still_writing, now).await?,
    };
    let survey = &mut memory.survey;
    survey.node_extras = ports.cluster.node_extras();
    let unreadable = survey.node_extras.iter().filter(|(_, extras)| extras.unreadable_claim);
    survey.unreadable_claims = unreadable.map(|(instance, _)| instance.clone()).collect();
    let read_at = ports.clock.now();
    for group in groups {
        remember(memory, group, now, read_at);
    }
    for name in still_writing {
        memory.snapshot.groups.get_mut(name).into_iter().for_each(|observed| observed.fresh = false);
        memory.snapshot.deleted.retain(|deleted| deleted != name);
        memory.standings.entry(name.clone()).or_default().due = Some(later(now, BUSY_INTERVAL));
    }
    if scope == Scope::All {
        let Snapshot { groups, machines, .. } = &mut memory.snapshot;
        let members: HashSet<_> = groups.values().flat_map(|it| &it.group.members).map(|member| &member.id).collect();
        machines.retain(|id, _| members.contains(id));
    }
    Ok(())
}

async fn read_records(store: &impl Store, memory: &mut Memory, which: Selection<'_>) -> Result<(), Fault> {
    if memory.settings.events_only {
        return Ok(());
    }
    let records = store.records_with_annexes(which).await?;
    match which {
        Selection::All => (memory.snapshot.records, memory.survey.annexes) = Default::default(),
        Selection::Named(names) => names.iter().for_each(|name| memory.forget_record(name)),
    }
    records.into_iter().for_each(|(name, stored, annex)| memory.keep_record(name, stored, annex));
    Ok(())
}

async fn read_all<C: Cloud, K: Cluster, T>(ports: &Ports<C, K, T>, memory: &mut Memory) -> Result<Vec<Group>, Fault> {
    let snapshot = &mut memory.snapshot;
    let mut groups = ports.cloud.groups(Selection::All).await?;
    let is_ours = |group: &Group| clusters_named(&group.tags).any(|cluster| cluster == snapshot.cluster);
    let none_found = (memory.last_full.is_none() && !groups.iter().any(is_ours))
        .then(|| none_found(&snapshot.cluster, &groups))
        .filter(|news| !memory.report.cluster_news.contains(news));
    groups.retain(is_ours);
    snapshot.nodes = ports.cluster.nodes().await?;
    snapshot.own_node = ports.cluster.own_node().await;

    // A group that has lost its tag may still have something of ours.
    let claimed = snapshot.nodes.values().filter_map(|node| Some(&node.marks.claim.as_ref()?.group));
    let known = snapshot.records.keys().chain(snapshot.groups.keys()).chain(claimed);
    let asked = memory.pretended.keys().chain(&snapshot.releasing);
    let mut missing: BTreeSet<_> = known.filter(|_| !memory.settings.events_only).chain(asked).collect();
    for group in &groups {
        missing.remove(&group.name);
    }
    let missing: Vec<_> = missing.into_iter().cloned().collect();
    if !missing.is_empty() {
        groups.extend(ports.cloud.groups(Selection::Named(&missing)).await?);
    }
    memory.report.cluster_news.extend(none_found.filter(|_| groups.is_empty()));

    let listed: BTreeSet<_> = groups.iter().map(|group| &group.name).collect();
    let in_scope = |name: &GroupName| snapshot.releasing.is_empty() || snapshot.releasing.contains(name);
    snapshot.deleted =
        snapshot.records.keys().filter(|name| !listed.contains(name) && in_scope(name)).cloned().collect();
    snapshot.groups.retain(|name, _| listed.contains(name) && in_scope(name));
    memory.standings.retain(|name, _| (listed.contains(name) && in_scope(name)) || snapshot.deleted.contains(name));
    groups.retain(|group| in_scope(&group.name));
    Ok(groups)
}

/// `tagged` are the region's groups that have our tag. The names most like ours come first.
fn none_found(cluster: &str, tagged: &[Group]) -> News {
    let named = tagged.iter().flat_map(|group| clusters_named(&group.tags)).unique();
    let named = some_of(named.sorted_by_cached_key(|name| strsim::levenshtein(cluster, name)));
    let advice = match (tagged, named.as_str()) {
        ([], _) => format!("no group in this region has the tag {TAG}, so tag one or check --region"),
        (_, "") => {
            format!("the groups with the tag {TAG} name no cluster, so tag them kubernetes.io/cluster/{cluster}")
        }
        _ => format!("the groups with the tag {TAG} belong to {named}, so check --cluster-name"),
    };
    News::NoGroups { cluster: cluster.into(), advice }
}

async fn read_due<C: Cloud, K: Cluster + Store, T>(
    ports: &Ports<C, K, T>,
    memory: &mut Memory,
    most: usize,
    still_writing: &[GroupName],
    now: Timestamp,
) -> Result<Vec<Group>, Fault> {
    let is_due = |due: Option<Timestamp>| due.is_some_and(|due| due <= now);
    let (control_plane, workers): (Vec<_>, Vec<_>) = memory.standings.iter().partition(|(_, it)| it.control_plane);
    let mut names: Vec<_> = workers.iter().filter(|(_, it)| is_due(it.due)).map(|(name, _)| (*name).clone()).collect();
    turns::choose(memory, &mut names, most, now);
    // Control-plane groups are judged together.
    if control_plane.iter().any(|(_, standing)| is_due(standing.due)) {
        names.extend(control_plane.iter().map(|(name, _)| (*name).clone()));
    }
    names.retain(|name| !still_writing.contains(name));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    // Every group's record counts towards the limits, and these may have saved one without our hearing of it.
    let unsure = memory.standings.iter().filter(|(_, it)| it.unrecorded || it.in_doubt).map(|(name, _)| name);
    let records: Vec<_> = names.iter().chain(still_writing).chain(unsure).unique().cloned().collect();
    read_records(&ports.cluster, memory, Selection::Named(&records)).await?;
    let groups = ports.cloud.groups(Selection::Named(&names)).await?;
    memory.snapshot.nodes = ports.cluster.nodes().await?;
    // One that is gone is left to the next full pass.
    let listed: BTreeSet<_> = groups.iter().map(|group| &group.name).collect();
    for name in names.iter().filter(|name| !listed.contains(name)) {
        memory.standings.remove(name);
    }
    Ok(groups)
}

fn remember(memory: &mut Memory, mut group: Group, now: Timestamp, read_at: Timestamp) {
    if let Some(tags) = memory.pretended.get(&group.name) {
        Arc::make_mut(&mut group.tags).extend(tags.clone());
    }
    let groups = &mut memory.snapshot.groups;
    // The process before this one may have written until a moment ago.
    let first_sight = || History { late_write: Some(now), ..History::default() };
    let mut history = groups.remove(&group.name).map_or_else(first_sight, |observed| observed.history);
    let held = group.members.iter().filter(|member| member.lifecycle == Lifecycle::Held);
    let newly_held = Held { since: read_at, heartbeat: None, completed: false };
    let held: BTreeMap<_, _> =
        held.map(|member| (member.id.clone(), *history.held.get(&member.id).unwrap_or(&newly_held))).collect();
    history.held = held;
    groups.insert(group.name.clone(), Observed { group, fresh: true, history });
}

/// Where we do not know what was last written, by an earlier leader or a pass that was cut short, it may have been
/// anything, a moment ago.
pub(super) fn assume_unseen_writes(memory: &mut Memory, now: Timestamp) {
    for (name, Observed { history, .. }) in memory.snapshot.groups.iter_mut().filter(|(_, observed)| observed.fresh) {
        let cut_short = memory.standings.get_mut(name).is_some_and(|standing| std::mem::take(&mut standing.in_doubt));
        if cut_short || history.switched.is_none() {
            (history.late_write, history.switched, history.unprotected) = (Some(now), Some(now), Some(now));
        }
        if cut_short {
            memory.survey.desired_unwritten.remove(name);
            memory.survey.refused_exits.remove(name);
            memory.snapshot.catalog.copies.forget(&());
        }
    }
}

/// An instance's market never changes, so EC2 is asked again only where the group would not tell of its death, or not
/// before the instance had passed for one that never joined.
pub(super) fn ask_for_machines<'a>(
    round: &mut Round<'_, 'a>,
    cloud: &'a impl Cloud,
    memory: &mut Memory,
    now: Timestamp,
) {
    let Memory { snapshot, settings, .. } = memory;
    let members = || snapshot.groups.values().filter(|it| it.fresh).flat_map(|it| &it.group.members);
    let mut nodes = Cursor::new(&snapshot.nodes);
    let unknown = members().filter(|member| match (member.lifecycle, snapshot.machines.get(&member.id)) {
        (Lifecycle::Leaving, _) => false,
        (Lifecycle::Standby, _) | (_, None) => true,
        (_, Some(machine)) => {
            let overdue = now.duration_since(machine.launched).saturating_sub(settings.join_timeout);
            machine.alive
                && (SignedDuration::ZERO..NEVER_JOINED_MEMORY).contains(&overdue)
                && nodes.get(&member.id).is_none()
        }
    });
    let mut wanted: Vec<InstanceId> = unknown.map(|member| member.id.clone()).collect();
    let listed = LazyCell::new(|| members().map(|member| &member.id).collect::<HashSet<_>>());
    for (id, node) in snapshot.nodes.iter() {
        let group = node.marks.claim.as_ref().and_then(|claim| snapshot.groups.get(&claim.group));
        if group.is_some_and(|observed| observed.fresh) && !listed.contains(id) {
            snapshot.machines.remove(id);
            wanted.push(id.clone());
        }
    }
    if wanted.is_empty() {
        return;
    }
    let read = async move {
        let answer = cloud.machines(&wanted).await;
        Box::new(move |memory: &mut Memory| match answer {
            Ok(machines) => {
                memory.snapshot.machines.extend(machines);
                memory.ec2_is_failing = false;
            }
            // Only the groups with new instances need wait for this.
            Err(fault) if fault.kind == FaultKind::Transient => {
                if !std::mem::replace(&mut memory.ec2_is_failing, true) {
                    tracing::warn!("{fault}");
                }
            }
            Err(fault) => memory.ec2_refusal = Some(fault),
        }) as Finding
    };
    round.slowly("its instances", read.boxed_local());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Settings,
        plan::fixture::{NOW, Scene, at},
    };

    #[test]
    fn after_a_pass_was_cut_short_no_write_is_known_not_to_have_happened() {
        for cut_short in [false, true] {
            let mut memory = Memory::new("prod", Settings::DEFAULT);
            memory.snapshot = Scene::new(2, "a b").snapshot;
            memory.survey.desired_unwritten.insert("nodes".into(), at(NOW - 1));
            memory.survey.refused_exits.insert("nodes".into());
            memory.standings.entry("nodes".into()).or_default().in_doubt = cut_short;
            assume_unseen_writes(&mut memory, at(NOW));
            assert_eq!(memory.survey.desired_unwritten.is_empty(), cut_short);
            assert_eq!(memory.survey.refused_exits.is_empty(), cut_short);
        }
    }
}
