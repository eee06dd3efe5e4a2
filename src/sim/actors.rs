//! What others do to the same groups: cluster-autoscaler, the owner's tool, and an operator.

use std::sync::Arc;

use super::{Cause, Happening, State};
use crate::model::{Blueprint, Digest, InstanceId, Launch, Source, TAG, TemplateRef, Version};

impl State {
    pub fn note(&mut self, what: impl FnOnce() -> String) {
        if self.witness.is_some() {
            self.tell(Happening::Note(what()));
        }
    }

    /// cluster-autoscaler or the owner writes an absolute desired capacity, within min and max.
    pub fn set_desired(&mut self, at: usize, desired: u32) {
        let group = &self.groups[at];
        self.resize(at, desired.clamp(group.min, group.max));
    }

    /// cluster-autoscaler removes an instance and lowers desired. Returns whether min allowed it.
    pub fn remove_with_decrement(&mut self, id: &InstanceId) -> bool {
        let Some((at, index)) = self.locate(id) else { return false };
        let (group, instance) = (&self.groups[at], &self.groups[at].instances[index]);
        let allowed = instance.is_counted() && group.desired >= group.min + instance.member.weight;
        if allowed {
            self.resize(at, group.desired - instance.member.weight);
            self.terminate(at, index, Cause::Others);
        }
        allowed
    }

    /// Whether the API server would let a pod be evicted from the instance's node now.
    pub fn can_evict_from(&self, id: &InstanceId) -> bool {
        let mut pods = self.cluster.nodes.get(id).into_iter().flat_map(|node| self.pods_of(&node.name));
        pods.any(|pod| !pod.terminating && pod.budgets.iter().all(|budget| budget.disruptions_allowed > 0))
    }

    /// An operator terminates an instance through its group.
    pub fn remove(&mut self, id: &InstanceId) {
        if let Some((at, index)) = self.locate(id) {
            self.terminate(at, index, Cause::Others);
        }
    }

    /// An instance fails, or is reclaimed with no warning.
    pub fn kill_instance(&mut self, id: &InstanceId) {
        if let Some((at, index)) = self.locate(id) {
            self.stop(at, index, Cause::Reclaim);
        }
    }

    /// An operator puts an instance in standby, with a decrement, or takes it out. Returns whether AWS accepted.
    pub fn set_standby(&mut self, id: &InstanceId, standby: bool) -> bool {
        self.locate(id).is_some_and(|(at, _)| {
            if standby { self.enter_standby(at, id, true) } else { self.exit_standby(at, id) }.is_ok()
        })
    }

    /// `option` is empty for the wish, or such as `/max-surge`.
    pub fn set_tag(&mut self, at: usize, option: &str, value: Option<&str>) {
        let (mut tags, key) = ((*self.groups[at].tags).clone(), format!("{TAG}{option}").into());
        match value {
            Some(value) => tags.insert(key, value.into()),
            None => tags.remove(&key),
        };
        self.groups[at].tags = Arc::new(tags);
    }

    /// Terraform or kOps puts back the launch settings that it declares.
    pub fn apply_declared(&mut self, at: usize) {
        let group = &mut self.groups[at];
        group.launch = group.declared.clone();
        let desired = group.desired;
        self.resize(at, desired);
    }

    /// The owner rolls out a new image: a new version of their template, or a new configuration in place of the old.
    pub fn publish_image(&mut self, at: usize) {
        let declared = self.groups[at].declared.source();
        let Some(old) = self.catalog.resolve(&declared).cloned() else { return };
        let serial = self.next_serial();
        let name = format!("{}-{serial}", self.groups[at].name);
        let new = |source| Blueprint { source, content: Digest::of([&name]), exact: Digest::of([&name]), ..old };
        match &declared {
            Source::Template(template) => {
                let versions = self.catalog.sources.entry(template.name.clone()).or_default();
                let version = Version::Number(versions.len() as u64 + 1);
                versions.push(new(Source::Template(TemplateRef { version, ..template.clone() })));
            }
            Source::Configuration(_) => {
                let source = Source::Configuration(name.as_str().into());
                self.catalog.sources.insert(source.name().clone(), vec![new(source.clone())]);
                self.groups[at].declared = Launch::Plain(source);
                self.apply_declared(at);
                self.delete_source(&declared).ok();
            }
        }
    }
}
