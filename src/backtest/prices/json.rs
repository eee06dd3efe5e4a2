//! JSON of any size, a row at a time: the AWS CLI's pages, a bare array, or an object a line.

use std::{
    fmt,
    io::{self, BufReader, Read},
};

use csv::StringRecord;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use smol_str::{SmolStr, ToSmolStr};

use super::{
    delimited::MOST_TITLE_LINES,
    layout::{Layout, Row},
    reading::Reading,
};
use crate::backtest::input::{Input, InputError, LineNumber};

/// The offset at which JSON begins, below any title, if this is JSON.
pub fn start(head: &str) -> Option<u64> {
    let mut offset = 0;
    for line in head.split_inclusive(['\n', '\r']).take(MOST_TITLE_LINES) {
        if line.trim_start().starts_with(['{', '[']) {
            // A title or a column's name may be in brackets too.
            let inside = head.get(offset..)?.trim_start_matches(|c: char| c.is_whitespace() || "[{".contains(c));
            if inside.is_empty() || inside.starts_with(['"', '\'', ']', '}']) {
                return Some(offset as u64);
            }
        }
        offset += line.len();
    }
    None
}

pub fn read(input: Input, offset: u64, reading: &mut Reading) -> Result<(), InputError> {
    let file = reading.file;
    let mut lines = input.into_lines();
    io::copy(&mut lines.by_ref().take(offset), &mut io::sink()).map_err(|error| InputError::io(file, &error))?;
    let mut walk = Walk { reading, line: lines.number(), last: None, failure: None };
    let mut values = serde_json::Deserializer::from_reader(BufReader::new(lines));
    loop {
        // `end` fails, and takes nothing, while another value follows.
        let result = match values.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => Err(error),
            Err(_) => Value { walk: &mut walk, may_be_row: true }.deserialize(&mut values),
        };
        if let Err(error) = result {
            let remedy = "correct it there, or export the file again";
            return Err(walk.failure.unwrap_or_else(|| InputError::json(file, walk.line.get(), error, remedy)));
        }
    }
}

struct Walk<'w, 'r, 'a> {
    reading: &'w mut Reading<'r, 'a>,
    line: LineNumber,
    /// The last row's keys, which the next nearly always shares.
    last: Option<(StringRecord, Layout)>,
    /// Kept here because serde's errors carry only text.
    failure: Option<InputError>,
}

impl Walk<'_, '_, '_> {
    /// Says whether the object was a row.
    fn take(&mut self, keys: StringRecord, cells: &StringRecord, lines: &[u64]) -> Result<bool, InputError> {
        let layout = match &self.last {
            Some((last_keys, layout)) if *last_keys == keys => *layout,
            _ => {
                let named = Layout::named(&keys);
                if named.known_columns() == 0 {
                    return Ok(false);
                }
                let layout = named.completed_by(cells);
                if let Some(fault) = layout.fault(&keys) {
                    return Err(InputError::at(self.reading.file, lines.first().copied().unwrap_or_default(), fault));
                }
                self.last = Some((keys, layout));
                layout
            }
        };
        self.reading.add(&Row { layout: &layout, cells, lines })?;
        Ok(true)
    }
}

struct Value<'v, 'w, 'r, 'a> {
    walk: &'v mut Walk<'w, 'r, 'a>,
    /// Rows stand alone or in an array. An object under a key, such as boto3's ResponseMetadata, is none.
    may_be_row: bool,
}

enum Found {
    Cell(SmolStr),
    Rows,
    Nothing,
}

impl<'de> DeserializeSeed<'de> for Value<'_, '_, '_, '_> {
    type Value = Found;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Found, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_cells {
    ($($visit:ident($kind:ty)),*) => {$(
        fn $visit<E>(self, value: $kind) -> Result<Found, E> {
            Ok(Found::Cell(value.to_smolstr()))
        }
    )*};
}

impl<'de> Visitor<'de> for Value<'_, '_, '_, '_> {
    type Value = Found;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("spot prices")
    }

    visit_cells!(visit_str(&str), visit_f64(f64), visit_u64(u64), visit_i64(i64), visit_bool(bool));

    fn visit_unit<E>(self) -> Result<Found, E> {
        Ok(Found::Nothing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Found, A::Error> {
        let mut found = Found::Nothing;
        while let Some(item) = items.next_element_seed(Value { walk: self.walk, may_be_row: true })? {
            if let Found::Rows = item {
                found = item;
            }
        }
        Ok(found)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Found, A::Error> {
        let [mut keys, mut cells] = [(); 2].map(|()| StringRecord::with_capacity(128, 8));
        let mut lines = Vec::with_capacity(8);
        let mut has_rows = false;
        while let Some(key) = entries.next_key::<SmolStr>()? {
            keys.push_field(&key);
            lines.push(self.walk.line.get());
            let value = entries.next_value_seed(Value { walk: self.walk, may_be_row: false })?;
            has_rows |= matches!(value, Found::Rows);
            cells.push_field(if let Found::Cell(text) = &value { text } else { "" });
        }
        if self.may_be_row && !has_rows {
            has_rows = self.walk.take(keys, &cells, &lines).map_err(|failure| {
                self.walk.failure = Some(failure);
                de::Error::custom("a row cannot be read")
            })?;
        }
        Ok(if has_rows { Found::Rows } else { Found::Nothing })
    }
}
