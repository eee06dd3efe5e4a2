//! Whether a new node that is Ready can also run the old node's pods.

use crate::model::workloads::{Occupancy, Priority, Unprepared, is_extended};

pub fn lacks(old: &Occupancy, new: &Occupancy) -> Option<Unprepared> {
    let requested = old.to_evict().flat_map(|tenant| tenant.needs.requests.iter()).map(|(name, _)| name);
    let resource = requested.filter(|name| is_extended(name)).find(|name| new.host.allocatable.get(name) == 0);
    let mut added = new.host.taints.iter().filter(|taint| !old.host.taints.contains(taint));
    let taint = added.find(|taint| old.to_evict().any(|tenant| !tenant.needs.tolerates(taint)));
    let daemon = new.tenants.iter().find(|it| it.stays && it.priority == Priority::NodeCritical && !it.ready);
    (resource.map(|name| Unprepared::Resource(name.into())))
        .or_else(|| taint.cloned().map(Unprepared::Taint))
        .or_else(|| daemon.map(|tenant| Unprepared::Daemon(tenant.id.clone())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::workloads::Toleration,
        plan::workloads::fixtures::{daemon, node, taint, tenant},
    };

    #[test]
    fn a_new_node_waits_for_what_the_pods_need_and_for_nothing_else() {
        type Change = fn(&mut Occupancy, &mut Occupancy);
        let cases: [(Change, Option<&str>); 8] = [
            (|_, _| {}, None),
            (|old, _| old.tenants[0].needs.requests.set("nvidia.com/gpu", 1000), Some("nvidia.com/gpu")),
            (|old, _| old.host.allocatable.set("nvidia.com/gpu", 1000), None),
            (|_, new| new.host.taints.push(taint("warming")), Some("warming:NoSchedule")),
            (|old, new| [old, new].into_iter().for_each(|node| node.host.taints.push(taint("team"))), None),
            (
                |old, new| {
                    new.host.taints.push(taint("warming"));
                    old.tenants[0].needs.tolerations.push(Toleration::default());
                },
                None,
            ),
            (|_, new| new.tenants[0].ready = false, None),
            (|_, new| (new.tenants[0].ready, new.tenants[0].priority) = (false, Priority::NodeCritical), Some("cni-1")),
        ];
        for (index, (change, named)) in cases.into_iter().enumerate() {
            let (mut old, mut new) = (node("old", [tenant("web-1")]), node("new", [daemon("cni-1")]));
            change(&mut old, &mut new);
            let text = lacks(&old, &new).map(|lack| lack.to_string());
            assert_eq!(text.is_some(), named.is_some(), "case {index}: {text:?}");
            assert!(text.unwrap_or_default().contains(named.unwrap_or_default()), "case {index}");
        }
    }
}
