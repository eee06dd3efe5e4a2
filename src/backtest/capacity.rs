//! Traces of how many spot instances a zone can hold.

use std::{fmt, io::BufReader, path::Path};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{
    input::{Input, InputError},
    units::{LONGEST_RUN, MOST_YEARS},
};
use crate::model::SignedDuration;

const SHAPE: &str = r#"a capacity file reads like {"metadata": {"gap_seconds": 300}, "data": [4, 4, 0]}"#;
/// It bounds the memory that a file can take before its gap is known. Five years have fewer at 8 seconds each.
const MOST_VALUES: usize = 20_000_000;

/// Value `i` holds from `i` gaps to `i + 1`. There is at least one value, and the gap is positive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CapacityTrace {
    pub gap: SignedDuration,
    pub values: Vec<u32>,
}

impl CapacityTrace {
    pub(super) fn length(&self) -> SignedDuration {
        self.start_of(self.values.len())
    }

    /// Each value, with the time from which it holds.
    pub(super) fn timed(&self) -> impl Iterator<Item = (SignedDuration, u32)> {
        self.values.iter().enumerate().map(|(index, value)| (self.start_of(index), *value))
    }

    fn start_of(&self, index: usize) -> SignedDuration {
        self.gap.saturating_mul(index.try_into().unwrap_or(i32::MAX))
    }
}

pub fn load(file: &Path) -> Result<CapacityTrace, InputError> {
    let lines = Input::open(file)?.into_lines();
    let line = lines.number();
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(lines));
    let mut reading = Reading::default();
    let read = json.deserialize_map(&mut reading).and_then(|gap| json.end().map(|()| gap));
    match (read, reading.problem) {
        (Ok(gap), _) if !reading.values.is_empty() => Ok(CapacityTrace { gap, values: reading.values }),
        (Ok(_), _) => Err(InputError::new(file.display(), format_args!("data is empty; {SHAPE}"))),
        (Err(_), Some(problem)) => Err(InputError::new(file.display(), problem)),
        (Err(error), None) => Err(InputError::json(file, line.get(), error, SHAPE)),
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object with gap_seconds")]
struct Metadata {
    gap_seconds: f64,
}

/// Checks each value as it comes, so that a trace past a limit is never held whole.
#[derive(Default)]
struct Reading {
    gap: Option<SignedDuration>,
    values: Vec<u32>,
    /// Kept here because serde's errors would add a place in the file, which these do not have.
    problem: Option<String>,
}

impl Reading {
    fn refuse<E: de::Error>(&mut self, problem: String) -> E {
        E::custom(self.problem.insert(problem))
    }

    fn check_length(&self, gap_seconds: f64) -> Result<(), String> {
        if gap_seconds * self.values.len().max(1) as f64 > LONGEST_RUN as f64 {
            Err(format!(
                "the trace lasts more than {MOST_YEARS} years; check that gap_seconds is in seconds, or shorten data"
            ))
        } else if self.values.len() > MOST_VALUES {
            Err(format!("data has more than {MOST_VALUES} values; shorten it, or sample it with a longer gap"))
        } else {
            Ok(())
        }
    }

    fn set_gap(&mut self, Metadata { gap_seconds }: Metadata) -> Result<(), String> {
        self.check_length(gap_seconds)?;
        self.gap = SignedDuration::try_from_secs_f64(gap_seconds).ok().filter(SignedDuration::is_positive);
        self.gap.map(drop).ok_or_else(|| {
            format!("gap_seconds is {gap_seconds:?}, which is not a positive time; give the seconds between two values")
        })
    }

    fn push(&mut self, value: f64) -> Result<(), String> {
        let cause = match value {
            ..0.0 => "negative",
            _ if value.fract() != 0.0 => "not a whole number",
            _ if value > f64::from(u32::MAX) => "too large",
            _ => {
                self.values.push(value as u32);
                return self.check_length(self.gap.unwrap_or_default().as_secs_f64());
            }
        };
        let index = self.values.len();
        Err(format!(
            "data[{index}] is {value:?}, which is {cause}; give the number of instances that the zone can hold"
        ))
    }
}

impl<'de> Visitor<'de> for &mut Reading {
    type Value = SignedDuration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with metadata and data")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<SignedDuration, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            match key.as_str() {
                "metadata" if self.gap.is_some() => return Err(de::Error::duplicate_field("metadata")),
                "data" if !self.values.is_empty() => return Err(de::Error::duplicate_field("data")),
                "metadata" => self.set_gap(entries.next_value()?).map_err(|problem| self.refuse(problem))?,
                "data" => entries.next_value_seed(Data(self))?,
                _ => entries.next_value().map(|IgnoredAny| ())?,
            }
        }
        self.gap.ok_or_else(|| de::Error::missing_field("metadata"))
    }
}

struct Data<'a>(&'a mut Reading);

impl<'de> DeserializeSeed<'de> for Data<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Data<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        while let Some(value) = values.next_element()? {
            self.0.push(value).map_err(|problem| self.0.refuse(problem))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{backtest::input::Scratch, model::seconds};

    fn read(text: &str) -> Result<CapacityTrace, String> {
        let file = Scratch::holding(text);
        load(&file.0).map_err(|error| file.message(error))
    }

    #[test]
    fn a_trace_is_read_whatever_else_its_file_holds() {
        let text = "\u{feff}{\"data\": [1.0, 0, 16],\r\n\"x\": [0.3], \"metadata\": {\"a\": 1, \"gap_seconds\": 60.0}}";
        assert_eq!(read(text), Ok(CapacityTrace { gap: seconds(60), values: vec![1, 0, 16] }));
    }

    #[test]
    fn a_trace_past_a_limit_is_refused_before_the_rest_is_read() {
        let too_long = "FILE: the trace lasts more than 5 years";
        assert!(
            read(r#"{"metadata": {"gap_seconds": 1e8}, "data": [1, 1, never read"#).unwrap_err().starts_with(too_long)
        );
        assert!(
            read(r#"{"data": [1, 1], "metadata": {"gap_seconds": 1e8}, never read"#).unwrap_err().starts_with(too_long)
        );
        let mut gapless = Reading { values: vec![0; MOST_VALUES - 1], ..Reading::default() };
        assert_eq!(gapless.push(1.0), Ok(()));
        assert!(gapless.push(1.0).unwrap_err().starts_with("data has more than 20000000 values"));
    }

    #[test]
    fn each_fault_is_named() {
        for (gap, data, expected) in [
            ("60", "[]", "FILE: data is empty"),
            ("0", "[1]", "FILE: gap_seconds is 0.0, which is not a positive time"),
            ("-5", "[1]", "FILE: gap_seconds is -5.0, which is not a positive time"),
            ("1e-12", "[1]", "FILE: gap_seconds is 1e-12, which is not a positive time"),
            ("60", "[1, -1]", "FILE: data[1] is -1.0, which is negative"),
            ("60", "[0.5]", "FILE: data[0] is 0.5, which is not a whole number"),
            ("60", "[1e20]", "FILE: data[0] is 1e20, which is too large"),
            ("1e8", "[1, 1]", "FILE: the trace lasts more than 5 years"),
            ("1e308", "[1, 1]", "FILE: the trace lasts more than 5 years"),
            (
                "60",
                "[1,\nnull]",
                "FILE, line 2: cannot read the JSON at column 4: invalid type: null, expected a number",
            ),
        ] {
            let message = read(&format!(r#"{{"metadata": {{"gap_seconds": {gap}}}, "data": {data}}}"#)).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
        }
        assert!(read(r#"{"data": [1]}"#).unwrap_err().contains("missing field `metadata`"));
        assert!(read(r#"{"data": [1"#).unwrap_err().contains("it is cut short"));
    }
}
