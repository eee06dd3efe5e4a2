//! Our market label on a group's nodes, and other labels that contradict a node's market.

use crate::{
    model::{Operation, Why, workloads::MarketLabels},
    plan::{
        desired::{Mode, mode::has_our_nodes},
        effects::{Effects, Write},
        view::{Instance, View},
    },
};

/// The labels of a large group are spread over passes, so that they never use up a plan's lifetime.
const MOST_LABELS: usize = 50;

pub fn market_labels(view: &View<'_>, mode: &Mode) -> Effects {
    let claims = |instance: Instance<'_>| -> MarketLabels {
        view.survey.node_extras.get(instance.id()).map(|extras| extras.market_labels).unwrap_or_default()
    };
    let staying = view.fleet.iter().filter(|it| it.node.is_some() && !it.member.lifecycle.is_ending());
    let staying: Vec<_> = staying.map(|instance| (instance, claims(instance))).collect();
    if matches!(mode, Mode::Releasing) {
        let labelled = staying.iter().filter(|(_, claims)| claims.ours.is_some());
        return labelled.map(|(instance, _)| Write::Taint(Operation::Label(instance.name(), None))).collect();
    } else if mode.is_untagged() || !has_our_nodes(view) {
        return Effects::none();
    }
    let known = || staying.iter().filter_map(|(instance, claims)| Some((instance, *claims, instance.market()?)));
    let contradiction = known().find_map(|(instance, claims, market)| {
        Some(Why::LabelContradictsMarket { node: instance.name(), label: claims.contradicting(market)?, market })
    });
    let wrong =
        known().filter(|(_, claims, market)| view.workloads().flags.label_nodes && claims.ours != Some(*market));
    let labels = wrong.map(|(instance, _, market)| Write::Taint(Operation::Label(instance.name(), Some(market))));
    labels.take(MOST_LABELS).collect::<Effects>().and(contradiction)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        model::Market::{OnDemand, Spot},
        plan::fixture::Scene,
    };

    #[test]
    fn our_label_is_corrected_only_with_the_flag_and_is_removed_by_release() {
        for (flag, releasing, label, written) in [
            (true, false, None, Some(Some(Spot))),
            (true, false, Some(OnDemand), Some(Some(Spot))),
            (true, false, Some(Spot), None),
            (false, false, None, None),
            (false, true, Some(Spot), Some(None)),
        ] {
            let mut scene = Scene::new(1, "a:spot").on_our_spot_copy();
            scene.options.workloads.label_nodes = flag;
            scene.snapshot.releasing.extend(releasing.then(|| "nodes".into()));
            Arc::make_mut(&mut scene.survey.node_extras).entry("a".into()).or_default().market_labels.ours = label;
            assert_eq!(scene.decide().taints, Vec::from_iter(written.map(|it| Operation::Label("a".into(), it))));
        }
    }
}
