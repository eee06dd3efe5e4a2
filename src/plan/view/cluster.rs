//! What all groups share: the cluster's health, its control plane, and the facts that are still to be read.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

use super::fleet::{Fleet, Instance};
use crate::{
    model::{GroupName, InstanceId, Lifecycle, Market, Need, Node, Notes, Purpose, Record, Want},
    plan::{
        commitments::{Kept, allot},
        decision::Inputs,
        workloads::Reader,
    },
};

pub struct ClusterView<'a> {
    pub inputs: Inputs<'a>,
    not_ready: usize,
    pub control_plane: ControlPlane<'a>,
    pub workloads: Reader<'a>,
    /// What commitments keep on-demand in each group.
    pub kept: BTreeMap<GroupName, Kept>,
    claimed: BTreeMap<&'a GroupName, Vec<(&'a InstanceId, &'a Node)>>,
    wants: RefCell<Vec<Want>>,
    pod_lists_wanted: Cell<usize>,
}

#[derive(Default)]
pub struct ControlPlane<'a> {
    /// The nodes that it is meant to have.
    pub size: u32,
    /// A group of it is short, or was not read in this pass.
    incomplete: bool,
    /// Its nodes that are not usable, or are spot and have not lived through their trial.
    unsteady: Vec<&'a InstanceId>,
    /// Its nodes that would be steady but for a cordon.
    cordoned: Vec<&'a InstanceId>,
    replacing: bool,
}

impl ControlPlane<'_> {
    /// Whether quorum holds without this instance. A cordoned node still votes, so it does not hold up the replacement
    /// of an instance that never joined.
    pub fn can_spare(&self, instance: Instance<'_>) -> bool {
        let cordoned = self.cordoned.iter().filter(|_| instance.node.is_some());
        self.size >= 3 && !self.incomplete && self.unsteady.iter().chain(cordoned).all(|id| *id == instance.id())
    }

    /// Whether the nodes of its other groups are all there and steady.
    pub fn is_steady_without(&self, fleet: &Fleet<'_>) -> bool {
        !self.incomplete && self.unsteady.iter().all(|id| fleet.get(id).is_some())
    }

    pub fn is_at_rest(&self) -> bool {
        !self.replacing && !self.incomplete && self.unsteady.is_empty() && self.cordoned.is_empty()
    }
}

impl<'a> ClusterView<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        let mut claimed = BTreeMap::<_, Vec<_>>::new();
        let mut not_ready = 0;
        for (id, node) in inputs.snapshot.nodes.iter() {
            not_ready += usize::from(!node.ready);
            if let Some(claim) = &node.marks.claim {
                claimed.entry(&claim.group).or_default().push((id, node));
            }
        }
        let mut cluster = Self {
            inputs,
            not_ready,
            control_plane: ControlPlane::default(),
            workloads: Reader::new(
                &inputs.survey.workloads,
                &inputs.options.workloads,
                &inputs.snapshot.nodes,
                inputs.now,
            ),
            kept: allot(&inputs),
            claimed,
            wants: RefCell::default(),
            pod_lists_wanted: Cell::default(),
        };
        if inputs.settings.manage_control_plane {
            cluster.control_plane = cluster.survey_control_plane();
        }
        cluster
    }

    /// Whether over a fifth of the nodes are not Ready, leaving so many of them out.
    pub fn is_unhealthy(&self, left_out: usize) -> bool {
        self.not_ready.saturating_sub(left_out) * 5 > self.inputs.snapshot.nodes.len()
    }

    pub fn record(&self, group: &GroupName) -> Option<&'a Record> {
        self.inputs.snapshot.records.get(group)?.record.as_ref().ok()
    }

    pub fn notes(&self, group: &GroupName) -> Option<&'a Notes> {
        self.record(group).and(self.inputs.survey.annexes.get(group)).map(|annex| &annex.notes)
    }

    /// The nodes that bear our marks for this group.
    pub fn claimed_by(&self, group: &GroupName) -> &[(&'a InstanceId, &'a Node)] {
        self.claimed.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn want(&self, want: impl Into<Want>) {
        let want = want.into();
        if matches!(want, Want::Core(Need::Pods(_))) {
            self.pod_lists_wanted.set(self.pod_lists_wanted.get() + 1);
        }
        self.wants.borrow_mut().push(want);
    }

    /// How many look-ups have found nothing so far.
    pub fn wants_noted(&self) -> usize {
        self.wants.borrow().len() + self.workloads.queries_noted()
    }

    pub fn pod_lists_wanted(&self) -> usize {
        self.pod_lists_wanted.get()
    }

    pub fn into_wants(self) -> Vec<Want> {
        let mut wants = self.wants.into_inner();
        wants.extend(self.workloads.take_queries().into_iter().map(Want::Workloads));
        wants.sort();
        wants.dedup();
        wants
    }

    fn survey_control_plane(&self) -> ControlPlane<'a> {
        let Inputs { snapshot, settings, now, .. } = self.inputs;
        let mut plane = ControlPlane::default();
        let mut in_groups = BTreeSet::new();
        for observed in snapshot.groups.values() {
            let (group, record) = (&observed.group, self.record(&observed.group.name));
            let fleet = Fleet::new(&self.inputs, group, record);
            if fleet.purpose(record) != Purpose::ControlPlane {
                continue;
            }
            plane.size += group.desired;
            plane.incomplete |= !observed.fresh || group.traits.unreadable.is_some() || fleet.short() > 0;
            plane.replacing |= record.is_some_and(|record| !record.replacements.is_empty());
            for instance in fleet.iter() {
                let is_tried =
                    instance.market() == Some(Market::OnDemand) || instance.has_lived(now, settings.spot_soak_time);
                if !(instance.is(Lifecycle::InService) && instance.is_sound(now, settings) && is_tried) {
                    plane.unsteady.push(instance.id());
                } else if !instance.usable {
                    plane.cordoned.push(instance.id());
                }
                in_groups.insert(instance.id());
            }
        }
        for (id, node) in snapshot.nodes.iter().filter(|(id, node)| node.control_plane && !in_groups.contains(id)) {
            plane.size += 1;
            if !node.ready || node.doomed {
                plane.unsteady.push(id);
            } else if node.marks.flags.cordoned {
                plane.cordoned.push(id);
            }
        }
        plane
    }
}
