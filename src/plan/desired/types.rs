//! Checking the `instance-types` tag against the group, and turning it into overrides.

use std::sync::Arc;

use crate::{
    model::{Blueprint, InstanceType, Launch, Override, Reason, TypeInfo, TypeProblem},
    plan::view::View,
};

pub struct Types {
    pub overrides: Arc<[Override]>,
    /// One for each type that is smaller than the owner's.
    pub warnings: Vec<Reason>,
    /// One for each type that cannot be used.
    pub problems: Vec<Reason>,
}

/// None while something that it takes to judge the types is unknown.
pub fn check(view: &View<'_>, original: &Launch, types: &[InstanceType], blueprint: &Blueprint) -> Option<Types> {
    let owners = original.mixed().map_or(&[][..], |policy| &policy.overrides);
    let running =
        view.fleet.counted().map(|instance| &instance.member.instance_type).find(|running| !types.contains(running));
    let old_type =
        owners.iter().find_map(|entry| entry.instance_type.as_ref()).or(blueprint.instance_type.as_ref()).or(running);

    // Everything is asked for before anything is judged, so that one round of reading serves.
    let image = view.image(blueprint);
    let old = old_type.map_or(Some(None), |name| view.type_info(name));
    let weighted = owners.iter().filter_map(|entry| Some((entry.instance_type.as_ref()?, entry.weight?)));
    let weighted: Vec<_> = weighted.map(|(name, weight)| (view.type_info(name), weight)).collect();
    let infos: Vec<_> = types.iter().map(|name| view.type_info(name)).collect();
    let (image, old) = (image?, old?);
    let weighted: Vec<_> = weighted.into_iter().map(|(info, weight)| Some((info?, weight))).collect::<Option<_>>()?;

    let (mut overrides, mut warnings, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for (name, info) in types.iter().zip(infos) {
        // The owner's own entry keeps its weight, and its template, which may be of another architecture.
        if let Some(entry) = owners.iter().find(|entry| entry.instance_type.as_ref() == Some(name)) {
            overrides.push(entry.clone());
            continue;
        }
        let architecture = image.map(|image| &image.architecture).or(old.and_then(|old| old.architectures.last()));
        let checked = match (info?, architecture) {
            _ if view.group.traits.sized_by_attribute => Err(TypeProblem::SizedByAttribute),
            (None, _) => Err(TypeProblem::Missing),
            (Some(info), Some(needed)) if !info.architectures.contains(needed) => {
                Err(TypeProblem::Architecture(needed.clone()))
            }
            (Some(info), _) if weighted.is_empty() => Ok((info, None)),
            (Some(info), _) => weight(&weighted, info).map(|weight| (info, Some(weight))).ok_or(TypeProblem::Weight),
        };
        match checked {
            Ok((info, weight)) => {
                overrides.push(Override { weight, ..Override::of(name.clone()) });
                let lacks =
                    old.and_then(|old| lacking(info, old)).or_else(|| lacking_accelerator(view, name, old_type?));
                if let Some((old_name, lacks)) = old_type.zip(lacks) {
                    warnings.push(Reason::SmallerType { new: name.clone(), old: old_name.clone(), lacks });
                }
            }
            Err(problem) => problems.push(Reason::UnusableType(name.clone(), problem)),
        }
    }
    Some(Types { overrides: overrides.into(), warnings, problems })
}

/// The weight that the owner would give the type, if theirs are in proportion to vCPUs or to memory.
fn weight(owners: &[(Option<&TypeInfo>, u32)], new: &TypeInfo) -> Option<u32> {
    let measures: [fn(&TypeInfo) -> u64; 2] = [|info| info.vcpus.into(), |info| info.memory_mib];
    measures.into_iter().find_map(|measure| {
        let mut known = owners.iter().filter_map(|(info, weight)| Some((measure((*info)?), u64::from(*weight))));
        let (size, weight) = known.next()?;
        let scaled = measure(new) * weight;
        let proportional = known.all(|(other_size, other_weight)| other_size * weight == size * other_weight);
        let weight = u32::try_from(scaled.checked_div(size)?).ok()?;
        (proportional && scaled % size == 0 && (1..=999).contains(&weight)).then_some(weight)
    })
}

fn lacking(new: &TypeInfo, old: &TypeInfo) -> Option<&'static str> {
    let comparisons = [
        (new.vcpus < old.vcpus, "CPU"),
        (new.memory_mib < old.memory_mib, "memory"),
        (new.gpus < old.gpus, "GPU capacity"),
        (new.pods < old.pods, "room for pods"),
    ];
    comparisons.into_iter().find_map(|(less, what)| less.then_some(what))
}

fn lacking_accelerator(view: &View<'_>, new: &InstanceType, old: &InstanceType) -> Option<&'static str> {
    let (new, old) = (view.type_details(new), view.type_details(old));
    new?.fewer_accelerators_than(old?).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Accelerator, AcceleratorKind, SignedDuration, Timestamp, TypeDetails},
        plan::fixture::Scene,
    };

    #[test]
    fn a_type_without_the_owners_accelerator_gets_a_warning() {
        let mut scene = Scene::new(1, "a").tagged("/instance-types", "m6i.large");
        let size = TypeInfo { architectures: Vec::new(), vcpus: 2, memory_mib: 8192, gpus: 0, pods: 29 };
        let neuron =
            Accelerator { kind: AcceleratorKind::Neuron, model: "Inferentia".into(), count: 1, memory_mib: 8192 };
        for (name, accelerators) in [("m5.large", vec![neuron]), ("m6i.large", vec![])] {
            let details = TypeDetails { accelerators, ..TypeDetails::new(name.into(), size.clone()) };
            scene.snapshot.catalog.types.learn(
                name.into(),
                Ok(Some(size.clone())),
                Timestamp::MIN,
                SignedDuration::ZERO,
            );
            scene.survey.types.details.learn(name.into(), Ok(Some(details)), Timestamp::MIN, SignedDuration::ZERO);
        }
        let expected =
            Reason::SmallerType { new: "m6i.large".into(), old: "m5.large".into(), lacks: "Neuron capacity" };
        scene.with_goal(|_, goal| assert_eq!(goal.type_warnings, [expected]));
    }

    #[test]
    fn a_new_type_is_weighed_as_the_owner_weighs_theirs() {
        let size = |vcpus, memory_mib| TypeInfo { architectures: Vec::new(), vcpus, memory_mib, gpus: 0, pods: 0 };
        let (small, large, new) = (size(2, 8), size(4, 32), size(8, 16));
        for (weights, expected) in [([1, 2], Some(4)), ([1, 4], Some(2)), ([1, 3], None)] {
            assert_eq!(weight(&[(Some(&small), weights[0]), (Some(&large), weights[1])], &new), expected);
        }
    }
}
