//! Carrying one group's plan out: the record first, then its writes. Nothing is decided here.

use std::rc::Rc;

use futures_util::{StreamExt, future::join_all, stream};

use super::{
    interruptions::Interruptions,
    leash::Leash,
    ports::{CONCURRENCY, Clock, Cloud, Cluster, Ports, Selection, Store},
    reads::unless,
    standing::{EarlierWrites, Refusal},
};
use crate::{
    model::{
        Action, Annex, CloudWrite, Fault, FaultKind, InstanceId, Marking, Node, NodeName, Operation, Pod, Revision,
        SignedDuration, Streak, Timestamp, Update, doubling, later, minutes, seconds,
    },
    plan::{self, GroupDecision, StoreChange},
};

/// A plan is dropped once what it rests on is older than this, as after a call that hung or a freeze.
pub(super) const PLAN_LIFETIME: SignedDuration = seconds(30);

/// AWS usually answers a write within a second.
const LATE_REPLY: SignedDuration = seconds(4);

/// A write that was refused outright is sent again this much later, doubling: only a person can mend its cause.
const FIRST_REFUSAL_WAIT: SignedDuration = seconds(5);
const LONGEST_REFUSAL_WAIT: SignedDuration = minutes(5);

/// Of a large group's taints, so many go out in a pass, which then takes about a second longer.
const MOST_TAINTS: usize = 64;

pub(super) struct Job<'a, C, K, T> {
    pub ports: &'a Ports<C, K, T>,
    pub interruptions: &'a Interruptions,
    pub plan: GroupDecision,
    pub planned_at: Timestamp,
    pub revision: Option<Revision>,
    /// What is saved with the record.
    pub annex: Annex,
    pub earlier: EarlierWrites,
    pub leash: Rc<Leash>,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The record's new revision and its annex, if it was saved.
    pub saved: Option<(Revision, Annex)>,
    /// Why the record could not be changed.
    pub unrecorded: Option<Fault>,
    pub attempts: Vec<Attempt>,
    pub refused: Vec<Refusal>,
    /// When the last write to AWS had gone out.
    pub sent: Option<Timestamp>,
    pub took: SignedDuration,
}

impl Outcome {
    pub fn may_have_done(&self, operation: &Operation) -> bool {
        self.attempts.iter().any(|it| it.operation == *operation && it.may_have_happened())
    }
}

pub(super) struct Attempt {
    pub operation: Operation,
    pub result: Result<(), Fault>,
    /// False if it was dropped before the call.
    pub was_sent: bool,
}

impl Attempt {
    pub fn is_refused(&self) -> bool {
        self.result.as_ref().is_err_and(|fault| fault.kind.is_lasting())
    }

    /// A call that timed out may have been carried out all the same.
    pub fn may_have_happened(&self) -> bool {
        self.was_sent && !self.is_refused()
    }
}

impl<C: Cloud, K: Cluster + Store, T: Clock> Job<'_, C, K, T> {
    pub async fn run(self) -> (GroupDecision, Outcome) {
        let (began, mut outcome) = (self.ports.clock.now(), Outcome::default());
        let urgent = join_all(self.plan.urgent.iter().map(|steps| self.run_steps(steps))).await;
        outcome.attempts.extend(urgent.into_iter().flatten());
        let stored = self.store().await;
        if stored.is_ok() {
            for steps in &self.plan.sequences {
                outcome.attempts.extend(self.run_steps(steps).await);
            }
        }
        let wrote = outcome.attempts.iter().any(|attempt| attempt.operation.cloud().is_some());
        outcome.sent = wrote.then(|| self.ports.clock.now());
        if stored.is_ok() && !self.plan.taints.is_empty() {
            let taints = self.plan.taints.iter().take(MOST_TAINTS).take_while(|_| self.check_age().is_ok());
            let taints = stream::iter(taints).map(|taint| self.attempt(taint)).buffer_unordered(CONCURRENCY);
            outcome.attempts.extend(taints.collect::<Vec<_>>().await);
        }
        outcome.refused = outcome.attempts.iter().filter_map(|attempt| self.refusal(attempt)).collect();
        outcome.took = self.ports.clock.now().duration_since(began);
        match stored {
            Ok(revision) => outcome.saved = revision.map(|revision| (revision, self.annex)),
            Err(fault) => outcome.unrecorded = Some(fault),
        }
        (self.plan, outcome)
    }

    async fn store(&self) -> Result<Option<Revision>, Fault> {
        let (store, name, revision) = (&self.ports.cluster, &self.plan.name, self.revision.as_ref());
        match (&self.plan.store, revision) {
            (StoreChange::Save(record, _), _) => {
                self.check_age()?;
                self.leash.check_pass_waits()?;
                store.save_with_annex(name, record, &self.annex, revision).await.map(Some)
            }
            (StoreChange::Delete, Some(revision)) => store.delete(name, revision).await.map(|()| None),
            _ => Ok(None),
        }
    }

    async fn run_steps(&self, steps: &[Operation]) -> Vec<Attempt> {
        // What leads up to a write that is not sent this time need not be done all over again.
        let held_up_at = steps.iter().position(|step| !is_eviction(step) && self.standing_refusal(step).is_some());
        let mut attempts = Vec::with_capacity(steps.len());
        for (index, step) in steps.iter().enumerate() {
            if held_up_at.is_some_and(|at| index < at) && self.earlier.done.contains(step) {
                continue;
            }
            let attempt = self.attempt(step).await;
            // A pod that its budget holds back does not hold back the next.
            let is_last = attempt.result.is_err() && !is_eviction(step);
            attempts.push(attempt);
            if is_last {
                break;
            }
        }
        attempts
    }

    async fn attempt(&self, operation: &Operation) -> Attempt {
        let dropped = self.check_age().err().or_else(|| Some(self.standing_refusal(operation)?.fault.clone()));
        let was_sent = dropped.is_none();
        let result = if let Some(fault) = dropped { Err(fault) } else { self.perform(operation).await };
        Attempt { operation: operation.clone(), result, was_sent }
    }

    async fn perform(&self, operation: &Operation) -> Result<(), Fault> {
        let cluster = &self.ports.cluster;
        if is_eviction(operation) || matches!(operation, Operation::Restart(_)) {
            self.leash.check_pass_waits()?;
        }
        match operation {
            Operation::Core(Action::Cloud(write)) => self.leash.while_calling_aws(self.write(write)).await,
            Operation::Core(Action::Mark(node, marking)) => self.mark(node, marking.as_ref()).await,
            Operation::Core(Action::Evict(pod)) => cluster.evict(pod).await,
            Operation::Restart(deployment) => cluster.restart(deployment).await,
            Operation::Label(node, market) => cluster.label_market(node, *market).await,
            Operation::Core(Action::ConfirmEmpty(instance)) => confirm_empty(cluster, instance).await,
        }
    }

    /// Until we have seen a write of desired work, somebody else's change can undo it without a trace. So the group is
    /// read while the reply is late.
    async fn write(&self, write: &CloudWrite) -> Result<(), Fault> {
        let call = self.ports.cloud.write(&self.plan.name, write);
        match write {
            CloudWrite::Update(update) if update.desired.is_some() => {
                unless(self.until_it_shows(update), call).await.unwrap_or(Ok(()))
            }
            _ => call.await,
        }
    }

    async fn until_it_shows(&self, update: &Update) {
        let Ports { cloud, clock, .. } = self.ports;
        loop {
            clock.sleep_until(later(clock.now(), LATE_REPLY)).await;
            let groups = cloud.groups(Selection::Named(std::slice::from_ref(&self.plan.name))).await;
            if groups.iter().flatten().any(|group| update.shows_on(group)) {
                return;
            }
        }
    }

    /// A plan that is older than a node's spot warning must not leave that node uncordoned.
    async fn mark(&self, node: &NodeName, marking: Option<&Marking>) -> Result<(), Fault> {
        let uncordons = marking.is_none_or(|marking| !marking.draining);
        let warned = || self.interruptions.drained_for(node).filter(|_| uncordons);
        if warned().is_none() {
            let result = self.ports.cluster.mark(node, marking).await;
            let Some(group) = warned() else { return result };
            self.ports.cluster.mark(node, Some(&plan::forced::marking(group))).await?;
        }
        Err(Fault::new(FaultKind::Outdated, format!("{node} has had a spot warning meanwhile")))
    }

    fn check_age(&self) -> Result<(), Fault> {
        if self.ports.clock.now().duration_since(self.planned_at) > PLAN_LIFETIME {
            return Err(Fault::new(
                FaultKind::Transient,
                "calls were so slow that the plan was out of date before it could be carried out",
            ));
        }
        Ok(())
    }

    fn earlier_refusal(&self, operation: &Operation) -> Option<&Refusal> {
        self.earlier.refused.iter().find(|refusal| refusal.operation == *operation)
    }

    fn standing_refusal(&self, operation: &Operation) -> Option<&Refusal> {
        self.earlier_refusal(operation).filter(|Refusal { streak, .. }| {
            self.planned_at.duration_since(streak.last)
                < doubling(FIRST_REFUSAL_WAIT, streak.count, LONGEST_REFUSAL_WAIT)
        })
    }

    fn refusal(&self, Attempt { operation, result, .. }: &Attempt) -> Option<Refusal> {
        let fault = result.as_ref().err().filter(|fault| fault.kind.is_lasting())?;
        self.standing_refusal(operation).cloned().or_else(|| {
            let streak = self.earlier_refusal(operation).map(|refusal| refusal.streak);
            let streak = Streak::extended(streak, self.planned_at);
            Some(Refusal { operation: operation.clone(), fault: fault.clone(), streak })
        })
    }
}

fn is_eviction(operation: &Operation) -> bool {
    matches!(operation.core(), Some(Action::Evict(_)))
}

async fn confirm_empty(cluster: &impl Cluster, instance: &InstanceId) -> Result<(), Fault> {
    let Some(Node { name: node, ready, marks, .. }) = cluster.nodes().await?.get(instance).cloned() else {
        return Ok(());
    };
    // It has joined since the plan was made, and would not stay empty.
    if !marks.flags.cordoned {
        return Err(Fault::new(FaultKind::Outdated, format!("{node} is not cordoned")));
    }
    // Without a kubelet no pod finishes stopping. The plan has waited out their grace periods.
    let is_in_the_way = |pod: &Pod| pod.must_move() && (ready || !pod.terminating);
    match cluster.pods(std::slice::from_ref(&node)).await.pop() {
        Some((_, Ok(pods))) if !pods.iter().flatten().any(is_in_the_way) => Ok(()),
        Some((_, Err(fault))) => Err(fault),
        _ => Err(Fault::new(FaultKind::Outdated, format!("{node} has pods again"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{GroupSpec, Shape, Simulation, World};

    #[test]
    fn an_empty_node_may_go_only_once_it_is_cordoned() {
        let world = World::default();
        world.change().stock_usual_types();
        world.change().add_group(GroupSpec::new("nodes", Shape::Template, 1));
        let instance = world.look().groups[0].instances[0].id().clone();
        for cordoned in [false, true] {
            world.change().cluster.change_node(&instance, |node| node.marks.flags.cordoned = cordoned);
            assert_eq!(Simulation::finish(confirm_empty(&world, &instance)).is_ok(), cordoned);
        }
    }
}
