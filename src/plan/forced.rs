//! The drain of a node that AWS is taking. The daemon makes it beside its passes, from these facts alone.

use crate::model::{
    GroupName, Marking, Pod, PodId, Role, SignedDuration, seconds,
    workloads::{Occupancy, Priority},
};

/// How long after a spot warning critical pods wait for the others: half of the time that AWS gives.
pub const CRITICAL_PODS_WAIT: SignedDuration = seconds(60);

/// The cordon. The mark also remembers the warning, for the planner and for the next leader.
pub fn marking(group: GroupName) -> Marking {
    Marking { group, role: Role::Taken, draining: true }
}

/// The node's pods to evict now. Budgets may hold one back, and the API server keeps those. Given `node`, which tells the
/// critical pods, those wait until the others have gone.
pub fn to_evict<'p>(pods: &'p [Pod], node: Option<&Occupancy>) -> impl Iterator<Item = &'p Pod> {
    let is_critical =
        move |pod: &Pod| node.and_then(|node| node.tenant(&pod.id)).is_some_and(|it| it.priority != Priority::Ordinary);
    let leaving = pods.iter().filter(|pod| pod.must_move());
    let only_critical_are_left = leaving.clone().all(is_critical);
    leaving.filter(move |pod| !pod.terminating && (only_critical_are_left || !is_critical(pod)))
}

/// The same from the node alone, for when the pods' budgets or volumes cannot be read.
pub fn tenants_to_evict(node: &Occupancy, has_time: bool) -> impl Iterator<Item = &PodId> {
    let critical_wait = has_time && node.tenants.iter().any(|it| !it.stays && it.priority == Priority::Ordinary);
    node.to_evict().filter(move |it| !critical_wait || it.priority == Priority::Ordinary).map(|it| &it.id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Timestamp,
        plan::workloads::fixtures::{changed, daemon, node, pods, tenant},
    };

    #[test]
    fn critical_pods_wait_for_the_others_only_where_we_know_them() {
        let stopping = changed("web-1", |it| it.stops_by = Some(Timestamp::UNIX_EPOCH));
        for (other, is_known, going) in [
            (tenant("web-1"), true, vec!["web-1"]),
            (tenant("web-1"), false, vec!["dns-1", "web-1"]),
            (stopping, true, vec![]),
            (daemon("cni-1"), true, vec!["dns-1"]),
        ] {
            let node = node("old", [changed("dns-1", |it| it.priority = Priority::ClusterCritical), other]);
            let pods = pods(&node);
            assert_eq!(
                Vec::from_iter(to_evict(&pods, is_known.then_some(&node)).map(|pod| pod.id.name.as_str())),
                going
            );
        }
    }
}
