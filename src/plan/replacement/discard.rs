//! Retiring a node that is one too many. It enters standby first, so that its termination launches nothing.

use super::next::Next;
use crate::{
    model::{Lifecycle, Reason, Timestamp},
    plan::{
        effects::{Effects, Write},
        situation::Situation,
        state::{Discard, Job, Retry, Stage},
        view::Instance,
    },
};

pub fn entering(at: Situation<'_>, job: Job, spare: Instance<'_>, sent: Timestamp) -> Next {
    let (view, fleet) = (at.view, &at.view.fleet);
    if !spare.is_counted() {
        return Next::go(view, job, Stage::Discard(Discard::Deferred(Retry { at: view.now, has_slot: true })));
    } else if spare.weight() > fleet.surplus() {
        // It is needed after all, but a standby that was sent may yet show.
        return if view.is_past_read_lag(sent) { Next::done() } else { Next::in_progress(view, job) };
    } else if spare.is_serving() && spare.weight() > fleet.lasting_surplus() {
        // Whether it is spare shows only once the warned instances have gone.
        return Next::wait(view, job, Reason::Resizing);
    } else if !spare.is(Lifecycle::InService)
        || at.pending.shift.is_some()
        || (view.has_split() && fleet.unlisted.is_some())
    {
        return Next::in_progress(view, job);
    }
    let writes = Effects::of(Write::NeedsProtection).and(Write::Standby(job.old.clone()));
    let stage = Stage::Discard(Discard::Entering { sent: view.now });
    Next::in_progress(view, Job { stage, desired: at.capacity.owners_desired, ..job }).with(writes)
}
