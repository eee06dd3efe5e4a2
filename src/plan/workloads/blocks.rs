//! What keeps a node for the sake of its workloads.

use smol_str::SmolStr;

use super::{
    leaving,
    moves::Moves,
    reader::{Known, Reader, all},
    replicas::Census,
    room::{self, NewNodes},
};
use crate::model::{
    Pod, later,
    workloads::{JOB, Misfit, Note, Obstacle, Occupancy, Returner, Rule, Tenant, WorkloadNotes},
};

/// Before a launch, and again before the cordon.
pub fn before_drain(
    reader: &Reader<'_>,
    moves: &Moves,
    notes: &WorkloadNotes,
    old: &Occupancy,
    pods: &[Pod],
    new: &NewNodes<'_>,
) -> Known<Option<Obstacle>> {
    if let Some(obstacle) = during_drain(reader, notes, old) {
        return Ok(Some(obstacle));
    }
    let (room, last_ready) = (room::obstacle(reader, moves, old, pods, new), last_ready(reader, moves, old, pods));
    room?.map_or(last_ready, |obstacle| Ok(Some(obstacle)))
}

/// What ends even a drain that has begun.
pub fn during_drain(reader: &Reader<'_>, notes: &WorkloadNotes, old: &Occupancy) -> Option<Obstacle> {
    let node = &old.host.name;
    let returner = notes.returners.get(node);
    let came_back = old.to_evict().find(|tenant| returner.is_some() && as_returner(tenant).as_ref() == returner);
    let came_back = came_back.or_else(|| leaving::keeps_coming_back(notes.drains.get(node)?, old));
    let until = later(notes.jobs_since.get(node).copied().unwrap_or(reader.now), reader.flags.job_wait);
    let job = old.to_evict().find(|tenant| tenant.belongs_to(JOB) && reader.now < until);
    (old.host.kept_by.clone().map(Obstacle::Kept))
        .or_else(|| came_back.map(|tenant| Obstacle::ComesBack(tenant.id.clone())))
        .or_else(|| job.map(|tenant| Obstacle::Job { pod: tenant.id.clone(), until }))
}

/// A workload of several replicas without a budget is treated as if one kept a pod Ready.
fn last_ready(reader: &Reader<'_>, moves: &Moves, old: &Occupancy, pods: &[Pod]) -> Known<Option<Obstacle>> {
    let unguarded = pods.iter().filter(|pod| pod.budgets.is_empty()).filter_map(|pod| old.tenant(&pod.id));
    let last = all(unguarded.filter(|tenant| tenant.awaits_eviction()).map(|tenant| {
        let is_last = Census::around(reader, tenant)?.is_some_and(|it| it.depends_on(&tenant.id.uid, moves, &[]));
        Ok(tenant.workload.clone().filter(|_| is_last).map(|workload| Obstacle::LastReady(tenant.id.clone(), workload)))
    }))?;
    Ok(last.into_iter().next())
}

fn as_returner(tenant: &Tenant) -> Option<Returner> {
    let hashes = ["pod-template-hash", "controller-revision-hash"];
    let revision = hashes.into_iter().find_map(|key| tenant.labels.get(key)).map(SmolStr::from);
    Some(Returner { workload: tenant.workload.clone()?, revision })
}

/// What must outlast the pass in which the obstacle was met.
pub fn note(reader: &Reader<'_>, old: &Occupancy, obstacle: &Obstacle) -> Option<Note> {
    let node = old.host.name.clone();
    match obstacle {
        Obstacle::Job { .. } => Some(Note::KeptByJobs(node, reader.now)),
        Obstacle::ComesBack(pod) => Some(Note::Returner(node, as_returner(old.tenant(pod)?)?)),
        // A Job that comes later gets the whole wait, since it is not Jobs that have kept the node meanwhile.
        Obstacle::Kept(_) | Obstacle::Misfit(_) => {
            (!old.to_evict().any(|tenant| tenant.belongs_to(JOB))).then_some(Note::NotKeptByJobs(node))
        }
        Obstacle::Crowded(_) | Obstacle::LastReady(..) => None,
    }
}

/// What becomes of a new node that is there already, while an obstacle keeps the old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// It stays, since the obstacle will soon pass.
    Keep,
    /// It is retired unless the obstacle passes within `--join-timeout`.
    RetireLater,
    Retire,
}

pub fn sequel(obstacle: &Obstacle, new: &[&Occupancy]) -> Sequel {
    match obstacle {
        Obstacle::Crowded(_) | Obstacle::LastReady(..) => Sequel::Keep,
        Obstacle::Job { .. } | Obstacle::Kept(_) => Sequel::RetireLater,
        // Storage drivers and feature discovery label a node some time after it is Ready.
        Obstacle::Misfit(Misfit { rule: Rule::NodeSelector(Some(wanted)) | Rule::Volume(Some(wanted)), .. })
            if new.iter().any(|node| node.host.labels.get(wanted.key()).is_none()) =>
        {
            Sequel::RetireLater
        }
        Obstacle::Misfit(_) | Obstacle::ComesBack(_) => Sequel::Retire,
    }
}
