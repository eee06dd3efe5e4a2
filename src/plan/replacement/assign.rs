//! Which new instance takes which old node's place.

use crate::plan::{
    effects::Effects,
    situation::Situation,
    state::{Job, Memo},
    view::Instance,
};

/// Drops the new nodes that have gone or been warned, and gives each job what it still lacks.
pub fn assign_new_nodes(at: Situation<'_>) -> Effects {
    if at.state.jobs.is_empty() {
        return Effects::none();
    }
    let mut free: Vec<_> = at.unassigned().collect();
    let mut refill = |mut job: Job| {
        job.new.retain(|id| at.view.fleet.get(id).is_some_and(|new| new.is_counted() && !new.warned));
        // While we wait for a new node, only the wanted market counts. Later, and in an undo, either does.
        let market = (job.is_starting() || job.is_awaiting_new() || job.is_leaving_balancer()).then_some(job.market);
        let job = fill(at, job, &free, |new| market.is_none_or(|market| new.market() == Some(market)));
        free.retain(|instance| !job.new.contains(instance.id()));
        job
    };
    Memo::Jobs(at.state.jobs.iter().cloned().map(&mut refill).collect()).into()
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
    use crate::plan::fixture::{Scene, awaiting};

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
}
