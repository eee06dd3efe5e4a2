//! Which market the tag and the prices call for.

use rust_decimal::Decimal;

use crate::{
    model::{Blueprint, InstanceType, Market, Platform, Policy, Price, Product, Purpose, Reason},
    plan::{state::State, view::View},
};

pub struct Choice {
    pub market: Market,
    /// It rests on known prices, or needs none.
    pub decided: bool,
    /// Of the group's first type.
    pub on_demand_price: Option<Price>,
    /// Why it is not the tagged market.
    pub reason: Option<Reason>,
}

pub fn choose(view: &View<'_>, state: &State, policy: &Policy, blueprint: &Blueprint, at_present: Market) -> Choice {
    let settled = |market| Choice { market, decided: true, on_demand_price: None, reason: None };
    if view.purpose == Purpose::ManagedNodeGroup {
        return settled(at_present);
    }
    if policy.wish == Market::OnDemand || view.settings.ignore_prices {
        return settled(policy.wish);
    }
    let only_advised = view.settings.events_only || view.purpose == Purpose::InstanceManager;
    let before = if only_advised { view.history.aim } else { state.aim }.unwrap_or(at_present);
    let products = products(view, state, policy, blueprint);
    let on_demand_price = products.first().and_then(|product| view.on_demand_price(product));
    let Some(percent) = dearest_zone(view, &products) else {
        return Choice { market: before, decided: false, on_demand_price, reason: Some(Reason::PriceUnknown) };
    };
    let limit = if before == Market::Spot { view.settings.leave_spot_above } else { view.settings.enter_spot_at };
    if percent <= Decimal::from(limit) {
        return Choice { on_demand_price, ..settled(Market::Spot) };
    }
    let reason = Some(Reason::SpotTooDear(percent.ceil().try_into().unwrap_or(u32::MAX)));
    Choice { on_demand_price, reason, ..settled(Market::OnDemand) }
}

/// The types that the group would launch. Where they are chosen by attribute, those that it runs.
fn products(view: &View<'_>, state: &State, policy: &Policy, blueprint: &Blueprint) -> Vec<Product> {
    let overrides = state.launches.original.mixed().map_or(&[][..], |policy| &policy.overrides);
    let mut types: Vec<InstanceType> = match (&policy.instance_types[..], overrides) {
        ([], []) => blueprint.instance_type.iter().cloned().collect(),
        ([], overrides) => overrides.iter().filter_map(|entry| entry.instance_type.clone()).collect(),
        (tagged, _) => tagged.to_vec(),
    };
    if types.is_empty() {
        types = view.fleet.counted().map(|instance| instance.member.instance_type.clone()).collect();
        types.sort();
        types.dedup();
    }
    let of_image = || Some(view.image(blueprint)?.map_or(Platform::Linux, |image| image.platform));
    let Some(platform) = view.fleet.platform().or_else(of_image) else { return Vec::new() };
    types.into_iter().map(|instance_type| Product { instance_type, platform }).collect()
}

/// Spot as a percentage of on-demand in the dearest zone that has a price, each zone by its best type.
fn dearest_zone(view: &View<'_>, products: &[Product]) -> Option<Decimal> {
    let catalog = &view.snapshot.catalog;
    let is_read = |product| {
        matches!((catalog.spot_prices.get(product), catalog.on_demand_prices.get(product)), (Some(Ok(_)), Some(Ok(_))))
    };
    let prices = products.iter().filter_map(|product| view.spot_prices(product).zip(view.on_demand_price(product)));
    let prices: Vec<_> = prices.collect();
    let best_in =
        |zone| prices.iter().filter_map(|(spot, on_demand)| Some(spot.get(zone)?.percent_of(*on_demand))).min();
    let percent = view.group.zones.iter().filter_map(best_in).max()?;
    // A type whose price could not be read may be the best one, so the others alone must not decide against spot.
    (products.iter().all(is_read) || percent <= Decimal::from(view.settings.enter_spot_at)).then_some(percent)
}

/// The metrics and `status` price every node, whatever the tag says.
pub fn ask_for_running_costs(view: &View<'_>) {
    if view.settings.ignore_prices {
        return;
    }
    let mut asked = Vec::new();
    for instance in view.fleet.iter() {
        let Some(machine) = instance.machine else { continue };
        let product = Product { instance_type: instance.member.instance_type.clone(), platform: machine.platform };
        if !asked.contains(&product) {
            view.spot_prices(&product);
            view.on_demand_price(&product);
            asked.push(product);
        }
    }
}
