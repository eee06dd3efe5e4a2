//! Spot price histories, from files as people have them. `docs/backtest-files.md` gives the rules.
//!
//! `json`, `delimited` and `aligned` cut a file into rows, `layout` tells which column is which, `cells`, `time` and
//! `place` read single values, `reading` settles what only a whole file can, and `gathered` puts the files together.

mod aligned;
mod cells;
mod delimited;
mod filter;
mod gathered;
mod history;
mod json;
mod layout;
mod place;
mod reading;
#[cfg(test)]
mod tests;
mod time;

use std::path::{Path, PathBuf};

use itertools::Itertools;

pub use self::{
    filter::{DateOrder, Filter},
    history::PriceHistory,
};
use self::{gathered::Gathered, reading::Reading};
use super::input::{Input, InputError};
use crate::model::InstanceType;

/// The history has at least one row.
pub fn load(files: &[PathBuf], filter: &Filter) -> Result<PriceHistory, InputError> {
    load_with_stand_ins(files, filter, &[]).map(|(own, _)| own)
}

/// Also gives the history of each of `stand_ins`, which may have no row. The first history has the notes on the files.
pub(crate) fn load_with_stand_ins(
    files: &[PathBuf],
    filter: &Filter,
    stand_ins: &[InstanceType],
) -> Result<(PriceHistory, Vec<PriceHistory>), InputError> {
    let mut gathered = Gathered::new(filter, stand_ins);
    for file in files {
        read(file, &mut gathered)?;
    }
    gathered.finish(&files.iter().map(|file| file.display()).join(", "))
}

fn read<'a>(file: &'a Path, gathered: &mut Gathered<'a>) -> Result<(), InputError> {
    let input = Input::open(file)?;
    let mut reading = Reading::new(file, gathered);
    match json::start(&input.head()) {
        Some(offset) => json::read(input, offset, &mut reading)?,
        None => delimited::read(input, &mut reading)?,
    }
    reading.finish()
}
