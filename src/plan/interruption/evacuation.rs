//! The drain of a node that AWS is taking. Only budgets hold a pod now, and the API server keeps those.

use crate::{
    model::{Action, PodId, Reason, Steps},
    plan::{
        drain,
        effects::Effects,
        forced, safeguards,
        view::{Instance, View},
    },
};

pub struct Evacuation<'a> {
    /// The cordon, unless it is there already, and the evictions.
    pub steps: Steps,
    /// The pods that are still to go; None while unknown.
    pub remaining: Option<Vec<&'a PodId>>,
    /// The reason, and what is to be remembered.
    pub effects: Effects,
}

impl<'a> Evacuation<'a> {
    /// `has_time` tells whether critical pods may still wait for the others.
    pub fn of(view: &View<'a>, instance: Instance<'_>, has_time: bool) -> Self {
        let Some(node) = instance.node.filter(|_| !instance.is_dead()) else {
            return Self { steps: Vec::new(), remaining: Some(Vec::new()), effects: Effects::none() };
        };
        let pods = view.pods(Some(&node.name));
        // A failure to read this holds nothing up.
        let occupancy = view.workloads().occupancy(&node.name).ok().flatten();
        let (evictions, remaining): (Vec<_>, _) = match (pods, occupancy) {
            (Some(pods), _) => (
                forced::to_evict(pods, occupancy.filter(|_| has_time)).map(|pod| &pod.id).collect(),
                Some(safeguards::yet_to_leave(view, instance, pods, occupancy).into_iter().map(|it| &it.id).collect()),
            ),
            (None, Some(node)) => (
                forced::tenants_to_evict(node, has_time).collect(),
                Some(node.tenants.iter().filter(|it| !it.stays).map(|it| &it.id).collect()),
            ),
            (None, None) => (Vec::new(), None),
        };
        let reason = (!pods.is_some_and(drain::is_empty)).then(|| Reason::Draining(node.name.clone()));
        let marking = forced::marking(view.group.name.clone());
        let cordon =
            (node.marks.with(Some(&marking)) != node.marks).then(|| Action::Mark(node.name.clone(), Some(marking)));
        Self {
            steps: cordon
                .into_iter()
                .chain(evictions.into_iter().cloned().map(Action::Evict))
                .map(Into::into)
                .collect(),
            remaining,
            effects: Effects::of(reason).and(occupancy.map(|it| safeguards::note_claims(view, instance, it))),
        }
    }

    pub fn is_over(&self) -> bool {
        self.remaining.as_ref().is_some_and(Vec::is_empty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::Scene;

    #[test]
    fn a_node_is_cordoned_once_and_is_empty_only_when_that_is_known() {
        for (node, pods_are_read, steps, is_over) in [
            ("a:busy", true, 2, false),
            ("a:busy:taken", true, 1, false),
            ("a:taken", true, 0, true),
            ("a", false, 1, false),
            ("a:busy:dead", true, 0, true),
            ("a:nodeless", false, 0, true),
        ] {
            let mut scene = Scene::new(1, node);
            if !pods_are_read {
                scene.snapshot.details.pods = Default::default();
            }
            let found = scene.look(|at| {
                let evacuation = Evacuation::of(at.view, at.view.fleet.iter().next().unwrap(), true);
                (evacuation.steps.len(), evacuation.is_over())
            });
            assert_eq!(found, (steps, is_over), "{node}");
        }
    }
}
