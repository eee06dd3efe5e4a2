//! Wording that Events and the command line share.

use std::fmt::Display;

use itertools::Itertools;

const MOST_LISTED: usize = 6;

/// "a, b, c and 7 more".
pub(crate) fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let listed = names.by_ref().take(MOST_LISTED).join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
