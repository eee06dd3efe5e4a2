//! Telling the owner's launch settings from ours, field by field.

use super::{
    draft::Draft,
    timing::{REVERT_MEMORY, WRITE_LIFETIME},
};
use crate::model::{CopyName, Launch, MixedPolicy, Notice, Source, Split, Streak, TAG};

/// Compares the group with what we expect of it. Whatever differs is the owner's new original.
pub fn follow(draft: &mut Draft<'_, '_>) {
    let unseen_switch = draft.history.switched.filter(|at| !draft.would_show(*at));
    let (context, current, record) = (draft.context, &draft.group.launch, &mut draft.record);
    if let (Launch::Mixed(original), Launch::Mixed(current)) = (&mut record.original, current) {
        original.strategy.clone_from(&current.strategy);
    }
    if let Some(seen) = record.expected.iter().position(|expected| same(expected, current)) {
        record.expected.drain(..seen);
        if record.expected.len() == 1 || record.sent.is_none_or(|sent| context.has_passed(WRITE_LIFETIME, sent)) {
            record.expected.truncate(1);
            record.sent = None;
        }
        return;
    }
    let reverted = record.expected.first().is_some_and(|ours| is_revert(&record.original, ours, current));
    record.original = new_original(&record.original, &record.expected, current);
    // What we have sent since may still land on top of it, and so may a repeat of what we have already seen.
    let outdated = if unseen_switch.is_some() { 0 } else { record.expected.len().min(1) };
    record.expected.splice(..outdated, [current.clone()]);
    record.sent = record.sent.or(unseen_switch);
    if reverted && draft.group.tags.contains_key(TAG) {
        let streak = record.reverts.filter(|streak| !context.has_passed(REVERT_MEMORY, streak.last));
        let streak = *record.reverts.insert(Streak::extended(streak, draft.now));
        draft.tell(Notice::Reverted { times: streak.count });
    }
}

/// Equal in everything that we write. AWS fills in the strategy's defaults as it likes.
pub fn same(one: &Launch, other: &Launch) -> bool {
    match (one, other) {
        (Launch::Mixed(one), Launch::Mixed(other)) => same_but_for_split(one, other) && one.split == other.split,
        _ => one == other,
    }
}

pub fn same_but_for_split(one: &MixedPolicy, other: &MixedPolicy) -> bool {
    one.template == other.template && one.overrides == other.overrides && one.max_price == other.max_price
}

/// Whether something that we had changed has been overwritten.
fn is_revert(original: &Launch, ours: &Launch, current: &Launch) -> bool {
    fn overwritten<T: PartialEq>(policies: [&MixedPolicy; 3], field: impl Fn(&MixedPolicy) -> &T) -> bool {
        let [original, ours, current] = policies.map(field);
        ours != original && current != ours
    }
    match (original, ours, current) {
        (Launch::Mixed(original), Launch::Mixed(ours), Launch::Mixed(current)) => {
            let policies = [original, ours, current];
            overwritten(policies, |policy| &policy.split.base)
                || overwritten(policies, |policy| &policy.split.percent)
                || overwritten(policies, |policy| &policy.overrides)
                || overwritten(policies, |policy| &policy.max_price)
        }
        _ => !same(original, ours),
    }
}

fn new_original(original: &Launch, expected: &[Launch], current: &Launch) -> Launch {
    let is_copy = CopyName::parse(current.source().name()).is_some();
    let Launch::Mixed(current) = current else { return if is_copy { original } else { current }.clone() };
    let ours: Vec<_> = expected.iter().filter_map(Launch::mixed).collect();
    let before = match original {
        Launch::Mixed(policy) => policy.clone(),
        // We made the policy, and the owner's tool has only pointed it at another template.
        Launch::Plain(_) if !is_copy && ours.iter().any(|ours| is_repointed(ours, current)) => {
            return Launch::Plain(Source::Template(current.template.clone()));
        }
        Launch::Plain(_) => MixedPolicy { split: Split::ALL_ON_DEMAND, max_price: None, ..current.clone() },
    };
    fn theirs<T: PartialEq + Clone>(
        ours: &[&MixedPolicy],
        before: &MixedPolicy,
        current: &MixedPolicy,
        field: impl Fn(&MixedPolicy) -> &T,
    ) -> T {
        let untouched = ours.iter().any(|ours| field(ours) == field(current));
        field(if untouched { before } else { current }).clone()
    }
    Launch::Mixed(MixedPolicy {
        template: theirs(&ours, &before, current, |policy| &policy.template),
        overrides: theirs(&ours, &before, current, |policy| &policy.overrides),
        split: Split {
            base: theirs(&ours, &before, current, |policy| &policy.split.base),
            percent: theirs(&ours, &before, current, |policy| &policy.split.percent),
        },
        max_price: theirs(&ours, &before, current, |policy| &policy.max_price),
        strategy: current.strategy.clone(),
    })
}

fn is_repointed(ours: &MixedPolicy, current: &MixedPolicy) -> bool {
    ours.overrides == current.overrides && ours.split == current.split && ours.max_price == current.max_price
}
