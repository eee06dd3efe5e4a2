//! Planning the groups one after another.

use super::{
    admission::Commons,
    decision::{Decision, Inputs},
    group,
    view::{ClusterView, View},
    writes::cleanup,
};

pub(crate) fn decide(inputs: &Inputs<'_>) -> Decision {
    let cluster = ClusterView::new(*inputs);
    let (mut groups, mut commons) = (Vec::new(), Commons::new(&cluster));
    for observed in inputs.snapshot.groups.values().filter(|observed| observed.fresh) {
        let decision;
        (decision, commons) = group::decide(&View::new(&cluster, observed), commons);
        groups.push(decision);
    }
    if !inputs.settings.events_only {
        groups.extend(inputs.snapshot.deleted.iter().map(|name| cleanup::after_deletion(&cluster, name)));
    }
    Decision { groups, wants: cluster.into_wants() }
}
