//! Which types could take the place of the owner's without a pod, an image or a template noticing. Prices play no part.

use smol_str::SmolStr;
use wildmatch::WildMatch;

use crate::model::{
    Ability, Exclusions, ImageDemands, InstanceType, LaunchDemands, Lookalikes, Offering, TypeDetails, TypeInfo, Zone,
};

/// cluster-autoscaler takes any node of a group for all of them, so a larger one misleads it too.
const MOST_EXTRA_MEMORY_PERCENT: u64 = 10;

/// What one group asks of a stand-in.
#[derive(Clone, Copy)]
pub(crate) struct Needs<'a> {
    pub zones: &'a [Zone],
    pub launch: &'a LaunchDemands,
    /// None for an SSM alias or an image that is no longer listed.
    pub image: Option<&'a ImageDemands>,
    pub excluded: &'a [&'a Exclusions],
}

/// Both in the order of the lookalikes.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Sifted {
    pub suitable: Vec<InstanceType>,
    pub near_misses: Vec<(InstanceType, Miss)>,
}

/// Why a type of about the right size is no stand-in.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Miss {
    #[error("it has less memory")]
    LessMemory,
    #[error("it has over {MOST_EXTRA_MEMORY_PERCENT}% more memory")]
    MoreMemory,
    #[error("it does not support {0}")]
    Lacks(Ability),
    #[error("its accelerators differ")]
    Accelerators,
    #[error("it is a burstable or flex type, which runs at full speed only part of the time")]
    Slower,
    #[error("only one of the two is burstable")]
    Burstable,
    #[error("only one of the two is bare metal")]
    BareMetal,
    #[error("it has another hypervisor, which may name disks differently")]
    Hypervisor,
    #[error("it needs the ENA driver, which the image may lack")]
    Ena,
    #[error("the image does not allow it")]
    NotForImage,
    #[error("it has addresses for only {0} pods")]
    FewerPods(u32),
    #[error("it has less instance store")]
    LessInstanceStore,
    #[error("none of the group's zones offers it")]
    NotOffered,
    #[error("exclude-types names it")]
    Excluded,
}

pub(crate) fn sift(lookalikes: &Lookalikes, needs: Needs<'_>) -> Sifted {
    let mut sifted = Sifted::default();
    for other in &lookalikes.others {
        let name = other.details.name.clone();
        match miss(&lookalikes.own, other, needs) {
            None => sifted.suitable.push(name),
            Some(miss) => sifted.near_misses.push((name, miss)),
        }
    }
    sifted
}

fn miss(own: &TypeDetails, Offering { details: other, zones }: &Offering, needs: Needs<'_>) -> Option<Miss> {
    let (memory, own_memory) = (other.size.memory_mib, own.size.memory_mib);
    let has_ena = own.needs_ena || needs.image.is_some_and(|image| image.has_ena);
    let lacking = own.abilities.difference(&other.abilities).find(|ability| is_needed(ability, needs));
    Some(match lacking {
        _ if needs.excluded.iter().any(|exclusions| exclusions.covers(&other.name)) => Miss::Excluded,
        _ if memory < own_memory => Miss::LessMemory,
        _ if !is_of_its_size(&own.size, &other.size) => Miss::MoreMemory,
        Some(architecture @ Ability::Architecture(_)) => Miss::Lacks(architecture.clone()),
        _ if other.accelerators != own.accelerators => Miss::Accelerators,
        _ if is_steady(own) && !is_steady(other) => Miss::Slower,
        // A steady type does all that a flex type does, but takes none of a burstable one's credit settings.
        _ if own.burstable != other.burstable => Miss::Burstable,
        _ if other.bare_metal != own.bare_metal => Miss::BareMetal,
        _ if other.hypervisor != own.hypervisor => Miss::Hypervisor,
        Some(ability) => Miss::Lacks(ability.clone()),
        None if other.needs_ena && !has_ena => Miss::Ena,
        None if needs.image.is_some_and(|image| !allows(image, &other.name)) => Miss::NotForImage,
        None if other.size.pods < own.size.pods => Miss::FewerPods(other.size.pods),
        None if other.instance_store_gb < own.instance_store_gb => Miss::LessInstanceStore,
        None if !zones.iter().any(|zone| needs.zones.contains(zone)) => Miss::NotOffered,
        None => return None,
    })
}

pub(super) fn is_of_its_size(own: &TypeInfo, other: &TypeInfo) -> bool {
    let most_memory = own.memory_mib.saturating_add(own.memory_mib / (100 / MOST_EXTRA_MEMORY_PERCENT));
    own.vcpus == other.vcpus && (own.memory_mib..=most_memory).contains(&other.memory_mib)
}

/// Of something that the owner's type can do.
fn is_needed(ability: &Ability, needs: Needs<'_>) -> bool {
    let by_image = match (needs.image, ability) {
        (Some(image), _) => image.abilities.contains(ability),
        // Of an unknown image we know only that it runs on the owner's type. No node is 32-bit.
        (None, Ability::Architecture(architecture)) => architecture != "i386",
        (None, Ability::Virtualization(_) | Ability::RootDevice(_) | Ability::BootMode(_)) => true,
        (None, _) => false,
    };
    // A placement group can be set on the group as well as in the template, and its strategy is not read.
    by_image || needs.launch.contains(ability) || matches!(ability, Ability::Spot | Ability::ClusterPlacement)
}

fn allows(image: &ImageDemands, name: &InstanceType) -> bool {
    let names_it = |patterns: &[SmolStr]| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name.as_str()));
    (image.allowed_types.is_empty() || names_it(&image.allowed_types)) && !names_it(&image.barred_types)
}

fn is_steady(details: &TypeDetails) -> bool {
    // EC2 does not call flex types burstable.
    !details.burstable && !details.name.as_str().contains("-flex.")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{Ability::*, *};
    use crate::model::{Accelerator, AcceleratorKind};

    type Edit = fn(&mut TypeDetails);

    /// As EC2 describes m5.large.
    fn general(name: &str, edit: Edit) -> TypeDetails {
        let size = TypeInfo { architectures: vec!["x86_64".into()], vcpus: 2, memory_mib: 8192, gpus: 0, pods: 29 };
        let mut details =
            TypeDetails { hypervisor: Some("nitro".into()), needs_ena: true, ..TypeDetails::new(name.into(), size) };
        details.abilities.extend([
            bios(),
            uefi(),
            Cores(1),
            ThreadsPerCore(1),
            ThreadsPerCore(2),
            Hibernation,
            ClusterPlacement,
        ]);
        edit(&mut details);
        details
    }

    fn bios() -> Ability {
        BootMode("legacy-bios".into())
    }

    fn uefi() -> Ability {
        BootMode("uefi".into())
    }

    fn x86() -> Ability {
        Architecture("x86_64".into())
    }

    fn without(details: &mut TypeDetails, ability: Ability) {
        details.abilities.remove(&ability);
    }

    fn gpu(details: &mut TypeDetails, memory_mib: u32) {
        details.accelerators.push(Accelerator { kind: AcceleratorKind::Gpu, model: "L4".into(), count: 1, memory_mib });
    }

    fn image() -> ImageDemands {
        ImageDemands { abilities: [x86()].into(), has_ena: true, ..ImageDemands::default() }
    }

    fn judge(own: TypeDetails, other: TypeDetails, launch: &[Ability], image: Option<&ImageDemands>) -> Option<Miss> {
        let zones = vec![Zone::from("a")];
        let needs = Needs { zones: &zones, launch: &launch.iter().cloned().collect(), image, excluded: &[] };
        miss(&own, &Offering { details: other, zones: zones.clone() }, needs)
    }

    #[test]
    fn a_lookalike_stands_in_only_if_nothing_would_notice() {
        let table: [(&str, Edit, Option<Miss>); 14] = [
            ("m6a.large", |_| {}, None),
            ("m5d.large", |it| it.instance_store_gb = 75, None),
            ("m8i.large", |it| (it.size.pods, it.size.memory_mib) = (59, 9011), None),
            ("m7a.large", |it| without(it, ThreadsPerCore(2)), None),
            ("m3.large", |it| it.size.memory_mib = 7680, Some(Miss::LessMemory)),
            ("m9n.large", |it| it.size.memory_mib = 9012, Some(Miss::MoreMemory)),
            ("m6g.large", |it| without(it, x86()), Some(Miss::Lacks(x86()))),
            ("g6f.large", |it| gpu(it, 2861), Some(Miss::Accelerators)),
            ("t3.large", |it| it.burstable = true, Some(Miss::Slower)),
            ("m7i-flex.large", |_| {}, Some(Miss::Slower)),
            ("m9.metal", |it| it.bare_metal = true, Some(Miss::BareMetal)),
            ("m4.large", |it| it.hypervisor = Some("xen".into()), Some(Miss::Hypervisor)),
            ("m9.large", |it| it.size.pods = 20, Some(Miss::FewerPods(20))),
            ("hpc9.large", |it| without(it, Spot), Some(Miss::Lacks(Spot))),
        ];
        for (name, edit, expected) in table {
            assert_eq!(
                judge(general("m5.large", |_| {}), general(name, edit), &[], Some(&image())),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn what_the_owners_type_has_a_stand_in_needs_too() {
        let table: [(&str, Edit, Edit, Option<Miss>); 7] = [
            ("m5d.large", |it| it.instance_store_gb = 75, |_| {}, Some(Miss::LessInstanceStore)),
            ("m5d.large", |it| it.instance_store_gb = 75, |it| it.instance_store_gb = 118, None),
            ("g6.xlarge", |it| gpu(it, 22888), |it| gpu(it, 2861), Some(Miss::Accelerators)),
            ("g6.xlarge", |it| gpu(it, 22888), |it| gpu(it, 22888), None),
            ("t3.large", |it| it.burstable = true, |it| it.burstable = true, None),
            ("t3.large", |it| it.burstable = true, |_| {}, Some(Miss::Burstable)),
            ("m7i-flex.large", |_| {}, |_| {}, None),
        ];
        for (name, own, other, expected) in table {
            assert_eq!(judge(general(name, own), general("x9.large", other), &[], Some(&image())), expected, "{name}");
        }
    }

    #[test]
    fn the_template_and_the_image_have_their_say() {
        let own = || general("m5.large", |it| it.needs_ena = false);
        let other = |edit| general("m6i.large", edit);
        let by_template = judge(own(), other(|it| without(it, Hibernation)), &[Hibernation], Some(&image()));
        assert_eq!(by_template, Some(Miss::Lacks(Hibernation)));
        for (image, expected) in [
            (Some(image()), None),
            (Some(ImageDemands { abilities: [x86(), uefi()].into(), ..image() }), Some(Miss::Lacks(uefi()))),
            (Some(ImageDemands { has_ena: false, ..image() }), Some(Miss::Ena)),
            (Some(ImageDemands { barred_types: vec!["m6i.*".into()], ..image() }), Some(Miss::NotForImage)),
            (Some(ImageDemands { allowed_types: vec!["m5*".into()], ..image() }), Some(Miss::NotForImage)),
            (Some(ImageDemands { allowed_types: vec!["m*".into()], ..image() }), None),
            (None, Some(Miss::Lacks(uefi()))),
        ] {
            assert_eq!(judge(own(), other(|it| without(it, uefi())), &[], image.as_ref()), expected, "{image:?}");
        }
    }

    #[test]
    fn one_of_the_groups_zones_is_enough_unless_it_is_excluded() {
        let offered =
            |name, zone: &str| Arc::new(Offering { details: general(name, |_| {}), zones: vec![zone.into()] });
        let others = vec![offered("m5a.large", "b"), offered("m5n.large", "c"), offered("m6a.large", "a")];
        let (zones, excluded) = (["a".into(), "b".into()], "m6*".parse().unwrap());
        let needs = Needs { zones: &zones, launch: &LaunchDemands::new(), image: None, excluded: &[&excluded] };
        let near_misses = vec![("m5n.large".into(), Miss::NotOffered), ("m6a.large".into(), Miss::Excluded)];
        assert_eq!(
            sift(&Lookalikes { own: general("m5.large", |_| {}), others }, needs),
            Sifted { suitable: vec!["m5a.large".into()], near_misses }
        );
    }
}
