//! The spot market: prices, room, and reclaims.

use super::{Happening, Instance, Room, Seconds, State};
use crate::model::{InstanceId, InstanceType, Market, Price, Zone};

pub const WARNING_TIME: Seconds = 120;

impl State {
    pub fn room(&self, zone: &Zone) -> Room {
        self.spot.room.get(zone).copied().unwrap_or(Room::Unlimited)
    }

    pub fn set_room(&mut self, zone: &Zone, room: Room) {
        self.spot.room.insert(zone.clone(), room);
        if let Room::Holds(most) = room {
            let mut running: Vec<_> =
                self.spot_in(zone).map(|instance| (instance.launched, instance.id().clone())).collect();
            running.sort();
            running.iter().skip(most as usize).for_each(|(_, id)| self.warn(id));
        }
    }

    /// A price above on-demand, which is the default cap, reclaims what runs.
    pub fn set_spot_price(&mut self, instance_type: &InstanceType, zone: &Zone, price: Price) {
        self.spot.prices.entry(instance_type.clone()).or_default().insert(zone.clone(), price);
        if self.catalog.types.get(instance_type).is_some_and(|(_, on_demand)| price > *on_demand) {
            let outbid = self.spot_in(zone).filter(|instance| instance.member.instance_type == *instance_type);
            outbid.map(|instance| instance.id().clone()).collect::<Vec<_>>().iter().for_each(|id| self.warn(id));
        }
    }

    /// Gives a spot instance its two minutes.
    pub fn warn(&mut self, id: &InstanceId) {
        let Some((group, index)) = self.locate(id) else { return };
        let instance = &mut self.groups[group].instances[index];
        if instance.market == Market::Spot && instance.is_alive() && instance.warned.is_none() {
            instance.warned = Some(self.now);
            self.tell(Happening::Warned(id.clone()));
            self.notify("EC2 Spot Instance Interruption Warning", "instance-id", id.as_str());
        }
    }

    /// A warned instance takes up no room.
    pub(super) fn spot_in(&self, zone: &Zone) -> impl Iterator<Item = &Instance> {
        self.instances()
            .filter(move |i| i.market == Market::Spot && i.member.zone == *zone && i.is_alive() && i.warned.is_none())
    }

    /// Why such a spot instance cannot be launched now, in AWS's words.
    pub(super) fn spot_refusal(
        &self,
        instance_type: &InstanceType,
        zone: &Zone,
        cap: Option<Price>,
    ) -> Option<&'static str> {
        let has_room = match self.room(zone) {
            Room::Unlimited => true,
            Room::Dry => false,
            Room::Holds(most) => self.spot_in(zone).count() < most as usize,
        };
        let cap = cap.or(self.catalog.types.get(instance_type).map(|(_, on_demand)| *on_demand));
        match self
            .spot
            .prices
            .get(instance_type)
            .and_then(|zones| zones.get(zone))
            .filter(|_| has_room && self.pool_has_room(instance_type, zone))
        {
            None => Some("There is no Spot capacity available that matches your request."),
            Some(price) if cap.is_some_and(|cap| *price > cap) => {
                Some("Your Spot request price is lower than the minimum required Spot request fulfillment price.")
            }
            Some(_) => None,
        }
    }
}
