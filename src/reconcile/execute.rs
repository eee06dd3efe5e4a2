//! Carrying one group's plan out: the record first, then its writes. Nothing is decided here.

use futures_util::future::join_all;

use super::{Clock, Cloud, Cluster, Ports, Store};
use crate::{
    model::{
        Action, Fault, FaultKind, GroupName, InstanceId, Pod, Revision, SignedDuration, Streak, Timestamp, doubling,
        minutes, seconds,
    },
    plan::{GroupPlan, RecordChange},
};

/// A plan is dropped once what it rests on is older than this, as after a call that hung or a freeze.
const PLAN_LIFETIME: SignedDuration = seconds(30);

/// A write that was refused outright is sent again this much later, doubling: only a person can mend its cause.
const FIRST_REFUSAL_WAIT: SignedDuration = seconds(5);
const LONGEST_REFUSAL_WAIT: SignedDuration = minutes(5);

pub struct Job {
    pub plan: GroupPlan,
    pub revision: Option<Revision>,
    pub refusals: Vec<Refusal>,
    pub planned_at: Timestamp,
}

#[derive(Clone)]
pub struct Refusal {
    action: Action,
    fault: Fault,
    streak: Streak,
}

pub struct Outcome {
    /// The record's new revision if it was saved, or why it could not be changed.
    pub record: Result<Option<Revision>, Fault>,
    pub attempts: Vec<Attempt>,
    pub refusals: Vec<Refusal>,
}

pub type Attempt = (Action, Result<(), Fault>);

impl Outcome {
    pub fn nothing_to_do() -> Self {
        Self { record: Ok(None), attempts: Vec::new(), refusals: Vec::new() }
    }
}

impl Job {
    pub async fn run<C: Cloud, K: Cluster + Store, T: Clock>(self, ports: &Ports<C, K, T>) -> (GroupPlan, Outcome) {
        let urgent = join_all(self.plan.urgent.iter().map(|sequence| self.run_sequence(ports, sequence))).await;
        let mut attempts: Vec<_> = urgent.into_iter().flatten().collect();
        let record = self.store(ports).await;
        if record.is_ok() {
            for sequence in &self.plan.sequences {
                attempts.extend(self.run_sequence(ports, sequence).await);
            }
        }
        let refusals = attempts.iter().filter_map(|attempt| self.refusal(attempt)).collect();
        (self.plan, Outcome { record, attempts, refusals })
    }

    async fn store<C, K: Store, T: Clock>(&self, ports: &Ports<C, K, T>) -> Result<Option<Revision>, Fault> {
        let (name, revision) = (&self.plan.name, self.revision.as_ref());
        match (&self.plan.record, revision) {
            (RecordChange::Save(record), _) => {
                self.check_age(&ports.clock)?;
                ports.cluster.save(name, record, revision).await.map(Some)
            }
            (RecordChange::Delete, Some(revision)) => ports.cluster.delete(name, revision).await.map(|()| None),
            _ => Ok(None),
        }
    }

    async fn run_sequence<C: Cloud, K: Cluster, T: Clock>(
        &self,
        ports: &Ports<C, K, T>,
        sequence: &[Action],
    ) -> Vec<Attempt> {
        let mut attempts = Vec::with_capacity(sequence.len());
        for action in sequence {
            let result = match (self.check_age(&ports.clock), self.standing_refusal(action)) {
                (Err(fault), _) => Err(fault),
                (_, Some(refusal)) => Err(refusal.fault.clone()),
                (Ok(()), None) => perform(ports, &self.plan.name, action).await,
            };
            // A pod that its budget holds back does not hold back the next.
            let ends_sequence = result.is_err() && !matches!(action, Action::Evict(_));
            attempts.push((action.clone(), result));
            if ends_sequence {
                break;
            }
        }
        attempts
    }

    fn check_age(&self, clock: &impl Clock) -> Result<(), Fault> {
        if clock.now().duration_since(self.planned_at) > PLAN_LIFETIME {
            return Err(Fault::new(
                FaultKind::Transient,
                "calls were so slow that the plan was out of date before it could be carried out",
            ));
        }
        Ok(())
    }

    fn earlier_refusal(&self, action: &Action) -> Option<&Refusal> {
        self.refusals.iter().find(|refusal| refusal.action == *action)
    }

    fn standing_refusal(&self, action: &Action) -> Option<&Refusal> {
        self.earlier_refusal(action).filter(|Refusal { streak, .. }| {
            self.planned_at.duration_since(streak.last)
                < doubling(FIRST_REFUSAL_WAIT, streak.count, LONGEST_REFUSAL_WAIT)
        })
    }

    fn refusal(&self, (action, result): &Attempt) -> Option<Refusal> {
        let fault = result.as_ref().err().filter(|fault| fault.kind.is_lasting())?;
        self.standing_refusal(action).cloned().or_else(|| {
            let streak = Streak::extended(self.earlier_refusal(action).map(|refusal| refusal.streak), self.planned_at);
            Some(Refusal { action: action.clone(), fault: fault.clone(), streak })
        })
    }
}

async fn perform<C: Cloud, K: Cluster, T>(
    ports: &Ports<C, K, T>,
    group: &GroupName,
    action: &Action,
) -> Result<(), Fault> {
    match action {
        Action::Cloud(write) => ports.cloud.write(group, write).await,
        Action::Mark(node, marking) => ports.cluster.mark(node, marking.as_ref()).await,
        Action::Evict(pod) => ports.cluster.evict(pod).await,
        Action::ConfirmEmpty(instance) => confirm_empty(&ports.cluster, instance).await,
    }
}

async fn confirm_empty(cluster: &impl Cluster, instance: &InstanceId) -> Result<(), Fault> {
    let Some(node) = cluster.nodes().await?.get(instance).map(|node| node.name.clone()) else { return Ok(()) };
    match cluster.pods(std::slice::from_ref(&node)).await.pop() {
        Some((_, Ok(pods))) if !pods.iter().flatten().any(Pod::must_move) => Ok(()),
        Some((_, Err(fault))) => Err(fault),
        _ => Err(Fault::new(FaultKind::Outdated, format!("{node} has pods again"))),
    }
}
