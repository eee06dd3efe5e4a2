//! What the gate is asked, and what its rules answer.

use std::cell::OnceCell;

use super::commons::Commons;
use crate::{
    model::{Blocker, Cause, Market, Reason, Timestamp, Wait, Why},
    plan::{
        desired::{Goal, due::Due},
        effects::{Effect, Effects},
        safeguards::Obstruction,
        situation::Situation,
        state::Job,
        view::Instance,
    },
};

#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Start(Start<'a>),
    Drain { job: &'a Job, old: Instance<'a> },
}

#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub due: Due<'a>,
    /// The new node's.
    pub market: Market,
    /// A launch now would be what the replacement wants.
    pub settings_are_in_place: bool,
    /// The group's jobs that this pass has started already.
    pub alongside: &'a [Job],
}

/// What a rule judges.
pub struct Request<'a> {
    pub at: Situation<'a>,
    pub goal: &'a Goal,
    /// What the other groups use.
    pub others: &'a Commons,
    pub ask: Ask<'a>,
    /// The node that would go.
    pub node: Instance<'a>,
    /// Worked out once for all of the group's nodes.
    pub is_resizing: &'a OnceCell<bool>,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// None of the group's nodes may go now.
    Group(Box<Wait>),
    /// This node may not, but another might.
    Node(Box<Why>),
    /// Only another new node would give this node's pods somewhere to go.
    NoHome(Box<Blocker>),
    /// This node may not, for the sake of its workloads.
    Workloads(Box<Obstruction>),
    /// A fact is still to be read, its read has failed, or the group is left alone. The plan says so already.
    Unknown,
}

pub type Verdict = Result<(), Refusal>;

impl<'a> Request<'a> {
    pub fn start(&self) -> Option<Start<'a>> {
        match self.ask {
            Ask::Start(start) => Some(start),
            Ask::Drain { .. } => None,
        }
    }

    pub fn job(&self) -> Option<&'a Job> {
        match self.ask {
            Ask::Start(_) => None,
            Ask::Drain { job, .. } => Some(job),
        }
    }

    /// Whether somebody has asked for this replacement.
    pub fn is_requested(&self) -> bool {
        self.at.view.is_requested(self.node.id()) || self.job().is_some_and(|job| job.cause == Cause::Requested)
    }

    /// The group's jobs, except for the one that asks.
    pub fn other_jobs(&self) -> impl Iterator<Item = &'a Job> {
        let (own, started) = (self.job().map(|job| &job.old), self.start().map_or(&[][..], |start| start.alongside));
        self.at.state.jobs.iter().chain(started).filter(move |job| Some(&job.old) != own)
    }

    pub fn unless_blocked(&self, blocker: Option<Blocker>) -> Verdict {
        blocker.map_or(Ok(()), |blocker| Err(Refusal::node(Reason::NodeBlocked(self.node.name(), blocker))))
    }
}

pub fn require(holds: bool, otherwise: impl Into<Wait>) -> Verdict {
    if holds { Ok(()) } else { Err(Refusal::Group(Box::new(otherwise.into()))) }
}

/// Refuses until `end`, if there is one.
pub fn wait_for(request: &Request<'_>, end: Option<Timestamp>, why: impl Into<Why>) -> Verdict {
    end.filter(|end| *end > request.at.view.now).map_or(Ok(()), |end| require(false, Wait::until(end, why)))
}

impl Refusal {
    pub fn node(why: impl Into<Why>) -> Self {
        Self::Node(Box::new(why.into()))
    }

    /// What must be remembered of it, even if the plan does not tell of it.
    pub fn notes(&self) -> Effects {
        if let Self::Workloads(obstruction) = self { obstruction.notes() } else { Effects::none() }
    }

    /// What the plan says of it.
    pub fn explain(self, node: Instance<'_>) -> Effects {
        match self {
            Self::NoHome(blocker) => Reason::NodeBlocked(node.name(), *blocker).into(),
            other => other.explain_for_group(),
        }
    }

    /// The same, where no node was asked about.
    pub fn explain_for_group(self) -> Effects {
        match self {
            Self::Group(wait) => Effects::of(wait.until.map(Effect::Wake)).and(*wait),
            Self::Node(why) => (*why).into(),
            Self::Workloads(obstruction) => obstruction.explain(),
            Self::NoHome(_) | Self::Unknown => Effects::none(),
        }
    }
}
