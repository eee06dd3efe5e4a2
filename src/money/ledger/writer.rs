//! Adds unwritten sheets to the stored ones. Each write reads its part first and replaces it at that revision, so it
//! may fail, lose its reply or be dropped at any point.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{ToSpan, civil::Date};

use super::{
    meter::Unwritten,
    part::{MOST_BYTES, PartName, Series, Sheet, TagList, Unreadable, decode, decode_sheet, encode},
    store::LedgerStore,
};
use crate::model::{Digest, Fault, FaultKind, Revision};

/// A month goes once all of it is older than this.
const KEPT_DAYS: i32 = 400;
/// While nothing can be written, this many days wait in memory. Earlier ones become unobserved.
const MOST_WAITING: usize = 31;

#[derive(Default)]
pub(crate) struct Writer {
    waiting: Unwritten,
    /// The first sheet that waits may be stored already, so nothing is added to it until a read has told.
    is_first_sent: bool,
    /// A month, and the tags that its list is known to hold.
    listed: Option<(Date, BTreeSet<Digest>)>,
    pruned_on: Option<Date>,
    reported: BTreeSet<PartName>,
    /// Parts that cannot be read, until somebody is told.
    pub troubles: Vec<String>,
}

/// Where a series goes on.
struct End<T> {
    /// The last part, if it can be read.
    open: Option<(PartName, Revision, T)>,
    next: PartName,
}

impl Writer {
    pub fn add(&mut self, Unwritten { sheets, tags }: Unwritten) {
        self.waiting.tags.extend(tags);
        let waiting = &mut self.waiting.sheets;
        for sheet in sheets {
            let is_open = waiting.len() > usize::from(self.is_first_sent);
            match waiting.last_mut().filter(|last| is_open && last.day() == sheet.day()) {
                Some(last) => last.extend(&sheet),
                None => waiting.push(sheet),
            }
        }
        waiting.drain(..waiting.len().saturating_sub(MOST_WAITING));
    }

    /// What it fails to write, or has not written when it is dropped, waits for the next time.
    pub async fn write(&mut self, store: &impl LedgerStore) -> Result<(), Fault> {
        while let Some(day) = self.waiting.sheets.first().map(Sheet::day) {
            self.write_tags(store, day.first_of_month()).await?;
            self.write_day(store, day).await?;
        }
        self.waiting.tags.clear();
        Ok(())
    }

    /// Once a day.
    pub async fn prune(&mut self, store: &impl LedgerStore, today: Date) -> Result<(), Fault> {
        if self.pruned_on == Some(today) {
            return Ok(());
        }
        let oldest = today.saturating_sub(KEPT_DAYS.days()).first_of_month();
        for name in store.part_names().await? {
            if name.parse().is_ok_and(|name: PartName| name.series.month() < oldest) {
                store.delete_part(&name).await?;
            }
        }
        self.pruned_on = Some(today);
        Ok(())
    }

    async fn write_day(&mut self, store: &impl LedgerStore, day: Date) -> Result<(), Fault> {
        let mut stored_until = None;
        let note = |sheet: &Sheet| stored_until = stored_until.max(Some(sheet.until));
        let end = self.find_end(store, Series::Day(day), |text| decode_sheet(text, day), note).await?;

        let count = self.waiting.sheets.iter().take_while(|sheet| sheet.day() == day).count();
        let mut new = None;
        for sheet in self.waiting.sheets.drain(..count).filter(|sheet| Some(sheet.until) > stored_until) {
            let from = stored_until.map_or(sheet.from, |until| until.max(sheet.from));
            new.get_or_insert_with(|| Sheet::starting(from)).extend(&sheet);
        }
        let Some(new) = new else { return Ok(()) };
        let extended = end.open.map(|(name, revision, mut sheet)| {
            sheet.extend(&new);
            (name, Some(revision), encode(&sheet))
        });
        let (name, revision, text) =
            extended.filter(|(.., text)| text.len() <= MOST_BYTES).unwrap_or_else(|| (end.next, None, encode(&new)));
        if revision.is_none() {
            // Somebody may have removed the ledger, and the list of tags with it.
            self.listed = None;
        }
        self.waiting.sheets.insert(0, new);
        self.is_first_sent = true;
        store.save_part(&name.to_string(), text, revision.as_ref()).await?;
        self.waiting.sheets.remove(0);
        self.is_first_sent = false;
        Ok(())
    }

    async fn write_tags(&mut self, store: &impl LedgerStore, month: Date) -> Result<(), Fault> {
        while !self.lists_all_tags(month) {
            let mut listed = BTreeSet::new();
            let note = |list: &TagList| listed.extend(list.tags.keys().cloned());
            let end = self.find_end(store, Series::Tags(month), decode, note).await?;
            let missing = self.waiting.tags.iter().filter(|(digest, _)| !listed.contains(*digest));
            let missing = TagList { tags: missing.map(|(digest, tags)| (digest.clone(), tags.clone())).collect() };
            if !missing.tags.is_empty() {
                let extended =
                    end.open.and_then(|(name, revision, list)| Some((name, Some(revision), fill(list, &missing)?)));
                let fresh = || Some((end.next, None, fill(TagList::default(), &missing)?));
                let too_large = || Fault::new(FaultKind::Refused, "a group's tags are too large for the ledger");
                let (name, revision, list) = extended.or_else(fresh).ok_or_else(too_large)?;
                store.save_part(&name.to_string(), encode(&list), revision.as_ref()).await?;
                listed.extend(list.tags.into_keys());
            }
            self.listed = Some((month, listed));
        }
        Ok(())
    }

    fn lists_all_tags(&self, month: Date) -> bool {
        let listed = self.listed.as_ref().filter(|(of, _)| *of == month);
        listed.is_some_and(|(_, listed)| self.waiting.tags.keys().all(|digest| listed.contains(digest)))
    }

    /// Reads the series from its first part, and shows `note` each one that can be read.
    async fn find_end<T>(
        &mut self,
        store: &impl LedgerStore,
        series: Series,
        decode: impl Fn(&str) -> Result<T, Unreadable>,
        mut note: impl FnMut(&T),
    ) -> Result<End<T>, Fault> {
        let mut end = End { open: None, next: PartName { series, number: 1 } };
        while let Some((revision, text)) = store.part(&end.next.to_string()).await? {
            let content = decode(&text).inspect(&mut note).inspect_err(|unreadable| {
                if self.reported.insert(end.next) {
                    let place = store.locate_part(&end.next.to_string());
                    self.troubles.push(format!("{place} {unreadable}; it is left as it is, and the ledger goes on"));
                }
            });
            end.open = content.ok().map(|content| (end.next, revision, content));
            end.next.number += 1;
        }
        Ok(end)
    }
}

/// The list with as many of the missing tags as fit. None if none does.
fn fill(mut list: TagList, missing: &TagList) -> Option<TagList> {
    let (before, mut bytes) = (list.tags.len(), encode(&list).len());
    for (digest, tags) in &missing.tags {
        let entry = TagList { tags: BTreeMap::from([(digest.clone(), tags.clone())]) };
        bytes += encode(&entry).len();
        if bytes > MOST_BYTES {
            break;
        }
        list.tags.extend(entry.tags);
    }
    (list.tags.len() > before).then_some(list)
}
