//! Nothing is terminated once the operator has said stop, so a job that has its new node then leaves the group larger.
//! When work goes on, the job is taken up again, and the group ends at its owner's size.

use crate::{
    model::{Growth, Notice, Padding, RaisedMax, Reason, StoppedJob},
    plan::{
        admission::Commons,
        desired::Mode,
        effects::{Effect, Effects, Write},
        room,
        situation::Situation,
        state::{Job, Memo, Stage, Surge},
    },
};

/// Ends a job whose increase of desired shows, and stays.
pub fn stay_larger(at: Situation<'_>, job: &Job) -> Effects {
    let (group, before) = (at.view.group, at.state.notes.growth.clone());
    let stays_raised = at.state.raised_max.filter(|raised| group.desired > raised.theirs);
    let raised_max = match (before.as_ref().and_then(|growth| growth.raised_max), stays_raised) {
        (Some(earlier), Some(raised)) => Some(RaisedMax { theirs: earlier.theirs, ..raised }),
        (earlier, raised) => raised.or(earlier),
    };
    let Job { old, new, already_unusable, cause, market, aim, .. } = job.clone();
    let mut jobs = before.map(|growth| growth.jobs).unwrap_or_default();
    jobs.push(StoppedJob { old, new, already_unusable, weight: job.weight, cause, market, aim });
    let desired = at.capacity.owners_desired + job.weight;
    Effects::of(stays_raised.map(|_| Memo::RaisedMax(None)))
        .and(Memo::Growth(Some(Growth { desired, raised_max, jobs, padding: None })))
        .and(Notice::LeftLarger { desired: group.desired, max: group.max })
}

/// Raises desired so far that no node is spare.
pub fn pad(at: Situation<'_>, desired: u32) -> Effects {
    let group = at.view.group;
    let none_yet = Growth { desired: group.desired, raised_max: None, jobs: Vec::new(), padding: None };
    let padding = Some(Padding { desired, sent: at.view.now });
    room::under_max(at, desired)
        .and(Memo::Growth(Some(Growth { padding, ..at.state.notes.growth.clone().unwrap_or(none_yet) })))
        .and(Write::Desired(desired))
        .and(Notice::LeftLarger { desired, max: group.max.max(desired) })
}

/// A stopped job is where a surge is once its new node has come: desired is raised, and both nodes are in service.
pub fn resume(at: Situation<'_>, mode: &Mode, others: &Commons) -> Effects {
    let (group, fleet) = (at.view.group, &at.view.fleet);
    let Some(growth) = at.state.notes.growth.as_ref().filter(|_| at.state.jobs.is_empty()) else {
        return Effects::none();
    };
    // If somebody has written desired since, it is theirs.
    let is_padded = growth.padding.is_some_and(|padding| padding.desired == group.desired);
    if group.desired != growth.desired && !is_padded {
        return Memo::Growth(None).into();
    } else if !mode.may_remove_nodes() || fleet.unlisted.is_some() {
        return Effects::none();
    }
    let slots = u32::try_from(growth.jobs.len()).map_or(others.limit, |jobs| jobs.min(others.limit));
    if slots > others.limit.saturating_sub(others.usage.slots) {
        return Reason::ConcurrencyLimit.into();
    }
    let desired = group.desired.saturating_sub(weight(&growth.jobs));
    // Without the padding a node is spare, and we retire it ourselves.
    let overshoot = growth.padding.map(|_| Effects::of(Memo::Overshoot(Some(desired))).and(Write::NeedsProtection));
    if is_padded {
        return Effects::of(overshoot).and(Write::Desired(growth.desired));
    } else if growth.padding.is_some_and(|padding| !at.view.is_past_read_lag(padding.sent)) {
        return Effects::of(overshoot).and(Write::DesiredUnseen);
    }
    let (kept, jobs): (Vec<_>, Vec<_>) =
        growth.jobs.iter().filter_map(|it| Some((it.clone(), take_up(at, it)?))).unzip();
    let lost = weight(&growth.jobs) - weight(&kept);
    let without_lost = group.desired.saturating_sub(lost).max(group.min);
    if without_lost < group.desired {
        // Other nodes have taken the places of theirs, so their part of desired is taken back like padding.
        let padding = Some(Padding { desired: group.desired, sent: at.view.now });
        let growth = Growth { desired: without_lost, jobs: kept, padding, ..growth.clone() };
        return Effects::of(overshoot).and(Memo::Growth(Some(growth))).and(Effect::Busy);
    }
    let raised_max = growth.raised_max.and_then(|earlier| match at.state.raised_max {
        // The padding has raised it further.
        Some(later) if later.theirs == earlier.ours => Some(RaisedMax { theirs: earlier.theirs, ..later }),
        _ => Some(earlier).filter(|earlier| earlier.ours == group.max),
    });
    let jobs: Effects = jobs.into_iter().map(|job| at.adopt(Job { desired, ..job })).collect();
    jobs.and(overshoot).and(raised_max.map(|raised| Memo::RaisedMax(Some(raised)))).and(Memo::Growth(None))
}

fn weight(jobs: &[StoppedJob]) -> u32 {
    jobs.iter().fold(0, |sum, job| sum.saturating_add(job.weight))
}

/// None if it has no node left that could be the spare.
fn take_up(at: Situation<'_>, stopped: &StoppedJob) -> Option<Job> {
    let (fleet, StoppedJob { old, mut new, already_unusable, weight, cause, market, aim }) =
        (&at.view.fleet, stopped.clone());
    new.retain(|id| fleet.staying(id).is_some());
    // If the old node has gone, AWS has replaced it, and the new one is the spare.
    let old = fleet.staying(&old).or_else(|| new.pop().and_then(|id| fleet.get(&id)))?;
    let job = at.new_job(old, Stage::Surge(Surge::AwaitingNew), cause, market, aim);
    // An instance that has yet to join gets no second --join-timeout.
    let unjoined = new.iter().filter_map(|id| fleet.get(id)).filter(|instance| instance.node.is_none());
    let entered = unjoined.filter_map(|instance| instance.launched()).min().unwrap_or(job.entered);
    (old.is_counted() && old.weight() == weight).then_some(Job { new, already_unusable, entered, ..job })
}

#[cfg(test)]
mod tests {
    use crate::plan::{
        fixture::{Scene, at, awaiting, writes},
        state::{Job, Stage, Standby, Undo},
    };

    #[test]
    fn a_group_that_a_stop_left_larger_shrinks_again_unless_somebody_has_resized_it() {
        let stage = Stage::Standby(Standby::Undoing(Undo::ExitingStandby { desired_before: 2, sent: at(0) }));
        let stopped = Scene::new(3, "a b c:spot").on_our_spot_copy().tagged("/not-terminate", "true");
        let growth = stopped.with_job(Job { stage, ..awaiting("a", &["c"], 2) }).next_state().notes.growth;
        for (desired, members, shrinks) in [(3, "a b c:spot", true), (4, "a b c:spot d:spot", false)] {
            let scene = Scene::new(desired, members).on_our_spot_copy();
            let decision = scene.remembering(|state| state.notes.growth.clone_from(&growth)).decide();
            assert_eq!(writes(&decision).contains(&"put a in standby and lower desired".into()), shrinks);
        }
        let never_joined = Scene::new(3, "a b c:spot:nodeless:age=700").on_our_spot_copy();
        assert!(never_joined.remembering(|state| state.notes.growth = growth).next_state().jobs.any_is_being_undone());
    }
}
