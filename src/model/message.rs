//! Messages on the interruption queue.

use serde_json::Value;

use super::{GroupName, InstanceId};

/// Far above any event that we use; SQS itself allows 1 MiB.
const LONGEST_MESSAGE: usize = 256 * 1024;
/// In bytes. A group's name has at most 255 characters.
const LONGEST_NAME: usize = 1020;

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    SpotWarning(InstanceId),
    RebalanceRecommendation(InstanceId),
    /// A termination is held or a launch has failed: the group should be read now, not at the next pass.
    GroupChanged(GroupName),
    Test,
    /// A well-formed event of a kind that we have no use for.
    Unrelated,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum UnreadableMessage {
    #[error("it is longer than 256 KiB")]
    TooLong,
    #[error("it is not JSON")]
    NotJson,
    #[error("it has no {0}")]
    Lacks(&'static str),
}

impl Message {
    /// Reads an EventBridge event or a lifecycle hook's own notification, bare or inside an SNS envelope.
    pub fn parse(body: &str) -> Result<Self, UnreadableMessage> {
        if body.len() > LONGEST_MESSAGE {
            return Err(UnreadableMessage::TooLong);
        }
        let json = |text: &str| serde_json::from_str::<Value>(text).or(Err(UnreadableMessage::NotJson));
        let outer = json(body)?;
        let event = match outer["Message"].as_str() {
            Some(inner) => json(inner)?,
            None => outer,
        };
        let text = |holder: &Value, key| {
            let found = holder[key].as_str().filter(|text| (1..=LONGEST_NAME).contains(&text.len()));
            found.map(str::to_owned).ok_or(UnreadableMessage::Lacks(key))
        };
        let instance = || text(&event["detail"], "instance-id").map(InstanceId::from);
        let group = |holder| text(holder, "AutoScalingGroupName").map(|name| Self::GroupChanged(name.into()));
        match event["detail-type"].as_str() {
            Some("EC2 Spot Instance Interruption Warning") => instance().map(Self::SpotWarning),
            Some("EC2 Instance Rebalance Recommendation") => instance().map(Self::RebalanceRecommendation),
            Some("EC2 Instance-terminate Lifecycle Action" | "EC2 Instance Launch Unsuccessful") => {
                group(&event["detail"])
            }
            Some(_) => Ok(Self::Unrelated),
            None if event["Event"] == "autoscaling:TEST_NOTIFICATION" => Ok(Self::Test),
            None if event["LifecycleTransition"].is_string() => group(&event),
            None => Err(UnreadableMessage::Lacks("detail-type")),
        }
    }
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Disposal {
    Handled,
    Duplicate,
    /// About an instance or a group that we do not manage.
    Foreign,
    Test,
    Ignored,
    Unreadable,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parse(value: &Value) -> Result<Message, UnreadableMessage> {
        Message::parse(&value.to_string())
    }

    #[test]
    fn every_kind_is_read_bare_and_inside_an_sns_envelope() {
        let event = |kind: &str, detail: Value| json!({"version": "0", "detail-type": kind, "detail": detail});
        let (instance, group) = (json!({"instance-id": "i-1"}), json!({"AutoScalingGroupName": "nodes"}));
        let changed = Message::GroupChanged("nodes".into());
        for (body, message) in [
            (event("EC2 Spot Instance Interruption Warning", instance.clone()), Message::SpotWarning("i-1".into())),
            (event("EC2 Instance Rebalance Recommendation", instance), Message::RebalanceRecommendation("i-1".into())),
            (event("EC2 Instance Launch Unsuccessful", group), changed.clone()),
            (
                json!({"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "AutoScalingGroupName": "nodes"}),
                changed,
            ),
            (json!({"Event": "autoscaling:TEST_NOTIFICATION"}), Message::Test),
            (event("AWS Health Event", json!({})), Message::Unrelated),
        ] {
            assert_eq!(parse(&body).as_ref(), Ok(&message));
            assert_eq!(parse(&json!({"Type": "Notification", "Message": body.to_string()})), Ok(message));
        }
    }

    #[test]
    fn an_unreadable_message_names_its_cause() {
        assert_eq!(Message::parse("not json"), Err(UnreadableMessage::NotJson));
        assert_eq!(Message::parse(&"[".repeat(300_000)), Err(UnreadableMessage::TooLong));
        let empty = json!({"detail-type": "EC2 Spot Instance Interruption Warning", "detail": 7});
        assert_eq!(parse(&empty), Err(UnreadableMessage::Lacks("instance-id")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn no_text_but_a_warning_is_read_as_one(
            body in r#"\PC{0,200}|\{"(detail-type|detail|Message|Event|LifecycleTransition)":(null|7|\[\]|\{\}|"\PC{0,20}")\}"#,
        ) {
            prop_assert!(!matches!(Message::parse(&body), Ok(Message::SpotWarning(_))));
        }
    }
}
