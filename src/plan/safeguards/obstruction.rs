//! What keeps one of a group's nodes, before a launch and before the cordon.

use std::borrow::Cow;

use crate::{
    model::{
        Action, Digest, Launch, Market, NodeName, Operation, Pod, Reason, Wait, Why,
        workloads::{Impact, Note, Obstacle, Occupancy, Unsuitable, market_label},
    },
    plan::{
        desired::Goal,
        drain,
        effects::Effects,
        situation::Situation,
        state::{Job, Memo},
        view::{Instance, View},
        workloads::{
            Moves, NewNodes, all,
            blocks::{self, Sequel},
            expected::{Expectation, Launchable},
            impact, prepared,
            replicas::restartable,
        },
    },
};

/// What takes the node's place.
#[derive(Clone, Copy)]
pub enum Successor<'a> {
    /// A node of this market that is yet to be launched.
    Expected(Market),
    /// This job's new nodes, if it has any.
    Of(&'a Job),
}

#[derive(Debug, PartialEq)]
pub struct Obstruction {
    pub why: Why,
    pub sequel: Sequel,
    /// To remember at once.
    note: Option<Note>,
    /// To remember if the new node is retired for it.
    lesson: Option<Note>,
}

impl Obstruction {
    pub fn notes(&self) -> Effects {
        self.note.clone().map(Memo::Workloads).into()
    }

    pub fn explain(self) -> Effects {
        let until = match self.why {
            Why::Obstructed(_, Obstacle::Job { until, .. }) => Some(until),
            _ => None,
        };
        self.notes().and(Wait { why: self.why, until })
    }

    pub fn explain_and_learn(mut self) -> Effects {
        Effects::of(self.lesson.take().map(Memo::Workloads)).and(self.explain())
    }
}

/// Those of the other groups, and this group's so far.
pub fn moves(at: Situation<'_>, others: Moves) -> Moves {
    let mut moves = others;
    for job in at.state.jobs.iter().filter(|job| job.is_draining()) {
        moves.begin_drain(job.subject(), new_nodes(at, job));
    }
    for operation in at.pending.alone.iter().flatten() {
        if let Operation::Core(Action::Evict(pod)) = operation {
            moves.evict(pod.uid.clone());
        }
    }
    moves
}

pub(super) fn new_nodes(at: Situation<'_>, job: &Job) -> Vec<NodeName> {
    at.capacity.new_nodes(job).filter_map(|new| Some(new.node?.name.clone())).collect()
}

/// None while unknown. Some(None) if it has no node, or the cluster cannot tell.
pub fn occupancy<'a>(view: &View<'a>, instance: Instance<'_>) -> Option<Option<&'a Occupancy>> {
    instance.node.map_or(Some(None), |node| view.known(view.workloads().occupancy(&node.name)))
}

/// Somebody has asked for it to be replaced although it is not Ready. Its pods serve nobody, and will never stop.
pub(super) fn is_written_off(view: &View<'_>, instance: Instance<'_>) -> bool {
    instance.node.is_some_and(|node| !node.ready) && view.is_requested(instance.id())
}

/// The node's pods, without the budgets that are no reason to keep it. Evictions obey those all the same.
pub fn binding_pods<'a>(view: &View<'a>, goal: &Goal, instance: Instance<'_>) -> Option<Cow<'a, [Pod]>> {
    let (pods, old) = (view.pods_on(instance), occupancy(view, instance));
    let (mut pods, old, reader) = (Cow::Borrowed(pods?), old?, view.workloads());
    let guarded = pods.iter().enumerate().filter(|(_, pod)| !pod.budgets.is_empty());
    let waived = view.known(all(guarded.map(|(index, pod)| {
        let restarts = old.and_then(|old| old.tenant(&pod.id)).map_or(Ok(None), |it| restartable(reader, it))?;
        let may_open = goal.wishes.cordon_first && pod.budgets.len() == 1;
        Ok((restarts.is_some() || may_open || is_written_off(view, instance)).then_some(index))
    })))?;
    waived.into_iter().for_each(|index| pods.to_mut()[index].budgets.clear());
    Some(pods)
}

/// What one of the job's new nodes still lacks for the old node's pods. None while unknown.
pub fn unprepared(at: Situation<'_>, job: &Job, instance: Instance<'_>) -> Option<Option<Obstruction>> {
    let (old, new) = (occupancy(at.view, instance), new_occupancies(at, job)?);
    let old = old?.filter(|old| old.to_evict().next().is_some());
    let lack = old.and_then(|old| new.iter().find_map(|new| Some((new.host.name.clone(), prepared::lacks(old, new)?))));
    let obstruction = |(node, lack)| Obstruction {
        why: Why::NewNodeUnprepared(node, lack),
        sequel: Sequel::RetireLater,
        note: None,
        lesson: None,
    };
    Some(lack.map(obstruction))
}

fn new_occupancies<'a>(at: Situation<'a>, job: &Job) -> Option<Vec<&'a Occupancy>> {
    at.view.known(all(new_nodes(at, job).iter().map(|name| at.view.workloads().occupancy(name))))
}

/// None while unknown.
pub fn obstruction(
    at: Situation<'_>,
    goal: &Goal,
    others: &Moves,
    instance: Instance<'_>,
    successor: Successor<'_>,
) -> Option<Option<Obstruction>> {
    let (view, reader, notes) = (at.view, at.view.workloads(), &at.state.notes.workloads);
    let (pods, old) = (view.pods_on(instance), occupancy(view, instance));
    let Some((pods, old)) = Some(pods?).zip(old?) else { return Some(None) };
    let (new, real, market) = match successor {
        Successor::Expected(market) => {
            (NewNodes::Expected(expectation(at, goal, instance, market)?), Vec::new(), market)
        }
        Successor::Of(job) => (NewNodes::Real(new_nodes(at, job)), new_occupancies(at, job)?, job.market),
    };
    let obstacle = match is_written_off(view, instance) {
        true => old.host.kept_by.clone().map(Obstacle::Kept),
        false => view.known(blocks::before_drain(reader, &moves(at, others.clone()), notes, old, pods, &new))?,
    };
    Some(obstacle.map(|obstacle| {
        let unsuitable = real.first().filter(|_| matches!(obstacle, Obstacle::Misfit(_)));
        let launch = || launch_digest(goal, market);
        Obstruction {
            sequel: blocks::sequel(&obstacle, &real),
            note: blocks::note(reader, old, &obstacle),
            lesson: unsuitable
                .map(|new| Note::Unsuitable(Box::new(Unsuitable { launch: launch(), host: new.host.clone() }))),
            why: Why::Obstructed(instance.name(), obstacle),
        }
    }))
}

/// Whatever about the node itself keeps it, for those who look ahead of the gate. None while unknown.
pub fn hindrance(
    at: Situation<'_>,
    goal: &Goal,
    others: &Moves,
    instance: Instance<'_>,
    successor: Successor<'_>,
) -> Option<Option<Why>> {
    let blocker = match drain::node_blocker(at, goal, instance) {
        None => drain::pod_blocker(&binding_pods(at.view, goal, instance)?),
        blocker => blocker,
    };
    Some(match blocker {
        Some(blocker) => Some(Reason::NodeBlocked(instance.name(), blocker).into()),
        None => obstruction(at, goal, others, instance, successor)?.map(|obstruction| obstruction.why),
    })
}

/// User data may label a node by its market.
fn launch_digest(goal: &Goal, market: Market) -> Digest {
    Digest::of([goal.content(), market_label(market)])
}

fn expectation<'a>(at: Situation<'a>, goal: &'a Goal, old: Instance<'a>, market: Market) -> Option<Expectation<'a>> {
    let (view, old_type) = (at.view, &old.member.instance_type);
    let current = Launch::mixed(&view.group.launch).map(|policy| &policy.overrides[..]);
    let mut listed: Vec<_> = match goal.overrides.as_deref().or(current).unwrap_or_default() {
        [] => goal.blueprint.instance_type.iter().map(|name| (name, old.weight())).collect(),
        overrides => {
            overrides.iter().filter_map(|it| Some((it.instance_type.as_ref()?, it.weight.unwrap_or(1)))).collect()
        }
    };
    listed.sort_by_key(|(name, _)| *name != old_type);
    let size = |name| if listed.iter().all(|(name, _)| *name == old_type) { Some(None) } else { view.type_info(name) };
    let launchable = |&(name, weight): &(_, u32)| {
        Some(Launchable { name, size: size(name)?, count: old.weight().div_ceil(weight.max(1)) })
    };
    let (old_size, types): (_, Vec<_>) = (size(old_type), listed.iter().map(launchable).collect());
    let unsuitable = at.state.notes.workloads.unsuitable.as_ref().filter(|it| it.launch == launch_digest(goal, market));
    let (types, sample) = (types.into_iter().collect::<Option<_>>()?, unsuitable.map(|it| &it.host));
    Some(Expectation { market, old_type, old_size: old_size?, types, sample })
}

/// For a preview. Empty while unknown.
pub fn impacts(view: &View<'_>, instance: Instance<'_>) -> Vec<Impact> {
    let read = view.pods_on(instance).zip(occupancy(view, instance).flatten());
    read.and_then(|(pods, old)| view.known(impact::of_drain(view.workloads(), old, pods))).unwrap_or_default()
}
