//! Which stand-ins a group lists: the suitable ones that are cheap enough and not barred.

use std::sync::Arc;

use itertools::Itertools;
use rust_decimal::Decimal;

use super::{
    candidates::{candidates, owners_entries},
    suitable::{Miss, Sifted},
};
use crate::{
    model::{
        Blueprint, InstanceType, MOST_LISTED_TYPES, Market, NearMiss, Override, Product, Purpose, Settings, Shortlist,
        Why, Wishes, mean_over_zones,
    },
    plan::{state::State, view::View},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StandIns {
    /// What the group launches beside the owner's types.
    pub listed: Vec<InstanceType>,
    /// Why none is listed.
    pub remark: Option<Why>,
    owners: Vec<Override>,
    left_out: Vec<(InstanceType, LeftOut)>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum LeftOut {
    #[error(transparent)]
    Unsuitable(Miss),
    #[error("two of its instances did not join the cluster, so it is not launched for a day")]
    Barred,
    #[error("its spot price in the group's zones is unknown")]
    Unpriced,
    #[error("its spot costs {0}% of the on-demand price of the group's own type, which is above --enter-spot-at")]
    NotCheap(Decimal),
    #[error("its spot costs {0}% of the on-demand price of the group's own type, which is above --leave-spot-above")]
    Dear(Decimal),
    #[error("the list has {MOST_LISTED_TYPES} types already")]
    NoRoom,
}

/// A type's spot price against the on-demand price of the owner's type.
#[derive(Clone, Copy)]
enum Cost {
    Percent(Decimal),
    /// AWS has no price for it in the group's zones.
    NotSold,
    Unknown,
}

impl StandIns {
    /// None for a group that is not to have any.
    pub fn choose(view: &View<'_>, state: &State, wishes: &Wishes, blueprint: &Blueprint) -> Option<Self> {
        if !are_wanted(view, wishes) {
            return None;
        }
        let owners = match owners_entries(view, &state.launches.original, blueprint) {
            Ok(owners) => owners,
            Err(obstacle) => return Some(Self { remark: Some(Why::NoStandIns(obstacle)), ..Self::default() }),
        };
        let is_other = |name: &InstanceType| owners.iter().all(|entry| entry.instance_type.as_ref() != Some(name));
        let in_use = state.launches.expected.last().and_then(|launch| launch.mixed());
        let in_use = in_use.iter().flat_map(|policy| policy.overrides.iter().filter_map(|it| it.instance_type.clone()));
        let before = in_use.filter(is_other).collect_vec();
        let (mut sifted, remark) = match candidates(view, wishes, owners.first()?, blueprint) {
            Ok(sifted) => (sifted, None),
            // What is listed stays, and nothing is added.
            Err(unknown) => (Sifted { suitable: before.clone(), ..Sifted::default() }, unknown.map(Why::from)),
        };
        sifted.suitable.retain(is_other);
        sifted.near_misses.retain(|(name, _)| is_other(name));

        let own = owners.first()?.instance_type.as_ref()?;
        let is_barred = |name: &InstanceType| state.notes.bars.barred.get(name).is_some_and(|until| *until > view.now);
        let (barred, open): (Vec<_>, Vec<_>) = sifted.suitable.into_iter().partition(is_barred);
        let priced = open.into_iter().map(|name| (cost(view, blueprint, own, &name), name)).collect_vec();
        let room = MOST_LISTED_TYPES.saturating_sub(owners.len());
        let (listed, mut left_out) = pick(priced, &before, room, view.settings);
        let cause = match barred.len() + left_out.len() {
            0 => "no other type of its size suits it; `minion-manager plan` says why",
            _ => {
                "the types that suit it are too expensive, have no price or failed to join; `minion-manager plan` \
                 says which"
            }
        };
        left_out.extend(barred.into_iter().map(|name| (name, LeftOut::Barred)));
        left_out.extend(sifted.near_misses.into_iter().map(|(name, miss)| (name, LeftOut::Unsuitable(miss))));
        let remark = remark.or(listed.is_empty().then_some(Why::NoStandIns(cause)));
        Some(Self { listed, remark, owners, left_out })
    }

    /// None while the owner's own list will do. A stand-in gets the weight, template and image of the first type.
    pub fn overrides(&self) -> Option<Arc<[Override]>> {
        let first = self.owners.first().filter(|_| !self.listed.is_empty())?;
        let stand_ins = self.listed.iter().map(|name| Override { instance_type: Some(name.clone()), ..first.clone() });
        Some(self.owners.iter().cloned().chain(stand_ins).collect())
    }

    /// Whether running nodes of this type are replaced for it.
    pub fn rejects(&self, name: &InstanceType, market: Option<Market>) -> bool {
        self.left_out.iter().filter(|(other, _)| other == name).any(|(_, why)| match why {
            LeftOut::Dear(_) => market == Some(Market::Spot),
            why => *why == LeftOut::Unsuitable(Miss::Excluded),
        })
    }

    /// Whether it is a stand-in, or may have been one.
    pub fn includes(&self, name: &InstanceType) -> bool {
        self.listed.contains(name) || self.left_out.iter().any(|(other, _)| other == name)
    }

    pub fn shortlist(&self) -> Shortlist {
        let owners = self.owners.iter().filter_map(|entry| entry.instance_type.clone());
        let near_miss =
            |(name, why): &(InstanceType, LeftOut)| NearMiss { instance_type: name.clone(), why: why.to_string() };
        Shortlist {
            types: owners.chain(self.listed.clone()).collect(),
            near_misses: self.left_out.iter().map(near_miss).collect(),
        }
    }
}

fn are_wanted(view: &View<'_>, wishes: &Wishes) -> bool {
    // EKS does not support edited overrides, so a managed node group has to ask by its own tag.
    let by_flag = view.cluster.inputs.options.stand_ins.auto_types
        && wishes.policy.instance_types.is_empty()
        && view.purpose != Purpose::ManagedNodeGroup;
    let only_advised =
        view.settings.events_only || matches!(view.purpose, Purpose::InstanceManager | Purpose::NotNodes);
    (wishes.auto_types || by_flag) && wishes.policy.wish == Market::Spot && !only_advised
}

fn cost(view: &View<'_>, blueprint: &Blueprint, own: &InstanceType, name: &InstanceType) -> Cost {
    if view.settings.ignore_prices {
        return Cost::Percent(Decimal::ZERO);
    }
    let Some(platform) = view.platform(blueprint) else { return Cost::Unknown };
    let [own, other] = [own, name].map(|name| Product { instance_type: name.clone(), platform });
    let (spot, on_demand) = (view.spot_prices(&other), view.on_demand_price(&own));
    let was_read = view.snapshot.catalog.spot_prices.get(&other).is_some_and(Result::is_ok);
    let Some(on_demand) = on_demand.filter(|_| was_read) else { return Cost::Unknown };
    mean_over_zones(&view.group.zones, |zone| Some(spot?.get(zone)?.percent_of(on_demand)))
        .map_or(Cost::NotSold, Cost::Percent)
}

/// Those that were listed `before` keep their places, so that a change of prices alone rewrites nothing. New ones
/// follow, cheapest first, while there is room.
fn pick(
    priced: Vec<(Cost, InstanceType)>,
    before: &[InstanceType],
    room: usize,
    settings: &Settings,
) -> (Vec<InstanceType>, Vec<(InstanceType, LeftOut)>) {
    let (mut admitted, mut left_out) = (Vec::new(), Vec::new());
    for (cost, name) in priced {
        let place = before.iter().position(|listed| *listed == name);
        match (cost, place) {
            (Cost::Percent(percent), _) if percent > settings.leave_spot_above.into() => {
                left_out.push((name, LeftOut::Dear(percent.ceil())));
            }
            (Cost::Percent(_) | Cost::Unknown, Some(place)) => admitted.push((place, Decimal::ZERO, name)),
            (Cost::Percent(percent), None) if percent <= settings.enter_spot_at.into() => {
                admitted.push((before.len(), percent, name))
            }
            (Cost::Percent(percent), None) => left_out.push((name, LeftOut::NotCheap(percent.ceil()))),
            (Cost::NotSold, _) | (Cost::Unknown, None) => left_out.push((name, LeftOut::Unpriced)),
        }
    }
    let mut listed = admitted
        .into_iter()
        .sorted_by_key(|(place, percent, _)| (*place, *percent))
        .map(|(.., name)| name)
        .collect_vec();
    left_out.extend(listed.drain(room.min(listed.len())..).map(|name| (name, LeftOut::NoRoom)));
    (listed, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `prices` reads like `a=40 b=? c=-`: a percentage, unknown, or not sold.
    fn picked(prices: &str, before: &str, room: usize) -> (String, Vec<LeftOut>) {
        let priced = prices.split(' ').filter_map(|word| word.split_once('=')).map(|(name, cost)| {
            let unpriced = if cost == "?" { Cost::Unknown } else { Cost::NotSold };
            (cost.parse().map_or(unpriced, Cost::Percent), name.into())
        });
        let before = before.split_whitespace().map(InstanceType::from).collect_vec();
        let (listed, left_out) = pick(priced.collect(), &before, room, &Settings::DEFAULT);
        (listed.iter().join(" "), left_out.into_iter().map(|(_, why)| why).collect())
    }

    #[test]
    fn a_type_enters_and_leaves_by_the_two_limits_and_keeps_its_place_in_between() {
        for (prices, before, room, listed, left_out) in [
            ("a=50 b=40 c=80", "", 19, "b a c", vec![]),
            ("a=20 b=60 c=90", "c b a", 19, "c b a", vec![]),
            ("a=81 b=40", "b", 19, "b", vec![LeftOut::NotCheap(81.into())]),
            ("a=90.5 b=40", "a b", 19, "b", vec![LeftOut::Dear(91.into())]),
            ("a=? b=?", "a", 19, "a", vec![LeftOut::Unpriced]),
            ("a=- b=40", "a b", 19, "b", vec![LeftOut::Unpriced]),
            ("a=10 b=70 c=20", "b", 2, "b a", vec![LeftOut::NoRoom]),
            ("a=10 b=70", "b", 1, "b", vec![LeftOut::NoRoom]),
        ] {
            assert_eq!(picked(prices, before, room), (listed.into(), left_out), "{prices}");
        }
    }

    #[test]
    fn only_a_dear_or_an_excluded_type_loses_its_nodes() {
        let (spot, on_demand) = (Some(Market::Spot), Some(Market::OnDemand));
        for (why, market, rejected) in [
            (LeftOut::Dear(91.into()), spot, true),
            (LeftOut::Dear(91.into()), on_demand, false),
            (LeftOut::Unsuitable(Miss::Excluded), on_demand, true),
            (LeftOut::NotCheap(85.into()), spot, false),
            (LeftOut::Barred, spot, false),
            (LeftOut::Unsuitable(Miss::NotForImage), spot, false),
        ] {
            let stand_ins = StandIns { left_out: vec![("a".into(), why)], ..StandIns::default() };
            assert_eq!(
                (stand_ins.rejects(&"a".into(), market), stand_ins.rejects(&"b".into(), market)),
                (rejected, false)
            );
        }
    }
}
