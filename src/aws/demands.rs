//! What a launch configuration's or a template's fields ask of an instance type.

use itertools::chain;

use super::fields::{Fields, Value};
use crate::model::{Ability, LaunchDemands};

pub fn of(fields: &Fields) -> LaunchDemands {
    let feature = |field, name: &str| {
        (fields.text(&["CpuOptions", field]) == Some("enabled")).then(|| Ability::ProcessorFeature(name.into()))
    };
    let own = [
        is_on(fields, &["EbsOptimized"]).then_some(Ability::EbsOptimized),
        is_on(fields, &["HibernationOptions", "Configured"]).then_some(Ability::Hibernation),
        is_on(fields, &["EnclaveOptions", "Enabled"]).then_some(Ability::Enclaves),
        number(fields, &["CpuOptions", "CoreCount"]).map(Ability::Cores),
        number(fields, &["CpuOptions", "ThreadsPerCore"]).map(Ability::ThreadsPerCore),
        feature("AmdSevSnp", "amd-sev-snp"),
        feature("NestedVirtualization", "nested-virtualization"),
    ];
    let interfaces = fields.list("NetworkInterface").iter().filter_map(Value::fields).flat_map(|interface| {
        let counts_ipv6 =
            ["Ipv6AddressCount", "Ipv6PrefixCount"].iter().any(|field| number(interface, &[field]).is_some());
        [
            interface.text(&["InterfaceType"]).filter(|kind| kind.starts_with("efa")).map(|_| Ability::Efa),
            is_on(interface, &["EnaSrdSpecification", "EnaSrdEnabled"]).then_some(Ability::EnaExpress),
            counts_ipv6.then_some(Ability::Ipv6),
            number(interface, &["NetworkCardIndex"]).map(Ability::NetworkCard),
        ]
    });
    chain(own, interfaces).flatten().collect()
}

fn is_on(fields: &Fields, path: &[&str]) -> bool {
    fields.text(path) == Some("true")
}

/// None for zero too.
fn number(fields: &Fields, path: &[&str]) -> Option<u32> {
    fields.text(path)?.parse().ok().filter(|number| *number > 0)
}
