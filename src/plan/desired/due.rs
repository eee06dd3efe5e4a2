//! Which nodes are due to be replaced, why, and in which order.

use super::goal::Goal;
use crate::{
    model::{Cause, Lifecycle, Market, Purpose},
    plan::{
        situation::Situation,
        state::Job,
        view::{Instance, View},
    },
};

#[derive(Clone, Copy)]
pub struct Due<'a> {
    pub instance: Instance<'a>,
    /// With any but `Market`, it goes whatever its market.
    pub cause: Cause,
}

/// The group's on-demand capacity, as it will be once the jobs under way are done, against its wanted share.
#[derive(Clone, Copy)]
pub enum Balance {
    /// The group launches one market only.
    All(Market),
    Share {
        on_demand: u32,
        wanted: u32,
    },
    /// A managed node group's markets are not ours to change.
    Fixed,
}

impl Balance {
    pub fn new(at: Situation<'_>, goal: &Goal) -> Self {
        let (fleet, jobs, share) = (&at.view.fleet, &at.state.jobs, goal.share(at.state));
        let wanted = share.on_demand(at.capacity.owners_desired);
        if at.view.purpose == Purpose::ManagedNodeGroup {
            return Self::Fixed;
        } else if share.percent == 100 {
            return Self::All(Market::OnDemand);
        } else if wanted == 0 {
            return Self::All(Market::Spot);
        }
        let staying = fleet.counted().filter(|instance| instance.is_on_demand() && !jobs.is_old(instance.id()));
        let needed_no_launch =
            |job: &Job| fleet.short() == 0 && fleet.get(&job.old).is_none_or(|old| !old.is_counted());
        let coming = jobs.iter().filter(|job| job.market == Market::OnDemand && !job.is_discard());
        let coming =
            coming.filter(|job| at.capacity.assigned(job) == 0 && !needed_no_launch(job)).map(|job| job.weight);
        Self::Share { on_demand: staying.map(|instance| instance.weight()).chain(coming).sum(), wanted }
    }

    /// The market of the node's successor, if it is still to be replaced.
    pub fn successor(self, Due { instance, cause }: Due<'_>) -> Option<Market> {
        let market = instance.market()?;
        let successor = match self {
            Self::All(market) => market,
            Self::Fixed => market,
            Self::Share { on_demand, wanted } => {
                let without = on_demand.saturating_sub(on_demand_weight(instance, market));
                if without < wanted { Market::OnDemand } else { Market::Spot }
            }
        };
        (cause != Cause::Market || successor != market).then_some(successor)
    }

    pub fn after_replacing(self, instance: Instance<'_>, successor: Market) -> Self {
        let (Self::Share { on_demand, wanted }, Some(market)) = (self, instance.market()) else { return self };
        let without = on_demand.saturating_sub(on_demand_weight(instance, market));
        Self::Share { on_demand: without + on_demand_weight(instance, successor), wanted }
    }
}

fn on_demand_weight(instance: Instance<'_>, market: Market) -> u32 {
    if market == Market::OnDemand { instance.weight() } else { 0 }
}

/// Why the node would go. `Market` for one that has no other cause, whether or not its market is the wanted one.
pub fn cause(view: &View<'_>, goal: &Goal, instance: Instance<'_>) -> Cause {
    let requested = view.is_requested(instance.id()).then_some(Cause::Requested);
    let is_old = goal.wishes.max_age.is_some_and(|age| instance.has_lived(view.now, age));
    requested.or_else(|| goal.rejection(view, instance)).or(is_old.then_some(Cause::Age)).unwrap_or(Cause::Market)
}

/// Whether a commitment pays for this very node.
pub fn is_covered(goal: &Goal, instance: &Instance<'_>) -> bool {
    goal.aim == Market::Spot && goal.kept.nodes.contains(instance.id())
}

/// Whether an instance that AWS is still starting will be due once it is in service.
pub fn one_is_starting(at: Situation<'_>, goal: &Goal, balance: Balance) -> bool {
    let mut starting = at.view.fleet.iter().filter(|instance| instance.is(Lifecycle::Pending));
    starting.any(|instance| balance.successor(Due { instance, cause: cause(at.view, goal, instance) }).is_some())
}

/// Best first. Where a share is wanted, fewer than all of them may have to go.
pub fn nodes<'a>(at: Situation<'a>, goal: &Goal, balance: Balance) -> Vec<Due<'a>> {
    let (view, state) = (at.view, at.state);
    // A new node waits until its old one is gone: two nodes in standby for one place could not both return.
    let is_free = |it: &Instance<'_>| it.is(Lifecycle::InService) && !it.warned && !state.jobs.names(it.id());
    let with_cause = |instance: Instance<'a>| Due { instance, cause: cause(view, goal, instance) };
    let mut due: Vec<_> =
        view.fleet.iter().filter(is_free).map(with_cause).filter(|due| balance.successor(*due).is_some()).collect();
    let is_covered = |instance: &Instance<'_>| is_covered(goal, instance);
    due.retain(|Due { instance, cause }| !(*cause == Cause::Market && instance.is_on_demand() && is_covered(instance)));
    // Nodes that must go anyway come first, so that a change of market and of type replaces each node once.
    due.sort_by_cached_key(|Due { instance, cause }| {
        let has_run_jobs = instance.node.is_some_and(|node| state.notes.workloads.jobs_since.contains_key(&node.name));
        let passed_over = state.passed_over.iter().position(|id| id == instance.id());
        (
            *cause != Cause::Requested,
            view.runs_the_daemon(*instance),
            has_run_jobs,
            passed_over,
            *cause == Cause::Market,
            !is_covered(instance),
            instance.launched(),
        )
    });
    due
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, awaiting, labels};

    #[test]
    fn a_group_whose_starting_instance_is_of_the_wrong_market_gives_a_reason() {
        for (members, reasons) in [("a:nodeless", &["resizing"][..]), ("a:spot:nodeless", &[])] {
            let mut scene = Scene::new(1, members).on_our_spot_copy();
            scene.group().members[0].lifecycle = Lifecycle::Pending;
            assert_eq!(labels(&scene.decide()), reasons);
        }
    }

    #[test]
    fn the_oldest_goes_first_unless_it_has_failed_before_or_is_spoken_for() {
        let scene = || Scene::new(4, "a:age=700 b:age=900 c:age=800 d:spot");
        for (scene, order) in [
            (scene(), "bca"),
            (scene().remembering(|state| state.passed_over = vec!["b".into()]), "cab"),
            (scene().with_job(awaiting("b", &["c"], 4)), "a"),
            (scene().tagged("", "no-spot"), "d"),
            (scene().tagged("/on-demand-base", "3"), ""),
        ] {
            scene.with_goal(|at, goal| {
                let due = nodes(at, goal, Balance::new(at, goal));
                assert_eq!(due.iter().map(|due| due.instance.id().as_str()).collect::<String>(), order);
            });
        }
    }
}
