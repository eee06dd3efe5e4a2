//! The calm after the storm: the faults end and the others tidy up. Then the wish must be reached, and stay reached.

use fastrand::Rng;
use minion_manager::{
    model::{Lifecycle, Market},
    sim::{Effect, Instance, Room, Seconds, State},
};

use crate::{
    commitments, ending,
    excuse::{BLIND_SPOT, Excuse, REACTION},
    fleet::chance,
    rules::Case,
    run::Run,
    stand_ins,
    wish::Wish,
    workloads,
};

/// Several times the longest hold and back-off together.
const PATIENCE: Seconds = 4 * 3600;

/// Long enough for every reaction of AWS's and for two passes of the daemon's.
const QUIET: Seconds = 100;

/// One for each group. A daemon that keeps making work for the operator must fail.
const MOST_CLEARINGS: usize = 3;

pub fn settle(run: &mut Run, rng: &mut Rng) {
    let cheap = chance(rng, 88);
    for at in run.groups() {
        let wish = run.account(at).wish().clone();
        let retagged = wish.market.is_none() && (rng.bool() || run.account(at).control_plane);
        let calm = Wish {
            misspelt: false,
            // Spot that is dear for every type is still cheap in a type that is cheaper than the owner's.
            auto: wish.auto && cheap,
            market: if retagged { Some(Market::Spot) } else { wish.market },
            not_terminate: wish.not_terminate && rng.bool(),
            ..wish.clone()
        };
        if calm != wish {
            run.set_wish(at, calm);
        }
    }
    calm_down(run, cheap);
}

pub fn calm_down(run: &mut Run, cheap: bool) {
    run.lift_restrictions();
    clear_the_sky(run, cheap);
    workloads::relent(run);
    run.groups().for_each(|at| clear_the_group(run, at));
    commitments::end(run);
    reach_and_stay(run, cheap);
}

/// Runs until every group is as wished, and objects if that never comes or does not last.
pub fn reach_and_stay(run: &mut Run, cheap: bool) {
    // The daemon must first have seen the last of the storm: it may be down, and reads prices once a minute.
    let hindered_at = run.checker().ledger.hindered_at;
    let seen_at = hindered_at.max(run.sim.now()) + REACTION + 35;
    run.checker().ledger.calm = Some((run.sim.now(), cheap));
    run.sim.run_until(seen_at);
    for at in run.groups() {
        if needs_its_owner(run, at) {
            run.owner_applies(at);
            run.sim.run_for(QUIET);
        }
    }
    let reach_wish = |run: &mut Run| reach(run, |run| ending::flaw(run, cheap), "the wish is never reached");
    if !outlast_obstructions(run, cheap) || !reach_wish(run) {
        return;
    }
    // What an operator has just cleared is a change, which the daemon may answer.
    for _ in 0..MOST_CLEARINGS {
        if run.groups().all(|at| run.sim.now() - run.account(at).touched_at() >= REACTION) {
            break;
        }
        run.sim.run_for(REACTION);
        if !reach_wish(run) {
            return;
        }
    }
    // A last write may be repeated while reads lag behind it.
    run.sim.run_for(12);
    run.checker().ledger.settled = true;
    run.sim.run_for(QUIET);
    if let Some(flaw) = ending::flaw(run, cheap) {
        run.checker().object(run.sim.now(), &format!("the wish does not stay reached: {flaw}"));
    }
    run.checker().ledger.settled = false;
}

/// Promise 6: the other groups reach their wish while one group's calls still fail. A control plane is one whole.
fn outlast_obstructions(run: &mut Run, cheap: bool) -> bool {
    if run.world().faults.troubles.iter().all(|trouble| trouble.group.is_none()) {
        return true;
    }
    let is_free = |at: &usize| run.account(*at).obstructed_until < run.sim.now() && !run.account(*at).control_plane;
    let free: Vec<_> = run.groups().filter(is_free).collect();
    let flaw = |run: &Run| free.iter().find_map(|at| ending::flaw_of_group(run, *at, cheap));
    let reached = reach(run, flaw, "promise 6: one group's trouble stops another");
    run.end_obstructions();
    let tried_again_at = run.groups().map(|at| run.account(at).obstructed_until).max().unwrap_or(0);
    run.sim.run_until(tried_again_at + REACTION);
    reached
}

/// Returns whether the last flaw went in time.
fn reach(run: &mut Run, flaw: impl Fn(&Run) -> Option<String>, complaint: &str) -> bool {
    let (since, mut has_applied) = (run.sim.now(), vec![false; run.groups().len()]);
    while let Some(flaw) = flaw(run) {
        if run.violation().is_some() || run.sim.now() - since > PATIENCE {
            run.checker().object(run.sim.now(), &format!("{complaint}: {flaw}"));
            return false;
        }
        let is_stuck = run.sim.now() - since >= 1800;
        run.sim.run_for(if is_stuck { 300 } else { 20 });
        for at in run.groups() {
            // The daemon cannot see a run of their tool that changed nothing, or that met a write of its own.
            if is_stuck && !std::mem::replace(&mut has_applied[at], true) && needs_its_owner(run, at) {
                run.owner_applies(at);
            }
            clear_what_a_lost_record_left(run, at);
            serve_pending_pods(run, at);
        }
    }
    true
}

/// Only the owner's tool can still tell the daemon what their launch settings are.
fn needs_its_owner(run: &Run, at: usize) -> bool {
    let overwritten = std::mem::take(&mut run.account(at).source_overwritten);
    let (world, checker) = (run.sim.world.look(), run.checker());
    let case = Case::new(&world, &checker.ledger, at);
    let forgotten = case.account.record_lost_at.is_some() && case.group.launch.mixed().is_some();
    case.excuse(Excuse::SourceOverwritten, overwritten) || case.excuse(Excuse::RecordLost, forgotten)
}

fn clear_the_sky(run: &Run, cheap: bool) {
    for at in run.groups() {
        if run.account(at).record_unreadable {
            run.harm_record(at, None);
        }
    }
    let mut world = run.world();
    world.note(|| format!("the calm begins; spot is cheap: {cheap}"));
    let faults = &mut world.faults;
    [faults.throttle, faults.lose_reply, faults.crash, faults.hang, faults.cancel] = [0.0; 5];
    faults.troubles.retain(|trouble| trouble.group.is_some() || matches!(trouble.effect, Effect::Takes { .. }));
    (faults.api_server_down_until, faults.prices_unreachable) = (0, false);
    State::ZONES.iter().for_each(|zone| world.set_room(&(*zone).into(), Room::Unlimited));
    let at_min = world.groups.iter().any(|group| group.desired == group.min);
    let refused = std::mem::take(&mut world.quirks.standby_needs_room) && at_min;
    run.checker().ledger.excuses.grant(Excuse::StandbyRefusedAtMin, refused);
    world.quirks.standby_fills_split = false;
    stand_ins::clear_the_pools(&mut world);
    world.set_spot_percent(if cheap { 35 } else { 93 });
    world.cluster.change_workloads(|workload| {
        (workload.pinned, workload.stuck, workload.zone) = (false, false, None);
        workload.budget = workload.budget.map(|budget| budget.max(1));
    });
}

/// The others take their own marks off, and replace the instances that never joined and are not the daemon's to replace.
fn clear_the_group(run: &Run, at: usize) {
    let (cordoned, protected, in_standby) = {
        let account = &mut *run.account(at);
        (account.cordoned.clone(), std::mem::take(&mut account.protected), std::mem::take(&mut account.in_standby))
    };
    // With two of a control plane's instances missing from the cluster, only a person can tell which may go.
    let lacks_quorum = run.account(at).control_plane && run.world().instances().filter(|it| !it.joins).count() > 1;
    let may_terminate = !run.account(at).wish().stops_replacements() && !lacks_quorum;
    // With the record went what the owner's settings were, and so whose instance it is, unless a copy launched it.
    let is_forgotten = |instance: &Instance| {
        let is_from_copy = instance.member.source.as_ref().is_some_and(|it| it.name().starts_with("minion-manager-"));
        let is_lost_since_launch = run.account(at).has_lost_record_since(instance.launched - BLIND_SPOT);
        let is_lost = run.account(at).owners_settings_lost || (is_lost_since_launch && !is_from_copy);
        run.checker().ledger.excuses.grant(Excuse::RecordLost, is_lost)
    };
    let is_stray = |it: &&Instance| !(it.joins || (it.is_ours && may_terminate && !is_forgotten(it)));
    let mut world = run.world();
    let group = &mut world.groups[at];
    (group.nodes_join, group.refreshing, group.traits.launch_suspended, group.rebalances_zones) =
        (true, false, false, false);
    (group.ours_launch, group.ours_join) = (true, true);
    group.instances.iter_mut().for_each(|instance| instance.member.protected &= !protected.contains_key(instance.id()));
    let strays: Vec<_> = group.instances.iter().filter(is_stray).map(|instance| instance.id().clone()).collect();
    strays.iter().for_each(|id| world.kill_instance(id));
    in_standby.keys().for_each(|id| world.remove(id));
    for id in &cordoned {
        if world
            .instances()
            .any(|instance| instance.id() == id && instance.ending.is_none() && instance.warned.is_none())
        {
            world.cluster.change_node(id, |node| node.marks.flags.cordoned = false);
            run.account(at).cordoned.remove(id);
        }
    }
    drop(world);
    run.touch(at, || "the others take their marks off".into());
}

/// cluster-autoscaler does not leave a group at zero while pods need it.
fn serve_pending_pods(run: &Run, at: usize) {
    let is_needed = {
        let world = run.sim.world.look();
        let group = &world.groups[at];
        group.desired == 0 && group.max > 0 && group.instances.iter().any(|i| world.cluster.pods_on(i.id()) > 0)
    };
    run.autoscaler_adds(at, is_needed.into());
}

/// Protection and standby that nothing explains are reported and left, for an operator to clear.
fn clear_what_a_lost_record_left(run: &Run, at: usize) {
    let orphans = run.account(at).orphans.clone();
    for id in &orphans {
        let Some((_, index)) = run.sim.world.look().locate(id) else { continue };
        let member = run.sim.world.look().groups[at].instances[index].member.clone();
        let (explains_protection, explains_standby) = ending::record_explains(&run.sim.world.look(), at, id);
        let (unprotect, remove) =
            (member.protected && !explains_protection, member.lifecycle == Lifecycle::Standby && !explains_standby);
        if run.checker().ledger.excuses.grant(Excuse::RecordLost, unprotect || remove) {
            run.touch(at, || format!("an operator clears what the lost record left on {id}"));
            run.world().groups[at].instances[index].member.protected &= !unprotect;
            if remove {
                run.world().remove(id);
            }
        }
    }
}
