//! A group's stored data as a whole: the record, the notes, and whatever a newer version has put beside or into them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fault, FaultKind, Notes, Record, UnreadableRecord};

const RECORD_KEY: &str = "record.json";
const NOTES_KEY: &str = "notes.json";
const NOTES_FORMAT: u64 = 1;

/// Texts by their key, as in a ConfigMap.
type Texts = BTreeMap<String, String>;

/// All that the store holds for a group besides the [`Record`]. The two are read and saved as one.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Annex {
    pub notes: Notes,
    /// The texts that we would not write as they are: under a key that we do not know, or with more than we can read.
    pub(crate) foreign: Texts,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    notes: T,
}

impl Annex {
    /// Notes that cannot be read count as none, since they are safe to lose.
    pub(crate) fn unpack(mut texts: Texts) -> (Result<Record, UnreadableRecord>, Self) {
        let missing = || UnreadableRecord::Damaged(format!("it has no {RECORD_KEY}"));
        let record = texts.get(RECORD_KEY).ok_or_else(missing).and_then(|text| Record::from_json(text));
        if record.as_ref().ok().is_none_or(|record| record.to_json().ok().as_ref() == texts.get(RECORD_KEY)) {
            texts.remove(RECORD_KEY);
        }
        let notes = texts.get(NOTES_KEY).and_then(|text| serde_json::from_str::<Versioned<Notes>>(text).ok());
        let notes = notes.filter(|stored| stored.version == NOTES_FORMAT).map(|stored| stored.notes);
        if notes.is_some() {
            texts.remove(NOTES_KEY);
        }
        (record, Self { notes: notes.unwrap_or_default(), foreign: texts })
    }

    pub(crate) fn pack(&self, record: &Record) -> Result<Texts, Fault> {
        let unwritable = |error| Fault::new(FaultKind::Refused, format!("cannot encode the record: {error}"));
        let (mut texts, text) = (self.foreign.clone(), record.to_json().map_err(unwritable)?);
        let carried = texts.get(RECORD_KEY).and_then(|stored| with_unknown_fields(&text, stored));
        texts.insert(RECORD_KEY.into(), carried.unwrap_or(text));
        if self.notes != Notes::default() {
            let notes = Versioned { version: NOTES_FORMAT, notes: &self.notes };
            texts.insert(NOTES_KEY.into(), serde_json::to_string(&notes).map_err(unwritable)?);
        }
        Ok(texts)
    }
}

/// The new record with those fields of the stored one that are lost in reading it. None if there are none.
fn with_unknown_fields(new: &str, stored: &str) -> Option<String> {
    let json = |text: &str| serde_json::from_str::<Value>(text).ok();
    let (new, understood) = (json(new)?, json(&Record::from_json(stored).ok()?.to_json().ok()?)?);
    let mut whole = new.clone();
    carry(&mut whole, &json(stored)?, &understood);
    (whole != new).then(|| whole.to_string())
}

/// An unknown field lasts as long as the object that it is in.
fn carry(new: &mut Value, stored: &Value, understood: &Value) {
    match (new, stored, understood) {
        (Value::Object(new), Value::Object(stored), Value::Object(understood)) => {
            for (key, stored) in stored {
                match (new.get_mut(key), understood.get(key)) {
                    (Some(new), Some(understood)) => carry(new, stored, understood),
                    (None, None) => drop(new.insert(key.clone(), stored.clone())),
                    _ => {}
                }
            }
        }
        (Value::Array(new), Value::Array(stored), Value::Array(understood)) => {
            for (stored, understood) in stored.iter().zip(understood).filter(|(stored, read)| stored != read) {
                // A replacement changes as it goes on, and is known by its old node.
                let is_same = |item: &&mut Value| match understood.get("victim") {
                    Some(old_node) => item.get("victim") == Some(old_node),
                    None => **item == *understood,
                };
                new.iter_mut().filter(is_same).for_each(|item| carry(item, stored, understood));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored() -> Value {
        serde_json::from_str(include_str!("../../tests/fixtures/record-format-1.json")).unwrap()
    }

    fn texts(record: &Value, others: &[(&str, &str)]) -> Texts {
        let others = others.iter().map(|(key, text)| (key.to_string(), text.to_string()));
        others.chain([(RECORD_KEY.into(), record.to_string())]).collect()
    }

    #[test]
    fn what_a_newer_version_has_added_outlives_a_save() {
        let mut newer = stored();
        newer["budget"] = json!({"left": 3});
        newer["spot"]["pools"] = json!(["a"]);
        newer["replacements"][0]["cause"] = json!("age");
        let others = [("ledger.json", "[1]"), (NOTES_KEY, r#"{"version":1,"later":true}"#)];
        let (record, annex) = Annex::unpack(texts(&newer, &others));
        let mut record = record.unwrap();
        (record.spot.strikes, record.replacements[0].failed_drains) = (7, 9);
        let saved = annex.pack(&record).unwrap();
        (newer["spot"]["strikes"], newer["replacements"][0]["failed_drains"]) = (json!(7), json!(9));
        let json = |key: &str| serde_json::from_str::<Value>(&saved[key]).unwrap();
        assert_eq!((json(RECORD_KEY), json("ledger.json")), (newer, json!([1])));
        assert_eq!((&json(NOTES_KEY)["version"], &json(NOTES_KEY)["later"]), (&json!(1), &json!(true)));

        record.replacements.remove(0);
        assert!(!annex.pack(&record).unwrap()[RECORD_KEY].contains(r#""cause":"age""#));
    }

    #[test]
    fn notes_that_cannot_be_read_count_as_none_and_stay() {
        for notes in [r#"{"version":2}"#, "{"] {
            let (record, annex) = Annex::unpack(texts(&stored(), &[(NOTES_KEY, notes)]));
            assert_eq!(annex.notes, Notes::default());
            assert_eq!(annex.pack(&record.unwrap()).unwrap()[NOTES_KEY], notes);
        }
    }

    #[test]
    fn a_record_of_our_own_has_nothing_beside_it() {
        let record = Record::from_json(&stored().to_string()).unwrap();
        let saved = Annex::default().pack(&record).unwrap();
        assert_eq!(saved.keys().collect::<Vec<_>>(), [RECORD_KEY]);
        assert_eq!(Annex::unpack(saved), (Ok(record), Annex::default()));
    }
}
