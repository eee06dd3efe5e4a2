//! Promise 3, write by write: what others have set stays theirs. How a group ends is judged in `ending`.

use std::collections::BTreeMap;

use minion_manager::{
    model::{CloudWrite, InstanceId, Launch, LaunchChange},
    sim::Seconds,
};

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::excuse::{BLIND_SPOT, Excuse};

#[derive(Default)]
pub struct Ownership {
    /// When the daemon asked to protect each instance, to lift that, or to put it in standby.
    asked: BTreeMap<InstanceId, Vec<Seconds>>,
    /// When a write that it had recorded may have been cut off.
    faults: Vec<Seconds>,
}

impl Rule for Ownership {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        match event {
            Event::Writing(write) => self.writing(case, write),
            Event::Fault => {
                self.faults.push(case.now);
                Ok(())
            }
            Event::Step => {
                let is_open =
                    |id: &&InstanceId| case.world.cluster.nodes.get(*id).is_some_and(|node| !node.marks.flags.cordoned);
                let uncordoned = case.account.cordoned.iter().find(is_open);
                uncordoned.map_or(Ok(()), |id| Err(format!("promise 3: somebody else's cordon of {id} is gone")))
            }
            _ => Ok(()),
        }
    }
}

impl Ownership {
    fn writing(&mut self, case: Case, write: &CloudWrite) -> Verdict {
        match write {
            CloudWrite::DeleteCopy(copy) => {
                require(copy.name().starts_with("minion-manager-"), || {
                    format!("promise 3: the owner's {copy} is deleted")
                })?;
                require(case.group.launch.source().name() != copy.name(), || {
                    format!("the copy in use is deleted: {copy}")
                })
            }
            CloudWrite::Protect(ids) => self.note(case, ids),
            CloudWrite::EnterStandby { instance, .. } => self.note(case, std::slice::from_ref(instance)),
            CloudWrite::Unprotect(ids) => {
                let is_ours = |id| self.may_touch(case, id, case.account.protected.get(id));
                require(ids.iter().all(is_ours), || "promise 3: the owner's protection is lifted".into())?;
                self.note(case, ids)
            }
            CloudWrite::ExitStandby(id) | CloudWrite::Terminate(id) => {
                let is_taken = case.instance(id).is_none_or(|instance| instance.warned.is_some());
                require(is_taken || self.may_touch(case, id, case.account.in_standby.get(id)), || {
                    format!("promise 3: somebody else's standby is touched: {write}")
                })
            }
            CloudWrite::Update(update) => update.launch.as_ref().map_or(Ok(()), |change| switch(case, change)),
            _ => Ok(()),
        }
    }

    fn note(&mut self, case: Case, ids: &[InstanceId]) -> Verdict {
        ids.iter().for_each(|id| self.asked.entry(id.clone()).or_default().push(case.now));
        Ok(())
    }

    /// AWS keeps one bit an instance, so a mark that two set at the same moment is nobody's in particular.
    fn may_touch(&self, case: Case, id: &InstanceId, marked_by_others_at: Option<&Seconds>) -> bool {
        let Some(&theirs) = marked_by_others_at else { return true };
        let mut ours = self.asked.get(id).into_iter().flatten().chain(&self.faults);
        case.excuse(Excuse::MarkedTogether, ours.any(|ours| (ours - theirs).abs() <= BLIND_SPOT))
            || case.excuse(Excuse::RecordLost, case.account.orphans.contains(id))
    }
}

fn switch(case: Case, LaunchChange { from, to }: &LaunchChange) -> Verdict {
    let (account, hooks) = (case.account, case.group.hooks);
    let split = |launch: &Launch| launch.mixed().map(|policy| policy.split);
    let same_source = from.source() == to.source();
    require((same_source && split(from) == split(to)) || !account.managed_node_group, || {
        "a managed node group's market is changed".into()
    })?;
    require(same_source || hooks.ours || hooks.others || account.control_plane || account.managed_node_group, || {
        "the group is switched without a drain hook".into()
    })
}
