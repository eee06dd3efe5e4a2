//! What the operator's window and requests mean for a group.

use super::goal::Goal;
use crate::{
    model::{ControlNotes, News, ReplaceRequest, Wait, Why, Wishes},
    plan::{
        effects::{Effect, Effects},
        situation::Situation,
        state::Memo,
        view::View,
    },
};

/// The pause that holds. Requests that cannot be read may hide one.
pub fn pause(view: &View<'_>) -> Option<Wait> {
    match &view.survey.requests.requests {
        Ok(requests) => {
            let pause = requests.pause_of(&view.group.name, view.now)?;
            Some(Wait { why: Why::Paused(pause.clone()), until: pause.until })
        }
        Err(unreadable) => Some(Why::UnreadableRequests(unreadable.clone()).into()),
    }
}

/// None while the window is open.
pub fn closed_window(view: &View<'_>, wishes: &Wishes) -> Option<Wait> {
    let window = wishes.window.as_ref().unwrap_or(&view.cluster.inputs.options.window);
    (!window.is_open(view.now)).then(|| {
        let opening = window.next_opening(view.now);
        let opens = opening
            .as_ref()
            .map_or("never opens".into(), |at| at.strftime("next opens on %a %F at %H:%M %Z").to_string());
        Wait { why: Why::OutsideWindow { window: window.to_string(), opens }, until: opening.map(|at| at.timestamp()) }
    })
}

/// Tells the wait, and has the group planned again when it ends.
pub fn wait_out(wait: Wait) -> Effects {
    Effects::of(wait.until.map(Effect::Wake)).and(wait)
}

pub fn unreadable_annotations(view: &View<'_>) -> Effects {
    let unreadable = view.fleet.iter().filter(|it| view.replace_request(it.id()) == ReplaceRequest::Unreadable);
    unreadable.map(|instance| Why::UnreadableReplace(instance.name())).collect()
}

/// Ends the back-offs once for each `retry`, and when the owner has changed the launch settings that may have caused them.
pub fn end_back_offs(at: Situation<'_>, goal: &Goal) -> Effects {
    let (view, state, before) = (at.view, at.state, &at.state.notes.control);
    // A new record starts with the latest retry noted, since that was asked for before anything went wrong.
    let retry = view.survey.requests.retry_of(&view.group.name).filter(|_| view.stored.is_some());
    let is_retried = retry.is_some() && retry != before.retried;
    let is_backing_off = state.failures.is_some() || state.spot.hold.is_some() || state.is_retreating();
    let content = goal.content();
    let is_mended = is_backing_off && before.tried_content.as_ref().is_some_and(|tried| tried.as_str() != content);

    let mut notes = ControlNotes { retried: retry.or(before.retried), ..before.clone() };
    notes.tried_content = (is_backing_off || !state.jobs.is_empty()).then(|| content.into());
    notes.last_failure.take_if(|_| state.failures.is_none());
    notes.failed_drains.retain(|old, _| state.jobs.is_old(old));
    let cause = if is_retried { "somebody has run retry" } else { "the group's original launch settings have changed" };
    let is_news =
        is_mended || (is_retried && (is_backing_off || state.jobs.iter().any(|job| job.stage.retry().is_some())));
    Effects::of(Memo::Control(Box::new(notes)))
        .and((is_retried || is_mended).then_some(Memo::EndBackOffs(view.now)))
        .and(is_retried.then_some(Memo::EndWaits(view.now)))
        .and(is_news.then_some(News::BackOffEnded(cause)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::{
        model::{Hold, InstanceId, Node, Requests, ShortageCause, Streak, UnreadableRequests, minutes},
        plan::{
            GroupDecision,
            fixture::{NOW, Scene, at, awaiting, labels, mixed, writes},
            state::{Job, Removal, Retry, Stage, Standby},
        },
    };

    /// Scenes take place at 02:46 on a Thursday.
    const CLOSED: &str = "04:00-05:00";
    const DRAINING: Stage = Stage::Standby(Standby::Removing(Removal::Draining));
    const DEFERRED: Stage = Stage::Standby(Standby::Deferred(Retry { at: at(0), has_slot: false }));

    fn asked(mut scene: Scene, ask: impl FnOnce(&mut Requests)) -> Scene {
        ask(scene.survey.requests.requests.as_mut().unwrap());
        scene
    }

    fn paused(scene: Scene) -> Scene {
        asked(scene, |requests| requests.pause(None, at(0), Some(minutes(600)), None))
    }

    fn started(decision: &GroupDecision) -> Vec<String> {
        decision.news.iter().filter(|news| news.name() == "ReplacementStarted").map(ToString::to_string).collect()
    }

    fn evicts(decision: &GroupDecision) -> bool {
        decision.operations().any(|operation| operation.to_string().starts_with("evict"))
    }

    fn under_way(stage: Stage, members: &str) -> Scene {
        Scene::new(2, members).on_our_spot_copy().with_job(Job { stage, ..awaiting("a", &["c"], 2) })
    }

    #[test]
    fn a_paused_drain_gives_its_slot_up_only_once_its_cordon_is_off() {
        let just_deferred = Stage::Standby(Standby::Deferred(Retry { at: at(NOW - 5), has_slot: true }));
        for stage in [DRAINING, just_deferred] {
            for (old, has_slot) in [("a:standby:busy:draining", true), ("a:standby:busy", false)] {
                let jobs = paused(under_way(stage, &format!("{old} b c:spot"))).next_state().jobs;
                assert_eq!(jobs.iter().map(Job::has_slot).collect::<Vec<_>>(), [has_slot], "{old}");
            }
        }
        let long_cordoned = Job { stage: just_deferred, entered: at(0), ..awaiting("a", &["c"], 2) };
        let scene = Scene::new(2, "a:standby:busy:draining b c:spot").on_our_spot_copy().with_job(long_cordoned);
        assert_eq!(paused(scene).next_state().jobs.iter().map(Job::has_slot).collect::<Vec<_>>(), [false]);
    }

    #[test]
    fn outside_the_window_launches_follow_the_tag_and_no_node_goes() {
        assert!(labels(&Scene::new(2, "a b").tagged("/window", CLOSED).decide()).contains(&"switching"));
        let decision = Scene::new(2, "a b").on_our_spot_copy().tagged("/window", CLOSED).decide();
        assert_eq!((labels(&decision), decision.wake), (vec!["outside_window"], Some(at(4 * 3600))));
        assert!(writes(&decision).is_empty());

        let mut scene = Scene::new(2, "a b").on_our_spot_copy().tagged("/window", "02:00-03:00");
        scene.options.window = CLOSED.parse().unwrap();
        assert_eq!(started(&scene.decide()).len(), 1);
    }

    #[test]
    fn outside_the_window_a_replacement_finishes_but_is_not_tried_again() {
        for (stage, drains) in [(Stage::Standby(Standby::AwaitingNew), true), (DEFERRED, false)] {
            let state = under_way(stage, "a:standby:busy b c:spot").tagged("/window", CLOSED).next_state();
            assert_eq!(state.jobs.iter().any(Job::is_draining), drains, "{stage:?}");
        }
    }

    #[test]
    fn outside_the_window_a_control_plane_node_that_is_only_recorded_is_not_cordoned() {
        for (members, goes_on) in [("a:busy", false), ("a:busy:draining", true)] {
            let mut scene = under_way(Stage::TerminateFirst(Removal::Draining), members).tagged("/window", CLOSED);
            scene.settings.manage_control_plane = true;
            for name in ["y", "z"] {
                let node = Node { control_plane: true, ..scene.snapshot.nodes[&InstanceId::from("a")].clone() };
                Arc::make_mut(&mut scene.snapshot.nodes)
                    .insert(name.into(), Node { marks: Default::default(), ..node });
            }
            let state = scene.remembering(|state| state.control_plane = true).next_state();
            assert_eq!(state.jobs.iter().any(Job::is_draining), goes_on);
        }
    }

    #[test]
    fn in_a_pause_our_split_follows_the_fleet_and_the_owners_stays() {
        for (current, expected) in [(mixed(2, 0), &["set on-demand base 1 and 0% above it"][..]), (mixed(0, 100), &[])]
        {
            assert_eq!(writes(&paused(Scene::new(2, "a b:spot").launching(mixed(0, 100), current)).decide()), expected);
        }
    }

    #[test]
    fn a_paused_group_that_launches_on_demand_alone_goes_on_doing_so() {
        let scene = Scene::new(2, "a b c:pending").launching(mixed(0, 0), mixed(0, 100)).tagged("", "no-spot");
        assert!(writes(&paused(scene).decide()).is_empty());
    }

    #[test]
    fn a_pause_or_damaged_requests_stop_a_drain_and_a_switch_but_no_fallback() {
        let damaged = |mut scene: Scene| {
            scene.survey.requests.requests = Err(UnreadableRequests::Damaged("it is not JSON".into()));
            scene
        };
        let draining = || under_way(DRAINING, "a:standby:draining:busy b c:spot");
        assert!(evicts(&draining().decide()));
        for (stop, label) in [(paused as fn(Scene) -> Scene, "paused"), (damaged, "unreadable_requests")] {
            let decision = stop(draining()).decide();
            assert!(!evicts(&decision) && labels(&decision).contains(&label), "{label}");
            assert!(stop(draining()).next_state().jobs.iter().all(|job| !job.is_draining() && job.new.len() == 1));
            assert!(writes(&stop(Scene::new(2, "a b")).decide()).is_empty());
            let dry = stop(Scene::new(2, "a").on_our_spot_copy().failing("no Spot capacity")).decide();
            assert!(dry.news.iter().any(|news| news.name() == "FellBack"), "{label}");
        }
    }

    #[test]
    fn a_request_overrides_the_window_and_not_terminate_but_no_pause_and_no_blocker() {
        let scene = |members| {
            Scene::new(2, members).on_our_spot_copy().tagged("/window", CLOSED).tagged("/not-terminate", "true")
        };
        let told = ["replacing b with a new spot node: somebody has asked for its replacement"];
        assert_eq!(started(&scene("a b:spot:requested").decide()), told);
        assert_eq!(started(&scene("a b:spot:requested:down").decide()), told);
        for scene in [
            paused(scene("a b:spot:requested")),
            scene("a b:spot:requested:protected"),
            scene("a:down b:spot:requested:down"),
        ] {
            assert!(started(&scene.decide()).is_empty());
        }
        let draining = under_way(DRAINING, "a:standby:draining:busy:requested b c:spot");
        assert!(evicts(&draining.tagged("/not-terminate", "true").decide()));
    }

    #[test]
    fn the_oldest_of_the_old_goes_first() {
        let scene = |max_age| {
            Scene::new(3, "a:spot:age=3000 b:spot:age=4000 c:spot:age=5000")
                .on_our_spot_copy()
                .tagged("/max-age", max_age)
        };
        assert_eq!(
            started(&scene("1h").decide()),
            ["replacing c with a new spot node: it is older than the group's max-age"]
        );
        assert!(started(&scene("30d").decide()).is_empty());
        assert_eq!(labels(&scene("10m").decide()), ["unreadable_tag"]);
    }

    #[test]
    fn a_back_off_ends_once_for_each_retry_and_for_new_launch_settings() {
        let hold = Hold { since: at(0), until: at(NOW + 600), cause: ShortageCause::Capacity, fallback: false };
        let backing_off = || {
            let scene = Scene::new(2, "a b").on_our_spot_copy();
            scene.remembering(|state| {
                (state.failures, state.spot.hold) = (Some(Streak::extended(None, at(NOW))), Some(hold))
            })
        };
        let retried = |scene| asked(scene, |requests| requests.retry(Some(&"nodes".into()), at(5)));
        for (scene, goes_on) in [
            (backing_off(), false),
            (retried(backing_off()), true),
            (retried(backing_off().remembering(|state| state.notes.control.retried = Some(at(5)))), false),
            (backing_off().remembering(|state| state.notes.control.tried_content = Some("older".into())), true),
        ] {
            assert_eq!(started(&scene.decide()).len(), usize::from(goes_on));
        }
        assert_eq!(retried(backing_off()).next_state().notes.control.retried, Some(at(5)));
        assert_eq!(retried(Scene::new(2, "a b").without_record()).next_state().notes.control.retried, Some(at(5)));
    }
}
