//! What EC2 says of an instance type beyond its size, and what launch settings and images ask of one.

use std::{collections::BTreeSet, sync::Arc};

use smol_str::SmolStr;

use super::{InstanceType, TypeInfo, Zone};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TypeDetails {
    pub name: InstanceType,
    pub size: TypeInfo,
    pub abilities: BTreeSet<Ability>,
    /// In order.
    pub accelerators: Vec<Accelerator>,
    pub instance_store_gb: u64,
    /// None for bare metal.
    pub hypervisor: Option<SmolStr>,
    /// It has no network without the ENA driver.
    pub needs_ena: bool,
    pub burstable: bool,
    pub bare_metal: bool,
}

impl TypeDetails {
    /// An ordinary type of this size, which can run as spot.
    pub fn new(name: InstanceType, size: TypeInfo) -> Self {
        let architectures = size.architectures.iter().cloned().map(Ability::Architecture);
        Self {
            abilities: architectures.chain([Ability::Spot]).collect(),
            name,
            size,
            accelerators: Vec::new(),
            instance_store_gb: 0,
            hypervisor: None,
            needs_ena: false,
            burstable: false,
            bare_metal: false,
        }
    }

    /// Near enough in size that somebody could expect it to stand in for this one, and so is told why it does not.
    pub fn resembles(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.size.memory_mib, other.size.memory_mib);
        self.name != other.name && self.size.vcpus == other.size.vcpus && ours.abs_diff(theirs) <= ours / 3
    }

    /// The first kind of accelerator of which it has fewer than `other`.
    pub fn fewer_accelerators_than(&self, other: &Self) -> Option<AcceleratorKind> {
        let count = |details: &Self, kind| -> u64 {
            details.accelerators.iter().filter(|it| it.kind == kind).map(|it| u64::from(it.count)).sum()
        };
        other.accelerators.iter().map(|it| it.kind).find(|kind| count(self, *kind) < count(other, *kind))
    }
}

/// Something that only some instance types can do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[non_exhaustive]
pub enum Ability {
    #[strum(to_string = "the {0} architecture")]
    Architecture(SmolStr),
    #[strum(to_string = "{0} virtualization")]
    Virtualization(SmolStr),
    #[strum(to_string = "an {0} root device")]
    RootDevice(SmolStr),
    #[strum(to_string = "the boot mode {0}")]
    BootMode(SmolStr),
    #[strum(to_string = "spot")]
    Spot,
    #[strum(to_string = "a thread count of {0} for each core")]
    ThreadsPerCore(u32),
    #[strum(to_string = "a core count of {0}")]
    Cores(u32),
    #[strum(to_string = "the processor feature {0}")]
    ProcessorFeature(SmolStr),
    #[strum(to_string = "EBS optimization")]
    EbsOptimized,
    #[strum(to_string = "an Elastic Fabric Adapter")]
    Efa,
    #[strum(to_string = "ENA Express")]
    EnaExpress,
    #[strum(to_string = "IPv6")]
    Ipv6,
    #[strum(to_string = "network card {0}")]
    NetworkCard(u32),
    #[strum(to_string = "hibernation")]
    Hibernation,
    #[strum(to_string = "Nitro Enclaves")]
    Enclaves,
    #[strum(to_string = "NitroTPM")]
    Tpm,
    #[strum(to_string = "cluster placement groups")]
    ClusterPlacement,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Accelerator {
    pub kind: AcceleratorKind,
    pub model: SmolStr,
    /// A share of a GPU counts as one.
    pub count: u32,
    pub memory_mib: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum AcceleratorKind {
    #[strum(serialize = "GPU capacity")]
    Gpu,
    #[strum(serialize = "Neuron capacity")]
    Neuron,
    #[strum(serialize = "inference capacity")]
    Inference,
    #[strum(serialize = "FPGA capacity")]
    Fpga,
    #[strum(serialize = "media accelerator capacity")]
    Media,
}

/// An instance type, and the region's others that [resemble](TypeDetails::resembles) it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Lookalikes {
    pub own: TypeDetails,
    pub others: Vec<Arc<Offering>>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Offering {
    pub details: TypeDetails,
    pub zones: Vec<Zone>,
}

/// What a launch configuration or a template version asks of the type that it is launched as.
pub type LaunchDemands = BTreeSet<Ability>;

/// What an image asks of the type that it is launched as.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ImageDemands {
    pub abilities: BTreeSet<Ability>,
    pub has_ena: bool,
    /// Patterns such as `m6i.*`. If there are any, no other type will do.
    pub allowed_types: Vec<SmolStr>,
    pub barred_types: Vec<SmolStr>,
}
