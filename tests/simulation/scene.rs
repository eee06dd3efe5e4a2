//! A run with one group, in the words that scenarios are written in.

use std::ops::{Deref, DerefMut};

use minion_manager::{
    model::{InstanceId, Lifecycle, Market, Notice, Reason, Settings},
    sim::{GroupSpec, ScalingGroup, Seconds, Shape, State},
};

use crate::{
    calm::{calm_down, reach_and_stay},
    run::{Run, brisk_settings},
    wish::Wish,
};

pub struct Scene(Run);

impl Deref for Scene {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.0
    }
}

impl DerefMut for Scene {
    fn deref_mut(&mut self) -> &mut Run {
        &mut self.0
    }
}

/// A scene that fails shows how it got there.
impl Drop for Scene {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.timeline());
        } else {
            assert!(self.violation().is_none(), "{}", self.timeline());
        }
    }
}

pub fn use_spot() -> Wish {
    Wish::of(Market::Spot)
}

pub fn nodes(shape: Shape, size: u32) -> GroupSpec {
    GroupSpec::new("nodes", shape, size)
}

pub fn behind_a_load_balancer(mut spec: GroupSpec) -> GroupSpec {
    spec.traits.load_balanced = true;
    spec
}

pub fn has(group: &ScalingGroup, lifecycle: Lifecycle) -> bool {
    group.instances.iter().any(|instance| instance.member.lifecycle == lifecycle)
}

impl Scene {
    pub fn new(spec: GroupSpec, wish: Wish) -> Self {
        Self::with(brisk_settings(), spec, wish)
    }

    pub fn with(settings: Settings, spec: GroupSpec, wish: Wish) -> Self {
        let run = Run::new(settings, true);
        run.world().queue = Some(Vec::new());
        run.add_serving(spec, wish);
        Self(run)
    }

    pub fn group<T>(&self, read: impl FnOnce(&ScalingGroup) -> T) -> T {
        read(&self.sim.world.look().groups[0])
    }

    pub fn instances(&self) -> Vec<InstanceId> {
        self.group(|group| group.instances.iter().filter(|i| i.is_alive()).map(|i| i.id().clone()).collect())
    }

    /// Spot and on-demand instances alive.
    pub fn fleet(&self) -> (usize, usize) {
        self.group(|group| (group.count(Market::Spot), group.count(Market::OnDemand)))
    }

    /// Launches and evictions so far.
    pub fn churn(&self) -> (u32, u32) {
        let checker = self.checker();
        (checker.launches, checker.evictions)
    }

    /// When the daemon has said such a thing.
    pub fn times_of(&self, is_it: impl Fn(&Notice) -> bool) -> Vec<Seconds> {
        self.checker().told.iter().filter(|(_, notice)| is_it(notice)).map(|(at, _)| *at).collect()
    }

    pub fn has_given(&self, is_it: impl Fn(&Reason) -> bool) -> bool {
        !self.times_of(|notice| matches!(notice, Notice::Waiting(reason) if is_it(reason))).is_empty()
    }

    /// The labels of the reasons that a group shows now.
    pub fn shown(&self, at: usize) -> Vec<&'static str> {
        let world = self.sim.world.look();
        world.shown.get(&world.groups[at].name).into_iter().flatten().map(|shown| shown.label).collect()
    }

    pub fn shows_a_warning(&self, at: usize) -> bool {
        let world = self.sim.world.look();
        world.shown.get(&world.groups[at].name).into_iter().flatten().any(|shown| shown.warning)
    }

    pub fn wait(&mut self, duration: Seconds) {
        self.sim.run_for(duration);
    }

    /// Looks every second.
    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        let end = self.sim.now() + 900;
        while !holds(self) {
            assert!(self.sim.now() < end, "it never happens");
            self.wait(1);
        }
    }

    #[track_caller]
    pub fn until_a_launch(&mut self) -> InstanceId {
        let before = self.instances();
        self.until(|scene| scene.instances().iter().any(|id| !before.contains(id)));
        self.instances().into_iter().find(|id| !before.contains(id)).unwrap()
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.world());
    }

    /// Everything that was put in the daemon's way is taken away, and then it settles.
    #[track_caller]
    pub fn calms_down(&mut self) {
        calm_down(self, true);
        assert_eq!(self.violation(), None);
    }

    /// The wish is reached and stays, and nothing of ours is left.
    #[track_caller]
    pub fn settles(&mut self) {
        reach_and_stay(self, true);
        assert_eq!(self.violation(), None);
    }
}
