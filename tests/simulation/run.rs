//! A simulation with the checker watching.

use std::{
    cell::{RefCell, RefMut},
    fmt::Write,
    ops::Range,
    rc::Rc,
};

use minion_manager::{
    model::{Lifecycle, Member, Notice, Purchase, Settings, Split, seconds},
    sim::{GroupSpec, Happening, Instance, Room, Shape, Simulation, State, Timings, Workload, World},
};

use crate::{checker::Checker, ledger::Account, wish::Wish};

pub const SHAPES: [Shape; 3] = [Shape::Configuration, Shape::Template, Shape::Mixed(Split::ALL_ON_DEMAND)];

/// A group whose owner asks for spot.
pub fn on_spot(shape: Shape, size: u32) -> GroupSpec {
    match shape {
        Shape::Mixed(_) => GroupSpec::new("nodes", Shape::Mixed(Split::ALL_SPOT), size),
        _ => GroupSpec {
            purchase: Purchase::Spot { max_price: "0.09".parse().ok() },
            ..GroupSpec::new("nodes", shape, size)
        },
    }
}

pub struct Run {
    pub sim: Simulation,
    checker: Rc<RefCell<Checker>>,
    timeline: Rc<RefCell<String>>,
}

/// The defaults in proportion, but shorter, so that a storm of a few minutes reaches every deadline.
pub fn brisk_settings() -> Settings {
    Settings {
        price_refresh_interval: seconds(60),
        node_settle_time: seconds(8),
        load_balancer_drain_time: seconds(12),
        join_timeout: seconds(110),
        drain_timeout: seconds(80),
        retry_after: seconds(20),
        launch_timeout: seconds(70),
        spot_retry_after: seconds(40),
        spot_soak_time: seconds(60),
        ..Settings::DEFAULT
    }
}

impl Run {
    pub fn new(settings: Settings, with_timeline: bool) -> Self {
        let world = World::default();
        let checker = Rc::new(RefCell::new(Checker::new(settings.clone())));
        let timeline = Rc::new(RefCell::new(String::new()));
        let (watcher, lines) = (checker.clone(), timeline.clone());
        let mut state = world.change();
        state.timings =
            Timings { boot: 8, join: 20, pod_start: 3, pod_stop: 6, volume_detach: 6, vanish: 4, retry: 25 };
        state.stock_usual_types();
        state.witness = Some(Box::new(move |state, happening| {
            let mut checker = watcher.borrow_mut();
            if with_timeline && checker.violation.is_none() {
                write_line(&mut lines.borrow_mut(), state, happening);
            }
            checker.see(state, happening);
        }));
        let watcher = checker.clone();
        state.on_step = Some(Box::new(move |state| watcher.borrow_mut().step(state)));
        drop(state);
        Self { sim: Simulation::new(world, Some(settings)), checker, timeline }
    }

    pub fn world(&self) -> RefMut<'_, State> {
        self.sim.world.change()
    }

    pub fn checker(&self) -> RefMut<'_, Checker> {
        self.checker.borrow_mut()
    }

    pub fn account(&self, at: usize) -> RefMut<'_, Account> {
        RefMut::map(self.checker(), |checker| &mut checker.ledger.accounts[at])
    }

    pub fn groups(&self) -> Range<usize> {
        0..self.checker().ledger.accounts.len()
    }

    pub fn add_group(&self, spec: GroupSpec, wish: Wish) -> usize {
        self.world().note(|| format!("{spec:?}"));
        self.checker().add_group(&spec);
        let at = self.world().add_group(spec);
        self.set_wish(at, wish);
        at
    }

    /// Adds a group with a workload that has a pod on every node.
    pub fn add_serving(&self, spec: GroupSpec, wish: Wish) {
        let replicas = Some(spec.desired + 1);
        let group = self.add_group(spec, wish);
        // Pods of one name are replicas of one workload, whichever group runs them.
        let name = format!("web{group}").into();
        self.world().cluster.add_workload(Workload { name, group, replicas, ..Workload::default() });
    }

    pub fn set_room(&self, room: Room) {
        State::ZONES.iter().for_each(|zone| self.world().set_room(&(*zone).into(), room));
    }

    pub fn violation(&self) -> Option<String> {
        self.checker().violation.clone()
    }

    pub fn timeline(&self) -> String {
        format!("{}{}", self.timeline.borrow(), self.violation().unwrap_or_default())
    }
}

fn write_line(timeline: &mut String, state: &State, happening: &Happening) {
    let sizes = match happening {
        Happening::Told(_, Notice::Changed(_)) => return,
        Happening::Written(name, _) => state.group(name.as_str()).map(|group| {
            let member = |instance: &Instance| {
                let Member { id, lifecycle, protected, weight, .. } = &instance.member;
                let state = if *lifecycle == Lifecycle::InService { String::new() } else { format!(" {lifecycle}") };
                format!("{id} {}x{weight}{state}{}", instance.market, if *protected { " protected" } else { "" })
            };
            let members: Vec<_> = group.instances.iter().map(member).collect();
            format!(" [{} of {}, max {}: {}]", group.capacity(None), group.desired, group.max, members.join(", "))
        }),
        _ => None,
    };
    writeln!(timeline, "{:>5} {happening}{}", state.now, sizes.unwrap_or_default()).unwrap();
}
