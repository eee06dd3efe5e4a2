//! The labels that say which market a node is in.

use crate::model::Market;

/// Ours, with `--label-nodes`.
pub(crate) const MARKET_LABEL: &str = "k8s-minion-manager/market";

/// Those that user data commonly sets.
pub(crate) const WELL_KNOWN_MARKET_LABELS: [&str; 3] =
    ["node.kubernetes.io/lifecycle", "lifecycle", "karpenter.sh/capacity-type"];

/// What a node's labels claim. It is kept for every node, so it is small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MarketLabels {
    pub ours: Option<Market>,
    /// In the order of `WELL_KNOWN_MARKET_LABELS`.
    pub well_known: [Option<Market>; 3],
}

impl MarketLabels {
    pub fn read<'a>(label: impl Fn(&str) -> Option<&'a str>) -> Self {
        let exactly = |value| [Market::Spot, Market::OnDemand].into_iter().find(|it| market_label(*it) == value);
        Self {
            ours: label(MARKET_LABEL).and_then(exactly),
            well_known: WELL_KNOWN_MARKET_LABELS.map(|key| label(key).and_then(market_named)),
        }
    }

    /// The first well-known label that claims the other market.
    pub fn contradicting(self, market: Market) -> Option<&'static str> {
        let mut claims = WELL_KNOWN_MARKET_LABELS.into_iter().zip(self.well_known);
        claims.find(|(_, claimed)| claimed.is_some_and(|claimed| claimed != market)).map(|(key, _)| key)
    }
}

pub(crate) fn market_label(market: Market) -> &'static str {
    market.into()
}

/// In any installer's spelling.
pub(crate) fn market_named(value: &str) -> Option<Market> {
    match value.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "spot" | "ec2spot" => Some(Market::Spot),
        "ondemand" | "normal" | "od" => Some(Market::OnDemand),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_contradicts_only_when_it_names_the_other_market() {
        for (value, contradicts_spot, contradicts_on_demand) in [
            ("spot", false, true),
            ("Ec2Spot", false, true),
            ("OnDemand", true, false),
            ("on_demand", true, false),
            ("normal", true, false),
            ("production", false, false),
        ] {
            let labels = MarketLabels::read(|key| (key == "lifecycle").then_some(value));
            assert_eq!(labels.contradicting(Market::Spot), contradicts_spot.then_some("lifecycle"), "{value}");
            assert_eq!(labels.contradicting(Market::OnDemand).is_some(), contradicts_on_demand, "{value}");
        }
    }
}
