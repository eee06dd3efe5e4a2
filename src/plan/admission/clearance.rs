//! The last check before any change to a group begins, made only then because it costs calls.

use super::request::{Refusal, require};
use crate::{
    model::{CloudWrite, Need, Purpose, Reason},
    plan::{
        effects::{Effects, Write},
        state::Memo,
        view::View,
    },
};

pub fn no_refresh(view: &View<'_>) -> Result<(), Refusal> {
    let name = &view.group.name;
    let refreshing = view.look_up(&view.snapshot.details.refreshing, name, || Need::Refreshing(name.clone()));
    require(refreshing.ok_or(Refusal::Unknown)? != Some(&true), Reason::RolledByOthers("an instance refresh"))
}

/// Nobody else may be rolling the group. The effects give it our termination hook, unless it has one.
pub fn clear_for_change(view: &View<'_>) -> Result<Effects, Refusal> {
    let takes_hook = view.purpose == Purpose::Workers && !view.settings.no_drain_hook;
    let hooks = takes_hook.then(|| view.hooks());
    let no_refresh = no_refresh(view);
    let kops_rolls = view.fleet.iter().any(|instance| instance.node.is_some_and(|node| node.scheduled_for_update));
    require(!kops_rolls, Reason::RolledByOthers("kOps"))?;
    no_refresh?;
    let Some(hooks) = hooks else { return Ok(Effects::none()) };
    let hooks = hooks.ok_or(Refusal::Unknown)?;
    let add = (!hooks.ours && !hooks.others).then(|| Write::Prepare(CloudWrite::AddHook.into()));
    Ok(Effects::of(add).and((hooks.ours || !hooks.others).then_some(Memo::Hook(true))))
}
