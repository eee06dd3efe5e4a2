//! What an operator does to decide when nodes move, as mishaps for the storms and as scenarios.

use fastrand::Rng;
use minion_manager::{
    model::{InstanceId, Lifecycle, Market, Notice, seconds},
    sim::{Seconds, Shape, State},
};

use crate::{
    fleet::pick,
    run::{Run, SHAPES, brisk_settings},
    scene::{Scene, behind_a_load_balancer, has, nodes, use_spot},
    wish::Wish,
};

impl Run {
    /// With None, the whole cluster.
    pub fn pause(&self, at: Option<usize>, length: Option<Seconds>) {
        let (now, name) = (self.sim.now(), at.map(|at| self.world().groups[at].name.clone()));
        let pause = State::timestamp(now);
        self.world().operator.ask(|requests| requests.pause(name.as_ref(), pause, length.map(seconds), None));
        for group in self.groups().filter(|group| at.is_none_or(|at| at == *group)) {
            self.ask(group, || format!("paused for {length:?}"));
            self.account(group).control.paused_until[usize::from(at.is_some())] =
                length.map_or(Seconds::MAX, |it| now + it);
        }
    }

    /// Ends every pause, and mends damaged requests.
    pub fn resume(&self) {
        for at in self.groups() {
            let (now, name) = (self.sim.now(), self.world().groups[at].name.clone());
            if self.account(at).control.is_paused(now) {
                self.world()
                    .operator
                    .ask(|requests| [None, Some(&name)].into_iter().for_each(|it| requests.resume(it)));
                self.ask(at, || "resumed".into());
                self.account(at).control.paused_until = [now; 2];
            }
        }
    }

    fn damage_requests(&self) {
        self.world().operator.damage_requests();
        for at in self.groups() {
            self.ask(at, || "the requests are damaged".into());
            self.account(at).control.paused_until = [Seconds::MAX; 2];
        }
    }

    fn retry(&self, at: usize) {
        let (now, name) = (State::timestamp(self.sim.now()), self.world().groups[at].name.clone());
        self.ask(at, || "retry".into());
        self.account(at).control.retried_at = Some(self.sim.now());
        self.world().operator.ask(|requests| requests.retry(Some(&name), now));
    }

    /// A daily window of an hour that opens in so many minutes, or with None no window.
    pub fn set_window(&self, at: usize, opens_in: Option<i64>) {
        let open = opens_in.map(|minutes| (self.sim.now() / 60 + minutes) * 60).map(|start| start..start + 3600);
        let clock = |time: Seconds| State::timestamp(time).strftime("%H:%M").to_string();
        let tag = open.as_ref().map(|open| format!("{}-{}", clock(open.start), clock(open.end)));
        self.ask(at, || format!("its window is {tag:?}"));
        self.world().set_tag(at, "/window", tag.as_deref());
        self.account(at).control.set_window(self.sim.now(), open);
    }

    pub fn ask_to_replace(&self, at: usize, id: &InstanceId) {
        self.ask(at, || format!("replace {id}"));
        self.world().operator.ask_to_replace(id.clone());
        self.account(at).control.first_request.get_or_insert(self.sim.now());
        self.account(at).sizes.requests += 1;
    }

    fn set_max_age(&self, at: usize, limited: bool) {
        self.ask(at, || format!("max-age is an hour: {limited}"));
        self.world().set_tag(at, "/max-age", limited.then_some("1h"));
        self.account(at).control.has_max_age = limited;
    }

    /// Requests for replacements stand, so the calm must carry them out.
    pub fn lift_restrictions(&self) {
        self.resume();
        for at in self.groups() {
            if self.account(at).control.has_window() {
                self.set_window(at, None);
            }
            if self.account(at).control.has_max_age {
                self.set_max_age(at, false);
            }
        }
    }
}

pub fn the_operator_steps_in(run: &mut Run, rng: &mut Rng, at: usize) {
    let may_be_damaged = run.account(at).control.paused_until == [Seconds::MAX; 2];
    match rng.u32(0..12) {
        0..=2 if !may_be_damaged => run.pause(rng.bool().then_some(at), pick(rng, &[None, None, Some(25), Some(140)])),
        3 if !may_be_damaged => run.retry(at),
        0..=4 => run.resume(),
        5..=7 => run.set_window(at, pick(rng, &[None, Some(2), Some(4), Some(30), Some(-59), Some(-58)])),
        8 | 9 => {
            let joined = |world: &State| {
                let ids = world.groups[at].instances.iter().map(|instance| instance.id().clone());
                ids.filter(|id| world.cluster.nodes.contains_key(id)).collect::<Vec<_>>()
            };
            let nodes = joined(&run.world());
            rng.choice(&nodes).into_iter().for_each(|id| run.ask_to_replace(at, id));
        }
        10 => run.set_max_age(at, true),
        _ => run.damage_requests(),
    }
}

#[test]
fn a_pause_stops_a_drain_and_resume_finishes_with_the_same_new_node() {
    for spec in SHAPES.into_iter().flat_map(|shape| [nodes(shape, 1), behind_a_load_balancer(nodes(shape, 1))]) {
        let mut scene = Scene::new(spec, use_spot());
        scene.until(|scene| scene.churn().1 > 0);
        scene.pause(None, None);
        scene.wait(3);
        let churn = scene.churn();
        scene.sim.kill(15);
        scene.wait(1800);
        assert!(scene.world().cluster.nodes.values().all(|node| !node.marks.flags.cordoned));
        assert!(scene.churn() == churn && scene.shown(0).contains(&"paused"));
        scene.resume();
        scene.settles();
        assert_eq!((scene.churn().0, scene.fleet()), (churn.0, (1, 0)));
    }
}

#[test]
fn nodes_wait_for_the_window_and_one_under_way_finishes_after_it() {
    let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
    scene.set_window(0, Some(10));
    scene.wait(590);
    assert_eq!((scene.fleet(), scene.shown(0)), ((0, 2), vec!["outside_window"]));
    scene.until(|scene| scene.group(|group| has(group, Lifecycle::Standby)));
    assert!(scene.sim.now() <= 605);
    scene.set_window(0, Some(120));
    scene.wait(1800);
    assert_eq!((scene.fleet(), scene.shown(0)), ((1, 1), vec!["outside_window"]));
}

#[test]
fn a_requested_node_is_replaced_once_despite_the_window_and_not_terminate() {
    for spec in SHAPES.into_iter().flat_map(|shape| [nodes(shape, 3), behind_a_load_balancer(nodes(shape, 3))]) {
        let mut scene = Scene::new(spec, Wish { not_terminate: true, ..use_spot() });
        let chosen = scene.instances().remove(1);
        scene.set_window(0, Some(120));
        scene.ask_to_replace(0, &chosen);
        scene.wait(1800);
        assert_eq!((scene.fleet(), scene.instances().contains(&chosen)), ((1, 2), false));
        assert_eq!(scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. })).len(), 1);
    }
}

#[test]
fn a_retry_or_a_new_image_ends_a_long_back_off_and_a_restart_does_not_repeat_the_retry() {
    let mends: [fn(&Scene); 2] = [|scene| scene.retry(0), |scene| scene.world().publish_image(0)];
    for mend in mends {
        let mut scene = Scene::new(nodes(Shape::Template, 2), use_spot());
        let times = |scene: &Scene| scene.times_of(|notice| matches!(notice, Notice::ReplacementFailed(..))).len();
        let starts = |scene: &Scene| scene.times_of(|notice| matches!(notice, Notice::ReplacementStarted { .. })).len();
        scene.world().groups[0].nodes_join = false;
        (1..=5).for_each(|count| scene.until(|scene| times(scene) >= count));
        scene.wait(120);
        assert_eq!(starts(&scene), 5);
        mend(&scene);
        scene.wait(75);
        assert_eq!(starts(&scene), 6);
        scene.until(|scene| times(scene) == 6);
        scene.sim.kill(1);
        scene.wait(120);
        assert_eq!(starts(&scene), 6);
    }
}

/// The checker's verdict is not asked for: without a kubelet the node's pods never go, so it ends with them.
#[test]
fn our_hook_does_not_hold_a_dead_node_whose_replacement_was_asked_for() {
    let mut run = Run::new(brisk_settings(), false);
    run.add_serving(nodes(Shape::Template, 6), Wish::of(Market::OnDemand));
    run.sim.run_for(30);
    let dead = run.world().groups[0].instances[0].id().clone();
    run.world().cluster.change_workloads(|workload| workload.stuck = true);
    run.world().cluster.change_node(&dead, |node| (node.ready, node.fit_since) = (false, None));
    run.ask_to_replace(0, &dead);
    assert!(run.sim.run_till(300, |world| world.groups[0].instances[0].ending.is_some()));
    run.sim.run_for(20);
    let world = run.sim.world.look();
    assert!(world.groups[0].hooks.ours && world.locate(&dead).is_none());
}
