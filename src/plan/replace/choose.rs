//! Which nodes do not match, and in which order they go.

use super::{blockers, newcomers};
use crate::{
    model::{Lifecycle, Market, Method, Purpose, Replacement},
    plan::{draft::Draft, fleet::Instance, goal::Goal},
};

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub instance: Instance<'a>,
    /// It is of another type or outdated, and so goes whatever its market.
    rejected: bool,
}

/// The group's on-demand capacity, as it will be once the replacements under way are done, against its wanted share.
#[derive(Clone, Copy)]
pub enum Balance {
    /// The group launches one market only.
    All(Market),
    Share {
        on_demand: u32,
        wanted: u32,
    },
    /// A managed node group's markets are not ours to change.
    Fixed,
}

impl Balance {
    pub fn new(draft: &Draft<'_, '_>, goal: &Goal<'_>) -> Self {
        let share = goal.share(draft);
        if draft.purpose == Purpose::ManagedNodeGroup {
            return Self::Fixed;
        } else if share.percent == 100 {
            return Self::All(Market::OnDemand);
        }
        let wanted = share.on_demand(newcomers::owners_desired(draft));
        if wanted == 0 {
            return Self::All(Market::Spot);
        }
        let staying =
            draft.fleet.counted().filter(|instance| instance.is_on_demand() && !draft.is_victim(instance.id()));
        let coming =
            draft.record.replacements.iter().filter(|r| r.market == Market::OnDemand && r.method != Method::Discard);
        let coming =
            coming.filter(|r| newcomers::own(draft, r).next().is_none() && !is_settled(draft, r)).map(|r| r.weight);
        Self::Share { on_demand: staying.map(|instance| instance.weight()).chain(coming).sum(), wanted }
    }

    /// The market of the candidate's successor, if it is to be replaced.
    pub fn successor(self, candidate: Candidate<'_>) -> Option<Market> {
        let (instance, market) = (candidate.instance, candidate.instance.market()?);
        let successor = match self {
            Self::All(market) => market,
            Self::Fixed => market,
            Self::Share { on_demand, wanted } => {
                let without = on_demand.saturating_sub(if market == Market::OnDemand { instance.weight() } else { 0 });
                if without < wanted { Market::OnDemand } else { Market::Spot }
            }
        };
        (candidate.rejected || successor != market).then_some(successor)
    }

    pub fn replace(&mut self, instance: Instance<'_>, successor: Market) {
        if let Self::Share { on_demand, .. } = self {
            *on_demand = on_demand.saturating_sub(if instance.is_on_demand() { instance.weight() } else { 0 });
            *on_demand += if successor == Market::OnDemand { instance.weight() } else { 0 };
        }
    }
}

/// It needed no launch.
fn is_settled(draft: &Draft<'_, '_>, replacement: &Replacement) -> bool {
    draft.fleet.short() == 0 && draft.fleet.get(&replacement.victim).is_none_or(|victim| !victim.is_counted())
}

/// The nodes that do not match, best first. Where a share is wanted, fewer than all of them may have to go.
pub fn candidates<'a>(draft: &mut Draft<'a, '_>, goal: &Goal<'a>, balance: Balance) -> Vec<Candidate<'a>> {
    let fleet = draft.fleet;
    let mut candidates = Vec::new();
    for instance in fleet.iter().filter(|instance| instance.is(Lifecycle::InService) && !instance.warned) {
        // A newcomer waits until its victim is gone: two nodes in standby for one place could not both return.
        if !draft.is_victim(instance.id()) && !draft.is_newcomer(instance.id()) {
            let candidate = Candidate { instance, rejected: goal.rejects(draft, instance) };
            candidates.extend(balance.successor(candidate).map(|_| candidate));
        }
    }
    // Nodes that must go anyway come first, so that a change of market and of type replaces each node once.
    candidates.sort_by_key(|Candidate { instance, rejected }| {
        let passed_over = draft.record.passed_over.iter().position(|id| id == instance.id());
        (is_own_node(draft, *instance), passed_over, !rejected, instance.machine.map(|machine| machine.launched))
    });
    candidates
}

pub fn is_own_node(draft: &Draft<'_, '_>, instance: Instance<'_>) -> bool {
    instance.node.is_some_and(|node| Some(&node.name) == draft.context.snapshot.own_node.as_ref())
}

/// A surge's newcomer lands in the emptiest zone. Retiring a node of that zone, if one will do, leaves AWS no reason to
/// rebalance zones. None while the pods of that node are being read.
pub fn in_newcomers_zone<'a>(
    draft: &mut Draft<'a, '_>,
    goal: &Goal<'a>,
    replacement: &mut Replacement,
    victim: Instance<'a>,
) -> Option<Instance<'a>> {
    let zone = newcomers::own(draft, replacement).next().map(|newcomer| &newcomer.member.zone);
    if victim.warned || zone.is_none_or(|zone| *zone == victim.member.zone) {
        return Some(victim);
    }
    let rejected = goal.rejects(draft, victim);
    for other in draft.fleet.iter().filter(|other| other.is_serving() && Some(&other.member.zone) == zone) {
        let alike = other.weight() == victim.weight()
            && other.market() == victim.market()
            && goal.rejects(draft, other) == rejected;
        let spoken_for = draft.is_victim(other.id()) || draft.is_newcomer(other.id());
        if !alike || spoken_for || is_own_node(draft, other) || blockers::of_node(draft, other).is_some() {
            continue;
        }
        if blockers::of_pods(draft.pods(&other.name())?).is_none() {
            let own_entry = draft.record.replacements.iter_mut().find(|entry| entry.victim == replacement.victim);
            (replacement.victim, replacement.node) = (other.id().clone(), Some(other.name()));
            own_entry?.victim = other.id().clone();
            return Some(other);
        }
    }
    Some(victim)
}
