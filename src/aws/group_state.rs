//! What takes a call of its own for each group: hooks, instance refreshes and failed launches.

use std::cmp::Reverse;

use aws_sdk_autoscaling::types::Activity;
use itertools::Itertools;

use super::{Aws, calls::Call, present, timestamp};
use crate::model::{Fault, GroupName, HOOK_NAME, Hooks, LaunchFailure, Timestamp};

pub const DESCRIBE_HOOKS: Call = Call("autoscaling:DescribeLifecycleHooks");
pub const DESCRIBE_REFRESHES: Call = Call("autoscaling:DescribeInstanceRefreshes");
pub const DESCRIBE_ACTIVITIES: Call = Call("autoscaling:DescribeScalingActivities");

pub const TERMINATING: &str = "autoscaling:EC2_INSTANCE_TERMINATING";

/// Any other status, one that we do not know included, is that of a refresh under way.
const FINISHED: [&str; 5] = ["Successful", "Failed", "Cancelled", "RollbackFailed", "RollbackSuccessful"];

pub async fn hooks(aws: &Aws, group: &GroupName) -> Result<Hooks, Fault> {
    let request = aws.clients.scaling.describe_lifecycle_hooks().auto_scaling_group_name(group.as_str());
    let reply = aws.calls.send_briefly(DESCRIBE_HOOKS, request.send()).await?;
    let hooks = reply.lifecycle_hooks().iter().filter(|hook| hook.lifecycle_transition() == Some(TERMINATING));
    let are_ours = hooks.map(|hook| hook.lifecycle_hook_name() == Some(HOOK_NAME)).collect_vec();
    Ok(Hooks { ours: are_ours.contains(&true), others: are_ours.contains(&false) })
}

/// The newest come first, so one page is enough.
pub async fn refreshing(aws: &Aws, group: &GroupName) -> Result<bool, Fault> {
    let request = aws.clients.scaling.describe_instance_refreshes().auto_scaling_group_name(group.as_str());
    let reply = aws.calls.send_briefly(DESCRIBE_REFRESHES, request.send()).await?;
    let mut statuses = reply.instance_refreshes().iter().map(|refresh| refresh.status());
    Ok(statuses.any(|status| status.is_none_or(|status| !FINISHED.contains(&status.as_str()))))
}

/// Among the group's last 100 activities.
pub async fn launch_failures(aws: &Aws, group: &GroupName, since: Timestamp) -> Result<Vec<LaunchFailure>, Fault> {
    let request = aws.clients.scaling.describe_scaling_activities().auto_scaling_group_name(group.as_str());
    let reply = aws.calls.send_briefly(DESCRIBE_ACTIVITIES, request.send()).await?;
    let failures = reply.activities().iter().filter_map(launch_failure).filter(|failure| failure.at >= since);
    Ok(failures.sorted_by_key(|failure| Reverse(failure.at)).collect())
}

fn launch_failure(activity: &Activity) -> Option<LaunchFailure> {
    let description = activity.description().unwrap_or_default();
    let message = present(activity.status_message()).unwrap_or(description);
    let failed = matches!(activity.status_code()?.as_str(), "Failed" | "Cancelled");
    // An activity has no field that tells its kind.
    let is_launch = ["Launching", "Placing Spot"].iter().any(|start| description.starts_with(start))
        || message.contains("Launching EC2 instance failed");
    let at = timestamp(activity.start_time()?)?;
    (failed && is_launch).then(|| LaunchFailure { at, message: message.into() })
}
