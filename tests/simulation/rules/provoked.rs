//! Promise 1, for the nodes that AWS takes by itself: to scale in, to meet a split, or to even out zones. Each reason
//! that AWS has is followed from its beginning, so that it is known how much of it the daemon made.

use minion_manager::{
    model::{CloudWrite, Lifecycle, Market},
    sim::{Cause, Instance, Seconds},
};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse, REACTION};

/// Two writes that belong together follow each other within this time.
const BACK_TO_BACK: Seconds = 5;

#[derive(Default)]
pub struct Provoked {
    shortfall: Pressure,
    surplus: Pressure,
    /// Capacity of one market beyond what the split has room for.
    misfit: Pressure,
    /// Nodes by which the fullest zone has too many.
    skew: Pressure,
    /// The same, with what our writes did while a node had a spot warning counted as ours.
    skew_with_warnings: Pressure,
    /// What others had made of it when our latest standby came. The launch that follows may bring that back.
    skew_found: u32,
    /// Whose doing AWS's latest launch beyond desired was, if it was for the split, and if it was for the zones.
    rebalancing: [Blame; 2],
    on_demand_in_standby_at: Option<Seconds>,
    faulted_at: Option<Seconds>,
    /// The on-demand capacity that the split last asked for.
    target: Option<u32>,
    /// One was sent, and no write has been accepted since.
    standby_is_refused: bool,
}

#[derive(Default)]
struct Pressure {
    size: u32,
    ours: u32,
    /// When our part last grew.
    since: Seconds,
    /// What should have mended that has failed: our next write for a split, and AWS's launch for the zones.
    cut_off: bool,
    /// The nodes that AWS has taken since, with an excuse.
    forgiven: usize,
}

#[derive(Clone, Copy, Default)]
enum Blame {
    #[default]
    Others,
    Excused(Excuse),
    Daemon,
}

impl Pressure {
    fn follow(&mut self, now: Seconds, size: u32, by_daemon: bool) {
        if by_daemon && size > self.size {
            *self = Self { ours: self.ours + size - self.size, since: now, ..Self::default() };
        } else if by_daemon {
            self.ours = self.ours.saturating_sub(self.size - size);
        }
        (self.size, self.ours) = (size, self.ours.min(size));
    }

    /// Whether AWS, which acts from `threshold` on, would have done nothing but for the daemon.
    fn is_ours(&self, threshold: u32) -> bool {
        self.ours > 0 && (self.ours == self.size || (self.ours >= threshold && self.size - self.ours < threshold))
    }

    fn blame(&mut self, case: Case) -> Blame {
        if case.account.has_lost_record_since(self.since - BLIND_SPOT) {
            Blame::Excused(Excuse::RecordLost)
        } else if self.forgiven < case.account.touches_since(self.since - BLIND_SPOT) {
            self.forgiven += 1;
            Blame::Excused(Excuse::ChangedTogether)
        } else {
            Blame::Daemon
        }
    }
}

impl Blame {
    /// Somebody may have changed the group between AWS's launch and its termination.
    fn or(self, since: impl FnOnce() -> Self) -> Self {
        if matches!(self, Self::Daemon) { since() } else { self }
    }

    fn is_cleared(self, case: Case) -> bool {
        match self {
            Self::Others => true,
            Self::Excused(excuse) => case.excuse(excuse, true),
            Self::Daemon => false,
        }
    }
}

impl Rule for Provoked {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        let members = &case.group.instances[..];
        if let Event::Launched(_) = event {
            self.follow(case, &members[..members.len() - 1], false);
            return self.launched(case);
        }
        self.follow(case, members, matches!(event, Event::Written(_)));
        match event {
            Event::Fault => {
                // After a standby that AWS has refused, the write that belongs to the split is its way back.
                self.misfit.cut_off |= case.now - self.misfit.since <= BACK_TO_BACK || self.standby_is_refused;
                self.faulted_at = Some(case.now);
            }
            // A call that hangs is a fault from its beginning, and may get through all the same.
            Event::Written(_) => {
                self.misfit.cut_off |= self.faulted_at == Some(self.misfit.since);
                self.standby_is_refused = false;
            }
            Event::Writing(CloudWrite::EnterStandby { instance, .. }) => {
                self.standby_is_refused = true;
                if case.instance(instance).is_some_and(Instance::is_counted) {
                    self.skew_found = self.skew.size - self.skew.ours;
                }
            }
            Event::LaunchFailed => self.skew.cut_off |= self.shortfall.size == 0,
            Event::Ending(instance, cause) if case.is_busy(instance) => return self.taken(case, instance, cause),
            _ => {}
        }
        Ok(())
    }
}

impl Provoked {
    fn follow(&mut self, case: Case, members: &[Instance], by_daemon: bool) {
        let (group, counted) = (case.group, || members.iter().filter(|instance| instance.is_counted()));
        let capacity = |market| counted().filter(|i| i.market == market).map(|i| i.member.weight).sum::<u32>();
        let (on_demand, spot) = (capacity(Market::OnDemand), capacity(Market::Spot));
        let surplus = (on_demand + spot).saturating_sub(group.desired);
        let misfit = group.on_demand_target().map_or(0, |target| {
            (on_demand.saturating_sub(target) + spot.saturating_sub(group.desired - target)).saturating_sub(surplus)
        });
        let loads = || group.zones.iter().map(|zone| counted().filter(|i| i.member.zone == *zone).count() as u32);
        let spread = loads().max().unwrap_or(0) - loads().min().unwrap_or(0);
        self.shortfall.follow(case.now, group.desired.saturating_sub(on_demand + spot), by_daemon);
        self.surplus.follow(case.now, surplus, by_daemon);
        self.misfit.follow(case.now, misfit, by_daemon);
        // A misfit can change sides and keep its size.
        if std::mem::replace(&mut self.target, group.on_demand_target()) != self.target && by_daemon {
            self.misfit.since = case.now;
        }
        let skew = spread.saturating_sub(1);
        // AWS would replace a warned instance without us, and in the same zone as it does now.
        let may_be_ours = skew > self.skew_found && members.iter().all(|it| it.warned.is_none());
        let is_lessened = skew < self.skew.size;
        self.skew.follow(case.now, skew, by_daemon && (may_be_ours || is_lessened));
        self.skew_with_warnings.follow(case.now, skew, by_daemon && (skew > self.skew_found || is_lessened));
        if members.iter().any(|i| i.market == Market::OnDemand && i.member.lifecycle == Lifecycle::Standby) {
            self.on_demand_in_standby_at = Some(case.now);
        }
    }

    fn launched(&mut self, case: Case) -> Verdict {
        let is_rebalancing = self.shortfall.size == 0;
        if is_rebalancing {
            self.rebalancing = [self.blame_for_split(case), self.blame_for_zones(case)];
        }
        self.follow(case, &case.group.instances, self.shortfall.ours > 0);
        let is_doubled = case.account.control_plane && case.group.instances.iter().filter(|i| i.is_alive()).count() > 1;
        require(!is_doubled || (is_rebalancing && self.rebalancing[0].is_cleared(case)), || {
            format!("the control-plane group {} has two instances", case.group.name)
        })
    }

    fn blame_for_split(&mut self, case: Case) -> Blame {
        let is_recent = |time: Seconds| case.now - time <= REACTION;
        let is_ours = self.misfit.is_ours(case.heaviest());
        if case.world.quirks.standby_fills_split && self.on_demand_in_standby_at.is_some_and(is_recent) {
            Blame::Excused(Excuse::StandbyFillsSplit)
        } else if !is_ours && (!case.is_managed() || case.group.launch == case.group.declared) {
            Blame::Others
        } else if !is_recent(case.account.touched_at().max(case.hindered_at())) {
            Blame::Daemon
        } else if !is_ours {
            Blame::Excused(if is_recent(case.account.touched_at()) {
                Excuse::ChangedTogether
            } else {
                Excuse::Hindered
            })
        } else if self.misfit.cut_off {
            Blame::Excused(Excuse::BetweenTwoWrites)
        } else {
            self.misfit.blame(case)
        }
    }

    fn blame_for_zones(&mut self, case: Case) -> Blame {
        if !self.skew.is_ours(1) {
            if self.skew_with_warnings.is_ours(1) { Blame::Excused(Excuse::ZoneOfWarnedNode) } else { Blame::Others }
        } else if case.is_just_hindered_since(self.skew.since) {
            Blame::Excused(Excuse::Hindered)
        } else if self.skew.cut_off {
            Blame::Excused(Excuse::ZoneWithoutRoom)
        } else {
            self.skew.blame(case)
        }
    }

    fn taken(&mut self, case: Case, instance: &Instance, cause: Cause) -> Verdict {
        let (blame, what) = match cause {
            Cause::ScaleIn if self.surplus.size - self.surplus.ours < instance.member.weight => {
                (self.surplus.blame(case), "a write of ours makes AWS scale in")
            }
            Cause::SplitRebalance => {
                (self.rebalancing[0].or(|| self.misfit.blame(case)), "our split makes AWS replace")
            }
            Cause::ZoneRebalance => (
                self.rebalancing[1].or(|| self.skew.blame(case)),
                "our replacement makes AWS even out its zones by taking",
            ),
            _ => return Ok(()),
        };
        require(blame.is_cleared(case), || format!("promise 1: {what} {}, which has pods", instance.id()))
    }
}
