//! Files with a row a line: CSV and its kin, and the AWS CLI's text and table output.

use std::{cmp::Reverse, io::Read, path::Path};

use csv::{ErrorKind, StringRecord};
use itertools::Itertools;

use super::{
    aligned,
    cells::bare,
    layout::{Column, Layout, Row, trimmed},
    reading::Reading,
};
use crate::backtest::input::{Input, InputError, NOT_UTF8, quoted};

/// How far down a table may begin.
pub const MOST_TITLE_LINES: usize = 100;
const SEPARATORS: &[u8] = b"\t;|,";
/// The first words of lines that stand among rows and hold no price. The last two are the AWS CLI's, after a page.
const ASIDES: [&str; 8] = ["total", "totals", "grandtotal", "sum", "average", "mean", "nexttoken", "none"];
const NO_TABLE: &str = "found no spot prices; give the output of `aws ec2 describe-spot-price-history`, \
    or CSV with a header such as Timestamp,AvailabilityZone,SpotPrice, and not compressed or as a workbook";

pub fn read(input: Input, reading: &mut Reading) -> Result<(), InputError> {
    let file = reading.file;
    let (separator, layout) = find_table(file, &input.head())?;
    let lines = input.into_lines();
    let last_line = lines.number();
    let mut records = reader(separator, lines);
    let mut table = Table { file, separator, layout, stage: Stage::Titles, stray: None };
    let mut cells = StringRecord::new();
    while next_record(&mut records, separator, &mut cells).map_err(|error| match error.kind() {
        ErrorKind::Io(error) => InputError::io(file, error),
        _ => InputError::at(file, last_line.get(), NOT_UTF8),
    })? {
        let line_breaks = split_lines(cells.as_slice()).skip(1).count() as u64;
        let line = last_line.get().saturating_sub(line_breaks);
        if line_breaks > 0 {
            table.check_quotes(&cells, line)?;
        }
        if table.is_row(&cells, line)? {
            reading.add(&Row { layout: &table.layout, cells: &cells, lines: &[line] })?;
        }
    }
    table.stray.map_or(Ok(()), Err)
}

fn reader<R: Read>(separator: u8, source: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(source)
}

fn next_record(records: &mut csv::Reader<impl Read>, separator: u8, cells: &mut StringRecord) -> csv::Result<bool> {
    let found = records.read_record(cells)?;
    if separator == b' ' {
        *cells = aligned::cells(cells);
    }
    Ok(found)
}

/// The separator and layout of the first header, or of the first row that needs none.
fn find_table(file: &Path, head: &str) -> Result<(u8, Layout), InputError> {
    let lines = split_lines(head).zip(1..);
    let lines = lines.filter(|(line, _)| !line.trim().is_empty()).take(MOST_TITLE_LINES);
    let declared = head.trim_start_matches('"').strip_prefix("sep=").and_then(|rest| rest.get(..1));
    // Spaces come last, since they would make a header of many a title.
    for separators in [declared.unwrap_or_default().as_bytes(), SEPARATORS, b" "] {
        let mut priceless_header = None;
        for ((line, number), &separator) in lines.clone().cartesian_product(separators) {
            let Some(cells) = split_cells(line, separator) else { continue };
            let named = Layout::named(&cells);
            if named.is_header() {
                return Ok((separator, named));
            }
            if let Some(first) = Layout::of_values(&cells) {
                // One odd value in the first row must not hide a whole column.
                let others = lines.filter_map(|(line, _)| Layout::of_values(&split_cells(line, separator)?));
                let fullest = others.min_by_key(|layout| Reverse(layout.known_columns())).unwrap_or(first);
                return priceless_header.map_or(Ok((separator, fullest)), Err);
            }
            if named.known_columns() >= 2 && separator != b' ' && !has_digit(line) {
                priceless_header = named.fault(&cells).map(|fault| InputError::at(file, number, fault));
            }
        }
        priceless_header.map_or(Ok(()), Err)?;
    }
    Err(InputError::at(file, 1, NO_TABLE))
}

enum Stage {
    Titles,
    /// Below a header, before its first row.
    Header {
        names: StringRecord,
        line: u64,
    },
    Rows,
}

struct Table<'a> {
    file: &'a Path,
    separator: u8,
    layout: Layout,
    stage: Stage,
    /// For a line that is no row. It is a title after all if a header comes before the next row.
    stray: Option<InputError>,
}

impl Table<'_> {
    fn is_row(&mut self, cells: &StringRecord, line: u64) -> Result<bool, InputError> {
        let numeric = || has_digit(self.layout.cell(Column::Price, cells)) && has_digit(&self.layout.moment(cells));
        let plainly_a_row = matches!(self.stage, Stage::Rows) && numeric();
        if !plainly_a_row && !self.examine(cells, line)? {
            return Ok(false);
        }
        self.stray.take().map_or(Ok(()), Err)?;
        self.check_width(cells, line)?;
        Ok(true)
    }

    /// Takes note of a line that may be a header, a title or an aside, and says whether it is a row.
    fn examine(&mut self, cells: &StringRecord, line: u64) -> Result<bool, InputError> {
        let Some(first) = cells.iter().map(trimmed).find(|cell| cell.contains(char::is_alphanumeric)) else {
            if matches!(self.stage, Stage::Rows) && cells.len() > 1 && cells.iter().all(|it| it.starts_with("..")) {
                let problem = "the table was shortened for printing, so rows are missing here; save all of it";
                self.stray.get_or_insert(InputError::at(self.file, line, problem.to_owned()));
            }
            return Ok(false);
        };
        let named = Layout::named(cells);
        if named.is_header() {
            (self.layout, self.stage, self.stray) = (named, Stage::Header { names: cells.clone(), line }, None);
            return Ok(false);
        }
        self.skip_row_numbers(cells);
        let layout = if matches!(self.stage, Stage::Rows) { self.layout } else { self.layout.completed_by(cells) };
        let aside = first.starts_with(['#', '`']) || ASIDES.contains(&&*bare(first)) || is_row_count(cells);
        let full = cells.iter().filter(|cell| !trimmed(cell).is_empty()).count() >= layout.known_columns();
        let is_row = match self.stage {
            _ if layout.fits(cells) => true,
            Stage::Titles => false,
            // Units, or the second line of a header.
            Stage::Header { .. } if !has_digit(cells.as_slice()) => false,
            _ if aside => false,
            _ if full && has_digit(layout.cell(Column::Price, cells)) => true,
            _ => {
                let text = quoted(&cells.iter().join(&char::from(self.separator).to_string()));
                let problem = format!("{text} is not a row with a time and a price; complete the line or delete it");
                self.stray.get_or_insert(InputError::at(self.file, line, problem));
                false
            }
        };
        if is_row {
            if let Stage::Header { names, line } = &self.stage
                && let Some(fault) = layout.fault(names)
            {
                return Err(InputError::at(self.file, *line, fault));
            }
            (self.layout, self.stage) = (layout, Stage::Rows);
        }
        Ok(is_row)
    }

    /// pandas and R print each row's number in a first column that has no heading.
    fn skip_row_numbers(&mut self, cells: &StringRecord) {
        if let Stage::Header { names, .. } = &mut self.stage
            && self.separator == b' '
            && cells.len() == names.len() + 1
            && cells.get(0).is_some_and(|first| first.parse::<u32>().is_ok())
        {
            let shifted: StringRecord = [""].into_iter().chain(&*names).collect();
            let layout = Layout::named(&shifted);
            if layout.fits(cells) {
                (*names, self.layout) = (shifted, layout);
            }
        }
    }

    /// An open quote makes one cell of the rows that follow it.
    fn check_quotes(&self, cells: &StringRecord, line: u64) -> Result<(), InputError> {
        let holds_a_row = |text: &str| text.matches(char::from(self.separator)).count() + 1 >= self.layout.width;
        if cells.iter().any(|cell| split_lines(cell).skip(1).any(holds_a_row)) {
            return Err(InputError::at(self.file, line, "a quotation mark is not closed; close it or remove it"));
        }
        Ok(())
    }

    fn check_width(&self, cells: &StringRecord, line: u64) -> Result<(), InputError> {
        let (found, width) = (cells.len(), self.layout.width);
        let remedy = if cells.iter().skip(width).any(|cell| !trimmed(cell).is_empty()) {
            "put quotation marks around a value that holds the separator, such as a price with a decimal comma"
        } else if found < self.layout.least_width() {
            "complete the row or delete it"
        } else {
            return Ok(());
        };
        Err(InputError::at(self.file, line, format!("the row has {found} cells where the table has {width}; {remedy}")))
    }
}

/// None if the line does not have that separator.
fn split_cells(line: &str, separator: u8) -> Option<StringRecord> {
    let line = Some(line).filter(|line| line.contains(char::from(separator)))?;
    let mut cells = StringRecord::new();
    next_record(&mut reader(separator, line.as_bytes()), separator, &mut cells).ok()?;
    Some(cells)
}

fn split_lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.lines().flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}

/// As a database's client or pandas ends a table: "(5 rows)", "5 rows in set", "[5 rows x 3 columns]".
fn is_row_count(cells: &StringRecord) -> bool {
    bare(cells.as_slice()).trim_start_matches(|c: char| c.is_ascii_digit()).starts_with("rows")
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}
