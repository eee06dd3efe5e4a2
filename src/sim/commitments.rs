//! What the simulated account has committed to.

use itertools::Itertools;
use rust_decimal::Decimal;

use super::State;
use crate::model::{
    Commitments, InstanceType, Market, Platform, Price, Product, Reservation, SavingsPlan, Tenancy, Usage,
};

impl State {
    pub(super) fn commitments(&self) -> Commitments {
        let product = |name: &InstanceType| Product { instance_type: name.clone(), platform: Platform::Linux };
        let usage = |name, zone| Usage { product: product(name), tenancy: Tenancy::Shared, zone };
        let reservations = self.purchases.reservations.iter().map(|(name, count, zone)| Reservation {
            product: product(name),
            tenancy: Tenancy::Shared,
            zone: zone.clone(),
            count: *count,
            end: None,
        });
        let rates = self.catalog.types.iter().filter_map(|(name, (_, list))| {
            Some(((product(name), Tenancy::Shared), Price::new(list.dollars() * Decimal::new(7, 1))?))
        });
        let plan = self.purchases.savings_plan.map(|hourly| SavingsPlan {
            family: None,
            hourly,
            rates: rates.collect(),
            end: None,
        });
        let members = self.groups.iter().flat_map(|group| {
            let on_demand = group.instances.iter().filter(|it| it.is_alive() && it.market == Market::OnDemand);
            on_demand.map(move |it| {
                (Some(group.name.clone()), usage(&it.member.instance_type, Some(it.member.zone.clone())))
            })
        });
        let others = self.purchases.other_instances.iter().map(|name| (None, usage(name, Some(Self::ZONES[0].into()))));
        let running = members.chain(others).sorted().dedup_with_count().map(|(count, key)| (key, count as u32));
        Commitments {
            reservations: reservations.collect(),
            plans: plan.into_iter().collect(),
            running: running.collect(),
            ..Commitments::default()
        }
    }
}
