//! Trims the controllers whose wishes we can read.

use k8s_openapi::{
    api::apps::v1::{Deployment, DeploymentStrategy, ReplicaSet, StatefulSet},
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};

use super::{selectors, tenant::RESTARTED_AT};
use crate::{k8s::entry, model::workloads::Controller};

fn controller(wanted: Option<i32>, ready: Option<i32>, selector: LabelSelector) -> Option<Controller> {
    Some(Controller {
        wanted: wanted.map_or(1, i32::unsigned_abs),
        ready: ready.map_or(0, i32::unsigned_abs),
        selector: selectors::of_labels(selector)?,
        ..Controller::default()
    })
}

pub fn deployment(deployment: Deployment) -> Option<Controller> {
    let (spec, ready) = (deployment.spec?, deployment.status.and_then(|status| status.ready_replicas));
    Some(Controller {
        surges: spec.paused != Some(true) && keeps_one_replica_up(spec.strategy.unwrap_or_default()),
        restarted_at: entry(&spec.template.metadata.unwrap_or_default().annotations, RESTARTED_AT).map(Into::into),
        ..controller(spec.replicas, ready, spec.selector)?
    })
}

pub fn replica_set(set: ReplicaSet) -> Option<Controller> {
    let spec = set.spec?;
    controller(spec.replicas, set.status.and_then(|status| status.ready_replicas), spec.selector)
}

pub fn stateful_set(set: StatefulSet) -> Option<Controller> {
    let spec = set.spec?;
    controller(spec.replicas, set.status.and_then(|status| status.ready_replicas), spec.selector)
}

/// Of one replica, a percentage of surge rounds up to a pod, and one of unavailability rounds down to none.
fn keeps_one_replica_up(strategy: DeploymentStrategy) -> bool {
    let percent = |amount: Option<IntOrString>| match amount {
        Some(IntOrString::Int(pods)) => pods.saturating_mul(100),
        Some(IntOrString::String(share)) => share.trim_end_matches('%').parse().unwrap_or(0),
        None => 25,
    };
    let rolling = strategy.rolling_update.unwrap_or_default();
    strategy.type_.as_deref() != Some("Recreate")
        && percent(rolling.max_surge) > 0
        && percent(rolling.max_unavailable) < 100
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::object;

    #[test]
    fn only_a_rollout_that_surges_first_keeps_a_single_replica_up() {
        let rolling = |limits| json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}});
        for (spec, surges) in [
            (json!({}), true),
            (rolling(json!({"maxSurge": 1, "maxUnavailable": 0})), true),
            (rolling(json!({"maxSurge": "1%", "maxUnavailable": "99%"})), true),
            (rolling(json!({"maxSurge": 1, "maxUnavailable": 1})), false),
            (rolling(json!({"maxSurge": 0, "maxUnavailable": "25%"})), false),
            (json!({"strategy": {"type": "Recreate"}}), false),
            (json!({"paused": true}), false),
        ] {
            assert_eq!(deployment(object(json!({"spec": spec}))).unwrap().surges, surges, "{spec}");
        }
    }
}
