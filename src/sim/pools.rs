//! What differs from one instance type to the next: its room in each zone, and whether it becomes a node.

use std::sync::Arc;

use itertools::Itertools;

use super::{Instance, Room, State};
use crate::model::{InstanceType, Lookalikes, Offering, Price, TypeDetails, Zone};

impl State {
    pub fn set_pool_room(&mut self, instance_type: &InstanceType, zone: &Zone, room: Room) {
        self.pools.room.entry(instance_type.clone()).or_default().insert(zone.clone(), room);
        if let Room::Holds(most) = room {
            let running = self.spot_in_pool(instance_type, zone).map(|it| (it.launched, it.id().clone())).sorted();
            running.skip(most as usize).for_each(|(_, id)| self.warn(&id));
        }
    }

    pub fn has_a_limited_pool(&self, instance_type: &InstanceType) -> bool {
        self.pools.room.get(instance_type).is_some_and(|zones| zones.values().any(|room| *room != Room::Unlimited))
    }

    pub(super) fn pool_has_room(&self, instance_type: &InstanceType, zone: &Zone) -> bool {
        match self.pools.room.get(instance_type).and_then(|zones| zones.get(zone)).unwrap_or(&Room::Unlimited) {
            Room::Unlimited => true,
            Room::Dry => false,
            Room::Holds(most) => self.spot_in_pool(instance_type, zone).count() < *most as usize,
        }
    }

    fn spot_in_pool(&self, instance_type: &InstanceType, zone: &Zone) -> impl Iterator<Item = &Instance> {
        self.spot_in(zone).filter(move |instance| instance.member.instance_type == *instance_type)
    }

    /// Of the types that a spot launch could take in a zone, it tries the lowest first.
    pub(super) fn launch_rank(&self, instance_type: &InstanceType, zone: &Zone) -> Option<(Price, Option<usize>)> {
        let order = self.pools.cheapest_first.as_ref()?;
        Some((*self.spot.prices.get(instance_type)?.get(zone)?, order.iter().position(|it| it == instance_type)))
    }

    pub(super) fn type_details(&self, name: &InstanceType) -> Option<TypeDetails> {
        Some(TypeDetails::new(name.clone(), self.catalog.types.get(name)?.0.clone()))
    }

    /// Every type is offered in every zone.
    pub(super) fn lookalikes(&self, name: &InstanceType) -> Option<Lookalikes> {
        let own = self.type_details(name)?;
        let zones = self.groups.iter().flat_map(|group| group.zones.iter().cloned()).unique().collect_vec();
        let others =
            self.catalog.types.keys().filter_map(|name| self.type_details(name)).filter(|it| own.resembles(it));
        Some(Lookalikes {
            others: others.map(|details| Arc::new(Offering { details, zones: zones.clone() })).collect(),
            own,
        })
    }
}
