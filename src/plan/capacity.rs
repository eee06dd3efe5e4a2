//! The capacity ledger: how much of a group's size is the owner's, how much our jobs', and what it can do without.
//! All figures are in capacity units, in which an instance counts by its weight.

use super::{
    pending::Pending,
    state::{Job, Jobs, Stage, Standby, Surge, Undo},
    view::{Fleet, Instance},
};
use crate::model::{Lifecycle, Market};

#[derive(Clone, Copy)]
pub struct Capacity<'a> {
    fleet: &'a Fleet<'a>,
    /// Desired, without the increases of ours that have been seen to take effect.
    pub owners_desired: u32,
    /// In the group as it was read.
    pub shortfall: Shortfall,
    /// Over all jobs.
    bridged: Bridge,
}

/// What a group lacks of desired, by who made it lack.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shortfall {
    /// Our jobs, for new nodes of each market.
    pub spot: u32,
    pub on_demand: u32,
    /// Anybody else.
    pub real: u32,
}

/// Capacity that is still to come for a job, and that its old node provides meanwhile.
#[derive(Clone, Copy, Default)]
struct Bridge {
    joining: u32,
    unlaunched: u32,
}

impl<'a> Capacity<'a> {
    pub fn new(fleet: &'a Fleet<'a>, jobs: &Jobs) -> Self {
        let raised: u32 = jobs.iter().map(|job| increase(fleet, job)).sum();
        let owners_desired = fleet.group.desired.saturating_sub(raised);
        let mut capacity = Self { fleet, owners_desired, shortfall: Shortfall::default(), bridged: Bridge::default() };
        capacity.shortfall = capacity.divide(fleet.short(), jobs.iter().filter(|job| capacity.has_opened(job)));
        for job in jobs.iter() {
            let bridge = capacity.bridge(job);
            capacity.bridged.joining += bridge.joining;
            capacity.bridged.unlaunched += bridge.unlaunched;
        }
        capacity
    }

    /// The shortfall once the pending writes have left the group `short`.
    pub fn shortfall_after(&self, jobs: &Jobs, pending: &Pending, short: u32) -> Shortfall {
        let will_have_opened = |job: &&Job| match job.stage {
            Stage::Surge(Surge::RaisingDesired { .. }) => pending.desired.is_some(),
            Stage::TerminateFirst(_) => pending.terminate_first.contains(&job.old),
            _ if job.stage.lowering().is_some() && pending.desired.is_some() => false,
            _ => self.has_opened(job) || pending.standby.contains(&job.old),
        };
        self.divide(short, jobs.iter().filter(will_have_opened))
    }

    fn divide<'j>(&self, short: u32, open: impl Iterator<Item = &'j Job>) -> Shortfall {
        let mut shortfall = Shortfall { real: short, ..Shortfall::default() };
        for job in open.filter(|job| short > 0 && !job.is_discard()) {
            let its_part = job.weight.saturating_sub(self.assigned(job)).min(shortfall.real);
            shortfall.real -= its_part;
            *(if job.market == Market::Spot { &mut shortfall.spot } else { &mut shortfall.on_demand }) += its_part;
        }
        shortfall
    }

    /// Whether the job has given AWS a reason to launch, as far as the group shows.
    pub fn has_opened(&self, job: &Job) -> bool {
        match (job.stage, job.stage.lowering()) {
            (Stage::TerminateFirst(_) | Stage::Discard(_), _) => false,
            (_, Some(lower)) => self.fleet.group.desired == lower.from,
            (Stage::Surge(Surge::RaisingDesired { .. }), _) => self.shows_increase(job),
            (Stage::Surge(_) | Stage::Standby(Standby::Undoing(Undo::ExitingStandby { .. })), _) => true,
            (Stage::Standby(_), _) => !self.fleet.get(&job.old).is_some_and(|old| old.is_counted()),
        }
    }

    /// Whether the increase that starts a surge shows on the group.
    pub fn shows_increase(&self, job: &Job) -> bool {
        self.owners_desired >= job.desired.saturating_add(job.weight)
    }

    /// False once somebody has lowered desired under a surge: they may have taken its increase back.
    pub fn increase_stands(&self, job: &Job) -> bool {
        self.owners_desired >= job.desired
    }

    pub fn new_nodes(&self, job: &Job) -> impl Iterator<Item = Instance<'a>> {
        job.new.iter().filter_map(|id| self.fleet.get(id))
    }

    /// The weight of the job's new nodes.
    pub fn assigned(&self, job: &Job) -> u32 {
        self.new_nodes(job).map(|new| new.weight()).sum()
    }

    /// Whether something has come in the old node's place. With weights that can be no launch at all; but a group that
    /// is full only because desired was lowered has had no replacement.
    pub fn has_new_node(&self, job: &Job) -> bool {
        let warned_old = self.fleet.get(&job.old).filter(|old| old.is_counted() && old.warned);
        let staying = self.fleet.capacity - self.fleet.warned + warned_old.map_or(0, |old| old.weight());
        job.is_discard()
            || job.terminates_first()
            || !job.new.is_empty()
            || (staying >= self.fleet.group.desired && self.increase_stands(job))
    }

    /// Whether AWS still has to launch something for it.
    pub fn lacks_a_launch(&self, job: &Job) -> bool {
        let partly = self.fleet.short() > 0 && self.assigned(job) < job.weight;
        !self.has_new_node(job) || (partly && !job.new.is_empty())
    }

    /// Whether the group can do without the old node: the job's new nodes are usable, and so is all of desired.
    pub fn can_spare(&self, job: &Job) -> bool {
        let (fleet, old) = (self.fleet, self.fleet.get(&job.old));
        let already_unusable = job.already_unusable.iter().filter(|id| **id != job.old).filter_map(|id| fleet.get(id));
        let not_waited_for = already_unusable.filter(|instance| !instance.warned).chain(old);
        let not_waited_for = not_waited_for.filter(|instance| instance.is_counted() && !instance.is_serving());
        let usable = fleet.serving + not_waited_for.map(|instance| instance.weight()).sum::<u32>();

        let own = self.bridge(job);
        let bridged_by_others = self.bridged.joining.saturating_sub(own.joining)
            + self.bridged.unlaunched.saturating_sub(own.unlaunched).min(fleet.short());
        // A node in standby serves pods, but no load balancer.
        let has_other_target = fleet.serving > old.filter(Instance::is_serving).map_or(0, |old| old.weight());
        self.has_new_node(job)
            && (has_other_target || !job.is_surge())
            && self.new_nodes(job).all(|new| new.is_serving())
            && usable + bridged_by_others >= fleet.group.desired
    }

    fn bridge(&self, job: &Job) -> Bridge {
        let serves = |old: Instance<'_>| old.usable && (old.is(Lifecycle::Standby) || old.is_counted());
        if !self.has_opened(job) || job.is_draining() || !self.fleet.get(&job.old).is_some_and(serves) {
            return Bridge::default();
        }
        let launched = self.assigned(job).min(job.weight);
        let serving = self.new_nodes(job).filter(Instance::is_serving).map(|new| new.weight()).sum();
        Bridge { joining: launched.saturating_sub(serving), unlaunched: job.weight - launched }
    }

    /// An undo never takes desired so low that AWS could remove any member but the job's new nodes. If
    /// cluster-autoscaler has removed the new node with a decrement, the place that it took was the old node's.
    pub fn lowest_desired(&self, jobs: &Jobs, job: &Job) -> u32 {
        let is_expendable = |instance: &Instance<'_>| {
            let is_idle = instance.node.is_none() && !instance.member.protected && !jobs.names(instance.id());
            instance.warned || is_idle || job.new.contains(instance.id())
        };
        let others = || self.fleet.counted().filter(|instance| !is_expendable(instance)).map(|other| other.weight());
        let keeps_others = (others().sum::<u32>() + 1).saturating_sub(others().min().unwrap_or(1));
        // Desired may drop by the weight of this job's new nodes even if the group already had a surplus.
        keeps_others.min(self.fleet.group.desired.saturating_sub(self.assigned(job))).max(self.fleet.group.min)
    }
}

/// How much of desired, as it was read, is this job's doing.
fn increase(fleet: &Fleet<'_>, job: &Job) -> u32 {
    let (desired, old) = (fleet.group.desired, fleet.get(&job.old));
    let is_raised = match (job.stage, job.stage.undo()) {
        (_, Some(Undo::LoweringDesired(lower))) if desired == lower.from => return lower.from.saturating_sub(lower.to),
        (_, Some(Undo::ExitingStandby { .. })) => old.is_some_and(|old| old.is_counted()),
        (Stage::Surge(Surge::AwaitingNew), _) => true,
        (Stage::Surge(Surge::LeavingBalancer { lowering_from, .. }), _) => {
            lowering_from.is_none_or(|from| desired >= from)
                && old.is_none_or(|old| old.is_counted() || old.member.lifecycle.is_ending())
        }
        _ => false,
    };
    if is_raised { job.weight } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, at, awaiting, job};

    fn surge(old: &str, new: &[&str]) -> Job {
        Job { stage: Stage::Surge(Surge::AwaitingNew), ..awaiting(old, new, 2) }
    }

    #[test]
    fn an_old_node_can_be_spared_once_all_of_desired_is_usable_without_it() {
        for (members, new, can_spare) in [
            ("a:standby b c", &["c"][..], true),
            ("a:standby b c:booting", &["c"], false),
            ("a:standby b:booting c", &["c"], false),
            ("a:standby b:warned c", &["c"], false),
            ("a:standby b", &[], false),
            ("a:standby b*2", &[], true),
            ("a:standby c*2", &["c"], true),
        ] {
            let job = awaiting("a", new, 2);
            Scene::new(2, members)
                .with_job(job.clone())
                .look(|at| assert_eq!(at.capacity.can_spare(&job), can_spare, "{members}"));
        }
    }

    #[test]
    fn only_a_member_that_was_unusable_before_is_not_waited_for() {
        let job = Job { already_unusable: vec!["b".into()], ..awaiting("a", &["c"], 2) };
        let scene = Scene::new(2, "a:standby b:booting c").with_job(job.clone());
        scene.look(|at| assert!(at.capacity.can_spare(&job)));
    }

    #[test]
    fn another_old_node_bridges_its_own_shortfall_until_it_is_drained() {
        let (first, second) = (awaiting("a", &["c"], 2), awaiting("b", &["d"], 2));
        let draining = second.stage.removing(crate::plan::state::Removal::Draining);
        for (stage, can_spare) in [(second.stage, true), (draining, false)] {
            let scene = Scene::new(2, "a:standby b:standby c d:booting").with_job(first.clone());
            scene
                .with_job(Job { stage, ..second.clone() })
                .look(|at| assert_eq!(at.capacity.can_spare(&first), can_spare));
        }
    }

    #[test]
    fn a_shortfall_is_ours_up_to_the_weight_of_our_jobs() {
        for (desired, spot, real) in [(1, 0, 0), (2, 1, 0), (3, 2, 0), (5, 2, 2)] {
            let scene = Scene::new(desired, "a*2:standby b").with_job(Job { weight: 2, ..awaiting("a", &[], 3) });
            scene.look(|at| assert_eq!(at.capacity.shortfall, Shortfall { spot, on_demand: 0, real }));
        }
    }

    #[test]
    fn our_increase_is_told_from_a_desired_that_somebody_else_moved() {
        for (desired, owners, stands) in [(3, 2, true), (5, 4, true), (2, 1, false)] {
            Scene::new(desired, "a b c").with_job(surge("a", &["c"])).look(|at| {
                assert_eq!(
                    (at.capacity.owners_desired, at.capacity.increase_stands(&surge("a", &[]))),
                    (owners, stands)
                );
            });
        }
    }

    #[test]
    fn an_increase_ends_when_the_lower_desired_shows() {
        let leaving = job("a", Stage::Surge(Surge::LeavingBalancer { sent: at(0), lowering_from: Some(3) }));
        for desired in [3, 2] {
            Scene::new(desired, "a b c").with_job(leaving.clone()).look(|at| assert_eq!(at.capacity.owners_desired, 2));
        }
    }

    #[test]
    fn an_undo_leaves_room_for_every_member_but_its_new_nodes() {
        for (desired, members, new, lowest) in
            [(3, "a b c", &["c"][..], 2), (2, "a b", &[], 2), (6, "a*2 b*2 c*2", &["c"], 3), (3, "a b c d", &["d"], 2)]
        {
            let job = surge("a", new);
            let scene = Scene::new(desired, members).with_job(job.clone());
            scene.look(|at| assert_eq!(at.capacity.lowest_desired(&at.state.jobs, &job), lowest, "{members}"));
        }
    }
}
