//! One node proves a change before others follow. A spot node must also live for --spot-soak-time.

use super::{goal::Goal, shortage};
use crate::{
    model::{InstanceId, Market, Proof, ShortageCause, Streak, Timestamp, later},
    plan::{
        effects::Effects,
        situation::Situation,
        state::{Job, Memo, State},
    },
};

/// Whether nodes of this market may be launched `max-surge` at a time.
pub fn is_proven(state: &State, market: Market) -> bool {
    state.trial.as_ref().is_some_and(|trial| trial.soaking.is_none() && covers(trial, market))
}

fn covers(trial: &Proof, market: Market) -> bool {
    trial.market == Market::Spot || market == Market::OnDemand
}

/// When the trial node will have lived long enough, while there is one.
pub fn ends(at: Situation<'_>) -> Option<Timestamp> {
    let trial = at.state.trial.as_ref()?;
    let launched = at.view.fleet.get(trial.soaking.as_ref()?)?.launched()?;
    Some(if trial.market == Market::Spot { later(launched, at.view.settings.spot_soak_time) } else { launched })
}

/// Whether AWS has taken the instance back. A scale-in lowers desired as it removes a node; a reclaim does not.
fn was_reclaimed(at: Situation<'_>, id: &InstanceId, desired_before: Option<u32>) -> bool {
    let was_scaled_in = || Some(at.capacity.owners_desired) < desired_before.max(at.state.notes.settled_desired);
    at.view.fleet.staying(id).map_or_else(|| !was_scaled_in(), |instance| instance.warned)
}

/// A spot trial fails when AWS takes a job's new node back.
pub fn watch_new_nodes(at: Situation<'_>, goal: &Goal) -> Effects {
    let on_trial = |job: &&Job| job.market == Market::Spot && job.has_slot() && !job.is_being_undone();
    let lost_its_node = |job: &Job| job.new.iter().any(|id| was_reclaimed(at, id, Some(job.desired)));
    let has_failed = !is_proven(at.state, Market::Spot) && at.state.jobs.iter().filter(on_trial).any(lost_its_node);
    has_failed.then(|| shortage::fail_trial(at.view, goal, &at.state.spot, ShortageCause::Reclaimed)).into()
}

pub fn follow(at: Situation<'_>, goal: &Goal) -> Effects {
    let Some(trial) = &at.state.trial else { return Effects::none() };
    // A tag that cannot be read says nothing about what is wanted.
    if goal.standstill.is_none() && trial.change != goal.change() {
        return Memo::Trial(None).into();
    }
    let Some(id) = &trial.soaking else { return Effects::none() };
    if at.view.fleet.staying(id).is_none_or(|node| node.warned) {
        let has_failed = trial.market == Market::Spot && was_reclaimed(at, id, None);
        let failure = has_failed.then(|| shortage::fail_trial(at.view, goal, &at.state.spot, ShortageCause::Reclaimed));
        return Effects::of(Memo::Trial(None)).and(failure);
    }
    let is_taking_pods = at.state.jobs.iter().any(|job| job.has_slot() && job.new.contains(id));
    let has_passed = !is_taking_pods && ends(at).is_some_and(|end| end <= at.view.now);
    has_passed.then(|| Memo::Trial(Some(Proof { soaking: None, ..trial.clone() }))).into()
}

/// Notes the owner's desired while a trial node could be scaled in, but not the lower one that AWS has yet to meet.
pub fn note_desired(at: Situation<'_>) -> Effects {
    let is_on_trial = at.state.trial.as_ref().is_some_and(|trial| trial.soaking.is_some()) || !at.state.jobs.is_empty();
    let before = at.state.notes.settled_desired.filter(|_| at.view.fleet.surplus() > 0);
    Memo::SettledDesired(before.max(Some(at.capacity.owners_desired)).filter(|_| is_on_trial)).into()
}

/// Judges a job whose old node can be spared. If what came is not what was wanted, more would come no better, so the
/// group backs off.
pub fn judge(at: Situation<'_>, goal: &Goal, job: &Job) -> Effects {
    if job.aim != goal.aim {
        return Effects::none();
    }
    let (state, new) = (at.state, at.capacity.new_nodes(job).next());
    if new.is_some_and(|new| new.market() != Some(job.market) || goal.rejection(at.view, new).is_some()) {
        return Memo::Failures(Some(Streak::extended(state.failures, at.view.now))).into();
    }
    let needs_trial = !state.trial.as_ref().is_some_and(|trial| covers(trial, job.market)) && state.spot.hold.is_none();
    let trial = new.filter(|_| needs_trial).map(|new| Proof {
        change: goal.change(),
        market: job.market,
        soaking: Some(new.id().clone()),
    });
    Effects::of(Memo::Failures(None)).and(trial.map(|trial| Memo::Trial(Some(trial))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Change, plan::fixture::Scene};

    #[test]
    fn a_scale_in_that_takes_the_trial_node_is_no_failed_trial() {
        for (desired, members, has_failed) in [(2, "a", true), (1, "a", false), (1, "a t:spot:warned", true)] {
            let scene = Scene::new(desired, members).on_our_spot_copy().remembering(|state| {
                let change = Change { aim: Market::Spot, instance_types: Vec::new(), content: None };
                state.trial = Some(Proof { change, market: Market::Spot, soaking: Some("t".into()) });
                state.notes.settled_desired = Some(2);
            });
            assert_eq!(scene.decide().news.iter().any(|news| news.name() == "TrialFailed"), has_failed, "{members}");
        }
    }
}
