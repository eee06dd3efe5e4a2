//! What an operator can do about each reason for waiting.

/// By the reason's label, so that it also serves for what a leader has published. None where the reason's own words say
/// what to do, or where the wait is a step of the work and ends by itself.
pub fn remedy(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "unreadable_tag" => "correct or remove the tag, in the tool that owns the group too",
        "unusable_type" => "correct the tag k8s-minion-manager/instance-types",
        "source_missing" => "point the group at a launch template or configuration that exists",
        "control_plane" => "give the daemon --manage-control-plane, or remove the group's tag",
        "control_plane_too_small" => "grow the control plane to three nodes, or remove the group's tag",
        "not_nodes" => "check the kubeconfig's context, or remove the group's tag",
        "instance_manager" => "none is needed; the group's market is set in its InstanceGroup",
        "managed_node_group" => "for another market, create a node group with that capacity type",
        "warm_pool" => "delete the warm pool, or tag the group no-spot",
        "capacity_reservation" => "stop targeting the reservation, or remove the group's tag",
        "operator" | "distribution_segments" => "remove the group's tag",
        "suspended" => "run `aws autoscaling resume-processes`, unless a deployment has suspended it",
        "rolled_by_others" => "wait for that roll to end, or cancel it",
        "events_only" => "run the daemon without --events-only",
        "read_failed" | "write_failed" => {
            "fix the quoted error (`minion-manager check` tests the permissions); `minion-manager retry` then tries \
             at once"
        }
        "price_unknown" => {
            "`minion-manager check` tests the permission to read prices; --ignore-prices does without them"
        }
        "spot_too_dear" => "list cheaper types in the tag instance-types, or raise --enter-spot-at",
        "shortage" => "shorten fallback-after, so that the group launches on-demand",
        "fallback" | "spot_hold" => {
            "give the group more instance types or zones; `minion-manager retry` tries spot now"
        }
        "committed" => "none is needed; --commitment-share and --on-demand-floor set how many nodes stay",
        "commitments_unknown" => {
            "if it lasts, `minion-manager check` tests the permissions; --commitments warn does without them"
        }
        "soaking" => "none is needed; --spot-soak-time sets how long it takes",
        "launch_failing" => "fix the error that AWS reports; the group's scaling activities have its whole message",
        "smaller_type" => "take the type out of the tag instance-types, unless the pods fit it",
        "not_terminate" => "remove the tag not-terminate, or name single nodes to `minion-manager replace`",
        "spot_nodes_kept" => "remove the tag not-terminate, so that the spot nodes can be drained first",
        "resizing" => "if it lasts, see in the group's scaling activities why it does not reach its desired capacity",
        "node_blocked" => {
            "move the pod, or change the disruption budget, annotation or protection that is named; \
             docs/a-group-is-stuck.md has each case"
        }
        "pods_unschedulable" => {
            "`kubectl describe pod` says why they are Pending; `minion-manager retry` stops waiting"
        }
        "awaiting_workloads" => {
            "see why their new pods are not Ready; `minion-manager retry` goes on without them, but evicts no last \
             Ready pod"
        }
        "cluster_unhealthy" => {
            "repair or delete the nodes that are not Ready, or name them to `minion-manager replace`"
        }
        "control_plane_busy" => "if it lasts, repair the control-plane node that is not Ready",
        "concurrency_limit" => "none is needed; raise --max-concurrent to go faster",
        "backing_off" => "fix the cause; a new version of the template or `minion-manager retry` ends the wait",
        "awaiting_newcomer" => "none is needed: it is undone after --join-timeout if no usable node comes",
        "draining" => "none is needed; `minion-manager pause` stops it",
        "undoing" => "if it lasts, see in the group's scaling activities what AWS is doing",
        "serving_from_standby" | "too_many_parked" => {
            "move the pod that blocks the drain, or loosen its disruption budget; `minion-manager retry` then drains \
             at once"
        }
        "unexplained_standby" => "return it to service with `aws autoscaling exit-standby`, or drain and terminate it",
        "max_raised" => "lower the group's desired capacity, or raise the maximum size in the tool that owns the group",
        "undo_overdue" => "see whether a write fails, and in the group's scaling activities what AWS is doing",
        "owners_settings" => {
            "fix the error in the Event OwnersSettingsRestored; `minion-manager retry` then tries again at once"
        }
        "no_stand_ins" => {
            "list types yourself in the tag instance-types; `minion-manager plan` says why each type is left out"
        }
        "type_barred" => "exclude the type if its nodes cannot join; `minion-manager retry` allows it again",
        "label_contradicts_market" => "stop setting that label in the user data, and use --label-nodes instead",
        "surge_limit" => "none is needed; raise max-surge to go faster",
        "outside_window" => "none is needed; `minion-manager replace` replaces single nodes at any hour",
        "paused" => "run `minion-manager resume`, with the group's name if it was paused by name",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;
    use crate::model::Reason;

    #[test]
    fn a_reason_has_a_remedy_unless_it_names_its_own_or_is_over_in_moments() {
        let without: Vec<_> = Reason::VARIANTS.iter().copied().filter(|reason| remedy(reason).is_none()).collect();
        let expected =
            ["unreadable_record", "deleting", "not_released", "release_unsafe", "instance_unknown", "needs_max_price"];
        assert_eq!(without, expected);
    }
}
