//! Makes spans of the week of a window's words. Where they can be read in two ways, it says so and picks neither.

use std::ops::Range;

use super::words::{Time, Word};
use crate::model::Expected;

const DAY: u32 = 24 * 60;
pub const WEEK: u32 = 7 * DAY;

const INCOMPLETE: Expected =
    "expected days such as Mon-Fri, hours with a start and an end such as 22:00-06:00, or always";
const DAYS_AFTER_HOURS: Expected = "it is unclear whether the first hours are for the days after them: put days before \
                                    their hours, as in Sat Sun 22:00-06:00, or in daily 22:00-06:00 Sat Sun";
const VAGUE_HOURS: Expected =
    "it is unclear whether the hours run past midnight: write them as 09:00-17:00, 09:00-05:00 or 9am-5pm";
const NO_HOURS: Expected = "daily and nightly need hours, as in daily 22:00-06:00; for all hours, write always";
const VAGUE_WHOLE_DAYS: Expected =
    "it is unclear which days are whole days: name them first, as in Sat Sun all day Mon-Fri 22:00-06:00";
const NO_LENGTH: Expected = "its hours end when they start; for a whole day, write the day alone or 00:00-24:00";

/// In minutes from the start of Monday. They may overlap, and run past the end of Sunday.
pub fn spans(mut words: &[Word]) -> Result<Vec<Range<u32>>, Expected> {
    match words {
        [] => return Err(INCOMPLETE),
        [Word::Never] => return Ok(Vec::new()),
        [Word::AllDay] => return Ok(Vec::from_iter(Some(0..WEEK))),
        [before @ .., Word::Daily] if matches!(before, [.., Word::Time(_)]) => words = before,
        _ => {}
    }
    let mut spans = Vec::new();
    while !words.is_empty() {
        if let Some(span) = take_span_across_days(&mut words) {
            spans.push(span);
            continue;
        }
        let (days, hours) = take_clause(&mut words)?;
        for day in days {
            spans.extend(hours.iter().map(|hours| day * DAY + hours.start..day * DAY + hours.end));
        }
    }
    Ok(spans)
}

/// Some days, and their hours.
fn take_clause(words: &mut &[Word]) -> Result<(Vec<u32>, Vec<Range<u32>>), Expected> {
    let (whole_before, daily_before) = (take(words, Word::AllDay), take(words, Word::Daily));
    let mut days = take_days(words);
    let is_daily = take(words, Word::Daily) || daily_before;
    let whole_after = take(words, Word::AllDay);
    let mut hours = if whole_after { Vec::new() } else { take_hours(words)? };
    let is_whole = whole_before || whole_after;
    if is_whole && (!hours.is_empty() || (days.is_empty() && !is_daily)) {
        return Err(VAGUE_WHOLE_DAYS);
    } else if is_daily && !is_whole && hours.is_empty() {
        return Err(NO_HOURS);
    }
    if days.is_empty() {
        match words {
            _ if is_daily || words.is_empty() => days.extend(0..7),
            [Word::Days(..), ..] => return Err(DAYS_AFTER_HOURS),
            _ => return Err(INCOMPLETE),
        }
    }
    if hours.is_empty() {
        hours.push(0..DAY);
    }
    Ok((days, hours))
}

fn take(words: &mut &[Word], word: Word) -> bool {
    words.strip_prefix(&[word]).map(|rest| *words = rest).is_some()
}

/// `Fri 22:00-Mon 06:00`, as AWS writes maintenance windows.
fn take_span_across_days(words: &mut &[Word]) -> Option<Range<u32>> {
    let [Word::Days(first, a), Word::Time(start), Word::To, Word::Days(last, b), Word::Time(end), rest @ ..] = *words
    else {
        return None;
    };
    let (start, end) = ((first * DAY + start.minute) % WEEK, (last * DAY + end.minute) % WEEK);
    (first == a && last == b && start != end).then(|| {
        *words = rest;
        start..if end < start { end + WEEK } else { end }
    })
}

fn take_days(words: &mut &[Word]) -> Vec<u32> {
    let mut days = Vec::new();
    while let [Word::Days(first, _), Word::To, Word::Days(_, last), rest @ ..] | [Word::Days(first, last), rest @ ..] =
        *words
    {
        days.extend((*first..=if last < first { last + 7 } else { *last }).map(|day| day % 7));
        *words = rest;
    }
    days
}

fn take_hours(words: &mut &[Word]) -> Result<Vec<Range<u32>>, Expected> {
    let mut hours = Vec::new();
    while let [Word::Time(start), Word::To, Word::Time(end), rest @ ..] = *words {
        hours.push(between(*start, *end)?);
        *words = rest;
    }
    Ok(hours)
}

fn between(start: Time, end: Time) -> Result<Range<u32>, Expected> {
    // In `9-5pm` and `10pm-6`, the time without am or pm is the one nearer to the other.
    let readings = |time: Time, other: Time| {
        let is_open = time.is_vague && other.is_twelve_hour;
        [time.minute, if is_open { (time.minute + DAY / 2) % DAY } else { time.minute }]
    };
    // From 10 on there is no leading zero that could settle it, so the 24-hour clock is taken.
    if start.is_vague && end.is_vague && end.minute < start.minute.min(10 * 60) {
        return Err(VAGUE_HOURS);
    }
    let pairs = itertools::iproduct!(readings(start, end), readings(end, start));
    let spans = pairs.map(|(start, end)| start..if end < start { end + DAY } else { end });
    spans.filter(|span| !span.is_empty()).min_by_key(Range::len).ok_or(NO_LENGTH)
}
