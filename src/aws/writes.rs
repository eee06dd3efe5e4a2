//! Carries out one [`CloudWrite`].

use super::{Aws, calls::Call, copies, faults::Harmless, group_state::TERMINATING, update};
use crate::model::{CloudWrite, Fault, GroupName, HOOK_NAME, HOOK_TIMEOUT_SECONDS, InstanceId};

pub const PROTECT: Call = Call("autoscaling:SetInstanceProtection");
pub const ENTER_STANDBY: Call = Call("autoscaling:EnterStandby");
pub const EXIT_STANDBY: Call = Call("autoscaling:ExitStandby");
pub const TERMINATE: Call = Call("autoscaling:TerminateInstanceInAutoScalingGroup");
pub const PUT_HOOK: Call = Call("autoscaling:PutLifecycleHook");
pub const DELETE_HOOK: Call = Call("autoscaling:DeleteLifecycleHook");
pub const HEARTBEAT: Call = Call("autoscaling:RecordLifecycleActionHeartbeat");
pub const COMPLETE_HOOK: Call = Call("autoscaling:CompleteLifecycleAction");

const MOST_PROTECTED_AT_ONCE: usize = 50;
/// The other result, `ABANDON`, would cut short the group's other hooks.
const CONTINUE: &str = "CONTINUE";

pub async fn send(aws: &Aws, group: &GroupName, write: &CloudWrite) -> Result<(), Fault> {
    let (client, resizing, calls) = (&aws.clients.scaling_writes, &aws.clients.scaling_resizes, &aws.calls);
    match write {
        CloudWrite::EnsureCopy(spec) => copies::ensure(aws, group, spec).await,
        CloudWrite::DeleteCopy(copy) => copies::delete(aws, copy).await,
        CloudWrite::Update(change) => update::send(aws, group, change).await,
        CloudWrite::Protect(instances) => set_protection(aws, group, instances, true).await,
        CloudWrite::Unprotect(instances) => set_protection(aws, group, instances, false).await,
        CloudWrite::EnterStandby { instance, decrement } => {
            let request = (if *decrement { resizing } else { client })
                .enter_standby()
                .auto_scaling_group_name(group.as_str())
                .instance_ids(instance.as_str())
                .should_decrement_desired_capacity(*decrement);
            if *decrement {
                calls.send_resize(ENTER_STANDBY, request.send()).await.map(drop)
            } else {
                calls.send(ENTER_STANDBY, request.send()).await.map(drop)
            }
        }
        CloudWrite::ExitStandby(instance) => {
            let request =
                resizing.exit_standby().auto_scaling_group_name(group.as_str()).instance_ids(instance.as_str());
            calls.send_resize(EXIT_STANDBY, request.send()).await.map(drop)
        }
        CloudWrite::Terminate(instance) => {
            let request = client
                .terminate_instance_in_auto_scaling_group()
                .instance_id(instance.as_str())
                .should_decrement_desired_capacity(false);
            calls.send(TERMINATE, request.send()).await.map(drop)
        }
        CloudWrite::AddHook => {
            let request = client
                .put_lifecycle_hook()
                .auto_scaling_group_name(group.as_str())
                .lifecycle_hook_name(HOOK_NAME)
                .lifecycle_transition(TERMINATING)
                .heartbeat_timeout(HOOK_TIMEOUT_SECONDS)
                .default_result(CONTINUE);
            calls.send(PUT_HOOK, request.send()).await.map(drop)
        }
        CloudWrite::RemoveHook => {
            let request =
                client.delete_lifecycle_hook().auto_scaling_group_name(group.as_str()).lifecycle_hook_name(HOOK_NAME);
            calls.send_expecting(DELETE_HOOK, Harmless::Absent, request.send()).await.map(drop)
        }
        CloudWrite::Heartbeat(instance) => {
            let request = client
                .record_lifecycle_action_heartbeat()
                .auto_scaling_group_name(group.as_str())
                .lifecycle_hook_name(HOOK_NAME)
                .instance_id(instance.as_str());
            calls.send(HEARTBEAT, request.send()).await.map(drop)
        }
        CloudWrite::CompleteHook(instance) => {
            let request = client
                .complete_lifecycle_action()
                .auto_scaling_group_name(group.as_str())
                .lifecycle_hook_name(HOOK_NAME)
                .instance_id(instance.as_str())
                .lifecycle_action_result(CONTINUE);
            calls.send_expecting(COMPLETE_HOOK, Harmless::Absent, request.send()).await.map(drop)
        }
    }
}

async fn set_protection(aws: &Aws, group: &GroupName, instances: &[InstanceId], protected: bool) -> Result<(), Fault> {
    for batch in instances.chunks(MOST_PROTECTED_AT_ONCE) {
        let request = (aws.clients.scaling_writes.set_instance_protection())
            .auto_scaling_group_name(group.as_str())
            .set_instance_ids(Some(batch.iter().map(ToString::to_string).collect()))
            .protected_from_scale_in(protected);
        aws.calls.send(PROTECT, request.send()).await?;
    }
    Ok(())
}
