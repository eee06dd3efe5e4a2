//! Other instance types that keep a group on spot while its owner's type is dry.

mod suitable;

pub(crate) use suitable::{Miss, Needs, Sifted, sift};
