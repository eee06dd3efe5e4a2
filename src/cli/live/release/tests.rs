use std::slice;

use super::*;
use crate::{
    cli::live::scene,
    model::{Market, Split},
    sim::{CLUSTER, Shape, Simulation, World},
};

const HOUR: i64 = 3600;
const PLAIN_GROUPS: [(&str, Shape); 2] = [("batch", Shape::Configuration), ("web", Shape::Template)];

fn job(world: &World, named: &[GroupName]) -> Job<World, World, World> {
    Job::new(scene::reconciler(world), Simulation::finish(choose(world, world, CLUSTER, named)).unwrap())
}

fn refusals(world: &World, daemon_leads: bool) -> Vec<Option<Refusal>> {
    let groups = Simulation::finish(job(world, &[]).survey(&[], daemon_leads)).unwrap();
    groups.into_iter().map(|group| group.refusal).collect()
}

fn release(world: &World, named: &[GroupName]) {
    try_release(world, named).unwrap();
}

fn try_release(world: &World, named: &[GroupName]) -> anyhow::Result<()> {
    carry_out(world, job(world, named))
}

fn carry_out(world: &World, mut job: Job<World, World, World>) -> anyhow::Result<()> {
    for _ in 0..60 {
        if Simulation::finish(job.step())?.is_none() {
            return Ok(());
        }
        scene::wait(world, 1);
    }
    panic!("not finished: {}", job.hindrances());
}

fn assert_nothing_is_left(world: &World) {
    assert_eq!(Simulation::finish(world.copies()), Ok(Vec::new()));
    let state = world.look();
    assert!(state.records.is_empty());
    assert!(state.groups.iter().all(|group| group.launch == group.declared && !group.hooks.ours));
    assert!(state.cluster.nodes.values().all(|node| node.marks.claim.is_none()));
}

#[test]
fn all_gives_every_group_back_and_keeps_its_nodes() {
    let world = scene::world(&PLAIN_GROUPS);
    scene::run_daemon(&world, HOUR);
    world.change().set_tag(0, "", None);
    scene::wait(&world, 1);
    release(&world, &[]);
    assert_nothing_is_left(&world);
    assert!(world.look().groups.iter().all(|group| group.count(Market::Spot) == 2));
}

#[test]
fn a_preview_lists_what_would_go_and_writes_nothing() {
    let world = scene::world(&PLAIN_GROUPS);
    scene::run_daemon(&world, HOUR);
    let ours = || (Simulation::finish(world.copies()).unwrap(), world.look().records.clone());
    let (copies, records) = ours();
    let groups = Simulation::finish(job(&world, &["web".into()]).survey(&copies, false)).unwrap();
    let page = Page::of(|page| groups.iter().for_each(|group| group.write(page)));
    for words in ["launch template web ($Latest)", "the copy", "the drain hook", "its record", "until the tag"] {
        assert_eq!(page.matches(words).count(), 1, "{words} in {page}");
    }
    assert_eq!(ours(), (copies, records));
}

#[test]
fn a_named_group_is_the_only_one_touched() {
    let world = scene::world(&PLAIN_GROUPS);
    scene::run_daemon(&world, HOUR);
    let name = "web".into();
    release(&world, slice::from_ref(&name));
    let state = world.look();
    assert_eq!(state.groups.iter().map(|group| group.launch == group.declared).collect_vec(), [false, true]);
    assert_eq!(state.records.keys().map(GroupName::as_str).collect_vec(), ["batch"]);
}

#[test]
fn all_with_nothing_of_ours_manages_nothing() {
    let world = scene::world(&PLAIN_GROUPS);
    release(&world, &[]);
    assert_nothing_is_left(&world);
}

#[test]
fn a_group_whose_record_is_lost_is_found_by_its_copy() {
    let world = scene::world(&PLAIN_GROUPS);
    scene::run_daemon(&world, HOUR);
    world.change().records.clear();
    release(&world, &[]);
    assert_nothing_is_left(&world);
}

#[test]
fn a_replacement_under_way_is_undone_unless_a_daemon_leads() {
    let world = scene::world(&[("web", Shape::Template)]);
    scene::run_daemon(&world, 60);
    assert_eq!(refusals(&world, true), [Some(Refusal::StillTagged)]);
    world.change().set_tag(0, "", None);
    scene::wait(&world, 1);
    assert_eq!(refusals(&world, true), [Some(Refusal::Busy)]);
    assert_eq!(refusals(&world, false), [None]);
    release(&world, &[]);
    assert_nothing_is_left(&world);
}

#[test]
fn a_split_that_would_cost_nodes_is_refused() {
    let world = scene::world(&[("api", Shape::Mixed(Split::ALL_ON_DEMAND))]);
    scene::run_daemon(&world, HOUR);
    assert_eq!(refusals(&world, false), [Some(Refusal::SplitCostsNodes(Split::ALL_ON_DEMAND))]);
    world.change().set_tag(0, "", Some("no-spot"));
    scene::run_daemon(&world, HOUR);
    release(&world, &[]);
    assert_nothing_is_left(&world);
}

#[test]
fn a_split_that_would_cost_nodes_after_the_undo_is_refused_before_it() {
    let world = scene::world(&[("api", Shape::Mixed(Split::ALL_ON_DEMAND))]);
    scene::run_daemon(&world, 60);
    let [group] = &Simulation::finish(job(&world, &[]).survey(&[], false)).unwrap()[..] else { panic!() };
    assert_eq!(group.refusal, Some(Refusal::SplitCostsNodes(Split::ALL_ON_DEMAND)));
    let page = Page::of(|page| group.write(page));
    assert!(page.contains("the replacement of") && page.contains("desired by 1,"), "{page}");
}

#[test]
fn a_refusal_that_comes_late_holds_no_other_group_up() {
    let world = scene::world(&[("api", Shape::Mixed(Split::ALL_ON_DEMAND)), ("web", Shape::Template)]);
    scene::run_daemon(&world, 60);
    let error = try_release(&world, &[]).unwrap_err().to_string();
    assert!(error.starts_with("not released: api: restoring the original") && error.contains("no-spot"), "{error}");
    let state = world.look();
    assert_eq!(state.records.keys().map(GroupName::as_str).collect_vec(), ["api"]);
    assert!(!state.records.values().any(|stored| stored.record.as_ref().unwrap().has_work()));
}

#[test]
fn a_missing_right_ends_it_at_once_and_does_not_slow_the_next_try() {
    let world = scene::world(&[("web", Shape::Template)]);
    scene::run_daemon(&world, HOUR);
    world.change().faults.aws_writes_denied = true;
    assert_eq!(try_release(&world, &[]).unwrap_err().to_string(), "not released: web: the right to write is missing");
    world.change().faults.aws_writes_denied = false;
    release(&world, &[]);
    assert_nothing_is_left(&world);
}

#[test]
fn all_takes_the_hook_off_a_mixed_group_whose_record_is_lost() {
    let world = scene::world(&[("api", Shape::Mixed(Split::ALL_ON_DEMAND))]);
    scene::run_daemon(&world, HOUR);
    world.change().records.clear();
    assert!(world.look().groups[0].hooks.ours);
    release(&world, &[]);
    assert!(!world.look().groups[0].hooks.ours);
}

#[test]
fn another_clusters_api_server_is_refused() {
    let world = scene::world(&[("web", Shape::Template)]);
    scene::run_daemon(&world, HOUR);
    world.change().records.clear();
    world.change().cluster.nodes = Default::default();
    assert_eq!(refusals(&world, false), [Some(Refusal::OtherCluster)]);
}

#[test]
fn keeping_the_split_gives_a_mixed_group_back_with_no_daemon_and_costs_no_node() {
    let world = scene::world(&[("api", Shape::Mixed(Split::ALL_ON_DEMAND))]);
    scene::run_daemon(&world, HOUR);
    assert!(try_release(&world, &[]).unwrap_err().to_string().contains("--keep-split"));
    let mut reconciler = scene::reconciler(&world);
    reconciler.memory.survey.keep_split = true;
    carry_out(&world, Job::new(reconciler, ["api".into()].into())).unwrap();
    scene::wait(&world, HOUR);
    let state = world.look();
    assert!(state.records.is_empty() && !state.groups[0].hooks.ours);
    assert_eq!(state.groups[0].count(Market::Spot), 2);
}

#[test]
fn a_preview_does_not_promise_the_split_that_it_will_not_restore() {
    let world = scene::world(&[("api", Shape::Mixed(Split::ALL_ON_DEMAND))]);
    scene::run_daemon(&world, HOUR);
    let mut reconciler = scene::reconciler(&world);
    reconciler.memory.survey.keep_split = true;
    let groups = Simulation::finish(Job::new(reconciler, ["api".into()].into()).survey(&[], false)).unwrap();
    let page = Page::of(|page| groups[0].write(page));
    assert!(page.contains("its on-demand share; the original, on-demand base 0 and 100% above it"), "{page}");
    assert!(!page.contains("restore"), "{page}");
}
