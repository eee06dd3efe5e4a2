//! Stand-in types: their flags, what is read to choose them, and what is remembered of those that did not join.

use std::collections::BTreeMap;

use clap::Args;
use serde::{Deserialize, Serialize};

use super::{
    Exclusions, Facts, ImageDemands, ImageId, InstanceId, InstanceType, LaunchDemands, Lookalikes, Source, Timestamp,
    TypeDetails, parse_switch,
};

/// In a group with stand-ins, the owner's own included. It is the limit of a managed node group too.
pub(crate) const MOST_LISTED_TYPES: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Policy", about = None, long_about = None)]
#[non_exhaustive]
pub struct StandInOptions {
    /// Let use-spot groups with no instance-types tag launch other types of the same size (stand-ins)
    #[arg(long, env = "MINION_MANAGER_AUTO_TYPES", value_parser = parse_switch)]
    pub auto_types: bool,

    /// Types, families or patterns that are never stand-ins, such as "m5a.large m6a m7*"
    #[arg(
        long,
        env = "MINION_MANAGER_EXCLUDE_TYPES",
        value_name = "LIST",
        default_value = "",
        hide_default_value = true
    )]
    pub exclude_types: Exclusions,
}

/// Read only for the groups that have stand-ins, change their types, or are short of spot.
#[derive(Clone, Debug, Default)]
pub(crate) struct TypeFacts {
    pub details: Facts<InstanceType, TypeDetails>,
    pub lookalikes: Facts<InstanceType, Lookalikes>,
    /// By exact version.
    pub launch_demands: Facts<Source, LaunchDemands>,
    pub image_demands: Facts<ImageId, ImageDemands>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TypeWant {
    Details(InstanceType),
    Lookalikes(InstanceType),
    LaunchDemands(Source),
    ImageDemands(ImageId),
}

/// The stand-ins whose instances did not become nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Bars {
    /// Until when.
    pub barred: BTreeMap<InstanceType, Timestamp>,
    /// The one instance of a type that has failed so far, and when.
    pub first_failures: BTreeMap<InstanceType, (InstanceId, Timestamp)>,
}

/// The choice as `plan` shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Shortlist {
    /// The owner's first.
    pub types: Vec<InstanceType>,
    pub near_misses: Vec<NearMiss>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct NearMiss {
    pub instance_type: InstanceType,
    pub why: String,
}
