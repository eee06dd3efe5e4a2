//! The nodes as the watch and our own writes have shown them.

use std::{collections::BTreeMap, sync::Arc};

use super::node::Trimmed;
use crate::model::{Fault, InstanceId, Node, Nodes, Timestamp};

/// A resourceVersion of nodes. The API server counts them up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(u64);

impl Version {
    pub fn of(text: &str) -> Self {
        Self(text.parse().unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Health {
    #[default]
    Unwatched,
    Syncing,
    Current,
    Broken(Fault),
}

#[derive(Default)]
pub(super) struct View {
    pub health: Health,
    pub nodes: Arc<Nodes>,
    /// How far the watch has come; None before the first list.
    position: Option<Version>,
    /// The nodes that we know at a later version than that.
    ahead: BTreeMap<InstanceId, Version>,
}

/// An instance that registers under a new name leaves its old node behind, which must not hide the live one.
fn is_leftover(node: &Node, known: &Node) -> bool {
    node.name != known.name && known.ready && !node.ready
}

/// Adds a node to a list that is being read.
pub(super) fn gather(nodes: &mut Nodes, (instance, node): Trimmed) {
    if !nodes.get(&instance).is_some_and(|known| is_leftover(&node, known)) {
        nodes.insert(instance, node);
    }
}

impl View {
    pub fn listed(&mut self, mut nodes: Nodes, version: Version, now: Timestamp) {
        if self.position.is_some() {
            for (instance, node) in &mut nodes {
                // It may have been unready while nobody watched, and a taint leaves no trace of when it went.
                let before = self.nodes.get(instance).and_then(|known| known.fit_since);
                node.fit_since = node.fit_since.map(|ready| before.map_or(now, |before| before.max(ready)));
            }
        }
        self.advance(version);
        let newer = self.ahead.keys().filter_map(|instance| self.nodes.get_key_value(instance));
        nodes.extend(newer.map(|(instance, node)| (instance.clone(), node.clone())));
        self.nodes = Arc::new(nodes);
    }

    pub fn changed(&mut self, (instance, node): Trimmed, version: Version, now: Timestamp) {
        self.advance(version);
        if !self.ahead.contains_key(&instance) {
            self.set(instance, node, now);
        }
    }

    pub fn deleted(&mut self, (instance, node): Trimmed, version: Version) {
        self.advance(version);
        let shown = self.nodes.get(&instance).is_some_and(|known| known.name == node.name);
        if shown && !self.ahead.contains_key(&instance) {
            Arc::make_mut(&mut self.nodes).remove(&instance);
        }
    }

    /// Takes in the reply to a call of our own, unless something newer is known.
    pub fn written(&mut self, (instance, node): Trimmed, version: Version, now: Timestamp) {
        if Some(version) > self.position.max(self.ahead.get(&instance).copied()) {
            self.ahead.insert(instance.clone(), version);
            self.set(instance, node, now);
        }
    }

    fn advance(&mut self, version: Version) {
        self.position = Some(version);
        self.ahead.retain(|_, ours| *ours > version);
    }

    fn set(&mut self, instance: InstanceId, mut node: Node, now: Timestamp) {
        let known = self.nodes.get(&instance);
        node.fit_since = node.fit_since.and(known.and_then(|known| known.fit_since).or(Some(now)));
        // A pass holds the map, so a write copies it; most events are heartbeats that change nothing of ours.
        if !known.is_some_and(|known| *known == node || is_leftover(&node, known)) {
            Arc::make_mut(&mut self.nodes).insert(instance, node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::NodeMarks;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn node(ready_since: Option<i64>) -> Trimmed {
        let node = Node {
            name: "a".into(),
            ready: ready_since.is_some(),
            fit_since: ready_since.map(at),
            control_plane: false,
            doomed: false,
            scheduled_for_update: false,
            volumes_attached: 0,
            marks: NodeMarks::default(),
        };
        ("i-1".into(), node)
    }

    fn marked() -> Trimmed {
        let (instance, node) = node(Some(1));
        (instance, Node { marks: NodeMarks { waiting_taint: true, ..NodeMarks::default() }, ..node })
    }

    fn view_of(node: Trimmed) -> View {
        let mut view = View::default();
        view.listed([node].into(), Version(10), at(100));
        view
    }

    fn shown(view: &View) -> &Node {
        view.nodes.values().next().unwrap()
    }

    #[test]
    fn a_heartbeat_does_not_copy_the_map() {
        let mut view = view_of(node(Some(1)));
        let held = view.nodes.clone();
        view.changed(node(Some(1)), Version(11), at(200));
        assert!(Arc::ptr_eq(&held, &view.nodes));
        assert_eq!(shown(&view).fit_since, Some(at(1)));
    }

    #[test]
    fn a_node_is_fit_from_when_we_see_it_turn_fit() {
        let mut view = view_of(node(None));
        view.changed(node(Some(1)), Version(11), at(200));
        view.changed(marked(), Version(12), at(300));
        view.listed([node(Some(1))].into(), Version(13), at(400));
        assert_eq!(shown(&view).fit_since, Some(at(200)));
        view.listed([node(Some(450))].into(), Version(14), at(500));
        assert_eq!(shown(&view).fit_since, Some(at(450)));
    }

    #[test]
    fn only_something_newer_undoes_our_write() {
        let mut view = view_of(node(Some(1)));
        view.written(marked(), Version(20), at(200));
        view.changed(node(Some(1)), Version(15), at(200));
        view.listed([node(Some(1))].into(), Version(19), at(200));
        assert!(shown(&view).marks.waiting_taint);
        view.changed(node(Some(1)), Version(21), at(200));
        assert!(!shown(&view).marks.waiting_taint);
    }

    #[test]
    fn a_late_reply_does_not_bring_a_deleted_node_back() {
        let mut view = view_of(node(Some(1)));
        view.deleted(marked(), Version(21));
        view.written(marked(), Version(20), at(200));
        assert!(view.nodes.is_empty());
    }

    #[test]
    fn an_instances_old_node_does_not_hide_its_new_one() {
        let mut view = view_of(node(Some(1)));
        let old = (InstanceId::from("i-1"), Node { name: "old".into(), ..node(None).1 });
        view.changed(old.clone(), Version(11), at(200));
        view.deleted(old, Version(12));
        assert_eq!(shown(&view).name.as_str(), "a");
    }
}
