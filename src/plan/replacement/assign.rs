//! Which new instance takes which old node's place.

use crate::plan::{
    effects::Effects,
    room,
    situation::Situation,
    state::{Job, Jobs, Memo},
    view::Instance,
};

/// Drops the new nodes that have gone or been warned, and gives each job what it still lacks.
pub fn assign_new_nodes(at: Situation<'_>) -> Effects {
    if at.state.jobs.is_empty() {
        return Effects::none();
    }
    let mut free: Vec<_> = at.unassigned().collect();
    let is_waiting = |job: &Job| job.is_starting() || job.is_awaiting_new() || job.is_leaving_balancer();
    let awaits_a_launch =
        |job: &Job| is_waiting(job) && at.capacity.has_opened(job) && at.capacity.assigned(job) < job.weight;
    let launches_are_awaited = at.state.jobs.iter().any(awaits_a_launch);
    let mut refill = |mut job: Job| {
        job.new.retain(|id| at.view.fleet.get(id).is_some_and(|new| new.is_counted() && !new.warned));
        // Its place was filled once, perhaps with no launch, so what comes now is for the job that still waits.
        if launches_are_awaited && (job.stage.retry().is_some() || job.is_draining()) {
            return job;
        }
        // While we wait for a new node, only the wanted market counts. Later, and in an undo, either does.
        let market = is_waiting(&job).then_some(job.market);
        let job = fill(at, job, &free, |new| market.is_none_or(|market| new.market() == Some(market)));
        free.retain(|instance| !job.new.contains(instance.id()));
        job
    };
    let jobs: Jobs = at.state.jobs.iter().cloned().map(&mut refill).collect();
    // The owner's tool may have put weights back just before the launch, too late for the job to expect them.
    let is_heavier = |(before, after): &(&Job, &Job)| {
        (before.is_starting() || before.is_awaiting_new())
            && before.new != after.new
            && at.capacity.assigned(after) > after.weight
    };
    let unforeseen = at.state.jobs.iter().zip(jobs.iter()).find(is_heavier).filter(|_| at.state.overshoot.is_none());
    let overshoot = unforeseen.map(|(job, _)| room::overshoot(job.desired));
    Effects::of(Memo::Jobs(jobs)).and(overshoot)
}

/// An old node whose place a node of the other market has filled keeps that one. Were it replaced in its turn before
/// the old node had gone, that would lose its place, return to service beside it, and leave the group a node larger.
pub fn accept_other_market(at: Situation<'_>, job: Job) -> Job {
    if job.new.is_empty() { fill(at, job, &at.unassigned().collect::<Vec<_>>(), Instance::is_serving) } else { job }
}

fn fill<'a>(at: Situation<'a>, mut job: Job, free: &[Instance<'a>], suits: impl Fn(&Instance<'a>) -> bool) -> Job {
    let zone = at.view.fleet.get(&job.old).map(|old| &old.member.zone);
    while at.capacity.has_opened(&job) && at.capacity.assigned(&job) < job.weight {
        let candidates = free.iter().filter(|new| suits(new) && !job.new.contains(new.id()));
        let Some(best) = candidates.min_by_key(|new| (Some(&new.member.zone) != zone, !new.usable)) else { break };
        job.new.push(best.id().clone());
    }
    job
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{
        fixture::{Scene, at, awaiting},
        state::{Retry, Stage, Standby},
    };

    #[test]
    fn a_job_gets_a_later_member_of_its_market_that_no_other_job_has() {
        for (later, assigned) in
            [("x:spot", "x,"), ("x:spot y:spot", "x,y"), ("x y:spot", "y,"), ("x:spot:warned", ",")]
        {
            let scene = Scene::new(2, &format!("a:standby b:standby {later}"));
            let scene = scene.with_job(awaiting("a", &[], 2)).with_job(awaiting("b", &[], 2));
            let jobs = scene.state_after(assign_new_nodes).jobs;
            let new: Vec<String> = jobs.iter().map(|job| job.new.iter().map(|id| id.as_str()).collect()).collect();
            assert_eq!(new.join(","), assigned);
        }
    }

    #[test]
    fn a_new_node_that_is_heavier_than_foreseen_is_an_overshoot() {
        for (new, overshoot) in [("x:spot", None), ("x*2:spot", Some(2))] {
            let scene = Scene::new(2, &format!("a:standby b {new}")).with_job(awaiting("a", &[], 2));
            assert_eq!(scene.state_after(assign_new_nodes).overshoot, overshoot);
        }
    }

    #[test]
    fn a_deferred_node_does_not_take_the_launch_that_another_job_waits_for() {
        let stage = Stage::Standby(Standby::Deferred(Retry { at: at(0), has_slot: false }));
        let scene = Scene::new(2, "a:standby b:standby c:spot x:spot").with_job(Job { stage, ..awaiting("a", &[], 2) });
        let jobs = scene.with_job(awaiting("b", &[], 2)).state_after(assign_new_nodes).jobs;
        assert_eq!(jobs.iter().map(|job| job.new.len()).collect::<Vec<_>>(), [0, 1]);
    }
}
