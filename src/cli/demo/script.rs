//! What happens to the simulated fleet. What the daemon does about it is not scripted.

use std::{cell::RefCell, rc::Rc};

use anyhow::{Context, ensure};
use rust_decimal::Decimal;

use super::{
    narrator::{Detail, Narrator, Voice},
    story::{Chapter, Story},
};
use crate::{
    model::{GroupStatus, Market, Price, Settings, Split, TAG, Zone},
    sim::{GroupSpec, Room, Seconds, Shape, Simulation, State, Workload, World},
};

const MINUTE: Seconds = 60;
/// A chapter that takes longer has gone wrong.
const LONGEST_WAIT: Seconds = 120 * MINUTE;
const PODS_A_NODE: u32 = 3;

const WEB: usize = 0;
const API: usize = 1;
const BATCH: usize = 2;
const WEB_TYPE: &str = "m5.large";
const BATCH_TYPE: &str = "c5.large";
const NEW_TYPES: &str = "m6a.large m6i.large";

struct Stage {
    simulation: Simulation,
    narrator: Rc<RefCell<Narrator>>,
}

type Scene = fn(&mut Stage) -> anyhow::Result<()>;

const SCENES: [(&str, Detail, Scene); 6] = [
    ("The fleet moves to spot", Detail::Outline, move_to_spot),
    ("A price spike, and the way back", Detail::Outline, price_spike),
    ("AWS takes a node back", Detail::CloseUp, interruption),
    ("Spot runs out", Detail::CloseUp, shortage),
    ("One type runs out, and another stands in", Detail::CloseUp, stand_in),
    ("New instance types", Detail::Outline, new_types),
];

pub fn play() -> anyhow::Result<Story> {
    let mut stage = Stage::new();
    let before = stage.fleet()?;
    let mut chapters = Vec::new();
    for (title, detail, scene) in SCENES {
        stage.simulation.run_until((stage.simulation.now() / (10 * MINUTE) + 1) * 10 * MINUTE);
        stage.narrator.borrow_mut().detail = detail;
        scene(&mut stage).with_context(|| format!("the simulation went wrong in \"{title}\""))?;
        chapters.push(Chapter { title, steps: std::mem::take(&mut stage.narrator.borrow_mut().steps) });
    }
    let after = stage.fleet()?;
    Ok(Story { before, chapters, after, tally: stage.narrator.borrow().tally })
}

fn move_to_spot(stage: &mut Stage) -> anyhow::Result<()> {
    stage.happen(None, format!("you tag all three groups {TAG}=use-spot, and api on-demand-base=1"), |state| {
        state.set_tag(API, "/on-demand-base", Some("1"));
        [WEB, API, BATCH].into_iter().for_each(|group| state.set_tag(group, "", Some("use-spot")));
    });
    stage.settle(|state| on_demand(state, WEB) + on_demand(state, BATCH) == 0 && on_demand(state, API) == 1)?;
    stage.sum_up()
}

fn price_spike(stage: &mut Stage) -> anyhow::Result<()> {
    stage.price_batch_type("climbs", 95)?;
    stage.settle(|state| state.groups.get(BATCH).is_some_and(|group| group.count(Market::Spot) == 0))?;
    stage.simulation.run_for(20 * MINUTE);
    stage.price_batch_type("falls", 40)?;
    stage.settle(|state| on_demand(state, BATCH) == 0)?;
    stage.sum_up()
}

fn interruption(stage: &mut Stage) -> anyhow::Result<()> {
    let warned =
        stage.simulation.world.look().groups.get(WEB).and_then(|web| Some(web.instances.first()?.id().clone()));
    let warned = warned.context("web has no node")?;
    stage.simulation.world.change().warn(&warned);
    stage.settle(|state| state.instances().all(|instance| *instance.id() != warned))
}

fn shortage(stage: &mut Stage) -> anyhow::Result<()> {
    let set_room =
        |state: &mut State, room| State::ZONES.iter().for_each(|zone| state.set_room(&Zone::from(*zone), room));
    stage.happen(
        Some(WEB),
        "no zone has spot left, just as cluster-autoscaler asks for another node".into(),
        |state| {
            set_room(state, Room::Dry);
            let desired = state.groups.get(WEB).map_or(0, |web| web.desired);
            state.set_desired(WEB, desired + 1);
        },
    );
    let narrator = stage.narrator.clone();
    stage.settle(|_| narrator.borrow().failed_trials > 0)?;
    stage.happen(None, "spot is back".into(), |state| set_room(state, Room::Unlimited));
    stage.narrator.borrow_mut().detail = Detail::Outline;
    stage.settle(|state| on_demand(state, WEB) == 0)?;
    stage.sum_up()
}

fn stand_in(stage: &mut Stage) -> anyhow::Result<()> {
    stage.happen(Some(WEB), "you tag it instance-types=auto".into(), |state| {
        state.set_tag(WEB, "/instance-types", Some("auto"))
    });
    stage.settle(|state| state.groups.get(WEB).is_some_and(|web| web.launch.mixed().is_some()))?;
    stage.happen(Some(WEB), format!("no zone has {WEB_TYPE} left on spot"), |state| {
        State::ZONES.iter().for_each(|zone| state.set_pool_room(&WEB_TYPE.into(), &Zone::from(*zone), Room::Dry));
    });
    interruption(stage)?;
    stage.sum_up()
}

fn new_types(stage: &mut Stage) -> anyhow::Result<()> {
    stage.happen(
        Some(API),
        "its pods now take three minutes to start, and have no disruption budget".into(),
        |state| {
            state.cluster.change_habits(API, |habits| habits.warm_up = 3 * MINUTE);
            state.cluster.workloads.get_mut(API).into_iter().for_each(|api| api.budget = None);
        },
    );
    stage.happen(Some(API), format!("you tag it instance-types=\"{NEW_TYPES}\""), |state| {
        state.set_tag(API, "/instance-types", Some(NEW_TYPES));
    });
    let is_waiting = |state: &State| {
        let shown = state.groups.get(API).and_then(|api| state.shown.get(&api.name));
        shown.into_iter().flatten().any(|shown| shown.label == "awaiting_workloads")
    };
    ensure!(stage.simulation.run_till(LONGEST_WAIT, is_waiting), "it never waited for the workload");
    let (ready, replicas) = {
        let state = stage.simulation.world.look();
        (state.ready_pods(API).count(), state.cluster.workloads.get(API).and_then(|api| api.replicas).unwrap_or(0))
    };
    stage.say(
        Some(API),
        Voice::Daemon,
        format!("has {ready} of {replicas} pods Ready, so the next node waits for the rest"),
    );
    stage.settle(|state| {
        let mut instances = state.groups.get(API).into_iter().flat_map(|api| &api.instances);
        instances.all(|instance| NEW_TYPES.contains(instance.member.instance_type.as_str()))
    })
}

fn on_demand(state: &State, group: usize) -> usize {
    state.groups.get(group).map_or(0, |group| group.count(Market::OnDemand))
}

impl Stage {
    fn new() -> Self {
        let (world, narrator) = (World::default(), Rc::<RefCell<Narrator>>::default());
        let mut state = world.change();
        state.queue = Some(Vec::new());
        state.stock_usual_types();
        let batch =
            GroupSpec { types: vec![(BATCH_TYPE.into(), None)], ..GroupSpec::new("batch", Shape::Configuration, 2) };
        for spec in [
            GroupSpec::new("web", Shape::Template, 3),
            GroupSpec::new("api", Shape::Mixed(Split::ALL_ON_DEMAND), 3),
            batch,
        ] {
            let (name, replicas) = (spec.name.as_str().into(), Some(spec.desired * PODS_A_NODE));
            let group = state.add_group(spec.tagged("", "no-spot"));
            state.cluster.add_workload(Workload { name, group, replicas, budget: Some(1), ..Workload::default() });
        }
        narrator.borrow_mut().meet(&state);
        let listener = narrator.clone();
        state.witness = Some(Box::new(move |state, happening| listener.borrow_mut().witness(state, happening)));
        drop(state);
        let mut simulation = Simulation::new(world, Some(Settings::DEFAULT));
        simulation.run_for(MINUTE);
        Self { simulation, narrator }
    }

    fn fleet(&mut self) -> anyhow::Result<Vec<GroupStatus>> {
        Ok(self.simulation.daemon().context("the simulated daemon is down")?.overview().groups)
    }

    fn say(&self, group: Option<usize>, voice: Voice, text: String) {
        let state = self.simulation.world.look();
        let group = group.and_then(|group| state.groups.get(group)).map(|group| &group.name);
        self.narrator.borrow_mut().say(&state, group, voice, text);
    }

    fn happen(&mut self, group: Option<usize>, text: String, change: impl FnOnce(&mut State)) {
        self.say(group, Voice::World, text);
        change(&mut self.simulation.world.change());
    }

    fn price_batch_type(&mut self, verb: &str, percent: i64) -> anyhow::Result<()> {
        let instance_type = BATCH_TYPE.into();
        let listed = self.simulation.world.look().catalog.types.get(&instance_type).map(|(_, price)| price.dollars());
        let price =
            listed.and_then(|listed| Price::new(listed * Decimal::new(percent, 2))).context("no price is listed")?;
        self.happen(
            Some(BATCH),
            format!("the spot price of {BATCH_TYPE} {verb} to {percent}% of on-demand"),
            |state| {
                State::ZONES.iter().for_each(|zone| state.set_spot_price(&instance_type, &Zone::from(*zone), price));
            },
        );
        Ok(())
    }

    /// Runs until `reached` holds and the daemon has no node in hand.
    fn settle(&mut self, reached: impl Fn(&State) -> bool) -> anyhow::Result<()> {
        let at_rest = |state: &State| {
            state.records.values().all(|stored| stored.record.as_ref().is_ok_and(|record| !record.has_work()))
                && state.instances().all(|instance| instance.is_counted() && instance.joined.is_some())
        };
        ensure!(self.simulation.run_till(LONGEST_WAIT, |state| reached(state) && at_rest(state)), "it never settled");
        Ok(())
    }

    fn sum_up(&mut self) -> anyhow::Result<()> {
        let groups = self.fleet()?;
        self.narrator.borrow_mut().sum_up(&self.simulation.world.look(), &groups);
        Ok(())
    }
}
