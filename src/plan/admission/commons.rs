//! What the groups share, handed from one to the next as they are planned.

use std::ops::{Add, Sub};

use crate::{
    model::{Amount, Settings, Timestamp},
    plan::{
        state::{self, Job, Jobs},
        view::ClusterView,
        workloads::Moves,
    },
};

#[derive(Clone)]
pub struct Commons {
    /// --max-concurrent, in nodes.
    pub limit: u32,
    pub usage: Usage,
    /// No control-plane node is missing, unsteady or being replaced.
    pub control_plane_is_free: bool,
    pub moves: Moves,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// The jobs that count against --max-concurrent.
    pub slots: u32,
    pub drains: u32,
}

impl Commons {
    /// With the usage of every group, also of those that this pass did not read.
    pub fn new(cluster: &ClusterView<'_>) -> Self {
        let (snapshot, settings) = (cluster.inputs.snapshot, cluster.inputs.settings);
        let nodes = u32::try_from(snapshot.nodes.len()).unwrap_or(u32::MAX);
        let limit = settings.max_concurrent.map_or(Amount::Percent(10).of(nodes).clamp(5, 20), |limit| limit.of(nodes));
        let records = snapshot.records.iter().filter_map(|(name, stored)| Some((name, stored.record.as_ref().ok()?)));
        let busy = records.filter(|(_, record)| !record.replacements.is_empty());
        let jobs = busy.filter_map(|(name, record)| state::load_jobs(record, cluster.notes(name)).ok());
        let usage =
            jobs.map(|jobs| Usage::of(jobs.iter(), settings, cluster.inputs.now)).fold(Usage::default(), Add::add);
        Self { limit, usage, control_plane_is_free: cluster.control_plane.is_at_rest(), moves: Moves::new(snapshot) }
    }

    /// As a group with these stored jobs sees it: only the others' usage.
    pub fn without(self, jobs: &Jobs, settings: &Settings, now: Timestamp) -> Self {
        Self { usage: self.usage - Usage::of(jobs.iter(), settings, now), ..self }
    }

    /// Once a group has been planned, and has these jobs.
    pub fn with(self, jobs: &Jobs, is_control_plane: bool, settings: &Settings, now: Timestamp) -> Self {
        let control_plane_is_free = self.control_plane_is_free && (jobs.is_empty() || !is_control_plane);
        Self { usage: self.usage + Usage::of(jobs.iter(), settings, now), control_plane_is_free, ..self }
    }
}

impl Usage {
    pub fn of<'a>(jobs: impl Iterator<Item = &'a Job>, settings: &Settings, now: Timestamp) -> Self {
        let usage = |job: &Job| Self {
            slots: (job.has_slot() && !job.is_stuck(settings, now)).into(),
            drains: job.is_draining().into(),
        };
        // An instance that never joined runs nothing, and asks for no slot.
        jobs.filter(|job| job.node.is_some() || !job.terminates_first()).map(usage).fold(Self::default(), Add::add)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { slots: self.slots + other.slots, drains: self.drains + other.drains }
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { slots: self.slots.saturating_sub(other.slots), drains: self.drains.saturating_sub(other.drains) }
    }
}
