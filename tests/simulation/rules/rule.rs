//! What a rule is, and what it may look at.

use minion_manager::{
    model::{CloudWrite, InstanceId, Market, Settings},
    sim::{Cause, Instance, ScalingGroup, Seconds, State},
};

use crate::{
    excuse::{BLIND_SPOT, Excuse, REACTION},
    ledger::{Account, Ledger},
    wish::Wish,
};

pub type Verdict = Result<(), String>;

pub fn require(holds: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(complaint()) }
}

/// Something that happens to one group.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Time has passed, or the world has changed.
    Step,
    /// A call that this group may have needed has failed, or the daemon has died.
    Fault,
    Writing(&'a CloudWrite),
    Written(&'a CloudWrite),
    Launched(&'a Instance),
    LaunchFailed,
    /// A pod of the workload with this index.
    Evicting(&'a Instance, usize),
    Ending(&'a Instance, Cause),
    Stopping(&'a Instance, Cause),
}

/// Each group has a rule of each kind to itself.
pub trait Rule {
    fn judge(&mut self, case: Case, event: Event) -> Verdict;
}

/// A rule that remembers nothing is a function.
impl<F: Fn(Case, Event) -> Verdict> Rule for F {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        self(case, event)
    }
}

/// One group at one moment.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub now: Seconds,
    pub world: &'a State,
    pub ledger: &'a Ledger,
    pub settings: &'a Settings,
    pub group: &'a ScalingGroup,
    pub account: &'a Account,
}

impl<'a> Case<'a> {
    pub fn new(world: &'a State, ledger: &'a Ledger, at: usize) -> Self {
        let (group, account) = (&world.groups[at], &ledger.accounts[at]);
        Self { now: world.now, world, ledger, settings: &ledger.settings, group, account }
    }

    pub fn all_groups(self) -> impl Iterator<Item = Self> {
        (0..self.ledger.accounts.len()).map(move |at| Self::new(self.world, self.ledger, at))
    }

    pub fn instance(self, id: &InstanceId) -> Option<&'a Instance> {
        self.group.instances.iter().find(|instance| instance.id() == id)
    }

    pub fn is_busy(self, instance: &Instance) -> bool {
        self.world.cluster.pods_on(instance.id()) > 0
    }

    pub fn excuse(self, excuse: Excuse, applies: bool) -> bool {
        self.ledger.excuses.grant(excuse, applies)
    }

    /// Whether changes too recent to have been seen make up for so much missing capacity.
    pub fn is_unseen(self, missing: u32) -> bool {
        self.is_unseen_or_raced(missing, self.account.sizes.raced_since(self.now - BLIND_SPOT))
    }

    /// The same, where `raced` of it can be put down to races for desired.
    pub fn is_unseen_or_raced(self, missing: u32, raced: u32) -> bool {
        let sizes = &self.account.sizes;
        let warned = self.group.instances.iter().filter(|it| it.warned.is_some() && it.is_counted());
        let warned = warned.map(|instance| instance.member.weight);
        let unseen = [
            (Excuse::UnseenLoss, self.account.unseen_losses(self.now)),
            (Excuse::UnseenResize, sizes.unseen_raise(self.now)),
            // A warning that a process has received before it died comes again only after a while.
            (Excuse::Hindered, if self.now - self.ledger.cut_off_at <= BLIND_SPOT { warned.sum() } else { 0 }),
            (Excuse::ResizedTogether, raced),
        ];
        self.ledger.excuses.cover(missing, unseen)
    }

    pub fn tags_allow(self, allows: impl Fn(&Wish) -> bool) -> bool {
        allows(self.account.wish())
            || self.excuse(Excuse::UnseenTag, self.account.wishes_since(self.now - BLIND_SPOT).any(allows))
    }

    pub fn is_requested(self, instance: &Instance) -> bool {
        self.world.operator.has_asked_to_replace(instance.id())
    }

    /// A request overrides `not-terminate`: for its node, and for a new one that turns out spare.
    pub fn may_disrupt(self, instance: &Instance) -> bool {
        let is_allowed = |is_asked_for: bool| {
            self.tags_allow(|wish| {
                !Wish { not_terminate: wish.not_terminate && !is_asked_for, ..wish.clone() }.forbids_disruption()
            })
        };
        let may_be_successor = self.account.control.first_request.is_some_and(|asked| instance.launched >= asked);
        is_allowed(self.is_requested(instance)) || self.excuse(Excuse::Stopped, may_be_successor && is_allowed(true))
    }

    /// Another group's trouble does not count here, which is how promise 6 is judged.
    pub fn hindered_at(self) -> Seconds {
        self.ledger.hindered_at.max(self.account.obstructed_until)
    }

    /// Whether a fault has come since `time`, and the daemon has not had its time to recover.
    pub fn is_just_hindered_since(self, time: Seconds) -> bool {
        self.hindered_at() >= time.max(self.now - REACTION)
    }

    /// Denied writes to AWS do not count here.
    pub fn held_up_at(self) -> Seconds {
        if self.account.calls_hang { self.hindered_at() } else { self.ledger.hindered_at }
    }

    /// Whether something that was due at `due` should have been done by now.
    pub fn is_overdue(self, due: Seconds) -> bool {
        self.is_overdue_given(due, self.hindered_at())
    }

    pub fn is_overdue_given(self, due: Seconds, hindered_at: Seconds) -> bool {
        self.now - due > REACTION && !self.excuse(Excuse::Hindered, self.now - hindered_at <= REACTION)
    }

    /// Whether the daemon is meant to change the group at all.
    pub fn is_managed(self) -> bool {
        let wish = self.account.wish();
        wish.market.is_some()
            && !wish.misspelt
            && !self.group.refreshing
            && !self.group.traits.launch_suspended
            && !self.account.record_unreadable
    }

    /// The daemon is free to act, waits for nothing, and nothing of its work shows.
    pub fn is_at_rest(self) -> bool {
        let Self { group, account, .. } = self;
        self.hindered_at() < self.now
            && self.is_managed()
            && !account.wish().stops_replacements()
            && !account.control.is_paused(self.now)
            && self.world.shown.get(&group.name).is_some_and(Vec::is_empty)
            && group.instances.iter().all(|it| it.is_counted() && !it.member.protected)
            && group.capacity(None) == group.desired
    }

    pub fn heaviest(self) -> u32 {
        self.group.instances.iter().map(|instance| instance.member.weight).max().unwrap_or(1)
    }

    /// Within the rounding that weights force.
    pub fn runs_on_demand(self, wanted: u32) -> bool {
        self.group.capacity(Some(Market::OnDemand)).abs_diff(wanted) < self.heaviest()
    }

    pub fn runs_wished_markets(self, cheap: bool) -> bool {
        self.runs_on_demand(self.account.on_demand_wanted(cheap, self.group.desired))
            && (self.account.share(cheap).1 < 100 || self.group.capacity(Some(Market::Spot)) == 0)
    }

    /// Of the wanted type and image, whatever its market.
    pub fn is_as_wished(self, instance: &Instance) -> bool {
        let wish = self.account.wish();
        let current = || self.world.catalog.resolve(&self.group.declared.source()).map(|blueprint| &blueprint.content);
        !self.is_requested(instance)
            && (!wish.roll_outdated || self.account.managed_node_group || current() == Some(&instance.content))
            && (wish.types.is_empty() || wish.types.contains(&instance.member.instance_type.as_str()))
    }
}
