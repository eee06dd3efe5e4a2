//! What a release has stored opens whole in every later one. The fixtures are never edited: a new format adds its own.

use minion_manager::model::{
    Blueprint, Claim, CopyKind, CopySpec, Purchase, Record, Source, TemplateRef, UnreadableRecord, Version,
};
use serde_json::Value;

const RECORD: &str = include_str!("fixtures/record-format-1.json");
const CLAIM: &str = include_str!("fixtures/claim-format-1.json");

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_record_of_format_1_opens_whole() {
    assert_eq!(json(&Record::from_json(RECORD).unwrap().to_json().unwrap()), json(RECORD));
}

#[test]
fn a_claim_on_a_node_opens_whole() {
    assert_eq!(serde_json::to_value(serde_json::from_str::<Claim>(CLAIM).unwrap()).unwrap(), json(CLAIM));
}

#[test]
fn a_copys_name_never_changes() {
    let source = |version| Source::Template(TemplateRef::new(Some("lt-1"), "nodes", version));
    let from = Blueprint {
        source: source(Version::Number(3)),
        instance_type: None,
        image: None,
        purchase: Purchase::OnDemand,
        reserved: false,
        content: "0123456789ab".into(),
        exact: "ba9876543210".into(),
        origin: None,
    };
    let spot = Purchase::Spot { max_price: "0.050".parse().ok() };
    let spec = CopySpec::new("prod", &"nodes".into(), CopyKind::Template, &source(Version::Latest), &from, spot);
    assert_eq!(spec.copy.name(), "minion-manager-b7e822775c1e-0123456789ab-396b18d7bd90-nodes");
}

#[test]
fn a_record_that_cannot_be_read_says_why_without_quoting_itself() {
    assert_eq!(Record::from_json(r#"{"version": 2, "anything": "else"}"#), Err(UnreadableRecord::Newer(2)));
    for (text, cause) in [
        (&RECORD[..200], "it is not JSON"),
        ("", "it is not JSON"),
        ("[]", "a field is missing or of the wrong type"),
        (r#"{"version": 1, "original": "secret"}"#, "a field is missing or of the wrong type"),
    ] {
        let complaint = Record::from_json(text).unwrap_err().to_string();
        assert!(complaint.contains(cause) && !complaint.contains("secret"), "{complaint}");
    }
}
