//! One group's plan while it is being made. Only this applies effects, so only this changes anything.

use super::{
    capacity::Capacity,
    decision::{GroupDecision, StoreChange},
    effects::{Effect, Effects},
    pending::Pending,
    situation::Situation,
    state::{self, Job, Memo, State},
    view::View,
    writes::order,
};
use crate::model::{Notes, Purpose, SpotSupply, Wait};

pub struct Progress<'a> {
    view: &'a View<'a>,
    state: State,
    pending: Pending,
    capacity: Capacity<'a>,
    decision: GroupDecision,
}

/// What is to become of the record.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// It is not ours to write in this pass.
    Untouched,
    /// It is made once there is something to remember.
    AsNeeded,
    Always,
    NoLonger,
}

impl<'a> Progress<'a> {
    pub fn new(view: &'a View<'a>, state: State, decision: GroupDecision) -> Self {
        Self { view, capacity: Capacity::new(&view.fleet, &state.jobs), state, pending: Pending::default(), decision }
    }

    pub fn view(&self) -> &'a View<'a> {
        self.view
    }

    pub fn at(&self) -> Situation<'_> {
        Situation { view: self.view, state: &self.state, pending: &self.pending, capacity: self.capacity }
    }

    pub fn run(&mut self, step: impl FnOnce(Situation<'_>) -> Effects) {
        let effects = step(self.at());
        self.apply(effects);
    }

    pub fn apply(&mut self, effects: Effects) {
        let mut jobs_have_changed = false;
        for effect in effects {
            match effect {
                Effect::Wait(wait) => self.wait(wait),
                Effect::Wake(time) => self.decision.wake = Some(self.decision.wake.map_or(time, |wake| wake.min(time))),
                Effect::Busy => self.decision.busy = true,
                Effect::Tell(news) => self.decision.news.push(news),
                Effect::Write(write) => self.pending.add(write),
                Effect::Remember(memo) => {
                    jobs_have_changed |= matches!(memo, Memo::AddJob(_) | Memo::Jobs(_) | Memo::EndWaits(_));
                    self.state.apply(memo);
                }
            }
        }
        if jobs_have_changed {
            self.recount();
        }
    }

    /// Puts `job` in the place of the one at `index`, or with None ends that one.
    pub fn replace_job(&mut self, index: usize, job: Option<Job>) {
        if self.state.jobs.get(index) != job.as_ref() {
            self.state.jobs.replace(index, job);
            self.recount();
        }
    }

    fn recount(&mut self) {
        self.capacity = Capacity::new(&self.view.fleet, &self.state.jobs);
    }

    fn wait(&mut self, wait: Wait) {
        if !self.decision.waits.iter().any(|earlier| earlier.why == wait.why) {
            self.decision.waits.push(wait);
        }
    }

    pub fn finish(mut self, keeping: Keeping) -> GroupDecision {
        let view = self.view;
        view.take_failed_reads().into_iter().for_each(|reason| self.wait(reason.into()));
        let Self { mut state, pending, decision, .. } = self;
        let mut decision = order::complete(decision, pending);
        if keeping == Keeping::Untouched {
            return decision;
        }
        state.control_plane = view.purpose == Purpose::ControlPlane;
        decision.busy |= state.has_work() || state.launches.sent.is_some() || decision.operations().next().is_some();
        let changes_aws = decision.sequences.iter().flatten().any(|operation| operation.cloud().is_some());
        let is_needed =
            changes_aws || state.has_work() || state.spot != SpotSupply::default() || state.notes != Notes::default();
        decision.store = match (view.stored, keeping) {
            (Some(_), Keeping::NoLonger) => StoreChange::Delete,
            (None, Keeping::NoLonger) => StoreChange::Keep,
            (None, Keeping::AsNeeded) if !is_needed => StoreChange::Keep,
            (stored, _) => {
                if stored.is_none() {
                    state.notes.control.retried = view.survey.requests.retry_of(&view.group.name);
                }
                let (record, notes) = state::store(state);
                let notes_are_stored = *view.cluster.notes(&view.group.name).unwrap_or(&Notes::default()) == notes;
                if stored == Some(&record) && notes_are_stored {
                    StoreChange::Keep
                } else {
                    StoreChange::Save(Box::new(record), Box::new(notes))
                }
            }
        };
        decision
    }
}
