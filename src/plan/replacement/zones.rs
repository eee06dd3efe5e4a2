//! A new node can land in another zone than the old one. If that leaves the zones two nodes apart, AWS launches one in
//! the emptiest and takes one from the fullest, undrained. So it is treated as an overshoot: our protection stays on,
//! and we retire the spare ourselves.

use crate::{
    model::{Member, SignedDuration, Timestamp, minutes},
    plan::{
        effects::{Effect, Effects, Write},
        situation::Situation,
        state::Memo,
    },
};

/// AWS waits for spot in the emptiest zone, so zones that our replacement has upset can be evened out much later.
const WATCH_AFTER_OUR_WORK: SignedDuration = minutes(6 * 60);

/// `was_replacing` tells whether the pass began with a job.
pub fn guard(at: Situation<'_>, was_replacing: bool) -> Effects {
    let (view, jobs) = (at.view, &at.state.jobs);
    let Some(since) = at.state.notes.uneven_zones else {
        if (jobs.is_empty() && !was_replacing) || !is_upset(at) {
            return Effects::none();
        }
        let overshoot = Memo::Overshoot(Some(at.capacity.owners_desired));
        let effects = Effects::of(Memo::UnevenZones(Some(view.now))).and(overshoot).and(Write::NeedsProtection);
        return (view.fleet.surplus() == 0 || at.state.overshoot.is_some()).then_some(effects).into();
    };
    // AWS may never act: its rebalancing may be suspended, or the zone have no spot.
    let is_over =
        !was_replacing && view.has_passed(view.settings.join_timeout, last_step(at).unwrap_or(since).max(since));
    let is_even = || jobs.is_empty() && view.fleet.surplus() == 0 && !view.group.has_uneven_zones();
    if is_over || at.state.overshoot.is_none() || is_even() {
        return Memo::UnevenZones(None).into();
    }
    Effects::of((was_replacing && jobs.is_empty()).then_some(Memo::UnevenZones(Some(view.now))))
        .and(Write::NeedsProtection)
}

/// AWS moves one node at a time. This is when it launched the present spare, or a stopped group grew to keep the last.
fn last_step(at: Situation<'_>) -> Option<Timestamp> {
    let fleet = &at.view.fleet;
    let launched = fleet.counted().filter(|_| fleet.surplus() > 0).filter_map(|instance| instance.launched()).max();
    launched.max(at.state.notes.growth.as_ref().and_then(|growth| Some(growth.padding?.sent)))
}

/// Notes the least that the zones have been apart since the work began, leaving out what it has launched. While they stay
/// further apart, the next replacement counts as the same work.
pub fn note_spread(at: Situation<'_>) -> Effects {
    let (group, jobs) = (at.view.group, &at.state.jobs);
    let noted = at.state.notes.zone_spread;
    let least = if jobs.is_empty() {
        noted.filter(|before| group.zone_spread(is_counted) > (*before).max(1))
    } else {
        let without_new = group.zone_spread(|it| jobs.is_old(&it.id) || (is_counted(it) && !jobs.is_new(&it.id)));
        let with_new = group.zone_spread(|it| jobs.is_old(&it.id) || is_counted(it));
        Some(without_new.min(with_new).min(noted.unwrap_or(usize::MAX)))
    };
    (least != noted).then_some(Memo::ZoneSpread(least)).into()
}

/// Whether the work leaves the zones further apart than AWS lets them be, and than it found them.
fn is_upset(at: Situation<'_>) -> bool {
    let (view, jobs) = (at.view, &at.state.jobs);
    let have_landed = jobs.iter().all(|job| job.leaves_a_spare() && !job.is_being_undone());
    // `release` does not wait for what AWS may make of it.
    let is_guarded =
        have_landed && at.capacity.shortfall.real == 0 && !view.snapshot.releasing.contains(&view.group.name);
    let after = || view.group.zone_spread(|it| is_counted(it) && !jobs.is_old(&it.id));
    at.state.notes.zone_spread.is_some_and(|before| is_guarded && after() > before.max(1))
}

/// The node that AWS adds to even out zones can be of another market than the one that it takes. Our split must follow
/// before AWS replaces one more, so the group is read often for a while once its zones are uneven, and during the swap.
pub fn watch(at: Situation<'_>) -> Effects {
    let view = at.view;
    let since = view.survey.uneven_since.get(&view.group.name);
    let longer = at.state.notes.zone_spread.map_or(SignedDuration::ZERO, |_| WATCH_AFTER_OUR_WORK);
    let is_new = since.is_none_or(|since| !view.has_passed(view.settings.join_timeout.max(longer), *since));
    let may_swap = || {
        (view.fleet.surplus() > 0 && view.fleet.counted().any(|it| view.is_joining(it)))
            || (view.group.has_uneven_zones() && is_new)
    };
    (at.has_our_split() && may_swap()).then_some(Effect::Busy).into()
}

fn is_counted(member: &Member) -> bool {
    member.lifecycle.is_counted()
}

#[cfg(test)]
mod tests {
    use crate::plan::fixture::{NOW, Scene, at, mixed};

    #[test]
    fn zones_that_a_replacement_has_left_uneven_are_watched_for_longer() {
        for (spread_before, ago, is_watched) in [(None, 3600, false), (Some(1), 3600, true), (Some(1), 30_000, false)] {
            let scene = Scene::new(3, "a:spot b:spot c:spot").launching(mixed(0, 100), mixed(0, 0));
            let mut scene = scene.remembering(|state| state.notes.zone_spread = spread_before);
            scene.group().zones = ["zone-a".into(), "zone-b".into()].into();
            scene.survey.uneven_since.insert("nodes".into(), at(NOW - ago));
            assert_eq!(scene.decide().busy, is_watched, "{spread_before:?} {ago}");
        }
    }
}
