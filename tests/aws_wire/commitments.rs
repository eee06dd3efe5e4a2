//! Reserved Instances, Savings Plans, and the instances that use them.

use minion_manager::{
    model::{Commitments, FaultKind},
    reconcile::Cloud,
};
use serde_json::{Value, json};

use crate::server::{Reply, Request, Server};

const RESERVATION: &str = "<reservedInstancesSet><item><instanceType>m5.large</instanceType><instanceCount>2</instanceCount>\
    <scope>Region</scope><productDescription>Linux/UNIX (Amazon VPC)</productDescription>\
    <instanceTenancy>default</instanceTenancy><end>2027-01-01T00:00:00.000Z</end></item></reservedInstancesSet>";

fn instance(instance_type: &str, more: &str) -> String {
    let placement = "<placement><availabilityZone>eu-west-1a</availabilityZone><tenancy>default</tenancy></placement>";
    let item = format!("<instanceType>{instance_type}</instanceType>{placement}{more}");
    format!("<reservationSet><item><instancesSet><item>{item}</item></instancesSet></item></reservationSet>")
}

fn rate(usage_type: &str, operation: &str, rate: &str) -> Value {
    json!({"usageType": usage_type, "operation": operation, "rate": rate})
}

/// Every call that has pages has two.
fn account(request: &Request) -> Reply {
    let is_first_page = request.get("NextToken").is_none() && request.json["nextToken"].is_null();
    let plan = |id, kind, region| json!({"savingsPlanId": id, "savingsPlanType": kind, "region": region, "commitment": "1.50000000"});
    match (request.action.as_str(), is_first_page) {
        ("DescribeReservedInstances", _) => Reply::Xml(RESERVATION.into()),
        ("DescribeSavingsPlans", true) => {
            let others = [plan("elsewhere", "EC2Instance", "us-east-1"), plan("models", "SageMaker", "")];
            Reply::Json(json!({"savingsPlans": others, "nextToken": "2"}))
        }
        ("DescribeSavingsPlans", false) => {
            Reply::Json(json!({"savingsPlans": [plan("ours", "Compute", "")], "nextToken": ""}))
        }
        ("DescribeInstances", true) => {
            Reply::Xml(instance("r5.large", "<instanceLifecycle>spot</instanceLifecycle>") + "<nextToken>2</nextToken>")
        }
        ("DescribeInstances", false) => {
            let tag = "<tagSet><item><key>aws:autoscaling:groupName</key><value>web</value></item></tagSet>";
            Reply::Xml(instance("c5.large", tag))
        }
        (_, true) => {
            let others = [
                rate("EU-UnusedBox:m5.large", "RunInstances", "0.11"),
                rate("EU-BoxUsage:m5.large", "RunInstances:0006", "0.22"),
            ];
            Reply::Json(json!({"searchResults": others, "nextToken": "2"}))
        }
        (_, false) => Reply::Json(json!({"searchResults": [rate("EU-BoxUsage:m5.large", "RunInstances", "0.0770")]})),
    }
}

#[tokio::test]
async fn a_reading_follows_every_page_and_keeps_what_can_cover_our_nodes() {
    let server = Server::new(account).await;
    let read = format!("{:?}", server.aws.commitments(&["m5.large".into()]).await.unwrap());
    for kept in
        ["zone: None, count: 2, end: Some(2027-01-01T00:00:00Z)", "hourly: Price(1.5)", "Price(0.077)", "\"web\""]
    {
        assert_eq!(read.matches(kept).count(), 1, "{kept} in {read}");
    }
    assert!(["r5.large", "0.11", "0.22"].iter().all(|dropped| !read.contains(dropped)), "{read}");
    let requests = server.requests();
    let filters = json!([{"name": "region", "values": ["eu-west-1"]}, {"name": "instanceType", "values": ["c5.large", "m5.large"]}]);
    let last = &requests.last().unwrap().json;
    assert_eq!((requests.len(), &last["savingsPlanId"], &last["filters"]), (7, &json!("ours"), &filters));
}

#[tokio::test]
async fn an_account_without_commitments_takes_two_calls() {
    let nothing = |request: &Request| if request.service == "ec2" { Reply::empty() } else { Reply::Json(json!({})) };
    let server = Server::new(nothing).await;
    assert_eq!(server.aws.commitments(&[]).await, Ok(Commitments::default()));
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn a_reading_is_whole_or_names_the_right_that_is_missing() {
    for denied in ["DescribeReservedInstances", "DescribeSavingsPlans", "DescribeSavingsPlanRates"] {
        let answer = move |request: &Request| match request.action == denied {
            true => Reply::Error(403, "AccessDeniedException", "no".into()),
            false => account(request),
        };
        let fault = Server::new(answer).await.aws.commitments(&[]).await.unwrap_err();
        assert!(fault.kind == FaultKind::Denied && fault.text.contains(denied), "{fault}");
    }
}
