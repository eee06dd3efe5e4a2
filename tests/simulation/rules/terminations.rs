//! Promise 1, for the nodes that the daemon terminates or lets go.

use minion_manager::{
    model::Lifecycle,
    sim::{Cause, Instance},
};

use super::rule::{Case, Event, Verdict, require};
use crate::excuse::Excuse;

pub fn judge(case: Case, event: Event) -> Verdict {
    match event {
        Event::Ending(instance, Cause::Daemon) if instance.is_alive() => {
            let id = instance.id();
            require(!case.is_busy(instance), || format!("promise 1: the daemon terminates {id} with pods on it"))?;
            let attached = case.world.cluster.has_volumes_on(id) && instance.warned.is_none();
            require(!attached, || format!("{id} is terminated with a volume attached"))?;
            require(!case.account.control_plane || keeps_quorum(case), || {
                format!("terminating {id} puts quorum at risk")
            })
        }
        Event::Stopping(instance, cause) if cause != Cause::Reclaim && case.is_busy(instance) => {
            require(cause != Cause::Daemon && !is_let_go_early(case, instance), || {
                format!("promise 1: {} stops with pods on it", instance.id())
            })
        }
        _ => Ok(()),
    }
}

fn keeps_quorum(case: Case) -> bool {
    lacking_a_node(case).all(|other| case.excuse(Excuse::UnseenLoss, other.account.unseen_losses(case.now) > 0))
}

/// The other groups of the control plane that have no node.
pub fn lacking_a_node(case: Case<'_>) -> impl Iterator<Item = Case<'_>> {
    let others =
        case.all_groups().filter(move |other| other.account.control_plane && other.group.name != case.group.name);
    others.filter(|other| !other.group.instances.iter().any(|i| i.is_alive() && i.joined.is_some()))
}

/// Our hook held it, and `--drain-timeout` is not over.
fn is_let_go_early(case: Case, instance: &Instance) -> bool {
    instance.ending.is_some_and(|(since, _)| {
        instance.member.lifecycle == Lifecycle::Held
            && case.group.hooks.ours
            && case.now - since < case.settings.drain_timeout.as_secs()
            && !case.excuse(Excuse::Hindered, case.is_just_hindered_since(since))
    })
}
