//! Which market the tag and the prices call for.

use rust_decimal::Decimal;

use crate::{
    model::{Blueprint, InstanceType, Market, Policy, Price, Product, Purpose, Reason, mean_over_zones},
    plan::{stand_ins::ask_for_reference, state::State, view::View},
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

pub fn choose(
    view: &View<'_>,
    state: &State,
    policy: &Policy,
    blueprint: &Blueprint,
    stand_ins: &[InstanceType],
    at_present: Market,
) -> Choice {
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
    let Some(percent) = mean_percent(view, &products, stand_ins) else {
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
    let Some(platform) = view.platform(blueprint) else { return Vec::new() };
    types.into_iter().map(|instance_type| Product { instance_type, platform }).collect()
}

/// Spot as a percentage of on-demand: the mean over the zones that have a price, each zone by its best type. A stand-in
/// is compared with the first type.
fn mean_percent(view: &View<'_>, products: &[Product], stand_ins: &[InstanceType]) -> Option<Decimal> {
    let (catalog, first) = (&view.snapshot.catalog, products.first()?);
    let stand_ins = stand_ins.iter().map(|name| (Product { instance_type: name.clone(), ..*first }, first));
    let pairs: Vec<_> = products.iter().map(|product| (product.clone(), product)).chain(stand_ins).collect();
    let is_read = |(spot, on_demand): &(Product, &Product)| {
        matches!((catalog.spot_prices.get(spot), catalog.on_demand_prices.get(on_demand)), (Some(Ok(_)), Some(Ok(_))))
    };
    let prices =
        pairs.iter().filter_map(|(spot, on_demand)| view.spot_prices(spot).zip(view.on_demand_price(on_demand)));
    let prices: Vec<_> = prices.collect();
    let percent = mean_over_zones(&view.group.zones, |zone| {
        prices.iter().filter_map(|(spot, on_demand)| Some(spot.get(zone)?.percent_of(*on_demand))).min()
    })?;
    // A type whose price could not be read may be the best one, so the others alone must not decide against spot.
    (pairs.iter().all(is_read) || percent <= Decimal::from(view.settings.enter_spot_at)).then_some(percent)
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
            ask_for_reference(view, instance.member, machine.platform);
            asked.push(product);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::Market::{OnDemand, Spot},
        plan::fixture::{Scene, labels},
    };

    #[test]
    fn between_the_two_thresholds_a_group_keeps_its_market() {
        // Spot costs 30% of on-demand.
        for (enter_spot_at, leave_spot_above, before, after) in
            [(30, 40, OnDemand, Spot), (29, 40, OnDemand, OnDemand), (20, 30, Spot, Spot), (20, 29, Spot, OnDemand)]
        {
            let mut scene = Scene::new(1, "a").remembering(|state| state.aim = Some(before));
            (scene.settings.enter_spot_at, scene.settings.leave_spot_above) = (enter_spot_at, leave_spot_above);
            let decision = scene.decide();
            assert_eq!(decision.aim, Some(after), "{enter_spot_at} {leave_spot_above}");
            assert_eq!(labels(&decision).contains(&"spot_too_dear"), after == OnDemand);
        }
    }

    #[test]
    fn without_a_price_only_a_choice_that_needs_none_is_made() {
        for (tag, ignore_prices, aim) in
            [("use-spot", false, None), ("use-spot", true, Some(Spot)), ("no-spot", false, Some(OnDemand))]
        {
            let mut scene = Scene::new(1, "a").tagged("", tag);
            scene.snapshot.catalog.spot_prices = Default::default();
            scene.settings.ignore_prices = ignore_prices;
            assert_eq!(scene.decide().aim, aim, "{tag} {ignore_prices}");
        }
    }
}
