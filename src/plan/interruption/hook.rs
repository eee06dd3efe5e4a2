//! Instances that our termination hook holds.

use super::evacuation::Evacuation;
use crate::{
    model::{Action, CloudWrite, Lifecycle, Notice, some_of},
    plan::{
        effects::{Effect, Effects, Write},
        timing::HEARTBEAT_INTERVAL,
        view::{Instance, View},
    },
};

/// None if it is not our hook that holds the instance.
pub fn serve(view: &View<'_>, instance: Instance<'_>) -> Option<Effects> {
    let id = instance.id();
    let held = view.history.held.get(id).filter(|held| instance.is(Lifecycle::Held) && !held.completed)?;
    view.hooks().filter(|hooks| hooks.ours)?;
    let Evacuation { mut steps, remaining, reason } = Evacuation::of(view, instance);
    let mut effects = Effects::of(Effect::Busy).and(reason);
    let complete = CloudWrite::CompleteHook(id.clone()).into();
    match remaining {
        Some(pods) if pods.is_empty() => {
            steps.extend((!instance.is_dead()).then(|| Action::ConfirmEmpty(id.clone()).into()));
            steps.push(complete);
        }
        Some(pods) if view.has_passed(view.settings.drain_timeout, held.since) => {
            effects.add(Notice::HookTimedOut { instance: id.clone(), pods: some_of(pods.iter().map(|pod| &pod.id)) });
            effects.add(Write::Urgent(vec![complete]));
        }
        _ if held.heartbeat.is_none_or(|last| view.has_passed(HEARTBEAT_INTERVAL, last)) => {
            effects.add(held.heartbeat.is_none().then(|| Notice::HookHolds(id.clone())));
            effects.add(Write::Urgent(vec![CloudWrite::Heartbeat(id.clone()).into()]));
        }
        _ => {}
    }
    Some(effects.and(Write::Urgent(steps)))
}
