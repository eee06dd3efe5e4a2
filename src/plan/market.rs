//! Which market the tag and the prices call for.

use rust_decimal::Decimal;

use super::draft::Draft;
use crate::model::{
    Blueprint, Image, InstanceType, Market, Need, Platform, Policy, Price, Product, Purpose, Reason, ZonePrices,
};

pub struct Choice {
    pub aim: Market,
    pub priced: bool,
    /// Of the group's first type.
    pub on_demand_price: Option<Price>,
}

pub fn choose<'a>(draft: &mut Draft<'a, '_>, policy: &Policy, blueprint: &Blueprint, launches_spot: bool) -> Choice {
    let at_present = if launches_spot { Market::Spot } else { Market::OnDemand };
    let settled = |aim| Choice { aim, priced: true, on_demand_price: None };
    if draft.purpose == Purpose::ManagedNodeGroup {
        return settled(at_present);
    }
    if policy.wish == Market::OnDemand || draft.settings.ignore_prices {
        return settled(policy.wish);
    }
    let only_advised = draft.settings.events_only || draft.purpose == Purpose::InstanceManager;
    let before = if only_advised { draft.history.aim } else { draft.record.aim }.unwrap_or(at_present);
    let products = products(draft, policy, blueprint);
    let on_demand_price = products.first().and_then(|product| draft.on_demand_price(product));
    let Some(percent) = dearest_zone(draft, &products) else {
        draft.wait(Reason::PriceUnknown);
        return Choice { aim: before, priced: false, on_demand_price };
    };
    let limit = if before == Market::Spot { draft.settings.leave_spot_above } else { draft.settings.enter_spot_at };
    if percent <= Decimal::from(limit) {
        return Choice { aim: Market::Spot, priced: true, on_demand_price };
    }
    draft.wait(Reason::SpotTooDear(percent.ceil().try_into().unwrap_or(u32::MAX)));
    Choice { aim: Market::OnDemand, priced: true, on_demand_price }
}

/// The types that the group would launch. Where they are chosen by attribute, those that it runs.
fn products<'a>(draft: &mut Draft<'a, '_>, policy: &Policy, blueprint: &Blueprint) -> Vec<Product> {
    let overrides = draft.record.original.mixed().map_or(&[][..], |policy| &policy.overrides);
    let mut types: Vec<InstanceType> = match (&policy.instance_types[..], overrides) {
        ([], []) => blueprint.instance_type.iter().cloned().collect(),
        ([], overrides) => overrides.iter().filter_map(|entry| entry.instance_type.clone()).collect(),
        (tagged, _) => tagged.to_vec(),
    };
    if types.is_empty() {
        types = draft.fleet.counted().map(|instance| instance.member.instance_type.clone()).collect();
        types.sort();
        types.dedup();
    }
    let platform = draft
        .fleet
        .platform()
        .or_else(|| Some(image(draft, blueprint)?.map_or(Platform::Linux, |image| image.platform)));
    let Some(platform) = platform else { return Vec::new() };
    types.into_iter().map(|instance_type| Product { instance_type, platform }).collect()
}

/// None while unknown; Some(None) if the image is an alias or has been deregistered.
pub fn image<'a>(draft: &mut Draft<'a, '_>, blueprint: &Blueprint) -> Option<Option<&'a Image>> {
    let Some(id) = &blueprint.image else { return Some(None) };
    draft.look_up(&draft.context.snapshot.catalog.images, id, || Need::Image(id.clone()))
}

/// Spot as a percentage of on-demand in the dearest zone that has a price, each zone by its best type.
fn dearest_zone(draft: &mut Draft<'_, '_>, products: &[Product]) -> Option<Decimal> {
    let mut priced = Vec::with_capacity(products.len());
    let mut unread = false;
    for product in products {
        let catalog = &draft.context.snapshot.catalog;
        // A type whose price could not be read may be the best one, so the others alone must not decide.
        unread |= !matches!(
            (catalog.spot_prices.get(product), catalog.on_demand_prices.get(product)),
            (Some(Ok(_)), Some(Ok(_)))
        );
        let (spot, on_demand) = (spot_prices(draft, product), draft.on_demand_price(product));
        priced.extend(spot.zip(on_demand));
    }
    let best_in =
        |zone| priced.iter().filter_map(|(spot, on_demand)| Some(spot.get(zone)?.percent_of(*on_demand))).min();
    let percent = draft.group.zones.iter().filter_map(best_in).max()?;
    (!unread || percent <= Decimal::from(draft.settings.enter_spot_at)).then_some(percent)
}

fn spot_prices<'a>(draft: &mut Draft<'a, '_>, product: &Product) -> Option<&'a ZonePrices> {
    draft.look_up(&draft.context.snapshot.catalog.spot_prices, product, || Need::SpotPrice(product.clone()))?
}

/// The metrics and `status` price every node, whatever the wish.
pub fn ask_for_running_costs(draft: &mut Draft<'_, '_>) {
    if draft.settings.ignore_prices {
        return;
    }
    let mut asked = Vec::new();
    for instance in draft.fleet.iter() {
        let Some(machine) = instance.machine else { continue };
        let product = Product { instance_type: instance.member.instance_type.clone(), platform: machine.platform };
        if !asked.contains(&product) {
            spot_prices(draft, &product);
            draft.on_demand_price(&product);
            asked.push(product);
        }
    }
}
