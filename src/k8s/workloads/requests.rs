//! Quantities, and what the containers of a pod request together.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Container, PodSpec, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};

use crate::model::workloads::Resources;

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", 1024.0),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// The API server has validated the text, and rounded it up to thousandths.
fn thousandths(Quantity(text): &Quantity) -> u64 {
    let scaled = SUFFIXES.iter().find_map(|(suffix, factor)| Some((text.strip_suffix(suffix)?, *factor)));
    let (number, factor) = scaled.unwrap_or((text, 1.0));
    (number.parse().unwrap_or(0.0) * factor * 1000.0).round() as u64
}

pub fn amounts(quantities: Option<&BTreeMap<String, Quantity>>) -> Resources {
    quantities.into_iter().flatten().map(|(name, quantity)| (name.as_str(), thousandths(quantity))).collect()
}

fn requested(resources: &Option<ResourceRequirements>) -> Resources {
    amounts(resources.as_ref().and_then(|resources| resources.requests.as_ref()))
}

pub fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

/// The most that the pod needs at any one time. An init container runs beside the sidecars that come before it.
pub fn of_pod(spec: &PodSpec) -> Resources {
    let (mut running, mut starting) = (Resources::default(), Resources::default());
    for container in spec.init_containers.iter().flatten() {
        let mut together = running.clone();
        together.merge(&requested(&container.resources), u64::saturating_add);
        starting.merge(&together, u64::max);
        if is_sidecar(container) {
            running = together;
        }
    }
    for container in &spec.containers {
        running.merge(&requested(&container.resources), u64::saturating_add);
    }
    running.merge(&starting, u64::max);
    running.merge(&requested(&spec.resources), |_, of_whole_pod| of_whole_pod);
    running.merge(&amounts(spec.overhead.as_ref()), u64::saturating_add);
    running
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::object;

    #[test]
    fn quantities_are_read_in_every_notation() {
        for (text, expected) in [
            ("2", 2000),
            ("1930m", 1930),
            ("0.1", 100),
            ("1.5Gi", 1_610_612_736_000),
            ("7934464Ki", 8_124_891_136_000),
            ("129M", 129_000_000_000),
            ("12e6", 12_000_000_000),
            ("1E3", 1_000_000),
            ("8Ei", u64::MAX),
        ] {
            assert_eq!(thousandths(&Quantity(text.into())), expected, "{text}");
        }
    }

    #[test]
    fn init_containers_sidecars_and_overhead_count_as_the_scheduler_counts_them() {
        let plain = |cpu| json!({"name": "c", "resources": {"requests": {"cpu": cpu}}});
        let sidecar = |cpu| json!({"name": "s", "restartPolicy": "Always", "resources": {"requests": {"cpu": cpu}}});
        for (spec, millis) in [
            (json!({"containers": [plain("100m"), plain("200m")]}), 300),
            (json!({"containers": [plain("100m")], "initContainers": [plain("1"), plain("500m")]}), 1000),
            (json!({"containers": [plain("100m")], "initContainers": [sidecar("50m")]}), 150),
            (json!({"containers": [plain("100m")], "initContainers": [sidecar("50m"), plain("1")]}), 1050),
            (json!({"containers": [plain("100m")], "initContainers": [plain("1"), sidecar("50m")]}), 1000),
            (json!({"containers": [plain("100m")], "overhead": {"cpu": "250m"}}), 350),
            (json!({"containers": [plain("100m")], "resources": {"requests": {"cpu": "2"}}}), 2000),
        ] {
            assert_eq!(of_pod(&object(spec.clone())).get("cpu"), millis, "{spec}");
        }
    }
}
