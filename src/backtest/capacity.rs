//! Traces of how many spot instances a zone can hold.

use std::{io::BufReader, path::Path};

use serde::Deserialize;

use super::{
    input::{Input, InputError},
    scenario::{MOST_YEARS, YEAR},
};
use crate::model::SignedDuration;

const SHAPE: &str = r#"a capacity file reads like {"metadata": {"gap_seconds": 300}, "data": [4, 4, 0]}"#;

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

#[derive(Deserialize)]
#[serde(expecting = "an object with metadata and data")]
struct Written {
    metadata: Metadata,
    data: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with gap_seconds")]
struct Metadata {
    gap_seconds: f64,
}

pub fn load(file: &Path) -> Result<CapacityTrace, InputError> {
    let lines = Input::open(file)?.into_lines();
    let line = lines.number();
    let written = serde_json::from_reader(BufReader::new(lines));
    let written = written.map_err(|error| InputError::json(file, line.get(), error, SHAPE))?;
    check(written).map_err(|problem| InputError::new(file.display(), problem))
}

fn check(Written { metadata: Metadata { gap_seconds }, data }: Written) -> Result<CapacityTrace, String> {
    if data.is_empty() {
        return Err(format!("data is empty; {SHAPE}"));
    }
    if gap_seconds * data.len() as f64 > (MOST_YEARS * YEAR) as f64 {
        return Err(format!(
            "the trace lasts more than {MOST_YEARS} years; check that gap_seconds is in seconds, or shorten data"
        ));
    }
    let gap = SignedDuration::try_from_secs_f64(gap_seconds).ok().filter(SignedDuration::is_positive);
    let gap = gap.ok_or_else(|| {
        format!("gap_seconds is {gap_seconds:?}, which is not a positive time; give the seconds between two values")
    })?;
    let values = data.iter().enumerate().map(|(index, &value)| {
        let cause = match value {
            ..0.0 => "negative",
            _ if value.fract() != 0.0 => "not a whole number",
            _ if value > f64::from(u32::MAX) => "too large",
            _ => return Ok(value as u32),
        };
        Err(format!(
            "data[{index}] is {value:?}, which is {cause}; give the number of instances that the zone can hold"
        ))
    });
    Ok(CapacityTrace { gap, values: values.collect::<Result<_, _>>()? })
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
