//! Turns what happens in the simulation into the steps of a story, and keeps the score.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use crate::{
    cli::{
        fleet::{Bill, dollars},
        output::counted,
    },
    model::{CloudWrite, CopyName, GroupName, GroupStatus, InstanceId, LaunchChange, NodeName, Notice, Reason},
    sim::{Cause, Happening, State},
};

/// The clock reads 09:00 as the first chapter begins, ten minutes into the simulation.
const CLOCK_START: i64 = 9 * 3600 - 600;

#[derive(Serialize)]
pub struct Step {
    pub time: String,
    pub group: Option<GroupName>,
    pub voice: Voice,
    pub text: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Voice {
    /// The operator, the market or AWS.
    World,
    Daemon,
    Result,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Detail {
    /// One line for each node that is replaced.
    #[default]
    Outline,
    CloseUp,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub nodes_replaced: usize,
    pub pods_evicted: usize,
    /// Those that were still on a node when it stopped.
    pub pods_lost: usize,
}

#[derive(Default)]
pub struct Narrator {
    pub detail: Detail,
    pub steps: Vec<Step>,
    pub tally: Tally,
    pub failed_trials: usize,
    /// Each group's nodes in the order of their joining, which names them: web-1, web-2.
    nodes: BTreeMap<GroupName, Vec<Character>>,
    /// What each group was last said to launch. A write may be sent twice.
    launching: BTreeMap<GroupName, String>,
    /// The groups whose first replacement has been told.
    introduced: BTreeSet<GroupName>,
}

struct Character {
    instance: InstanceId,
    node: NodeName,
    name: String,
    /// "web-1 (spot m5.large)".
    full_name: String,
    evictions: usize,
    warned: bool,
}

impl Narrator {
    pub fn say(&mut self, state: &State, group: Option<&GroupName>, voice: Voice, text: String) {
        let seconds = CLOCK_START + state.now;
        let time = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        self.steps.push(Step { time, group: group.cloned(), voice, text });
    }

    pub fn sum_up(&mut self, state: &State, groups: &[GroupStatus]) {
        let spot: u32 = groups.iter().map(|group| group.spot_nodes).sum();
        let (nodes, bill) = (groups.iter().map(|group| group.nodes.len()).sum(), Bill::of(groups));
        let (nodes, saving) = (counted(nodes, "node"), dollars(bill.hourly_savings));
        self.say(state, None, Voice::Result, format!("{spot} of {nodes} are spot, which saves {saving} an hour"));
    }

    /// Names the nodes that have no name yet.
    pub fn meet(&mut self, state: &State) {
        for group in &state.groups {
            let known = self.nodes.entry(group.name.clone()).or_default();
            for it in &group.instances {
                let Some(node) = state.cluster.nodes.get(it.id()) else { continue };
                if known.iter().all(|known| known.instance != *it.id()) {
                    let name = format!("{}-{}", group.name, known.len() + 1);
                    let full_name = format!("{name} ({} {})", it.market, it.member.instance_type);
                    let (instance, node) = (it.id().clone(), node.name.clone());
                    known.push(Character { instance, node, name, full_name, evictions: 0, warned: false });
                }
            }
        }
    }

    pub fn witness(&mut self, state: &State, happening: &Happening) {
        match happening {
            Happening::Told(group, notice) => {
                let Some(text) = self.of_notice(state, group, notice) else { return };
                self.say(state, Some(group), Voice::Daemon, text);
                // A pass tells its reasons after its writes, and a story the other way round.
                if let (Notice::Waiting(Reason::SpotTooDear(_)), [.., write, reason]) = (notice, &mut self.steps[..])
                    && write.time == reason.time
                {
                    std::mem::swap(write, reason);
                }
            }
            Happening::Joined(id) | Happening::Warned(id) | Happening::Evicting(id, _) | Happening::Stopping(id, _) => {
                self.meet(state);
                if let Some((group, voice, text)) = self.of_node(state, id, happening) {
                    self.say(state, Some(&group), voice, text);
                }
            }
            _ => {}
        }
    }

    fn of_node(&mut self, state: &State, id: &InstanceId, happening: &Happening) -> Option<(GroupName, Voice, String)> {
        let (group, nodes) = self.nodes.iter_mut().find(|(_, nodes)| nodes.iter().any(|node| node.instance == *id))?;
        let newest = nodes.last()?.full_name.clone();
        let Character { name, full_name, evictions, warned, .. } =
            nodes.iter_mut().find(|node| node.instance == *id)?;
        let pods = state.cluster.pods_on(id);
        let (voice, text) = match happening {
            Happening::Joined(_) if self.detail == Detail::CloseUp => (Voice::Daemon, format!("{full_name} is Ready")),
            Happening::Warned(_) => {
                *warned = true;
                (Voice::World, format!("AWS will take {name} in two minutes, and it runs {}", counted(pods, "pod")))
            }
            Happening::Evicting(_, _) => {
                self.tally.pods_evicted += 1;
                *evictions += 1;
                (*warned && self.detail == Detail::CloseUp).then(|| {
                    (Voice::Daemon, format!("evicts pod {evictions} as soon as its disruption budget allows"))
                })?
            }
            Happening::Stopping(_, cause) => {
                self.tally.pods_lost += pods;
                self.tally.nodes_replaced += 1;
                if *cause == Cause::Daemon && !*warned {
                    let moved =
                        if *evictions > 0 { format!("; {} moved", counted(*evictions, "pod")) } else { String::new() };
                    (Voice::Daemon, format!("{newest} has replaced {full_name}{moved}"))
                } else {
                    (Voice::Result, format!("{name} is gone, with {} left on it", counted(pods, "pod")))
                }
            }
            _ => return None,
        };
        Some((group.clone(), voice, text))
    }

    fn of_notice(&mut self, state: &State, group: &GroupName, notice: &Notice) -> Option<String> {
        let name = |node: &NodeName| Some(&self.nodes.get(group)?.iter().find(|known| known.node == *node)?.name);
        Some(match notice {
            Notice::Changed(CloudWrite::Update(update)) => {
                let launches = launches(state, update.launch.as_ref()?)?;
                let before = self.launching.insert(group.clone(), launches.clone());
                (before.as_ref() != Some(&launches)).then(|| format!("now launches {launches}"))?
            }
            Notice::Waiting(Reason::Soaking) => {
                "the first spot node is Ready; it must last before others follow".into()
            }
            Notice::Waiting(Reason::SpotTooDear(_)) | Notice::FellBack(_) | Notice::SpotResumed => notice.to_string(),
            Notice::ReplacementStarted { node, market }
                if self.introduced.insert(group.clone()) || self.detail == Detail::CloseUp =>
            {
                format!("asks AWS for one {market} node; {} serves on until that is Ready", name(node)?)
            }
            Notice::TrialFailed(_) => {
                self.failed_trials += 1;
                "the trial finds no spot".into()
            }
            Notice::ReplacementFailed(node, _) => format!("{} goes back into service, undisturbed", name(node)?),
            _ => return None,
        })
    }
}

/// None for a step of a mixed policy's split, which shows in its nodes.
fn launches(state: &State, LaunchChange { from, to }: &LaunchChange) -> Option<String> {
    if let Some(policy) = to.mixed() {
        let changed = from.mixed().is_none_or(|from| from.overrides != policy.overrides);
        return changed.then(|| policy.overrides.iter().filter_map(|entry| entry.instance_type.as_ref()).join(" or "));
    }
    let (source, kind) = (to.source(), to.kind());
    let market = state.catalog.resolve(&source)?.purchase.market();
    let whose = if CopyName::parse(source.name()).is_some() { "a copy of your" } else { "your own" };
    Some(format!("{market}, from {whose} launch {kind}"))
}
