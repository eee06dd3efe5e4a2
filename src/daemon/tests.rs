//! The leader's loop under trouble, in the simulation.

use std::{cell::RefCell, num::NonZeroU32, rc::Rc, sync::Arc};

use crate::{
    model::{CloudWrite, InstanceId, Lifecycle, Market, Notice, Purchase, Reason, Settings, Split, TAG, Why, seconds},
    sim::{Call, Effect, GroupSpec, Happening, Seconds, Shape, Simulation, State, Trouble, Workload, World},
};

struct Scene {
    sim: Simulation,
    seen: Rc<RefCell<Vec<(Seconds, Happening)>>>,
}

impl Scene {
    /// Groups tagged use-spot whose nodes are in this market, each with two pods a node.
    fn new(groups: &[(&str, Market, u32)]) -> Self {
        let (world, seen) = (World::default(), Rc::<RefCell<Vec<_>>>::default());
        let (mut state, journal) = (world.change(), seen.clone());
        state.stock_usual_types();
        state.queue = Some(Vec::new());
        for &(name, market, size) in groups {
            let mut spec = GroupSpec::new(name, Shape::Template, size).tagged("", "use-spot");
            if market == Market::Spot {
                spec.purchase = Purchase::Spot { max_price: "0.09".parse().ok() };
            }
            let (group, replicas) = (state.add_group(spec), Some(2 * size));
            state.cluster.add_workload(Workload { name: name.into(), group, replicas, ..Workload::default() });
        }
        state.witness = Some(Box::new(move |state, what| journal.borrow_mut().push((state.now, what.clone()))));
        drop(state);
        let settings = Settings { spot_soak_time: seconds(0), ..Settings::DEFAULT };
        Self { sim: Simulation::new(world, Some(settings)), seen }
    }

    fn on_spot(size: u32) -> Self {
        let mut scene = Self::new(&[("nodes", Market::Spot, size)]);
        scene.sim.run_for(200);
        scene
    }

    fn trouble(&self, trouble: Trouble) {
        self.sim.world.change().faults.troubles.push(trouble);
    }

    fn instance(&self, index: usize) -> InstanceId {
        self.sim.world.look().groups[0].instances[index].id().clone()
    }

    fn warn(&self, instance: &InstanceId) -> Seconds {
        self.sim.world.change().warn(instance);
        self.sim.now()
    }

    fn times(&self, is_it: impl Fn(&Happening) -> bool) -> Vec<Seconds> {
        self.seen.borrow().iter().filter(|(_, what)| is_it(what)).map(|(at, _)| *at).collect()
    }

    fn evictions(&self, instance: &InstanceId) -> Vec<Seconds> {
        self.times(|what| matches!(what, Happening::Evicting(from, _) if from == instance))
    }

    fn notes(&self, text: &str) -> usize {
        self.times(|what| matches!(what, Happening::Note(note) if note.contains(text))).len()
    }

    fn is_cordoned(&self, instance: &InstanceId) -> bool {
        self.sim.world.look().cluster.nodes[instance].marks.flags.cordoned
    }

    fn run_till(&mut self, most: Seconds, done: impl Fn(&State) -> bool) {
        let end = self.sim.now() + most;
        while !done(&self.sim.world.look()) {
            assert!(self.sim.now() < end, "it did not happen in time: {:?}", self.sim.world.look().shown);
            self.sim.run_for(1);
        }
    }
}

fn runs_spot(state: &State, group: usize) -> bool {
    state.groups[group].instances.iter().filter(|it| it.is_alive()).all(|instance| instance.market == Market::Spot)
}

fn takes(seconds: Seconds) -> Effect {
    Effect::Takes { least: seconds, most: seconds }
}

#[test]
fn a_warned_node_is_drained_at_once_whatever_aws_does_and_replaced_when_it_answers() {
    for effect in [Effect::Throttled, Effect::Hangs, Effect::Denied, takes(9)] {
        let mut scene = Scene::on_spot(3);
        scene.trouble(Trouble::with_aws(effect).until(280));
        scene.sim.run_for(35);
        let doomed = scene.instance(0);
        let warned = scene.warn(&doomed);
        scene.sim.run_for(1);
        assert_eq!(scene.evictions(&doomed), [warned; 2], "{effect:?}");
        scene.run_till(110, |state| state.groups[0].instances.len() == 4);
        assert_eq!(scene.times(|what| matches!(what, Happening::Told(_, Notice::SpotWarning(_)))), [warned]);
        scene.run_till(60, |state| state.queue.as_ref().is_some_and(Vec::is_empty));
    }
}

#[test]
fn in_a_stream_of_warnings_no_node_waits_for_another() {
    let mut scene = Scene::on_spot(12);
    scene.trouble(Trouble::with_aws(takes(3)));
    scene.trouble(Trouble::new(takes(1), Call::KUBERNETES));
    let doomed: Vec<_> = (0..10).map(|index| scene.instance(index)).collect();
    let mut warned = Vec::new();
    for instance in &doomed {
        warned.push(scene.warn(instance));
        scene.sim.run_for(1);
    }
    scene.sim.run_for(5);
    for (instance, warned) in doomed.iter().zip(warned) {
        assert!(scene.evictions(instance)[0] <= warned + 3);
    }
}

#[test]
fn a_new_leader_that_cannot_read_aws_drains_the_nodes_that_its_records_name_and_no_other() {
    let mut scene = Scene::on_spot(3);
    scene.sim.world.change().set_tag(0, "", Some("no-spot"));
    scene.run_till(90, |state| state.groups[0].instances.len() == 4);
    let stranger = GroupSpec::new("untagged", Shape::Template, 1);
    scene.sim.world.change().add_group(GroupSpec { purchase: Purchase::Spot { max_price: None }, ..stranger });
    scene.trouble(Trouble::with_aws(Effect::Hangs));
    scene.sim.kill(1);
    scene.sim.run_for(2);
    let (ours, theirs) = (scene.instance(2), scene.sim.world.look().groups[1].instances[0].id().clone());
    let warned = scene.warn(&ours);
    scene.warn(&theirs);
    scene.sim.run_for(60);
    assert_eq!(scene.evictions(&ours).first(), Some(&warned));
    assert!(!scene.is_cordoned(&theirs));
}

#[test]
fn a_new_leader_that_cannot_read_aws_finishes_a_drain_from_its_mark() {
    let mut scene = Scene::on_spot(3);
    scene.trouble(Trouble::new(Effect::Throttled, &[Call::Evict]).until(205));
    let doomed = scene.instance(0);
    scene.warn(&doomed);
    scene.run_till(3, |state| state.queue.as_ref().is_some_and(Vec::is_empty));
    scene.trouble(Trouble::with_aws(Effect::Hangs));
    scene.sim.kill(5);
    scene.sim.run_for(9);
    assert_eq!(scene.evictions(&doomed).len(), 2);
}

#[test]
fn a_plan_that_is_older_than_a_warning_leaves_the_node_cordoned() {
    // Whenever the warning comes: before the old node is marked for its replacement, or while it is.
    for delay in 0..40 {
        let mut scene = Scene::on_spot(1);
        scene.trouble(Trouble::new(takes(2), &[Call::Save, Call::Mark, Call::Update]));
        scene.sim.world.change().set_tag(0, "", Some("no-spot"));
        scene.sim.run_for(delay);
        let doomed = scene.instance(0);
        scene.warn(&doomed);
        scene.sim.run_for(6);
        for _ in 0..40 {
            assert!(scene.is_cordoned(&doomed), "warned after {delay} s");
            scene.sim.run_for(1);
        }
    }
}

#[test]
fn a_warning_cuts_no_sequence_of_writes_short() {
    let mut scene = Scene::new(&[("spot", Market::Spot, 2), ("moving", Market::OnDemand, 1)]);
    scene.trouble(Trouble::new(takes(3), Call::AWS_WRITES));
    scene.run_till(10, |state| state.groups[1].hooks.ours);
    scene.warn(&scene.instance(0));
    scene.run_till(7, |state| state.groups[1].launch != state.groups[1].declared);
    let copies = |what: &Happening| matches!(what, Happening::Writing(_, CloudWrite::EnsureCopy(_)));
    assert_eq!(scene.times(copies).len(), 1);
}

#[test]
fn a_warning_stays_on_the_queue_until_a_record_or_a_mark_holds_it() {
    let mut scene = Scene::new(&[("nodes", Market::OnDemand, 2)]);
    scene.run_till(600, |state| {
        state.groups[0].instances.iter().any(|it| it.market == Market::Spot && it.joined.is_some())
    });
    scene.sim.world.change().records.clear();
    scene.trouble(Trouble::new(Effect::Throttled, &[Call::Catalog, Call::Mark]));
    scene.sim.kill(0);
    let doomed = scene.instance(2);
    scene.warn(&doomed);
    scene.sim.run_for(40);
    let world = scene.sim.world.look();
    let recorded = world.records.values().any(|it| it.record.as_ref().is_ok_and(|it| it.warned.contains_key(&doomed)));
    assert!(recorded || world.queue.as_ref().is_some_and(|queue| !queue.is_empty()));
}

#[test]
fn a_read_that_hangs_does_not_cost_the_other_groups_their_writes() {
    let mut scene = Scene::new(&[("hanging", Market::OnDemand, 1), ("healthy", Market::OnDemand, 1)]);
    scene.trouble(Trouble::new(takes(1), &[Call::Groups]));
    scene.trouble(Trouble::new(Effect::Hangs, &[Call::GroupDetails]).in_group("hanging".into()));
    scene.run_till(600, |state| runs_spot(state, 1));
    assert!(scene.sim.world.look().shown[&"hanging".into()].iter().any(|shown| shown.label == "read_failed"));
}

#[test]
fn instances_that_cannot_be_described_in_time_hold_up_only_their_own_group() {
    let mut scene = Scene::new(&[("growing", Market::Spot, 1), ("other", Market::Spot, 1)]);
    scene.sim.run_for(200);
    scene.trouble(Trouble::new(takes(1), &[Call::Groups]));
    scene.trouble(Trouble::new(Effect::Hangs, &[Call::Instances]));
    scene.sim.world.change().set_desired(0, 2);
    scene.sim.world.change().set_tag(1, "", Some("no-spot"));
    scene.run_till(60, |state| state.groups[1].launch != state.groups[1].declared);
}

#[test]
fn a_read_that_is_always_late_still_serves_a_later_pass() {
    let mut scene = Scene::new(&[("nodes", Market::OnDemand, 1)]);
    scene.trouble(Trouble::new(takes(25), &[Call::Prices, Call::Instances]));
    scene.run_till(900, |state| runs_spot(state, 0));
}

#[test]
fn each_pass_has_its_own_time_of_sending_for_as_long_as_that_matters() {
    let mut scene = Scene::new(&[("nodes", Market::OnDemand, 1)]);
    scene.trouble(Trouble::new(takes(2), Call::AWS_WRITES));
    scene.sim.run_for(3);
    let sent = scene.sim.daemon().unwrap().memory.survey.sent[&"nodes".into()].clone();
    let ended = State::timestamp(scene.sim.now());
    assert_eq!(sent.into_iter().collect::<Vec<_>>(), [(State::timestamp(0), ended)]);
    scene.sim.run_for(80);
    assert!(scene.sim.daemon().unwrap().memory.survey.sent.is_empty());
}

#[test]
fn writes_that_we_did_not_see_end_are_taken_to_have_just_been_made() {
    let assumed = |scene: &mut Scene| {
        let history = &scene.sim.daemon().unwrap().snapshot().groups[&"nodes".into()].history;
        [history.unprotected, history.switched]
    };
    let mut scene = Scene::on_spot(1);
    scene.sim.kill(0);
    scene.sim.run_for(50);
    assert_eq!(assumed(&mut scene), [Some(State::timestamp(200)); 2]);

    scene.trouble(Trouble::new(takes(4), &[Call::Copy, Call::Update]));
    scene.sim.world.change().set_tag(0, "", Some("no-spot"));
    scene.run_till(60, |state| state.groups[0].hooks.ours);
    scene.sim.world.change().faults.cancel = 1.0;
    scene.sim.run_for(5);
    scene.sim.world.change().faults.cancel = 0.0;
    scene.sim.run_for(2);
    assert!(assumed(&mut scene)[0] > Some(State::timestamp(250)), "{:?}", scene.seen.borrow());
    scene.run_till(900, |state| !runs_spot(state, 0));
}

#[test]
fn groups_whose_writes_hang_do_not_keep_the_others_from_theirs() {
    let names: Vec<_> = (0..12).map(|number| format!("hanging-{number}")).collect();
    let groups = names.iter().map(String::as_str).chain(["last"]).map(|name| (name, Market::OnDemand, 1));
    let mut scene = Scene::new(&groups.collect::<Vec<_>>());
    for name in &names {
        scene.trouble(Trouble::new(Effect::Hangs, Call::AWS_WRITES).in_group(name.as_str().into()));
    }
    scene.run_till(100, |state| state.groups[12].launch != state.groups[12].declared);
}

#[test]
fn slow_passes_that_all_write_do_not_keep_our_protection_on() {
    let mut scene = Scene::new(&[]);
    let settings = Settings { node_settle_time: seconds(0), ..Settings::DEFAULT };
    scene.sim = Simulation::new(scene.sim.world.clone(), Some(settings));
    let mut world = scene.sim.world.change();
    (world.timings.boot, world.timings.join, world.quirks.standby_can_be_protected) = (1, 3, true);
    let spec = GroupSpec::new("nodes", Shape::Mixed(Split::ALL_ON_DEMAND), 3).tagged("", "use-spot");
    let group = world.add_group(spec);
    let web = Workload { name: "web".into(), group, replicas: Some(30), budget: Some(1), ..Workload::default() };
    world.cluster.add_workload(web);
    drop(world);
    scene.trouble(Trouble::new(takes(2), &[Call::Groups, Call::Protection]));
    let is_protected = |state: &State| state.groups[0].instances.iter().any(|instance| instance.member.protected);
    scene.run_till(60, is_protected);
    scene.run_till(300, |state| state.shown.values().flatten().any(|shown| shown.label == "draining"));
    scene.run_till(45, |state| !is_protected(state));
}

#[test]
fn the_taints_of_a_large_group_do_not_use_up_its_plans() {
    let mut scene = Scene::new(&[("nodes", Market::OnDemand, 80)]);
    scene.trouble(Trouble::new(takes(1), &[Call::Mark]));
    let tainted = |state: &State| state.cluster.nodes.values().filter(|node| node.marks.waiting_taint).count();
    scene.run_till(300, |state| tainted(state) > 0);
    scene.run_till(25, |state| tainted(state) == 79);
    assert_eq!(scene.times(|what| matches!(what, Happening::Told(_, Notice::Waiting(Reason::WriteFailed(_))))), [0; 0]);
}

#[test]
fn after_a_slow_read_of_the_groups_all_of_them_are_still_served() {
    let mut scene = Scene::new(&["a", "b", "c"].map(|name| (name, Market::OnDemand, 1)));
    scene.trouble(Trouble::new(takes(22), &[Call::Groups]));
    scene.run_till(30, |state| state.groups.iter().all(|group| group.launch != group.declared));
}

#[test]
fn while_a_write_is_refused_the_steps_before_it_are_told_once() {
    let mut scene = Scene::new(&[("nodes", Market::OnDemand, 1)]);
    scene.trouble(Trouble::new(Effect::Denied, &[Call::Update]));
    scene.sim.run_for(600);
    let copied = |what: &Happening| matches!(what, Happening::Told(_, Notice::Changed(CloudWrite::EnsureCopy(_))));
    let refused = |what: &Happening| matches!(what, Happening::Told(_, Notice::Waiting(Reason::WriteFailed(_))));
    assert_eq!((scene.times(copied).len(), scene.times(refused).len()), (1, 1));
    assert!(scene.times(|what| matches!(what, Happening::Writing(..))).len() < 15);
}

#[test]
fn groups_that_cannot_be_read_all_wait_for_that_and_it_is_told_once() {
    let mut scene = Scene::on_spot(1);
    scene.trouble(Trouble::with_aws(Effect::Throttled).until(600));
    scene.sim.run_for(390);
    let waits = scene.sim.daemon().unwrap().waits(&"nodes".into());
    assert!(matches!(&waits[..], [wait] if wait.why.label() == "read_failed" && wait.since <= State::timestamp(230)));
    assert_eq!(scene.notes("cannot be read"), 1);
    scene.sim.run_for(20);
    assert_eq!(scene.sim.daemon().unwrap().waits(&"nodes".into()), []);
}

#[test]
fn a_daemon_without_a_group_suggests_the_cluster_that_the_tagged_ones_name() {
    let mut scene = Scene::new(&[("nodes", Market::Spot, 1)]);
    let tags = [(TAG.into(), "use-spot".into()), ("KubernetesCluster".into(), "prod.example.org".into())];
    scene.sim.world.change().groups[0].tags = Arc::new(tags.into());
    scene.sim.kill(10);
    scene.sim.run_for(600);
    assert_eq!(scene.notes("belong to prod.example.org, so check --cluster-name"), 1);
}

#[test]
fn when_many_groups_have_work_each_gets_its_turn_and_a_warned_one_goes_first() {
    let names: Vec<_> = (0..40).map(|number| format!("nodes-{number}")).collect();
    let mut groups = vec![("z-warned", Market::Spot, 2)];
    groups.extend(names.iter().map(|name| (name.as_str(), Market::OnDemand, 1)));
    let mut scene = Scene::new(&groups);
    scene.sim.aws_calls_per_second = NonZeroU32::new(3).unwrap();
    scene.trouble(Trouble::with_aws(takes(1)));
    scene.sim.run_for(20);
    let waiting = |state: &State| state.shown.values().flatten().filter(|it| it.wait.why == Why::AwaitingTurn).count();
    assert!(waiting(&scene.sim.world.look()) >= 25);
    scene.warn(&scene.instance(0));
    scene.run_till(25, |state| state.groups[0].instances[0].member.lifecycle != Lifecycle::InService);
    scene.run_till(3600, |state| (1..=40).all(|group| runs_spot(state, group)));
}
