//! Which column holds what: by its name, or failing that by what the first row has in it.

use std::borrow::Cow;

use csv::StringRecord;
use itertools::Itertools;
use strum::{EnumCount, IntoEnumIterator};

use super::{cells, place, time};
use crate::backtest::input::quoted;

/// What may follow a column's name, as in "Spot price (USD/hr)".
const UNITS: [&str; 14] =
    ["utc", "gmt", "iso", "epoch", "unix", "ms", "s", "usd", "dollar", "in", "per", "hour", "hr", "h"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::EnumIter, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Column {
    /// With its date, unless that has a column of its own.
    Time,
    Date,
    Price,
    #[strum(to_string = "on-demand price")]
    OnDemand,
    Zone,
    Region,
    #[strum(to_string = "instance type")]
    Type,
    #[strum(to_string = "operating system")]
    Platform,
}

impl Column {
    /// Where a file has several of these, the earliest counts.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Time => {
                &["timestamp", "datetime", "dateandtime", "time", "timeofday", "unixtime", "epoch", "ts", "hour"]
            }
            Self::Date => &["date"],
            Self::Price => &["spotprice", "pricespot", "price", "hourlyprice", "spotcost", "spotrate", "cost", "spot"],
            Self::OnDemand => &["ondemandprice", "priceondemand", "ondemand", "odprice"],
            Self::Zone => &["availabilityzone", "az", "zone", "zonename", "availabilityzoneid", "azid", "zoneid"],
            Self::Region => &["region", "regioncode", "awsregion", "regionname", "location"],
            Self::Type => &["instancetype"],
            Self::Platform => &["productdescription", "operatingsystem", "os", "platformdetails", "platform"],
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = cells::bare(name);
        Self::iter().find(|column| column.rank(&name).is_some())
    }

    /// How good a name for this column it is: the lower the better.
    fn rank(self, name: &str) -> Option<usize> {
        let mut stems = std::iter::successors(Some(name), |name| UNITS.iter().find_map(|unit| name.strip_suffix(unit)));
        stems.find_map(|stem| self.names().iter().position(|known| *known == stem))
    }

    /// Whether a cell is recognisably one of this column's.
    fn claims(self, cell: &str) -> bool {
        match self {
            Self::Time => time::is_clock(cell),
            // A number as small as a spreadsheet's date could be anything.
            Self::Date => time::moment(cell).is_ok() && cells::amount(cell).is_err(),
            Self::Price => cells::amount(cell).is_ok(),
            Self::OnDemand => false,
            Self::Zone => place::is_zone(cell),
            Self::Region => place::is_region(cell),
            Self::Type => cells::is_instance_type(cell),
            Self::Platform => cells::is_platform(cell),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    positions: [Option<usize>; Column::COUNT],
    /// A column that two cells of the header name equally well.
    twice: Option<Column>,
    pub width: usize,
}

impl Layout {
    pub fn named(header: &StringRecord) -> Self {
        let names: Vec<_> = header.iter().map(cells::bare).collect();
        let mut layout = Self { width: header.len(), ..Self::default() };
        for column in Column::iter() {
            let ranked = names.iter().enumerate().filter_map(|(position, name)| Some((position, column.rank(name)?)));
            let best = ranked.min_set_by_key(|(_, rank)| *rank);
            layout.positions[column as usize] = best.first().map(|(position, _)| *position);
            layout.twice = layout.twice.or((best.len() > 1).then_some(column));
        }
        layout
    }

    /// The layout of a row that has no header, if the row alone shows it.
    pub fn of_values(cells: &StringRecord) -> Option<Self> {
        let mut layout = Self { width: cells.len(), ..Self::default() }.completed_by(cells);
        layout.find(Column::Price, cells);
        let placed = [Column::Zone, Column::Region, Column::Type].into_iter().any(|column| layout.has(column));
        (placed && layout.has(Column::Date) && layout.has(Column::Price)).then_some(layout)
    }

    /// Adds the columns that have no known name. Never the price: any number looks like one.
    pub fn completed_by(mut self, cells: &StringRecord) -> Self {
        let dated = self.has(Column::Time) && !time::is_clock(self.cell(Column::Time, cells));
        for column in Column::iter().filter(|&column| column != Column::Price && !(dated && column == Column::Date)) {
            self.find(column, cells);
        }
        self
    }

    fn find(&mut self, column: Column, cells: &StringRecord) {
        let free = cells.iter().enumerate().filter(|(position, _)| !self.positions.contains(&Some(*position)));
        let claimed = free.filter(|(_, cell)| column.claims(trimmed(cell))).map(|(position, _)| position);
        // The AWS CLI gives a zone's name and then its ID.
        let found = if column == Column::Zone { claimed.min() } else { claimed.exactly_one().ok() };
        self.positions[column as usize] = self.position(column).or(found);
    }

    pub fn position(&self, column: Column) -> Option<usize> {
        self.positions[column as usize]
    }

    pub fn has(&self, column: Column) -> bool {
        self.position(column).is_some()
    }

    pub fn known_columns(&self) -> usize {
        self.positions.iter().flatten().count()
    }

    /// A row may stop short of the columns that are not read.
    pub fn least_width(&self) -> usize {
        self.positions.iter().flatten().max().map_or(0, |last| last + 1)
    }

    pub fn is_header(&self) -> bool {
        self.has(Column::Price) && self.known_columns() >= 2
    }

    /// Why rows cannot be read with it, if they cannot.
    pub fn fault(&self, names: &StringRecord) -> Option<String> {
        let (missing, name) = match self.twice {
            Some(column) => return Some(format!("two columns could be the {column}; rename or remove one")),
            None if !self.has(Column::Price) => ("price", "SpotPrice"),
            None if !self.has(Column::Time) && !self.has(Column::Date) => ("time", "Timestamp"),
            None => return None,
        };
        let names = names.iter().map(trimmed).filter(|name| !name.is_empty()).take(12).map(quoted).join(", ");
        Some(format!("found no {missing} among {names}; add it, or name it {name}"))
    }

    /// Whether a line is a row, if perhaps a broken one, and not a title or a total.
    pub fn fits(&self, cells: &StringRecord) -> bool {
        let others = [Column::Price, Column::Zone, Column::Region, Column::Type].into_iter();
        let others = others.filter(|&column| column.claims(self.cell(column, cells))).count();
        others + usize::from(time::moment(&self.moment(cells)).is_ok()) >= 2
    }

    /// Empty if there is no such column.
    pub fn cell<'a>(&self, column: Column, cells: &'a StringRecord) -> &'a str {
        self.position(column).and_then(|position| cells.get(position)).map_or("", trimmed)
    }

    /// The date and the time, put together if they are apart.
    pub fn moment<'a>(&self, cells: &'a StringRecord) -> Cow<'a, str> {
        match (self.cell(Column::Date, cells), self.cell(Column::Time, cells)) {
            (date, _) if !self.has(Column::Time) => date.into(),
            ("", time) => time.into(),
            (date, clock) if time::is_clock(clock) => format!("{date} {clock}").into(),
            (date, hour) if hour.parse::<u8>().is_ok() => format!("{date} {hour}:00").into(),
            (_, time) => time.into(),
        }
    }
}

/// Quotes are left where a space came before them, and a byte order mark where files were joined.
pub fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}' | '\0'))
}

/// One price, as its file has it.
pub struct Row<'a> {
    pub layout: &'a Layout,
    pub cells: &'a StringRecord,
    /// Of each cell, or one for all.
    pub lines: &'a [u64],
}

impl Row<'_> {
    pub fn cell(&self, column: Column) -> &str {
        self.layout.cell(column, self.cells)
    }

    pub fn line(&self, column: Column) -> u64 {
        let own = self.layout.position(column).and_then(|position| self.lines.get(position));
        own.or(self.lines.first()).copied().unwrap_or_default()
    }
}
