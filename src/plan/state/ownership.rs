//! Telling the owner's launch settings from ours, field by field.

use super::memory::Launches;
use crate::{
    model::{CopyName, Launch, MixedPolicy, Notice, Source, Split, Streak, TAG, Timestamp},
    plan::{
        timing::{REVERT_MEMORY, WRITE_LIFETIME},
        view::View,
    },
};

/// Unconfirmed settings pile up only while every write fails; the oldest of them have long since had their chance.
const MOST_EXPECTED: usize = 8;

/// Compares the group with what we expect of it. Whatever differs is the owner's new original.
pub fn follow(view: &View<'_>, mut launches: Launches) -> (Launches, Option<Notice>) {
    let current = &view.group.launch;
    if let (Launch::Mixed(original), Launch::Mixed(current)) = (&mut launches.original, current) {
        original.strategy.clone_from(&current.strategy);
    }
    if let Some(seen) = launches.expected.iter().position(|expected| same(expected, current)) {
        launches.expected.drain(..seen);
        if launches.expected.len() == 1 || launches.sent.is_none_or(|sent| view.has_passed(WRITE_LIFETIME, sent)) {
            launches.expected.truncate(1);
            launches.sent = None;
        }
        return (launches, None);
    }
    if is_blend(&launches.expected, current) {
        launches.expected.insert(0, current.clone());
        return (launches, None);
    }
    let reverted = launches.expected.first().is_some_and(|ours| is_revert(&launches.original, ours, current));
    launches.original = new_original(&launches.original, &launches.expected, current);
    // What we have sent since may still land on top of it, and so may a repeat of what we have already seen.
    let unseen_switch = view.history.switched.filter(|at| !view.is_past_read_lag(*at));
    let outdated = if unseen_switch.is_some() { 0 } else { launches.expected.len().min(1) };
    launches.expected.splice(..outdated, [current.clone()]);
    launches.sent = launches.sent.or(unseen_switch);
    if !reverted || !view.group.tags.contains_key(TAG) {
        return (launches, None);
    }
    let streak = launches.reverts.filter(|streak| !view.has_passed(REVERT_MEMORY, streak.last));
    let times = launches.reverts.insert(Streak::extended(streak, view.now)).count;
    (launches, Some(Notice::Reverted { times }))
}

/// What to expect once `launch` has been sent.
pub fn after_sending(mut launches: Launches, launch: &Launch, now: Timestamp) -> Launches {
    if launches.expected.last() != Some(launch) {
        if launches.expected.len() >= MOST_EXPECTED {
            launches.expected.remove(1);
        }
        launches.expected.push(launch.clone());
    }
    Launches { sent: Some(now), ..launches }
}

/// Equal in everything that we write. AWS fills in the strategy's defaults as it likes.
pub fn same(one: &Launch, other: &Launch) -> bool {
    same_but_for_split(one, other) && one.mixed().map(|policy| policy.split) == other.mixed().map(|policy| policy.split)
}

pub fn same_but_for_split(one: &Launch, other: &Launch) -> bool {
    match (one, other) {
        (Launch::Mixed(one), Launch::Mixed(other)) => {
            one.template == other.template && one.overrides == other.overrides && one.max_price == other.max_price
        }
        _ => one == other,
    }
}

/// Only the fields that differ are sent, so two writes of ours that rest on the same read leave some fields of each.
fn is_blend(expected: &[Launch], current: &Launch) -> bool {
    let ours = || expected.iter().filter_map(Launch::mixed);
    current.mixed().is_some_and(|current| {
        ours().any(|ours| ours.template == current.template)
            && ours().any(|ours| ours.overrides == current.overrides)
            && ours().any(|ours| ours.split == current.split)
            && ours().any(|ours| ours.max_price == current.max_price)
    })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Override,
        plan::fixture::{NOW, Scene, at, mixed, template},
    };

    #[test]
    fn two_writes_of_ours_that_aws_has_merged_are_not_the_owners() {
        let of_other_type = |base, percent| {
            let overrides = [Override::of("m6i.large".into())].into();
            Launch::Mixed(MixedPolicy { overrides, ..mixed(base, percent).mixed().unwrap().clone() })
        };
        let scene = Scene::new(2, "a b").launching(template(), of_other_type(0, 100)).remembering(|state| {
            state.launches.expected = vec![mixed(2, 0), of_other_type(2, 0), mixed(0, 100)];
            state.launches.sent = Some(at(NOW - 5));
        });
        let (launches, notice) = scene.look(|at| follow(at.view, at.state.launches.clone()));
        assert_eq!((launches.original, notice), (template(), None));
    }

    #[test]
    fn only_the_fields_that_differ_from_ours_become_the_owners() {
        let (owners, ours) = (mixed(1, 100), [mixed(3, 0)]);
        for (current, original) in
            [(mixed(3, 50), mixed(1, 50)), (mixed(2, 0), mixed(2, 100)), (template(), template())]
        {
            assert_eq!(new_original(&owners, &ours, &current), original);
        }
    }
}
