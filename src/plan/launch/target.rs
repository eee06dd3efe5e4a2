//! What a group should launch from.

use crate::{
    model::{CopySpec, Launch},
    plan::{situation::Situation, state::ownership},
};

/// A mixed policy's split is settled last, when this pass's other writes are known.
pub struct Target {
    pub launch: Launch,
    /// The copy that `launch` refers to, if it is not in use yet.
    pub copy: Option<CopySpec>,
}

impl Target {
    pub fn existing(launch: Launch) -> Self {
        Self { launch, copy: None }
    }

    /// Whether a launch now would be what a replacement wants.
    pub fn is_in_place(&self, at: Situation<'_>) -> bool {
        at.state.launches.sent.is_none_or(|sent| at.view.is_past_read_lag(sent))
            && ownership::same_but_for_split(&self.launch, &at.view.group.launch)
    }
}
