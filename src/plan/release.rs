//! Whether a group may be given back to its owner, and whether that is done.

use serde::Serialize;

use super::decision::{GroupDecision, StoreChange};
use crate::model::{CopyName, Launch, Reason, Record, Snapshot, Source, Split, TAG};

pub struct Prospect<'a> {
    /// The record as it is stored.
    pub kept: Option<&'a Record>,
    /// It has taken in what the owner changed since, or has been rebuilt from our copy.
    pub planned: Option<&'a Record>,
    /// The owner's launch settings, unless they are what the group launches.
    pub to_restore: Option<&'a Launch>,
    pub refusal: Option<Refusal>,
    pub is_done: bool,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Planner(Reason),
    #[error("{}; or add --keep-split, which needs no daemon and leaves the on-demand share as it is", Reason::ReleaseUnsafe(*.0))]
    SplitCostsNodes(Split),
    #[error("the original {0} no longer exists: create it again, or point the group at other settings of yours")]
    OriginalMissing(Source),
    #[error(
        "it launches from a copy that minion-manager made, and the original is unknown: point it at your own launch \
         settings first"
    )]
    OriginalUnknown,
    #[error(
        "none of its instances is a node of this cluster, and it has no record here: check the kubeconfig's context"
    )]
    OtherCluster,
    #[error("it still has the tag {TAG}, so the daemon would switch it again: remove the tag first")]
    StillTagged,
    #[error(
        "the daemon is still replacing its nodes: remove the tag {TAG} if it has one, and try again once `status` \
         shows no replacement"
    )]
    Busy,
}

impl Serialize for Refusal {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Refusal {
    fn of(reason: &Reason) -> Option<Self> {
        match reason {
            Reason::SourceMissing(source) => Some(Self::OriginalMissing(source.clone())),
            Reason::ReleaseUnsafe(split) => Some(Self::SplitCostsNodes(*split)),
            Reason::UnreadableRecord(_) => Some(Self::Planner(reason.clone())),
            _ => None,
        }
    }
}

/// `plan` is the decision for a group that is being released.
pub fn assess<'a>(snapshot: &'a Snapshot, plan: &'a GroupDecision, daemon_leads: bool) -> Prospect<'a> {
    let group = snapshot.groups.get(&plan.name).map(|observed| &observed.group);
    let stored = snapshot.records.get(&plan.name);
    let kept = stored.and_then(|stored| stored.record.as_ref().ok());
    let planned = match &plan.store {
        StoreChange::Save(record, _) => Some(&**record),
        StoreChange::Keep => kept,
        StoreChange::Delete => None,
    };
    let launch = group.map(|group| &group.launch);
    let original = planned.map(|record| &record.original).or(launch);
    let to_restore = original.filter(|original| launch.is_some_and(|launch| launch != *original));
    let reasons = || plan.waits.iter().filter_map(|wait| wait.why.core());
    let is_unread = reasons().any(|reason| matches!(reason, Reason::ReadFailed(_) | Reason::InstanceUnknown(_)));
    let has_work = stored.is_some() || plan.store != StoreChange::Keep || plan.operations().next().is_some();
    let members = group.map_or(&[][..], |group| &group.members);
    let has_no_node_here = !members.is_empty() && members.iter().all(|it| !snapshot.nodes.contains_key(&it.id));
    let is_tagged = group.is_some_and(|group| group.tags.contains_key(TAG));
    let is_copy = |launch: &Launch| CopyName::parse(launch.source().name()).is_some();

    let refusals = [
        (has_work && has_no_node_here && stored.is_none(), Refusal::OtherCluster),
        (!is_unread && group.is_some() && original.is_some_and(is_copy), Refusal::OriginalUnknown),
        (daemon_leads && is_tagged && to_restore.is_some(), Refusal::StillTagged),
        (daemon_leads && kept.is_some_and(|record| !record.replacements.is_empty()), Refusal::Busy),
    ];
    let refusal = reasons().find_map(Refusal::of);
    let refusal = refusal.or_else(|| refusals.into_iter().find_map(|(holds, refusal)| holds.then_some(refusal)));
    Prospect { kept, planned, to_restore, is_done: !(has_work || is_unread || refusal.is_some()), refusal }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{Scene, awaiting, labels};

    #[test]
    fn a_group_is_not_released_while_its_lost_record_cannot_be_rebuilt_yet() {
        let scene = Scene::new(2, "a:standby b c:unlisted:nodeless").with_job(awaiting("a", &[], 2));
        let mut scene = scene.with_marks_written().without_record();
        scene.snapshot.releasing.insert("nodes".into());
        let plan = scene.decide();
        assert_eq!((labels(&plan), assess(&scene.snapshot, &plan, false).is_done), (vec!["instance_unknown"], false));
    }
}
