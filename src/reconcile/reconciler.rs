//! The passes for a program that times them itself. The public methods give what the fixed types can hold.

use std::collections::BTreeSet;

use super::{
    inbox::Letter,
    interruptions::Interruptions,
    memory::Memory,
    overview::{Extent, Overview, overview},
    pass::Passes,
    ports::{Clock, Cloud, Cluster, Delivery, Ports, Store},
    report::{PassReport, Report},
    standing::Waiting,
};
use crate::{
    model::{Fault, GroupName, Market, Options, Settings, Snapshot, TAG, Timestamp, wish_name},
    plan::{Decision, Plan},
};

pub struct Reconciler<C, K, T> {
    pub(crate) ports: Ports<C, K, T>,
    pub(crate) memory: Memory,
}

impl<C, K, T> Reconciler<C, K, T> {
    pub fn overview(&self) -> Overview {
        overview(&self.memory, Extent::Fleet)
    }

    /// All the reasons why a group waits, as of the latest pass over it.
    pub fn waits(&self, group: &GroupName) -> Vec<Waiting> {
        self.memory.waits(group).cloned().collect()
    }
}

impl<C: Cloud, K: Cluster + Store, T: Clock> Reconciler<C, K, T> {
    pub fn new(ports: Ports<C, K, T>, cluster: &str, settings: Settings) -> Self {
        Self { ports, memory: Memory::new(cluster, settings) }
    }

    #[must_use]
    pub fn with_options(mut self, options: Options) -> Self {
        self.memory.options = options;
        self
    }

    /// Plans as if the group's tag asked for this market. For previews.
    pub fn pretend(&mut self, group: GroupName, wish: Market) {
        self.memory.pretended.entry(group).or_default().insert(TAG.into(), wish_name(wish).into());
    }

    /// From now on, passes give these groups back to their owners and touch no other.
    pub fn release(&mut self, groups: BTreeSet<GroupName>) {
        self.memory.snapshot.releasing = groups;
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.memory.snapshot
    }

    /// When the next pass should begin.
    pub fn due(&self) -> Timestamp {
        self.memory.due()
    }

    /// Takes a queue message. True if it is a spot warning for a node of this cluster, which must not wait.
    pub fn deliver(&mut self, delivery: Delivery) -> bool {
        self.memory.accept(Letter::open(delivery), self.ports.clock.now())
    }

    /// Reads every group and plans, and writes nothing.
    pub async fn preview(&mut self) -> Result<Plan, Fault> {
        self.forecast().await.map(Plan::from)
    }

    /// One pass over all groups if that is due, and otherwise over those with work under way. It may be dropped at any
    /// point, like the process itself.
    pub async fn pass(&mut self) -> Result<PassReport, Fault> {
        self.pass_with_news().await.map(PassReport::from)
    }

    /// [`Self::preview`], with all that the planner says.
    pub(crate) async fn forecast(&mut self) -> Result<Decision, Fault> {
        Passes::new(&self.ports, &mut self.memory, &Interruptions::default(), usize::MAX).forecast().await
    }

    /// [`Self::pass`], with all that it has to tell.
    pub(crate) async fn pass_with_news(&mut self) -> Result<Report, Fault> {
        let interruptions = Interruptions::default();
        let mut passes = Passes::new(&self.ports, &mut self.memory, &interruptions, usize::MAX);
        let planned = passes.plan().await?;
        passes.act(planned, || false).await;
        passes.finish_reads().await;
        Ok(passes.memory.take_report())
    }
}
