//! What giving one group back would take, and whether it may be done.

use serde::Serialize;

use crate::{
    cli::output::{BAD, GOOD, NOTABLE, PLAIN, Page, STRONG},
    model::{CopyName, GroupName, Launch, NodeName, Reason, Record, Snapshot, Source, TAG, some_of},
    plan::{GroupPlan, RecordChange},
};

#[derive(Serialize)]
pub struct Handover {
    pub name: GroupName,
    /// None if the group itself has been deleted.
    launches: Option<String>,
    /// None if that is what it launches.
    owners_settings: Option<String>,
    copies: Vec<String>,
    hook: bool,
    record: bool,
    marked_nodes: Vec<NodeName>,
    replacements: Vec<NodeName>,
    /// By how much desired ends higher, since newcomers that run already are kept.
    grows_by: u32,
    tagged: bool,
    pub refusal: Option<Refusal>,
    #[serde(skip)]
    pub is_done: bool,
    #[serde(skip)]
    pub is_in_motion: bool,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Planner(Reason),
    #[error("the owner's {0} no longer exists: create it again, or point the group at other settings of yours")]
    OriginalMissing(Source),
    #[error("it is on a copy of ours whose original is unknown: point it at your own launch settings first")]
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
            Reason::ReleaseUnsafe(_) | Reason::UnreadableRecord(_) => Some(Self::Planner(reason.clone())),
            _ => None,
        }
    }
}

impl Handover {
    pub fn new(snapshot: &Snapshot, plan: &GroupPlan, all_copies: &[Source], daemon_leads: bool) -> Self {
        let name = &plan.name;
        let group = snapshot.groups.get(name).map(|observed| &observed.group);
        let stored = snapshot.records.get(name);
        let kept = stored.and_then(|stored| stored.record.as_ref().ok());
        // The planned record has taken in what the owner changed since, or has been rebuilt from our copy.
        let planned: Option<&Record> = match &plan.record {
            RecordChange::Save(record) => Some(record),
            RecordChange::Keep => kept,
            RecordChange::Delete => None,
        };
        let launch = group.map(|group| &group.launch);
        let original = planned.map(|record| &record.original).or(launch);
        let differing = original.filter(|original| launch.is_some_and(|launch| launch != *original));
        let tagged = group.is_some_and(|group| group.tags.contains_key(TAG));
        let replacements: Vec<_> = kept.iter().flat_map(|record| &record.replacements).map(|it| it.subject()).collect();
        let is_unread = plan.reasons.iter().any(|reason| matches!(reason, Reason::ReadFailed(_)));

        let has_work = stored.is_some() || plan.record != RecordChange::Keep || plan.actions().next().is_some();
        let members = group.map_or(&[][..], |group| &group.members);
        let strangers = !members.is_empty() && members.iter().all(|member| !snapshot.nodes.contains_key(&member.id));

        let refusals = [
            (has_work && strangers && stored.is_none(), Refusal::OtherCluster),
            (!is_unread && group.is_some() && original.is_some_and(is_copy), Refusal::OriginalUnknown),
            (daemon_leads && tagged && differing.is_some(), Refusal::StillTagged),
            (daemon_leads && !replacements.is_empty(), Refusal::Busy),
        ];
        let ours = refusals.into_iter().find_map(|(holds, refusal)| holds.then_some(refusal));
        let refusal = plan.reasons.iter().find_map(Refusal::of).or(ours);
        let claimed =
            snapshot.nodes.values().filter(|node| node.marks.claim.as_ref().is_some_and(|it| it.group == *name));
        Self {
            name: name.clone(),
            launches: launch.map(describe),
            owners_settings: differing.map(describe),
            copies: copies_of(name, &snapshot.cluster, all_copies),
            hook: snapshot.details.hooks.value(name).map_or(planned.is_some_and(|it| it.hook), |hooks| hooks.ours),
            record: stored.is_some(),
            marked_nodes: claimed.map(|node| node.name.clone()).collect(),
            replacements,
            grows_by: kept.or(planned).map_or(0, Record::growth_if_stopped),
            tagged,
            is_in_motion: kept.into_iter().chain(planned).any(Record::has_work),
            is_done: !(has_work || is_unread || refusal.is_some()),
            refusal,
        }
    }

    pub fn write(&self, page: &mut Page) {
        page.line(STRONG, &self.name);
        let mut say =
            |style, label: &str, text: String| _ = page.part(style, format_args!("  {label:<10}")).line(PLAIN, text);
        say(PLAIN, "launches", self.launches.clone().unwrap_or("nothing: the group has been deleted".into()));
        self.replacements.iter().for_each(|node| say(GOOD, "undo", format!("the replacement of {node}")));
        if self.grows_by > 0 {
            let text = "and max with it if need be: nothing is terminated, and new nodes run already";
            say(NOTABLE, "grow", format!("desired by {}, {text}", self.grows_by));
        }
        self.owners_settings.iter().for_each(|original| say(GOOD, "restore", original.clone()));
        self.copies.iter().for_each(|copy| say(GOOD, "delete", format!("our copy {copy}")));
        self.marked_nodes.iter().for_each(|node| say(GOOD, "unmark", format!("{node}, unless it is terminating")));
        if self.hook {
            say(GOOD, "remove", "our drain hook".into());
        }
        if self.record {
            say(GOOD, "delete", "its record".into());
        }
        if self.is_done {
            say(GOOD, "done", "it is as its owner defined it, and has nothing of ours".into());
        }
        match &self.refusal {
            Some(refusal) => say(BAD, "refused", refusal.to_string()),
            None if self.tagged => {
                say(NOTABLE, "warning", format!("a daemon will manage it again until the tag {TAG} is removed"))
            }
            None => {}
        }
    }
}

fn is_copy(launch: &Launch) -> bool {
    CopyName::parse(launch.source().name()).is_some()
}

fn copies_of(group: &GroupName, cluster: &str, all: &[Source]) -> Vec<String> {
    let digest = group.digest(cluster);
    let all = all.iter().map(Source::name);
    all.filter(|name| CopyName::parse(name).is_some_and(|copy| copy.group == digest.as_str()))
        .map(ToString::to_string)
        .collect()
}

fn describe(launch: &Launch) -> String {
    let Some(policy) = launch.mixed() else { return launch.source().to_string() };
    let types: Vec<_> = policy.overrides.iter().filter_map(|entry| entry.instance_type.as_ref()).collect();
    let types = (!types.is_empty()).then(|| format!(" of {}", some_of(&types)));
    let cap = policy.max_price.map(|cap| format!(", capped at ${cap}"));
    format!(
        "a mixed policy{} on {}, {}{}",
        types.unwrap_or_default(),
        launch.source(),
        policy.split,
        cap.unwrap_or_default()
    )
}
