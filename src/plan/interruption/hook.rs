//! Instances that our termination hook holds.

use super::evacuation::Evacuation;
use crate::{
    model::{Action, CloudWrite, Lifecycle, Notice, Reason, some_of},
    plan::{
        effects::{Effect, Effects, Write},
        safeguards,
        timing::HEARTBEAT_INTERVAL,
        view::{Instance, View},
    },
};

/// None if it is not our hook that holds the instance.
pub fn serve(view: &View<'_>, instance: Instance<'_>) -> Option<Effects> {
    let id = instance.id();
    let held = view.history.held.get(id).filter(|held| instance.is(Lifecycle::Held) && !held.completed)?;
    view.hooks().filter(|hooks| hooks.ours)?;
    // A spot warning leaves less time than the hook does.
    let has_time = !instance.warned && !view.has_passed(view.settings.drain_timeout / 2, held.since);
    let Evacuation { mut steps, remaining, effects } = Evacuation::of(view, instance, has_time);
    let is_overdue = view.has_passed(view.settings.drain_timeout, held.since);
    let awaits_volumes =
        !is_overdue && remaining.as_ref().is_some_and(Vec::is_empty) && safeguards::hook_awaits_volumes(view, instance);
    let mut effects = effects.and(Effect::Busy).and(awaits_volumes.then(|| Reason::Draining(instance.name())));
    let complete = CloudWrite::CompleteHook(id.clone()).into();
    match remaining {
        Some(pods) if pods.is_empty() && !awaits_volumes => {
            steps.extend((!instance.is_dead() && !is_overdue).then(|| Action::ConfirmEmpty(id.clone()).into()));
            steps.push(complete);
        }
        Some(pods) if is_overdue => {
            effects.add(Notice::HookTimedOut { instance: id.clone(), pods: some_of(pods) });
            effects.add(Write::Urgent(vec![complete]));
        }
        _ if held.heartbeat.is_none_or(|last| view.has_passed(HEARTBEAT_INTERVAL, last)) => {
            effects.add(held.heartbeat.is_none().then(|| Notice::HookHolds(id.clone())));
            effects.add(Write::Urgent(vec![CloudWrite::Heartbeat(id.clone()).into()]));
        }
        _ => {}
    }
    // The drain comes first, or a process that dies after each first write would only ever send heartbeats.
    Some(Effects::of(Write::Urgent(steps)).and(effects))
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{CloudWrite, Held, Lifecycle, Operation},
        plan::fixture::{NOW, Scene, at},
    };

    #[test]
    fn the_hook_is_completed_only_for_an_empty_node_or_at_the_deadline() {
        let (heartbeat, complete) = (CloudWrite::Heartbeat("a".into()), CloudWrite::CompleteHook("a".into()));
        for (node, held_for, last_heartbeat, write) in [
            ("a:taken", 5, None, Some(&complete)),
            ("a:taken:busy", 5, None, Some(&heartbeat)),
            ("a:taken:busy", 100, Some(59), None),
            ("a:taken:busy", 899, Some(60), Some(&heartbeat)),
            ("a:taken:busy", 900, Some(1), Some(&complete)),
            ("a:busy:dead", 5, None, Some(&complete)),
        ] {
            let mut scene = Scene::new(1, &format!("{node} b")).tagged("", "no-spot");
            scene.group().members[0].lifecycle = Lifecycle::Held;
            let heartbeat = last_heartbeat.map(|ago: i64| at(NOW - ago));
            scene.history().held.insert("a".into(), Held { since: at(NOW - held_for), heartbeat, completed: false });
            let decision = scene.decide();
            let written: Vec<_> = decision.operations().filter_map(Operation::cloud).collect();
            assert_eq!(written, Vec::from_iter(write), "{node} after {held_for} s");
        }
    }
}
