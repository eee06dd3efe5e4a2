//! Why a launch failed. Auto Scaling gives no error code, so this is the one place that reads its sentences.

use serde::{Deserialize, Serialize};

use super::Timestamp;

/// A failed or cancelled launch among a group's scaling activities.
#[derive(Clone, Debug, PartialEq)]
pub struct LaunchFailure {
    pub at: Timestamp,
    pub message: String,
}

/// Why spot cannot be had. The remedies differ, so each says its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum ShortageCause {
    #[strum(to_string = "AWS has no spot capacity; more instance types or zones would help")]
    Capacity,
    #[strum(to_string = "the spot price is above the cap; raise or remove max-price")]
    Price,
    #[strum(to_string = "the account's spot quota is used up; ask AWS to raise it")]
    Quota,
    #[strum(to_string = "no spot instance launched within --launch-timeout, and AWS gives no clear cause")]
    Timeout,
    #[strum(to_string = "AWS reclaimed the first spot node within --spot-soak-time")]
    Reclaimed,
}

impl ShortageCause {
    pub fn label(self) -> &'static str {
        match self {
            Self::Capacity => "capacity",
            Self::Price => "price",
            Self::Quota => "quota",
            Self::Timeout => "timeout",
            Self::Reclaimed => "reclaimed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureClass {
    /// On-demand would probably work, if it was spot that the group asked for.
    Shortage(ShortageCause),
    /// It speaks of spot in words that we do not know, so only the launch timeout decides.
    Unclear,
    /// Nothing in it points to spot, or it was on-demand that failed.
    Shared,
}

const SHORTAGE_WORDINGS: [(&str, ShortageCause); 13] = [
    ("spotmaxpricetoolow", ShortageCause::Price),
    ("lower than the minimum required spot request", ShortageCause::Price),
    ("price-too-low", ShortageCause::Price),
    ("maxspotinstancecountexceeded", ShortageCause::Quota),
    ("max spot instance count exceeded", ShortageCause::Quota),
    ("no spot capacity", ShortageCause::Capacity),
    ("unfulfillablecapacity", ShortageCause::Capacity),
    ("unable to fulfill capacity", ShortageCause::Capacity),
    ("insufficientinstancecapacity", ShortageCause::Capacity),
    ("insufficient capacity", ShortageCause::Capacity),
    ("we currently do not have sufficient", ShortageCause::Capacity),
    ("capacity-not-available", ShortageCause::Capacity),
    ("capacity-oversubscribed", ShortageCause::Capacity),
];

impl LaunchFailure {
    pub fn class(&self) -> FailureClass {
        let message = self.message.to_ascii_lowercase();
        if message.contains("could not launch on-demand") {
            return FailureClass::Shared;
        }
        if let Some((_, cause)) = SHORTAGE_WORDINGS.iter().find(|(wording, _)| message.contains(wording)) {
            return FailureClass::Shortage(*cause);
        }
        // These frame every failure of a spot launch, whatever its cause.
        let cause = message.replace("could not launch spot instances", "").replace("placing spot instance request", "");
        let names_a_fault =
            ["does not exist", "invalid", "not supported", "not authorized"].iter().any(|fault| cause.contains(fault));
        if cause.contains("spot") && !names_a_fault { FailureClass::Unclear } else { FailureClass::Shared }
    }
}

#[cfg(test)]
mod tests {
    use super::{FailureClass::*, ShortageCause::*, *};

    #[test]
    fn failures_are_told_apart() {
        let spot = "Could not launch Spot Instances.";
        for (message, class) in [
            ("There is no Spot capacity available that matches your request.".into(), Shortage(Capacity)),
            (format!("{spot} UnfulfillableCapacity - Unable to fulfill capacity."), Shortage(Capacity)),
            (
                "We currently do not have sufficient m5.large capacity in the Availability Zone".into(),
                Shortage(Capacity),
            ),
            ("Insufficient capacity. Launching EC2 instance failed.".into(), Shortage(Capacity)),
            (format!("{spot} SpotMaxPriceTooLow - Your Spot request price of 0.2 is lower"), Shortage(Price)),
            ("Max spot instance count exceeded. Placing Spot instance request failed.".into(), Shortage(Quota)),
            ("Could not launch On-Demand Instances. InsufficientInstanceCapacity - none".into(), Shared),
            ("You have requested more vCPU capacity than your current vCPU limit of 8 allows".into(), Shared),
            (format!("{spot} InvalidBlockDeviceMapping - Volume of size 22GB is smaller"), Shared),
            ("The security group 'spot-nodes' does not exist in VPC 'vpc-1'.".into(), Shared),
            ("There are not enough free addresses in subnet 'subnet-1'.".into(), Shared),
            (format!("{spot} The Spot pool is resting."), Unclear),
        ] {
            let failure = LaunchFailure { at: Timestamp::UNIX_EPOCH, message };
            assert_eq!(failure.class(), class, "{}", failure.message);
        }
    }
}
