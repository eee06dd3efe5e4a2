//! A group is never worse off for our settings: if it cannot launch from them, or what they launch does not join, it
//! returns to the owner's until a back-off has passed.

use std::collections::BTreeSet;

use super::{failures, goal::Goal};
use crate::{
    model::{
        FailureClass, InstanceId, InstanceType, Launch, Lifecycle, Market, News, Retreat, RetreatCause, Retreats,
        Split, SpotSupply, Timestamp, Why, doubling, later, some_of,
    },
    plan::{
        effects::{Effect, Effects},
        situation::Situation,
        stand_ins::bars,
        state::{Memo, ownership},
        timing::LONGEST_BACKOFF,
        view::Instance,
    },
};

pub fn follow(at: Situation<'_>, goal: &Goal) -> Effects {
    let (view, retreats) = (at.view, &at.state.notes.retreats);
    if is_on_our_settings(at, goal)
        && let Some((cause, detail)) = launches_fail(at, goal).or_else(|| nodes_do_not_join(at, goal))
    {
        return begin(at, cause, detail);
    }
    let Some(retreat) = retreats.current else {
        let works = retreats.ended.is_some_and(|ended| last_success(at, goal) >= Some(ended));
        return works.then(|| Memo::Retreats(Retreats::default())).into();
    };
    // The owner's settings are given time to fill the group first, but not for ever.
    let is_whole = view.fleet.short() == 0 && never_joined(at, goal).is_empty();
    let is_over = is_whole || view.has_passed(view.settings.launch_timeout, retreat.until);
    if view.now >= retreat.until && is_over && goal.decided && !at.state.jobs.any_is_being_undone() {
        return Memo::Retreats(Retreats { current: None, ended: Some(view.now), ..*retreats }).into();
    }
    wait(at, retreat)
}

fn begin(at: Situation<'_>, cause: RetreatCause, detail: String) -> Effects {
    let (view, retreats) = (at.view, at.state.notes.retreats);
    let count = retreats.count.saturating_add(1);
    let length = doubling(view.settings.retry_after.max(view.settings.spot_retry_after), count, LONGEST_BACKOFF);
    let retreat = Retreat { since: view.now, until: later(view.now, length), cause };
    // A fallback is one of our settings too. If spot is short on the owner's, that shows again.
    let spot = SpotSupply { hold: None, shortage: None, resumed: Some(view.now), ..at.state.spot };
    Effects::of(Memo::Retreats(Retreats { current: Some(retreat), count, ..retreats }))
        .and(Memo::Spot(spot))
        .and(Memo::Trial(None))
        .and(News::OwnersSettingsRestored { cause, detail })
        .and(wait(at, retreat))
}

fn wait(at: Situation<'_>, retreat: Retreat) -> Effects {
    // A mixed group follows the owner's split only as we move its base, so its shortfalls must be seen soon.
    Effects::wait_until(retreat.until, Why::OwnersSettings(retreat.cause))
        .and(at.view.has_split().then_some(Effect::Busy))
}

/// Whether there is anything to return to.
fn is_on_our_settings(at: Situation<'_>, goal: &Goal) -> bool {
    let (current, original) = (&at.view.group.launch, &at.state.launches.original);
    let original_is_deleted = goal.blueprint.source.name() != original.source().name();
    match goal.policy().wish {
        _ if original_is_deleted || (at.state.is_retreating() && !goal.is_falling_back(at.state)) => false,
        Market::Spot => !ownership::same(current, original),
        // Such a group is never returned to spot.
        Market::OnDemand if current.mixed().is_none() => false,
        Market::OnDemand => !ownership::same_but_for_split(current, original),
    }
}

fn launches_fail(at: Situation<'_>, goal: &Goal) -> Option<(RetreatCause, String)> {
    let (view, state) = (at.view, at.state);
    let short_since = view.history.short_since.filter(|_| view.fleet.short() > 0)?;
    let newest = failures::recent(at).first();
    let is_shortage = newest.is_none_or(|failure| matches!(failure.class(), FailureClass::Shortage(_)));
    if is_shortage && goal.aim == Market::Spot && failures::asks_for_spot(at, goal) {
        return None;
    }
    let last_launch = view.fleet.iter().map(|instance| instance.launched().unwrap_or(view.now)).max();
    let changes =
        [view.history.switched, state.spot.hold.map(|hold| hold.since), state.notes.retreats.ended, last_launch];
    let last_change = changes.into_iter().flatten().max().unwrap_or(Timestamp::MIN);
    // Settings that have failed before get no second --launch-timeout.
    let fails_again = state.notes.retreats.count > 0 && newest.is_some_and(|it| !is_shortage && it.at > last_change);
    let is_overdue = view.has_passed(view.settings.launch_timeout, short_since.max(last_change));
    let said = newest.map_or("AWS gives no cause", |failure| &failure.message);
    (is_overdue || fails_again).then(|| (RetreatCause::LaunchesFail, said.to_owned()))
}

fn nodes_do_not_join(at: Situation<'_>, goal: &Goal) -> Option<(RetreatCause, String)> {
    let retreats = at.state.notes.retreats;
    let mut failed = if retreats.current.is_none() { failed_to_join(at, goal) } else { Vec::new() };
    if !failed.is_empty() {
        let since = retreats.ended.max(last_success(at, goal));
        failed.retain(|instance| instance.launched() > since && !is_left_to_bars(at, goal, *instance));
    }
    (!failed.is_empty()).then(|| (RetreatCause::NodesDoNotJoin, some_of(failed.iter().map(Instance::id))))
}

/// A stand-in that does not join is barred, and the others stay.
pub fn bar_stand_ins(at: Situation<'_>, goal: &Goal) -> Effects {
    let failed = failed_to_join(at, goal).into_iter().filter(|instance| is_stand_in(goal, *instance));
    bars::follow(&at.state.notes.bars, failed.map(|instance| instance.member), at.view.now)
}

fn is_stand_in(goal: &Goal, instance: Instance<'_>) -> bool {
    goal.stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.includes(&instance.member.instance_type))
}

fn is_left_to_bars(at: Situation<'_>, goal: &Goal, instance: Instance<'_>) -> bool {
    is_stand_in(goal, instance) && bars::may_help(&at.state.notes.bars)
}

/// The instances of ours that did not join in time, whether or not a job waited for them.
fn failed_to_join<'a>(at: Situation<'a>, goal: &Goal) -> Vec<Instance<'a>> {
    let (view, jobs) = (at.view, &at.state.jobs);
    if jobs.is_empty() && view.fleet.iter().all(|it| it.node.is_some()) {
        return Vec::new();
    }
    let timed_out =
        jobs.iter().filter(|job| job.is_being_undone() && view.has_passed(view.settings.join_timeout, job.started));
    let given_up = timed_out.flat_map(|job| at.capacity.new_nodes(job));
    let given_up =
        given_up.filter(|new| new.node.is_none_or(|node| node.fit_since.is_none()) && is_ours(at, goal, *new));
    given_up.chain(never_joined(at, goal)).collect()
}

/// The instances of ours that never became nodes, once what the group launches instead is likely to.
pub fn to_replace<'a>(at: Situation<'a>, goal: &Goal) -> Vec<Instance<'a>> {
    let mut instances = never_joined(at, goal);
    if !instances.is_empty() && !at.state.is_retreating() {
        // One from before the last retreat's end, or from settings that the group has left, starts no retreat.
        let judged_until = last_success(at, goal).max(at.state.notes.retreats.ended);
        let has_left = !is_on_our_settings(at, goal);
        let is_barred = |name| at.state.notes.bars.barred.contains_key(name);
        let lists_a_barred_type = goal.stand_ins.iter().flat_map(|stand_ins| &stand_ins.listed).any(is_barred);
        let is_explained =
            |it: &Instance<'_>| has_left || it.launched() <= judged_until || is_left_to_bars(at, goal, *it);
        instances.retain(|instance| is_explained(instance) && !lists_a_barred_type);
    }
    instances
}

fn never_joined<'a>(at: Situation<'a>, goal: &Goal) -> Vec<Instance<'a>> {
    let (now, timeout) = (at.view.now, at.view.settings.join_timeout);
    let has_failed = |instance: &Instance<'_>| {
        instance.node.is_none()
            && instance.is(Lifecycle::InService)
            && !instance.warned
            && !instance.is_dead()
            && instance.has_lived(now, timeout)
            && (at.view.may_never_have_joined(*instance) || at.state.notes.given_up.contains(instance.id()))
            && !at.state.jobs.names(instance.id())
    };
    at.view.fleet.iter().filter(has_failed).filter(|instance| is_ours(at, goal, *instance)).collect()
}

/// The latest launch from our settings that became a node.
fn last_success(at: Situation<'_>, goal: &Goal) -> Option<Timestamp> {
    let joined = at.view.fleet.iter().filter(|instance| instance.node.is_some_and(|node| node.fit_since.is_some()));
    joined.filter(|instance| is_ours(at, goal, *instance)).filter_map(|instance| instance.launched()).max()
}

/// Whether the owner's settings would not have launched this instance.
fn is_ours(at: Situation<'_>, goal: &Goal, instance: Instance<'_>) -> bool {
    let differs = |owners: Option<&InstanceType>| owners.is_some_and(|name| *name != instance.member.instance_type);
    let (overrides, only_market) = match &at.state.launches.original {
        Launch::Mixed(policy) if policy.split.percent == 100 => (&policy.overrides[..], Some(Market::OnDemand)),
        Launch::Mixed(policy) => (&policy.overrides[..], (policy.split == Split::ALL_SPOT).then_some(Market::Spot)),
        Launch::Plain(_) => (&[][..], Some(goal.blueprint.purchase.market())),
    };
    let is_other_type = match overrides {
        [] => differs(goal.blueprint.instance_type.as_ref()),
        overrides => overrides.iter().all(|entry| differs(entry.instance_type.as_ref())),
    };
    instance.is_from_our_copy()
        || is_other_type
        || at.state.notes.unjoined.contains(instance.id())
        || at.state.notes.given_up.contains(instance.id())
        || (at.state.launches.original.mixed().is_none() && at.view.group.launch.mixed().is_some())
        || instance.market().zip(only_market).is_some_and(|(its, owners)| its != owners)
}

/// A mixed policy that we made uses the owner's template, so the instance itself does not show where it came from.
pub fn note_unjoined<'a>(at: Situation<'a>) -> Effects {
    let (view, noted) = (at.view, &at.state.notes.unjoined);
    // What came since the last read may be from the settings that it showed.
    let mut launches = view.stored.and_then(|record| record.expected.first()).into_iter().chain([&view.group.launch]);
    let has_our_policy = at.state.launches.original.mixed().is_none() && launches.any(|it| it.mixed().is_some());
    let is_new = |it: Instance<'a>| has_our_policy && at.view.may_never_have_joined(it);
    let unjoined = view.fleet.counted().filter(|it| it.node.is_none() && (noted.contains(it.id()) || is_new(*it)));
    let unjoined: BTreeSet<_> = unjoined.map(|instance| instance.id().clone()).collect();
    (unjoined != *noted).then_some(Memo::Unjoined(unjoined)).into()
}

/// An instance that was given up is forgotten once it has gone, or has joined after all.
pub fn forget_given_up(at: Situation<'_>) -> Effects {
    let is_settled = |id: &&InstanceId| at.view.fleet.get(id).is_none_or(|it| !it.is_counted() || it.node.is_some());
    at.state.notes.given_up.iter().filter(is_settled).cloned().map(Memo::NoLongerGivenUp).collect()
}

#[cfg(test)]
mod tests {
    use crate::plan::fixture::{Scene, labels, mixed, template, writes};

    const BACK: &str = "launch from launch template nodes (1)";

    #[test]
    fn an_instance_that_has_died_does_not_pass_for_one_that_never_joined() {
        for (members, returns) in [("a b:spot:nodeless:age=700", true), ("a b:spot:nodeless:dead:age=700", false)] {
            assert_eq!(writes(&Scene::new(2, members).on_our_spot_copy().decide()).contains(&BACK.into()), returns);
        }
    }

    #[test]
    fn a_group_with_no_node_and_no_record_is_still_ours_if_our_copy_launched_it() {
        for (members, is_left_alone) in [("a:nodeless", true), ("a:nodeless:copied", false)] {
            assert_eq!(labels(&Scene::new(1, members).without_record().decide()).contains(&"not_nodes"), is_left_alone);
        }
    }

    #[test]
    fn a_group_that_cannot_launch_from_our_copy_returns_to_the_owners_whatever_the_error_says() {
        let stalled = |seconds, message| Scene::new(2, "a").on_our_spot_copy().failing(message).short_for(seconds);
        for (scene, returns) in [
            (stalled(299, "You are not authorized to perform this operation."), false),
            (stalled(300, "You are not authorized to perform this operation."), true),
            (stalled(300, "Client.InternalError").tagged("/fallback-after", "never"), true),
            (stalled(300, "The Spot pool is resting.").tagged("/fallback-after", "never"), true),
            (stalled(300, "There is no Spot capacity.").tagged("/fallback-after", "never"), false),
        ] {
            let decision = scene.decide();
            let says_so = decision.waits.iter().any(|wait| wait.why.label() == "owners_settings");
            assert_eq!((writes(&decision).contains(&BACK.into()), says_so), (returns, returns));
        }
    }

    #[test]
    fn an_instance_that_never_joined_is_not_forgotten_while_its_termination_fails() {
        let young = Scene::new(2, "a:spot:age=100 b:spot:nodeless:age=700").on_our_spot_copy();
        let given_up = young.next_state().notes.given_up;
        // One that was only noted, while EC2 did not tell its age, may have had a node that somebody deleted.
        for (given_up, is_replaced) in [(given_up, true), (Default::default(), false)] {
            let old = Scene::new(2, "a:spot:age=100 b:spot:nodeless:age=9000").on_our_spot_copy();
            let old =
                old.remembering(|state| (state.notes.unjoined, state.notes.given_up) = (["b".into()].into(), given_up));
            assert_eq!(old.next_state().jobs.is_old(&"b".into()), is_replaced);
        }
    }

    #[test]
    fn only_a_young_instance_of_ours_without_a_node_counts_as_never_joined() {
        for (members, returns) in [
            ("a b:spot:nodeless:age=599", false),
            ("a b:spot:nodeless:age=600", true),
            ("a b:nodeless:age=600", false),
            ("a b:spot:nodeless:age=9000", false),
            ("a:spot:age=100 b:spot:nodeless:age=600", false),
        ] {
            let decision = Scene::new(2, members).on_our_spot_copy().decide();
            assert_eq!(writes(&decision).contains(&BACK.into()), returns, "{members}");
        }
    }

    #[test]
    fn an_instance_from_a_mixed_policy_that_we_made_is_ours() {
        let scene = Scene::new(2, "a b:nodeless:age=600").launching(template(), mixed(2, 0));
        assert!(writes(&scene.tagged("/on-demand-base", "2").decide()).contains(&BACK.into()));
    }

    #[test]
    fn with_weights_its_successor_is_expected_to_overshoot() {
        let scene = Scene::new(3, "a*2:spot:age=100 b:spot:nodeless:age=600").on_our_spot_copy();
        let jobs = scene.next_state().jobs;
        assert_eq!(scene.remembering(|state| state.jobs = jobs).next_state().overshoot, Some(3));
    }

    #[test]
    fn a_protected_instance_that_never_joined_is_replaced_only_with_replace_protected() {
        for (tag, is_replaced) in [("false", false), ("true", true)] {
            let scene = Scene::new(2, "a:spot:age=100 b:spot:nodeless:protected:age=600").on_our_spot_copy();
            let scene = scene.tagged("/replace-protected", tag);
            assert_eq!(labels(&scene.decide()).contains(&"node_blocked"), !is_replaced);
            let jobs = scene.next_state().jobs;
            let writes = writes(&scene.remembering(|state| state.jobs = jobs).decide());
            assert_eq!(writes.contains(&"terminate b".into()), is_replaced);
        }
    }

    #[test]
    fn an_instance_that_never_joined_is_replaced_once_a_later_one_has() {
        let scene = Scene::new(2, "a:spot:age=100 b:spot:nodeless:age=600").on_our_spot_copy();
        let jobs = scene.next_state().jobs;
        assert!(writes(&scene.remembering(|state| state.jobs = jobs).decide()).contains(&"terminate b".into()));
    }
}
