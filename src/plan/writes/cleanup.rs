//! Removing what we no longer need, and giving a group back to its owner.

use crate::{
    model::{COPY_PREFIX, CloudWrite, GroupName, Lifecycle, Need, Reason, Source, Why},
    plan::{
        decision::{GroupDecision, StoreChange},
        desired::Mode,
        effects::{Effect, Effects, Write},
        launch,
        situation::Situation,
        state::Memo,
        view::{ClusterView, Instance},
    },
};

#[derive(Default)]
pub struct Tidying {
    pub effects: Effects,
    /// Nothing of ours is left, so that the record can go too.
    pub is_done: bool,
}

impl From<Effects> for Tidying {
    fn from(effects: Effects) -> Self {
        Self { effects, is_done: false }
    }
}

pub fn tidy(at: Situation<'_>, mode: &Mode) -> Tidying {
    let (view, state) = (at.view, at.state);
    let is_at_rest = !state.has_work() && state.launches.sent.is_none();
    let is_restored = || launch::is_restored(at, &view.group.launch);
    match mode {
        Mode::LeftAlone => Tidying::default(),
        Mode::Manage(_) => {
            let hook = (view.settings.no_drain_hook && state.hook).then(|| remove_hook(at).effects);
            // The next trial after a back-off would make the same copy again.
            let will_retry = state.spot.hold.is_some() || state.is_retreating();
            let may_have_copies = state.launches.sent.is_none() && !will_retry;
            Effects::of(hook).and(may_have_copies.then(|| delete_unused_copies(at, true).effects)).into()
        }
        Mode::Releasing if state.has_work() => Effects::of(launch::foresee_restore(at)).into(),
        Mode::Releasing if !is_restored() && (is_at_rest || restore_is_overdue(at)) => launch::restore(at).into(),
        Mode::Untagged | Mode::Releasing if !is_at_rest => {
            Effects::of(state.launches.sent.map(|_| Why::Switching)).into()
        }
        Mode::Untagged | Mode::Releasing => {
            let (hook, copies) = (remove_hook(at), delete_unused_copies(at, matches!(mode, Mode::Untagged)));
            let effects =
                Effects::of((!is_restored()).then_some(Reason::NotReleased)).and(hook.effects).and(copies.effects);
            let is_needed = matches!(mode, Mode::Untagged) && awaits_a_join(at);
            Tidying { effects, is_done: is_restored() && hook.is_done && copies.is_done && !is_needed }
        }
    }
}

/// Should the tag come back, only the record would tell that this is a group of nodes, or that a mixed policy of ours
/// launched an instance, and so that the instance is ours to replace if it never joins.
fn awaits_a_join(at: Situation<'_>) -> bool {
    let (view, fleet) = (at.view, &at.view.fleet);
    let has_no_node = fleet.counted().all(|it| it.node.is_none());
    let mut unjoined = fleet.counted().filter(|it| view.may_never_have_joined(*it));
    view.stored.is_some() && unjoined.any(|it| has_no_node || at.state.notes.unjoined.contains(it.id()))
}

/// The owner's settings were sent and do not show, as when the right to write was missing. They are safe to send again.
fn restore_is_overdue(at: Situation<'_>) -> bool {
    let launches = &at.state.launches;
    launches.expected.last().is_some_and(|last| launch::is_restored(at, last))
        && launches.sent.is_some_and(|sent| at.view.is_past_read_lag(sent))
}

fn remove_hook(at: Situation<'_>) -> Tidying {
    let view = at.view;
    if !at.state.hook && view.stored.is_some() && !view.snapshot.releasing.contains(&view.group.name) {
        return Tidying { effects: Effects::none(), is_done: true };
    }
    let Some(hooks) = view.hooks() else { return Tidying::default() };
    // Deleting a hook lets go of whatever it holds.
    let is_held = |instance: Instance<'_>| {
        instance.is(Lifecycle::Held) && !view.history.held.get(instance.id()).is_some_and(|held| held.completed)
    };
    let removal = (hooks.ours && !view.fleet.iter().any(is_held)).then(|| Write::alone(CloudWrite::RemoveHook));
    Tidying { effects: Effects::of(removal).and(Memo::Hook(hooks.ours)), is_done: !hooks.ours }
}

/// A copy that running instances came from tells how up to date they are.
fn delete_unused_copies(at: Situation<'_>, keep_for_instances: bool) -> Tidying {
    let (view, launches) = (at.view, &at.state.launches);
    let Some(Some(all)) = view.look_up(&view.snapshot.catalog.copies, &(), || Need::Copies) else {
        return Tidying::default();
    };
    let copies = copies_of(all, &view.snapshot.cluster, &view.group.name);
    let is_used = |copy: &Source| {
        let is_it = |source: &Source| source.name() == copy.name();
        launches.expected.iter().chain([&launches.original]).any(|launch| is_it(&launch.source()))
            || (keep_for_instances && view.group.members.iter().any(|member| member.source.as_ref().is_some_and(is_it)))
    };
    let mut unused = copies.iter().filter(|copy| !is_used(copy)).peekable();
    // Had the record been lost or begun anew since, nothing else would tell of a switch that does not show yet.
    let trusts_record = view.stored.is_some() && view.snapshot.releasing.contains(&view.group.name);
    let may_have_switched = !trusts_record && view.history.switched.is_some_and(|at| !view.is_past_read_lag(at));
    if may_have_switched && unused.peek().is_some() {
        return Effects::of(Effect::Busy).into();
    }
    let deletions = unused.map(|copy| Write::alone(CloudWrite::DeleteCopy(copy.clone())));
    Tidying { effects: deletions.collect(), is_done: copies.is_empty() }
}

fn copies_of<'a>(all: &'a [Source], cluster: &str, group: &GroupName) -> &'a [Source] {
    if all.is_empty() {
        return all;
    }
    let prefix = format!("{COPY_PREFIX}{}-", group.digest(cluster));
    let (_, rest) = all.split_at(all.partition_point(|copy| copy.name().as_str() < prefix.as_str()));
    rest.split_at(rest.partition_point(|copy| copy.name().starts_with(&prefix))).0
}

/// The group itself has been deleted: its copies go, and then its record.
pub fn after_deletion(cluster: &ClusterView<'_>, name: &GroupName) -> GroupDecision {
    let (snapshot, mut decision) = (cluster.inputs.snapshot, GroupDecision::new(name.clone()));
    match snapshot.catalog.copies.get(&()) {
        None => cluster.want(Need::Copies),
        Some(Ok(Some(all))) => {
            let copies = copies_of(all, &snapshot.cluster, name);
            decision.sequences.extend(copies.iter().map(|copy| vec![CloudWrite::DeleteCopy(copy.clone()).into()]));
            if copies.is_empty() && cluster.record(name).is_some() {
                decision.store = StoreChange::Delete;
            }
        }
        Some(_) => {}
    }
    decision
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use itertools::iproduct;

    use super::*;
    use crate::{
        model::TAG,
        plan::fixture::{NOW, Scene, at, writes},
    };

    #[test]
    fn an_untagged_group_keeps_its_record_while_its_only_instances_have_yet_to_join() {
        for (members, is_deleted) in [("a", true), ("a:nodeless:age=60", false), ("a:nodeless:age=5000", true)] {
            let mut scene = Scene::new(1, members).remembering(|state| state.hook = false);
            Arc::make_mut(&mut scene.group().tags).remove(TAG);
            assert_eq!(scene.decide().store == StoreChange::Delete, is_deleted, "{members}");
        }
    }

    #[test]
    fn an_untagged_group_keeps_its_record_while_an_instance_from_our_mixed_policy_has_yet_to_join() {
        for (is_ours, age, is_deleted) in [(false, 60, true), (true, 60, false), (true, 5000, true)] {
            let mut scene = Scene::new(2, &format!("a b:nodeless:age={age}")).remembering(|state| {
                state.hook = false;
                state.notes.unjoined.extend(is_ours.then(|| "b".into()));
            });
            Arc::make_mut(&mut scene.group().tags).remove(TAG);
            assert_eq!(scene.decide().store == StoreChange::Delete, is_deleted, "{is_ours} {age}");
        }
    }

    #[test]
    fn no_copy_is_deleted_until_the_last_switch_would_show() {
        for (has_record, (seconds, deletes)) in iproduct!([false, true], [(9, false), (10, true)]) {
            let scene = Scene::new(1, "a").tagged("", "no-spot").with_an_unused_copy();
            let mut scene = if has_record { scene.remembering(|_| {}) } else { scene.without_record() };
            scene.history().switched = Some(at(NOW - seconds));
            assert_eq!(writes(&scene.decide()).iter().any(|write| write.starts_with("delete")), deletes);
        }
    }
}
