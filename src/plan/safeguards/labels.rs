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
