//! A stand-in can launch and yet never become a node, as when the image is older than the type. Two such instances bar it.

use crate::{
    model::{Bars, Member, SignedDuration, Timestamp, Why, later},
    plan::{effects::Effects, state::Memo},
};

const BARRED_FOR: SignedDuration = SignedDuration::from_hours(24);
/// With more barred than this, the fault is likelier in what we launch them from.
const TELLING: usize = 3;

/// `failed` are the instances of stand-ins that have not joined in time.
pub fn follow<'a>(bars: &Bars, failed: impl IntoIterator<Item = &'a Member>, now: Timestamp) -> Effects {
    let bars = after(bars.clone(), failed, now);
    let waits = bars.barred.iter().map(|(name, until)| Effects::wait_until(*until, Why::TypeBarred(name.clone())));
    Effects::from_iter(waits).and(Memo::Bars(bars))
}

/// Whether barring one more type is still a better answer than going back to the owner's settings.
pub fn may_help(bars: &Bars) -> bool {
    bars.barred.len() <= TELLING
}

fn after<'a>(mut bars: Bars, failed: impl IntoIterator<Item = &'a Member>, now: Timestamp) -> Bars {
    bars.barred.retain(|_, until| *until > now);
    bars.first_failures.retain(|_, (_, at)| later(*at, BARRED_FOR) > now);
    for Member { id, instance_type, .. } in failed {
        if bars.barred.contains_key(instance_type) {
            continue;
        }
        if bars.first_failures.entry(instance_type.clone()).or_insert((id.clone(), now)).0 != *id {
            bars.first_failures.remove(instance_type);
            bars.barred.insert(instance_type.clone(), later(now, BARRED_FOR));
        }
    }
    bars
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::Lifecycle;

    /// Each failure is an hour, an instance and its type.
    fn barred(failures: &[(i64, &str, &str)]) -> String {
        let bars = failures.iter().fold(Bars::default(), |bars, &(hour, id, name)| {
            let (id, instance_type, lifecycle) = (id.into(), name.into(), Lifecycle::InService);
            let member =
                Member { id, instance_type, zone: "z".into(), lifecycle, weight: 1, protected: false, source: None };
            after(bars, [&member], Timestamp::constant(hour * 3600, 0))
        });
        bars.barred.keys().join(" ")
    }

    #[test]
    fn two_instances_of_one_type_within_a_day_bar_it_for_a_day() {
        for (failures, expected) in [
            (&[(0, "i-1", "a"), (1, "i-1", "a")][..], ""),
            (&[(0, "i-1", "a"), (1, "i-2", "b")], ""),
            (&[(0, "i-1", "a"), (24, "i-2", "a")], ""),
            (&[(0, "i-1", "a"), (23, "i-2", "a")], "a"),
            (&[(0, "i-1", "a"), (1, "i-2", "a"), (24, "i-3", "b")], "a"),
            (&[(0, "i-1", "a"), (1, "i-2", "a"), (20, "i-3", "a"), (25, "i-4", "a")], ""),
        ] {
            assert_eq!(barred(failures), expected, "{failures:?}");
        }
    }
}
