//! The nodes as the watch and our own writes have shown them.

use std::{collections::BTreeMap, sync::Arc};

use tokio::time::Instant;

use crate::model::{ExtrasByNode, Fault, InstanceId, Node, NodeExtras, Nodes, Timestamp};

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
    /// From this time on: a watch that is resumed after a failure first replays what it has missed.
    Current(Instant),
    Broken(Fault),
}

#[derive(Default)]
pub(super) struct View {
    pub health: Health,
    pub nodes: Arc<Nodes>,
    pub extras: Arc<ExtrasByNode>,
    /// How far the watch has come; None before the first list.
    position: Option<Version>,
    /// The nodes that we know at a later version than that.
    ahead: BTreeMap<InstanceId, Version>,
}

/// An instance that registers under a new name leaves its old node behind, which must not hide the live one.
fn is_leftover(node: &Node, known: &Node) -> bool {
    node.name != known.name && known.ready && !node.ready
}

/// One version of one node.
#[derive(Clone)]
pub(super) struct Seen {
    pub instance: InstanceId,
    pub node: Node,
    pub extras: NodeExtras,
    pub version: Version,
}

/// A list of nodes that is being read.
#[derive(Default)]
pub(super) struct Listing {
    pub nodes: Nodes,
    pub extras: ExtrasByNode,
    newest: Version,
}

impl Listing {
    pub fn add(&mut self, Seen { instance, node, extras, version }: Seen) {
        self.newest = self.newest.max(version);
        if !self.nodes.get(&instance).is_some_and(|known| is_leftover(&node, known)) {
            set_extras(&mut self.extras, &instance, extras);
            self.nodes.insert(instance, node);
        }
    }
}

fn set_extras(all: &mut ExtrasByNode, instance: &InstanceId, extras: NodeExtras) {
    if extras == NodeExtras::default() {
        all.remove(instance);
    } else {
        all.insert(instance.clone(), extras);
    }
}

impl View {
    pub fn listed(&mut self, Listing { nodes, mut extras, newest }: Listing, now: Timestamp) {
        // A map that was filled one by one is half empty.
        let mut nodes: Nodes = nodes.into_iter().collect();
        if self.position.is_some() {
            for (instance, node) in &mut nodes {
                // It may have been unready while nobody watched, and a taint leaves no trace of when it went.
                let before = self.nodes.get(instance).and_then(|known| known.fit_since);
                node.fit_since = node.fit_since.map(|ready| before.map_or(now, |before| before.max(ready)));
            }
        }
        self.advance(newest);
        for instance in self.ahead.keys() {
            // One that the list lacks was deleted since, or else the watch will bring it.
            if let Some((listed, newer)) = nodes.get_mut(instance).zip(self.nodes.get(instance)) {
                listed.clone_from(newer);
                set_extras(&mut extras, instance, self.extras_of(instance));
            }
        }
        (self.nodes, self.extras) = (Arc::new(nodes), Arc::new(extras));
    }

    pub fn changed(&mut self, seen: Seen, now: Timestamp) {
        self.advance(seen.version);
        if !self.ahead.contains_key(&seen.instance) {
            self.set(seen, now);
        }
    }

    pub fn deleted(&mut self, Seen { instance, node, version, .. }: Seen) {
        self.advance(version);
        let shown = self.nodes.get(&instance).is_some_and(|known| known.name == node.name);
        if shown && !self.ahead.contains_key(&instance) {
            Arc::make_mut(&mut self.nodes).remove(&instance);
            self.set_extras(&instance, NodeExtras::default());
        }
    }

    /// Takes in the reply to a call of our own, unless something newer is known.
    pub fn written(&mut self, seen: Seen, now: Timestamp) {
        if Some(seen.version) > self.position.max(self.ahead.get(&seen.instance).copied()) {
            self.ahead.insert(seen.instance.clone(), seen.version);
            self.set(seen, now);
        }
    }

    fn advance(&mut self, version: Version) {
        self.position = Some(version);
        self.ahead.retain(|_, ours| *ours > version);
    }

    fn set(&mut self, Seen { instance, mut node, extras, .. }: Seen, now: Timestamp) {
        let known = self.nodes.get(&instance);
        node.fit_since = node.fit_since.and(known.and_then(|known| known.fit_since).or(Some(now)));
        if known.is_some_and(|known| is_leftover(&node, known)) {
            return;
        }
        // A pass holds the maps, so a write copies them; most events are heartbeats that change nothing of ours.
        if known != Some(&node) {
            Arc::make_mut(&mut self.nodes).insert(instance.clone(), node);
        }
        self.set_extras(&instance, extras);
    }

    fn extras_of(&self, instance: &InstanceId) -> NodeExtras {
        self.extras.get(instance).copied().unwrap_or_default()
    }

    fn set_extras(&mut self, instance: &InstanceId, extras: NodeExtras) {
        if self.extras_of(instance) != extras {
            set_extras(Arc::make_mut(&mut self.extras), instance, extras);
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

    fn node(ready_since: Option<i64>, version: u64) -> Seen {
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
        Seen { instance: "i-1".into(), node, extras: NodeExtras::default(), version: Version(version) }
    }

    fn marked(version: u64) -> Seen {
        let mut seen = node(Some(1), version);
        (seen.node.marks.waiting_taint, seen.extras.unreadable_claim) = (true, true);
        seen
    }

    fn list(seen: Seen) -> Listing {
        let mut listing = Listing::default();
        listing.add(seen);
        listing
    }

    fn view_of(ready_since: Option<i64>) -> View {
        let mut view = View::default();
        view.listed(list(node(ready_since, 10)), at(100));
        view
    }

    fn shown(view: &View) -> &Node {
        view.nodes.values().next().unwrap()
    }

    #[test]
    fn a_heartbeat_does_not_copy_the_maps() {
        let mut view = view_of(Some(1));
        let held = (view.nodes.clone(), view.extras.clone());
        view.changed(node(Some(1), 11), at(200));
        assert!(Arc::ptr_eq(&held.0, &view.nodes) && Arc::ptr_eq(&held.1, &view.extras));
        assert_eq!(shown(&view).fit_since, Some(at(1)));
    }

    #[test]
    fn a_node_is_fit_from_when_we_see_it_turn_fit() {
        let mut view = view_of(None);
        view.changed(node(Some(1), 11), at(200));
        view.changed(marked(12), at(300));
        view.listed(list(node(Some(1), 13)), at(400));
        assert_eq!(shown(&view).fit_since, Some(at(200)));
        view.listed(list(node(Some(450), 14)), at(500));
        assert_eq!(shown(&view).fit_since, Some(at(450)));
    }

    #[test]
    fn only_something_newer_undoes_our_write() {
        let mut view = view_of(Some(1));
        view.written(marked(20), at(200));
        view.changed(node(Some(1), 15), at(200));
        view.listed(list(node(Some(1), 19)), at(200));
        assert!(shown(&view).marks.waiting_taint && view.extras.len() == 1);
        view.changed(node(Some(1), 21), at(200));
        assert!(!shown(&view).marks.waiting_taint && view.extras.is_empty());
    }

    #[test]
    fn a_late_reply_does_not_bring_a_deleted_node_back() {
        let mut view = view_of(Some(1));
        view.changed(marked(11), at(200));
        view.deleted(marked(21));
        view.written(marked(20), at(200));
        assert!(view.nodes.is_empty() && view.extras.is_empty());
    }

    #[test]
    fn a_node_that_we_marked_does_not_outlive_a_list_that_lacks_it() {
        let mut view = view_of(Some(1));
        view.written(marked(20), at(200));
        view.listed(Listing::default(), at(300));
        assert!(view.nodes.is_empty());
    }

    #[test]
    fn an_instances_old_node_does_not_hide_its_new_one() {
        let mut view = view_of(Some(1));
        let mut old = node(None, 11);
        old.node.name = "old".into();
        view.changed(old.clone(), at(200));
        view.deleted(old);
        assert_eq!(shown(&view).name.as_str(), "a");
    }
}
