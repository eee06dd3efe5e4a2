//! Checking the `instance-types` tag against the group, and turning it into overrides.

use std::sync::Arc;

use crate::{
    model::{Blueprint, InstanceType, Need, Override, Reason, TypeInfo, TypeProblem},
    plan::{draft::Draft, market},
};

/// The overrides, and a warning for each type that is smaller than the owner's. None, with the reason in the plan,
/// unless every type is known to suit.
pub fn overrides(
    draft: &mut Draft<'_, '_>,
    types: &[InstanceType],
    blueprint: &Blueprint,
) -> Option<(Arc<[Override]>, Vec<Reason>)> {
    let owners = draft.record.original.mixed().map(|policy| policy.overrides.clone()).unwrap_or_default();
    let running =
        draft.fleet.counted().map(|instance| &instance.member.instance_type).find(|running| !types.contains(running));
    let old_type =
        owners.iter().find_map(|entry| entry.instance_type.as_ref()).or(blueprint.instance_type.as_ref()).or(running);

    // Everything is asked for before anything is judged, so that one round of reading serves.
    let image = market::image(draft, blueprint);
    let old = old_type.map_or(Some(None), |name| info(draft, name));
    let weighted = owners.iter().filter_map(|entry| Some((entry.instance_type.as_ref()?, entry.weight?)));
    let weighted: Vec<_> = weighted.map(|(name, weight)| (info(draft, name), weight)).collect();
    let infos: Vec<_> = types.iter().map(|name| info(draft, name)).collect();
    let (image, old) = (image?, old?);
    let weighted: Vec<_> = weighted.into_iter().map(|(info, weight)| Some((info?, weight))).collect::<Option<_>>()?;

    let (mut overrides, mut warnings, mut suitable) = (Vec::new(), Vec::new(), true);
    for (name, info) in types.iter().zip(infos) {
        // The owner's own entry keeps its weight, and its template, which may be of another architecture.
        if let Some(entry) = owners.iter().find(|entry| entry.instance_type.as_ref() == Some(name)) {
            overrides.push(entry.clone());
            continue;
        }
        let architecture = image.map(|image| &image.architecture).or(old.and_then(|old| old.architectures.last()));
        let checked = match (info?, architecture) {
            _ if draft.group.traits.sized_by_attribute => Err(TypeProblem::SizedByAttribute),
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
                if let Some((old_name, lacks)) = old_type.zip(old.and_then(|old| lacking(info, old))) {
                    warnings.push(Reason::SmallerType { new: name.clone(), old: old_name.clone(), lacks });
                }
            }
            Err(problem) => {
                draft.wait(Reason::UnusableType(name.clone(), problem));
                suitable = false;
            }
        }
    }
    suitable.then(|| (overrides.into(), warnings))
}

fn info<'a>(draft: &mut Draft<'a, '_>, name: &InstanceType) -> Option<Option<&'a TypeInfo>> {
    draft.look_up(&draft.context.snapshot.catalog.types, name, || Need::Type(name.clone()))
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
