//! What a drain keeps track of, and what an empty node still waits for.

use super::reader::{Known, Reader};
use crate::model::{
    Flags, NodeName, SignedDuration, Timestamp, later,
    workloads::{DrainNote, Occupancy, Tenant},
};

/// The note, brought up to date with the node as it is now.
pub fn observed(note: &DrainNote, node: &Occupancy, flags: Flags, now: Timestamp) -> DrainNote {
    let mut note =
        if flags.cordoned { note.clone() } else { DrainNote { claims: note.claims.clone(), ..DrainNote::default() } };
    note.claims.extend(node.leaving_claims());
    if flags.cordoned {
        let youngest = || node.tenants.iter().map(|tenant| tenant.created).max().unwrap_or_default();
        let youngest = *note.youngest.get_or_insert_with(youngest);
        for tenant in node.to_evict().filter(|tenant| tenant.created > youngest) {
            let entry = tenant.workload.clone().map(|workload| (workload, tenant.id.uid.clone()));
            note.returned.extend(entry.filter(|entry| !note.returned.contains(entry)));
        }
    }
    if flags.excluded_from_load_balancers {
        note.excluded_since.get_or_insert(now);
    }
    note
}

/// A pod of a workload whose pods on the node have each come back twice.
pub(super) fn keeps_coming_back<'n>(note: &DrainNote, node: &'n Occupancy) -> Option<&'n Tenant> {
    node.to_evict().find(|tenant| {
        let returns = note.returned.iter().filter(|(workload, _)| tenant.workload.as_ref() == Some(workload)).count();
        returns >= 2 * node.to_evict().filter(|other| other.workload == tenant.workload).count()
    })
}

/// Whether a volume of the pods that have left is still attached. Terminating the instance then would delay the pod that
/// needs it by minutes.
pub fn awaits_volumes(reader: &Reader<'_>, note: &DrainNote, node: &NodeName) -> Known<bool> {
    if note.claims.is_empty() {
        return Ok(false);
    }
    let (attached, tenants) = (reader.attached(), reader.occupancy(node)?.map_or(&[][..], |node| &node.tenants));
    let Some(attached) = attached?.and_then(|attached| attached.get(node)) else { return Ok(false) };
    // The node may have been read a moment before its last evicted pod stopped.
    let still_used = || tenants.iter().filter(|tenant| tenant.stays).flat_map(Tenant::claim_ids);
    let left = note.claims.iter().filter(|claim| !still_used().any(|used| used == **claim));
    Ok(reader.disks(left.cloned())?.iter().any(|disk| attached.contains(&disk.name)))
}

/// Until when a load balancer that Kubernetes manages may still send the node traffic.
pub fn traffic_ends(reader: &Reader<'_>, note: &DrainNote, drain_time: SignedDuration) -> Known<Option<Timestamp>> {
    let end = later(note.excluded_since.unwrap_or(reader.now), drain_time);
    Ok((reader.now < end && reader.has_load_balancers()?).then_some(end))
}
