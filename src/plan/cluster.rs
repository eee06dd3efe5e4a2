//! What all groups share: the cluster's health, its control plane, and the limit on replacements.

use std::collections::{BTreeMap, BTreeSet};

use super::{fleet::Fleet, stance};
use crate::model::{
    Amount, GroupName, InstanceId, Lifecycle, Market, Node, Purpose, Record, Settings, SignedDuration, Snapshot,
    Timestamp,
};

pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub forecasting: bool,
    /// Over a fifth of the nodes are not Ready.
    pub unhealthy: bool,
    pub control_plane: ControlPlane<'a>,
    claimed: BTreeMap<&'a GroupName, Vec<(&'a InstanceId, &'a Node)>>,
}

#[derive(Default)]
pub struct ControlPlane<'a> {
    /// The nodes that it is meant to have.
    pub size: u32,
    /// A group of it is short, or was not read in this pass.
    incomplete: bool,
    /// Its nodes that are not usable, or are spot and have not soaked.
    unsteady: Vec<&'a InstanceId>,
    replacing: bool,
}

impl ControlPlane<'_> {
    /// Whether quorum holds without `victim`.
    pub fn can_spare(&self, victim: &InstanceId) -> bool {
        self.size >= 3 && !self.incomplete && self.unsteady.iter().all(|id| *id == victim)
    }
}

impl<'a> Context<'a> {
    pub fn new(snapshot: &'a Snapshot, settings: &'a Settings, now: Timestamp, forecasting: bool) -> Self {
        let mut claimed = BTreeMap::<_, Vec<_>>::new();
        let mut not_ready = 0;
        for (id, node) in snapshot.nodes.iter() {
            not_ready += usize::from(!node.ready);
            if let Some(claim) = &node.marks.claim {
                claimed.entry(&claim.group).or_default().push((id, node));
            }
        }
        let unhealthy = not_ready * 5 > snapshot.nodes.len();
        let control_plane = ControlPlane::default();
        let mut context = Self { snapshot, settings, now, forecasting, unhealthy, control_plane, claimed };
        if settings.manage_control_plane {
            context.control_plane = context.survey_control_plane();
        }
        context
    }

    pub fn record(&self, group: &GroupName) -> Option<&'a Record> {
        self.snapshot.records.get(group)?.record.as_ref().ok()
    }

    /// The nodes that bear our marks for this group.
    pub fn claimed_by(&self, group: &GroupName) -> &[(&'a InstanceId, &'a Node)] {
        self.claimed.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn has_passed(&self, wait: SignedDuration, since: Timestamp) -> bool {
        self.now.duration_since(since) >= wait
    }

    fn survey_control_plane(&self) -> ControlPlane<'a> {
        let mut plane = ControlPlane::default();
        let mut in_groups = BTreeSet::new();
        for observed in self.snapshot.groups.values() {
            let (group, record) = (&observed.group, self.record(&observed.group.name));
            let fleet = Fleet::new(self, group, record);
            if stance::purpose(&fleet, record) != Purpose::ControlPlane {
                continue;
            }
            plane.size += group.desired;
            plane.incomplete |= !observed.fresh || group.traits.unreadable.is_some() || fleet.capacity < group.desired;
            plane.replacing |= record.is_some_and(|record| !record.replacements.is_empty());
            for instance in fleet.iter() {
                let soaked = instance.market() == Some(Market::OnDemand)
                    || instance.has_lived(self, self.settings.spot_soak_time);
                if !(instance.is(Lifecycle::InService) && instance.usable && soaked) {
                    plane.unsteady.push(instance.id());
                }
                in_groups.insert(instance.id());
            }
        }
        for (id, node) in self.snapshot.nodes.iter().filter(|(id, node)| node.control_plane && !in_groups.contains(id))
        {
            plane.size += 1;
            if !node.ready || node.doomed || node.marks.flags.cordoned {
                plane.unsteady.push(id);
            }
        }
        plane
    }
}

/// What is left of the cluster-wide limits as the groups are planned one after another.
pub struct Allowance {
    limit: u32,
    pub under_way: u32,
    pub control_plane: bool,
    /// Nodes whose pods may still be asked for. It grows with what has been read, so that blocked nodes take few rounds
    /// of reading to get past, while a fleet with nothing blocked has hardly more read than can start.
    pub lookups: usize,
}

impl Allowance {
    pub fn new(context: &Context<'_>) -> Self {
        let snapshot = context.snapshot;
        let nodes = u32::try_from(snapshot.nodes.len()).unwrap_or(u32::MAX);
        let limit =
            context.settings.max_concurrent.map_or(Amount::Percent(10).of(nodes).clamp(5, 20), |limit| limit.of(nodes));
        let records = snapshot.records.values().filter_map(|stored| stored.record.as_ref().ok());
        let under_way = records.map(Record::turns_taken).sum();
        let plane = &context.control_plane;
        Self {
            limit,
            under_way,
            control_plane: !plane.replacing && !plane.incomplete && plane.unsteady.is_empty(),
            lookups: (limit as usize).max(snapshot.details.pods.count()),
        }
    }

    pub fn is_used_up(&self) -> bool {
        self.under_way >= self.limit
    }
}
