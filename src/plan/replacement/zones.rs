//! A new node can land in another zone than the old one. If that leaves the zones two nodes apart, AWS launches one in
//! the emptiest and takes one from the fullest, undrained. So it is treated as an overshoot: our protection stays on,
//! and we retire the spare ourselves.

use itertools::Itertools;

use crate::{
    model::Zone,
    plan::{
        effects::{Effects, Write},
        situation::Situation,
        state::Memo,
        view::{Instance, View},
    },
};

/// `was_replacing` tells whether the pass began with a job.
pub fn guard(at: Situation<'_>, was_replacing: bool) -> Effects {
    let (view, jobs) = (at.view, &at.state.jobs);
    let Some(since) = at.state.notes.uneven_zones else {
        let is_upset = if jobs.is_empty() { was_replacing && is_upset_by_a_stop(at) } else { is_upset_by_jobs(at) };
        if !is_upset {
            return Effects::none();
        }
        let overshoot = Memo::Overshoot(Some(at.capacity.owners_desired));
        let effects = Effects::of(Memo::UnevenZones(Some(view.now))).and(overshoot).and(Write::NeedsProtection);
        return (view.fleet.surplus() == 0 || at.state.overshoot.is_some()).then_some(effects).into();
    };
    // AWS may never act: its rebalancing may be suspended, or the zone have no spot.
    let is_over = !was_replacing && view.has_passed(view.settings.join_timeout, since);
    let is_even = || jobs.is_empty() && view.fleet.surplus() == 0 && spread(view, |it| it.is_counted()) < 2;
    if is_over || at.state.overshoot.is_none() || is_even() {
        return Memo::UnevenZones(None).into();
    }
    Effects::of((was_replacing && jobs.is_empty()).then_some(Memo::UnevenZones(Some(view.now))))
        .and(Write::NeedsProtection)
}

fn is_upset_by_jobs(at: Situation<'_>) -> bool {
    let (view, jobs) = (at.view, &at.state.jobs);
    let after = || spread(view, |it| it.is_counted() && !jobs.is_old(it.id()));
    // Others' launches may have made up for the new node's zone, and then it is the old node's leaving that upsets it.
    let before = || {
        let without_new = spread(view, |it| jobs.is_old(it.id()) || (it.is_counted() && !jobs.is_new(it.id())));
        without_new.min(spread(view, |it| jobs.is_old(it.id()) || it.is_counted()))
    };
    let have_landed = jobs.iter().all(|job| job.leaves_a_spare() && !job.is_being_undone());
    have_landed && at.capacity.shortfall.real == 0 && after() > before().max(1)
}

/// After a stop both nodes stay. `release` does not wait for what AWS may make of that.
fn is_upset_by_a_stop(at: Situation<'_>) -> bool {
    let view = at.view;
    let growth = at.state.notes.growth.as_ref().filter(|_| !view.snapshot.releasing.contains(&view.group.name));
    growth.is_some_and(|growth| {
        let is_added =
            |id| growth.jobs.iter().any(|job| job.new.contains(id) || (job.new.is_empty() && job.old == *id));
        let before = spread(view, |it| it.is_counted() && !is_added(it.id()));
        spread(view, |it| it.is_counted()) > before.max(1)
    })
}

/// The instances in a zone that count towards desired.
pub fn load(view: &View<'_>, zone: &Zone) -> usize {
    view.fleet.counted().filter(|instance| instance.member.zone == *zone).count()
}

/// By how many of these instances the fullest zone is ahead of the emptiest.
fn spread<'a>(view: &View<'a>, counts: impl Fn(&Instance<'a>) -> bool) -> usize {
    let load = |zone: &Zone| view.fleet.iter().filter(|it| it.member.zone == *zone && counts(it)).count();
    view.group.zones.iter().map(load).minmax().into_option().map_or(0, |(least, most)| most - least)
}
