//! The order of the writes that change what a group launches or how many. Auto Scaling has no transactions.

use crate::{
    model::{Action, CloudWrite, InstanceId, Operation, Steps, Update},
    plan::{decision::GroupDecision, effects::Shift, pending::Pending},
};

/// The decision with its writes filled in.
pub fn complete(decision: GroupDecision, pending: Pending) -> GroupDecision {
    let Pending { urgent, mut alone, taints, prepare, protect, desired, max, launch, shift, .. } = pending;
    let update = |update: Update| (update != Update::default()).then(|| CloudWrite::Update(Box::new(update)));
    let enter_standby = |instance| Operation::from(CloudWrite::EnterStandby { instance, decrement: false });
    let updates = match shift {
        // The split comes before a standby, since AWS launches at once on whatever split it has.
        None => [update(Update { launch, desired, max }), None, None],
        // It comes after a shift, since only then does it describe the fleet.
        Some(shift) => [
            update(Update { launch: None, desired, max }),
            Some(match shift {
                Shift::ExitStandby(instance) => CloudWrite::ExitStandby(instance),
                Shift::StandbyWithDecrement(instance) => CloudWrite::EnterStandby { instance, decrement: true },
            }),
            update(Update { launch, ..Update::default() }),
        ],
    };
    let mut main: Steps = prepare;
    main.extend((!protect.is_empty()).then(|| CloudWrite::Protect(protect).into()));
    // Ahead of the split, so that nothing can come between that and the termination.
    main.extend(pending.terminate_first.iter().map(|id: &InstanceId| Action::ConfirmEmpty(id.clone()).into()));
    main.extend(updates.into_iter().flatten().map(Operation::from));
    main.extend(pending.standby.into_iter().map(enter_standby));
    main.extend(pending.terminate_first.into_iter().map(|instance| CloudWrite::Terminate(instance).into()));
    // An uncordon must not wait behind a call to AWS that hangs.
    alone.sort_by_key(|steps| steps.iter().any(|step| step.cloud().is_some()));
    let warned = pending
        .standby_warned
        .into_iter()
        .chain(pending.standby_warned_again)
        .map(|instance| vec![enter_standby(instance)]);
    let sequences = alone.into_iter().chain((!main.is_empty()).then_some(main)).chain(warned).collect();
    GroupDecision { urgent, sequences, taints, ..decision }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::LaunchChange,
        plan::{effects::Write, fixture::mixed},
    };

    #[test]
    fn the_split_comes_before_a_standby_or_a_termination_and_after_a_return() {
        let (protect, split) = ("protect 1 of its instances from scale-in", "set on-demand base 1 and 0% above it");
        for (write, order) in [
            (Write::Standby("a".into()), vec![protect, split, "put a in standby"]),
            (Write::Shift(Shift::ExitStandby("a".into())), vec![protect, "return a to service", split]),
            (Write::TerminateFirst("a".into()), vec![protect, "confirm that a is empty", split, "terminate a"]),
        ] {
            let mut pending = Pending::default();
            let launch = Write::Launch(Box::new(LaunchChange { from: mixed(2, 0), to: mixed(1, 0) }));
            [write, launch, Write::Protect(vec!["b".into()])].into_iter().for_each(|write| pending.add(write));
            let decision = complete(GroupDecision::new("nodes".into()), pending);
            assert_eq!(decision.operations().map(ToString::to_string).collect::<Vec<_>>(), order);
        }
    }
}
