//! One file's rows: which are wanted, and what only the whole file can settle.

use std::{collections::BTreeMap, path::Path};

use super::{
    DateOrder,
    cells::{self, Comma},
    gathered::{Gathered, Pool, Unwanted},
    layout::{Column, Row},
    place::{Place, same_region},
    time::{self, Moment},
};
use crate::{
    backtest::input::{InputError, quoted},
    model::{InstanceType, Price, Timestamp},
};

pub struct Reading<'r, 'a> {
    pub file: &'a Path,
    gathered: &'r mut Gathered<'a>,
    rows: u64,
    /// With the line that showed it, unless the user gave it.
    order: Option<(DateOrder, Option<u64>)>,
    /// Rows that wait for the order, each read day first and month first.
    undated: BTreeMap<Pool, Vec<(Timestamp, Timestamp, Price)>>,
    date_doubt: Option<InputError>,
    has_decimal_comma: bool,
    comma_doubt: Option<InputError>,
}

impl<'r, 'a> Reading<'r, 'a> {
    pub fn new(file: &'a Path, gathered: &'r mut Gathered<'a>) -> Self {
        Self {
            file,
            order: gathered.filter.date_order.map(|order| (order, None)),
            gathered,
            rows: 0,
            undated: BTreeMap::new(),
            date_doubt: None,
            has_decimal_comma: false,
            comma_doubt: None,
        }
    }

    pub fn add(&mut self, row: &Row) -> Result<(), InputError> {
        self.rows += 1;
        let Some(pool) = self.pool_if_wanted(row)? else {
            self.learn_spelling(row);
            return Ok(());
        };
        let moment = self.moment(row)?;
        let Some(price) = self.price(row)? else {
            self.gathered.zero_rows += 1;
            return Ok(());
        };
        if !row.layout.has(Column::Type) {
            self.gathered.assumed_type = true;
        }
        let on_demand = self.on_demand(row);
        self.gathered.on_demand.extend(on_demand.filter(|_| pool.stand_in.is_none()));
        let rows = self.gathered.rows_of(&pool, self.file, row.line(Column::Zone));
        match moment {
            Moment::Plain(time) | Moment::Ordered(_, time) => rows.push((time, price)),
            Moment::Either { day_first, month_first } => {
                self.undated.entry(pool).or_default().push((day_first, month_first, price));
                if self.date_doubt.is_none() {
                    let problem = "could have the day or the month first, and no other row settles it; \
                        add --date-order day-first or --date-order month-first";
                    self.date_doubt = Some(self.bad_time(row, problem));
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), InputError> {
        if self.rows == 0 {
            let problem = "it has no row with a time and a price; check the query that made it";
            return Err(InputError::new(self.file.display(), problem));
        }
        self.comma_doubt.filter(|_| !self.has_decimal_comma).map_or(Ok(()), Err)?;
        let Some((order, _)) = self.order else {
            return self.date_doubt.map_or(Ok(()), Err);
        };
        for (pool, rows) in self.undated {
            self.gathered.extend(
                &pool,
                rows.into_iter().map(|(day_first, month_first, price)| match order {
                    DateOrder::DayFirst => (day_first, price),
                    DateOrder::MonthFirst => (month_first, price),
                }),
            );
        }
        Ok(())
    }

    fn pool_if_wanted(&mut self, row: &Row) -> Result<Option<Pool>, InputError> {
        let filter = self.gathered.filter;
        let (instance_type, platform) = (row.cell(Column::Type), row.cell(Column::Platform));
        let is_named = |wanted: &InstanceType| instance_type.eq_ignore_ascii_case(wanted.as_str());
        let stand_in = self.gathered.stand_ins.iter().position(is_named);
        if row.layout.has(Column::Type) && !is_named(&filter.instance_type) && stand_in.is_none() {
            if instance_type.is_empty() {
                return Err(self.bad_cell(row, Column::Type, "expected one such as m5.large"));
            }
            self.gathered.leave_out(Unwanted::Type, instance_type);
            return Ok(None);
        }
        if !platform.is_empty() && cells::platform(platform) != filter.platform {
            self.gathered.leave_out(Unwanted::Platform, platform);
            return Ok(None);
        }
        let names = [Column::Zone, Column::Region];
        if let Some(column) = names.into_iter().find(|&column| row.cell(column).contains(char::is_control)) {
            return Err(self.bad_cell(row, column, "expected a name with no control characters"));
        }
        let place = Place::of(row.cell(Column::Zone), row.cell(Column::Region));
        if !place.region.is_empty() && self.gathered.region.as_ref().is_some_and(|it| !same_region(it, &place.region)) {
            self.gathered.leave_out(Unwanted::Region, &place.region);
            return Ok(None);
        }
        Ok(Some(Pool { stand_in, place }))
    }

    /// A row that is left out may be broken, and may still show how the file writes dates and decimals.
    fn learn_spelling(&mut self, row: &Row) {
        if self.order.is_none()
            && let Ok(Moment::Ordered(order, _)) = time::moment(&row.layout.moment(row.cells))
        {
            self.order = Some((order, Some(row.line(Column::Time))));
        }
        let price = row.cell(Column::Price);
        if !self.has_decimal_comma && price.contains(',') {
            self.has_decimal_comma = cells::amount(price).is_ok_and(|amount| amount.comma == Comma::Decimal);
        }
    }

    fn moment(&mut self, row: &Row) -> Result<Moment, InputError> {
        let text = row.layout.moment(row.cells);
        let moment =
            time::moment(&text).map_err(|expected| self.bad_time(row, &format!("cannot be read: {expected}")))?;
        self.gathered.assumed_year_last |= !text.as_bytes().windows(4).any(|four| four.iter().all(u8::is_ascii_digit));
        if let Moment::Ordered(shown, _) = moment {
            let (order, source) = *self.order.get_or_insert((shown, Some(row.line(Column::Time))));
            if order != shown {
                let conflict = match source {
                    Some(line) => format!("line {line} is {order}; write every date the same way"),
                    None => format!("--date-order is {order}; correct the one that is wrong"),
                };
                return Err(self.bad_time(row, &format!("can only be {shown}, but {conflict}")));
            }
        }
        Ok(moment)
    }

    fn price(&mut self, row: &Row) -> Result<Option<Price>, InputError> {
        let amount = cells::amount(row.cell(Column::Price));
        let amount = amount.map_err(|expected| self.bad_cell(row, Column::Price, expected))?;
        self.gathered.assumed_dollars |= amount.other_currency;
        self.note_comma(row, Column::Price, amount.comma);
        Ok(amount.price)
    }

    /// Exports mark an unknown one in many ways, and the user can give it instead.
    fn on_demand(&mut self, row: &Row) -> Option<Price> {
        let cell = Some(row.cell(Column::OnDemand)).filter(|cell| !cell.is_empty())?;
        let amount = cells::amount(cell).ok()?;
        self.note_comma(row, Column::OnDemand, amount.comma);
        amount.price
    }

    fn note_comma(&mut self, row: &Row, column: Column, comma: Comma) {
        self.has_decimal_comma |= comma == Comma::Decimal;
        if let (Comma::Doubtful(expected), None) = (comma, &self.comma_doubt) {
            self.comma_doubt = Some(self.bad_cell(row, column, expected));
        }
    }

    fn bad_cell(&self, row: &Row, column: Column, expected: &str) -> InputError {
        let problem = format!("the {column} {} cannot be read: {expected}", quoted(row.cell(column)));
        InputError::at(self.file, row.line(column), problem)
    }

    fn bad_time(&self, row: &Row, problem: &str) -> InputError {
        let line = row.line(if row.layout.has(Column::Time) { Column::Time } else { Column::Date });
        InputError::at(self.file, line, format!("the time {} {problem}", quoted(&row.layout.moment(row.cells))))
    }
}
