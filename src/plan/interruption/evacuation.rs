//! The drain of a node that AWS is taking. Only budgets hold a pod now, and the API server keeps those.

use crate::{
    model::{Action, Pod, Reason, Steps},
    plan::{
        drain, forced,
        view::{Instance, View},
    },
};

pub struct Evacuation<'a> {
    /// The cordon, unless it is there already, and the evictions.
    pub steps: Steps,
    /// The pods that are still to go; None while unknown.
    pub remaining: Option<Vec<&'a Pod>>,
    pub reason: Option<Reason>,
}

impl<'a> Evacuation<'a> {
    pub fn of(view: &View<'a>, instance: Instance<'_>) -> Self {
        let Some(node) = instance.node.filter(|_| !instance.is_dead()) else {
            return Self { steps: Vec::new(), remaining: Some(Vec::new()), reason: None };
        };
        let pods = view.pods(Some(&node.name));
        let marking = forced::marking(view.group.name.clone());
        let cordon =
            (node.marks.with(Some(&marking)) != node.marks).then(|| Action::Mark(node.name.clone(), Some(marking)));
        Self {
            steps: cordon.map(Into::into).into_iter().chain(drain::evictions(pods.unwrap_or_default())).collect(),
            remaining: pods.map(|pods| pods.iter().filter(|pod| pod.must_move()).collect()),
            reason: (!pods.is_some_and(drain::is_empty)).then(|| Reason::Draining(node.name.clone())),
        }
    }

    pub fn is_over(&self) -> bool {
        self.remaining.as_ref().is_some_and(Vec::is_empty)
    }
}
