//! Taking a replacement back, without ever letting AWS pick a node to scale in.
//!
//! `ExitStandby` raises desired, so the undo has two halves: the old node returns, and then, with every node protected,
//! desired goes down again. A new node that is then spare is drained and terminated like any other.

use super::{growth, next::Next};
use crate::{
    model::{Blocker, Cause, CloudWrite, Lifecycle, News, Notice, Reason, Setback, Streak, Why, some_of},
    plan::{
        admission::{Gate, no_refresh},
        effects::{Effects, Shift, Write},
        room,
        safeguards::Obstruction,
        situation::Situation,
        state::{Discard, Job, Lower, Memo, Stage, Undo},
        view::{Instance, View},
        workloads::blocks::Sequel,
    },
};

/// Ends a job that has left nothing to take back.
pub fn abandon(gate: &Gate<'_>, job: &Job, setback: Setback) -> Next {
    Next::Done(tell(gate, job, setback))
}

pub fn give_up_on_blocker(gate: &Gate<'_>, job: Job, old: Instance<'_>, blocker: Blocker) -> Next {
    give_up(gate, job, Setback::Blocked(blocker.clone())).with(Reason::NodeBlocked(old.name(), blocker))
}

/// Whether the new node is now to be retired for it. Another job's new node may yet give the pods a home.
pub fn is_due(at: Situation<'_>, obstruction: &Obstruction, is_overdue: bool) -> bool {
    match obstruction.sequel {
        Sequel::Keep => false,
        Sequel::RetireLater => is_overdue,
        Sequel::Retire => is_overdue || at.state.jobs.len() == 1,
    }
}

pub fn give_up_on_workloads(gate: &Gate<'_>, job: Job, obstruction: Obstruction) -> Next {
    let news = match obstruction.why.clone() {
        Why::Obstructed(node, obstacle) => News::ReplacementBlocked(node, obstacle),
        why => {
            let notice = Notice::ReplacementFailed(job.subject(), Setback::JoinTimeout);
            News::Explained { notice, detail: why.to_string() }
        }
    };
    let told = back_off(gate.at, &job).and(news).and(obstruction.explain_and_learn());
    take_back(gate.at, job, false, told)
}

pub fn give_up(gate: &Gate<'_>, job: Job, setback: Setback) -> Next {
    let keeps_new_node = setback == Setback::Stopped && !job.new.is_empty();
    let told = tell(gate, &job, setback);
    take_back(gate.at, job, keeps_new_node, told)
}

fn take_back(at: Situation<'_>, job: Job, keeps_new_node: bool, told: Effects) -> Next {
    let view = at.view;
    if job.is_surge() && at.another_is_resizing(Some(&job)) {
        return wait(view, job);
    }
    match job.stage {
        Stage::TerminateFirst(_) => Next::done(),
        Stage::Surge(_) if keeps_new_node => Next::Done(growth::stay_larger(at, &job)),
        Stage::Surge(_) => {
            // The next pass first assigns it whatever its increase has drawn, of either market.
            let increase = if at.capacity.increase_stands(&job) { job.weight } else { 0 };
            let stage = lowering(view, &job, view.group.desired.saturating_sub(increase));
            wait(view, job.enter(stage, view.now))
        }
        stage @ (Stage::Standby(_) | Stage::Discard(_)) => Next::go(view, job, stage.undoing(Undo::Preparing)),
    }
    .with(told)
}

pub fn tell(gate: &Gate<'_>, job: &Job, setback: Setback) -> Effects {
    let is_failure = matches!(setback, Setback::JoinTimeout | Setback::Blocked(_) | Setback::Refused);
    let detail = match setback {
        Setback::Stopped => gate.mode.stop().map(String::from),
        Setback::JoinTimeout => Some(what_came(gate.at, job)),
        _ => None,
    };
    let notice = Notice::ReplacementFailed(job.subject(), setback);
    let news = match detail {
        Some(detail) => News::Explained { notice, detail },
        None => notice.into(),
    };
    Effects::of(is_failure.then(|| back_off(gate.at, job).and(Memo::LastFailure(news.to_string())))).and(news)
}

fn what_came(at: Situation<'_>, job: &Job) -> String {
    let describe = |new: Instance<'_>| match new.node {
        None => format!("{} never joined the cluster", new.id()),
        Some(node) if !node.ready => format!("{} joined as {}, but is not Ready", new.id(), node.name),
        Some(node) if !new.is_serving() => format!("{} is Ready as {}, but cannot take pods", new.id(), node.name),
        Some(node) => format!("{} is usable as {}, but the rest of the group is not", new.id(), node.name),
    };
    if job.new.is_empty() {
        "no new instance was launched".into()
    } else {
        some_of(at.capacity.new_nodes(job).map(describe))
    }
}

/// The group waits before its next replacement, and this node then waits behind the others.
pub fn back_off(at: Situation<'_>, job: &Job) -> Effects {
    let others = at.state.passed_over.iter().filter(|id| **id != job.old && at.view.fleet.staying(id).is_some());
    Effects::of(Memo::Failures(Some(Streak::extended(at.state.failures, at.view.now))))
        .and(Memo::PassedOver(others.chain([&job.old]).cloned().collect()))
}

fn wait(view: &View<'_>, job: Job) -> Next {
    let reason = Reason::Undoing(job.subject());
    Next::wait(view, job, reason)
}

fn lowering(view: &View<'_>, job: &Job, to: u32) -> Stage {
    job.stage.undoing(Undo::LoweringDesired(Lower { from: view.group.desired, to, sent: None }))
}

/// `before` is desired as it was when `ExitStandby` was last sent.
pub fn exiting_standby(gate: &Gate<'_>, job: Job, old: Instance<'_>, before: Option<u32>) -> Next {
    let (at, view) = (gate.at, gate.at.view);
    match before {
        _ if !old.is_counted() => send_exit(at, job, old),
        // Its standby may have been sent and not show yet.
        None if !view.is_past_read_lag(job.entered) => wait(view, job),
        None => Next::done(),
        Some(_) if gate.mode.stops(view, &job) && job.leaves_a_spare() => Next::Done(growth::stay_larger(at, &job)),
        Some(before) => {
            // If somebody else has written desired, it stands.
            let is_ours = view.group.desired == before.saturating_add(job.weight);
            let stage = lowering(view, &job, if is_ours { before } else { view.group.desired });
            Next::go(view, job, stage)
        }
    }
}

/// `ExitStandby` raised desired, and it stays raised if the old node then dies, so lower it. If AWS refused the call,
/// the increase is somebody else's.
pub fn after_loss(view: &View<'_>, job: Job, before: u32) -> Next {
    if view.group.desired != before.saturating_add(job.weight) || view.survey.refused_exits.contains(&view.group.name) {
        return Next::done();
    }
    let stage = lowering(view, &job, before);
    Next::go(view, job, stage)
}

fn send_exit(at: Situation<'_>, job: Job, old: Instance<'_>) -> Next {
    let (view, fleet) = (at.view, &at.view.fleet);
    let can_exit = old.is(Lifecycle::Standby) && !old.is_dead() && !old.warned && !view.group.traits.launch_suspended;
    let split_cannot_follow = view.split_is_unknown() || at.split_awaits_a_departure();
    if !can_exit || split_cannot_follow || at.another_is_resizing(Some(&job)) || !at.pending.standby.is_empty() {
        return wait(view, job);
    }
    // The split must follow at once, and AWS may refuse that during an instance refresh.
    if view.has_split()
        && let Err(refusal) = no_refresh(view)
    {
        return wait(view, job).with(refusal.explain_for_group());
    }
    // By itself: should AWS refuse to protect an instance in standby, it is protected once it is back.
    let protection = (!at.is_protected(old)).then(|| {
        Effects::of(Memo::AlsoProtected(job.old.clone(), view.now))
            .and(Write::alone(CloudWrite::Protect(vec![job.old.clone()])))
    });
    // With a surplus, AWS would scale it in as it returns.
    let is_exposed =
        job.stage.undo() == Some(Undo::Preparing) && protection.is_some() && old.weight() <= fleet.surplus();
    if is_exposed && view.now < job.deadline(view.settings) {
        return wait(view, job).with(protection);
    }
    // A scale-in that is already due is the owner's, and not ours to hold up.
    let scale_in_is_due = fleet.counted().any(|instance| instance.weight() <= fleet.surplus());
    let exit = room::under_max(at, view.group.desired + job.weight)
        .and((!scale_in_is_due).then(|| room::expect_overshoot(at)))
        .and(Write::NeedsProtection)
        .and(Write::Shift(Shift::ExitStandby(job.old.clone())));
    let stage = job.stage.undoing(Undo::ExitingStandby { desired_before: view.group.desired, sent: view.now });
    wait(view, Job { stage, ..job }).with(protection).with(exit)
}

pub fn lowering_desired(at: Situation<'_>, job: Job, lower: Lower) -> Next {
    let (view, fleet, job) = (at.view, &at.view.fleet, with_latecomers(at, job, lower));
    let keeps_others = lower.to.max(at.capacity.lowest_desired(&at.state.jobs, &job));
    // The group never ends larger than it began. If that leaves another node spare, we retire it ourselves.
    let to = keeps_others.min(lower.to.max(job.desired).max(view.group.min));
    let overshoot = (to < keeps_others).then_some(Memo::Overshoot(Some(at.capacity.owners_desired)));
    if view.group.desired != lower.from || to >= lower.from {
        return Next::Done(retire_spares(at, &job));
    }
    // A pending instance cannot be protected, and may be a node by the time that AWS picks it.
    let is_exposed = (at.capacity.new_nodes(&job).chain(fleet.get(&job.old)))
        .any(|instance| instance.is(Lifecycle::Pending) && !instance.member.protected);
    let split_cannot_follow =
        (view.group.launch.mixed().is_some() && fleet.unlisted.is_some()) || at.split_awaits_a_departure();
    if lower.sent.is_some_and(|sent| !view.is_past_read_lag(sent)) {
        wait(view, job).with(Write::DesiredUnseen)
    } else if (is_exposed || split_cannot_follow) && view.now < job.deadline(view.settings) {
        wait(view, job)
    } else {
        let stage = job.stage.undoing(Undo::LoweringDesired(Lower { sent: Some(view.now), ..lower }));
        wait(view, Job { stage, ..job }).with(room::expect_overshoot(at)).with(overshoot).with(Write::Desired(to))
    }
    .with(Write::NeedsProtection)
}

/// An instance that has booted may get pods before AWS gets round to taking it back, so we retire it ourselves.
fn with_latecomers(at: Situation<'_>, mut job: Job, lower: Lower) -> Job {
    let room = at.view.fleet.capacity.saturating_sub(lower.to).min(lower.from.saturating_sub(lower.to));
    let is_latecomer = |it: &Instance<'_>| it.node.is_none() && it.is(Lifecycle::InService) && it.weight() <= room;
    let latecomers = at.unassigned().filter(is_latecomer).filter(|it| !job.new.contains(it.id()));
    job.new.splice(..0, latecomers.map(|it| it.id().clone()).collect::<Vec<_>>());
    job
}

fn retire_spares(at: Situation<'_>, job: &Job) -> Effects {
    // AWS takes back by itself whatever has slipped in unprotected.
    let is_exposed = |it: &Instance<'_>| !it.member.protected && !at.state.protected.contains_key(it.id());
    let slipped_in = at.unassigned().filter(|it| is_exposed(it) && !job.new.contains(it.id())).map(|it| it.weight());
    let mut surplus = slipped_in.fold(at.view.fleet.surplus(), |left, weight| left.checked_sub(weight).unwrap_or(left));
    let mut effects = Effects::none();
    for new in at.capacity.new_nodes(job) {
        if new.weight() <= surplus {
            surplus -= new.weight();
            let stage = Stage::Discard(Discard::Entering { sent: at.view.now });
            // What a request has launched may also be removed under not-terminate.
            let cause = if job.cause == Cause::Requested { job.cause } else { Cause::Spare };
            effects.add(at.adopt(at.new_job(new, stage, cause, job.market, job.aim)));
        } else {
            // It fills another job's shortfall, which must be able to claim it.
            effects.add(Memo::Unassigned(new.id().clone()));
        }
    }
    effects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{
        fixture::{NOW, Scene, at, awaiting, job, mixed, writes},
        state::{Standby, Surge},
    };

    #[test]
    fn after_a_refused_return_a_higher_desired_is_not_ours_to_lower() {
        let stage = Stage::Standby(Standby::Undoing(Undo::ExitingStandby { desired_before: 1, sent: at(0) }));
        for was_refused in [false, true] {
            let mut scene =
                Scene::new(2, "b x:spot").on_our_spot_copy().with_job(Job { stage, ..awaiting("a", &[], 1) });
            scene.survey.refused_exits.extend(was_refused.then(|| "nodes".into()));
            assert_eq!(writes(&scene.decide()).contains(&"set desired to 1".into()), !was_refused);
        }
    }

    #[test]
    fn a_spare_that_one_undo_leaves_is_not_forgotten_when_another_lowers_desired_too() {
        let lowering = Stage::Surge(Surge::LoweringDesired(Lower { from: 3, to: 2, sent: None }));
        let scene = Scene::new(3, "a b c:spot:booting").on_our_spot_copy();
        let scene = scene.with_job(Job { stage: lowering, ..awaiting("a", &[], 1) });
        let scene = scene.with_job(Job { stage: Stage::Surge(Surge::AwaitingNew), ..awaiting("b", &["c"], 1) });
        assert_eq!(scene.next_state().overshoot, Some(1));
    }

    #[test]
    fn no_node_returns_to_a_mixed_group_while_the_split_that_must_follow_is_unknown() {
        for (members, returns) in [("a:standby b c:spot", true), ("a:standby b c:unlisted", false)] {
            let job = Job { stage: Stage::Standby(Standby::Undoing(Undo::Preparing)), ..awaiting("a", &["c"], 2) };
            let scene = Scene::new(2, members).launching(mixed(0, 100), mixed(1, 0)).with_job(job);
            assert_eq!(writes(&scene.decide()).contains(&"return a to service".into()), returns);
        }
    }

    #[test]
    fn no_node_returns_to_a_mixed_group_while_another_nodes_standby_may_yet_show() {
        for (sent, returns) in [(NOW - 2, false), (NOW - 15, true)] {
            let undone = Job { stage: Stage::Standby(Standby::Undoing(Undo::Preparing)), ..awaiting("a", &[], 2) };
            let starting = job("b", Stage::Standby(Standby::Entering { sent: at(sent) }));
            let scene = Scene::new(2, "a:standby b").launching(mixed(0, 100), mixed(0, 0));
            let scene = scene.tagged("/not-terminate", "true").with_job(undone).with_job(starting);
            assert_eq!(writes(&scene.decide()).contains(&"return a to service".into()), returns);
        }
    }

    #[test]
    fn an_older_instance_that_never_joined_is_protected_before_desired_goes_down() {
        let stage = Stage::Standby(Standby::Undoing(Undo::LoweringDesired(Lower { from: 3, to: 2, sent: None })));
        let scene = Scene::new(3, "a:spot b:nodeless x:spot").launching(mixed(0, 50), mixed(1, 0));
        let state = scene.with_job(Job { stage, ..awaiting("a", &["x"], 2) }).next_state();
        assert_eq!(state.protected.keys().map(|id| id.as_str()).collect::<String>(), "abx");
    }

    #[test]
    fn a_launch_that_slips_into_an_undo_is_retired_as_well_as_the_new_node() {
        let lower = Lower { from: 2, to: 1, sent: Some(at(0)) };
        let job =
            Job { stage: Stage::Standby(Standby::Undoing(Undo::LoweringDesired(lower))), ..awaiting("a", &["b"], 1) };
        let scene = Scene::new(1, "a b:spot x:spot:nodeless:age=10").on_our_spot_copy().with_job(job);
        assert_eq!(scene.next_state().jobs.iter().map(|job| job.old.as_str()).collect::<String>(), "xb");
    }
}
