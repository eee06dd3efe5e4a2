//! Giving back the room that we borrowed under a group's max.

use crate::{
    model::Reason,
    plan::{
        desired::Mode,
        effects::{Effects, Write},
        situation::Situation,
        state::Memo,
    },
};

/// Forgets our increase once it is gone from the group, by our hand or the owner's.
pub fn follow(at: Situation<'_>) -> Effects {
    let max = at.view.group.max;
    let stands = at.state.raised_max.filter(|raised| {
        (raised.theirs..=raised.ours).contains(&max) && (max > raised.theirs || !at.view.is_past_read_lag(raised.at))
    });
    (stands != at.state.raised_max).then_some(Memo::RaisedMax(None)).into()
}

pub fn restore(at: Situation<'_>, mode: &Mode) -> Effects {
    let group = at.view.group;
    let is_in_use =
        at.pending.shift.is_some() || at.state.jobs.iter().any(|job| job.is_surge() || job.is_being_undone());
    let Some(raised) = at.state.raised_max.filter(|raised| group.max > raised.theirs && !is_in_use) else {
        return Effects::none();
    };
    // A max below desired would lower desired, and AWS would pick a node to terminate.
    let lowest = raised.theirs.max(group.desired).max(at.pending.desired.unwrap_or(0));
    if lowest > raised.theirs && mode.is_untagged() {
        return Memo::RaisedMax(None).into();
    }
    let can_lower = lowest < group.max && (group.launch.mixed().is_none() || at.view.fleet.unlisted.is_none());
    Effects::of((lowest > raised.theirs).then_some(Reason::MaxRaised(raised.theirs)))
        .and(can_lower.then(|| Effects::of(Write::Max(lowest)).and(Write::NeedsProtection)))
}

#[cfg(test)]
mod tests {
    use crate::{
        model::RaisedMax,
        plan::fixture::{Scene, at, writes},
    };

    #[test]
    fn max_goes_back_as_far_as_desired_allows() {
        for (desired, members, write) in
            [(2, "a:spot b:spot", "set max to 2"), (3, "a:spot b:spot c:spot", "set max to 3")]
        {
            let scene = Scene::new(desired, members).on_our_spot_copy();
            let scene =
                scene.remembering(|state| state.raised_max = Some(RaisedMax { theirs: 2, ours: 10, at: at(0) }));
            assert_eq!(writes(&scene.decide()).last().unwrap(), write);
        }
    }
}
