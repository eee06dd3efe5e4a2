//! Reads the parts of a period, a few at a time, so that a whole ledger is never in memory.

use futures_util::{StreamExt, stream};
use jiff::civil::Date;

use super::{
    part::{PartName, Series, Sheet, TagList, decode, decode_sheet},
    store::LedgerStore,
};
use crate::model::Fault;

const READS_AT_ONCE: usize = 8;

pub(crate) enum Part {
    Tags(TagList),
    Sheet(Sheet),
    /// Where it is and what is wrong with it.
    Unreadable(String),
}

/// The parts that exist: all lists of tags, then the sheets, each from the oldest.
pub(crate) struct Index(Vec<PartName>);

impl Index {
    pub async fn read(store: &impl LedgerStore) -> Result<Self, Fault> {
        let mut names: Vec<PartName> = store.part_names().await?.iter().flat_map(|name| name.parse()).collect();
        names.sort();
        Ok(Self(names))
    }

    pub fn first_day(&self) -> Option<Date> {
        self.0.iter().find_map(|name| match name.series {
            Series::Day(day) => Some(day),
            Series::Tags(_) => None,
        })
    }

    /// Hands over the wanted parts in the index's order.
    pub async fn each(
        &self,
        store: &impl LedgerStore,
        wanted: impl Fn(Series) -> bool,
        mut take: impl FnMut(Part),
    ) -> Result<(), Fault> {
        let names = self.0.iter().filter(|name| wanted(name.series));
        let read = async |name: &PartName| (*name, store.part(&name.to_string()).await);
        let mut parts = stream::iter(names).map(read).buffered(READS_AT_ONCE);
        while let Some((name, found)) = parts.next().await {
            let Some((_, text)) = found? else { continue };
            let part = match name.series {
                Series::Tags(_) => decode(&text).map(Part::Tags),
                Series::Day(day) => decode_sheet(&text, day).map(Part::Sheet),
            };
            let place = || store.locate_part(&name.to_string());
            take(part.unwrap_or_else(|unreadable| Part::Unreadable(format!("{} {unreadable}", place()))));
        }
        Ok(())
    }
}
