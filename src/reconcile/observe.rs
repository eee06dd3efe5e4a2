//! The reads that every pass makes: records, groups, nodes, and instances that are new to us.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use super::{Clock, Cloud, Cluster, Reconciler, Selection, Store};
use crate::model::{
    Details, Fault, FaultKind, Group, GroupName, Held, History, InstanceId, Lifecycle, Observed, TAG, Timestamp,
    clusters_named, wish_name,
};

/// The groups that a pass reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    Due,
    /// Only those with a new spot warning, so that no other group's slow reads hold their drains up.
    Warned,
}

impl<C: Cloud, K: Cluster + Store, T: Clock> Reconciler<C, K, T> {
    pub(super) async fn observe(&mut self, now: Timestamp, scope: Scope) -> Result<(), Fault> {
        let full = scope == Scope::All;
        let snapshot = &mut self.state.snapshot;
        snapshot.details = Details::default();
        snapshot.deleted.clear();
        snapshot.groups.values_mut().for_each(|observed| observed.fresh = false);
        // Records come first, so that no group is older than what its record says was done to it.
        let groups = if full { self.read_all().await? } else { self.read_due(now, scope).await? };
        for group in groups {
            self.remember(group, now);
        }
        self.read_machines(full).await
    }

    async fn read_all(&mut self) -> Result<Vec<Group>, Fault> {
        let (ports, snapshot) = (&self.ports, &mut self.state.snapshot);
        if !self.settings.events_only {
            snapshot.records = ports.cluster.records(Selection::All).await?.into_iter().collect();
        }
        let mut groups = ports.cloud.groups(Selection::All).await?;
        groups.retain(|group| clusters_named(&group.tags).any(|cluster| cluster == snapshot.cluster));
        snapshot.nodes = ports.cluster.nodes().await?;
        snapshot.own_node = ports.cluster.own_node().await;

        // A group that has lost its tag may still have something of ours.
        let claimed = snapshot.nodes.values().filter_map(|node| Some(&node.marks.claim.as_ref()?.group));
        let known = snapshot.records.keys().chain(snapshot.groups.keys()).chain(claimed);
        let asked = self.state.pretended.keys().chain(&snapshot.releasing);
        let mut missing: BTreeSet<_> = known.filter(|_| !self.settings.events_only).chain(asked).collect();
        for group in &groups {
            missing.remove(&group.name);
        }
        let missing: Vec<_> = missing.into_iter().cloned().collect();
        if !missing.is_empty() {
            groups.extend(ports.cloud.groups(Selection::Named(&missing)).await?);
        }

        let listed: BTreeSet<_> = groups.iter().map(|group| &group.name).collect();
        let in_scope = |name: &GroupName| snapshot.releasing.is_empty() || snapshot.releasing.contains(name);
        snapshot.deleted =
            snapshot.records.keys().filter(|name| !listed.contains(name) && in_scope(name)).cloned().collect();
        snapshot.groups.retain(|name, _| listed.contains(name) && in_scope(name));
        self.state.standings.retain(|name, _| listed.contains(name) || snapshot.deleted.contains(name));
        groups.retain(|group| in_scope(&group.name));
        Ok(groups)
    }

    async fn read_due(&mut self, now: Timestamp, scope: Scope) -> Result<Vec<Group>, Fault> {
        let (ports, snapshot, standings) = (&self.ports, &mut self.state.snapshot, &mut self.state.standings);
        let is_due = |due: Option<Timestamp>| due.is_some_and(|due| due <= now);
        // Control-plane groups are judged together.
        let control_plane = standings.values().any(|standing| standing.control_plane && is_due(standing.due));
        let due =
            standings.iter().filter(|(_, standing)| is_due(standing.due) || (control_plane && standing.control_plane));
        let is_warned =
            |observed: &Observed| observed.group.members.iter().any(|member| snapshot.warnings.contains(&member.id));
        let due = due.filter(|(name, standing)| {
            scope != Scope::Warned || standing.control_plane || snapshot.groups.get(name).is_some_and(is_warned)
        });
        let names: Vec<_> = due.map(|(name, _)| name.clone()).collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        if !self.settings.events_only {
            let records = ports.cluster.records(Selection::Named(&names)).await?;
            for name in &names {
                snapshot.records.remove(name);
            }
            snapshot.records.extend(records);
        }
        let groups = ports.cloud.groups(Selection::Named(&names)).await?;
        snapshot.nodes = ports.cluster.nodes().await?;
        // One that is gone is left to the next full pass.
        let listed: BTreeSet<_> = groups.iter().map(|group| &group.name).collect();
        for name in names.iter().filter(|name| !listed.contains(name)) {
            standings.remove(name);
        }
        Ok(groups)
    }

    fn remember(&mut self, mut group: Group, now: Timestamp) {
        if let Some(wish) = self.state.pretended.get(&group.name) {
            Arc::make_mut(&mut group.tags).insert(TAG.into(), wish_name(*wish).into());
        }
        let groups = &mut self.state.snapshot.groups;
        // The process before this one may have written until a moment ago.
        let first_sight = || History { late_write: Some(now), ..History::default() };
        let mut history = groups.remove(&group.name).map_or_else(first_sight, |observed| observed.history);
        let held = group.members.iter().filter(|member| member.lifecycle == Lifecycle::Held);
        let newly_held = Held { since: now, heartbeat: None, completed: false };
        let held: BTreeMap<_, _> =
            held.map(|member| (member.id.clone(), *history.held.get(&member.id).unwrap_or(&newly_held))).collect();
        history.held = held;
        groups.insert(group.name.clone(), Observed { group, fresh: true, history });
    }

    /// An instance's market never changes, so EC2 is asked again only where the group would not tell of its death.
    async fn read_machines(&mut self, full: bool) -> Result<(), Fault> {
        let snapshot = &mut self.state.snapshot;
        if full {
            let members: HashSet<_> = snapshot
                .groups
                .values()
                .flat_map(|observed| &observed.group.members)
                .map(|member| &member.id)
                .collect();
            snapshot.machines.retain(|id, _| members.contains(id));
        }
        let fresh = snapshot.groups.values().filter(|observed| observed.fresh);
        let unknown = fresh.flat_map(|observed| &observed.group.members).filter(|member| {
            member.lifecycle == Lifecycle::Standby
                || !(member.lifecycle == Lifecycle::Leaving || snapshot.machines.contains_key(&member.id))
        });
        let mut wanted: Vec<InstanceId> = unknown.map(|member| member.id.clone()).collect();
        for (id, node) in snapshot.nodes.iter() {
            let group = node.marks.claim.as_ref().and_then(|claim| snapshot.groups.get(&claim.group));
            if group.is_some_and(|observed| observed.fresh && observed.group.member(id).is_none()) {
                snapshot.machines.remove(id);
                wanted.push(id.clone());
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        match self.ports.cloud.machines(&wanted).await {
            Ok(machines) => snapshot.machines.extend(machines),
            // Only the groups with new instances need wait for this.
            Err(fault) if fault.kind == FaultKind::Transient => tracing::warn!("{fault}"),
            Err(fault) => return Err(fault),
        }
        Ok(())
    }
}
