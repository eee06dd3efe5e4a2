//! Where a persistent volume can be used.

use itertools::Itertools;
use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PersistentVolume};

use super::entry;
use crate::model::{Volume, Zone};

pub(super) const ZONE_LABELS: [&str; 2] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];
/// Drivers of local disks name the node by a key of their own, such as `topology.topolvm.io/node`.
const NODE_KEY_ENDINGS: [&str; 4] = ["/hostname", "/node", "/nodename", "metadata.name"];

pub(super) fn reach(volume: &PersistentVolume) -> Volume {
    let affinity = volume.spec.as_ref().and_then(|spec| spec.node_affinity.as_ref()?.required.as_ref());
    let terms = affinity.into_iter().flat_map(|selector| &selector.node_selector_terms);
    let by_labels = || {
        let zones = ZONE_LABELS.iter().find_map(|label| entry(&volume.metadata.labels, label));
        zones.map_or(Volume::Anywhere, |zones| Volume::InZones(zones.split("__").map(Zone::from).collect()))
    };
    terms.map(reach_of_term).reduce(either).filter(|reach| *reach != Volume::Anywhere).unwrap_or_else(by_labels)
}

fn reach_of_term(term: &NodeSelectorTerm) -> Volume {
    let requirements = || {
        let all = term.match_expressions.iter().chain(&term.match_fields).flatten();
        all.filter(|requirement| requirement.operator == "In")
    };
    let zones = |zone: &NodeSelectorRequirement| zone.values.iter().flatten().map(|z| z.as_str().into()).collect();
    if requirements().any(|requirement| NODE_KEY_ENDINGS.iter().any(|ending| requirement.key.ends_with(ending))) {
        return Volume::OnThisNode;
    }
    let zone = requirements().find(|requirement| requirement.key.ends_with("/zone"));
    zone.map(zones).map_or(Volume::Anywhere, Volume::InZones)
}

/// A node need match only one term.
fn either(one: Volume, other: Volume) -> Volume {
    match (one, other) {
        (Volume::Anywhere, _) | (_, Volume::Anywhere) => Volume::Anywhere,
        (Volume::OnThisNode, wider) | (wider, Volume::OnThisNode) => wider,
        (Volume::InZones(one), Volume::InZones(other)) => {
            Volume::InZones(one.into_iter().chain(other).unique().collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::object;

    #[test]
    fn affinity_or_else_labels_tie_a_volume_down() {
        let term = |key, value| json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let affinity = |terms: Value| json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}});
        let both = Volume::InZones(vec!["a".into(), "b".into()]);
        for (volume, expected) in [
            (json!({}), Volume::Anywhere),
            (affinity(json!([term("topology.kubernetes.io/region", "r")])), Volume::Anywhere),
            (affinity(json!([term("kubernetes.io/hostname", "n")])), Volume::OnThisNode),
            (affinity(json!([term("topology.topolvm.io/node", "n")])), Volume::OnThisNode),
            (affinity(json!([term("topology.ebs.csi.aws.com/zone", "a"), term(ZONE_LABELS[0], "b")])), both.clone()),
            (json!({"metadata": {"labels": {"failure-domain.beta.kubernetes.io/zone": "a__b"}}}), both),
        ] {
            assert_eq!(reach(&object(volume.clone())), expected, "{volume}");
        }
    }
}
