//! Sending launch settings: ours, or the owner's again.

use super::{split, target::Target};
use crate::{
    model::{CloudWrite, Launch, LaunchChange, MixedPolicy, Purpose, Reason, Source, Why},
    plan::{
        admission::clear_for_change,
        desired::Mode,
        effects::{Effects, Write},
        room,
        situation::Situation,
        state::{
            Job, Memo,
            ownership::{self, same, same_but_for_split},
        },
    },
};

/// `was_replacing` tells whether the group had a job when this pass began.
pub fn switch(at: Situation<'_>, mode: &Mode, target: Option<Target>, was_replacing: bool) -> Effects {
    let (view, current) = (at.view, &at.view.group.launch);
    if at.pending.desired_unseen {
        return Effects::none();
    }
    let (mut effects, mut target) = (Effects::none(), target.unwrap_or_else(|| Target::existing(current.clone())));
    if !same_but_for_split(&target.launch, current) {
        match clear_for_change(view) {
            Ok(hook) => effects.add(hook.and(mode.goal().map(|goal| Effects::from_iter(goal.type_warnings.clone())))),
            Err(refusal) => (effects, target) = (refusal.explain_for_group(), Target::existing(current.clone())),
        }
    }
    // While we move instances the split must follow them, whatever else has happened to the group.
    let is_moving =
        was_replacing || !at.state.jobs.is_empty() || !at.state.protected.is_empty() || at.pending.max.is_some();
    if let Launch::Mixed(policy) = &mut target.launch
        && view.purpose != Purpose::ManagedNodeGroup
    {
        let goal =
            mode.goal().filter(|goal| goal.decided || goal.is_falling_back(at.state) || at.state.is_retreating());
        // AWS goes on meeting a split of ours during a pause, so that one follows the fleet all the same. One
        // of 100% stays, since it could follow only by launching spot.
        let has_spot_share = current.mixed().is_some_and(|policy| policy.split.percent < 100);
        let is_ours = mode.goal().is_some() && has_spot_share && at.has_our_split();
        if goal.is_none() && !is_moving && !is_ours {
            return effects;
        }
        let (split, remarks) = split::next(at, goal);
        let Some(split) = split else { return remarks };
        policy.split = split;
        effects.add(remarks);
    }
    if same(&target.launch, base_of_change(at, &target.launch)) {
        return effects;
    }
    let is_falling_back = mode.goal().is_some_and(|goal| goal.is_falling_back(at.state));
    let may_launch_others = is_falling_back || !same_but_for_split(&target.launch, current);
    let overshoot = may_launch_others.then(|| room::expect_overshoot_from(at, &target.launch));
    match if is_moving { Ok(Effects::none()) } else { clear_for_change(view) } {
        Ok(hook) => effects.and(hook).and(overshoot).and(send(at, target)),
        Err(refusal) => effects.and(refusal.explain_for_group()),
    }
}

/// What the group launches. A split must go back even before it shows, if its standby was refused, or if the fleet has
/// changed by itself so that the earlier split is `wanted` again.
fn base_of_change<'a>(at: Situation<'a>, wanted: &Launch) -> &'a Launch {
    let (view, launches) = (at.view, &at.state.launches);
    let moves_nothing = |job: &Job| job.is_awaiting_new() || (job.is_draining() && !job.terminates_first());
    let is_outdated = || same(wanted, &view.group.launch) && at.state.jobs.iter().all(moves_nothing);
    let is_ahead = launches.sent.is_some_and(|sent| !view.is_past_read_lag(sent))
        && (view.history.standby_refused.is_some() || (!at.state.jobs.is_empty() && is_outdated()));
    let sent = launches.expected.last().filter(|sent| is_ahead && same_but_for_split(sent, &view.group.launch));
    sent.unwrap_or(&view.group.launch)
}

/// What `release` gives back.
fn owners_settings(at: Situation<'_>) -> Launch {
    match (&at.state.launches.original, &at.view.group.launch) {
        (Launch::Mixed(original), Launch::Mixed(current)) if keeps_split(at) => {
            Launch::Mixed(MixedPolicy { split: current.split, ..original.clone() })
        }
        (original, _) => original.clone(),
    }
}

fn keeps_split(at: Situation<'_>) -> bool {
    at.view.survey.keep_split && at.view.snapshot.releasing.contains(&at.view.group.name)
}

/// Whether these are the owner's settings, as far as they are to be given back.
pub fn is_restored(at: Situation<'_>, launch: &Launch) -> bool {
    same(launch, &owners_settings(at))
}

/// Points the group at the owner's settings again, unless AWS would answer by replacing nodes.
pub fn restore(at: Situation<'_>) -> Effects {
    let original = owners_settings(at);
    match (at.view.blueprint(&original.source()), original.mixed(), at.view.fleet.unlisted) {
        (None, ..) => Effects::none(),
        (Some(None), ..) => Reason::SourceMissing(original.source()).into(),
        (_, Some(_), Some(unlisted)) => Reason::InstanceUnknown(unlisted.clone()).into(),
        (_, Some(policy), _) if !keeps_split(at) && !split::describes(at, policy.split) => {
            Reason::ReleaseUnsafe(policy.split).into()
        }
        _ => send(at, Target::existing(original)),
    }
}

/// Says now, while nothing has been written, if `restore` will refuse once the jobs are undone.
pub fn foresee_restore(at: Situation<'_>) -> Option<Reason> {
    let split = at.state.launches.original.mixed()?.split;
    let can_tell = at.view.purpose != Purpose::ManagedNodeGroup && at.view.fleet.unlisted.is_none();
    (can_tell && !keeps_split(at) && !split::describes_once_undone(at, split)).then_some(Reason::ReleaseUnsafe(split))
}

fn send(at: Situation<'_>, Target { launch, copy }: Target) -> Effects {
    let from = base_of_change(at, &launch).clone();
    let to = match (&from, launch) {
        // Overrides can be emptied only by way of a plain template, which replaces nothing. The next pass goes on.
        (Launch::Mixed(from), Launch::Mixed(to)) if to.overrides.is_empty() && !from.overrides.is_empty() => {
            Launch::Plain(Source::Template(to.template))
        }
        (_, to) => to,
    };
    let copy = copy.filter(|spec| spec.copy != from.source());
    Effects::of(copy.map(|spec| Write::Prepare(CloudWrite::EnsureCopy(Box::new(spec)).into())))
        .and(Memo::Launches(Box::new(ownership::after_sending(at.state.launches.clone(), &to, at.view.now))))
        .and(Write::Launch(Box::new(LaunchChange { from, to })))
        .and(Why::Switching)
}

#[cfg(test)]
mod tests {
    use crate::plan::{
        fixture::{NOW, Scene, at, awaiting, labels, mixed, writes},
        state::ownership,
    };

    #[test]
    fn a_split_that_does_not_show_yet_goes_back_once_the_fleet_no_longer_fits_it() {
        let scene = Scene::new(2, "a:standby b c:age=30").launching(mixed(0, 100), mixed(2, 0));
        let scene = scene.with_job(awaiting("a", &[], 2)).remembering(|state| {
            state.launches = ownership::after_sending(state.launches.clone(), &mixed(1, 0), at(NOW - 3));
        });
        assert!(writes(&scene.decide()).iter().any(|write| write.contains("on-demand base 2")));
    }

    #[test]
    fn release_refuses_a_split_that_aws_would_replace_nodes_for_unless_it_keeps_the_split() {
        for (keep_split, refuses) in [(false, true), (true, false)] {
            let mut scene = Scene::new(2, "a:spot b:spot").launching(mixed(0, 100), mixed(0, 0));
            scene.snapshot.releasing.insert("nodes".into());
            scene.survey.keep_split = keep_split;
            assert_eq!(labels(&scene.decide()).contains(&"release_unsafe"), refuses);
        }
    }
}
