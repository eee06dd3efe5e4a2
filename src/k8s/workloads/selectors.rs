//! Kubernetes' two kinds of selector as ours.

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::LabelSelector};

use crate::model::workloads::{NodeSelector, Requirement, Selector};

/// None if it is malformed.
fn requirement(key: String, operator: &str, values: Option<Vec<String>>) -> Option<Requirement> {
    let (key, values) = (key.into(), values.unwrap_or_default());
    let bound = values.first().and_then(|value| value.parse().ok());
    let values = values.into_iter().map(Into::into).collect();
    match operator {
        "In" => Some(Requirement::In(key, values)),
        "NotIn" => Some(Requirement::NotIn(key, values)),
        "Exists" => Some(Requirement::Exists(key)),
        "DoesNotExist" => Some(Requirement::DoesNotExist(key)),
        "Gt" => Some(Requirement::Above(key, bound?)),
        "Lt" => Some(Requirement::Below(key, bound?)),
        _ => None,
    }
}

/// None if it is malformed, and so selects nothing.
pub fn of_labels(selector: LabelSelector) -> Option<Selector> {
    let equal = selector.match_labels.iter().flatten().map(|(key, value)| Some(Requirement::equal(key, value)));
    let others =
        selector.match_expressions.into_iter().flatten().map(|it| requirement(it.key, &it.operator, it.values));
    equal.chain(others).collect::<Option<_>>().map(Selector)
}

/// A term that is empty or malformed matches no node.
pub fn of_nodes(selector: core::NodeSelector) -> NodeSelector {
    let term = |term: core::NodeSelectorTerm| {
        let all = term.match_expressions.into_iter().chain(term.match_fields).flatten();
        let requirements: Vec<_> = all.map(|it| requirement(it.key, &it.operator, it.values)).collect::<Option<_>>()?;
        (!requirements.is_empty()).then_some(Selector(requirements))
    };
    NodeSelector(selector.node_selector_terms.into_iter().filter_map(term).collect())
}
