//! What a backtest found.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::model::{InstanceType, Price, Timestamp, Zone};

pub const MINION_MANAGER: &str = "minion-manager";
pub const ON_DEMAND: &str = "on-demand";
pub const PLAIN_SPOT: &str = "plain-spot";
pub const CLAIRVOYANT: &str = "clairvoyant";
/// Only in a run with stand-ins.
pub(crate) const CLAIRVOYANT_ONE_TYPE: &str = "clairvoyant-one-type";

/// The note of a run without capacity traces.
pub(super) const PRICES_ALONE: &str =
    "No --capacity file: capacity is unlimited, and prices alone tell nothing of shortages.";

/// Its serialised form is the JSON output.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub hours: f64,
    #[serde(skip)]
    pub instance_type: InstanceType,
    #[serde(skip)]
    pub nodes: u32,
    #[serde(skip)]
    pub on_demand_price: Price,
    /// None when only capacity traces give the time.
    #[serde(skip)]
    pub start: Option<Timestamp>,
    #[serde(serialize_with = "figures_by_name")]
    pub policies: Vec<PolicyOutcome>,
    /// What was used, left out or assumed.
    pub notes: Vec<String>,
    /// Each change of price, in order: the hours since the start, and dollars an hour.
    #[serde(skip)]
    pub spot_prices: BTreeMap<Zone, Vec<(f64, f64)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyOutcome {
    /// One of this module's constants.
    pub name: &'static str,
    pub figures: Figures,
    /// About 600, evenly spaced.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    pub cost: f64,
    pub saving_percent: f64,
    pub availability_percent: f64,
    /// Those that the policy chose to make.
    pub replacements: u32,
    pub interruptions: u32,
    /// Trials that found no spot.
    pub failed_trials: u32,
}

/// An interval of the run, from the sample before or from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// When it ends.
    pub hours: f64,
    /// The mean number of Ready spot nodes.
    pub spot: f64,
    /// The mean number of Ready on-demand nodes.
    pub on_demand: f64,
    /// Of the whole run so far.
    pub cost: f64,
}

/// With stand-ins: for each type, the mean number of its Ready spot nodes in each of our policy's samples.
pub(crate) type NodesByType = Vec<(InstanceType, Vec<f64>)>;

impl Outcome {
    pub fn policy(&self, name: &str) -> Option<&PolicyOutcome> {
        self.policies.iter().find(|policy| policy.name == name)
    }

    /// Otherwise its availability counts only the nodes that a price took away.
    pub(super) fn knows_capacity(&self) -> bool {
        !self.notes.iter().any(|note| note == PRICES_ALONE)
    }

    /// What we would have paid less than on-demand; negative for a loss.
    pub(super) fn dollars_saved(&self) -> Option<f64> {
        Some(self.policy(ON_DEMAND)?.figures.cost - self.policy(MINION_MANAGER)?.figures.cost)
    }

    /// Our saving as a percentage of the clairvoyant's, if there was anything to save.
    pub fn share_of_best_saving(&self) -> Option<f64> {
        self.share_of_saving(CLAIRVOYANT)
    }

    pub(crate) fn share_of_saving(&self, policy: &str) -> Option<f64> {
        let saving = |name| Some(self.policy(name)?.figures.saving_percent);
        Some(100.0 * saving(MINION_MANAGER)? / saving(policy).filter(|best| *best > 0.0)?)
    }
}

fn figures_by_name<S: Serializer>(policies: &[PolicyOutcome], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(policies.iter().map(|policy| (policy.name, policy.figures)))
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    /// Two days of two nodes at a dollar an hour.
    pub fn example() -> Outcome {
        let policy = |name, cost: f64, availability_percent, spot: f64, on_demand| PolicyOutcome {
            name,
            figures: Figures {
                cost,
                saving_percent: 100.0 - cost * 100.0 / 96.0,
                availability_percent,
                ..Figures::default()
            },
            samples: [0.5, 1.0].map(|part| Sample { hours: 48.0 * part, spot, on_demand, cost: cost * part }).into(),
        };
        Outcome {
            hours: 48.0,
            instance_type: "m5.large".into(),
            nodes: 2,
            on_demand_price: "1".parse().unwrap(),
            start: Some("2025-03-01T00:00:00Z".parse().unwrap()),
            notes: vec!["Used 2 of 2 price rows.".into()],
            policies: vec![
                policy(MINION_MANAGER, 48.0, 99.996, 1.5, 0.5),
                policy(ON_DEMAND, 96.0, 100.0, 0.0, 2.0),
                policy(PLAIN_SPOT, 24.0, 75.0, 1.5, 0.0),
                policy(CLAIRVOYANT, 36.0, 100.0, 1.5, 0.5),
            ],
            spot_prices: [("eu-west-1a".into(), vec![(0.0, 0.3), (24.0, 0.4)])].into(),
        }
    }

    #[test]
    fn the_json_has_its_documented_shape() {
        let mut outcome = example();
        outcome.policies.truncate(1);
        outcome.policies[0].figures =
            Figures { replacements: 3, interruptions: 2, failed_trials: 1, ..outcome.policies[0].figures };
        let ours = json!({
            "cost": 48.0, "saving_percent": 50.0, "availability_percent": 99.996,
            "replacements": 3, "interruptions": 2, "failed_trials": 1,
        });
        let expected =
            json!({"hours": 48.0, "policies": {"minion-manager": ours}, "notes": ["Used 2 of 2 price rows."]});
        assert_eq!(json!(outcome), expected);
    }

    #[test]
    fn there_is_no_share_of_no_saving() {
        let mut outcome = example();
        assert_eq!(outcome.share_of_best_saving(), Some(80.0));
        outcome.policies[3].figures.saving_percent = 0.0;
        assert_eq!(outcome.share_of_best_saving(), None);
    }
}
