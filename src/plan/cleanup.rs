//! Removing what we no longer need, and giving a group back to its owner.

use super::{GroupPlan, RecordChange, cluster::Context, draft::Draft, ownership, stance::Stance, switch};
use crate::model::{Action, COPY_PREFIX, CloudWrite, GroupName, Lifecycle, Need, Reason, Source};

/// True when the tag is gone and nothing of ours is left, so that the record can go too.
pub fn tidy(draft: &mut Draft<'_, '_>, stance: &Stance<'_>) -> bool {
    let has_record = draft.context.record(&draft.group.name).is_some();
    let at_rest = !draft.record.has_work() && draft.record.sent.is_none();
    let restored = ownership::same(&draft.group.launch, &draft.record.original);
    match stance {
        Stance::Pause => false,
        Stance::Manage(_) => {
            if draft.settings.no_drain_hook && draft.record.hook {
                remove_hook(draft);
            }
            // A hold's next trial would make the same copy again.
            if has_record && draft.record.sent.is_none() && draft.record.spot.hold.is_none() {
                delete_unused_copies(draft, true);
            }
            false
        }
        Stance::Release if draft.record.has_work() => {
            switch::foresee_restore(draft);
            false
        }
        Stance::Release if !restored && (at_rest || restore_is_overdue(draft)) => {
            switch::restore(draft);
            false
        }
        Stance::Withdraw | Stance::Release if !at_rest => false,
        Stance::Withdraw | Stance::Release => {
            if !restored {
                draft.wait(Reason::NotReleased);
            }
            let no_hook = remove_hook(draft);
            let no_copies = delete_unused_copies(draft, matches!(stance, Stance::Withdraw));
            restored && no_hook && no_copies
        }
    }
}

/// The owner's settings were sent and do not show, as when the right to write was missing. They are safe to send again.
fn restore_is_overdue(draft: &Draft<'_, '_>) -> bool {
    let record = &draft.record;
    record.expected.last().is_some_and(|last| ownership::same(last, &record.original))
        && record.sent.is_some_and(|sent| draft.would_show(sent))
}

/// True once it is gone.
fn remove_hook(draft: &mut Draft<'_, '_>) -> bool {
    if !draft.record.hook
        && draft.context.record(&draft.group.name).is_some()
        && !draft.context.snapshot.releasing.contains(&draft.group.name)
    {
        return true;
    }
    let Some(hooks) = draft.hooks() else { return false };
    // Deleting a hook lets go of whatever it holds.
    let holding = draft.fleet.iter().any(|instance| {
        instance.is(Lifecycle::Held) && !draft.history.held.get(instance.id()).is_some_and(|held| held.completed)
    });
    if hooks.ours && !holding {
        draft.write(CloudWrite::RemoveHook);
    }
    draft.record.hook = hooks.ours;
    !hooks.ours
}

/// True once the group has none. A copy that running instances came from tells how up to date they are.
fn delete_unused_copies(draft: &mut Draft<'_, '_>, keep_for_instances: bool) -> bool {
    let snapshot = draft.context.snapshot;
    let Some(Some(all)) = draft.look_up(&snapshot.catalog.copies, &(), || Need::Copies) else { return false };
    let copies = copies_of(all, &snapshot.cluster, &draft.group.name);
    for copy in copies {
        let is_it = |source: &Source| source.name() == copy.name();
        let launches =
            draft.record.expected.iter().chain([&draft.record.original]).any(|launch| is_it(&launch.source()));
        let runs = draft.group.members.iter().any(|member| member.source.as_ref().is_some_and(is_it));
        if !(launches || (runs && keep_for_instances)) {
            draft.write(CloudWrite::DeleteCopy(copy.clone()));
        }
    }
    copies.is_empty()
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
pub fn after_deletion(context: &Context<'_>, name: &GroupName, needs: &mut Vec<Need>) -> GroupPlan {
    let mut plan = GroupPlan::new(name.clone());
    match context.snapshot.catalog.copies.get(&()) {
        None => needs.push(Need::Copies),
        Some(Ok(Some(all))) => {
            let copies = copies_of(all, &context.snapshot.cluster, name);
            plan.sequences.extend(copies.iter().map(|copy| vec![Action::Cloud(CloudWrite::DeleteCopy(copy.clone()))]));
            if copies.is_empty() && context.record(name).is_some() {
                plan.record = RecordChange::Delete;
            }
        }
        Some(_) => {}
    }
    plan
}
