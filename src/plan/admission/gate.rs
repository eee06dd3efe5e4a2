//! The rules, in the order in which they are asked. The first refusal is the reason that an operator sees, and rules
//! that cost a read come last.

use std::cell::OnceCell;

use super::{
    clearance::clear_for_change,
    commons::Commons,
    group_rules, limits, node_rules,
    request::{Ask, Refusal, Request, Verdict},
};
use crate::plan::{desired::Mode, drain, effects::Effects, situation::Situation};

type Rule = fn(&Request<'_>) -> Verdict;

const TO_START: &[Rule] = &[
    group_rules::voluntary_work_goes_on,
    group_rules::window_is_open,
    group_rules::spot_is_not_backed_off,
    group_rules::our_settings_are_in_place,
    group_rules::failures_are_waited_out,
    group_rules::trial_is_over,
    group_rules::few_nodes_are_deferred,
    group_rules::every_instance_is_known,
    group_rules::size_is_at_rest,
    limits::group_has_a_slot,
    node_rules::node_is_free,
    limits::control_plane_is_free,
    limits::cluster_has_a_slot,
    group_rules::cluster_is_healthy,
    group_rules::evicted_pods_have_nodes,
    group_rules::successors_are_ready,
    limits::pods_may_be_read,
    node_rules::pods_can_go,
    node_rules::workloads_can_go,
];

const TO_DRAIN: &[Rule] = &[
    group_rules::voluntary_work_goes_on,
    group_rules::window_is_open,
    node_rules::node_is_free,
    node_rules::volumes_have_a_node,
    node_rules::pods_can_go,
    group_rules::cluster_is_healthy,
    group_rules::evicted_pods_have_nodes,
    group_rules::successors_are_ready,
    limits::group_has_a_slot,
    limits::cluster_has_a_slot,
    node_rules::new_nodes_are_prepared,
    node_rules::workloads_can_go,
];

/// Removing a spare node that runs nothing can hurt nobody.
const TO_REMOVE_AN_EMPTY_SPARE: &[Rule] = &[
    group_rules::voluntary_work_goes_on,
    limits::group_has_a_slot,
    limits::cluster_has_a_slot,
    node_rules::no_pod_is_about_to_land,
];

pub struct Gate<'a> {
    pub at: Situation<'a>,
    pub mode: &'a Mode,
    pub others: &'a Commons,
    is_resizing: OnceCell<bool>,
}

/// Only the gate makes one, and nothing starts or drains without it.
pub struct Permit(Effects);

impl Permit {
    /// What has to go with the step that was permitted.
    pub fn redeem(self) -> Effects {
        self.0
    }
}

impl<'a> Gate<'a> {
    /// `others` is what the other groups use.
    pub fn new(at: Situation<'a>, mode: &'a Mode, others: &'a Commons) -> Self {
        Self { at, mode, others, is_resizing: OnceCell::new() }
    }

    pub fn admit(&self, ask: Ask<'_>) -> Result<Permit, Refusal> {
        let (at, goal) = (self.at, self.mode.goal().ok_or(Refusal::Unknown)?);
        let (node, rules) = match ask {
            Ask::Start(start) => (start.due.instance, TO_START),
            Ask::Drain { job, old } => {
                let is_empty = drain::is_empty(at.view.pods(job.node.as_ref()).ok_or(Refusal::Unknown)?);
                (old, if is_empty && job.is_discard() { TO_REMOVE_AN_EMPTY_SPARE } else { TO_DRAIN })
            }
        };
        let request = Request { at, goal, others: self.others, ask, node, is_resizing: &self.is_resizing };
        rules.iter().try_for_each(|rule| rule(&request))?;
        request.start().map_or(Ok(Effects::none()), |_| clear_for_change(at.view)).map(Permit)
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Amount, Hold, ShortageCause, Streak},
        plan::{
            fixture::{NOW, Scene, at, awaiting, labels},
            state::{Job, Removal, Retry, Stage, Standby},
        },
    };

    fn deferred(old: &str, new: &str) -> Job {
        Job {
            stage: Stage::Standby(Standby::Deferred(Retry { at: at(0), has_slot: false })),
            ..awaiting(old, &[new], 3)
        }
    }

    #[test]
    fn each_rule_keeps_a_replacement_from_starting_and_says_why() {
        let ready = |members| Scene::new(2, members).on_our_spot_copy();
        let hold = Hold { since: at(0), until: at(NOW + 1), cause: ShortageCause::Capacity, fallback: false };
        for (scene, label) in [
            (ready("a b").tagged("/max-surge", "many"), "unreadable_tag"),
            (ready("a b").remembering(|state| state.spot.hold = Some(hold)), "spot_hold"),
            (Scene::new(2, "a b"), "switching"),
            (ready("a b").remembering(|state| state.failures = Some(Streak::extended(None, at(NOW)))), "backing_off"),
            (ready("a b:unlisted"), "instance_unknown"),
            (ready("a"), "resizing"),
            (ready("a b:booting"), "resizing"),
            (ready("a:protected b:cordoned"), "node_blocked"),
            (ready("a b:down"), "cluster_unhealthy"),
        ] {
            let decision = scene.decide();
            assert!(labels(&decision).contains(&label), "{label}: {:?}", labels(&decision));
            assert!(decision.news.iter().all(|news| news.name() != "ReplacementStarted"), "{label}");
        }
        assert_eq!(
            ready("a b").decide().news.iter().map(|news| news.name()).collect::<Vec<_>>(),
            ["ReplacementStarted"]
        );
    }

    #[test]
    fn a_surplus_that_aws_keeps_is_waited_for_no_longer_than_the_join_timeout() {
        for (seconds, waits) in [(599, true), (600, false)] {
            let mut scene = Scene::new(1, "a b").on_our_spot_copy();
            scene.survey.surplus_since.insert("nodes".into(), at(NOW - seconds));
            assert_eq!(labels(&scene.decide()).contains(&"resizing"), waits);
        }
    }

    #[test]
    fn a_deferred_node_that_lost_its_new_node_gets_no_slot_by_that() {
        let lost = Scene::new(3, "a:standby b:standby c").on_our_spot_copy().with_job(deferred("a", "gone"));
        let lost = Job { new: vec!["d".into()], ..lost.next_state().jobs.get(0).unwrap().clone() };
        for (max_surge, drains) in [("1", false), ("2", true)] {
            let scene = Scene::new(3, "a:standby b:standby c d:spot e:spot:booting").on_our_spot_copy();
            let scene = scene.with_job(lost.clone()).with_job(awaiting("b", &["e"], 3));
            assert_eq!(scene.tagged("/max-surge", max_surge).next_state().jobs.get(0).unwrap().is_draining(), drains);
        }
    }

    #[test]
    fn two_deferred_nodes_that_lost_their_new_nodes_do_not_wait_for_each_other() {
        let unasked = |old, new| Job { slot_unasked: true, ..awaiting(old, &[new], 3) };
        let scene = Scene::new(3, "a:standby b:standby c d:spot e:spot").on_our_spot_copy();
        let jobs = scene.with_job(unasked("a", "d")).with_job(unasked("b", "e")).next_state().jobs;
        assert_eq!(jobs.iter().filter(|job| job.is_draining()).count(), 1);
    }

    #[test]
    fn deferred_nodes_that_come_free_together_drain_within_both_limits() {
        for (max_surge, max_concurrent, drains) in [("1", 5, 1), ("2", 5, 2), ("3", 2, 2), ("3", 5, 3)] {
            let mut scene = Scene::new(3, "a:standby b:standby c:standby d:spot e:spot f:spot").on_our_spot_copy();
            scene.settings.max_concurrent = Some(Amount::Count(max_concurrent));
            let scene = scene.with_job(deferred("a", "d")).with_job(deferred("b", "e")).with_job(deferred("c", "f"));
            let jobs = scene.tagged("/max-surge", max_surge).next_state().jobs;
            assert_eq!(jobs.iter().filter(|job| job.stage.removal() == Some(Removal::Draining)).count(), drains);
        }
    }
}
