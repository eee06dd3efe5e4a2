//! What a job does in one step.

use crate::{
    model::{Wait, Why},
    plan::{
        effects::Effects,
        state::{Job, Stage},
        view::View,
    },
};

#[derive(Debug, PartialEq)]
pub enum Next {
    /// Nothing more in this pass. There is no wait without a reason.
    Wait(Job, Box<Wait>, Effects),
    /// The job has entered another stage, which takes its own step at once.
    Go(Job, Effects),
    Done(Effects),
}

impl Next {
    /// Until the stage's deadline, at the latest.
    pub fn wait(view: &View<'_>, job: Job, why: impl Into<Why>) -> Self {
        let until = Some(job.deadline(view.settings)).filter(|deadline| *deadline > view.now);
        Self::Wait(job, Box::new(Wait { why: why.into(), until }), Effects::none())
    }

    /// For AWS to show a write, or for the moment at which one can be sent.
    pub fn in_progress(view: &View<'_>, job: Job) -> Self {
        let why = Why::Replacing(job.subject());
        Self::wait(view, job, why)
    }

    pub fn go(view: &View<'_>, job: Job, stage: Stage) -> Self {
        Self::Go(job.enter(stage, view.now), Effects::none())
    }

    pub fn done() -> Self {
        Self::Done(Effects::none())
    }

    pub fn with(mut self, more: impl Into<Effects>) -> Self {
        let (Self::Wait(_, _, effects) | Self::Go(_, effects) | Self::Done(effects)) = &mut self;
        effects.add(more);
        self
    }
}
