//! One pass: the reads and the plan, which may be dropped at any point, and then the writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    future::pending,
    rc::Rc,
};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream};

use super::{
    commitments,
    conclude::conclude,
    execute::{Job, Outcome, PLAN_LIFETIME},
    gather, history,
    interruptions::Interruptions,
    leash::Leash,
    memory::{BUSY_INTERVAL, Memory},
    observe::{self, Scope},
    ports::{CONCURRENCY, Clock, Cloud, Cluster, Ports, Store},
    reads::{Finding, Round, SlowReads, unless},
    turns::{self, Turns},
    workloads,
};
use crate::{
    model::{Action, CloudWrite, Fault, GroupName, Notice, Operation, SignedDuration, Timestamp, later, seconds},
    plan::{self, Decision, GroupDecision, StoreChange},
};

/// Each round asks only for what the last one revealed, and getting past a hundred blocked nodes takes fewer. A plan
/// that still lacks facts is safe, since it treats them as unknown.
const MOST_ROUNDS: usize = 64;

/// How long a round of reads is waited for: a throttled read and its retries fit in it.
const LONGEST_ROUND: SignedDuration = seconds(8);
/// The part of a plan's lifetime that reads always leave to its writes.
const TIME_FOR_WRITES: SignedDuration = seconds(6);

/// A group's writes do not begin on a plan this old, since they might be cut off halfway.
const LATEST_START: SignedDuration = seconds(20);
/// However slow the reads were, groups have this long to begin.
const LEAST_START_TIME: SignedDuration = seconds(2);

/// A pass goes on without a group that still waits for AWS after this long.
const PATIENCE_WITH_WRITES: SignedDuration = seconds(8);
const LATE_WRITES: &str = "writes";

/// How long warnings that keep coming can put a full pass off.
const LONGEST_DELAY: SignedDuration = seconds(30);

pub(crate) struct Passes<'a, C, K, T> {
    pub memory: &'a mut Memory,
    ports: &'a Ports<C, K, T>,
    interruptions: &'a Interruptions,
    slow_reads: SlowReads<'a>,
    left_behind: BTreeMap<GroupName, Rc<Leash>>,
    /// For how many groups a pass makes calls of their own to AWS.
    most_groups: usize,
}

pub(crate) struct Planned {
    decision: Decision,
    at: Timestamp,
    full: bool,
}

/// How far a group's writes have got when the pass is done with them.
enum Writes<'a> {
    NotBegun(GroupName),
    Ended(Box<(GroupDecision, Outcome)>),
    LeftBehind(GroupName, Rc<Leash>, LocalBoxFuture<'a, Finding>),
}

/// What a plan is made for.
#[derive(Clone, Copy)]
struct Occasion {
    now: Timestamp,
    full: bool,
    /// It is only looked at, so it is worth waiting for every read.
    forecast: bool,
}

impl<'a, C: Cloud, K: Cluster + Store, T: Clock> Passes<'a, C, K, T> {
    pub fn new(
        ports: &'a Ports<C, K, T>,
        memory: &'a mut Memory,
        interruptions: &'a Interruptions,
        most_groups: usize,
    ) -> Self {
        Self {
            memory,
            ports,
            interruptions,
            slow_reads: SlowReads::default(),
            left_behind: BTreeMap::new(),
            most_groups,
        }
    }

    /// Lets the reads that were late go on while `pause` lasts.
    pub async fn rest<R>(&mut self, pause: impl Future<Output = R>) -> R {
        self.slow_reads.beside(pause).await
    }

    /// Waits for the writes that passes have left behind.
    pub async fn finish_writes(&mut self) {
        self.slow_reads.finish(|what| what == LATE_WRITES).await;
        self.slow_reads.deliver(self.memory);
    }

    pub(super) async fn finish_reads(&mut self) {
        self.slow_reads.finish(|_| true).await;
        self.slow_reads.deliver(self.memory);
    }

    pub(super) async fn forecast(&mut self) -> Result<Decision, Fault> {
        let now = self.ports.clock.now();
        self.read_requests().await?;
        let occasion = Occasion { now, full: true, forecast: true };
        let mut decision = self.read_and_decide(occasion).await?;
        if self.read_commitments(now) {
            self.finish_reads().await;
            decision = self.gather(occasion).await;
        }
        commitments::review(self.memory, now);
        for group in &decision.groups {
            self.memory.standings.entry(group.name.clone()).or_default().set_waits(group.waits.clone(), now);
        }
        Ok(decision)
    }

    /// Plans all groups if that is due, and otherwise those with work under way. It writes nothing.
    pub async fn plan(&mut self) -> Result<Planned, Fault> {
        let now = self.ports.clock.now();
        self.read_requests().await.inspect_err(|fault| self.memory.note_outage(fault, self.ports.clock.now()))?;
        let delay = if self.memory.inbox.take_urgency() { LONGEST_DELAY } else { SignedDuration::ZERO };
        let full = !self.memory.snapshot.releasing.is_empty() || now >= later(self.memory.full_pass_due(), delay);
        let decision = self.read_and_decide(Occasion { now, full, forecast: false }).await;
        let decision = decision.inspect_err(|fault| self.memory.note_outage(fault, self.ports.clock.now()))?;
        if full {
            self.read_commitments(now);
            commitments::review(self.memory, now);
        }
        Ok(Planned { decision, at: now, full })
    }

    /// Before all else, so that no plan is made without a pause that was asked for before it began.
    async fn read_requests(&mut self) -> Result<(), Fault> {
        if !self.memory.settings.events_only {
            let stored = self.slow_reads.beside(self.ports.cluster.requests()).await?;
            self.memory.follow_requests(stored);
        }
        Ok(())
    }

    /// Whether a reading has begun.
    fn read_commitments(&mut self, now: Timestamp) -> bool {
        let read = commitments::read(&self.ports.cloud, self.memory, now);
        read.is_some_and(|read| self.slow_reads.begin("commitments", read))
    }

    async fn read_and_decide(&mut self, occasion: Occasion) -> Result<Decision, Fault> {
        let Occasion { now, full, forecast } = occasion;
        let scope = if full { Scope::All } else { Scope::Due(self.most_groups) };
        if !self.left_behind.is_empty() {
            self.slow_reads.deliver(self.memory);
            self.left_behind.retain(|_, leash| !leash.has_ended());
        }
        let writing: Vec<_> = self.left_behind.keys().cloned().collect();
        let observing = observe::observe(self.ports, self.memory, self.interruptions, scope, &writing, now);
        self.slow_reads.beside(observing).await?;
        self.slow_reads.deliver(self.memory);
        gather::expire(self.memory, now, full);
        history::forget_old_writes(self.memory, now);
        if !forecast {
            observe::assume_unseen_writes(self.memory, now);
        }
        // A forced drain must not wait for the reads that follow to learn whose node it is.
        if !self.interruptions.follow_groups(&self.memory.snapshot) {
            self.decide(occasion);
        }

        let deadline = deadline(&self.ports.clock, occasion);
        let mut round = Round::new(&mut self.slow_reads, now);
        observe::ask_for_machines(&mut round, &self.ports.cloud, self.memory, now);
        round.finish(self.memory, deadline).await;
        self.memory.ec2_refusal.take().map_or(Ok(()), Err)?;
        self.memory.end_outage();
        Ok(self.gather(occasion).await)
    }

    /// Reads what the planner asks for, until it asks for nothing more.
    async fn gather(&mut self, occasion: Occasion) -> Decision {
        let mut turns = Turns::new(self.most_groups);
        let mut decision = self.decide(occasion);
        for _ in 0..MOST_ROUNDS {
            if !turns.put_off_the_rest(self.memory, &mut decision, occasion.now) && decision.wants.is_empty() {
                break;
            }
            let mut round = Round::new(&mut self.slow_reads, occasion.now);
            let wants = std::mem::take(&mut decision).wants;
            gather::ask(&mut round, self.ports, self.memory, wants);
            round.finish(self.memory, deadline(&self.ports.clock, occasion)).await;
            decision = self.decide(occasion);
        }
        workloads::report_missing_rights(self.memory);
        if occasion.full {
            gather::sweep(self.memory);
        }
        decision
    }

    fn decide(&self, Occasion { now, forecast, .. }: Occasion) -> Decision {
        let decision = plan::decide(&self.memory.inputs(now, forecast));
        self.interruptions.follow_plan(&decision);
        decision
    }

    /// Makes the writes. Once `is_stopping` holds, only the groups whose writes have begun are finished.
    pub async fn act(&mut self, Planned { decision, at, full }: Planned, is_stopping: impl Fn() -> bool) {
        let (ports, mut jobs) = (self.ports, Vec::new());
        for mut plan in decision.groups {
            self.leave_to_forced_drains(&mut plan, at);
            if plan.store == StoreChange::Keep && plan.operations().next().is_none() {
                conclude(self.memory, plan, Outcome::default(), at, at);
            } else {
                jobs.push(self.job(plan, at));
            }
        }
        let memory = &mut *self.memory;
        jobs.sort_by_cached_key(|Job { plan, .. }| {
            let standing = memory.standings.get(&plan.name);
            let slow = standing.is_some_and(|standing| standing.slow);
            let was_put_off = standing.is_some_and(|standing| standing.is_put_off());
            (plan.urgent.is_empty(), slow, turns::priority(memory, &plan.name), !was_put_off)
        });
        let latest_start = later(at, LATEST_START).max(later(ports.clock.now(), LEAST_START_TIME));
        let run = async |job: Job<'a, C, K, T>| {
            let is_late = ports.clock.now() > latest_start;
            if is_late || is_stopping() { Writes::NotBegun(job.plan.name) } else { carry_out(job).await }
        };
        let mut outcomes = stream::iter(jobs).map(&run).buffer_unordered(CONCURRENCY);
        while let Some(outcome) = self.slow_reads.beside(outcomes.next()).await {
            match outcome {
                Writes::Ended(ended) => conclude(memory, ended.0, ended.1, at, ports.clock.now()),
                Writes::LeftBehind(name, leash, rest) => {
                    let standing = memory.standings.entry(name.clone()).or_default();
                    (standing.due, standing.unrecorded) = (Some(later(ports.clock.now(), BUSY_INTERVAL)), true);
                    self.slow_reads.add(LATE_WRITES, rest);
                    self.left_behind.insert(name, leash);
                }
                Writes::NotBegun(name) => {
                    memory.standings.entry(name.clone()).or_default().in_doubt = false;
                    turns::put_off(memory, &name, at);
                }
            }
        }
        memory.report.full = full;
        memory.last_full = if full { Some(at) } else { memory.last_full };
        memory.inbox.settle(&mut memory.snapshot, &memory.standings, &mut memory.report, at);
    }

    /// Takes out of a plan what the drains beside the passes do or have told.
    fn leave_to_forced_drains(&self, plan: &mut GroupDecision, now: Timestamp) {
        plan.news.retain(|news| match news.notice() {
            Some(Notice::SpotWarning(instance)) => self.interruptions.is_untold(instance, now),
            _ => true,
        });
        if plan.urgent.is_empty() {
            return;
        }
        let (nodes, pods) = (self.interruptions.drained_nodes(), &self.memory.snapshot.details.pods);
        let theirs: BTreeSet<_> =
            nodes.iter().filter_map(|node| pods.value(node)).flatten().map(|it| &it.id.uid).collect();
        for steps in &mut plan.urgent {
            steps.retain(|step| !matches!(step.core(), Some(Action::Evict(pod)) if theirs.contains(&pod.uid)));
        }
    }

    fn job(&mut self, plan: GroupDecision, planned_at: Timestamp) -> Job<'a, C, K, T> {
        let changes_copies =
            |write: &CloudWrite| matches!(write, CloudWrite::EnsureCopy(_) | CloudWrite::DeleteCopy(_));
        if plan.operations().filter_map(Operation::cloud).any(changes_copies) {
            self.slow_reads.abandon(gather::COPIES);
        }
        let revision = self.memory.snapshot.records.get(&plan.name).map(|stored| stored.revision.clone());
        let mut annex = self.memory.survey.annexes.get(&plan.name).cloned().unwrap_or_default();
        if let StoreChange::Save(_, notes) = &plan.store {
            annex.notes.clone_from(notes);
        }
        let standing = self.memory.standings.entry(plan.name.clone()).or_default();
        standing.in_doubt = true;
        let (ports, interruptions, earlier) = (self.ports, self.interruptions, standing.earlier.clone());
        Job { ports, interruptions, plan, planned_at, revision, annex, earlier, leash: Rc::default() }
    }
}

async fn carry_out<'a, C: Cloud, K: Cluster + Store, T: Clock>(job: Job<'a, C, K, T>) -> Writes<'a> {
    let (clock, name, leash, planned_at) = (&job.ports.clock, job.plan.name.clone(), job.leash.clone(), job.planned_at);
    let (mut writes, mut patience) = (job.run().boxed_local(), PATIENCE_WITH_WRITES);
    loop {
        match unless(clock.sleep_until(later(clock.now(), patience)), &mut writes).await {
            Some(ended) => return Writes::Ended(Box::new(ended)),
            None if leash.leave_behind() => break,
            None => patience = seconds(1),
        }
    }
    let own_leash = leash.clone();
    let finding = move |(plan, outcome)| -> Finding {
        let ended_at = clock.now();
        Box::new(move |memory| {
            conclude(memory, plan, outcome, planned_at, ended_at);
            own_leash.end();
        })
    };
    Writes::LeftBehind(name, leash, writes.map(finding).boxed_local())
}

/// The end of a round of reads that begins now. It never takes more than half of the time that is left for reads.
fn deadline(clock: &impl Clock, Occasion { now: planned_at, forecast, .. }: Occasion) -> impl Future<Output = ()> {
    let now = clock.now();
    let left = PLAN_LIFETIME - TIME_FOR_WRITES - now.duration_since(planned_at);
    let end = later(now, (left / 2).clamp(seconds(1), LONGEST_ROUND));
    async move { if forecast { pending().await } else { clock.sleep_until(end).await } }
}
