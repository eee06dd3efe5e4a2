//! The cells of a line whose columns are set apart by spaces, which its values may hold too.

use csv::StringRecord;
use itertools::Itertools;

use super::{cells, layout::Column, place, time};

/// As in "Tue Mar 04 2025 15:05:00 GMT+0100 (Central European Standard Time)", with room to spare.
const MOST_WORDS_IN_A_CELL: usize = 12;

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    /// More than one space comes before it.
    set_apart: bool,
}

/// `pieces` is the line cut at every space. Words stay together where they read as one value or one column's name.
pub fn cells(pieces: &StringRecord) -> StringRecord {
    let words = words(pieces);
    let is_aligned = words.iter().skip(1).any(|word| word.set_apart);
    let mut cells = Vec::<String>::new();
    let (mut rest, mut after_unknown) = (words.as_slice(), false);
    while let Some(first) = rest.first() {
        let known = known_cell(rest);
        let (cell, after) = rest.split_at(known.unwrap_or(1));
        match cells.last_mut() {
            Some(last) if is_aligned && after_unknown && known.is_none() && !first.set_apart => {
                last.extend([" ", first.text]);
            }
            _ => cells.push(joined(cell)),
        }
        (rest, after_unknown) = (after, known.is_none());
    }
    cells.into_iter().collect()
}

fn words(pieces: &StringRecord) -> Vec<Word<'_>> {
    let is_blank = |piece: &str| piece.chars().all(|c| ('─'..='╿').contains(&c));
    let pieces = [""].into_iter().chain(pieces).tuple_windows();
    pieces
        .filter(|(_, text)| !is_blank(text))
        .map(|(before, text)| Word { text, set_apart: is_blank(before) })
        .collect()
}

fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text).join(" ")
}

/// The most words, from the first on, that make one cell of a kind that we know.
fn known_cell(words: &[Word]) -> Option<usize> {
    let is_name = |text| place::is_zone(text) || place::is_region(text) || cells::is_instance_type(text);
    let words = words.iter().take(MOST_WORDS_IN_A_CELL);
    let candidates = words.copied().take_while(|word| !is_name(word.text)).collect_vec();
    if candidates.is_empty() {
        return Some(1);
    }
    (1..=candidates.len()).rfind(|&count| is_one_cell(candidates.split_at(count).0))
}

fn is_one_cell(words: &[Word]) -> bool {
    let text = joined(words);
    let is_close = |words: &[Word]| !words.iter().skip(1).any(|word| word.set_apart);
    // A date and its time count as one cell even in columns of their own, and so do the names of those columns.
    if text.contains(|c: char| c.is_ascii_digit()) {
        let from_clock = words.split_at(words.iter().position(|word| word.text.contains(':')).unwrap_or(0)).1;
        return (is_close(from_clock) && time::moment(&text).is_ok())
            || (is_close(words) && cells::amount(&text).is_ok());
    }
    let is_word = |word: &Word| word.text.contains(char::is_alphabetic);
    match Column::named(&text) {
        Some(Column::Time) if cells::bare(&text).starts_with("datetime") => true,
        named => is_close(words) && (named.is_some() || (cells::is_platform(&text) && words.iter().all(is_word))),
    }
}
