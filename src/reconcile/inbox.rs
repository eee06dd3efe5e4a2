//! Queue messages, from their receipt until they may be deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::{ports::Delivery, report::Report, standing::Standing};
use crate::{
    model::{
        Disposal, Group, GroupName, InstanceId, Lifecycle, Message, Notice, Role, SignedDuration, Snapshot, Timestamp,
        UnreadableMessage, minutes,
    },
    plan::READ_LAG,
};

/// With this many messages waiting for a full pass, it is not put off any longer.
const CROWDED: usize = 1000;
/// Beyond this, a message is left on the queue and comes again.
const MOST_BYTES: usize = 2 << 20;
/// A warning gives two minutes, so one that nothing has come of in this time is of no use any more.
const LONGEST_KEPT: SignedDuration = minutes(10);

type Standings = BTreeMap<GroupName, Standing>;

/// A message without its body, which may be large.
pub(crate) struct Letter {
    pub id: String,
    pub receipt: String,
    pub content: Result<Message, UnreadableMessage>,
}

impl Letter {
    pub fn open(Delivery { id, receipt, body }: Delivery) -> Self {
        Self { id, receipt, content: Message::parse(&body) }
    }

    /// What becomes of it, if it concerns nobody.
    pub fn as_junk(&self) -> Option<Disposal> {
        match self.content {
            Ok(Message::Test) => Some(Disposal::Test),
            Ok(Message::Unrelated) => Some(Disposal::Ignored),
            Err(_) => Some(Disposal::Unreadable),
            Ok(_) => None,
        }
    }

    /// About as much memory as it takes.
    pub fn bytes(&self) -> usize {
        let subject = match &self.content {
            Ok(Message::SpotWarning(instance) | Message::RebalanceRecommendation(instance)) => instance.as_str(),
            Ok(Message::GroupChanged(group)) => group.as_str(),
            _ => "",
        };
        size_of::<Self>() + self.id.len() + self.receipt.len() + subject.len()
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    /// By message id, since one that waits for long is received again.
    cases: BTreeMap<String, Case>,
    bytes: usize,
    /// A known group has a warning or a split to take back, so the next pass should not be a slow one.
    urgent: bool,
    /// A node of the cluster has a warning, and is in none of the groups as last read.
    unplaced: bool,
}

struct Case {
    receipt: String,
    matter: Matter,
    received: Timestamp,
    bytes: usize,
}

enum Matter {
    Warning { instance: InstanceId, duplicate: bool },
    Change(GroupName),
    Closed(Disposal),
}

impl Inbox {
    pub fn wants_full_pass(&self) -> bool {
        self.unplaced || self.cases.len() >= CROWDED
    }

    pub fn make_urgent(&mut self) {
        self.urgent = true;
    }

    pub fn take_urgency(&mut self) -> bool {
        std::mem::take(&mut self.urgent)
    }

    /// True if it is a new spot warning for a node of this cluster.
    pub fn accept(
        &mut self,
        letter: Letter,
        snapshot: &mut Snapshot,
        standings: &mut Standings,
        report: &mut Report,
        now: Timestamp,
    ) -> bool {
        if let Some(case) = self.cases.get_mut(&letter.id) {
            case.receipt = letter.receipt;
            return false;
        }
        let is_new_warning = matches!(&letter.content, Ok(Message::SpotWarning(instance))
            if snapshot.nodes.contains_key(instance) && !snapshot.warnings.contains(instance));
        let (bytes, junk) = (letter.bytes(), letter.as_junk());
        if self.bytes + bytes > MOST_BYTES && !is_new_warning {
            return false;
        }
        let mut wake = |group: &GroupName| {
            let Some(standing) = standings.get_mut(group) else { return false };
            (standing.due, standing.announced) = (Some(standing.due.map_or(now, |due| due.min(now))), Some(now));
            true
        };
        let mut pressing = false;
        let matter = match letter.content {
            Ok(Message::SpotWarning(instance)) => {
                let group = group_of(snapshot, &instance).map(|group| &group.name);
                let recorded = group.is_some_and(|group| is_recorded(snapshot, group, &instance));
                let placed = group.is_some_and(&mut wake);
                let duplicate = recorded || !snapshot.warnings.insert(instance.clone());
                pressing = !duplicate && (placed || snapshot.nodes.contains_key(&instance));
                self.urgent |= placed;
                self.unplaced |= pressing && !placed;
                Matter::Warning { instance, duplicate }
            }
            Ok(Message::RebalanceRecommendation(instance)) => match group_of(snapshot, &instance) {
                Some(group) => {
                    report.news.push((group.name.clone(), Notice::RebalanceRecommended(instance).into()));
                    Matter::Closed(Disposal::Ignored)
                }
                None => Matter::Closed(Disposal::Foreign),
            },
            Ok(Message::GroupChanged(group)) if wake(&group) => Matter::Change(group),
            _ => Matter::Closed(junk.unwrap_or(Disposal::Foreign)),
        };
        self.bytes += bytes;
        self.cases.insert(letter.id, Case { receipt: letter.receipt, matter, received: now, bytes });
        pressing
    }

    /// After a pass: closes the messages that it has dealt with.
    pub fn settle(&mut self, snapshot: &mut Snapshot, standings: &Standings, report: &mut Report, now: Timestamp) {
        self.unplaced &= !report.full;
        let mut open = BTreeSet::new();
        self.cases.retain(|_, case| {
            let disposal = match &case.matter {
                Matter::Closed(disposal) => Some(*disposal),
                Matter::Change(group) => was_planned(snapshot, standings, group).then_some(Disposal::Handled),
                Matter::Warning { instance, duplicate } => match dispose(snapshot, standings, instance, report.full) {
                    Some(Disposal::Handled) if *duplicate => Some(Disposal::Duplicate),
                    // The node's group may have been tagged a moment ago, which the read does not show yet.
                    Some(Disposal::Foreign | Disposal::Ignored)
                        if snapshot.nodes.contains_key(instance) && now.duration_since(case.received) < READ_LAG =>
                    {
                        None
                    }
                    disposal => disposal,
                },
            };
            let disposal = disposal.or((now.duration_since(case.received) > LONGEST_KEPT).then_some(Disposal::Ignored));
            match (disposal, &case.matter) {
                (Some(disposal), _) => {
                    self.bytes -= case.bytes;
                    report.finished_messages.push((case.receipt.clone(), disposal));
                }
                (None, Matter::Warning { instance, .. }) => drop(open.insert(instance.clone())),
                (None, _) => {}
            }
            disposal.is_none()
        });
        snapshot.warnings = open;
    }
}

/// A warning is dealt with once a record or a mark holds it, or its node is gone or not ours to drain.
fn dispose(snapshot: &Snapshot, standings: &Standings, instance: &InstanceId, full: bool) -> Option<Disposal> {
    let node = snapshot.nodes.get(instance);
    let Some(group) = group_of(snapshot, instance) else {
        let may_be_hidden =
            node.is_some() && snapshot.groups.values().any(|observed| observed.group.traits.unreadable.is_some());
        return (full && !may_be_hidden).then_some(Disposal::Foreign);
    };
    let is_gone = group.member(instance).is_none_or(|member| member.lifecycle == Lifecycle::Leaving);
    // Until the instance has a node to mark, the warning would be lost with the record.
    if is_recorded(snapshot, &group.name, instance) && (node.is_some() || is_gone) {
        return Some(Disposal::Handled);
    }
    if !was_planned(snapshot, standings, &group.name) {
        return None;
    }
    if node.and_then(|node| node.marks.claim.as_ref()).is_some_and(|claim| claim.role == Role::Taken) {
        return Some(Disposal::Handled);
    }
    let is_ours = standings.get(&group.name).is_some_and(|standing| standing.drains_interrupted);
    (is_gone || !is_ours).then_some(Disposal::Ignored)
}

fn was_planned(snapshot: &Snapshot, standings: &Standings, group: &GroupName) -> bool {
    snapshot.groups.get(group).is_none_or(|observed| observed.fresh)
        && standings.get(group).is_none_or(|standing| !standing.unrecorded)
}

fn group_of<'a>(snapshot: &'a Snapshot, instance: &InstanceId) -> Option<&'a Group> {
    snapshot.groups.values().map(|observed| &observed.group).find(|group| group.member(instance).is_some())
}

fn is_recorded(snapshot: &Snapshot, group: &GroupName, instance: &InstanceId) -> bool {
    snapshot
        .records
        .get(group)
        .and_then(|stored| stored.record.as_ref().ok())
        .is_some_and(|record| record.warned.contains_key(instance))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        model::{Record, Settings, Stored},
        plan::forced,
        reconcile::{Ports, Reconciler},
        sim::{CLUSTER, GroupSpec, Shape, Simulation, World},
    };

    #[test]
    fn a_warning_is_dealt_with_only_when_something_holds_it_or_there_is_nothing_to_drain() {
        let world = World::default();
        world.change().stock_usual_types();
        world.change().add_group(GroupSpec::new("nodes", Shape::Template, 1).tagged("", "no-spot"));
        Simulation::new(world.clone(), None).run_for(60);
        let ports = Ports { cloud: world.clone(), cluster: world.clone(), clock: world };
        let mut reconciler = Reconciler::new(ports, CLUSTER, Settings::DEFAULT);
        Simulation::finish(reconciler.preview()).unwrap();
        let name = GroupName::from("nodes");
        let group = reconciler.snapshot().groups[&name].group.clone();
        let instance = &group.members[0].id;
        let disposal = |change: &dyn Fn(&mut Snapshot, &mut Standing)| {
            let (mut snapshot, mut standings) = (reconciler.snapshot().clone(), Standings::new());
            let standing = standings.entry(name.clone()).or_default();
            standing.drains_interrupted = true;
            change(&mut snapshot, standing);
            dispose(&snapshot, &standings, instance, true)
        };
        let record = |snapshot: &mut Snapshot, _: &mut Standing| {
            let warned = [(instance.clone(), Timestamp::UNIX_EPOCH)].into();
            let record = Ok(Record { warned, ..Record::new(group.launch.clone()) });
            snapshot.records.insert(name.clone(), Stored { revision: "1".into(), record });
        };
        let mark = |snapshot: &mut Snapshot, _: &mut Standing| {
            let node = Arc::make_mut(&mut snapshot.nodes).get_mut(instance).unwrap();
            node.marks = node.marks.with(Some(&forced::marking(name.clone())));
        };
        assert_eq!(disposal(&|_, _| ()), None, "the group was planned, but nothing came of the warning");
        assert_eq!([disposal(&record), disposal(&mark)], [Some(Disposal::Handled); 2]);
        assert_eq!(disposal(&|_, standing| standing.drains_interrupted = false), Some(Disposal::Ignored));
        assert_eq!(disposal(&|snapshot, _| snapshot.groups.clear()), Some(Disposal::Foreign));
    }

    #[test]
    fn what_is_kept_of_messages_is_bounded_in_bytes_and_freed_by_a_pass() {
        let (mut inbox, mut snapshot, mut report) = (Inbox::default(), Snapshot::default(), Report::default());
        for number in 0..10_000 {
            let content = Ok(Message::SpotWarning(format!("i-{number}").into()));
            let letter = Letter { id: number.to_string(), receipt: "r".repeat(1000), content };
            inbox.accept(letter, &mut snapshot, &mut Standings::new(), &mut report, Timestamp::UNIX_EPOCH);
        }
        let kept = inbox.cases.len();
        assert!((CROWDED..MOST_BYTES / 1000).contains(&kept) && inbox.wants_full_pass(), "{kept}");
        report.full = true;
        inbox.settle(&mut snapshot, &Standings::new(), &mut report, Timestamp::UNIX_EPOCH);
        assert_eq!((report.finished_messages.len(), inbox.bytes, snapshot.warnings.len()), (kept, 0, 0));
    }
}
