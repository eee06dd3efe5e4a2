//! Making room for a write that grows the group.

use super::{
    effects::{Effects, Write},
    situation::Situation,
    state::Memo,
};
use crate::model::{Launch, RaisedMax};

/// Raises max, if `desired` would not fit under it.
pub fn under_max(at: Situation<'_>, desired: u32) -> Effects {
    let (max, before) = (at.view.group.max, at.state.raised_max);
    if desired <= max {
        return Effects::none();
    }
    let theirs = before.map_or(max, |raised| raised.theirs);
    let ours = before.map_or(desired, |raised| raised.ours.max(desired));
    Effects::of(Memo::RaisedMax(Some(RaisedMax { theirs, ours, at: at.view.now }))).and(Write::Max(desired))
}

/// What goes with any write that gives AWS a reason to launch, or brings a node back. With weights, what comes can leave
/// the group a whole node above desired.
pub fn expect_overshoot(at: Situation<'_>) -> Effects {
    at.view.has_weights().then(|| overshoot(at.capacity.owners_desired)).into()
}

/// Other settings can end a shortfall too, with a type that is heavier than what is missing.
pub fn expect_overshoot_from(at: Situation<'_>, launch: &Launch) -> Effects {
    (at.view.fleet.short() > 0 && launch.has_weights()).then(|| overshoot(at.capacity.owners_desired)).into()
}

/// Notes that the group may come to be above the owner's `desired`, and keeps AWS from choosing what to take.
pub fn overshoot(desired: u32) -> Effects {
    Effects::of(Memo::Overshoot(Some(desired))).and(Write::NeedsProtection)
}
