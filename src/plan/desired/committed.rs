//! What commitments change about a group's goal, beside its on-demand base.

use super::goal::Goal;
use crate::{
    model::{Market, Why},
    plan::{
        effects::Effects,
        state::{Memo, State},
        view::View,
    },
};

/// Until commitments are known, a group that would go to spot stays as it is, as it does without prices.
pub fn follow(view: &View<'_>, state: &State, mut goal: Goal) -> (Goal, Effects) {
    let base = goal.kept.base;
    let note = Effects::of((base != state.notes.committed_base).then_some(Memo::CommittedBase(base)));
    if goal.aim != Market::Spot {
        return (goal, note);
    } else if !goal.kept.is_unknown {
        return (goal, note.and((base > 0).then_some(Why::Committed(base))));
    }
    goal.undecide(state);
    (goal, note.and(Why::CommitmentsUnknown(view.survey.commitments.fault().map(ToString::to_string))))
}
