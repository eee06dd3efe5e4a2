//! The order in which one group's questions are settled.

use super::{
    GroupPlan, RecordChange, cleanup,
    cluster::{Allowance, Context},
    draft::Draft,
    fleet::Fleet,
    market, marks, ownership, recover, replace, shortage, sizes,
    stance::{self, Stance},
    switch, taken,
};
use crate::model::{Action, Need, Observed, Purpose, Reason, Record, SpotSupply, Stored, UnreadableRecord};

pub fn plan<'a>(
    context: &Context<'a>,
    observed: &'a Observed,
    allowance: &mut Allowance,
    needs: &mut Vec<Need>,
) -> GroupPlan {
    let group = &observed.group;
    let stored = context.record(&group.name);
    let fleet = Fleet::new(context, group, stored);
    let purpose = stance::purpose(&fleet, stored);
    let record = stored.cloned().unwrap_or_else(|| Record::new(group.launch.clone()));
    let mut draft = Draft::new(context, &fleet, &observed.history, purpose, record, needs);
    draft.plan.control_plane = purpose == Purpose::ControlPlane;
    market::ask_for_running_costs(&mut draft);

    if let Some(what) = group.traits.unreadable {
        draft.wait(Reason::ReadFailed(format!("left alone: AWS describes its {what} in a way that we cannot read")));
        return draft.plan;
    }
    if let Some(Stored { record: Err(unreadable), .. }) = context.snapshot.records.get(&group.name) {
        draft.wait(Reason::UnreadableRecord(unreadable.clone()));
        // Whatever wrote a newer format may still be at work on the group.
        if matches!(unreadable, UnreadableRecord::Damaged(_)) {
            taken::serve_without_record(&mut draft);
        }
        return draft.plan;
    }
    if context.settings.events_only {
        stance::decide(&mut draft);
        return draft.plan;
    }
    let rebuilt = match stored {
        Some(_) => false,
        None => match recover::from_marks(&mut draft) {
            Some(rebuilt) => rebuilt,
            None => return draft.plan,
        },
    };
    ownership::follow(&mut draft);
    let stance = stance::decide(&mut draft);
    decide_writes(&mut draft, &stance, allowance);
    let finished = cleanup::tidy(&mut draft, &stance);
    conclude(draft, stored, rebuilt, finished)
}

fn decide_writes<'a>(draft: &mut Draft<'a, '_>, stance: &Stance<'a>, allowance: &mut Allowance) {
    let was_replacing = !draft.record.replacements.is_empty();
    sizes::follow_max(draft);
    taken::note_warnings(draft, stance);
    replace::credit_newcomers(draft, stance);
    if let Some(goal) = stance.goal() {
        shortage::follow(draft, goal);
    }
    replace::advance(draft, stance);
    taken::serve(draft, stance);
    let turns_before = draft.context.record(&draft.group.name).map_or(0, Record::turns_taken);
    allowance.under_way = (allowance.under_way + draft.record.turns_taken()).saturating_sub(turns_before);

    replace::settle_overshoot(draft, stance);

    let target = stance.goal().and_then(|goal| switch::target(draft, goal));
    let waiting = stance.goal().map(|goal| replace::start(draft, goal, target.as_ref(), allowance)).unwrap_or_default();
    sizes::restore_max(draft, stance);
    switch::write(draft, stance, target, was_replacing);
    sizes::guard(draft);
    marks::write(draft, &waiting, was_replacing);
}

fn conclude(draft: Draft<'_, '_>, stored: Option<&Record>, rebuilt: bool, finished: bool) -> GroupPlan {
    let Draft { mut plan, mut record, writes, purpose, .. } = draft;
    plan.sequences.extend(writes.into_sequences());
    if record.replacements.is_empty() {
        record.veterans.clear();
    }
    record.control_plane = purpose == Purpose::ControlPlane;
    let changes_aws = plan.sequences.iter().flatten().any(|action| matches!(action, Action::Cloud(_)));
    plan.busy |= record.has_work() || record.sent.is_some() || plan.actions().next().is_some();
    plan.record = match stored {
        Some(_) if finished => RecordChange::Delete,
        Some(stored) if *stored == record => RecordChange::Keep,
        None if finished || !(rebuilt || changes_aws || record.has_work() || record.spot != SpotSupply::default()) => {
            RecordChange::Keep
        }
        _ => RecordChange::Save(Box::new(record)),
    };
    plan
}
