//! A drain under way: what ends it, which pods go next, and what the empty node waits for.

use itertools::Itertools;

use super::obstruction::{is_written_off, moves, new_nodes, occupancy};
use crate::{
    model::{
        Action, Operation, Pod, Timestamp, Why, some_of,
        workloads::{DrainNote, Note, Obstacle, Occupancy, WorkloadNotes},
    },
    plan::{
        drain,
        effects::{Effects, Write},
        situation::Situation,
        state::{Job, Memo},
        view::{Instance, View},
        workloads::{Moves, NewNodes, blocks, leaving, order, room},
    },
};

pub struct Drainage<'a> {
    at: Situation<'a>,
    old: Instance<'a>,
    /// All the node's pods. None while unknown.
    pub pods: Option<&'a [Pod]>,
    /// None where the cluster cannot tell, so that the rules for workloads do not apply.
    watched: Option<(&'a Occupancy, DrainNote)>,
}

/// From now on we know every pod that leaves the node.
pub fn begin_drain(at: Situation<'_>, job: &Job) -> Effects {
    let has_none = |node: &&_| !at.state.notes.workloads.drains.contains_key(*node);
    job.node.as_ref().filter(has_none).map(|node| Memo::Workloads(Note::Drain(node.clone(), Box::default()))).into()
}

impl<'a> Drainage<'a> {
    pub fn of(at: Situation<'a>, job: &Job, old: Instance<'a>) -> Self {
        let (pods, occupancy) = (at.view.pods(job.node.as_ref()), occupancy(at.view, old));
        let watched = occupancy.flatten().zip(old.node).map(|(occupancy, node)| {
            let lost = DrainNote { incomplete: node.marks.flags.cordoned, ..DrainNote::default() };
            let note = at.state.notes.workloads.drains.get(&node.name).unwrap_or(&lost);
            (occupancy, leaving::observed(note, occupancy, node.marks.flags, at.view.now))
        });
        Self { at, old, pods: pods.filter(|_| occupancy.is_some()), watched }
    }

    pub fn notes(&self) -> Effects {
        let memo = |(node, note): &(&Occupancy, DrainNote)| Note::Drain(node.host.name.clone(), Box::new(note.clone()));
        self.watched.as_ref().map(memo).map(Memo::Workloads).into()
    }

    pub fn remaining(&self) -> Vec<&'a Pod> {
        let node = self.watched.as_ref().map(|(node, _)| *node);
        yet_to_leave(self.at.view, self.old, self.pods.unwrap_or_default(), node)
    }

    pub fn is_empty(&self) -> bool {
        self.pods.is_some() && self.remaining().is_empty()
    }

    /// What ends the drain, and what is to be remembered of it.
    pub fn obstacle(&self) -> Option<(Obstacle, Effects)> {
        let (reader, (node, note)) = (self.at.view.workloads(), self.watched.as_ref()?);
        let drains = [(node.host.name.clone(), note.clone())].into();
        let notes = WorkloadNotes { drains, ..self.at.state.notes.workloads.clone() };
        let obstacle = blocks::during_drain(reader, &notes, node)
            .filter(|obstacle| matches!(obstacle, Obstacle::Kept(_)) || !is_written_off(self.at.view, self.old))?;
        let note = blocks::note(reader, node, &obstacle);
        Some((obstacle, note.map(Memo::Workloads).into()))
    }

    /// No volume is detached from a node that is written off until it has gone.
    pub fn volumes_are_detached(&self) -> bool {
        let view = self.at.view;
        let by_count = || drain::volumes_are_detached(view, self.old, self.pods.unwrap_or_default());
        match &self.watched {
            _ if is_written_off(view, self.old) => true,
            Some((node, note)) if !note.incomplete => {
                view.known(leaving::awaits_volumes(view.workloads(), note, &node.host.name)) == Some(false)
            }
            _ => by_count(),
        }
    }

    /// Until when a load balancer may still send the node traffic. None while unknown.
    pub fn traffic_ends(&self) -> Option<Option<Timestamp>> {
        let view = self.at.view;
        let Some((_, note)) = self.watched.as_ref().filter(|_| !is_written_off(view, self.old)) else {
            return Some(None);
        };
        view.known(leaving::traffic_ends(view.workloads(), note, view.settings.load_balancer_drain_time))
    }

    /// The evictions and restarts that are due now.
    pub fn step(&self, job: &Job, others: &Moves) -> Effects {
        let (at, view, pods) = (self.at, self.at.view, self.pods.unwrap_or_default());
        let Some((node, _)) = &self.watched else {
            let evict = || drain::remember_evicted(at, pods).and(Write::Alone(drain::evictions(pods)));
            return drain::stranded_pod(at, job, pods).is_none().then(evict).into();
        };
        let (reader, moves) = (view.workloads(), moves(at, others.clone()));
        let Some(step) = view.known(order::voluntary(reader, &moves, node, &self.remaining())) else {
            return Effects::none();
        };
        // The cluster may have changed since the cordon.
        if !(step.evict.is_empty() || job.terminates_first() || is_written_off(view, self.old)) {
            match view.known(room::obstacle(reader, &moves, node, pods, &NewNodes::Real(new_nodes(at, job)))) {
                Some(None) => {}
                verdict => return verdict.flatten().map(|it| Why::Obstructed(job.subject(), it)).into(),
            }
        }
        let workloads = some_of(step.held.iter().chain(&step.restart).sorted().dedup());
        let overdue = view.has_passed(reader.flags.workload_timeout, job.entered);
        let held = (!workloads.is_empty()).then_some(Why::AwaitingWorkloads { workloads, overdue });
        let restarts: Effects = step.restart.into_iter().map(|it| Write::alone(Operation::Restart(it))).collect();
        let disturbed: Effects = step.disturbed.into_iter().map(|it| Memo::Workloads(Note::Disturbed(it))).collect();
        let evictions = step.evict.into_iter().map(|pod| Action::Evict(pod).into()).collect();
        drain::remember_evicted(at, pods).and(disturbed).and(restarts).and(Write::Alone(evictions)).and(held)
    }
}

/// On a node that is written off, a pod has left once its grace period is over.
pub fn yet_to_leave<'a>(view: &View<'_>, old: Instance<'_>, pods: &'a [Pod], node: Option<&Occupancy>) -> Vec<&'a Pod> {
    let has_stopped = |pod: &Pod| {
        let end = node.and_then(|node| node.tenant(&pod.id)?.stops_by);
        end.is_some_and(|end| end <= view.now) && is_written_off(view, old)
    };
    pods.iter().filter(|pod| pod.must_move() && !has_stopped(pod)).collect()
}

fn stored_note<'a>(view: &View<'a>, instance: Instance<'_>) -> Option<&'a DrainNote> {
    view.cluster.notes(&view.group.name)?.workloads.drains.get(&instance.node?.name)
}

/// In a forced drain. The evictions do not wait for it.
pub fn note_claims(view: &View<'_>, instance: Instance<'_>, node: &Occupancy) -> Effects {
    let mut note = stored_note(view, instance).cloned().unwrap_or_default();
    note.claims.extend(node.leaving_claims());
    (!note.claims.is_empty()).then(|| Memo::Workloads(Note::Drain(node.host.name.clone(), Box::new(note)))).into()
}

/// Whether a volume of the pods that have left may still be attached to an instance that our hook holds.
pub fn hook_awaits_volumes(view: &View<'_>, instance: Instance<'_>) -> bool {
    let running = instance.node.filter(|node| node.ready && !instance.is_dead());
    stored_note(view, instance).zip(running).is_some_and(|(note, node)| {
        view.known(leaving::awaits_volumes(view.workloads(), note, &node.name)) != Some(false)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, awaiting};

    #[test]
    fn a_node_whose_pods_could_not_be_read_is_not_empty() {
        for (node, pods_are_read, is_empty) in [("a", true, true), ("a:busy", true, false), ("a", false, false)] {
            let mut scene = Scene::new(1, node);
            if !pods_are_read {
                scene.snapshot.details.pods = Default::default();
            }
            let found = scene
                .look(|at| Drainage::of(at, &awaiting("a", &[], 1), at.view.fleet.iter().next().unwrap()).is_empty());
            assert_eq!(found, is_empty, "{node} {pods_are_read}");
        }
    }
}
