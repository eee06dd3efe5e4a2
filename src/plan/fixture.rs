//! One group in a few words, for the planner's table tests.

use std::sync::Arc;

use super::{
    cluster::decide,
    decision::{GroupDecision, Inputs, StoreChange},
    desired::{Goal, mode},
    effects::{Effect, Effects},
    progress::Progress,
    situation::Situation,
    state::{self, Job, Stage, Standby, State},
    view::{ClusterView, View},
};
use crate::model::*;

/// The time of every scene, in seconds.
pub const NOW: i64 = 10_000;

pub const fn at(second: i64) -> Timestamp {
    Timestamp::constant(second, 0)
}

/// It began a moment ago in a group of two, and wants a spot node.
pub fn job(old: &str, stage: Stage) -> Job {
    Job {
        old: old.into(),
        node: Some(old.into()),
        weight: 1,
        new: Vec::new(),
        cause: Cause::Market,
        market: Market::Spot,
        aim: Market::Spot,
        desired: 2,
        already_unusable: Vec::new(),
        failed_drains: 0,
        slot_unasked: false,
        started: at(NOW - 15),
        entered: at(NOW - 15),
        stage,
    }
}

pub fn awaiting(old: &str, new: &[&str], desired: u32) -> Job {
    Job { new: new.iter().map(|id| (*id).into()).collect(), desired, ..job(old, Stage::Standby(Standby::AwaitingNew)) }
}

pub fn pod() -> Pod {
    let id = PodId { namespace: "default".into(), name: "web-1".into(), uid: "pod".into() };
    let owner = Some(Owner { kind: "ReplicaSet".into(), name: "web".into(), uid: "web".into() });
    Pod { id, owner, stays: false, terminating: false, pinned_by: None, budgets: Vec::new(), volumes: Vec::new() }
}

fn owners_template() -> TemplateRef {
    TemplateRef::new(Some("lt-1"), "nodes", Version::Number(1))
}

pub fn template() -> Launch {
    Launch::Plain(Source::Template(owners_template()))
}

pub fn mixed(base: u32, percent: u32) -> Launch {
    let (overrides, split) = ([Override::of("m5.large".into())].into(), Split { base, percent });
    Launch::Mixed(MixedPolicy {
        template: owners_template(),
        overrides,
        split,
        max_price: None,
        strategy: Strategy::default(),
    })
}

/// The decision's writes to AWS, in order.
pub fn writes(decision: &GroupDecision) -> Vec<String> {
    decision.operations().filter_map(Operation::cloud).map(ToString::to_string).collect()
}

pub fn labels(decision: &GroupDecision) -> Vec<&'static str> {
    decision.waits.iter().map(|wait| wait.why.label()).collect()
}

fn know<K: Ord, V>(facts: &mut Facts<K, V>, key: K, value: V) {
    facts.learn(key, Ok(Some(value)), at(NOW), SignedDuration::ZERO);
}

/// The group `nodes`, tagged `use-spot` while spot is cheap, on its owner's on-demand template. Every fact is read.
pub struct Scene {
    pub snapshot: Snapshot,
    pub survey: Survey,
    pub settings: Settings,
    pub options: Options,
    state: Option<State>,
}

impl Scene {
    /// `members` reads like `a b*2:spot c:standby:busy`: an id, a weight, and how it differs from an idle on-demand node.
    pub fn new(desired: u32, members: &str) -> Self {
        let tags = [(TAG.into(), "use-spot".into()), ("KubernetesCluster".into(), "prod".into())];
        let group = Group {
            name: "nodes".into(),
            tags: Arc::new(tags.into()),
            min: 0,
            desired,
            max: desired.max(10),
            zones: ["zone-a".into()].into(),
            launch: template(),
            members: Vec::new(),
            traits: GroupTraits::default(),
        };
        let history = History { first_pass: Some(at(0)), ..History::default() };
        let groups = [(group.name.clone(), Observed { group, fresh: true, history })].into();
        let snapshot = Snapshot { cluster: "prod".into(), groups, ..Snapshot::default() };
        let mut scene = Self {
            snapshot,
            survey: Survey::default(),
            settings: Settings::DEFAULT,
            options: Options::default(),
            state: Some(State { hook: true, ..state::blank(&template()) }),
        };
        scene.read_everything();
        members.split_whitespace().for_each(|member| scene.add(member));
        scene
    }

    fn read_everything(&mut self) {
        let Snapshot { catalog, details, .. } = &mut self.snapshot;
        let product = Product { instance_type: "m5.large".into(), platform: Platform::Linux };
        know(&mut catalog.blueprints, template().source(), owners_blueprint());
        know(&mut catalog.on_demand_prices, product.clone(), "0.1".parse().unwrap());
        know(&mut catalog.spot_prices, product, [("zone-a".into(), "0.03".parse().unwrap())].into());
        know(&mut catalog.copies, (), Vec::new());
        know(&mut details.hooks, "nodes".into(), Hooks { ours: true, others: false });
        know(&mut details.refreshing, "nodes".into(), false);
        know(&mut details.launch_failures, "nodes".into(), Vec::new());
        know(&mut details.unscheduled, (), Default::default());
        know(&mut details.attachments, (), Default::default());
    }

    fn add(&mut self, words: &str) {
        let (head, rest) = words.split_once(':').unwrap_or((words, ""));
        let (id, weight) = head.split_once('*').map_or((head, 1), |(id, weight)| (id, weight.parse().unwrap()));
        let is = |word| rest.split(':').any(|present| present == word);
        let age =
            rest.split_once("age=").map_or(if is("booting") { 30 } else { 5000 }, |(_, age)| age.parse().unwrap());
        self.group().members.push(Member {
            id: id.into(),
            instance_type: "m5.large".into(),
            zone: "zone-a".into(),
            lifecycle: match (is("standby"), is("pending")) {
                (true, _) => Lifecycle::Standby,
                (_, true) => Lifecycle::Pending,
                _ => Lifecycle::InService,
            },
            weight,
            protected: is("protected"),
            source: Some(if is("copied") { spot_copy() } else { template().source() }),
        });
        let market = if is("spot") { Market::Spot } else { Market::OnDemand };
        let machine = Machine { market, platform: Platform::Linux, launched: at(NOW - age), alive: !is("dead") };
        self.snapshot.machines.extend((!is("unlisted")).then(|| (id.into(), machine)));
        self.snapshot.warnings.extend(is("warned").then(|| id.into()));

        if is("requested") {
            Arc::make_mut(&mut self.survey.node_extras).entry(id.into()).or_default().replace = ReplaceRequest::Made;
        }

        let role = if is("taken") { Role::Taken } else { Role::Waiting };
        let ours = (is("taken") || is("draining")).then(|| Marking { group: "nodes".into(), role, draining: true });
        let theirs =
            NodeMarks { flags: Flags { cordoned: is("cordoned"), ..Flags::default() }, ..NodeMarks::default() };
        let node = Node {
            name: id.into(),
            ready: !is("down"),
            fit_since: (!is("down") && !is("booting")).then(|| at(NOW - age)),
            control_plane: false,
            doomed: false,
            scheduled_for_update: false,
            volumes_attached: 0,
            marks: theirs.with(ours.as_ref()),
        };
        Arc::make_mut(&mut self.snapshot.nodes).extend((!is("nodeless")).then(|| (id.into(), node)));
        know(&mut self.snapshot.details.pods, id.into(), is("busy").then(pod).into_iter().collect());
    }

    fn observed(&mut self) -> &mut Observed {
        self.snapshot.groups.values_mut().next().unwrap()
    }

    pub fn group(&mut self) -> &mut Group {
        &mut self.observed().group
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.observed().history
    }

    /// `option` is what follows our tag's name in the key.
    pub fn tagged(mut self, option: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.group().tags).insert(format!("{TAG}{option}").into(), value.into());
        self
    }

    pub fn launching(mut self, owners: Launch, ours: Launch) -> Self {
        self.group().launch = ours.clone();
        self.remembering(|state| (state.launches.original, state.launches.expected) = (owners, vec![ours]))
    }

    pub fn on_our_spot_copy(mut self) -> Self {
        let (copy, origin, purchase) = (spot_copy(), template().source(), Purchase::Spot { max_price: None });
        let blueprint = Blueprint { source: copy.clone(), purchase, origin: Some(origin), ..owners_blueprint() };
        know(&mut self.snapshot.catalog.blueprints, copy.clone(), blueprint);
        self.launching(template(), Launch::Plain(copy))
    }

    pub fn with_an_unused_copy(mut self) -> Self {
        self.snapshot.catalog.copies.forget(&());
        know(&mut self.snapshot.catalog.copies, (), vec![spot_copy()]);
        self
    }

    pub fn with_pending_pods(mut self, count: u32) -> Self {
        self.snapshot.details.unscheduled.forget(&());
        know(
            &mut self.snapshot.details.unscheduled,
            (),
            (count > 0).then(|| ("web".into(), count)).into_iter().collect(),
        );
        self
    }

    /// A launch has just failed with this message.
    pub fn failing(mut self, message: &str) -> Self {
        let failures = vec![LaunchFailure { at: at(NOW - 1), message: message.into() }];
        know(&mut self.snapshot.details.launch_failures, "nodes".into(), failures);
        self
    }

    pub fn short_for(mut self, seconds: i64) -> Self {
        self.history().short_since = Some(at(NOW - seconds));
        self
    }

    pub fn with_unreadable_hooks(mut self, fault: Fault) -> Self {
        self.snapshot.details.hooks.forget(&"nodes".into());
        self.snapshot.details.hooks.learn("nodes".into(), Err(fault), at(NOW), SignedDuration::ZERO);
        self
    }

    pub fn with_standby_on_its_way(mut self, instance: &str, was_accepted: bool) -> Self {
        self.survey.unseen_standby.insert(instance.into(), SentStandby { at: at(NOW - 1), was_accepted });
        self
    }

    /// Members whose ids come before `x` were there when it began.
    pub fn with_job(mut self, job: Job) -> Self {
        let earlier =
            self.group().members.iter().map(|member| member.id.clone()).filter(|id| id.as_str() < "x").collect();
        self.remembering(|state| {
            state.earlier_members = earlier;
            state.jobs.push(job);
        })
    }

    pub fn remembering(mut self, change: impl FnOnce(&mut State)) -> Self {
        change(self.state.as_mut().unwrap());
        self
    }

    /// The nodes bear the marks that a pass would write now.
    pub fn with_marks_written(mut self) -> Self {
        for operation in self.decide().operations() {
            if let Some(Action::Mark(name, marking)) = operation.core() {
                let node = Arc::make_mut(&mut self.snapshot.nodes).get_mut(&name.as_str().into()).unwrap();
                node.marks = node.marks.with(marking.as_ref());
            }
        }
        self
    }

    pub fn without_record(self) -> Self {
        Self { state: None, ..self }
    }

    fn with_inputs<T>(&self, work: impl FnOnce(Inputs<'_>) -> T) -> T {
        let (mut snapshot, mut survey) = (self.snapshot.clone(), self.survey.clone());
        if let Some((record, notes)) = self.state.clone().map(state::store) {
            snapshot.records.insert("nodes".into(), Stored { revision: "1".into(), record: Ok(record) });
            survey.annexes.entry("nodes".into()).or_default().notes = notes;
        }
        let (settings, options) = (&self.settings, &self.options);
        work(Inputs { snapshot: &snapshot, survey: &survey, settings, options, now: at(NOW), forecast: false })
    }

    /// The situation before the first step.
    pub fn look<T>(&self, work: impl FnOnce(Situation<'_>) -> T) -> T {
        self.with_inputs(|inputs| {
            let cluster = ClusterView::new(inputs);
            let view = View::new(&cluster, inputs.snapshot.groups.values().next().unwrap());
            work(Progress::new(&view, self.state.clone().unwrap(), GroupDecision::new("nodes".into())).at())
        })
    }

    pub fn with_goal(&self, work: impl FnOnce(Situation<'_>, &Goal)) {
        self.look(|at| work(at, mode::assess(at.view, at.state).mode.goal().unwrap()));
    }

    pub fn state_after(&self, step: impl FnOnce(Situation<'_>) -> Effects) -> State {
        let mut state = self.state.clone().unwrap();
        for effect in self.look(step) {
            if let Effect::Remember(memo) = effect {
                state.apply(memo);
            }
        }
        state
    }

    pub fn decide(&self) -> GroupDecision {
        self.with_inputs(|inputs| decide(&inputs).groups.remove(0))
    }

    /// What is remembered after a whole pass.
    pub fn next_state(&self) -> State {
        match self.decide().store {
            StoreChange::Save(record, notes) => state::load(&record, Some(&notes)).unwrap(),
            _ => self.state.clone().unwrap(),
        }
    }
}

fn spot_copy() -> Source {
    let (origin, purchase) = (template().source(), Purchase::Spot { max_price: None });
    CopySpec::new("prod", &"nodes".into(), CopyKind::Template, &origin, &owners_blueprint(), purchase).copy
}

fn owners_blueprint() -> Blueprint {
    Blueprint {
        source: template().source(),
        instance_type: Some("m5.large".into()),
        image: None,
        purchase: Purchase::OnDemand,
        reserved: false,
        content: Digest::of(["content"]),
        exact: Digest::of(["exact"]),
        origin: None,
    }
}
