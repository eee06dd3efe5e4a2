//! The order in which one group's questions are settled.

use super::{
    admission::{Commons, Gate},
    decision::{GroupDecision, Queued},
    desired::{self, Goal, Mode, mode, operator, retreat, shortage, trial},
    drain,
    effects::{Effect, Effects},
    interruption, launch,
    progress::{Keeping, Progress},
    replacement::{self, Next, growth, overshoot, start, zones},
    safeguards,
    state::{
        self, State, ownership,
        recover::{self, Recovery},
    },
    view::{Instance, View},
    writes::{cleanup, marks, max, protection},
};
use crate::model::{Notice, Purpose, Reason, Stored, TAG, UnreadableRecord};

/// More than the longest chain of stages that one pass can go through.
const MOST_STEPS: usize = 8;

/// Returns the decision, and what the groups after this one have left.
pub fn decide<'a>(view: &'a View<'a>, commons: Commons) -> (GroupDecision, Commons) {
    desired::ask_for_running_costs(view);
    let control_plane = view.purpose == Purpose::ControlPlane;
    let is_tagged = view.group.tags.contains_key(TAG) && !view.snapshot.releasing.contains(&view.group.name);
    let drains_interrupted = is_tagged && !view.settings.events_only && mode::has_our_nodes(view);
    let decision = GroupDecision { control_plane, drains_interrupted, ..GroupDecision::new(view.group.name.clone()) };
    let Remembered { mut state, effects, keeping } = remember(view);
    if keeping == Keeping::Untouched && !view.settings.events_only {
        return (only(view, state, decision, effects), commons);
    }
    let reverted;
    (state.launches, reverted) = ownership::follow(view, state.launches);
    let assessment = mode::assess(view, &state);
    let (mode, effects) = (assessment.mode, effects.and(reverted).and(assessment.effects));
    let stand_ins = mode
        .goal()
        .filter(|_| view.cluster.inputs.forecast)
        .and_then(|goal| Some(goal.stand_ins.as_ref()?.shortlist()));
    let decision =
        GroupDecision { stand_ins, aim: assessment.aim, recommendation: assessment.recommendation, ..decision };
    if keeping == Keeping::Untouched {
        return (only(view, state, decision, effects), commons);
    }

    // A job that was rebuilt from marks has not been counted yet.
    let others = if view.stored.is_some() { commons.without(&state.jobs, view.settings, view.now) } else { commons };
    let mut progress = Progress::new(view, state, decision);
    progress.apply(effects);
    let queue = change(&mut progress, &mode, &others);
    let tidying = cleanup::tidy(progress.at(), &mode);
    progress.apply(tidying.effects);
    let others = Commons { moves: safeguards::moves(progress.at(), others.moves), ..others };
    let commons = others.with(&progress.at().state.jobs, control_plane, view.settings, view.now);
    let is_outdated = |it: &Instance<'_>| mode.goal().is_some_and(|goal| goal.is_outdated(view, *it) == Some(true));
    let outdated = view
        .fleet
        .iter()
        .filter(|it| view.cluster.inputs.forecast && is_outdated(it))
        .map(|it| it.id().clone())
        .collect();
    (
        GroupDecision { queue, outdated, ..progress.finish(if tidying.is_done { Keeping::NoLonger } else { keeping }) },
        commons,
    )
}

struct Remembered {
    state: State,
    effects: Effects,
    keeping: Keeping,
}

fn remember(view: &View<'_>) -> Remembered {
    let blank = || state::blank(&view.group.launch);
    let untouched = |effects| Remembered { state: blank(), effects, keeping: Keeping::Untouched };
    if let Some(what) = view.group.traits.unreadable {
        let cause = format!("the group is left alone, because AWS's description of its {what} cannot be read");
        return untouched(Reason::ReadFailed(cause).into());
    } else if view.settings.events_only {
        return untouched(Effects::none());
    }
    let load = |Stored { record, .. }: &Stored| {
        state::load(record.as_ref().map_err(Clone::clone)?, view.cluster.notes(&view.group.name))
    };
    match view.snapshot.records.get(&view.group.name).map(load) {
        Some(Ok(state)) => Remembered { state, effects: Effects::none(), keeping: Keeping::Always },
        // Whatever wrote a newer format may still be at work on the group.
        Some(Err(newer @ UnreadableRecord::Newer(_))) => untouched(Reason::UnreadableRecord(newer).into()),
        Some(Err(damage)) => {
            untouched(Effects::of(Reason::UnreadableRecord(damage)).and(interruption::serve_without_record(view)))
        }
        None => match recover::from_marks(view, blank()) {
            Recovery::Untouched(state) => Remembered { state, effects: Effects::none(), keeping: Keeping::AsNeeded },
            Recovery::Rebuilt(state) => {
                Remembered { state, effects: Notice::RecordRebuilt.into(), keeping: Keeping::Always }
            }
            Recovery::Unknown => untouched(interruption::serve_without_record(view)),
            Recovery::Unlisted(id) => untouched(
                Effects::of(Reason::InstanceUnknown(id))
                    .and(Effect::Busy)
                    .and(interruption::serve_without_record(view)),
            ),
        },
    }
}

/// A decision of these effects alone.
fn only<'a>(view: &'a View<'a>, state: State, decision: GroupDecision, effects: Effects) -> GroupDecision {
    let mut progress = Progress::new(view, state, decision);
    progress.apply(effects);
    progress.finish(Keeping::Untouched)
}

/// Returns the forecast, if one is asked for.
fn change(progress: &mut Progress<'_>, mode: &Mode, others: &Commons) -> Vec<Queued> {
    let was_replacing = !progress.at().state.jobs.is_empty();
    progress.run(max::follow);
    progress.run(replacement::follow_unwritten_increase);
    progress.run(retreat::note_unjoined);
    progress.run(retreat::forget_given_up);
    progress.run(|at| interruption::note_warnings(at, mode));
    progress.run(|at| mode.goal().map(|goal| operator::end_back_offs(at, goal)).into());
    progress.run(drain::forget_rescheduled);
    progress.run(|at| safeguards::market_labels(at.view, mode));
    progress.run(|at| mode.goal().map(|goal| trial::watch_new_nodes(at, goal)).into());
    progress.run(replacement::assign_new_nodes);
    if let Some(goal) = mode.goal() {
        follow_launches(progress, goal);
    }
    progress.run(|at| growth::resume(at, mode, others));
    advance_jobs(progress, mode, others);
    serve_interruptions(progress, mode);
    progress.run(|at| safeguards::follow(at, mode));
    progress.run(|at| zones::guard(at, was_replacing));
    progress.run(|at| overshoot::settle(at, mode));

    let target = mode.goal().and_then(|goal| launch::target(progress.at(), goal));
    let is_in_place = target.as_ref().is_some_and(|target| target.is_in_place(progress.at()));
    if let Some(goal) = mode.goal().filter(|_| mode.may_remove_nodes()) {
        progress.run(|at| start::for_never_joined(at, goal, is_in_place));
    }
    let starts =
        mode.goal().map(|goal| start::replacements(&Gate::new(progress.at(), mode, others), goal, is_in_place));
    let starts = starts.unwrap_or_default();
    progress.apply(starts.effects);

    progress.run(trial::note_desired);
    progress.run(zones::note_spread);
    progress.run(zones::watch);
    progress.run(|at| max::restore(at, mode));
    progress.run(|at| launch::switch(at, mode, target, was_replacing));
    progress.run(protection::update);
    progress.run(|at| marks::update(at, &starts.due, was_replacing));
    starts.queue
}

/// What has become of the group's launches: the trial, a shortage, and settings of ours that do not work.
fn follow_launches(progress: &mut Progress<'_>, goal: &Goal) {
    for step in [
        trial::follow,
        shortage::notice,
        shortage::fall_back_when_due,
        retreat::bar_stand_ins,
        retreat::follow,
        shortage::follow_back_off,
    ] {
        progress.run(|at| step(at, goal));
    }
}

fn advance_jobs(progress: &mut Progress<'_>, mode: &Mode, others: &Commons) {
    let (mut index, mut steps) = (0, 0);
    while let Some(job) = progress.at().state.jobs.get(index) {
        let (job, effects, goes_on) = match replacement::next(&Gate::new(progress.at(), mode, others), job) {
            Next::Wait(job, wait, effects) => (Some(job), effects.and(*wait), false),
            Next::Go(job, effects) => (Some(job), effects, steps < MOST_STEPS),
            Next::Done(effects) => (None, effects, false),
        };
        let stays_listed = job.is_some();
        progress.replace_job(index, job);
        progress.apply(effects);
        (index, steps) = if goes_on { (index, steps + 1) } else { (index + usize::from(stays_listed), 0) };
    }
}

/// One instance at a time, since what is done for one changes what the next needs.
fn serve_interruptions(progress: &mut Progress<'_>, mode: &Mode) {
    for instance in progress.view().fleet.iter() {
        progress.run(|at| interruption::serve(at, mode, instance));
    }
}
