//! Which of our nodes stay on-demand, so that what others leave of the commitments is used up.
//!
//! The choice prefers nodes that are on-demand already, so it does not change once the groups have followed it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use itertools::Itertools;
use rust_decimal::Decimal;

use super::balance::{Balance, ListPrices, Load};
use crate::model::{Commitments, GroupName, Idle, InstanceId, Price, Usage};

/// A group whose nodes we may move between the markets.
pub struct Movable {
    pub nodes: Vec<Candidate>,
    /// The capacity that is on-demand whatever the commitments, such as the owner's base.
    pub share: u32,
    /// Its on-demand nodes stay for now whatever the commitments: spot is too dear, or it may replace no node.
    pub stays: bool,
}

#[derive(Clone)]
pub struct Candidate {
    /// None for capacity that is yet to be launched.
    pub id: Option<InstanceId>,
    /// What it is, or would be, on-demand.
    pub usage: Usage,
    pub weight: u32,
    pub on_demand: bool,
}

/// What a group keeps on-demand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Floor {
    /// In capacity units, the group's own share included. Zero where that share is enough.
    pub capacity: u32,
    /// Those that match the commitments: the last to go to spot, and the first to come back.
    pub nodes: BTreeSet<InstanceId>,
}

pub struct Choice<'a> {
    groups: &'a BTreeMap<GroupName, Movable>,
    prices: ListPrices<'a>,
    rooms: Vec<Room>,
    nodes: Vec<Entry<'a>>,
}

/// What is not yet assigned of a group's own share.
struct Room {
    free: u32,
    /// The part of it that no on-demand node fills.
    vacant: u32,
}

struct Entry<'a> {
    group: usize,
    stays: bool,
    node: &'a Candidate,
    load: Load<'a>,
    kept: Option<Place>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    InShare,
    AboveShare,
}

/// Where a node is kept, and which nodes qualify.
type Preference = (Place, fn(&Entry<'_>) -> bool);

/// From the nodes that cost nothing to keep to those that take a replacement.
const PREFERENCES: [Preference; 5] = [
    (Place::InShare, |entry| entry.node.on_demand),
    (Place::InShare, |entry| !entry.node.on_demand),
    (Place::AboveShare, |entry| entry.node.on_demand && entry.stays),
    (Place::AboveShare, |entry| entry.node.on_demand),
    (Place::AboveShare, |entry| !entry.node.on_demand),
];

impl<'a> Choice<'a> {
    pub fn new(groups: &'a BTreeMap<GroupName, Movable>, prices: ListPrices<'a>) -> Self {
        let room = |group: &Movable| {
            let on_demand = group.nodes.iter().filter(|node| node.on_demand).map(|node| node.weight).sum();
            Room { free: group.share, vacant: group.share.saturating_sub(on_demand) }
        };
        let nodes = groups.values().enumerate().flat_map(|(group, movable)| {
            let load = |node: &'a Candidate| Load { usage: &node.usage, uncovered: Decimal::ONE };
            movable.nodes.iter().map(move |node| Entry {
                group,
                stays: movable.stays,
                node,
                load: load(node),
                kept: None,
            })
        });
        Self { groups, prices, rooms: groups.values().map(room).collect(), nodes: nodes.collect() }
    }

    /// Keeps nodes for what the instances outside these groups leave, up to `percent` of each commitment.
    /// Returns for each group what would be idle without the nodes that this call keeps above its share.
    pub fn use_up(&mut self, commitments: &Commitments, percent: u32) -> BTreeMap<GroupName, Idle> {
        let is_ours = |group: &Option<GroupName>| group.as_ref().is_some_and(|name| self.groups.contains_key(name));
        let others = commitments.running.iter().filter(|((group, _), _)| !is_ours(group));
        let mut others = others.map(|((_, usage), count)| Load { usage, uncovered: (*count).into() }).collect_vec();
        let kept_before = self.nodes.iter().map(|entry| entry.kept.is_some()).collect_vec();
        for mut balance in Balance::all(commitments) {
            balance.cover(others.iter_mut(), self.prices);
            balance.cap(percent);
            let kept = self.nodes.iter_mut().filter(|entry| entry.kept.is_some());
            balance.cover(kept.map(|entry| &mut entry.load), self.prices);
            self.keep_for(balance);
        }
        let added = self.nodes.iter().zip(kept_before);
        let added = added.filter(|(entry, before)| !before && entry.kept == Some(Place::AboveShare));
        let idle = added.map(|(entry, _)| {
            let covered = self.list_price(entry).map(|price| price * (Decimal::ONE - entry.load.uncovered));
            (entry.group, Idle { nodes: 1, dollars: covered })
        });
        let mut idle = idle.into_group_map();
        let names = self.groups.keys().enumerate();
        names.filter_map(|(group, name)| Some((name.clone(), idle.remove(&group)?.into_iter().sum()))).collect()
    }

    /// Keeps more nodes until all that are kept are worth this much at list prices.
    pub fn reach(&mut self, worth: Price) {
        let kept = self.nodes.iter().filter(|entry| entry.kept.is_some());
        let lacking = worth.dollars() - kept.filter_map(|entry| self.list_price(entry)).sum::<Decimal>();
        self.keep_for(Balance::declared(lacking.max(Decimal::ZERO), self.prices));
    }

    /// For the groups that keep any node.
    pub fn floors(&self) -> BTreeMap<GroupName, Floor> {
        let mut kept = self.nodes.iter().filter(|entry| entry.kept.is_some()).into_group_map_by(|entry| entry.group);
        let floors = self.groups.iter().enumerate().filter_map(|(group, (name, movable))| {
            let kept = kept.remove(&group)?;
            let above = kept.iter().filter(|entry| entry.kept == Some(Place::AboveShare));
            let above: u32 = above.map(|entry| entry.node.weight).sum();
            let capacity = if above == 0 { 0 } else { movable.share.saturating_add(above) };
            let nodes = kept.iter().filter_map(|entry| entry.node.id.clone()).collect();
            Some((name.clone(), Floor { capacity, nodes }))
        });
        floors.collect()
    }

    fn list_price(&self, entry: &Entry<'_>) -> Option<Decimal> {
        (self.prices)(&entry.node.usage.product).map(Price::dollars)
    }

    /// The largest nodes that fit, which makes them few, and then the smallest that takes the rest.
    fn keep_for(&mut self, mut balance: Balance<'_>) {
        for (place, qualifies) in PREFERENCES {
            if balance.left.is_zero() {
                return;
            }
            let open = self.nodes.iter().enumerate();
            let open = open.filter(|(_, entry)| entry.kept.is_none() && qualifies(entry));
            let mut open =
                open.filter_map(|(index, entry)| Some((balance.rate(entry.load.usage)?, index))).collect_vec();
            open.sort_by_key(|(rate, _)| Reverse(*rate));
            for &(rate, index) in &open {
                if rate <= balance.left {
                    self.keep(index, place, rate, &mut balance);
                }
            }
            open.sort();
            for (rate, index) in open {
                if !balance.left.is_zero() {
                    self.keep(index, place, rate, &mut balance);
                }
            }
        }
    }

    /// Does nothing for a node that is kept already, or if its group's share has no room for it.
    fn keep(&mut self, index: usize, place: Place, rate: Decimal, balance: &mut Balance<'_>) {
        let entry = &mut self.nodes[index];
        let (room, Candidate { weight, on_demand, .. }) = (&mut self.rooms[entry.group], entry.node);
        let fits = place == Place::AboveShare || (room.free > 0 && (*on_demand || room.vacant > 0));
        if entry.kept.is_some() || !fits {
            return;
        }
        if place == Place::InShare {
            room.free = room.free.saturating_sub(*weight);
            room.vacant = room.vacant.saturating_sub(if *on_demand { 0 } else { *weight });
        }
        entry.kept = Some(place);
        balance.spend(rate, &mut entry.load);
    }
}

#[cfg(test)]
mod tests {
    use super::{super::examples::*, *};

    /// A group's share, and its nodes: `spot` after a usage marks one that is spot now.
    type Fleet<'a> = &'a [(u32, &'a [&'a str])];

    /// The groups are A, B and so on, and their nodes A0, A1...
    fn groups(fleet: Fleet<'_>) -> BTreeMap<GroupName, Movable> {
        let groups = fleet.iter().zip('A'..).map(|((share, nodes), name)| {
            let nodes = nodes.iter().enumerate().map(|(index, text)| Candidate {
                id: Some(format!("{name}{index}").into()),
                usage: usage(text),
                weight: 1,
                on_demand: !text.ends_with("spot"),
            });
            (name.to_string().into(), Movable { nodes: nodes.collect(), share: *share, stays: false })
        });
        groups.collect()
    }

    fn told(choice: &Choice<'_>) -> String {
        let floors = choice.floors().into_values();
        floors.map(|floor| format!("{}: {}", floor.capacity, floor.nodes.iter().join(" "))).join("; ")
    }

    fn kept(bought: &[&str], percent: u32, fleet: Fleet<'_>) -> String {
        let groups = groups(fleet);
        let mut choice = Choice::new(&groups, &list_price);
        choice.use_up(&commitments(bought), percent);
        told(&choice)
    }

    const THREE: &[&str] = &["m5.large a", "m5.large b", "m5.large c"];
    const THREE_SPOT: &[&str] = &["m5.large a spot", "m5.large b spot", "m5.large c spot"];

    #[test]
    fn the_fewest_matching_nodes_are_kept() {
        let sizes: Fleet<'_> = &[(0, &["m5.4xlarge a"]), (0, THREE), (0, &["m5.xlarge a"])];
        let cases: [(&[&str], Fleet<'_>, &str); 9] = [
            (&["1 m5.large b"], &[(0, THREE)], "1: A1"),
            (&["1 m5.large b"], &[(0, THREE_SPOT)], "1: A1"),
            (&["1 m5.xlarge"], &[(0, THREE)], "2: A0 A1"),
            (&["9 m5.xlarge"], &[(0, THREE)], "3: A0 A1 A2"),
            (&["5 c5.large"], &[(0, THREE)], ""),
            (&["$0.14"], &[(0, THREE)], "2: A0 A1"),
            (&["$0.15"], &[(0, THREE)], "3: A0 A1 A2"),
            (&["3 m5.large"], sizes, "1: B0; 1: C0"),
            (&["1 m5.large", "$0.07"], &[(0, &["m5.xlarge a", "m5.xlarge b"])], "1: A0"),
        ];
        for (bought, fleet, expected) in cases {
            assert_eq!(kept(bought, 100, fleet), expected, "{bought:?}");
        }
    }

    #[test]
    fn nodes_that_are_on_demand_anyway_or_already_come_first() {
        let cases: [(&str, Fleet<'_>, &str); 6] = [
            ("1 m5.large", &[(0, THREE_SPOT), (0, THREE)], "1: B0"),
            ("1 m5.large", &[(0, THREE), (1, THREE)], "0: B0"),
            ("1 m5.large", &[(0, THREE), (1, THREE_SPOT)], "0: B0"),
            ("2 m5.large", &[(1, THREE)], "2: A0 A1"),
            ("1 m5.large c", &[(1, THREE)], "0: A2"),
            ("1 m5.large b", &[(1, &["m5.large a", "m5.large b spot"])], "2: A1"),
        ];
        for (bought, fleet, expected) in cases {
            assert_eq!(kept(&[bought], 100, fleet), expected, "{bought} for {fleet:?}");
        }
    }

    #[test]
    fn the_share_is_of_the_whole_commitment_and_others_come_first() {
        let groups = groups(&[(0, THREE)]);
        let kept = |percent, others| {
            let (mut bought, mut choice) = (commitments(&["4 m5.large"]), Choice::new(&groups, &list_price));
            bought.running =
                [((None, usage("m5.large a")), others), ((Some("A".into()), usage("m5.large a")), 3)].into();
            choice.use_up(&bought, percent).into_values().sum::<Idle>().nodes
        };
        assert_eq!([kept(100, 1), kept(50, 1), kept(50, 3), kept(100, 4), kept(0, 0)], [3, 2, 1, 0, 0]);
    }

    #[test]
    fn what_is_idle_is_the_list_price_of_the_part_that_is_covered() {
        let groups = groups(&[(1, THREE), (0, &["r5.large a"])]);
        let idle =
            |bought| Choice::new(&groups, &list_price).use_up(&commitments(&[bought]), 100).into_values().sum::<Idle>();
        assert_eq!([idle("1 m5.large"), idle("9 c5.large")], [Idle::NONE; 2]);
        assert_eq!(idle("$0.175"), Idle { nodes: 2, dollars: Some(Decimal::new(15, 2)) });
        assert_eq!(idle("1 r5.large"), Idle { nodes: 1, dollars: None });
    }

    #[test]
    fn a_declared_floor_counts_the_nodes_that_commitments_keep() {
        let groups = groups(&[(0, THREE), (0, &["c5.large a", "c5.large b"])]);
        let kept = |bought: &[&str], worth: &str| {
            let mut choice = Choice::new(&groups, &list_price);
            choice.use_up(&commitments(bought), 100);
            choice.reach(worth.parse().unwrap());
            told(&choice)
        };
        assert_eq!(kept(&[], "0.15"), "1: A0; 1: B0");
        assert_eq!(kept(&["2 m5.large"], "0.15"), "2: A0 A1");
        assert_eq!(kept(&[], "9"), "3: A0 A1 A2; 2: B0 B1");
    }

    #[test]
    fn following_the_choice_one_node_at_a_time_comes_to_rest() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let fleet = [(); 4].map(|()| {
                let kind = random.choice(["m5.large", "m5.xlarge", "m5.4xlarge", "c5.large"]).unwrap();
                ["a", "b", "c"].map(|zone| format!("{kind} {zone}{}", if random.bool() { " spot" } else { "" }))
            });
            let fleet = fleet.each_ref().map(|nodes| nodes.each_ref().map(String::as_str));
            let mut groups = groups(&fleet.each_ref().map(|nodes| (0, &nodes[..])));
            let offers = ["1 m5.large b", "3 m5.large", "1 m5.4xlarge", "2 c5.large", "$0.3 m5", "$0.5", "$0.1"];
            let bought = commitments(&random.choose_multiple(offers, 3));
            let at_rest = (0..24).any(|_| {
                let mut choice = Choice::new(&groups, &list_price);
                choice.use_up(&bought, 100);
                let kept: BTreeSet<_> = choice.floors().into_values().flat_map(|floor| floor.nodes).collect();
                let nodes = groups.values_mut().flat_map(|group| &mut group.nodes);
                let wrong = nodes.filter(|node| node.on_demand != kept.contains(node.id.as_ref().unwrap()));
                random.choice(wrong.collect_vec()).map(|node| node.on_demand ^= true).is_none()
            });
            assert!(at_rest, "seed {seed}");
        }
    }
}
