//! What is left of each commitment as instances use it, in the order in which AWS applies them.

use rust_decimal::Decimal;

use crate::model::{Commitments, InstanceType, Platform, Price, Product, Reservation, SavingsPlan, Tenancy, Usage};

/// Their regional reservations cover only the size that was bought.
const FIXED_SIZE_FAMILIES: [&str; 5] = ["g4ad", "g4dn", "g5", "g5g", "inf1"];
const UNITS_OF_XLARGE: u32 = 8;
const UNITS_A_VCPU: u32 = 2;
/// Finer than any rate, and coarse enough that what a division leaves over never asks for another node.
const DECIMALS: u32 = 12;

pub type ListPrices<'a> = &'a dyn Fn(&Product) -> Option<Price>;

/// Instances that are alike, and how many of them no commitment covers yet.
pub struct Load<'a> {
    pub usage: &'a Usage,
    pub uncovered: Decimal,
}

/// One commitment, in its own measure: instances, size units or dollars an hour.
pub struct Balance<'a> {
    kind: Kind<'a>,
    whole: Decimal,
    pub left: Decimal,
}

enum Kind<'a> {
    OneSize(&'a Reservation),
    AnySize(&'a Reservation, &'a Commitments),
    Plan(&'a SavingsPlan),
    /// Dollars at list prices.
    Declared(ListPrices<'a>),
}

impl<'a> Balance<'a> {
    /// Zonal reservations, regional ones, EC2 Instance plans, then Compute plans.
    pub fn all(commitments: &'a Commitments) -> Vec<Self> {
        let reserved = commitments.reservations.iter().map(|reservation| {
            let count = Decimal::from(reservation.count);
            match size_units(&reservation.product.instance_type, commitments).filter(|_| covers_any_size(reservation)) {
                Some(units) => Self::new(Kind::AnySize(reservation, commitments), count * units),
                None => Self::new(Kind::OneSize(reservation), count),
            }
        });
        let plans = commitments.plans.iter().map(|plan| Self::new(Kind::Plan(plan), plan.hourly.dollars()));
        let mut balances: Vec<_> = reserved.chain(plans).collect();
        balances.sort_by_key(|balance| match balance.kind {
            Kind::OneSize(Reservation { zone: Some(_), .. }) => 0,
            Kind::OneSize(_) | Kind::AnySize(..) => 1,
            Kind::Plan(SavingsPlan { family: Some(_), .. }) => 2,
            Kind::Plan(_) | Kind::Declared(_) => 3,
        });
        balances
    }

    pub fn declared(dollars: Decimal, prices: ListPrices<'a>) -> Self {
        Self::new(Kind::Declared(prices), dollars)
    }

    fn new(kind: Kind<'a>, whole: Decimal) -> Self {
        Self { kind, whole, left: whole }
    }

    /// Leaves no more than this percentage of the whole.
    pub fn cap(&mut self, percent: u32) {
        self.left = self.left.min(self.whole * Decimal::from(percent) / Decimal::ONE_HUNDRED);
    }

    /// How much of it one such instance uses. None if it does not cover the instance.
    pub fn rate(&self, usage: &Usage) -> Option<Decimal> {
        let Usage { product, tenancy, zone } = usage;
        let suits = |bought: &Reservation| {
            (bought.product.platform, bought.tenancy) == (product.platform, *tenancy)
                && (bought.zone.is_none() || bought.zone == *zone)
        };
        match self.kind {
            Kind::OneSize(bought) => (bought.product == *product && suits(bought)).then_some(Decimal::ONE),
            Kind::AnySize(bought, commitments) => {
                let matches = family(&bought.product.instance_type) == family(&product.instance_type) && suits(bought);
                matches.then(|| size_units(&product.instance_type, commitments))?
            }
            Kind::Plan(plan) => {
                let matches = plan.family.as_ref().is_none_or(|bought| bought == family(&product.instance_type));
                Some(plan.rates.get(&(product.clone(), *tenancy)).filter(|_| matches)?.dollars())
            }
            Kind::Declared(prices) => prices(product).map(Price::dollars),
        }
    }

    /// Covers all that it can: a reservation the smallest size first, and a plan the deepest discount first.
    pub fn cover<'l, 'u: 'l>(&mut self, loads: impl Iterator<Item = &'l mut Load<'u>>, prices: ListPrices<'_>) {
        let open = loads.filter(|load| !load.uncovered.is_zero());
        let mut matching: Vec<_> = open.filter_map(|load| Some((self.rate(load.usage)?, load))).collect();
        matching.sort_by_cached_key(|(rate, load)| match self.kind {
            Kind::Plan(_) => prices(&load.usage.product).map_or(Decimal::ONE, |list| rate / list.dollars()),
            _ => *rate,
        });
        for (rate, load) in matching {
            self.spend(rate, load);
        }
    }

    pub fn spend(&mut self, rate: Decimal, load: &mut Load<'_>) {
        let covered = load.uncovered.min(self.left / rate);
        load.uncovered -= covered;
        self.left = (self.left - covered * rate).round_dp(DECIMALS).max(Decimal::ZERO);
    }
}

fn covers_any_size(reservation: &Reservation) -> bool {
    let Reservation { product, tenancy, zone, .. } = reservation;
    zone.is_none()
        && (product.platform, *tenancy) == (Platform::Linux, Tenancy::Shared)
        && !FIXED_SIZE_FAMILIES.contains(&family(&product.instance_type))
}

fn family(instance_type: &InstanceType) -> &str {
    instance_type.as_str().split('.').next().unwrap_or_default()
}

/// AWS's normalization factor. Never zero.
fn size_units(instance_type: &InstanceType, commitments: &Commitments) -> Option<Decimal> {
    let (_, size) = instance_type.as_str().split_once('.')?;
    let units = match size {
        "nano" => Decimal::new(25, 2),
        "micro" => Decimal::new(5, 1),
        "small" => 1.into(),
        "medium" => 2.into(),
        "large" => 4.into(),
        "xlarge" => UNITS_OF_XLARGE.into(),
        "metal" => commitments.metal_vcpus.get(instance_type)?.saturating_mul(UNITS_A_VCPU).into(),
        _ => {
            let times = size.strip_suffix("xlarge").or_else(|| size.strip_prefix("metal-")?.strip_suffix("xl"))?;
            (u32::from(times.parse::<u16>().ok()?) * UNITS_OF_XLARGE).into()
        }
    };
    (!units.is_zero()).then_some(units)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::{super::examples::*, *};

    /// What is left of each commitment, in AWS's order, once these instances have used it.
    fn left(bought: &[&str], running: &[&str]) -> String {
        let (commitments, usages) = (commitments(bought), running.iter().map(|text| usage(text)).collect_vec());
        let mut loads = usages.iter().map(|usage| Load { usage, uncovered: Decimal::ONE }).collect_vec();
        let mut balances = Balance::all(&commitments);
        balances.iter_mut().for_each(|balance| balance.cover(loads.iter_mut(), &list_price));
        balances.iter().map(|balance| balance.left.normalize()).join(" ")
    }

    #[test]
    fn a_reservation_covers_only_what_matches_it() {
        for (bought, running, expected) in [
            ("2 m5.large a", "m5.large a", "1"),
            ("2 m5.large a", "m5.large b", "2"),
            ("2 m5.large a", "m5.xlarge a", "2"),
            ("2 m5.large a", "m5.large", "2"),
            ("2 m5.xlarge", "m5.large b", "12"),
            ("2 m5.xlarge", "m5.4xlarge b", "0"),
            ("2 m5.xlarge", "m5a.large b", "16"),
            ("2 m5.xlarge", "m5d.large b", "16"),
            ("2 m5.xlarge", "m5.large b windows", "16"),
            ("2 m5.xlarge", "m5.large b dedicated", "16"),
            ("2 m5.xlarge windows", "m5.large b windows", "2"),
            ("2 m5.xlarge windows", "m5.xlarge b windows", "1"),
            ("2 m5.xlarge dedicated", "m5.large b dedicated", "2"),
            ("2 g5.2xlarge", "g5.xlarge b", "2"),
            ("2 g5.2xlarge", "g5.2xlarge b", "1"),
            ("1 t3.small", "t3.nano b", "0.75"),
            ("1 m5.metal", "m5.12xlarge b", "96"),
            ("1 m7i.48xlarge", "m7i.metal-24xl b", "192"),
            ("2 x9.huge", "x9.huge b", "1"),
        ] {
            assert_eq!(left(&[bought], &[running]), expected, "{bought} with {running}");
        }
    }

    #[test]
    fn commitments_apply_in_the_order_of_aws_whatever_the_order_of_purchase() {
        let bought = ["$1", "$0.06 m5", "1 m5.large", "1 m5.large a"];
        for (nodes, expected) in
            [(0, "1 4 0.06 1"), (1, "0 4 0.06 1"), (2, "0 0 0.06 1"), (3, "0 0 0 1"), (4, "0 0 0 0.93")]
        {
            assert_eq!(left(&bought, &vec!["m5.large a"; nodes]), expected, "{nodes} nodes");
        }
    }

    #[test]
    fn what_one_commitment_leaves_of_an_instance_goes_to_the_next() {
        assert_eq!(left(&["1 m5.large", "$1"], &["m5.xlarge a"]), "0 0.93");
        assert_eq!(left(&["$0.02 m5", "$1"], &["m5.large a"]), "0 0.953333333333");
        assert_eq!(left(&["$1 m5", "$1"], &["c5.large a"]), "1 0.944");
    }

    #[test]
    fn a_plan_goes_to_the_deepest_discount_first() {
        // Windows has no discount on its licence, so the first plan covers Linux, and the second pays for Windows.
        assert_eq!(left(&["$0.06 m5", "$1"], &["m5.large a windows", "m5.large a"]), "0 0.83");
    }

    #[test]
    fn a_commitment_that_has_ended_covers_nothing() {
        let (mut bought, end) = (commitments(&["1 m5.large", "$1"]), "2026-06-01T00:00Z".parse().ok());
        (bought.reservations[0].end, bought.plans[0].end) = (end, end);
        let at = |time: &str| Balance::all(&bought.clone().in_force(time.parse().unwrap())).len();
        assert_eq!((at("2026-05-31T23:59Z"), at("2026-06-01T00:00Z")), (2, 0));
    }
}
